import { lineage, plain, type Item, type Outline, type Section } from './outline.ts';

/* Shape decides most of how a plan is read. These are the words that decide the rest. */

/** Matches any of the alternatives as a whole word. `\b` would not do, since it knows only ASCII. */
export function word(alternatives: string, anchor: '^' | '' = ''): RegExp {
  const letter = '[\\p{sc=Latin}\\p{sc=Cyrillic}]';
  return new RegExp(`${anchor}(?<!${letter})(?:${alternatives})(?!${letter})`, 'iu');
}

export const TASK_WORDS = 'task|tarea|tarefa|tâche|aufgabe|zadanie|задача|任务|任務|タスク|작업';
export const PHASE_WORDS = 'phase|fase|stage|etapa|milestone|фаза|этап|阶段|階段|フェーズ';
export const STEP_WORDS = 'step|change|paso|passo|étape|schritt|krok|шаг|步骤|步驟|ステップ|手順';
/** What a plan may call its numbered parts. */
export const SERIES_WORDS = `${PHASE_WORDS}|${STEP_WORDS}|${TASK_WORDS}|part|story|epic|feature|sprint|week|day|iteration|pr`;
export const DEPENDS_WORDS =
  'depends?(?: ?(?:up)?on)?|dependenc(?:y|ies|ias?)|deps|blocked by|prerequisites?|depende(?: de)?|dépend(?:ances?| de)|' +
  'abhängigkeit(?:en)?|abhängig von|зависимости|зависит от|依赖于?|依賴|依存(?:関係)?|前置任务|의존성?';

const NUMBERING = new RegExp(`^(?:(?:${PHASE_WORDS}) ?\\w{1,3}\\b|[\\d.]+(?=[\\s)、]))[\\s:：.)、–—-]*`, 'iu');
const CHECKS = word(
  '(?:acceptance|success|exit|completion|done) criteria|success metrics|acceptance$|acceptance (?:check|test)\\w*|definition of done|dod|done when|' +
    '^(?:scope (?:and|&) constraints|guardrails|(?:guiding )?principles)$|quality gates?|before merg\\w+|(?:final|review|verification|validation|completion|pre-\\w+) check(?:list|s)|' +
    '^(?:final |manual )?(?:verification|validation)(?: steps| plan)?:?$|' +
    'criterios de aceptación|critérios de aceit\\p{L}+|critères d.acceptation|akzeptanzkriterien|критерии (?:при[её]мки|готовности)|' +
    '验收|驗收|受け入れ|完了条件|検証手順|最終確認',
);
/** A heading that names a phase or the tasks holds work, whatever else it says: "Phase 4: Validation". */
const NAMES_WORK = new RegExp(
  `^(?:${PHASE_WORDS}) ?\\S{1,3} ?[:：—–-](?!.*(?:criteri|definition of|标准))|(?:${TASK_WORDS})\\S{0,3}(?: (?:and|&|y|и) |[与及和])`,
  'iu',
);
const DONE = word(
  'done|completed?|finished|closed|merged|shipped|implemented|resolved|fixed|hech[oa]|complet[oa]|(?:complet|termin|finaliz|implement|cerr)ad[oa]s?|' +
    'conclu[ií]d[oa]|feito|terminée?|fait|erledigt|fertig|готов[ао]|(?:выполнен|сделан|заверш[её]н|реализован|закрыт)[аоы]?|已(?:完成|实现|合并)|完成(?!度)|完了|済み?|완료',
  '^',
);
const PARALLEL = word('parallel|paralelo|parallèle|параллельно|并行|並行|並列');
const SEQUENTIAL = word(
  'sequential(?:ly)?|in (?:this |the listed )?order(?! to)|one (?:at a time|by one)|top to bottom|en orden|по порядку|' +
    'последовательно|串行|按顺序|順番に',
);

/** The headings around a section, the innermost first. The document's title says nothing about any one task. */
export function headingsAround(section: Section, { title }: Outline): string[] {
  return lineage(section).flatMap((each) =>
    each === title && each.level === 1 ? [] : [each.title.replace(NUMBERING, '')],
  );
}

/** Whether a section says how to judge the work, and not what to do. */
export function holdsChecks(section: Section, outline: Outline): boolean {
  const around = lineage(section);
  return headingsAround(section, outline).some(
    (heading, index) => CHECKS.test(heading) && !NAMES_WORK.test(around[index]?.title ?? ''),
  );
}

export function isCheck(item: Item, outline: Outline): boolean {
  const lead = plain(item.lead.slice(0, 200));
  return (lead.length < 50 && CHECKS.test(lead)) || holdsChecks(item.section, outline);
}

export function saysDone(status: string): boolean {
  if (/^\P{N}{0,12}(?<!\d)\d\d? ?%/u.test(status)) return false;
  return /^[\s*`]*(?:[✅✔✓☑]|\[x\]|x$)/iu.test(status) || DONE.test(plain(status));
}

export function isUnderDone(section: Section): boolean {
  return lineage(section).some(
    ({ title }) => DONE.test(title) && /^\S+(?: (?:tasks|items|work))?[^\p{L}]*$/iu.test(title),
  );
}

export function saysParallel(heading: string): boolean {
  const tag = /[(（][^()（）]*[)）]/.exec(heading)?.[0] ?? '';
  return PARALLEL.test(tag) && !/\b(not?|with|to)\b|[与不]/i.test(tag);
}

export function saysSequential(text: string): boolean {
  return SEQUENTIAL.test(text);
}

/* The keywords, in several languages, that the dialects look for in headings and statuses. */
import { outermostCheckboxes, plainText, withAncestors, type ListItem, type Outline, type Section } from './outline.ts';

/** A pattern that matches any of the alternatives as a whole word. `\b` would not do, since it knows only ASCII. */
export function wordPattern(alternatives: string, anchor: '^' | '' = ''): RegExp {
  const letter = '[\\p{sc=Latin}\\p{sc=Cyrillic}]';
  return new RegExp(`${anchor}(?<!${letter})(?:${alternatives})(?!${letter})`, 'iu');
}

export const TASK_WORDS = 'task|tarea|tarefa|tâche|aufgabe|zadanie|задача|任务|任務|タスク|작업';
export const PHASE_WORDS = 'phase|fase|stage|etapa|milestone|фаза|этап|阶段|階段|フェーズ';
export const STEP_WORDS = 'step|change|paso|passo|étape|schritt|krok|шаг|步骤|步驟|ステップ|手順';
/** Words for a plan's numbered parts, as in "Phase 2" or "Sprint 3". */
export const SERIES_WORDS = `${PHASE_WORDS}|${STEP_WORDS}|${TASK_WORDS}|part|story|epic|feature|sprint|week|day|iteration|pr`;
export const DEPENDS_WORDS =
  'depends?(?: ?(?:up)?on)?|dependenc(?:y|ies|ias?)|deps|blocked by|prerequisites?|depende(?: de)?|dépend(?:ances?| de)|' +
  'abhängigkeit(?:en)?|abhängig von|зависимости|зависит от|依赖于?|依賴|依存(?:関係)?|前置任务|의존성?';

const NUMBERING = new RegExp(`^(?:(?:${PHASE_WORDS}) ?\\w{1,3}\\b|[\\d.]+(?=[\\s)、]))[\\s:：.)、–—-]*`, 'iu');
const CRITERIA = wordPattern(
  '(?:acceptance|success|exit|completion|done) criteria|success metrics|acceptance$|acceptance (?:check|test)\\w*|definition of done|dod|done when|' +
    '^(?:scope (?:and|&) constraints|guardrails|(?:guiding )?principles)$|quality gates?|before merg\\w+|(?:final|review|verification|validation|completion|pre-\\w+) check(?:list|s)|' +
    '^(?:final |manual )?(?:verification|validation)(?: steps| plan)?:?$|' +
    'criterios de aceptación|critérios de aceit\\p{L}+|critères d.acceptation|akzeptanzkriterien|критерии (?:при[её]мки|готовности)|' +
    '验收|驗收|受け入れ|完了条件|検証手順|最終確認',
);
/** Headings that hold work although they sound like criteria: "Phase 4: Validation", "Tasks and acceptance tests". */
const NAMES_WORK = new RegExp(
  `^(?:${PHASE_WORDS}) ?\\S{1,3} ?[:：—–-](?!.*(?:criteri|definition of|标准))|(?:${TASK_WORDS})\\S{0,3}(?: (?:and|&|y|и) |[与及和])`,
  'iu',
);
const DONE = wordPattern(
  'done|completed?|finished|closed|merged|shipped|implemented|resolved|fixed|hech[oa]|complet[oa]|(?:complet|termin|finaliz|implement|cerr)ad[oa]s?|' +
    'conclu[ií]d[oa]|feito|terminée?|fait|erledigt|fertig|готов[ао]|(?:выполнен|сделан|заверш[её]н|реализован|закрыт)[аоы]?|已(?:完成|实现|合并)|完成(?!度)|完了|済み?|완료',
  '^',
);
const PARALLEL = wordPattern('parallel|paralelo|parallèle|параллельно|并行|並行|並列');
export const SEQUENTIAL = wordPattern(
  'sequential(?:ly)?|in (?:this |the listed )?order(?! to)|one (?:at a time|by one)|top to bottom|en orden|по порядку|' +
    'последовательно|串行|按顺序|順番に',
);

/** Titles of a section and its ancestors, innermost first, without their numbers and without the document's title. */
export function enclosingTitles(section: Section, { title }: Outline): string[] {
  return withAncestors(section).flatMap((each) =>
    each === title && each.level === 1 ? [] : [each.title.replace(NUMBERING, '')],
  );
}

/** Whether a section lists criteria for judging the work, such as "Definition of done", and not work to do. */
export function holdsCriteria(section: Section, outline: Outline): boolean {
  const around = withAncestors(section);
  return enclosingTitles(section, outline).some(
    (heading, index) => CRITERIA.test(heading) && !NAMES_WORK.test(around[index]?.title ?? ''),
  );
}

export function isCriterion(item: ListItem, outline: Outline): boolean {
  const leadIn = plainText(item.leadIn.slice(0, 200));
  return (leadIn.length < 50 && CRITERIA.test(leadIn)) || holdsCriteria(item.section, outline);
}

export function nonCriteriaBoxes(outline: Outline): ListItem[] {
  return outermostCheckboxes(outline.items).filter((box) => !isCriterion(box, outline));
}

export function saysDone(status: string): boolean {
  // A percentage under 100, as in "Done (80%)", is not done.
  if (/^\P{N}{0,12}(?<!\d)\d\d? ?%/u.test(status)) return false;
  return /^[\s*`]*(?:[✅✔✓☑]|\[x\]|x$)/iu.test(status) || DONE.test(plainText(status));
}

export function isUnderDone(section: Section): boolean {
  return withAncestors(section).some(
    ({ title }) => DONE.test(title) && /^\S+(?: (?:tasks|items|work))?[^\p{L}]*$/iu.test(title),
  );
}

export function saysParallel(heading: string): boolean {
  const tag = /[(（][^()（）]*[)）]/.exec(heading)?.[0] ?? '';
  return PARALLEL.test(tag) && !/\b(not?|with|to)\b|[与不]/i.test(tag);
}

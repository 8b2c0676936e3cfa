/* Finds the tasks that a plan calls optional, manual, blocked and so on, which run only when `--only` names them. */
import { plainText, type Outline, type Section } from './outline.ts';
import { enclosingTitles, wordPattern } from './vocabulary.ts';

const OUT_OF_SCOPE =
  'out[ -]of[ -]scope|not (?:in|part of) (?:this (?:change|plan|pr)|scope)|non-goals?|won.?t (?:do|fix)|fuera de alcance|対象外';
/** Nouns that may follow a keyword in a heading, as in "Future work" or "Manual testing". */
const KIND =
  'next|steps?|tasks?|work|items?|ideas|enhancements?|improvements?|features|follow-ups?|testing|qa|verification';
/** What may follow the keyword in a tag: a remark, as in "(blocked: no key)", but not a list: "(manual, automatic)". */
const REMARK =
  '\\s*(?:$|[;:：—–]|/ ?(?:future|later|optional)|- |[,，] ?(?:\\S+ [^,]+|\\p{sc=Han}{4}[^,，]*)$)| (?:by|on|for|until|to) ';

const KEYWORDS = [
  ['out of scope', OUT_OF_SCOPE],
  ['optional', 'optional|optionnel|opcional|nice[ -]to[ -]have|stretch(?: goals?)?|опционально|可选|任意|オプション'],
  ['manual', 'manual|human(?: only)?|вручную|手动|人工|手動'],
  [
    'blocked',
    'blocked|on hold|waiting(?= on| for)|awaiting|bloquead[oa]|bloquée?|blockiert|заблокирован[аоы]?|已?阻塞|保留',
  ],
  ['deferred', 'deferred|postponed|later|future|someday|post-mvp|pospuest[oa]|отложен[аоы]?|延期|暂缓|将来'],
  ['cancelled', 'cancell?ed|skip(?:ped)?|dropped|retired|obsolete|superseded|cancelad[oa]|отменен[аоы]?|已?取消|中止'],
];
const REASONS = KEYWORDS.map(([reason = '', words = '']) => ({
  reason,
  status: wordPattern(words, '^'),
  bracketed: new RegExp(`^(?:[^,]{0,10}\\d, ?)?(?:${words})(?:${REMARK})`, 'iu'),
  // "Optional: …" is a tag, where "Optional arguments" is a subject.
  bare: new RegExp(`^(?:${words})(?: (?:${KIND}))?\\s*(?:[:：(]|[-—–] |$)|[-—–] (?:${words})$`, 'iu'),
}));

const ANY_KEYWORD = wordPattern(KEYWORDS.map(([, words]) => words).join('|'));

const BRACKETS = /[(（]([^()（）]*)[)）]|(?<![\w/])[[【]([^[\]【】]*)[\]】]/gu;
const OPENING_TAGS = /^(?:[([][^()[\]（）]*[)）\]]\s*)+/;
const ENDS_CLAUSE = /^[\s*_]*(?:$|[.:：。—–([（]|- |[^\p{L}\p{N},]+$)/u;
/** Text that ends in a thing to build. In "Add an email field (optional)" the field is optional, not the task. */
const ENDS_IN_THING_TO_BUILD =
  /(?:[,、] ?(?:and )?\S+(?: \S+)?|\b(?:field|param(?:eter)?|prop|argument|column|flag|mode|state|status)(?:e?s)?|字段|参数) ?$|\(required\)/iu;
const BY_HAND =
  /^(?:perform |run )?(?:manually (?:test|verif|check|review|validat|smoke|confirm)|manual (?:test|qa\b|smoke|(?:verification|checks?|review|validation|confirmation)(?! (?!(?:of|on|in|with|that|for|against|per|using|via)\b)[a-z])))/i;
/** "Blocked by T3" is an ordinary dependency, so it does not make the task optional. */
const BLOCKED_BY_TASK = /\b(?:blocked (?:by|on)|waiting (?:on|for)):? (?:tasks? \w|T-?\d|\d+\.\d)/gi;
const FOLLOW_UP = wordPattern('follow[ -]?ups?');
const SAYS_OUT_OF_SCOPE = wordPattern(OUT_OF_SCOPE);

/** Why a status such as "Blocked" or "Deferred" makes its task optional. Undefined for any other status. */
export function optionalByStatus(status: string): string | undefined {
  if (/[⛔🚫]/u.test(status)) return 'blocked';
  return REASONS.find((patterns) => patterns.status.test(plainText(status)))?.reason;
}

/** Why a title makes its task optional, if it does. A keyword must describe the whole task, since a task wrongly taken as optional never runs. */
export function optionalByTitle(title: string): string | undefined {
  const withAsciiBrackets = title.slice(0, 1000).replaceAll('【', '[').replace(/^（/, '(');
  const text = plainText(withAsciiBrackets).replace(BLOCKED_BY_TASK, 'after');
  if (/^~~.*~~/.test(text)) return 'cancelled';
  if (/^optionally\b/i.test(text)) return 'optional';
  if (BY_HAND.test(text)) return 'manual';
  const opening = OPENING_TAGS.exec(text)?.[0].length ?? 0;
  const tags = [...text.matchAll(BRACKETS)].flatMap(({ 0: all, 1: round, 2: square = '', index }) => {
    if (!ANY_KEYWORD.test(all)) return [];
    if (round === undefined) return [square];
    const [before, after] = [text.slice(Math.max(0, index - 80), index), text.slice(index + all.length)];
    return index < opening || (ENDS_CLAUSE.test(after) && !ENDS_IN_THING_TO_BUILD.test(before)) ? [round] : [];
  });
  return REASONS.find(({ bare, bracketed }) => bare.test(text) || tags.some((tag) => bracketed.test(tag)))?.reason;
}

export function optionalBySection(section: Section, outline: Outline): string | undefined {
  for (const heading of enclosingTitles(section, outline)) {
    // spec-kit heads its tests "(OPTIONAL - only if tests requested)". If the section exists, they were requested.
    const reason = /if (tests )?requested/i.test(heading) ? undefined : optionalByTitle(heading);
    if (reason) return `${reason}: it is under "${heading}"`;
  }
  if (!FOLLOW_UP.test(section.title)) return undefined;
  const opening = outline.prose.slice(section.start, Math.min(section.start + 4, section.end));
  const isOut = opening.some((line) => !/^\s*[-*+] /.test(line) && SAYS_OUT_OF_SCOPE.test(line.slice(0, 300)));
  return isOut ? `out of scope: it is under "${section.title}"` : undefined;
}

import { plain, type Outline, type Section } from './outline.ts';
import { headingsAround, word } from './vocabulary.ts';

/* Work that is wrongly set aside never gets done, so a word counts only where it is said of the task as a whole. */

const OUT_OF_SCOPE =
  'out[ -]of[ -]scope|not (?:in|part of) (?:this (?:change|plan|pr)|scope)|non-goals?|won.?t (?:do|fix)|fuera de alcance|対象外';
const KIND =
  'next|steps?|tasks?|work|items?|ideas|enhancements?|improvements?|features|follow-ups?|testing|qa|verification';
/** What may follow the word in a tag: a remark, but not the rest of a list such as "(manual, automatic)". */
const REMARK =
  '\\s*(?:$|[;:：—–]|/ ?(?:future|later|optional)|- |[,，] ?(?:\\S+ [^,]+|\\p{sc=Han}{4}[^,，]*)$)| (?:by|on|for|until|to) ';

const WORDS = [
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
const ASIDES = WORDS.map(([reason = '', words = '']) => ({
  reason,
  status: word(words, '^'),
  bracketed: new RegExp(`^(?:[^,]{0,10}\\d, ?)?(?:${words})(?:${REMARK})`, 'iu'),
  // "Optional: …" is a tag, where "Optional arguments" is a subject.
  bare: new RegExp(`^(?:${words})(?: (?:${KIND}))?\\s*(?:[:：(]|[-—–] |$)|[-—–] (?:${words})$`, 'iu'),
}));

const ANY_ASIDE = word(WORDS.map(([, words]) => words).join('|'));

const BRACKETS = /[(（]([^()（）]*)[)）]|(?<![\w/])[[【]([^[\]【】]*)[\]】]/gu;
const OPENING_TAGS = /^(?:[([][^()[\]（）]*[)）\]]\s*)+/;
const ENDS_CLAUSE = /^[\s*_]*(?:$|[.:：。—–([（]|- |[^\p{L}\p{N},]+$)/u;
/** The end of a text whose last words are a thing to build, which a bracket after them describes. */
const NAMES_A_PART =
  /(?:[,、] ?(?:and )?\S+(?: \S+)?|\b(?:field|param(?:eter)?|prop|argument|column|flag|mode|state|status)(?:e?s)?|字段|参数) ?$|\(required\)/iu;
const BY_HAND =
  /^(?:perform |run )?(?:manually (?:test|verif|check|review|validat|smoke|confirm)|manual (?:test|qa\b|smoke|(?:verification|checks?|review|validation|confirmation)(?! (?!(?:of|on|in|with|that|for|against|per|using|via)\b)[a-z])))/i;
/** "Blocked by T3" is an edge, which the run itself clears. */
const BLOCKED_BY_TASK = /\b(?:blocked (?:by|on)|waiting (?:on|for)):? (?:tasks? \w|T-?\d|\d+\.\d)/gi;
const FOLLOW_UP = word('follow[ -]?ups?');
const SAYS_OUT_OF_SCOPE = word(OUT_OF_SCOPE);

/** Why a status keeps its task from running unasked, if it does. */
export function asideOfStatus(status: string): string | undefined {
  return /[⛔🚫]/u.test(status) ? 'blocked' : ASIDES.find((aside) => aside.status.test(plain(status)))?.reason;
}

export function asideOfTitle(title: string): string | undefined {
  const text = plain(title.slice(0, 1000).replaceAll('【', '[').replace(/^（/, '(')).replace(BLOCKED_BY_TASK, 'after');
  if (/^~~.*~~/.test(text)) return 'cancelled';
  if (/^optionally\b/i.test(text)) return 'optional';
  if (BY_HAND.test(text)) return 'manual';
  const opening = OPENING_TAGS.exec(text)?.[0].length ?? 0;
  const tags = [...text.matchAll(BRACKETS)].flatMap(({ 0: all, 1: round, 2: square = '', index }) => {
    if (!ANY_ASIDE.test(all)) return [];
    if (round === undefined) return [square];
    const [before, after] = [text.slice(Math.max(0, index - 80), index), text.slice(index + all.length)];
    return index < opening || (ENDS_CLAUSE.test(after) && !NAMES_A_PART.test(before)) ? [round] : [];
  });
  return ASIDES.find(({ bare, bracketed }) => bare.test(text) || tags.some((tag) => bracketed.test(tag)))?.reason;
}

export function asideOfSection(section: Section, outline: Outline): string | undefined {
  for (const heading of headingsAround(section, outline)) {
    // spec-kit's template says this of its test sections, which are written only if tests were requested.
    const reason = /if (tests )?requested/i.test(heading) ? undefined : asideOfTitle(heading);
    if (reason) return `${reason}: it is under "${heading}"`;
  }
  if (!FOLLOW_UP.test(section.title)) return undefined;
  const opening = outline.prose.slice(section.start, Math.min(section.start + 4, section.end));
  const isOut = opening.some((line) => !/^\s*[-*+] /.test(line) && SAYS_OUT_OF_SCOPE.test(line.slice(0, 300)));
  return isOut ? `out of scope: it is under "${section.title}"` : undefined;
}

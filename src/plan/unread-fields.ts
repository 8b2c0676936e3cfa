import { FIELD_NAMES } from './fields.ts';
import { nearName } from './near-name.ts';
import { outermostCheckboxes, plain } from './outline.ts';
import type { ParsedTask, Source } from './reader.ts';

const NAMED_LINE =
  /^[\s>]*(?:(?:[-*+•–]|\d+[.)])\s*)?(?:\[.?\]\s*)?[*_`]*([a-z][a-z _-]{1,20}?)[*_`]*\s*[:：=][*_]*\s*(.*)/i;
const WITHOUT_COLON = /^\s*[-*+]\s+(after|depends on|blocked by)\s+([\w.,` -]+)$/i;
const FIRST_WORD = /^\s*[-*+]\s+([a-z]+(?: (?:on|for|by))?)\s+(.+)/i;
const IN_TITLE = /(?:[([,;|—–]|\s-)\s*(after|depends on|blocked by|needs|requires):?\s+([^)\]]+)|\s(after):\s+(.+)/i;
const SYNONYMS: [RegExp, string][] = [
  [
    /^(?:depends?(?:[ _-]?(?:up)?on)?|dependenc(?:y|ies)|deps?|needs|requires|prereq\w*|blocked[ _-]?by|a?waits?(?:[ _-]?(?:for|on))?|follows|before|blocks)$/,
    'after',
  ],
  [/^(?:gate|check|test|verification|validate)$/, 'verify'],
  [/^(?:cmd|command|exec)$/, 'run'],
  [/^(?:paths?|touches)$/, 'files'],
  [/^time[ _-]?(?:out|limit)$/, 'timeout'],
];
/** Words in their own right that are one letter away from a field. */
const ORDINARY =
  /^(?:alter|later|cost|post|most|mode|models?s|modal|rule|roles|hosts|plans|play|fixes|fills|filter|lines|tiles|runs|widget|notify)$/;
const COMMAND =
  /^`[^`]+`$|^\.?\/\w|^(?:npm|npx|pnpm|yarn|bun|node|make|cargo|go|pytest|python3?|uv|mvn|gradle|bundle|dotnet|sh|bash|test|grep)(?: |$)/;
/** What the value of each field but `after` looks like. */
const VALUES: Record<string, RegExp> = {
  verify: COMMAND,
  run: COMMAND,
  files: /^\S*[./*]\S*(?:,|$)/,
  timeout: /^`?\d+ ?[smh]\w*`?$/,
  budget: /^`?\$?\d*\.?\d+`?$/,
  model: /^`?[\w-]+\/\S+$/,
  role: /^`?[a-z][\w-]*`?$/,
  host: /^`?[a-z][\w.-]*`?$/,
  plan: /\.(?:md|json)`?$/,
};
/** Losing one of these costs a task its order, its gate or its limits, so a slip in one is named whatever its value. */
const COSTLY = ['after', 'verify', 'timeout', 'budget'];
const MOST_FOR_A_FIELD = 5;

interface Candidate {
  /** As it is written. */
  key: string;
  field: string;
  value: string;
  /** The key is the field's name or a slip of it, and not another word for it. */
  isSpelling: boolean;
  hasColon: boolean;
}

/** Warns of each line that looks like a field and was read as text. */
export function flagUnreadFields(ids: Map<ParsedTask, string>, source: Source, isOwnForm: boolean): void {
  const { outline, diagnostics } = source;
  const owners = Array.from<ParsedTask | undefined>({ length: outline.lines.length });
  // Text that is indented too far is a code block to Markdown, so only fences hide a task's lines.
  const lines = [...outline.prose];
  const names = new Set<string>();
  for (const [draft, id] of ids) {
    for (const { start, end } of [draft, ...(draft.annexes ?? [])]) owners.fill(draft, start, end);
    if (isOwnForm) for (let index = draft.start; index < draft.end; index++) lines[index] = outline.lines[index] ?? '';
    for (const name of [id, draft.label ?? id, plain(draft.title)]) names.add(name.toLowerCase());
  }
  for (const { start, end } of [...outline.fences, ...[...ids.keys()].flatMap(({ fields = [] }) => fields)])
    lines.fill('', start, end);
  const referenced = new Set([...ids.keys()].flatMap(({ references }) => references.map(({ line }) => line - 1)));
  const namesTask = (value: string): boolean =>
    [value.split(',')[0] ?? '', /[\w.-]+/.exec(value)?.[0] ?? ''].some((name) => names.has(plain(name).toLowerCase()));

  const bullets = new Set(
    isOwnForm ? outermostCheckboxes(outline.items).flatMap(({ children }) => children.map(({ start }) => start)) : [],
  );
  if (isOwnForm) flagCapitalisedFields([...ids.keys()], source);

  const counts = new Map<string, number>();
  for (const [index, line] of lines.entries()) {
    const owner = owners[index];
    const isTitle = owner?.start === index;
    const patterns = isTitle ? [IN_TITLE] : [NAMED_LINE, WITHOUT_COLON, ...(bullets.has(index) ? [FIRST_WORD] : [])];
    const candidate = owner?.done ? undefined : candidateIn(line.slice(0, 500), patterns);
    if (!candidate) continue;
    const { key, field, value, isSpelling, hasColon } = candidate;
    const fits = field === 'after' ? namesTask(value) : (VALUES[field]?.test(value) ?? false);
    if (referenced.has(index) && (fits || !key.startsWith('depend') || /\d|^no|^\W*$/i.test(value))) continue;
    const isLowerCase = key === key.toLowerCase();
    const isInItem = owner !== undefined && owner.marks[0]?.line === owner.start + 1 && index < owner.end;
    // Other tools' plans are full of prose such as "Run: `pytest`" and "Files: a.ts", which was never meant for myco.
    const isMeant =
      (isLowerCase && (isSpelling || isOwnForm)) ||
      (isOwnForm && isInItem && isSpelling) ||
      (field === 'after' && (owner !== undefined || isSpelling)) ||
      (field === 'verify' && isSpelling && isInItem);
    const isCostlySlip =
      isInItem && !isTitle && (isSpelling ? COSTLY.includes(field) : /^dep/i.test(key)) && (isLowerCase || isOwnForm);
    const isSlipInPlace = bullets.has(index) && isSpelling && hasColon;
    // "Verify that it loads" is a sentence, so with no colon only the value tells.
    if (!(isMeant && fits) && !(isCostlySlip && (hasColon || WITHOUT_COLON.test(line))) && !isSlipInPlace) continue;
    if (field === 'files' && !isOwnForm) continue;

    const count = (counts.get(field) ?? 0) + 1;
    counts.set(field, count);
    if (count > MOST_FOR_A_FIELD) continue;
    const more = count === MOST_FOR_A_FIELD ? ' Further lines like it are not named.' : '';
    diagnostics.warn(
      index + 1,
      `"${key}" is read as text here. As a field, it is a bullet directly under a task's box: "- ${field}: …".${more}`,
    );
  }
}

/** myco's own form obeys `Run: the tests` too, which may have been meant as prose. */
function flagCapitalisedFields(drafts: ParsedTask[], { outline, diagnostics }: Source): void {
  const fields = drafts.flatMap(({ done, fields: spans = [] }) => (done ? [] : spans));
  const keys = fields.map(({ start }) => ({ start, key: NAMED_LINE.exec(outline.lines[start] ?? '')?.[1] ?? '' }));
  for (const { start, key } of keys.filter((each) => each.key !== each.key.toLowerCase()).slice(0, MOST_FOR_A_FIELD))
    diagnostics.warn(
      start + 1,
      `"${key}" is read as the field "${key.toLowerCase()}". Write it in lower case if that is meant, or else reword it.`,
    );
}

function candidateIn(line: string, patterns: RegExp[]): Candidate | undefined {
  const pattern = patterns.find((each) => each.test(line));
  const match = pattern?.exec(line);
  const [key, value = ''] = match?.slice(1).filter((group) => group !== undefined) ?? [];
  if (!key || ORDINARY.test(key.toLowerCase())) return undefined;
  const synonym = SYNONYMS.find(([words]) => words.test(key.toLowerCase()))?.[1];
  const field = synonym ?? nearName(key, FIELD_NAMES);
  return field
    ? { key, field, value: value.trim(), isSpelling: !synonym, hasColon: pattern === NAMED_LINE }
    : undefined;
}

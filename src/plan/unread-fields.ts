/* Warns of lines that look like a misspelled or misplaced field, such as `- verfy: npm test`, and so had no effect. */
import { startOf } from '../core/cuts.ts';
import { closestName } from './closest-name.ts';
import { FIELD_NAMES } from './fields.ts';
import { outermostCheckboxes, plainText } from './outline.ts';
import { ownersOfLines, type ParsedTask, type PlanSource } from './reader.ts';

/** Any `key: value` or `key = value` line, with or without a bullet, a checkbox or emphasis. */
const NAMED_LINE =
  /^[\s>]*(?:(?:[-*+•–]|\d+[.)])\s*)?(?:\[.?\]\s*)?[*_`]*([a-z][a-z _-]{1,20}?)[*_`]*\s*[:：=][*_]*\s*(.*)/i;
const WITHOUT_COLON = /^\s*[-*+]\s+(after|depends on|blocked by)\s+([\w.,` -]+)$/i;
const FIRST_WORD = /^\s*[-*+]\s+([a-z]+(?: (?:on|for|by))?)\s+(.+)/i;
/** A dependency written in a task's title, such as "Add the UI (after api)". */
const IN_TITLE = /(?:[([,;|—–]|\s-)\s*(after|depends on|blocked by|needs|requires):?\s+([^)\]]+)|\s(after):\s+(.+)/i;
const SYNONYMS: [RegExp, string][] = [
  [
    /^(?:depends?(?:[ _-]?(?:up)?on)?|dependenc(?:y|ies)|deps?|needs|requires|prereq\w*|blocked[ _-]?by|a?waits?(?:[ _-]?(?:for|on))?|follows|before|blocks)$/,
    'after',
  ],
  [/^(?:gate|check|test|verification|validate)$/, 'verify'],
  [/^(?:cmd|command|exec)$/, 'run'],
  [/^(?:paths?|touches)$/, 'files'],
  [/^reviewer$/, 'review'],
  [/^time[ _-]?(?:out|limit)$/, 'timeout'],
];
/** Ordinary words that are one letter away from a field's name, and so must not be taken for typos. */
const ORDINARY =
  /^(?:alter|later|cost|post|most|mode|models?s|modal|rule|roles|hosts|plans|play|fixes|fills|filter|lines|tiles|runs|widget|notify|preview|reviews|reviewed)$/;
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
  review: /^`?[\w-]+(?:\/\S+)?`?$/,
  fail_first: /^`?\w+`?$/,
};
/** Fields whose loss changes a task's order, gate or limits. A typo in one gets a warning whatever its value is. */
const COSTLY = ['after', 'verify', 'timeout', 'budget'];
const MAX_WARNINGS_PER_FIELD = 5;

interface Candidate {
  /** The key as the plan spells it. */
  key: string;
  field: string;
  value: string;
  /** True if the key is the field's name or a typo of it; false if it is a synonym, such as "needs" for `after`. */
  isSpelling: boolean;
  hasColon: boolean;
}

export function warnOfUnreadFields(ids: Map<ParsedTask, string>, source: PlanSource, isMycoDialect: boolean): void {
  const { outline, diagnostics } = source;
  const owners = ownersOfLines(ids.keys(), outline);
  // In myco's dialect, a task's lines are checked even if they are indented so far that Markdown reads them as code.
  const lines = [...outline.prose];
  const names = new Set<string>();
  for (const [task, id] of ids) {
    if (isMycoDialect)
      for (let index = task.start; index < task.end; index++) lines[index] = outline.lines[index] ?? '';
    for (const name of [id, task.label ?? id, plainText(task.title)]) names.add(name.toLowerCase());
  }
  for (const { start, end } of [...outline.fences, ...[...ids.keys()].flatMap(({ fields = [] }) => fields)])
    lines.fill('', start, end);
  const referenced = new Set([...ids.keys()].flatMap(({ references }) => references.map(({ line }) => line - 1)));
  const isName = (name = ''): boolean => names.has(plainText(name).toLowerCase());
  const namesTask = (value: string): boolean => isName(value.split(',')[0]) || isName(/[\w.-]+/.exec(value)?.[0]);

  const mycoBoxes = isMycoDialect ? outermostCheckboxes(outline.items) : [];
  const bullets = new Set(mycoBoxes.flatMap(({ children }) => children.map(({ start }) => start)));
  if (isMycoDialect) warnOfCapitalisedFields([...ids.keys()], source);

  const counts = new Map<string, number>();
  for (const [index, line] of lines.entries()) {
    const owner = owners[index];
    const isTitle = owner?.start === index;
    const patterns = isTitle ? [IN_TITLE] : [NAMED_LINE, WITHOUT_COLON, ...(bullets.has(index) ? [FIRST_WORD] : [])];
    const candidate = owner?.done ? undefined : candidateIn(startOf(line, 500), patterns);
    if (!candidate) continue;
    const { key, field, value, isSpelling, hasColon } = candidate;
    const fits = field === 'after' ? namesTask(value) : (VALUES[field]?.test(value) ?? false);
    if (referenced.has(index) && (fits || !key.startsWith('depend') || /\d|^no|^\W*$/i.test(value))) continue;
    const isLowerCase = key === key.toLowerCase();
    const isInItem = owner !== undefined && owner.marks[0]?.line === owner.start + 1 && index < owner.end;
    // Other tools' plans are full of prose such as "Run: `pytest`" and "Files: a.ts", which was never meant for myco.
    const isMeant =
      (isLowerCase && (isSpelling || isMycoDialect)) ||
      (isMycoDialect && isInItem && isSpelling) ||
      (field === 'after' && (owner !== undefined || isSpelling)) ||
      (field === 'verify' && isSpelling && isInItem);
    const isCostly = isSpelling ? COSTLY.includes(field) : /^dep/i.test(key);
    const isCostlyTypo = isCostly && isInItem && !isTitle && (isLowerCase || isMycoDialect);
    const isTypoInFieldBullet = bullets.has(index) && isSpelling && hasColon;
    // Without a colon, warn only if the value suits the field: "Verify that it loads" is an ordinary sentence.
    if (!(isMeant && fits) && !(isCostlyTypo && (hasColon || WITHOUT_COLON.test(line))) && !isTypoInFieldBullet)
      continue;
    if ((field === 'files' && !isMycoDialect) || (field === 'review' && !fits)) continue;

    const count = (counts.get(field) ?? 0) + 1;
    counts.set(field, count);
    if (count > MAX_WARNINGS_PER_FIELD) continue;
    const more = count === MAX_WARNINGS_PER_FIELD ? ' Further lines like it are not named.' : '';
    const advice = `As a field, it is a bullet directly under a task's box: "- ${field}: …".`;
    diagnostics.warn(index + 1, `"${key}" is read as text here. ${advice}${more}`);
  }
}

/** Warns that myco's dialect takes a capitalised `Run: the tests` as a field, although it may be meant as prose. */
function warnOfCapitalisedFields(tasks: ParsedTask[], { outline, diagnostics }: PlanSource): void {
  const fields = tasks.flatMap(({ done, fields: spans = [] }) => (done ? [] : spans));
  const keys = fields.map(({ start }) => ({ start, key: NAMED_LINE.exec(outline.lines[start] ?? '')?.[1] ?? '' }));
  const capitalised = keys.filter(({ key }) => key !== key.toLowerCase());
  const advice = 'Write it in lower case if that is meant, or else reword it.';
  for (const { start, key } of capitalised.slice(0, MAX_WARNINGS_PER_FIELD))
    diagnostics.warn(start + 1, `"${key}" is read as the field "${key.toLowerCase()}". ${advice}`);
}

function candidateIn(line: string, patterns: RegExp[]): Candidate | undefined {
  const pattern = patterns.find((each) => each.test(line));
  const match = pattern?.exec(line);
  const [key, value = ''] = match?.slice(1).filter((group) => group !== undefined) ?? [];
  if (!key || ORDINARY.test(key.toLowerCase())) return undefined;
  const synonym = SYNONYMS.find(([words]) => words.test(key.toLowerCase()))?.[1];
  const field = synonym ?? closestName(key, FIELD_NAMES);
  if (!field) return undefined;
  return { key, field, value: value.trim(), isSpelling: !synonym, hasColon: pattern === NAMED_LINE };
}

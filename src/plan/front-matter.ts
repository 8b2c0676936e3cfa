import { isMap, isNode, isScalar, LineCounter, parseDocument, visit, YAMLParseError, type YAMLMap } from 'yaml';
import * as z from 'zod';
import { failFirstValue, reviewValue, switchValue, withAgentPrefix } from './check-settings.ts';
import { closestName } from './closest-name.ts';
import type { Diagnostics, PlanSettings, PlanWarning } from './plan.ts';
import { namesAgent, ONLY_TASKS, unknownAgentAdvice } from './agent-names.ts';

const command = z.string('expected a command');
const list = z.union([z.array(z.string()), z.string().transform(splitList)], 'expected a list of paths');

const settingsSchema = z.object({
  setup: command.optional(),
  verify: command.optional(),
  copy: list.optional(),
  protect: list.optional(),
  order: z
    .string()
    .toLowerCase()
    .pipe(z.enum(['declared', 'sequential']))
    .optional(),
  accept: command.optional(),
  review: reviewValue.optional(),
  strict: switchValue.optional(),
  fail_first: failFirstValue.optional(),
  escalate: z.union([z.array(z.string()), z.string().transform(splitModels)], 'expected a list of models').optional(),
  agent: z.string().optional(),
});
const SETTING_NAMES = Object.keys(settingsSchema.shape);

/** An unquoted sentence as a value, such as `overview: Show: the next ferry`. Captures the key and the value. */
const PROSE_ENTRY = /^( *(?:- +)?(?:name|overview|content|description): +)([^\s"'|>[{#].*)$/;
const MAX_CHARACTERS = 1024 * 1024;
const MAX_DEPTH = 40;
/** The most brackets that may be open at once. It is checked before parsing, since the YAML parser is very slow on deep nesting. */
const MAX_UNCLOSED_BRACKETS = 1000;

export interface FrontMatter {
  settings: PlanSettings;
  /** The number of lines that the front matter takes up at the top of the file. */
  length: number;
  /** A warning for each key that is not a setting. They are shown only for a plan in myco's own dialect. */
  unknownKeys: PlanWarning[];
  /** The parsed YAML, for a dialect (Cursor's) that keeps its tasks in the front matter. */
  yaml?: { map: YAMLMap; locate: Locate };
}

/** Turns an offset in the YAML text into a 1-based line and a 0-based column of the plan file. */
export type Locate = (offset: number) => { line: number; column: number };

export function locatorOf(lineCounter: LineCounter, linesAbove: number): Locate {
  return (offset) => {
    const { line, col } = lineCounter.linePos(offset);
    return { line: linesAbove + line, column: col - 1 };
  };
}

export function readFrontMatter(lines: string[], agents: readonly string[], diagnostics: Diagnostics): FrontMatter {
  const start = lines.findIndex((line) => line.trim() !== '');
  if (lines[start]?.trim() !== '---') return { settings: {}, length: 0, unknownKeys: [] };
  const end = lines.findIndex((line, index) => index > start && /^(---|\.\.\.)\s*$/.test(line));
  if (end === -1) throw diagnostics.invalid(start + 1, 'the front matter is never closed.', 'End it with `---`.');
  const yaml = parseYaml(lines.slice(start + 1, end), start + 1, diagnostics);
  if (!yaml) return { settings: {}, length: end + 1, unknownKeys: [] };

  const unknownKeys: PlanWarning[] = [];
  const found = new Map<string, { line: number; value: unknown }>();
  for (const pair of yaml.map.items) {
    if (!isScalar(pair.key)) continue;
    const key = String(pair.key.value)
      .toLowerCase()
      .replace(/^fail[ -]?first$/, 'fail_first');
    const { line } = yaml.locate(pair.key.range?.[0] ?? 0);
    const written: unknown = isNode(pair.value) ? pair.value.toJSON() : undefined;
    const value = key === 'review' && typeof written === 'string' ? withAgentPrefix(written, agents) : written;
    // `review` may name an agent, so it cannot be validated without the config's list of agents.
    if (key === 'review' && agents === ONLY_TASKS) continue;
    if (key === 'agent' && !namesAgent(value, agents)) {
      const name = typeof value === 'string' ? value : JSON.stringify(value);
      if (value) diagnostics.warn(line, `"agent" is ignored. ${unknownAgentAdvice(name, agents)}`);
      continue;
    }
    // A numeric `order` is not myco's setting: static site generators use it to number pages.
    if (!SETTING_NAMES.includes(key) || (key === 'order' && Number(value) >= 0)) {
      const meant = key === 'order' ? undefined : closestName(key.replace(/[_ -]?(?:cmd|command)$/, ''), SETTING_NAMES);
      const known = SETTING_NAMES.join(', ');
      if (meant) diagnostics.warn(line, `"${key}" is ignored. Was "${meant}" meant?`);
      else unknownKeys.push({ line, message: `"${key}" is ignored: the settings of a plan are ${known}.` });
    } else if (found.has(key)) throw diagnostics.invalid(line, `"${key}" is set twice.`);
    else found.set(key, { line, value });
  }

  const parsed = settingsSchema.safeParse(
    Object.fromEntries([...found].flatMap(([key, { value }]) => (value ? [[key, value]] : []))),
  );
  if (parsed.success) return { settings: parsed.data, length: end + 1, unknownKeys, yaml };
  const key = String(parsed.error.issues[0]?.path[0]);
  throw diagnostics.invalid(found.get(key)?.line ?? start + 1, `${key}: ${parsed.error.issues[0]?.message}.`);
}

function parseYaml(lines: string[], linesAbove: number, diagnostics: Diagnostics): FrontMatter['yaml'] {
  // YAML forbids indenting with tabs. Replacing each tab with one space keeps the columns unchanged.
  const text = lines.map((line) => withProseQuoted(line.replace(/^\t+/, (tabs) => ' '.repeat(tabs.length)))).join('\n');
  if (text.length > MAX_CHARACTERS) throw diagnostics.invalid(linesAbove, 'the front matter is over 1 MB.');
  if (text.split(/[[{]/).length - text.split(/[\]}]/).length > MAX_UNCLOSED_BRACKETS) {
    throw diagnostics.invalid(linesAbove, 'the front matter nests too deeply.');
  }
  const lineCounter = new LineCounter();
  const locate = locatorOf(lineCounter, linesAbove);
  // The failsafe schema keeps every value a string, so `verify: true` is the command `true`.
  const options = { schema: 'failsafe', logLevel: 'error', prettyErrors: false, uniqueKeys: false } as const;
  const document = parseDocument(text, { ...options, lineCounter });
  // YAML reads an unquoted glob such as `*.ts` as an alias, and would throw later. Report it as a parse error here.
  visit(document, {
    Alias(_, { range, source }) {
      document.errors.push(new YAMLParseError([range?.[0] ?? 0, 0], 'BAD_ALIAS', `*${source} is not quoted`));
    },
    Collection(_, { range }, path) {
      if (path.length > MAX_DEPTH)
        throw diagnostics.invalid(locate(range?.[0] ?? 0).line, 'the front matter nests too deeply.');
    },
  });
  const [error] = document.errors;
  if (error) {
    const hint = 'Quote a value that holds ": " or starts with a symbol, such as "*" or "[".';
    throw diagnostics.invalid(locate(error.pos[0]).line, `the front matter is not valid YAML: ${error.message}.`, hint);
  }
  if (isMap(document.contents)) return { map: document.contents, locate };
  if (!document.contents) return undefined;
  throw diagnostics.invalid(linesAbove + 1, 'the front matter must be `key: value` lines.');
}

/** Quotes a sentence that is invalid YAML as it stands. Models often write one with a colon or a leading backtick. */
function withProseQuoted(line: string): string {
  const [, key, value = ''] = PROSE_ENTRY.exec(line) ?? [];
  return key && /^[`@*]|: /.test(value) ? key + JSON.stringify(value.trim()) : line;
}

/** Splits `a, b` or `[a, b]`, but not the comma of a glob such as `*.{js,ts}`. */
export function splitList(value: string): string[] {
  const items = value.replace(/^\[(.*)\]$/, '$1').split(/,(?![^{]{0,200}\})/);
  return items.map((item) => item.trim().replace(/^([`"'])(.*)\1$/, '$2')).filter(Boolean);
}

/** Splits a list of models, which may be `none`. */
export function splitModels(value: string): string[] {
  return /^(none|false|no|off)$/i.test(value.trim()) ? [] : splitList(value);
}

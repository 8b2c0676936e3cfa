import { isMap, isNode, isScalar, LineCounter, parseDocument, visit, YAMLParseError, type YAMLMap } from 'yaml';
import * as z from 'zod';
import { nearName } from './near-name.ts';
import type { Diagnostics, PlanSettings, PlanWarning } from './plan.ts';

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
});

const PROSE_ENTRY = /^( *(?:- +)?(?:name|overview|content|description): +)([^\s"'|>[{#].*)$/;
const MAX_CHARACTERS = 1024 * 1024;
const MAX_DEPTH = 40;
/** The parser is slow to find out that it is too deep. */
const MAX_UNCLOSED_BRACKETS = 1000;

export interface FrontMatter {
  settings: PlanSettings;
  /** How many lines of the file it takes up. */
  length: number;
  /** One for each key that is no setting. They matter only in a plan that was written for myco. */
  strangers: PlanWarning[];
  /** For a dialect that keeps its tasks here. */
  yaml?: { map: YAMLMap; locate: Locate };
}

/** Where in the file an offset into the YAML is: the line from 1, and the column from 0. */
export type Locate = (offset: number) => { line: number; column: number };

export function readFrontMatter(lines: string[], diagnostics: Diagnostics): FrontMatter {
  const start = lines.findIndex((line) => line.trim() !== '');
  if (lines[start]?.trim() !== '---') return { settings: {}, length: 0, strangers: [] };
  const end = lines.findIndex((line, index) => index > start && /^(---|\.\.\.)\s*$/.test(line));
  if (end === -1) throw diagnostics.invalid(start + 1, 'the front matter is never closed.', 'End it with `---`.');
  const yaml = parseYaml(lines.slice(start + 1, end), start + 1, diagnostics);
  if (!yaml) return { settings: {}, length: end + 1, strangers: [] };

  const strangers: PlanWarning[] = [];
  const found = new Map<string, { line: number; value: unknown }>();
  for (const pair of yaml.map.items) {
    if (!isScalar(pair.key)) continue;
    const key = String(pair.key.value).toLowerCase();
    const { line } = yaml.locate(pair.key.range?.[0] ?? 0);
    const value: unknown = isNode(pair.value) ? pair.value.toJSON() : undefined;
    // Site generators number their pages with `order`.
    if (!Object.hasOwn(settingsSchema.shape, key) || (key === 'order' && Number(value) >= 0)) {
      const known = Object.keys(settingsSchema.shape).join(', ');
      const meant =
        key === 'order'
          ? undefined
          : nearName(key.replace(/[_ -]?(?:cmd|command)$/, ''), Object.keys(settingsSchema.shape));
      if (meant) diagnostics.warn(line, `"${key}" is ignored. Was "${meant}" meant?`);
      else strangers.push({ line, message: `"${key}" is ignored: the settings of a plan are ${known}.` });
    } else if (found.has(key)) throw diagnostics.invalid(line, `"${key}" is set twice.`);
    else found.set(key, { line, value });
  }

  const parsed = settingsSchema.safeParse(
    Object.fromEntries([...found].flatMap(([key, { value }]) => (value ? [[key, value]] : []))),
  );
  if (parsed.success) return { settings: parsed.data, length: end + 1, strangers, yaml };
  const key = String(parsed.error.issues[0]?.path[0]);
  throw diagnostics.invalid(found.get(key)?.line ?? start + 1, `${key}: ${parsed.error.issues[0]?.message}.`);
}

function parseYaml(lines: string[], linesAbove: number, diagnostics: Diagnostics): FrontMatter['yaml'] {
  // YAML forbids the tabs that an editor may indent with. One space for each keeps the columns.
  const text = lines.map((line) => withProseQuoted(line.replace(/^\t+/, (tabs) => ' '.repeat(tabs.length)))).join('\n');
  if (text.length > MAX_CHARACTERS) throw diagnostics.invalid(linesAbove, 'the front matter is over 1 MB.');
  if (text.split(/[[{]/).length - text.split(/[\]}]/).length > MAX_UNCLOSED_BRACKETS) {
    throw diagnostics.invalid(linesAbove, 'the front matter nests too deeply.');
  }
  const lineCounter = new LineCounter();
  const locate: Locate = (offset) => {
    const { line, col } = lineCounter.linePos(offset);
    return { line: linesAbove + line, column: col - 1 };
  };
  // The failsafe schema keeps every value a string, so `verify: true` is the command `true`.
  const options = {
    schema: 'failsafe',
    logLevel: 'error',
    lineCounter,
    prettyErrors: false,
    uniqueKeys: false,
  } as const;
  const document = parseDocument(text, options);
  // An unquoted glob reads as an alias, which the parser would only notice later, and by throwing.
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

/** Models write sentences here without the quotes that YAML needs around a colon or before a backtick. */
function withProseQuoted(line: string): string {
  const [, key, value = ''] = PROSE_ENTRY.exec(line) ?? [];
  return key && /^[`@*]|: /.test(value) ? key + JSON.stringify(value.trim()) : line;
}

/** Splits `a, b` or `[a, b]`, but not the comma of a glob such as `*.{js,ts}`. */
export function splitList(value: string): string[] {
  const items = value.replace(/^\[(.*)\]$/, '$1').split(/,(?![^{]{0,200}\})/);
  return items.map((item) => item.trim().replace(/^([`"'])(.*)\1$/, '$2')).filter(Boolean);
}

import { parseDocument, visit, YAMLParseError } from 'yaml';
import * as z from 'zod';
import type { Diagnostics, PlanSettings } from './plan.ts';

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

export interface FrontMatter {
  settings: PlanSettings;
  /** How many lines of the file it takes up. */
  length: number;
}

export function readFrontMatter(lines: string[], diagnostics: Diagnostics): FrontMatter {
  const start = lines.findIndex((line) => line.trim() !== '');
  if (lines[start]?.trim() !== '---') return { settings: {}, length: 0 };
  const end = lines.findIndex((line, index) => index > start && /^(---|\.\.\.)\s*$/.test(line));
  if (end === -1) throw diagnostics.invalid(start + 1, 'the front matter is never closed.', 'End it with `---`.');

  // The failsafe schema keeps every value a string, so `verify: true` is the command `true`.
  const yaml = lines.slice(start + 1, end).join('\n');
  const document = parseDocument(yaml, { schema: 'failsafe', logLevel: 'error' });
  // An unquoted glob reads as an alias, which the parser would only notice later, and by throwing.
  visit(document, {
    Alias(_, { range, source }) {
      const error = new YAMLParseError([range?.[0] ?? 0, 0], 'BAD_ALIAS', `*${source} is not quoted`);
      document.errors.push(error);
    },
  });
  const [error] = document.errors;
  if (error) {
    const line = start + 1 + yaml.slice(0, error.pos[0]).split('\n').length;
    const hint = 'Quote a value that holds ": " or starts with a symbol, such as "*" or "[".';
    throw diagnostics.invalid(line, `the front matter is not valid YAML: ${error.message.split(' at line')[0]}.`, hint);
  }
  const table = z.record(z.string(), z.unknown()).safeParse(document.toJS() ?? {});
  if (!table.success) throw diagnostics.invalid(start + 2, 'the front matter must be `key: value` lines.');

  const lineOf = (key: string): number =>
    1 +
    Math.max(
      start,
      lines.slice(0, end).findIndex((line) => line.trimStart().toLowerCase().startsWith(key)),
    );
  const entries = Object.entries(table.data).map(([key, value]) => [key.toLowerCase(), value] as const);
  for (const [key] of entries.filter(([name]) => !Object.hasOwn(settingsSchema.shape, name))) {
    const known = Object.keys(settingsSchema.shape).join(', ');
    diagnostics.warn(lineOf(key), `"${key}" is ignored: the settings of a plan are ${known}.`);
  }

  const parsed = settingsSchema.safeParse(Object.fromEntries(entries.filter(([, value]) => value)));
  if (parsed.success) return { settings: parsed.data, length: end + 1 };
  const key = String(parsed.error.issues[0]?.path[0]);
  throw diagnostics.invalid(lineOf(key), `${key}: ${parsed.error.issues[0]?.message}.`);
}

/** Splits `a, b` or `[a, b]`, but not the comma of a glob such as `*.{js,ts}`. */
export function splitList(value: string): string[] {
  const items = value.replace(/^\[(.*)\]$/, '$1').split(/,(?![^{]*\})/);
  return items.map((item) => item.trim().replace(/^([`"'])(.*)\1$/, '$2')).filter(Boolean);
}

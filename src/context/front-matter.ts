import { distance } from 'fastest-levenshtein';
import * as z from 'zod';
import { decodeLines } from '../core/encoding.ts';
import { describeIssues, type Warn } from '../core/errors.ts';
import { readRequiredFile, UnreadableFile } from '../core/project-file.ts';
import type { DefinitionFile } from './definition-files.ts';

export const LARGEST_DEFINITION_BYTES = 1024 * 1024;
const LONGEST_HEADER = 32_000;

/** Splits the Markdown file of a role or skill into its front matter and its body. Throws `UnreadableFile`. */
export function readDefinition({ path, root }: DefinitionFile): { header: string; body: string } {
  const bytes = readRequiredFile(path, { root, maxBytes: LARGEST_DEFINITION_BYTES });
  const source = decodeLines(bytes).join('\n').trim();
  const [, header = '', body = source] = /^---[ \t]*\n(.*?)^---[ \t]*$(.*)/ms.exec(source) ?? [];
  if (body === source && source.startsWith('---')) throw new UnreadableFile('its front matter is never closed');
  return { header, body };
}

/**
 * Parses front matter. Every value is read as text, and empty values are left out. Throws `UnreadableFile`.
 * `restrictions` are the keys that restrict an agent: a malformed value of one is refused, and a misspelling is a warning.
 */
export async function parseFrontMatter<Fields>(
  header: string,
  schema: z.ZodType<Fields>,
  restrictions: string[],
  warn: Warn,
): Promise<Fields> {
  if (header.length > LONGEST_HEADER) throw new UnreadableFile(`its front matter is over ${LONGEST_HEADER} characters`);
  const entries = header ? (await import('./front-matter-yaml.ts')).headerEntries(header, restrictions) : [];
  for (const [key, value] of entries) {
    // `hooks` is a real key, and must not be taken for a misspelling of `tools`.
    if (key === 'hooks') continue;
    const meant = restrictions.find((each) => distance(each.toLowerCase(), key.toLowerCase()) <= 2);
    if (meant && meant !== key) warn(`\`${key}\` is not read, so it restricts nothing. Did you mean \`${meant}\`?`);
    else if (meant && !value) warn(`\`${key}\` has no value, so it restricts nothing.`);
  }
  const parsed = schema.safeParse(Object.fromEntries(entries.filter(([, value]) => value)));
  if (!parsed.success) throw new UnreadableFile(describeIssues(parsed.error));
  return parsed.data;
}

import { readFileSync } from 'node:fs';
import * as z from 'zod';
import { describeIssues, messageOf } from '../core/errors.ts';
import { decodeLines } from '../core/encoding.ts';

/** A Markdown file that was written for any agent. Every value of its front matter is read as text. */
export async function readWithFrontMatter<Fields>(
  file: string,
  schema: z.ZodType<Fields>,
): Promise<{ fields: Fields; body: string }> {
  const source = decodeLines(readFileSync(file)).join('\n').trim();
  const [, header = '', body = source] = /^---[ \t]*\n(.*?)^---[ \t]*$(.*)/ms.exec(source) ?? [];
  if (body === source && source.startsWith('---')) throw new Error('its front matter is never closed.');
  return { fields: schema.parse(await fieldsOf(header)), body };
}

export function whyUnreadable(error: unknown): string {
  return error instanceof z.ZodError ? describeIssues(error) : messageOf(error);
}

/** Descriptions in the wild hold colons that YAML forbids. Such a line is taken whole, as a value. */
async function fieldsOf(header: string): Promise<Record<string, unknown>> {
  const { parse } = await import('yaml');
  const options = { schema: 'failsafe', logLevel: 'error' } as const;
  const entries = header.split(/^(?=[A-Za-z][\w-]*:)/m).flatMap((block): [string, unknown][] => {
    const [, key, rest = ''] = /^([\w-]+):(.*)$/s.exec(block) ?? [];
    if (!key) return [];
    try {
      return Object.entries(z.record(z.string(), z.unknown()).parse(parse(block, options)));
    } catch {
      return [[key, rest.trim()]];
    }
  });
  return Object.fromEntries(entries.filter(([, value]) => value));
}

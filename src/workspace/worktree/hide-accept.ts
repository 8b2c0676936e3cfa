import { readFile, rm, writeFile } from 'node:fs/promises';
import { decodeLines } from '../../core/encoding.ts';

const ACCEPT_KEY = /^(\s*)["']?accept["']?\s*:/i;
const END_OF_FRONT_MATTER = /^(---|\.\.\.)\s*$/;

/** Rewrites a copy of a plan without its `accept`, so that no worker fits its work to that gate. */
export async function hideAccept(copy: string): Promise<void> {
  const lines = withoutAccept(decodeLines(await readFile(copy)));
  // The copy of a read-only plan is read-only too.
  await rm(copy);
  await writeFile(copy, lines.join('\n'));
}

/** Drops the key from the front matter, with the lines that are indented below it. */
function withoutAccept(lines: string[]): string[] {
  const opening = lines.findIndex((line) => line.trim() !== '');
  const closing = lines.findIndex((line, index) => index > opening && END_OF_FRONT_MATTER.test(line));
  const indentOf = (line = ''): number => line.search(/\S/);
  const indent = indentOf(lines.slice(opening + 1).find((line) => /^\s*[^\s#]/.test(line)));
  const start = lines.findIndex((line, index) => index < closing && ACCEPT_KEY.exec(line)?.[1]?.length === indent);
  if (start === -1) return lines;
  const isNextKey = (line: string): boolean => line.trim() !== '' && indentOf(line) <= indent;
  const end = lines.findIndex((line, index) => index > start && isNextKey(line));
  return lines.toSpliced(start, end - start);
}

/* Compares the lines of two versions of a file without regard to their order, so that a moved line is no change. */

import type { ChangedFile } from '../change.ts';

/** The lines that are not blank, without the space around them. `trim` also removes a BOM and a CR. */
export function trimmedLines(text = ''): string[] {
  return text
    .split('\n')
    .map((line) => line.trim())
    .filter(Boolean);
}

/** What is left of `items` when one is taken away for each of `others`. */
export function surplusOf(items: string[], others: string[]): string[] {
  const counts = new Map<string, number>();
  for (const other of others) counts.set(other, (counts.get(other) ?? 0) + 1);
  return items.filter((item) => {
    const count = counts.get(item) ?? 0;
    counts.set(item, count - 1);
    return count <= 0;
  });
}

export function linesAddedTo({ before, after }: ChangedFile): string[] {
  return surplusOf(trimmedLines(after?.text), trimmedLines(before?.text));
}

/** A file's text as a Unix editor would have saved it. */
export function withoutBomOrCr(text: string): string {
  return text.replace(/^\ufeff|\r/g, '');
}

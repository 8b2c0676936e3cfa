/* string-width takes tens of milliseconds to load, so commands import this file, and its importers, only to print a table. */
import stringWidth from 'string-width';
import type { Paint } from './text.ts';

/** Lays rows out in columns. `right` has the indexes of the columns that are aligned to the right. */
export function columns(rows: string[][], right: number[] = []): string[] {
  const widths: number[] = [];
  for (const row of rows)
    row.forEach((cell, index) => (widths[index] = Math.max(widths[index] ?? 0, stringWidth(cell))));
  return rows.map((row) => {
    const cells = row.map((cell, index) => {
      const padding = ' '.repeat((widths[index] ?? 0) - stringWidth(cell));
      return right.includes(index) ? padding + cell : cell + padding;
    });
    return cells.join('  ').trimEnd();
  });
}

export function headedTable(headings: string[], rows: string[][], paint: Paint, right?: number[]): string[] {
  const [top = '', ...lines] = columns([headings, ...rows], right);
  return [paint('dim', top), ...lines];
}

import stringWidth from 'string-width';

/* string-width takes tens of milliseconds to load, so a command imports this, and whatever does, only when it has a table to print. */

/** Lays rows out in columns, of which those in `right` are aligned to the right. */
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

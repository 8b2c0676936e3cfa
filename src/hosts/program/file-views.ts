/* Formats files and folders for the edit tool's `view` command. */
import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { startOf } from '../../core/cuts.ts';
import { decodeText } from '../../core/encoding.ts';

const LONGEST_LINE = 8000;
/** The most bytes of UTF-8 that one UTF-16 unit takes. */
const MOST_BYTES_A_UNIT = 3;

export function linesOf(bytes: Buffer): string[] {
  const lines = decodeText(bytes).split(/\r?\n/);
  return lines.at(-1) === '' ? lines.slice(0, -1) : lines;
}

/** Lines `first` to `last`, from 1, or as many of them as fit. A very long line is cut, less so if it is the only one. */
export function numbered(lines: string[], first: number, last: number, budgetBytes: number): string {
  const selected = lines.slice(first - 1, last);
  const room = Math.floor(budgetBytes / MOST_BYTES_A_UNIT);
  const longest = selected.length === 1 ? room : Math.min(room, LONGEST_LINE);
  const shown = selected.map((line, index) => {
    const kept = startOf(line, longest);
    const rest = kept === line ? '' : ` [${line.length - kept.length} more characters]`;
    return `${String(first + index).padStart(6)}\t${kept}${rest}`;
  });
  const notice = (kept: number): string =>
    `[Cut after line ${first + kept - 1} of ${lines.length}. view_range [${first + kept}, -1] reads on.]`;
  return withinBudget(shown, budgetBytes, notice);
}

/** Two levels of a folder, without looking inside hidden folders or dependencies. */
export function listing(folder: string, budgetBytes: number): string {
  const entries = (prefix: string, depth: number): string[] =>
    readdirSync(join(folder, prefix), { withFileTypes: true }).flatMap((entry) => {
      if (!entry.isDirectory()) return [prefix + entry.name];
      const path = `${prefix}${entry.name}/`;
      const closed = depth === 1 || entry.name.startsWith('.') || entry.name === 'node_modules';
      return [path, ...(closed ? [] : entries(path, depth - 1))];
    });
  const paths = entries('', 2).sort();
  return withinBudget(paths, budgetBytes, (kept) => `[${paths.length - kept} more entries.]`) || 'The folder is empty.';
}

function withinBudget(lines: string[], budgetBytes: number, notice: (kept: number) => string): string {
  let bytes = 0;
  const kept = lines.findIndex((line, index) => (bytes += Buffer.byteLength(line) + 1) > budgetBytes && index > 0);
  return (kept === -1 ? lines : [...lines.slice(0, kept), notice(kept)]).join('\n');
}

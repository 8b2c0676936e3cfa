/* string-width takes tens of milliseconds to load, so commands import this file, and its importers, only to print a table. */
import type { WriteStream } from 'node:tty';
import stringWidth from 'string-width';
import { oneLine, painter, type Paint } from './text.ts';

const MAX_NOTE_CHARS = 48;
const MIN_NOTE_CHARS = 8;

export interface Terminal {
  paint: Paint;
  /** Infinite for a pipe or a file, whose lines stay whole for programs to search. */
  width: number;
}

export interface NotedRow {
  cells: string[];
  /** Short labels that follow the cells, and are never cut. */
  marks: string[];
  /** Plain text that comes last, cut to the room that is left. */
  note: string;
}

export function terminalOf(stream: WriteStream): Terminal {
  return { paint: painter(stream), width: (stream.isTTY && stream.columns) || Infinity };
}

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

export function notedTable(headings: string[], rows: NotedRow[], right: number[], terminal: Terminal): string[] {
  const { paint, width } = terminal;
  const cells = rows.map((row) => row.cells);
  const tableWidth = stringWidth(columns([headings, ...cells], right)[0] ?? '');
  const withNotes = rows.map(({ cells, marks, note }) => {
    const room = Math.min(MAX_NOTE_CHARS, width - tableWidth - 2 - stringWidth([...marks, ''].join(' ')));
    const fitted = room >= MIN_NOTE_CHARS ? oneLine(note, room) : '';
    return [...cells, [...marks, ...(fitted ? [paint('dim', fitted)] : [])].join(' ')];
  });
  return headedTable(headings, withNotes, paint, right);
}

/** Breaks plain text into lines, indenting all but the first. A word stays whole, so that it can be copied. */
export function wrapped(text: string, width: number, indent = ''): string[] {
  return text.split('\n').flatMap((paragraph, index) => {
    const lines: string[] = [];
    const [first = '', ...words] = ((index === 0 ? '' : indent) + paragraph).trimEnd().split(/(?<=\S) /);
    let [line, used] = [first, stringWidth(first)];
    for (const word of words) {
      const needed = stringWidth(word);
      if (used + 1 + needed <= width) [line, used] = [`${line} ${word}`, used + 1 + needed];
      else {
        lines.push(line);
        [line, used] = [indent + word, indent.length + needed];
      }
    }
    return [...lines, line];
  });
}

/** Joins the blocks that have lines, with a blank line between them. */
export function joinBlocks(blocks: string[][]): string {
  return blocks.flatMap((lines) => (lines.length > 0 ? lines.join('\n') : [])).join('\n\n');
}

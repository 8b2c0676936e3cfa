/* Shows the part of a file that is most like a text which it does not have. */
import { startOf } from '../../core/cuts.ts';
import { numbered } from './file-views.ts';

const SHOWN_BYTES = 4000;
const CONTEXT_LINES = 1;
/** How many of the text's lines, and how much of each, are compared letter by letter with every line of the file. */
const MOST_PROBES = 4;
const LONGEST_PROBE = 200;
/** The least share of a line's three-letter pieces that another line must have, to count as like it. */
const LEAST_LIKENESS = 0.5;
const LINE_NUMBER = /^\s*\d+(?:\t|: |→)/;

/** Says where the file comes nearest to the `wanted` lines, and how it differs there. */
export function describeNearMiss(lines: string[], wanted: string[]): string {
  const filled = wanted.filter((line) => line.trim() !== '');
  const hasNumbers = filled.length > 0 && filled.every((line) => LINE_NUMBER.test(line));
  const sought = hasNumbers ? wanted.map((line) => line.replace(LINE_NUMBER, '')) : wanted;
  const start = bestStart(lines, sought);
  if (start === undefined) return 'Nothing in the file is like it.';

  const first = Math.max(1, start + 1 - CONTEXT_LINES);
  const shown = numbered(lines, first, start + sought.length + CONTEXT_LINES, SHOWN_BYTES);
  const how = hasNumbers ? 'Leave out the line numbers.' : differenceAt(lines, sought, start);
  return `${how} The nearest match:\n${shown}`.trimStart();
}

function differenceAt(lines: string[], wanted: string[], start: number): string {
  const found = (index: number): string => lines[start + index] ?? '';
  // The text may begin and end in the middle of a line.
  const isSame = (line: string, index: number): boolean =>
    line === found(index) ||
    (index === 0 && found(index).endsWith(line)) ||
    (index === wanted.length - 1 && found(index).startsWith(line));
  const index = wanted.findIndex((line, at) => !isSame(line, at));
  const line = wanted[index];
  if (line === undefined || lines[start + index] === undefined) return '';
  const quoted = (words: string): string => JSON.stringify(startOf(words, LONGEST_PROBE));
  const kind = squeezed(line) === squeezed(found(index)) ? ', in white space only' : '';
  return `Line ${start + index + 1} differs${kind}: the file has ${quoted(found(index))}, and you wrote ${quoted(line)}.`;
}

/** Each line of the file that is like a wanted line votes for where the text would then start. */
function bestStart(lines: string[], wanted: string[]): number | undefined {
  const votes = new Map<number, number>();
  const vote = (start: number, weight: number): void => void votes.set(start, (votes.get(start) ?? 0) + weight);
  const keys = wanted.map(squeezed);
  const fileKeys = lines.map(squeezed);

  const unmatched = new Set(keys.filter(Boolean));
  const positions = new Map(keys.map((key, index) => [key, index] as const).reverse());
  for (const [at, key] of fileKeys.entries()) {
    const index = positions.get(key);
    if (index === undefined) continue;
    vote(at - index, key.length);
    unmatched.delete(key);
  }
  for (const key of [...unmatched].sort((a, b) => b.length - a.length).slice(0, MOST_PROBES)) {
    const likenessTo = likenessMeter(key.slice(0, LONGEST_PROBE));
    for (const [at, other] of fileKeys.entries()) {
      const likeness = likenessTo(other);
      // Of two lines that are equally like it, the shorter wins.
      if (likeness >= LEAST_LIKENESS) vote(at - (positions.get(key) ?? 0), likeness * key.length + 1 / other.length);
    }
  }
  const [start, weight] = [...votes].reduce((best, each) => (each[1] > best[1] ? each : best), [0, 0]);
  return weight > 0 ? start : undefined;
}

function likenessMeter(probe: string): (line: string) => number {
  const lower = probe.toLowerCase();
  const pieces = Array.from({ length: Math.max(1, lower.length - 2) }, (_, at) => lower.slice(at, at + 3));
  return (line) => {
    if (line.length < lower.length * LEAST_LIKENESS) return 0;
    const other = line.toLowerCase();
    return pieces.filter((piece) => other.includes(piece)).length / pieces.length;
  };
}

function squeezed(line: string): string {
  return line.replace(/\s+/g, '');
}

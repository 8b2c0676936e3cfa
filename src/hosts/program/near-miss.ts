/* When an edit's old text is not in the file, shows the part of the file that is most like it. */
import { startOf } from '../../core/cuts.ts';
import { numbered } from './file-views.ts';

const SHOWN_BYTES = 4000;
const CONTEXT_LINES = 1;
const LONGEST_QUOTE = 200;
/** Bounds on the loose comparison: how many of the text's lines, how many pieces of each, and how much of any line. */
const MOST_PROBES = 4;
const MOST_PIECES = 24;
const LONGEST_COMPARED = 1000;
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
  const quoted = (words: string): string => JSON.stringify(startOf(words, LONGEST_QUOTE));
  const kind = squeezed(line) === squeezed(found(index)) ? ', in white space only' : '';
  return `Line ${start + index + 1} differs${kind}: the file has ${quoted(found(index))}, and you wrote ${quoted(line)}.`;
}

/** Each line of the file that is like a wanted line votes for where the text would then start. */
function bestStart(lines: string[], wanted: string[]): number | undefined {
  const votes = new Map<number, number>();
  const vote = (start: number, weight: number): void => void votes.set(start, (votes.get(start) ?? 0) + weight);
  const keyOf = (line: string): string => squeezed(line.slice(0, LONGEST_COMPARED)).toLowerCase();
  const keys = wanted.map(keyOf);
  const fileKeys = lines.map(keyOf);

  const unmatched = new Set(keys.filter(Boolean));
  const positions = new Map(keys.map((key, index) => [key, index] as const).reverse());
  for (const [at, key] of fileKeys.entries()) {
    const index = positions.get(key);
    if (index === undefined) continue;
    vote(at - index, key.length);
    unmatched.delete(key);
  }
  for (const key of [...unmatched].sort((a, b) => b.length - a.length).slice(0, MOST_PROBES)) {
    const likenessTo = likenessMeter(key);
    for (const [at, other] of fileKeys.entries()) {
      const likeness = likenessTo(other);
      // Of two lines that are equally like the wanted line, the shorter wins.
      if (likeness >= LEAST_LIKENESS) vote(at - (positions.get(key) ?? 0), likeness * key.length + 1 / other.length);
    }
  }
  const [start, weight] = [...votes].reduce((best, each) => (each[1] > best[1] ? each : best), [0, 0]);
  return weight > 0 ? start : undefined;
}

/** Samples three-letter pieces from all along `probe`, and returns a function that gives the share of them that a line contains. */
function likenessMeter(probe: string): (line: string) => number {
  const places = Math.max(1, probe.length - 2);
  const count = Math.min(places, MOST_PIECES);
  const pieces = Array.from({ length: count }, (_, index) => {
    const at = Math.floor((index * places) / count);
    return probe.slice(at, at + 3);
  });
  return (line) => pieces.reduce((found, piece) => found + Number(line.includes(piece)), 0) / count;
}

function squeezed(line: string): string {
  return line.replace(/\s+/g, '');
}

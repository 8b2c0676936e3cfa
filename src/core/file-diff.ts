/* What changed in a file, for a person to see. A model is never sent this. */
import { structuredPatch } from 'diff';
import * as z from 'zod';

const CONTEXT_LINES = 3;
/** The most changed lines for which the smallest diff is searched for. The time grows with the square of this number. */
const MOST_SEARCHED_CHANGES = 1000;
/** How many characters of added lines are kept for one call, and as many of removed lines and of context. */
const KEPT_CHARS = 60_000;
const NO_NEWLINE = '\\ No newline at end of file';

/** As in a unified diff, each line starts with a space, `+` or `-`, or with `\` if the one before it has no newline. */
const diffHunkSchema = z.object({ oldStart: z.int(), newStart: z.int(), lines: z.array(z.string()) });
export type DiffHunk = z.infer<typeof diffHunkSchema>;

export const fileDiffSchema = z.object({
  path: z.string(),
  change: z.enum(['created', 'changed', 'deleted']),
  /** The counts of the whole change, of which the hunks may hold only a part. */
  added: z.int(),
  removed: z.int(),
  hunks: z.array(diffHunkSchema),
  /** Set if only a piece of the file was known, so that the hunks' line numbers are not the file's. */
  isFragment: z.boolean().optional(),
  /** What the lines cannot show, such as a new name, or that the file is binary. */
  note: z.string().optional(),
});
export type FileDiff = z.infer<typeof fileDiffSchema>;

/** A text is undefined if there is no such file. */
export function diffOfTexts(path: string, before: string | undefined, after: string | undefined): FileDiff {
  const [from, to] = [before ?? '', after ?? ''];
  const limits = { context: CONTEXT_LINES, maxEditLength: MOST_SEARCHED_CHANGES };
  const hunks = structuredPatch('', '', from, to, '', '', limits)?.hunks ?? [asOneHunk(from, to)];
  return diffOfHunks(path, before === undefined ? 'created' : after === undefined ? 'deleted' : 'changed', hunks);
}

/** The diff of a replacement whose place in its file is not known. */
export function diffOfFragment(path: string, before: string, after: string): FileDiff {
  const asLines = (piece: string): string => (piece === '' || piece.endsWith('\n') ? piece : `${piece}\n`);
  const [from, to] = asLines(before) === asLines(after) ? [before, after] : [asLines(before), asLines(after)];
  return { ...diffOfTexts(path, from, to), isFragment: true };
}

export function diffOfHunks(path: string, change: FileDiff['change'], hunks: DiffHunk[]): FileDiff {
  const plain = hunks.map(({ oldStart, newStart, lines }) => ({ oldStart, newStart, lines }));
  return { path, change, ...countChanges(hunks), hunks: plain };
}

export function countChanges(hunks: DiffHunk[]): Pick<FileDiff, 'added' | 'removed'> {
  const lines = hunks.flatMap((hunk) => hunk.lines);
  const count = (sign: string): number => lines.filter((line) => line.startsWith(sign)).length;
  return { added: count('+'), removed: count('-') };
}

/** Cuts diffs to a size that can be recorded and sent. A small one stays whole, however large the others are. */
export function boundedDiffs(diffs: FileDiff[], chars = KEPT_CHARS): FileDiff[] {
  const sizeOf = ({ hunks }: FileDiff): number =>
    hunks.flatMap(({ lines }) => lines).reduce((sum, line) => sum + line.length, 0);
  const smallestFirst = diffs.map((diff, at) => ({ diff, at, size: sizeOf(diff) })).sort((a, b) => a.size - b.size);
  const bounded = [...diffs];
  let room = chars;
  for (const [rank, { diff, at, size }] of smallestFirst.entries()) {
    const share = room / (diffs.length - rank);
    bounded[at] = { ...diff, hunks: hunksWithin(diff.hunks, share, (line) => line.length) };
    room -= Math.min(size, share);
  }
  return bounded;
}

/** Keeps the first added, removed and context lines, up to `budget` for each kind, so that one kind never crowds out another. */
export function hunksWithin(hunks: DiffHunk[], budget: number, costOf: (line: string) => number): DiffHunk[] {
  const spent = new Map<string, number>();
  const fits = (line: string): boolean => {
    const [sign, cost] = [line.charAt(0), costOf(line)];
    if (cost > budget) return false;
    const total = (spent.get(sign) ?? 0) + cost;
    spent.set(sign, total);
    return total <= budget;
  };
  const kept: DiffHunk[] = [];
  for (const hunk of hunks) {
    let { oldStart, newStart } = hunk;
    let piece: DiffHunk | undefined;
    for (const line of hunk.lines) {
      if (line.startsWith('\\')) {
        piece?.lines.push(line);
        continue;
      }
      if (!fits(line)) piece = undefined;
      else if (piece) piece.lines.push(line);
      else kept.push((piece = { oldStart, newStart, lines: [line] }));
      if (!line.startsWith('+')) oldStart++;
      if (!line.startsWith('-')) newStart++;
    }
  }
  return kept.filter(({ lines }) => lines.some((line) => /^[+-]/.test(line)));
}

/** Everything from the first line that differs to the last, as removed and then added. */
function asOneHunk(before: string, after: string): DiffHunk {
  const linesIn = (text: string): string[] => (text ? text.split(/(?<=\n)/) : []);
  const [from, to] = [linesIn(before), linesIn(after)];
  const shorter = Math.min(from.length, to.length);
  let [head, tail] = [0, 0];
  while (head < shorter && from[head] === to[head]) head++;
  while (head + tail < shorter && from.at(-1 - tail) === to.at(-1 - tail)) tail++;
  const signed = (sign: string, lines: string[]): string[] =>
    lines.flatMap((line) => (line.endsWith('\n') ? sign + line.slice(0, -1) : [sign + line, NO_NEWLINE]));
  const [start, end] = [Math.max(0, head - CONTEXT_LINES), from.length - tail];
  const lines = [
    ...signed(' ', from.slice(start, head)),
    ...signed('-', from.slice(head, end)),
    ...signed('+', to.slice(head, to.length - tail)),
    ...signed(' ', from.slice(end, end + CONTEXT_LINES)),
  ];
  return { oldStart: start + 1, newStart: start + 1, lines };
}

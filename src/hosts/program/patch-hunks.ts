/* Finds where the hunks of a patch belong in a file. Context may differ in white space and in the style of its punctuation. */
import { toolFailure } from '../../core/errors.ts';
import type { Hunk } from '../protocol.ts';
import { describeNearMiss } from './near-miss.ts';
import { indentOf } from './reindent.ts';

/** Ways to compare lines, the strictest first. A looser one is tried only if the others find nothing. */
const LIKENESSES: ((line: string) => string)[] = [
  (line) => line,
  (line) => line.trimEnd(),
  (line) => line.trim(),
  (line) =>
    line
      .normalize()
      .replace(/[\u2010-\u2015\u2212]/g, '-')
      .replace(/[\u2018-\u201b]/g, "'")
      .replace(/[\u201c-\u201f]/g, '"')
      .replace(/\p{Zs}/gu, ' ')
      .trim(),
];
/** The index of the first likeness that ignores indentation. */
const IGNORES_INDENTATION = 2;
const MOST_PLACES_NAMED = 5;

/** A hunk, and the index of the file's line at which its first line of context or removal is. */
export interface PlacedHunk {
  hunk: Hunk;
  start: number;
  isLoose: boolean;
}

interface Matches {
  hunk: Hunk;
  starts: number[];
  isLoose: boolean;
}

/** Places each hunk at its first match after its anchors and the hunk before it. Throws if that would be a guess. */
export function placeHunks(lines: string[], hunks: Hunk[]): PlacedHunk[] {
  const finder = new Finder(lines);
  const placed: PlacedHunk[] = [];
  let rivalsOfFirst: number[] = [];
  let from = 0;
  for (const [index, written] of hunks.entries()) {
    // Hunks in one class or function all repeat its head as their anchor. After the first hunk, that line is before `from`.
    const isRepeat = written.anchors[0] === hunks[index - 1]?.anchors[0];
    const anchored = finder.afterAnchors(written.anchors, from, isRepeat);
    const inOrder = anchored === undefined ? undefined : finder.find(written, anchored);
    // A hunk that is out of order, or whose anchor is wrong, can still be placed if it matches only once in the whole file.
    const { hunk, starts, isLoose } = inOrder ?? finder.find(written, 0) ?? finder.notFound(written, index);
    const { nearLine } = hunk;
    if (nearLine !== undefined) starts.sort((a, b) => Math.abs(a + 1 - nearLine) - Math.abs(b + 1 - nearLine));
    else if (!inOrder && starts.length > 1) throw ambiguous(index, starts);
    else if (index === 0 && hunk.anchors.length === 0) rivalsOfFirst = starts;

    const [start = 0] = starts;
    placed.push({ hunk: isLoose ? indentedAs(lines.slice(start), hunk) : hunk, start, isLoose });
    from = Math.max(start + 1, endOfChanges(hunk, start));
  }
  // Nothing comes before the first hunk to say which match is meant, but the second hunk may rule the others out.
  const [first, second] = placed;
  const limit = first && second && second.start > first.start ? second.start : Infinity;
  const rivals = rivalsOfFirst.filter((start) => start < limit);
  if (rivals.length > 1) throw ambiguous(0, rivals);
  return placed;
}

class Finder {
  /** The file's lines as normalised by each of `LIKENESSES`, computed when first needed. */
  readonly #keys: string[][] = [];

  constructor(private readonly lines: string[]) {}

  /** Where to look for a hunk: at its last anchor, which its context may repeat. Undefined if an anchor is nowhere. */
  afterAnchors(anchors: string[], from: number, mayBeBehind: boolean): number | undefined {
    let at: number | undefined = from;
    for (const [index, anchor] of anchors.entries()) {
      if (at === undefined) break;
      const isBehind: boolean = index === 0 && mayBeBehind && this.#findAnchor(anchor, 0) !== undefined;
      at = this.#findAnchor(anchor, at) ?? (isBehind ? at : undefined);
    }
    return at;
  }

  find(hunk: Hunk, from: number): Matches | undefined {
    if (oldLinesOf(hunk).length === 0) return this.#placeInsertion(hunk, from);
    const variants = [hunk, withoutBlankEnd(hunk)].filter((variant) => oldLinesOf(variant).length > 0);
    for (const [level, likeness] of LIKENESSES.entries()) {
      for (const variant of variants) {
        const starts = this.#startsOf(oldLinesOf(variant).map(likeness), level, from, hunk.isAtEnd);
        if (starts.length > 0) return { hunk: variant, starts, isLoose: level >= IGNORES_INDENTATION };
      }
    }
    return undefined;
  }

  notFound(hunk: Hunk, index: number): never {
    const wanted = oldLinesOf(hunk);
    const [what, sought] =
      wanted.length > 0
        ? [`The lines of hunk ${index + 1} were not found${hunk.isAtEnd ? ' at the end of the file' : ''}.`, wanted]
        : [`The @@ line of hunk ${index + 1} was not found.`, hunk.anchors.slice(-1)];
    throw toolFailure(`${what} ${describeNearMiss(this.lines, sought)}`);
  }

  /** A hunk that only adds goes after its anchor, or else after the line that it names, or else at the end. */
  #placeInsertion(hunk: Hunk, from: number): Matches | undefined {
    const { anchors, nearLine = Infinity, isAtEnd } = hunk;
    const anchor = isAtEnd ? undefined : anchors.at(-1);
    const after = anchor === undefined ? Math.min(nearLine, this.lines.length) - 1 : this.#findAnchor(anchor, from);
    return after === undefined ? undefined : { hunk, starts: [after + 1], isLoose: false };
  }

  #startsOf(wanted: string[], level: number, from: number, isAtEnd: boolean): number[] {
    const keys = this.#keysAt(level);
    const lastFilled = this.lines.findLastIndex((line) => line.trim() !== '');
    const first = isAtEnd ? Math.max(from, lastFilled + 1 - wanted.length) : from;
    const starts = occurrencesOf(wanted, keys, first);
    return isAtEnd ? starts.slice(-1) : starts;
  }

  /** An anchor is a whole line, or else a part of one, such as `def parse` for `def parse(text):`. */
  #findAnchor(anchor: string, from: number): number | undefined {
    const keys = this.#keysAt(IGNORES_INDENTATION);
    const wanted = anchor.trim();
    const hasAsWords = (key: string): boolean => {
      const at = key.indexOf(wanted);
      return at !== -1 && !(/\w$/.test(wanted) && /\w/.test(key.charAt(at + wanted.length)));
    };
    const whole = keys.indexOf(wanted, from);
    const found = whole === -1 ? keys.findIndex((key, index) => index >= from && hasAsWords(key)) : whole;
    return found === -1 ? undefined : found;
  }

  #keysAt(level: number): string[] {
    return (this.#keys[level] ??= this.lines.map((line) => LIKENESSES[level]?.(line) ?? line));
  }
}

/** Where `wanted` starts in `lines`. It is Knuth-Morris-Pratt, since a file of like lines would make a plain search take minutes. */
function occurrencesOf(wanted: string[], lines: string[], from: number): number[] {
  /** For each count of matched lines, how many of them still match after a mismatch. */
  const fallback = [0, 0];
  const matchedWith = (line: string | undefined, before: number): number => {
    let matched = before;
    while (matched > 0 && wanted[matched] !== line) matched = fallback[matched] ?? 0;
    return wanted[matched] === line ? matched + 1 : 0;
  };
  for (const line of wanted.slice(1)) fallback.push(matchedWith(line, fallback.at(-1) ?? 0));

  const starts: number[] = [];
  for (let at = from, matched = 0; at < lines.length; at++) {
    matched = matchedWith(lines[at], matched);
    if (matched === wanted.length) starts.push(at + 1 - matched);
  }
  return starts;
}

function oldLinesOf({ lines }: Hunk): string[] {
  return lines.filter(({ sign }) => sign !== '+').map(({ text }) => text);
}

/**
 * Re-indents a hunk's added lines to match the file, by comparing its old lines with the `found` ones. Leaves the hunk as it
 * is if the right indentation of any added line is uncertain.
 */
function indentedAs(found: string[], hunk: Hunk): Hunk {
  const pairs = oldLinesOf(hunk).flatMap((line, at) =>
    line.trim() ? [[indentOf(line), indentOf(found[at])] as const] : [],
  );
  const real = new Map(pairs);
  const added = hunk.lines.filter(({ sign, text }) => sign === '+' && text.trim());
  const isCertain =
    pairs.every(([written, indent]) => real.get(written) === indent) &&
    added.every(({ text }) => real.has(indentOf(text)));
  if (!isCertain) return hunk;
  const lines = hunk.lines.map((line) =>
    added.includes(line) ? { ...line, text: `${real.get(indentOf(line.text))}${line.text.trimStart()}` } : line,
  );
  return { ...hunk, lines };
}

/** Models often end a hunk with an empty line that the file does not have there. */
function withoutBlankEnd(hunk: Hunk): Hunk {
  const last = hunk.lines.findLastIndex(({ sign, text }) => sign !== ' ' || text.trim() !== '');
  return { ...hunk, lines: hunk.lines.slice(0, last + 1) };
}

/** The index after the last line that the hunk changes. The next hunk may share the context that follows. */
function endOfChanges(hunk: Hunk, start: number): number {
  const last = hunk.lines.findLastIndex(({ sign }) => sign !== ' ');
  return start + oldLinesOf({ ...hunk, lines: hunk.lines.slice(0, last + 1) }).length;
}

function ambiguous(index: number, starts: number[]): Error {
  const lines = starts.slice(0, MOST_PLACES_NAMED).map((start) => start + 1);
  return toolFailure(
    `Hunk ${index + 1} matches more than once, first on lines ${lines.join(', ')}. Add context, or an @@ line that comes before it.`,
  );
}

/* Finds its way through a file's code by brackets and indentation alone. A parser would take too long to load. */

import type { Language } from './language.ts';

/** A stretch of a file, from `start` up to but not including `end`. */
export interface Span {
  start: number;
  end: number;
}

/** A string, a number, a name or an operator. Brackets, commas and semicolons are left out: formatters change them. */
const TOKEN = /"_*"|-?\d[\w.]*|[\p{L}_$][\p{L}\w$]*|[-+*/%<>=!&|]/gu;
const LONGEST_STATEMENT = 4000;
/**
 * The most reading that one file may take, as a multiple of its length. Deeply nested or unbalanced code could otherwise take minutes.
 */
const MOST_PASSES = 100;

export class TooIntricate extends Error {}

export class Source {
  readonly text: string;
  /** The text with comments blanked and each string as `"___"`. Every offset is the same as in `text`. */
  readonly code: string;
  /** The offset of each bracket's partner. */
  private readonly partners = new Map<number, number>();
  private readonly lineStarts = [0];
  private charactersRead = 0;

  constructor(text: string, { comments, strings }: Language) {
    this.text = text.replace(/^\uFEFF/, '').replaceAll('\r\n', '\n');
    const pattern = new RegExp(`(${comments.source})|${strings.source}`, 'gm');
    this.code = this.text.replace(pattern, (match: string, comment: string | undefined) =>
      comment === undefined ? `"${'_'.repeat(Math.max(match.length - 2, 0))}"`.slice(-match.length) : blank(match),
    );
    const open: number[] = [];
    for (const { 0: character, index } of this.code.matchAll(/[()[\]{}\n]/g)) {
      if (character === '\n') this.lineStarts.push(index + 1);
      else if ('([{'.includes(character)) open.push(index);
      else {
        const start = open.pop();
        if (start !== undefined) this.partners.set(start, index).set(index, start);
      }
    }
  }

  private spend(characters: number): void {
    this.charactersRead += characters;
    if (this.charactersRead > MOST_PASSES * (this.code.length + 1000)) throw new TooIntricate();
  }

  codeOf({ start, end }: Span): string {
    this.spend(Math.max(end - start, 0));
    return this.code.slice(start, end);
  }

  /** The offsets at which `pattern`, which must be global, matches within `span`. */
  find(pattern: RegExp | undefined, span: Span = { start: 0, end: this.code.length }): Span[] {
    return [...(pattern ? this.codeOf(span).matchAll(pattern) : [])].map(({ 0: match, index }) => ({
      start: span.start + index,
      end: span.start + index + match.length,
    }));
  }

  /** The tokens of `span`. A string is given as `"` and its content, whichever quotes it had. */
  tokensOf(span: Span): string[] {
    return this.find(TOKEN, span).map(({ start, end }) =>
      this.code[start] === '"'
        ? `"${this.text
            .slice(start + 1, end - 1)
            .replace(/\\?['"]/g, "'")
            .replace(/\s+/g, ' ')}`
        : this.code.slice(start, end),
    );
  }

  /** The offset after the character at `at`, or after its partner if it opens a bracket. */
  after(at: number): number {
    return Math.max(at, this.partners.get(at) ?? at) + 1;
  }

  /** The offset of the first of `characters` from `at` on that is in no bracket, or else of the end of the code. */
  next(characters: string, at: number): number {
    for (; at < this.code.length && !characters.includes(this.code.charAt(at)); at = this.after(at)) this.spend(1);
    return at;
  }

  lineAt(at: number): Span {
    const next = countWhile(this.lineStarts, (start) => start <= at);
    return { start: this.lineStarts[next - 1] ?? 0, end: (this.lineStarts[next] ?? this.code.length + 1) - 1 };
  }

  /** The depth of the line at `at`, or -1 if the line is blank. */
  indentAt(at: number): number {
    return this.codeOf(this.lineAt(at)).search(/\S/);
  }

  /** The end of the statement that goes on at `at`. A line that starts with a dot continues it. */
  statementEnd(at: number): number {
    let end = this.next('\n;)]}', at);
    while (end < at + LONGEST_STATEMENT && /^\n\s*\./.test(this.code.slice(end, end + 100)))
      end = this.next('\n;)]}', end + 1);
    return Math.min(end, at + LONGEST_STATEMENT);
  }

  /** The end of the line at `at`, with those that follow it and are indented deeper than `indent`. */
  indentedEnd(at: number, indent = this.indentAt(at)): number {
    let end = this.next('\n', at);
    for (let line = end + 1; line < this.code.length;) {
      const depth = this.indentAt(line);
      if (depth >= 0 && depth <= indent) break;
      line = this.next('\n', line) + 1;
      if (depth >= 0) end = line - 1;
    }
    return end;
  }

  /** The start of the decorators, annotations or attributes that stand before `at`, or else `at`. */
  decoratedStart(at: number): number {
    for (let start = at; ;) {
      let before = start - 1;
      while (/\s/.test(this.code.charAt(before))) before--;
      before = Math.min(before, this.partners.get(before) ?? before);
      const lead = /(?:@[\w.]+\(?|#\[)$/.exec(this.code.slice(Math.max(before - 80, 0), before + 1));
      if (!lead) return start;
      this.spend(start - before);
      start = before + 1 - lead[0].length;
    }
  }
}

/** How many of `sorted` pass `isEarly`, if all those that do come first. */
export function countWhile<Item>(sorted: Item[], isEarly: (item: Item) => boolean): number {
  let [low, high] = [0, sorted.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (isEarly(sorted[middle] as Item)) low = middle + 1;
    else high = middle;
  }
  return low;
}

function blank(text: string): string {
  return text.replace(/[^\n]/g, ' ');
}

export function contains({ start, end }: Span, at: number): boolean {
  return start <= at && at < end;
}

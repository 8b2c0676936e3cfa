/*
 * Byte-exact edits. They work on "raw" strings with one character for each byte, so untouched bytes stay the same in any
 * encoding. Models write LF; a file that uses CRLF gets CRLF.
 */
import { isUtf8 } from 'node:buffer';
import { toolFailure } from '../../core/errors.ts';
import { linesOf } from './file-views.ts';
import { describeNearMiss } from './near-miss.ts';
import type { PlacedHunk } from './patch-hunks.ts';
import { atDepthOfFile } from './reindent.ts';

const BOM = '\xef\xbb\xbf';

export interface Edited {
  bytes: Buffer;
  /** The first line that changed, from 1. */
  line: number;
  /** How many places changed, if that can be more than one. */
  count?: number;
  /** Set if the texts were moved to the file's indentation. */
  isReindented?: boolean;
}

/** Replaces the one occurrence of `oldText`, or with `everywhere` each of them. With none, tries another indentation. */
export function replaceText(file: Buffer, oldText: string, newText: string, everywhere = false): Edited {
  const moved = occurrences(file, oldText) === 'none' && atDepthOfFile(linesOf(file), { oldText, newText });
  return moved && occurrences(file, moved.oldText) === 'one'
    ? { ...replaceExactly(file, moved.oldText, moved.newText, false), isReindented: true }
    : replaceExactly(file, oldText, newText, everywhere);
}

export function occurrences(file: Buffer, text: string): 'none' | 'one' | 'several' {
  const [haystack, needle] = [withLf(file.toString('latin1')), withLf(toRaw(text))];
  const found = haystack.indexOf(needle);
  if (found === -1) return 'none';
  return haystack.includes(needle, found + 1) ? 'several' : 'one';
}

function replaceExactly(file: Buffer, oldText: string, newText: string, everywhere: boolean): Edited {
  const raw = file.toString('latin1');
  const haystack = withLf(raw);
  const needle = withLf(toRaw(oldText));
  const found = haystack.indexOf(needle);
  if (found === -1) {
    const nearest = describeNearMiss(linesOf(file), oldText.replace(/\r?\n$/, '').split(/\r?\n/));
    throw toolFailure(`old_str was not found. ${nearest}`);
  }
  const again = haystack.indexOf(needle, found + 1);
  if (again !== -1 && !everywhere) {
    const lines = `${lineAt(haystack, found)} and ${lineAt(haystack, again)}`;
    throw toolFailure(`old_str occurs more than once, first on lines ${lines}. Include more of the text around it.`);
  }
  let at = 0;
  const kept = haystack.split(needle).map(({ length }) => {
    const [start, end] = [at, advance(raw, at, length)];
    at = advance(raw, end, needle.length);
    return raw.slice(start, end);
  });
  refuseMixedEncodings(file, newText);
  const bytes = Buffer.from(kept.join(inStyleOf(raw, newText)), 'latin1');
  return { bytes, line: lineAt(haystack, found), count: kept.length - 1 };
}

/** Removes and adds the lines of a patch's hunks. Lines of context keep the file's own bytes. */
export function applyHunks(file: Buffer, placed: PlacedHunk[]): Buffer {
  if (placed.length === 0) return file;
  const raw = file.toString('latin1');
  const { bom, lines } = rawLinesOf(raw);
  const newline = inStyleOf(raw, '\n');
  const removed = new Set<number>();
  const addedBefore = new Map<number, string[]>();
  for (const { hunk, start } of placed) {
    let at = start;
    for (const { sign, text } of hunk.lines) {
      if (sign === '-' && removed.has(at)) throw toolFailure(`Two hunks remove line ${at + 1}.`);
      if (sign === '-') removed.add(at);
      if (sign !== '+') at++;
      else if (addedBefore.has(at)) addedBefore.get(at)?.push(text);
      else addedBefore.set(at, [text]);
    }
  }
  refuseMixedEncodings(file, [...addedBefore.values()].flat().join(''));

  const added = (at: number): string => (addedBefore.get(at) ?? []).map((text) => toRaw(text) + newline).join('');
  const kept = (line: string, at: number): string =>
    removed.has(at) ? '' : line.endsWith('\n') ? line : line + newline;
  const body = lines.map((line, at) => added(at) + kept(line, at)).join('') + added(lines.length);
  const stated = placed.findLast(({ hunk }) => hunk.endsWithNewline !== undefined)?.hunk.endsWithNewline;
  const endsWithNewline = stated ?? lines.at(-1)?.endsWith('\n') ?? true;
  return Buffer.from(bom + (endsWithNewline ? body : body.replace(/\r?\n$/, '')), 'latin1');
}

export function insertAfterLine(file: Buffer, line: number, text: string): Edited {
  const raw = file.toString('latin1');
  const { bom, lines } = rawLinesOf(raw);
  if (line > lines.length) throw toolFailure(`insert_line is ${line}, but the file has ${lines.length} lines.`);
  const at = bom.length + lines.slice(0, line).join('').length;
  const afterOpenLine = line > 0 && raw[at - 1] !== '\n';
  refuseMixedEncodings(file, text);
  const inserted = inStyleOf(raw, afterOpenLine ? `\n${text}` : text.replace(/\r?\n$|$/, '\n'));
  return { bytes: Buffer.from(raw.slice(0, at) + inserted + raw.slice(at), 'latin1'), line: lineAt(raw, at) };
}

/** Replaces a file's content, keeping its byte order mark and its kind of line ending. */
export function rewrite(file: Buffer, text: string): Edited {
  const raw = file.toString('latin1');
  const bom = raw.startsWith(BOM) && !text.startsWith('\ufeff') ? BOM : '';
  return { bytes: Buffer.from(bom + inStyleOf(raw, text), 'latin1'), line: 1 };
}

/** Each line keeps its line end. */
function rawLinesOf(raw: string): { bom: string; lines: string[] } {
  const bom = raw.startsWith(BOM) ? BOM : '';
  return { bom, lines: raw.slice(bom.length).match(/[^\n]*\n|[^\n]+/g) ?? [] };
}

function refuseMixedEncodings(file: Buffer, added: string): void {
  if (!isUtf8(file) && toRaw(added) !== added)
    throw toolFailure('The file is not UTF-8, so adding text that is not ASCII would mix two encodings. Use bash.');
}

function inStyleOf(raw: string, text: string): string {
  const crlfCount = raw.length - withLf(raw).length;
  const mostlyCrlf = crlfCount * 2 > lineAt(raw, raw.length) - 1;
  return mostlyCrlf ? toRaw(text).replace(/\r?\n/g, '\r\n') : toRaw(text);
}

/** Moves `count` characters on from `index`, counting CRLF as one. */
function advance(raw: string, index: number, count: number): number {
  let at = index;
  for (let step = 0; step < count; step++) at += raw.startsWith('\r\n', at) ? 2 : 1;
  return at;
}

function lineAt(raw: string, index: number): number {
  return raw.slice(0, index).split('\n').length;
}

function withLf(raw: string): string {
  return raw.replaceAll('\r\n', '\n');
}

function toRaw(text: string): string {
  return Buffer.from(text).toString('latin1');
}

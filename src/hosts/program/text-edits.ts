/*
 * Byte-exact edits. They work on "raw" strings with one character for each byte, so untouched bytes stay the same in any
 * encoding. Models write LF; a file that uses CRLF gets CRLF.
 */
import { isUtf8 } from 'node:buffer';
import { toolFailure } from '../../core/errors.ts';

const BOM = '\xef\xbb\xbf';

export interface Edited {
  bytes: Buffer;
  /** The first line that changed, from 1. */
  line: number;
}

export function replaceOnce(file: Buffer, oldText: string, newText: string): Edited {
  const raw = file.toString('latin1');
  const haystack = withLf(raw);
  const needle = withLf(toRaw(oldText));
  const found = haystack.indexOf(needle);
  if (found === -1) throw toolFailure('old_str was not found. It must match exactly, white space included.');
  const again = haystack.indexOf(needle, found + 1);
  if (again !== -1) {
    const lines = `${lineAt(haystack, found)} and ${lineAt(haystack, again)}`;
    throw toolFailure(`old_str occurs more than once, first on lines ${lines}. Include more of the text around it.`);
  }
  const start = advance(raw, 0, found);
  return splice(file, raw, start, advance(raw, start, needle.length), newText);
}

export function insertAfterLine(file: Buffer, line: number, text: string): Edited {
  const raw = file.toString('latin1');
  const bom = raw.startsWith(BOM) ? BOM.length : 0;
  const lines = raw.slice(bom).match(/[^\n]*\n|[^\n]+/g) ?? [];
  if (line > lines.length) throw toolFailure(`insert_line is ${line}, but the file has ${lines.length} lines.`);
  const at = bom + lines.slice(0, line).join('').length;
  const afterOpenLine = line > 0 && raw[at - 1] !== '\n';
  return splice(file, raw, at, at, afterOpenLine ? `\n${text}` : text.replace(/\r?\n$|$/, '\n'));
}

/** Replaces a file's content, keeping its byte order mark and its kind of line ending. */
export function rewrite(file: Buffer, text: string): Edited {
  const raw = file.toString('latin1');
  const bom = raw.startsWith(BOM) && !text.startsWith('\ufeff') ? BOM : '';
  return { bytes: Buffer.from(bom + inStyleOf(raw, text), 'latin1'), line: 1 };
}

function splice(file: Buffer, raw: string, start: number, end: number, text: string): Edited {
  if (!isUtf8(file) && toRaw(text) !== text) {
    throw toolFailure('The file is not UTF-8, so adding text that is not ASCII would mix two encodings. Use bash.');
  }
  const edited = raw.slice(0, start) + inStyleOf(raw, text) + raw.slice(end);
  return { bytes: Buffer.from(edited, 'latin1'), line: lineAt(raw, start) };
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

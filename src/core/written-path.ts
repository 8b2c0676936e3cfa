/* Reads a path as a model or a person wrote it. Only the text is looked at, so the result is the same on every host. */
import { unescape } from 'node:querystring';

const QUOTED = /^(["'`])(.+)\1$/;
const FILE_URL = /^file:(?:\/\/(?:localhost)?)?(?=\/(?!\/))/i;
const HOME_VARIABLE = /^\$(?:HOME|\{HOME\})(?=\/|$)/;
/** What a terminal puts a backslash before, when a file is dropped on it. */
const ESCAPED = /\\([ ()[\]&'!,;])/g;
/** The line numbers that may follow a path's file extension: `:12`, `:12:5`, `:12-20`, `#L12` or `#L12-L20`. */
const LINES = /(?<=\.[a-z]\w{0,9})(?::|#L)(\d+)(?::\d+|-L?(\d+))?$/i;

/** The path without quotes, escapes or the form of a URL, and with `~` for the home folder. */
export function plainPath(written: string): string {
  const path = written.trim().replace(QUOTED, '$2');
  if (FILE_URL.test(path)) return unescape(path.replace(FILE_URL, ''));
  return path.replace(HOME_VARIABLE, '~').replace(ESCAPED, '$1');
}

/** Splits off the lines that a compiler, a search or a web page puts after a path. -1 as the last line is the end. */
export function pathAndLines(written: string): { path: string; lines?: [number, number] } {
  const found = LINES.exec(written);
  if (!found) return { path: written };
  return { path: written.slice(0, found.index), lines: [Number(found[1]), Number(found[2] ?? -1)] };
}

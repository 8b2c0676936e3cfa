import type { WriteStream } from 'node:tty';
import { stripVTControlCharacters } from 'node:util';
import { startOf } from '../../src/internal.ts';

const STYLES = {
  bold: [1, 22],
  dim: [2, 22],
  italic: [3, 23],
  underline: [4, 24],
  struck: [9, 29],
  red: [31, 39],
  green: [32, 39],
  yellow: [33, 39],
  blue: [34, 39],
  magenta: [35, 39],
  cyan: [36, 39],
};

/** Escape sequences that turn the terminal's line wrapping off and on. */
export const [NO_WRAP, WRAP] = ['\x1b[?7l', '\x1b[?7h'];

export type Style = keyof typeof STYLES;
export type Paint = (style: Style, text: string) => string;

export function isInteractive(stream: WriteStream): boolean {
  return stream.isTTY && process.env.TERM !== 'dumb';
}

export function painter(stream: WriteStream): Paint {
  if (!isInteractive(stream) || process.env.NO_COLOR) return (_style, text) => text;
  return (style, text) => `\x1b[${STYLES[style][0]}m${text}\x1b[${STYLES[style][1]}m`;
}

/** Removes escape sequences, control characters and direction overrides from the text of a model, a tool or a plan. */
export function printable(text: string): string {
  return stripVTControlCharacters(text).replace(/[^\P{Cc}\n\t]|[\u202a-\u202e\u2066-\u2069]/gu, '');
}

export function oneLine(text: string, maxLength = Infinity): string {
  const line = printable(text).replace(/\s+/g, ' ').trim();
  return line.length > maxLength ? `${startOf(line, maxLength - 1).toWellFormed()}…` : line;
}

/** Whether both stdin and stdout are a terminal, as a chat needs. */
export function hasTerminal(): boolean {
  return process.stdin.isTTY && process.stdout.isTTY;
}

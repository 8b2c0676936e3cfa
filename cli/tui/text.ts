import type { WriteStream } from 'node:tty';
import { stripVTControlCharacters } from 'node:util';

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

export type Style = keyof typeof STYLES;
export type Paint = (style: Style, text: string) => string;

export function isInteractive(stream: WriteStream): boolean {
  return stream.isTTY && process.env.TERM !== 'dumb';
}

export function painter(stream: WriteStream): Paint {
  if (!isInteractive(stream) || process.env.NO_COLOR) return (_style, text) => text;
  return (style, text) => `\x1b[${STYLES[style][0]}m${text}\x1b[${STYLES[style][1]}m`;
}

/** Text from a model, a tool or a plan, with nothing left in it that a terminal would act on. */
export function printable(text: string): string {
  return stripVTControlCharacters(text).replace(/[^\P{Cc}\n\t]|[\u202a-\u202e\u2066-\u2069]/gu, '');
}

export function oneLine(text: string, longest = Infinity): string {
  const line = printable(text).replace(/\s+/g, ' ').trim();
  return line.length > longest ? `${line.slice(0, longest - 1).toWellFormed()}…` : line;
}

/** Whether a person is at both ends, as a chat needs. */
export function hasTerminal(): boolean {
  return process.stdin.isTTY && process.stdout.isTTY;
}

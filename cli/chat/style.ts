import { truncateToWidth, visibleWidth, wrapTextWithAnsi, type SelectListTheme } from '@earendil-works/pi-tui';
import { startOf } from '../../src/internal.ts';
import { painter, printable, type Style } from '../tui/text.ts';

export const paint = painter(process.stdout);

export function styler(style: Style): (text: string) => string {
  return (text) => paint(style, text);
}

export const LIST_THEME: SelectListTheme = {
  selectedPrefix: styler('cyan'),
  selectedText: styler('cyan'),
  description: styler('dim'),
  scrollInfo: styler('dim'),
  noMatch: styler('dim'),
};

/** Makes untrusted text safe to measure and print: no escape sequences, and spaces for tabs. */
export function sanitize(text: string): string {
  return printable(text).replaceAll('\t', '   ');
}

/** For commands and file contents: shows each control character as a symbol, so that none can hide text from the user. */
export function revealControls(text: string): string {
  const symbol = (control: string): string => String.fromCharCode(0x2400 + Math.min(control.charCodeAt(0), 0x21));
  return sanitize(text.replace(/(?!\r\n)[^\P{Cc}\n\t]/gu, symbol));
}

export function truncate(line: string, width: number): string {
  const fitted = truncateToWidth(startOf(line, width * 20), Math.max(1, width), '…');
  // pi-tui appends a style reset when it truncates, even to a line with no style.
  return line.includes('\x1b') ? fitted : printable(fitted);
}

export function dimLine(text: string, width: number): string {
  return truncate(paint('dim', text), width);
}

/** Wraps text after a bullet, with a hanging indent. */
export function wrapWithBullet(bullet: string, text: string, width: number, indent = '  '): string[] {
  return wrapTextWithAnsi(text, Math.max(4, width - indent.length)).map(
    (line, index) => (index === 0 ? `${bullet} ` : indent) + line,
  );
}

/** Breaks unstyled text at the edge. Unlike wrapping by words, this drops no space. */
export function breakIntoRows(text: string, width: number): string[] {
  const rows: string[] = [];
  let [row, used] = ['', 0];
  for (const character of text) {
    const needed = character < '\x7f' ? 1 : visibleWidth(character);
    if (row && used + needed > width) {
      rows.push(row);
      [row, used] = ['', 0];
    }
    row += character;
    used += needed;
  }
  return [...rows, row];
}

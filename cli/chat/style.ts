import { truncateToWidth, wrapTextWithAnsi, type SelectListTheme } from '@earendil-works/pi-tui';
import { painter, printable, type Style } from '../tui/text.ts';

export const paint = painter(process.stdout);

export function brush(style: Style): (text: string) => string {
  return (text) => paint(style, text);
}

export const LIST_THEME: SelectListTheme = {
  selectedPrefix: brush('cyan'),
  selectedText: brush('cyan'),
  description: brush('dim'),
  scrollInfo: brush('dim'),
  noMatch: brush('dim'),
};

/** Text from outside, fit to be measured and shown. */
export function safe(text: string): string {
  return printable(text).replaceAll('\t', '   ');
}

/** For what is run or written: a control character is shown as its symbol, so that nothing can hide behind one. */
export function verbatim(text: string): string {
  const symbol = (control: string): string => String.fromCharCode(0x2400 + Math.min(control.charCodeAt(0), 0x21));
  return safe(text.replace(/(?!\r\n)[^\P{Cc}\n\t]/gu, symbol));
}

export function fit(line: string, width: number): string {
  const fitted = truncateToWidth(line.slice(0, width * 20), Math.max(1, width), '…');
  // The library ends what it cuts with a reset, even where there was no style.
  return line.includes('\x1b') ? fitted : printable(fitted);
}

/** Wraps text after a mark, with the lines that follow indented to match. */
export function hanging(mark: string, text: string, width: number, indent = '  '): string[] {
  return wrapTextWithAnsi(text, Math.max(4, width - indent.length)).map(
    (line, index) => (index === 0 ? `${mark} ` : indent) + line,
  );
}

/** The first lines, and a count of the rest. */
export function upTo(lines: string[], most: number): string[] {
  return lines.length > most + 1
    ? [...lines.slice(0, most), paint('dim', `  … ${lines.length - most} more lines`)]
    : lines;
}

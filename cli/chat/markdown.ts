import { Markdown, setCapabilities, wrapTextWithAnsi, type MarkdownTheme } from '@earendil-works/pi-tui';
import { highlightCode } from './highlight.ts';
import { styler, sanitize } from './style.ts';

// A link is shown with its address, so that its text cannot hide where it leads.
setCapabilities({ images: null, trueColor: false, hyperlinks: false });

const THEME: MarkdownTheme = {
  heading: styler('cyan'),
  link: styler('blue'),
  linkUrl: styler('dim'),
  code: styler('cyan'),
  codeBlock: (text) => text,
  codeBlockBorder: styler('dim'),
  quote: styler('italic'),
  quoteBorder: styler('dim'),
  hr: styler('dim'),
  listBullet: styler('dim'),
  bold: styler('bold'),
  italic: styler('italic'),
  strikethrough: styler('struck'),
  underline: styler('underline'),
  highlightCode,
};

export function markdownLines(source: string, width: number): string[] {
  const lines = renderMarkdown(sanitize(source), width).map((line) => line.trimEnd());
  return lines.slice(Math.max(0, lines.findIndex(Boolean)), lines.findLastIndex(Boolean) + 1);
}

function renderMarkdown(source: string, width: number): string[] {
  try {
    return new Markdown(source, 0, 0, THEME).render(width);
  } catch (error) {
    // The parser recurses, and a model can nest quotes or lists deeper than the stack.
    if (!(error instanceof RangeError)) throw error;
    return wrapTextWithAnsi(source, width);
  }
}

/** The length of the start of streaming Markdown that is complete blocks, which no later text can change. */
export function settledLength(source: string): number {
  let [settled, at] = [0, 0];
  let fence: string | undefined;
  let isAfterBlank = false;
  for (const line of source.split('\n')) {
    if (!fence && isAfterBlank && /^\S/.test(line)) settled = at;
    const [, marker, rest] = /^\s*(`{3,}|~{3,})(.*)/.exec(line) ?? [];
    if (!fence) fence = rest?.includes('`') ? undefined : marker;
    else if (marker?.startsWith(fence) && !rest?.trim()) fence = undefined;
    isAfterBlank = line.trim() === '';
    at += line.length + 1;
  }
  return settled;
}

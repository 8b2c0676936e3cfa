import { Markdown, setCapabilities, wrapTextWithAnsi, type MarkdownTheme } from '@earendil-works/pi-tui';
import { highlighted } from './highlight.ts';
import { brush, safe } from './style.ts';

// A link is shown with its address, so that its text cannot hide where it leads.
setCapabilities({ images: null, trueColor: false, hyperlinks: false });

const THEME: MarkdownTheme = {
  heading: brush('cyan'),
  link: brush('blue'),
  linkUrl: brush('dim'),
  code: brush('cyan'),
  codeBlock: (text) => text,
  codeBlockBorder: brush('dim'),
  quote: brush('italic'),
  quoteBorder: brush('dim'),
  hr: brush('dim'),
  listBullet: brush('dim'),
  bold: brush('bold'),
  italic: brush('italic'),
  strikethrough: brush('struck'),
  underline: brush('underline'),
  highlightCode: highlighted,
};

export function markdownLines(source: string, width: number): string[] {
  const lines = rendered(safe(source), width).map((line) => line.trimEnd());
  return lines.slice(Math.max(0, lines.findIndex(Boolean)), lines.findLastIndex(Boolean) + 1);
}

function rendered(source: string, width: number): string[] {
  try {
    return new Markdown(source, 0, 0, THEME).render(width);
  } catch (error) {
    // The parser recurses, and a model can nest quotes or lists deeper than the stack.
    if (!(error instanceof RangeError)) throw error;
    return wrapTextWithAnsi(source, width);
  }
}

/** How much of a text that is still arriving is whole blocks, which nothing that follows can change. */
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

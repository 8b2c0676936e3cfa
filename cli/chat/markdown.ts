import { Markdown, setCapabilities, wrapTextWithAnsi, type MarkdownTheme } from '@earendil-works/pi-tui';
import { printable } from '../tui/text.ts';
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
};

/** Placeholders, from code points that text never uses. They hide code from the renderer, which would wrap it and expand tabs. */
const [CODE_BLOCK, TAB_IN_CODE] = ['\ufdd0', '\ufdd1'];

interface Fence {
  indent: string;
  marker: string;
}

/** Renders Markdown. Lines of code are left unwrapped, so that the terminal wraps them and they can be copied whole. */
export function markdownLines(source: string, width: number): string[] {
  const blocks: string[][] = [];
  const setAside = (code: string, info?: string): string[] => {
    blocks.push(highlightCode(code.replaceAll(TAB_IN_CODE, '\t'), info));
    return [CODE_BLOCK];
  };
  const text = withTabsInCodeKept(printable(source).replaceAll(CODE_BLOCK, ''));
  const lines = renderMarkdown(text, width, { ...THEME, highlightCode: setAside }).flatMap((line) =>
    line.includes(CODE_BLOCK) ? (blocks.shift() ?? []) : line.replaceAll(TAB_IN_CODE, ' ').trimEnd(),
  );
  return lines.slice(Math.max(0, lines.findIndex(Boolean)), lines.findLastIndex(Boolean) + 1);
}

function renderMarkdown(source: string, width: number, theme: MarkdownTheme): string[] {
  try {
    return new Markdown(source, 0, 0, theme).render(width);
  } catch (error) {
    // The parser recurses, and a model can nest quotes or lists deeper than the stack.
    if (!(error instanceof RangeError)) throw error;
    return wrapTextWithAnsi(sanitize(source), width);
  }
}

function withTabsInCodeKept(source: string): string {
  const lines = linesWithFences(source).map(({ line, fence }) => {
    if (!fence) return line;
    // The indent of a fence in a list is no part of the code.
    const indent = line.startsWith(fence.indent) ? fence.indent : '';
    return indent + line.slice(indent.length).replaceAll('\t', TAB_IN_CODE);
  });
  return lines.join('\n');
}

/** The length of the start of streaming Markdown that is complete blocks, which no later text can change. */
export function settledLength(source: string): number {
  let [settled, at] = [0, 0];
  let isAfterBlank = false;
  for (const { line, fence } of linesWithFences(source)) {
    if (!fence && isAfterBlank && /^\S/.test(line)) settled = at;
    isAfterBlank = line.trim() === '';
    at += line.length + 1;
  }
  return settled;
}

/** Each line, with the fence that is open where the line starts. */
function linesWithFences(source: string): { line: string; fence: Fence | undefined }[] {
  let open: Fence | undefined;
  return source.split('\n').map((line) => {
    const fence = open;
    const [, indent = '', marker, rest] = /^(\s*)(`{3,}|~{3,})(.*)/.exec(line) ?? [];
    if (!fence) open = marker && !rest?.includes('`') ? { indent, marker } : undefined;
    else if (marker?.startsWith(fence.marker) && !rest?.trim()) open = undefined;
    return { line, fence };
  });
}

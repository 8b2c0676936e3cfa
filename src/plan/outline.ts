/* Parses a plan's Markdown into sections, list items, tables and code fences, and has helpers to query them. */
import MarkdownIt from 'markdown-it';
import { startOf } from '../core/cuts.ts';
import { widenNestedFences } from './nested-fences.ts';
import type { Diagnostics, DoneMark } from './plan.ts';

/** A range of lines. Both numbers are 0-based, and `end` is exclusive. */
export interface LineSpan {
  start: number;
  end: number;
}

/** A heading and everything under it. The root section is the whole document, and has no heading. */
export interface Section extends LineSpan {
  level: number;
  /** The heading's text, without bold, backticks or leading symbols. */
  title: string;
  parent?: Section;
}

export interface ListItem extends LineSpan {
  /** The character in the item's checkbox, such as `x` or a space. Undefined if the item has no checkbox. */
  mark?: string;
  /** Whether a `*` follows the checkbox, as in `- [ ]* Add tests`, which is how Kiro marks an optional task. */
  starred: boolean;
  numbered: boolean;
  /** The item's first line, without the bullet and the checkbox. */
  text: string;
  children: ListItem[];
  section: Section;
  /** The text that introduces the item: its parent item's first line, or else the last line of prose above its list. */
  leadIn: string;
}

export interface TableSpan extends LineSpan {
  section: Section;
}

export interface Outline {
  /** Every line of the file. Lines of front matter are empty strings. */
  lines: string[];
  /** The same as `lines`, with code blocks and HTML comments emptied too. */
  prose: string[];
  root: Section;
  /** Every section but the root, in file order. */
  sections: Section[];
  /** The section of the document's title, if a single top heading holds the rest of the file. */
  title?: Section;
  /** The top-level list items. */
  items: ListItem[];
  tables: TableSpan[];
  fences: LineSpan[];
}

const MAX_NESTING = 30;
const MAX_HEADING_LENGTH = 500;
const BULLET = /^[\s>]*(?:[-*+]|\d+[.)])\s*/;
/** Matches `[ ] `, `[x] `, `[~] ` and `[ ]* `, but not the link `[x](url)`. Captures the mark and the star. */
const CHECKBOX = /^\[([ -~✓✔✅]?)\](\\?\*(?!\*)|)(?:\s+|$|(?<=\[[ xX]\]\*?)(?![(:[]))/u;

// Only Markdown's block structure is parsed: enough to know what is a list, and what is fenced or commented out.
const markdown = new MarkdownIt({ html: true });
markdown.core.ruler.enableOnly(['normalize', 'block']);

export function parseOutline(lines: string[], diagnostics: Diagnostics): Outline {
  const root: Section = { start: 0, end: lines.length, level: 0, title: '' };
  const result: Outline = { lines, prose: [...lines], root, sections: [], items: [], tables: [], fences: [] };
  const openItems: ListItem[] = [];
  let section = root;
  let leadIn = '';
  // Blank out tags such as <details>: Markdown would read a list right below one as HTML.
  const source = widenNestedFences(lines).map((line) => (/^\s*<\/?(details|summary|div)\b/.test(line) ? '' : line));
  const tokens = markdown.parse(source.join('\n'), {});
  for (const [index, { type, map, level, tag, markup, content }] of tokens.entries()) {
    if (type === 'list_item_close') openItems.pop();
    if (!map) continue;
    const [start, end] = map;
    // Each nested list adds two token levels. Past its own limit, markdown-it silently drops the rest of the file.
    if (level > 2 * MAX_NESTING)
      throw diagnostics.invalid(start + 1, `lists and quotes nest over ${MAX_NESTING} deep.`);

    if (type === 'list_item_open') {
      const parent = openItems.at(-1);
      const position = { start, end, section, leadIn: parent?.text ?? leadIn, numbered: /[.)]/.test(markup) };
      const item = { ...position, ...readItem(lines[start] ?? ''), children: [] };
      (parent?.children ?? result.items).push(item);
      openItems.push(item);
    } else if (type === 'heading_open' && level === 0) {
      section = openSection(section, start, Number(tag.slice(1)), tokens[index + 1]?.content ?? '');
      section.end = lines.length;
      result.sections.push(section);
      leadIn = '';
    } else if (type === 'paragraph_open' && level === 0) leadIn = lines[end - 1] ?? '';
    else if (type === 'table_open' && level === 0) result.tables.push({ start, end, section });
    else if (type === 'fence' || type === 'code_block' || (type === 'html_block' && /^\s*<!--/.test(content))) {
      result.prose.fill('', start, end);
      if (type !== 'fence') continue;
      result.fences.push({ start, end });
      const isUnclosed = level === 0 && !/^\s*(```|~~~)/.test(lines[end - 1] ?? '');
      if (isUnclosed && /^(#+ |\s*[-*] \[)/m.test(content))
        diagnostics.warn(start + 1, 'this code block is never closed, so no heading or box below it is read.');
    }
  }
  const top = result.sections.filter(({ level }) => level === 1);
  const [first] = top.length > 0 ? top : result.sections;
  return { ...result, title: first?.end === lines.length ? first : undefined };
}

function readItem(line: string): Pick<ListItem, 'mark' | 'starred' | 'text'> {
  const text = line.replace(BULLET, '');
  const [box = '', mark, star] = CHECKBOX.exec(text) ?? [];
  // `[P]` (the tag for parallel) and `[1]` (a footnote) are not checkboxes.
  if (mark === undefined || /[P\d]/.test(mark)) return { starred: false, text: text.trim() };
  return { mark, starred: Boolean(star), text: text.slice(box.length).trim() };
}

function openSection(current: Section, start: number, level: number, heading: string): Section {
  let parent = current;
  for (; parent.parent && parent.level >= level; parent = parent.parent) parent.end = start;
  return { start, end: start, level, title: plainText(startOf(heading, MAX_HEADING_LENGTH)), parent };
}

/** Strips bold, backticks, repeated spaces and leading symbols: "✅ **Set  up**" gives "Set up". */
export function plainText(text: string): string {
  return text
    .replace(/\*\*|`/g, '')
    .replace(/\s+/g, ' ')
    .replace(/^[^\p{L}\p{N}[(~]+/u, '')
    .trim();
}

export function withoutLinks(text: string): string {
  return text.replace(/\[([^[\]]*)\]\([^()]*\)/g, '$1');
}

/** The document's two names: its file name without the extension, and its first top-level heading. */
export function documentNames(file: string, { sections }: Outline): string[] {
  const heading = sections.find(({ level }) => level === 1) ?? sections[0];
  return [file.replace(/^.*[/\\]|\.\w+$/g, ''), heading?.title ?? ''];
}

/** A section and the sections that contain it, innermost first, without the root. */
export function withAncestors(section: Section): Section[] {
  return section.parent ? [section, ...withAncestors(section.parent)] : [];
}

/** A section and its ancestors, without the document's title, which says nothing about any single task. */
export function sectionsAround(section: Section, { title }: Outline): Section[] {
  return withAncestors(section).filter((each) => each !== title);
}

/** Whether `section` is one of `sections`, or is nested in one. */
export function isInside(section: Section, sections: Set<Section>): boolean {
  return withAncestors(section).some((each) => sections.has(each));
}

/** The checkboxes among `items` and under their plain bullets, but not those inside another checkbox. */
export function outermostCheckboxes(items: ListItem[]): ListItem[] {
  return items.flatMap((item) => (item.mark === undefined ? outermostCheckboxes(item.children) : [item]));
}

export function allCheckboxes(items: ListItem[]): ListItem[] {
  return outermostCheckboxes(items).flatMap((item) => [item, ...allCheckboxes(item.children)]);
}

/** The text after the checkbox, for any line that looks like a checkbox item, even one inside a code block. */
export function checkboxText(line: string): string | undefined {
  if (!BULLET.test(line)) return undefined;
  const { mark, text } = readItem(line);
  return mark === undefined ? undefined : text;
}

export function isTicked({ mark = '' }: Pick<ListItem, 'mark'>): boolean {
  return /[x✓✔✅]/iu.test(mark);
}

export function markOf(box: Pick<ListItem, 'start' | 'mark'>, lines: string[]): DoneMark {
  const column = (lines[box.start] ?? '').indexOf('[') + 1;
  const done = isTicked(box);
  return { line: box.start + 1, column, length: box.mark?.length ?? 0, done, opposite: done ? ' ' : 'x' };
}

/** The lines of `whole` that are in none of `parts`. */
export function linesOutside(parts: LineSpan[], lines: string[], whole: LineSpan): string[] {
  const kept: (string | undefined)[] = lines.slice(whole.start, whole.end);
  for (const { start, end } of parts) kept.fill(undefined, start - whole.start, end - whole.start);
  return kept.filter((line) => line !== undefined);
}

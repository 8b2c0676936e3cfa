import MarkdownIt from 'markdown-it';
import { widenNestedFences } from './fences.ts';
import type { Diagnostics, DoneMark } from './plan.ts';

/** Lines count from 0, and `end` is the first line after it. */
export interface Span {
  start: number;
  end: number;
}

/** A heading and all that is under it. The root is the whole document, and has no heading. */
export interface Section extends Span {
  level: number;
  /** Without emphasis, or the symbols in front. */
  title: string;
  parent?: Section;
}

/** A list item. */
export interface Item extends Span {
  /** What stands between the brackets, when it starts with a checkbox. */
  mark?: string;
  /** Whether a `*` follows the checkbox. */
  starred: boolean;
  numbered: boolean;
  /** Its first line, without the bullet and the checkbox. */
  text: string;
  children: Item[];
  section: Section;
  /** The line that introduces its list, or the plain bullet that it is under. */
  lead: string;
}

export interface Table extends Span {
  section: Section;
}

export interface Outline {
  /** With the front matter blanked. */
  lines: string[];
  /** The lines, with code blocks and comments blanked too. */
  prose: string[];
  root: Section;
  /** In file order, without the root. */
  sections: Section[];
  /** The heading that names the document, where one holds all the rest. */
  title?: Section;
  /** The items that are in no other. */
  items: Item[];
  tables: Table[];
  fences: Span[];
}

const MAX_NESTING = 30;
const LONGEST_HEADING = 500;
const BULLET = /^[\s>]*(?:[-*+]|\d+[.)])\s*/;
const CHECKBOX = /^\[([ -~✓✔✅]?)\](\\?\*(?!\*)|)(?:\s+|$|(?<=\[[ xX]\]\*?)(?![(:[]))/u;

// Only the block structure matters, and a real parser knows what is fenced or commented out.
const markdown = new MarkdownIt({ html: true });
markdown.core.ruler.enableOnly(['normalize', 'block']);

export function outline(lines: string[], diagnostics: Diagnostics): Outline {
  const root: Section = { start: 0, end: lines.length, level: 0, title: '' };
  const result: Outline = { lines, prose: [...lines], root, sections: [], items: [], tables: [], fences: [] };
  const open: Item[] = [];
  let section = root;
  let lead = '';
  // A tag such as <details> would otherwise hide the list that follows it without a blank line.
  const source = widenNestedFences(lines).map((line) => (/^\s*<\/?(details|summary|div)\b/.test(line) ? '' : line));
  const tokens = markdown.parse(source.join('\n'), {});
  for (const [index, { type, map, level, tag, markup, content }] of tokens.entries()) {
    if (type === 'list_item_close') open.pop();
    if (!map) continue;
    const [start, end] = map;
    // A list takes two levels. Past its own limit, the parser would drop the rest of the file in silence.
    if (level > 2 * MAX_NESTING)
      throw diagnostics.invalid(start + 1, `lists and quotes nest over ${MAX_NESTING} deep.`);

    if (type === 'list_item_open') {
      const parent = open.at(-1);
      const place = { start, end, section, lead: parent?.text ?? lead, numbered: /[.)]/.test(markup) };
      const item = { ...place, ...readItem(lines[start] ?? ''), children: [] };
      (parent?.children ?? result.items).push(item);
      open.push(item);
    } else if (type === 'heading_open' && level === 0) {
      section = openSection(section, start, Number(tag.slice(1)), tokens[index + 1]?.content ?? '');
      section.end = lines.length;
      result.sections.push(section);
      lead = '';
    } else if (type === 'paragraph_open' && level === 0) lead = lines[end - 1] ?? '';
    else if (type === 'table_open' && level === 0) result.tables.push({ start, end, section });
    else if (type === 'fence' || type === 'code_block' || (type === 'html_block' && /^\s*<!--/.test(content))) {
      result.prose.fill('', start, end);
      if (type === 'fence') result.fences.push({ start, end });
      if (
        type === 'fence' &&
        level === 0 &&
        !/^\s*(```|~~~)/.test(lines[end - 1] ?? '') &&
        /^(#+ |\s*[-*] \[)/m.test(content)
      )
        diagnostics.warn(start + 1, 'this code block is never closed, so no heading or box below it is read.');
    }
  }
  const top = result.sections.filter(({ level }) => level === 1);
  const [first] = top.length > 0 ? top : result.sections;
  return { ...result, title: first?.end === lines.length ? first : undefined };
}

function readItem(line: string): Pick<Item, 'mark' | 'starred' | 'text'> {
  const text = line.replace(BULLET, '');
  const [box = '', mark, star] = CHECKBOX.exec(text) ?? [];
  // `[P]` and `[1]` are a tag and a footnote.
  if (mark === undefined || /[P\d]/.test(mark)) return { starred: false, text: text.trim() };
  return { mark, starred: Boolean(star), text: text.slice(box.length).trim() };
}

function openSection(current: Section, start: number, level: number, heading: string): Section {
  let parent = current;
  for (; parent.parent && parent.level >= level; parent = parent.parent) parent.end = start;
  return { start, end: start, level, title: plain(heading.slice(0, LONGEST_HEADING)), parent };
}

/** A heading, label or cell as words alone. */
export function plain(text: string): string {
  return text
    .replace(/\*\*|`/g, '')
    .replace(/\s+/g, ' ')
    .replace(/^[^\p{L}\p{N}[(~]+/u, '')
    .trim();
}

export function withoutLinks(text: string): string {
  return text.replace(/\[([^[\]]*)\]\([^()]*\)/g, '$1');
}

/** What the document calls itself: the name of its file, and its first top heading. */
export function namesOf(file: string, { sections }: Outline): string[] {
  const heading = sections.find(({ level }) => level === 1) ?? sections[0];
  return [file.replace(/^.*[/\\]|\.\w+$/g, ''), heading?.title ?? ''];
}

/** A section and those around it, the innermost first, without the root. */
export function lineage(section: Section): Section[] {
  return section.parent ? [section, ...lineage(section.parent)] : [];
}

/** The checkboxes among `items` and under their plain bullets, but not those inside another checkbox. */
export function outermostCheckboxes(items: Item[]): Item[] {
  return items.flatMap((item) => (item.mark === undefined ? outermostCheckboxes(item.children) : [item]));
}

export function allCheckboxes(items: Item[]): Item[] {
  return outermostCheckboxes(items).flatMap((item) => [item, ...allCheckboxes(item.children)]);
}

/** The text after the box, if the line looks like a checkbox, wherever it stands. */
export function checkboxText(line: string): string | undefined {
  if (!BULLET.test(line)) return undefined;
  const { mark, text } = readItem(line);
  return mark === undefined ? undefined : text;
}

export function isTicked({ mark = '' }: Pick<Item, 'mark'>): boolean {
  return /[x✓✔✅]/iu.test(mark);
}

export function markOf(box: Pick<Item, 'start' | 'mark'>, lines: string[]): DoneMark {
  const column = (lines[box.start] ?? '').indexOf('[') + 1;
  const done = isTicked(box);
  return { line: box.start + 1, column, length: box.mark?.length ?? 0, done, opposite: done ? ' ' : 'x' };
}

/** The lines of `whole` that are in none of `parts`. */
export function linesOutside(parts: Span[], lines: string[], whole: Span): string[] {
  const kept: (string | undefined)[] = lines.slice(whole.start, whole.end);
  for (const { start, end } of parts) kept.fill(undefined, start - whole.start, end - whole.start);
  return kept.filter((line) => line !== undefined);
}

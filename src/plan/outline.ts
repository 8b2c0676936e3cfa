import MarkdownIt from 'markdown-it';

/** A list item. Lines count from 0, and `end` is the first line after it. */
export interface Item {
  start: number;
  end: number;
  /** What stands between the brackets, when it starts with a checkbox. */
  mark?: string;
  /** Its first line, without the bullet and the checkbox. */
  text: string;
  children: Item[];
}

const BULLET = /^[\s>]*(?:[-*+]|\d+[.)])\s*/;
const CHECKBOX = /^\[([ -~])\](?:\s+|$)/;

// Only the block structure matters, and a real parser knows what is fenced or commented out.
const markdown = new MarkdownIt({ html: true });
markdown.core.ruler.enableOnly(['normalize', 'block']);

/** The lists of a document, as a tree. */
export function outline(lines: string[]): Item[] {
  const top: Item[] = [];
  const open: Item[] = [];
  for (const token of markdown.parse(lines.join('\n'), {})) {
    if (token.type === 'list_item_close') open.pop();
    if (token.type !== 'list_item_open' || !token.map) continue;
    const [start, end] = token.map;
    const text = (lines[start] ?? '').replace(BULLET, '');
    const item = { start, end, mark: CHECKBOX.exec(text)?.[1], text: text.replace(CHECKBOX, '').trim(), children: [] };
    (open.at(-1)?.children ?? top).push(item);
    open.push(item);
  }
  return top;
}

/** The checkboxes among `items` and under their plain bullets, but not those inside another checkbox. */
export function outermostCheckboxes(items: Item[]): Item[] {
  return items.flatMap((item) => (item.mark === undefined ? outermostCheckboxes(item.children) : [item]));
}

export function isTicked(item: Item): boolean {
  return item.mark?.toLowerCase() === 'x';
}

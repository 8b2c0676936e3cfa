import * as z from 'zod';
import type { Page } from './page.ts';

const valueSchema = z
  .object({ value: z.unknown().optional() })
  .transform(({ value }) => (typeof value === 'string' ? value : (JSON.stringify(value) ?? '')));

export const nodeSchema = z.object({
  nodeId: z.string(),
  ignored: z.boolean(),
  role: valueSchema.default(''),
  name: valueSchema.default(''),
  value: valueSchema.default(''),
  properties: z.array(z.object({ name: z.string(), value: valueSchema })).default([]),
  childIds: z.array(z.string()).default([]),
  backendDOMNodeId: z.number().default(0),
});
export type AccessibleNode = z.infer<typeof nodeSchema>;

/** Roles of inline elements, which add nothing to the text inside them. */
const INLINE_ROLES = /^(strong|emphasis|code|mark|time|Abbr|superscript|subscript|insertion|LabelText)$/;
const WRAPPERS = /^(generic|none|paragraph|rowgroup|Pre|LayoutTable\w*|MenuListPopup)?$/;
const SKIPPED = /^(InlineTextBox|ListMarker)$/;
const STATES = ['level', 'checked', 'pressed', 'selected', 'expanded', 'disabled', 'required', 'invalid'];

/** Facts about the page's elements that the accessibility tree lacks, by DOM node id. */
export interface Elements {
  inline: Set<number>;
  /** The address of each frame. */
  frames: Map<number, string>;
}

/** The accessibility tree as an indented outline. */
export function formatOutline(nodes: AccessibleNode[], { inline, frames }: Elements): Pick<Page, 'text' | 'links'> {
  const byId = new Map(nodes.map((node) => [node.nodeId, node]));
  const links: string[] = [];

  // A piece is inline text that joins the pieces beside it, or a whole line, made by `asLine`.
  const piecesOf = (node: AccessibleNode | undefined): string[] => {
    if (!node || SKIPPED.test(node.role)) return [];
    const { role, name, ignored, backendDOMNodeId: element } = node;
    const address = role === 'link' ? propertyOf(node, 'url') : frames.get(element);
    const linkNumber = address && !ignored ? `[${links.push(address)}]` : '';
    const inner = node.childIds.flatMap((id) => piecesOf(byId.get(id)));
    if (!ignored && (role === 'StaticText' || role === 'LineBreak')) return [name];
    const isPlain = ignored || (WRAPPERS.test(role) && !name);
    if (INLINE_ROLES.test(role) || (isPlain && inline.has(element))) return inner;
    const lines = linesOf(inner);
    if (isPlain) return lines.map(asLine);
    if (role === 'link' && lines.length <= 1) return [linkNumber + (name || lines.join(''))];
    return describeNode(node, linkNumber, lines).map(asLine);
  };

  const [root] = nodes;
  const body = linesOf(root?.childIds.flatMap((id) => piecesOf(byId.get(id))) ?? []);
  return { text: [root?.name, ...body].filter(Boolean).join('\n'), links };
}

function describeNode(node: AccessibleNode, linkNumber: string, lines: string[]): string[] {
  const { role, name, value } = node;
  const states = STATES.flatMap((state) => {
    const setting = propertyOf(node, state);
    if (!setting || setting === 'false' || (state === 'level' && role !== 'heading')) return [];
    return setting === 'true' ? state : `${state} ${setting}`;
  });
  const content = lines.length === 0 && value ? [value] : lines;
  // An element's name is often just its content, which need not be shown twice.
  const isRepeat = withoutSpacesOrLinks(name) === withoutSpacesOrLinks(content.join(''));
  const quotedName = !isRepeat && name ? ` "${name}"` : '';
  const label = linkNumber + role.toLowerCase() + quotedName + (states.length > 0 ? ` (${states.join(', ')})` : '');
  if (content.length === 1) return [`${label}: ${content[0]}`];
  return [label, ...content.map((line) => `  ${line}`)];
}

function linesOf(pieces: string[]): string[] {
  const text = pieces.join('');
  return text.split('\n').filter((line) => line.trim() !== '');
}

function asLine(text: string): string {
  return `\n${text}\n`;
}

function withoutSpacesOrLinks(text: string): string {
  return text.replace(/\[\d+\]|\s/g, '');
}

function propertyOf({ properties }: AccessibleNode, name: string): string | undefined {
  return properties.find((property) => property.name === name)?.value;
}

import * as z from 'zod';
import type { Page } from './page.ts';

const valueSchema = z.object({ value: z.unknown().optional() }).transform(({ value }) => wordsOf(value));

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

/** These add nothing to the text that they hold. */
const PHRASES = /^(strong|emphasis|code|mark|time|Abbr|superscript|subscript|insertion|LabelText)$/;
const WRAPPERS = /^(generic|none|paragraph|rowgroup|Pre|LayoutTable\w*|MenuListPopup)?$/;
const SKIPPED = /^(InlineTextBox|ListMarker)$/;
const STATES = ['level', 'checked', 'pressed', 'selected', 'expanded', 'disabled', 'required', 'invalid'];

/** A whole line, or words that run on with those beside them. */
interface Piece {
  text: string;
  isLine: boolean;
}

/** What the accessibility tree leaves out about the page's elements, by their ids. */
export interface Elements {
  inline: Set<number>;
  /** The address of each. */
  frames: Map<number, string>;
}

/** The accessibility tree as an indented outline. */
export function outlineOf(nodes: AccessibleNode[], { inline, frames }: Elements): Pick<Page, 'text' | 'links'> {
  const byId = new Map(nodes.map((node) => [node.nodeId, node]));
  const links: string[] = [];

  const piecesOf = (node: AccessibleNode | undefined): Piece[] => {
    if (!node || SKIPPED.test(node.role)) return [];
    const { role, name, ignored, backendDOMNodeId: element } = node;
    const address = role === 'link' ? propertyOf(node, 'url') : frames.get(element);
    const mark = address && !ignored ? `[${links.push(address)}]` : '';
    const inner = node.childIds.flatMap((id) => piecesOf(byId.get(id)));
    if (!ignored && (role === 'StaticText' || role === 'LineBreak')) return [{ text: name, isLine: false }];
    const isPlain = ignored || (WRAPPERS.test(role) && !name);
    if (PHRASES.test(role) || (isPlain && inline.has(element))) return inner;
    const lines = linesOf(inner);
    if (isPlain) return lines.map(asLine);
    if (role === 'link' && lines.length <= 1) return [{ text: mark + (name || lines.join('')), isLine: false }];
    return describe(node, mark, lines).map(asLine);
  };

  const [root] = nodes;
  const body = linesOf(root?.childIds.flatMap((id) => piecesOf(byId.get(id))) ?? []);
  return { text: [root?.name, ...body].filter(Boolean).join('\n'), links };
}

function describe(node: AccessibleNode, mark: string, lines: string[]): string[] {
  const { role, name, value } = node;
  const states = STATES.flatMap((state) => {
    const setting = propertyOf(node, state);
    if (!setting || setting === 'false' || (state === 'level' && role !== 'heading')) return [];
    return setting === 'true' ? state : `${state} ${setting}`;
  });
  const content = lines.length === 0 && value ? [value] : lines;
  // Many roles are named after what they hold, which need not be said twice.
  const isRepeat = bare(name) === bare(content.join(''));
  const label = [
    mark + role.toLowerCase(),
    !isRepeat && name && `"${name}"`,
    states.length > 0 && `(${states.join(', ')})`,
  ]
    .filter(Boolean)
    .join(' ');
  if (content.length === 1) return [`${label}: ${content[0]}`];
  return [label, ...content.map((line) => `  ${line}`)];
}

function linesOf(pieces: Piece[]): string[] {
  const text = pieces.map((piece) => (piece.isLine ? `\n${piece.text}\n` : piece.text)).join('');
  return text.split('\n').filter((line) => line.trim() !== '');
}

function asLine(text: string): Piece {
  return { text, isLine: true };
}

function bare(text: string): string {
  return text.replace(/\[\d+\]|\s/g, '');
}

function propertyOf({ properties }: AccessibleNode, name: string): string | undefined {
  return properties.find((property) => property.name === name)?.value;
}

function wordsOf(value: unknown): string {
  return typeof value === 'string' ? value : (JSON.stringify(value) ?? '');
}

import { createRequire } from 'node:module';
import { Language, Parser, type Node } from 'web-tree-sitter';
import { endOf, startOf } from '../../core/cuts.ts';
import { getOrCreate } from '../../core/maps.ts';
import type { Hit } from '../findings.ts';
import { languageOf, type SourceLanguage } from '../languages.ts';
import type { FileText } from '../live/read-files.ts';

const MAX_LINE_LENGTH = 160;
const FUNCTION_VALUES = ['arrow_function', 'function_expression', 'generator_function'];
/** Node types inside which a variable is local, and so is not listed as a definition. */
const BLOCKS = ['statement_block', 'block', 'constructor_body', 'for_statement'];

await Parser.init();
const parser = new Parser();
const grammars = new Map<string, Promise<Language>>();

/** The definitions whose names contain `name`, which must be lower case. With a dot, it matches qualified names. */
export async function definitionsIn(files: FileText[], name: string): Promise<Hit[]> {
  const found: Hit[][] = [];
  for (const file of files) {
    const language = languageOf(file.path);
    if (!language) continue;
    const grammar = await loadGrammar(language);
    const tree = parser.setLanguage(grammar).parse(file.text);
    if (!tree) continue;
    found.push(outlineOf(file, tree.rootNode, language));
    tree.delete();
  }
  return found.flat().filter(({ name: whole = '' }) => {
    const compared = name.includes('.') ? whole : whole.slice(whole.lastIndexOf('.') + 1);
    return compared.toLowerCase().includes(name);
  });
}

function loadGrammar({ grammar }: SourceLanguage): Promise<Language> {
  const file = `@vscode/tree-sitter-wasm/wasm/tree-sitter-${grammar}.wasm`;
  return getOrCreate(grammars, grammar, () => Language.load(createRequire(import.meta.url).resolve(file)));
}

function outlineOf({ path, text }: FileText, root: Node, { kinds }: SourceLanguage): Hit[] {
  const lines = text.split('\n');
  const hits: Hit[] = [];
  let enclosing: { name: string; end: number }[] = [];
  for (const node of root.descendantsOfType(Object.keys(kinds))) {
    const kind = node.isNamed ? kindOf(node, kinds[node.type]) : undefined;
    const named = kind && nameOf(node);
    if (!named) continue;
    enclosing = enclosing.filter(({ end }) => end > node.startIndex);
    const receiver = node.childForFieldName('receiver')?.descendantsOfType('type_identifier')[0]?.text;
    const parts = [enclosing.at(-1)?.name ?? receiver, named.text.replaceAll('::', '.')];
    const name = endOf(parts.filter(Boolean).join('.'), MAX_LINE_LENGTH);
    enclosing.push({ name, end: node.endIndex });
    const { row } = named.startPosition;
    hits.push({ path, line: row + 1, kind, name, text: startOf(lines[row]?.trim() ?? '', MAX_LINE_LENGTH) });
  }
  return hits;
}

/** The kind of definition that a node is. Undefined if it only looks like one, as a local variable does. */
function kindOf(node: Node, kind: string | undefined): string | undefined {
  if (kind === 'variable' || kind === 'field') {
    if (FUNCTION_VALUES.includes(node.childForFieldName('value')?.type ?? '')) return 'function';
    return hasAncestor(node, BLOCKS) ? undefined : kind;
  }
  // In C, `struct point *p` has the same node as the definition of the struct.
  if (node.type.endsWith('_specifier')) return node.childForFieldName('body') ? kind : undefined;
  if (kind !== 'prototype') return kind;
  return hasAncestor(node, ['function_definition', 'type_definition', 'parameter_list']) ? undefined : kind;
}

function nameOf(node: Node): Node | undefined {
  const declarator = node.childForFieldName('declarator');
  if (declarator) return declaredName(declarator);
  const fields = node.type === 'impl_item' ? ['type'] : ['name', 'property', 'left'];
  const named = fields.map((field) => node.childForFieldName(field)).find(Boolean) ?? undefined;
  if (named?.type === 'generic_type') return named.childForFieldName('type') ?? undefined;
  return named && /pattern|^(attribute|subscript)$/.test(named.type) ? undefined : named;
}

/** Finds the name inside a C declarator such as `*names[4]`. */
function declaredName(node: Node): Node {
  const inner = node.type.endsWith('_declarator') && (node.childForFieldName('declarator') ?? node.lastNamedChild);
  return inner ? declaredName(inner) : node;
}

function hasAncestor(node: Node, types: string[]): boolean {
  for (let { parent } = node; parent; { parent } = parent) if (types.includes(parent.type)) return true;
  return false;
}

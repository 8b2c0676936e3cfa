import { posix } from 'node:path';

export interface SourceLanguage {
  /** The grammar's name, as in the file name `tree-sitter-GRAMMAR.wasm`. */
  grammar: string;
  extensions: string[];
  /** Maps tree-sitter node types to the kind of definition that a hit shows. */
  kinds: Record<string, string>;
}

const JAVASCRIPT = {
  function_declaration: 'function',
  generator_function_declaration: 'function',
  class_declaration: 'class',
  method_definition: 'method',
  variable_declarator: 'variable',
};

const TYPESCRIPT = {
  ...JAVASCRIPT,
  abstract_class_declaration: 'class',
  function_signature: 'function',
  method_signature: 'method',
  abstract_method_signature: 'method',
  public_field_definition: 'field',
  interface_declaration: 'interface',
  type_alias_declaration: 'type',
  enum_declaration: 'enum',
  internal_module: 'namespace',
};

const CLASS_BASED = {
  class_declaration: 'class',
  interface_declaration: 'interface',
  enum_declaration: 'enum',
  method_declaration: 'method',
};
const JAVA = { ...CLASS_BASED, record_declaration: 'record', constructor_declaration: 'constructor' };
const PYTHON = { function_definition: 'function', class_definition: 'class', assignment: 'variable' };

const GO = {
  function_declaration: 'function',
  method_declaration: 'method',
  method_elem: 'method',
  type_spec: 'type',
  type_alias: 'type',
  const_spec: 'variable',
  var_spec: 'variable',
};

const RUST = {
  function_item: 'function',
  function_signature_item: 'function',
  struct_item: 'struct',
  enum_item: 'enum',
  union_item: 'union',
  trait_item: 'trait',
  impl_item: 'impl',
  type_item: 'type',
  mod_item: 'module',
  const_item: 'variable',
  static_item: 'variable',
  macro_definition: 'macro',
};

const CPP = {
  function_definition: 'function',
  function_declarator: 'prototype',
  class_specifier: 'class',
  struct_specifier: 'struct',
  union_specifier: 'union',
  enum_specifier: 'enum',
  namespace_definition: 'namespace',
  type_definition: 'type',
  alias_declaration: 'type',
  preproc_def: 'macro',
  preproc_function_def: 'macro',
};

const C_SHARP = { ...JAVA, struct_declaration: 'struct', property_declaration: 'property' };
const RUBY = { class: 'class', module: 'module', method: 'method', singleton_method: 'method' };

const LANGUAGES: SourceLanguage[] = [
  { grammar: 'typescript', extensions: ['ts', 'mts', 'cts'], kinds: TYPESCRIPT },
  { grammar: 'tsx', extensions: ['tsx'], kinds: TYPESCRIPT },
  {
    grammar: 'javascript',
    extensions: ['js', 'jsx', 'mjs', 'cjs'],
    kinds: { ...JAVASCRIPT, field_definition: 'field' },
  },
  { grammar: 'python', extensions: ['py', 'pyi'], kinds: PYTHON },
  { grammar: 'go', extensions: ['go'], kinds: GO },
  { grammar: 'rust', extensions: ['rs'], kinds: RUST },
  { grammar: 'java', extensions: ['java'], kinds: { ...JAVA, variable_declarator: 'variable' } },
  // @vscode/tree-sitter-wasm has no grammar for C, and the C++ grammar parses nearly all C.
  { grammar: 'cpp', extensions: ['c', 'h', 'cc', 'cpp', 'cxx', 'hh', 'hpp', 'hxx'], kinds: CPP },
  { grammar: 'c-sharp', extensions: ['cs'], kinds: C_SHARP },
  { grammar: 'ruby', extensions: ['rb'], kinds: RUBY },
  { grammar: 'bash', extensions: ['sh', 'bash'], kinds: { function_definition: 'function' } },
];

export const SOURCE_EXTENSIONS = LANGUAGES.flatMap(({ extensions }) => extensions);

export function languageOf(path: string): SourceLanguage | undefined {
  const extension = posix.extname(path).slice(1);
  return LANGUAGES.find(({ extensions }) => extensions.includes(extension));
}

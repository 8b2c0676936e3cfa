/* Reads a tool's schema as servers write it: in any draft of JSON Schema, as OpenAPI, or with mistakes. */
import { orElse } from '../../core/errors.ts';
import { ANY_FORM, bothForms, fitsType, isJsonTable, JSON_TYPES, jsonTypeOf, unitedForms } from './form.ts';
import type { Form, JsonType } from './form.ts';

/** Bounds the work for one schema, since a few references can stand for millions of forms. */
const MOST_STEPS = 50_000;

/** What servers write for a type, besides its name in JSON Schema. */
const TYPE_ALIASES = new Map<string, JsonType>([
  ['str', 'string'],
  ['text', 'string'],
  ['int', 'integer'],
  ['long', 'integer'],
  ['float', 'number'],
  ['double', 'number'],
  ['bool', 'boolean'],
  ['dict', 'object'],
  ['map', 'object'],
  ['list', 'array'],
  ['none', 'null'],
]);

/** The keywords that tell a model something about a value, besides its structure. Any other keyword is dropped. */
const LIMITS = `default examples example deprecated format pattern minLength maxLength contentEncoding contentMediaType
  minimum maximum exclusiveMinimum exclusiveMaximum multipleOf minItems maxItems uniqueItems
  minProperties maxProperties dependentRequired not`.split(/\s+/);

type Schema = Record<string, unknown>;

export class SchemaTooComplex extends Error {}

export class SchemaReader {
  #steps = 0;

  constructor(private readonly root: unknown) {}

  /** The forms that `schema` allows, with its references and combinations worked out. None if it allows no value. */
  formsOf(schema: unknown, within: unknown[] = []): Form[] {
    this.#step();
    if (schema === false) return [];
    if (typeof schema === 'string') return this.formsOf({ type: schema });
    if (!isJsonTable(schema) || within.includes(schema)) return [ANY_FORM];
    const read = (inner: unknown): Form[] => this.formsOf(inner, [...within, schema]);

    const reference = schema.$ref ?? schema.$dynamicRef ?? schema.$recursiveRef;
    const parts = [...(typeof reference === 'string' ? [this.#resolve(reference)] : []), ...listOf(schema.allOf)];
    let forms = parts.reduce((sofar: Form[], part) => this.#combine(sofar, read(part)), ownForms(schema));
    for (const union of [listOf(schema.anyOf), listOf(schema.oneOf)].filter(({ length }) => length > 0)) {
      // As separate forms, the branches would each repeat the properties that they share.
      const sharesProperties = forms.length === 1 && forms.some(({ properties }) => properties.size > 0);
      forms = this.#combine(forms, union.flatMap(read));
      if (sharesProperties) forms = [unitedForms(forms)];
    }
    const conditional = [schema.then, schema.else, ...valuesOf(schema.dependentSchemas ?? schema.dependencies)];
    const optional = conditional
      .filter(isJsonTable)
      .flatMap((part) => read(part).flatMap((form) => [...form.properties]));
    if (optional.length > 0) forms = forms.map((form) => withProperties(form, optional));
    return schema.nullable === true ? [...forms, { ...ANY_FORM, type: 'null', words: wordsOf(schema) }] : forms;
  }

  #combine(some: Form[], others: Form[]): Form[] {
    this.#step(some.length * others.length);
    const forms = some.flatMap((one) => others.flatMap((other) => bothForms(one, other) ?? []));
    // A contradiction, such as `"type": "object"` beside a union of strings, is a mistake. The inner schema says more.
    return forms.length > 0 ? forms : others;
  }

  /** The schema that a reference names. One that is elsewhere is never fetched, and so allows any value. */
  #resolve(reference: string): unknown {
    const pointer = orElse(reference, () => decodeURIComponent(reference), isBadEscape);
    const [start, ...path] = pointer.split('/').map((key) => key.replaceAll('~1', '/').replaceAll('~0', '~'));
    const found = start === '#' ? path.reduce(childOf, this.root) : undefined;
    if (found !== undefined) return found;
    // Generators often move definitions, and leave the references as they were.
    const name = path.at(-1) ?? pointer.replace(/^#/, '');
    const definitions = ['$defs', 'definitions'].flatMap((key) => entriesOf(childOf(this.root, key)));
    const isNamed = ([key, schema]: [string, unknown]): boolean =>
      key === name || childOf(schema, '$anchor') === name || childOf(schema, '$id') === reference;
    return definitions.find(isNamed)?.[1];
  }

  #step(count = 1): void {
    this.#steps += count;
    if (this.#steps > MOST_STEPS) throw new SchemaTooComplex();
  }
}

/** The forms that a schema's own keywords allow: one for each of its types. */
function ownForms(schema: Schema): Form[] {
  const listed = 'const' in schema ? [schema.const] : listOf(schema.enum);
  const properties = new Map(entriesOf(schema.properties));
  // In draft 3, a property says itself that it is required.
  const flagged = [...properties].filter(([, inner]) => childOf(inner, 'required') === true).map(([name]) => name);
  const tuple = [schema.prefixItems, schema.items].find((list): list is unknown[] => Array.isArray(list));
  const patterned = valuesOf(schema.patternProperties);
  const shared: Form = {
    words: wordsOf(schema),
    properties,
    required: [...new Set([...listOf(schema.required).filter((name) => typeof name === 'string'), ...flagged])],
    others: patterned.length > 0 ? { anyOf: patterned } : schema.additionalProperties,
    tuple,
    items: Array.isArray(schema.items) ? schema.additionalItems : schema.items,
    limits: limitsOf(schema),
  };
  const declared = [schema.type].flat().flatMap(typeNamed);
  if (listed.length > 0) {
    const types = new Set(listed.map((value) => declared.find((type) => isOf(value, type)) ?? jsonTypeOf(value)));
    return [...types].map((type) => ({ ...shared, type, values: listed.filter((value) => isOf(value, type)) }));
  }
  if (declared.length > 0) return [...new Set(declared)].map((type) => ({ ...shared, type }));
  if (properties.size > 0 || isJsonTable(shared.others)) return [{ ...shared, type: 'object' }];
  return [{ ...shared, type: (tuple ?? shared.items) ? 'array' : undefined }];
}

function typeNamed(written: unknown): JsonType | [] {
  const name = written === null ? 'null' : typeof written === 'string' ? written.toLowerCase() : '';
  if (name.endsWith('[]')) return 'array';
  return JSON_TYPES.find((type) => type === name) ?? TYPE_ALIASES.get(name) ?? [];
}

function wordsOf({ description, patternProperties }: Schema): string[] {
  const patterns = entriesOf(patternProperties).map(([pattern]) => pattern);
  return [
    ...(typeof description === 'string' && description.trim() ? [description.trim()] : []),
    ...(patterns.length > 0 ? [`Keys match ${patterns.join(' or ')}.`] : []),
  ];
}

function limitsOf(schema: Schema): Record<string, unknown> {
  const limits = Object.fromEntries(LIMITS.flatMap((key) => (schema[key] === undefined ? [] : [[key, schema[key]]])));
  for (const [bound, exclusive] of [
    ['minimum', 'exclusiveMinimum'],
    ['maximum', 'exclusiveMaximum'],
  ] as const) {
    // In draft 4, the exclusive keyword is a flag on the bound.
    if (limits[exclusive] === true) Object.assign(limits, { [exclusive]: limits[bound], [bound]: undefined });
    if (limits[exclusive] === false) delete limits[exclusive];
    // zod gives every integer these bounds, which say nothing.
    if (Math.abs(Number(limits[bound])) === Number.MAX_SAFE_INTEGER) delete limits[bound];
  }
  return limits;
}

function withProperties(form: Form, added: [string, unknown][]): Form {
  if (!fitsType('object', form.type)) return form;
  const missing = added.filter(([name]) => !form.properties.has(name));
  return { ...form, type: 'object', properties: new Map([...form.properties, ...missing]) };
}

function isOf(value: unknown, type: JsonType): boolean {
  return fitsType(jsonTypeOf(value), type);
}

function isBadEscape(error: unknown): boolean {
  return error instanceof URIError;
}

function childOf(value: unknown, key: string): unknown {
  if (Array.isArray(value)) return value[Number(key)];
  return isJsonTable(value) && Object.hasOwn(value, key) ? value[key] : undefined;
}

function listOf(value: unknown): unknown[] {
  return Array.isArray(value) ? value : [];
}

function entriesOf(value: unknown): [string, unknown][] {
  return isJsonTable(value) ? Object.entries(value) : [];
}

function valuesOf(value: unknown): unknown[] {
  return isJsonTable(value) ? Object.values(value) : [];
}

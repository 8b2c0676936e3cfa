/* The one shape into which every dialect of JSON Schema is read, and the two ways to combine such shapes. */
import { isDeepStrictEqual } from 'node:util';

export const JSON_TYPES = ['string', 'number', 'integer', 'boolean', 'object', 'array', 'null'] as const;
export type JsonType = (typeof JSON_TYPES)[number];

/** One form that a value may take. The schemas inside it are still as the server wrote them, so a cycle does no harm. */
export interface Form {
  /** Undefined if a value of any type will do. */
  type?: JsonType;
  /** Descriptions, and remarks on what the other fields cannot say. */
  words: string[];
  /** The only values that are allowed. */
  values?: unknown[];
  properties: Map<string, unknown>;
  required: string[];
  /** The schema of the keys that `properties` does not name. */
  others?: unknown;
  /** The schemas of an array's first items. `items` is for the rest. */
  tuple?: unknown[];
  items?: unknown;
  /** Keywords such as `minimum`, `pattern` and `default`. */
  limits: Record<string, unknown>;
}

export const ANY_FORM: Form = { words: [], properties: new Map(), required: [], limits: {} };

export function isJsonTable(value: unknown): value is Record<string, unknown> {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

export function jsonTypeOf(value: unknown): JsonType {
  if (value === null) return 'null';
  if (Array.isArray(value)) return 'array';
  if (Number.isInteger(value)) return 'integer';
  return JSON_TYPES.find((type) => type === typeof value) ?? 'object';
}

export function fitsType(type: JsonType | undefined, wanted: JsonType | undefined): boolean {
  return wanted === undefined || type === wanted || (type === 'integer' && wanted === 'number');
}

/** The form of a value that has both forms, as `allOf` means. Undefined if no value can. */
export function bothForms(a: Form, b: Form): Form | undefined {
  if (!fitsType(a.type, b.type) && !fitsType(b.type, a.type)) return undefined;
  const both = (x: unknown, y: unknown): unknown => (x === undefined || y === undefined ? (x ?? y) : { allOf: [x, y] });
  const properties = new Map(a.properties);
  for (const [name, schema] of b.properties) properties.set(name, both(properties.get(name), schema));
  const values = a.values?.filter((value) => b.values?.some((other) => isDeepStrictEqual(value, other)) ?? true);
  if (values?.length === 0) return undefined;
  return {
    type: fitsType(a.type, b.type) ? a.type : b.type,
    words: [...new Set([...a.words, ...b.words])],
    values: values ?? b.values,
    properties,
    required: [...new Set([...a.required, ...b.required])],
    others: both(a.others, b.others),
    tuple: a.tuple ?? b.tuple,
    items: both(a.items, b.items),
    limits: { ...b.limits, ...a.limits },
  };
}

/** One object that has the properties of all `forms`. It says in words which of them go together. */
export function unitedForms(forms: Form[]): Form {
  const [first = ANY_FORM] = forms;
  if (forms.length <= 1) return { ...first, type: 'object' };
  const names = new Set(forms.flatMap(({ properties }) => [...properties.keys()]));
  const either = (schemas: unknown[]): unknown => {
    const distinct = [...new Set(schemas)].filter((schema) => schema !== undefined);
    return distinct.length > 1 ? { anyOf: distinct } : distinct[0];
  };
  const united: Form = {
    type: 'object',
    words: first.words.filter((line) => forms.every(({ words }) => words.includes(line))),
    properties: new Map([...names].map((name) => [name, either(forms.map(({ properties }) => properties.get(name)))])),
    required: first.required.filter((name) => forms.every(({ required }) => required.includes(name))),
    others: either(forms.map(({ others }) => others)),
    limits: {},
  };
  const choices = [...new Set(forms.map((form) => describeChoice(form, united)))];
  if (choices.length > 1) united.words.push(`Give one of these sets of keys: ${choices.join(' | ')}`);
  return united;
}

/** What sets one form of a union apart, such as `{kind: "move", to, speed?}`. */
function describeChoice({ properties, required, words }: Form, united: Form): string {
  const keys = [...new Set([...properties.keys(), ...required])].map((name) => {
    const schema = properties.get(name);
    const values = isJsonTable(schema) ? (schema.enum ?? schema.const) : undefined;
    const only = Array.isArray(values) ? (values.length === 1 ? (values[0] as unknown) : undefined) : values;
    return `${name}${required.includes(name) ? '' : '?'}${only === undefined ? '' : `: ${JSON.stringify(only)}`}`;
  });
  return [`{${keys.join(', ')}}`, ...words.filter((line) => !united.words.includes(line))].join(' ');
}

/*
 * Writes a schema in the part of JSON Schema that Anthropic, OpenAI, Gemini and llama.cpp all take, since an agent's tools
 * stay the same when its model changes. What that part cannot say is said in a description.
 */
import { isDeepStrictEqual } from 'node:util';
import { clipped } from '../../core/messages.ts';
import { someOf } from '../../core/text.ts';
import type { Form, JsonType } from './form.ts';
import { shownNames } from './property-names.ts';
import { SchemaTooComplex, type SchemaReader } from './reader.ts';

const MOST_FORMS = 1500;
const LONGEST_WORDS = 4000;
const MOST_KEYS_NAMED = 40;
/** llama.cpp makes a grammar rule for each repetition, and refuses a large count. */
const LARGEST_COUNT = 1000;

const isCount = (value: unknown): boolean =>
  typeof value === 'number' && Number.isInteger(value) && value >= 0 && value <= LARGEST_COUNT;

/** The limits that are written as schema keywords and not in the description, each with its types and a test of its value. */
const KEYWORDS: Record<string, { types: JsonType[]; holds: (value: unknown) => boolean } | undefined> = {
  minimum: { types: ['number', 'integer'], holds: Number.isFinite },
  maximum: { types: ['number', 'integer'], holds: Number.isFinite },
  minLength: { types: ['string'], holds: isCount },
  maxLength: { types: ['string'], holds: isCount },
  minItems: { types: ['array'], holds: isCount },
  maxItems: { types: ['array'], holds: isCount },
};

/** Gemini wants a type on every schema, so "any value" is spelled out. */
const ANY_ITEM = [{ type: 'string' }, { type: 'number' }, { type: 'boolean' }, { type: 'object' }];
const ANY_VALUE = [...ANY_ITEM, { type: 'array', items: { anyOf: ANY_ITEM } }];

type Schema = Record<string, unknown>;

/** A schema whose description is still in lines, so that a union can say once what its branches share. */
interface Draft {
  schema: Schema;
  words: string[];
}

/** A form that is being written, and the property that it belongs to. */
interface Enclosing {
  form: Form;
  name: string;
}

export class SchemaWriter {
  /** Whether some object was too deep to be given its properties. */
  hasCut = false;
  #written = 0;

  constructor(
    private readonly reader: SchemaReader,
    private readonly deepest: number,
  ) {}

  writeRoot(form: Form): Schema {
    const { schema, words } = this.#writeForm(form, 'the arguments', []);
    // OpenAI wants `properties` at the top even if there are none.
    return described({ ...schema, properties: schema.properties ?? {} }, words);
  }

  #write(forms: Form[], name: string, above: Enclosing[], remarks: string[] = []): Schema {
    const drafts = withEnumsJoined(forms).flatMap((form): Draft[] => {
      if (form.type) return [this.#writeForm(form, name, above, forms.length > 1)];
      return ANY_VALUE.map((schema) => ({ schema, words: [...form.words, ...limitsOf(form, true).words] }));
    });
    const shared = drafts[0]?.words.filter((line) => drafts.every(({ words }) => words.includes(line))) ?? [];
    const own = (words: string[]): string[] => words.filter((line) => !shared.includes(line));
    const written = drafts.map(({ schema, words }) => described(schema, own(words)));
    const branches = [...new Map(written.map((schema) => [JSON.stringify(schema), schema])).values()];
    const [only = { anyOf: ANY_VALUE }] = branches;
    return described(branches.length > 1 ? { anyOf: branches } : only, [...shared, ...remarks]);
  }

  #writeForm(form: Form, name: string, above: Enclosing[], isBranch = false): Draft {
    if (++this.#written > MOST_FORMS) throw new SchemaTooComplex();
    const parts = [valuesOf(form), this.#writeInside(form, name, above), limitsOf(form, isBranch)];
    return {
      schema: parts.reduce((whole: Schema, { schema }) => ({ ...whole, ...schema }), { type: form.type }),
      words: [...form.words, ...parts.flatMap(({ words }) => words)],
    };
  }

  #writeInside(form: Form, name: string, above: Enclosing[]): Draft {
    if (form.type !== 'object' && form.type !== 'array') return { schema: {}, words: [] };
    // Gemini has no references, so a cycle is written once, and then named.
    const repeated = above.find((enclosing) => hasSameInside(enclosing.form, form));
    const open = form.type === 'array' ? { items: { anyOf: ANY_VALUE } } : {};
    if (repeated)
      return { schema: open, words: [`Has the same form as the enclosing ${form.type} (${repeated.name}).`] };
    if (above.length >= this.deepest) {
      this.hasCut = true;
      const keys = someOf([...form.properties.keys()], MOST_KEYS_NAMED);
      return { schema: open, words: keys ? [`Its keys: ${keys}.`] : [] };
    }
    const enclosing = [...above, { form, name }];
    return form.type === 'array'
      ? this.#writeItems(form, name, enclosing)
      : this.#writeProperties(form, name, enclosing);
  }

  #writeItems({ tuple = [], items }: Form, name: string, above: Enclosing[]): Draft {
    const formsOf = (schema: unknown): Form[] => this.reader.formsOf(schema);
    const schemas = tuple.length > 0 && items === undefined ? tuple : [...tuple, items];
    const inOrder = tuple.map((schema) => this.#write(formsOf(schema), name, above));
    return {
      schema: { items: this.#write(schemas.flatMap(formsOf), name, above) },
      words: tuple.length > 0 ? [`Items, in order: ${JSON.stringify(inOrder)}`] : [],
    };
  }

  #writeProperties(form: Form, name: string, above: Enclosing[]): Draft {
    const properties = [...shownNames(form)].flatMap(([shown, declared]) => {
      const forms = this.reader.formsOf(form.properties.get(declared));
      if (forms.length === 0) return [];
      const remarks = shown === declared ? [] : [`Stands for ${JSON.stringify(declared)}.`];
      return { shown, declared, schema: this.#write(forms, shown, above, remarks) };
    });
    const required = properties.filter(({ declared }) => form.required.includes(declared)).map(({ shown }) => shown);
    const schema = {
      // To llama.cpp, empty `properties` mean that the object must be empty.
      ...(properties.length > 0 && { properties: Object.fromEntries(properties.map((p) => [p.shown, p.schema])) }),
      ...(required.length > 0 && { required }),
    };
    const others = form.others === undefined ? [] : this.reader.formsOf(form.others);
    if (others.length === 0) return { schema, words: [] };
    const keys = properties.length > 0 ? 'Takes other keys too' : 'Takes any keys';
    if (others.some(({ type }) => !type)) return { schema, words: [`${keys}.`] };
    return { schema, words: [`${keys}, each with: ${JSON.stringify(this.#write(others, name, above))}`] };
  }
}

/** Gemini takes an `enum` only of strings that are not empty. */
function valuesOf({ type, values }: Form): Draft {
  if (!values || type === 'null') return { schema: {}, words: [] };
  const distinct = [...new Set(values)];
  if (type === 'string' && !distinct.includes('')) return { schema: { enum: distinct }, words: [] };
  return { schema: {}, words: [`One of: ${JSON.stringify(distinct)}`] };
}

/**
 * Writes a form's limits as keywords, or else in the description. `pattern` and `format` always go in the description, since
 * providers differ in the values that they accept.
 */
function limitsOf({ type, limits }: Form, isBranch: boolean): Draft {
  const draft: Draft = { schema: {}, words: [] };
  for (const [key, value] of Object.entries(limits)) {
    if (value === undefined || value === null) continue;
    const keyword = KEYWORDS[key];
    if (keyword && type && !keyword.types.includes(type)) continue;
    if (type && (keyword?.holds(value) ?? (key === 'default' && !isBranch))) draft.schema[key] = value;
    else draft.words.push(`${key}: ${key === 'pattern' && typeof value === 'string' ? value : JSON.stringify(value)}`);
  }
  return draft;
}

/** Joins the forms that differ only in their values, such as the tags of a union, into one. */
function withEnumsJoined(forms: Form[]): Form[] {
  const groups = new Map<unknown, Form>();
  for (const form of forms) {
    const key = form.values ? JSON.stringify([form.type, form.words]) : form;
    const earlier = groups.get(key)?.values;
    groups.set(key, earlier ? { ...form, values: [...earlier, ...(form.values ?? [])] } : form);
  }
  return [...groups.values()];
}

function hasSameInside(a: Form, b: Form): boolean {
  const inside = ({ type, properties, others, tuple, items }: Form): unknown[] => [
    type,
    properties,
    others,
    tuple,
    items,
  ];
  return isDeepStrictEqual(inside(a), inside(b));
}

function described(schema: Schema, words: string[]): Schema {
  return words.length > 0 ? { ...schema, description: clipped(words.join('\n'), LONGEST_WORDS) } : schema;
}

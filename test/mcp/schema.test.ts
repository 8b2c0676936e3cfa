import fc from 'fast-check';
import { expect, test } from 'vitest';
import { mendSchema } from '../../src/mcp/schema/mend.ts';
import { hasLoneSurrogate, type JsonObject } from '../support/model-server/json.ts';
import {
  anthropicSchemaFault,
  geminiSchemaFault,
  openAiSchemaFault,
} from '../support/model-server/tool-schema-rules.ts';

const [string, integer, nothing] = [{ type: 'string' }, { type: 'integer' }, { type: 'null' }];
const anything = { anyOf: expect.arrayContaining([string, { type: 'number' }, { type: 'object' }]) };
const object = (properties: object, more: object = {}) => ({ type: 'object', properties, ...more });
const saying = (words: string) => expect.stringContaining(words);
const faultsOf = (schema: JsonObject) =>
  [anthropicSchemaFault, openAiSchemaFault, geminiSchemaFault].flatMap((faultOf) => faultOf(schema) ?? []);

function mend(declared: unknown) {
  const mended = mendSchema(declared)!;
  expect(faultsOf(mended.parameters)).toEqual([]);
  return mended;
}

test('a schema that every provider takes is not changed', () => {
  const schema = object(
    {
      path: { type: 'string', description: 'Where.', minLength: 1 },
      'dry-run': { type: 'boolean', default: false },
      modes: { type: 'array', items: { type: 'string', enum: ['a', 'b'] }, maxItems: 2 },
      limit: { anyOf: [{ type: 'integer', minimum: 1 }, nothing], description: 'How many.' },
      type: object({ items: string, nullable: string }),
    },
    { required: ['path'] },
  );
  expect(mend(schema).parameters).toEqual(schema);
});

test.for<[string, unknown, object]>([
  ['an array with no items', { type: 'array' }, { type: 'array', items: anything }],
  [
    'an array of arrays with none',
    { type: 'array', items: { type: 'array' } },
    { type: 'array', items: { type: 'array', items: anything } },
  ],
  [
    'a tuple',
    { type: 'array', items: [string, integer], additionalItems: false },
    { type: 'array', items: { anyOf: [string, integer] }, description: saying('in order') },
  ],
  [
    'prefixItems',
    { prefixItems: [integer, integer] },
    { type: 'array', items: integer, description: saying('in order') },
  ],
  ['true', true, anything],
  ['no type', { description: 'Any.' }, { ...anything, description: 'Any.' }],
  ['a type in place of a schema', 'string', string],
  ["another language's type", { type: 'Int' }, integer],
  ['an unknown type', { type: 'file' }, anything],
  [
    'a list of types',
    { type: ['array', 'null'], items: string, description: 'D.' },
    { anyOf: [{ type: 'array', items: string }, nothing], description: 'D.' },
  ],
  ['nullable', { type: 'string', nullable: true }, { anyOf: [string, nothing] }],
  [
    'a bound of draft 4',
    { type: 'integer', minimum: 0, exclusiveMinimum: true, maximum: 9, exclusiveMaximum: false },
    { type: 'integer', maximum: 9, description: 'exclusiveMinimum: 0' },
  ],
  ['required of draft 3', object({ a: { ...string, required: true } }), object({ a: string }, { required: ['a'] })],
  ['nonstandard keywords', { ...string, 'x-order': 1, id: 'a', description: null }, string],
  [
    'a pattern and a format',
    { ...string, pattern: '^\\p{L}+$', format: 'uri' },
    { ...string, description: 'format: "uri"\npattern: ^\\p{L}+$' },
  ],
  ['an enum of numbers', { enum: [60, 1440] }, { ...integer, description: 'One of: [60,1440]' }],
  ['an empty string in an enum', { ...string, enum: ['', 'a'] }, { ...string, description: 'One of: ["","a"]' }],
  ['constants', { oneOf: [{ const: 'a' }, { const: 'b' }] }, { ...string, enum: ['a', 'b'] }],
  [
    'a map',
    { type: 'object', properties: {}, additionalProperties: integer },
    { type: 'object', description: saying('each with: {"type":"integer"}') },
  ],
  ['a reference', { $ref: '#/$defs/a~1b%20c', description: 'Here.' }, { ...integer, description: 'Here.' }],
  ['a reference that has moved', { $ref: '#/components/schemas/Id' }, string],
  ['a reference to elsewhere', { $ref: 'other.json#/%' }, anything],
  ['a reference to itself', { $ref: '#/$defs/Loop' }, anything],
])('mends a property with %s', ([, declared, expected]) => {
  const schema = object({ p: declared }, { $defs: { 'a/b c': integer, Id: string, Loop: { $ref: '#/$defs/Loop' } } });
  expect(faultsOf(object({ p: declared }))).not.toEqual([]);
  expect(mend(schema).parameters).toEqual(object({ p: expected }));
});

const move = object({ kind: { const: 'move' }, to: string }, { required: ['kind', 'to'] });
const wait = object({ kind: { const: 'wait' }, ms: integer }, { required: ['kind'] });

test.for<[string, unknown, object]>([
  ['nothing', {}, object({})],
  ['true', true, object({})],
  ['no type', { properties: { a: string } }, object({ a: string })],
  ['a wrong type', { type: 'string', properties: { a: string } }, object({ a: string })],
  ['only its properties', { a: string, type: integer }, object({ a: string, type: integer })],
  ['a reference', { $ref: '#/definitions/A', definitions: { A: object({ a: string }) } }, object({ a: string })],
  [
    'allOf',
    { allOf: [object({ a: string }, { required: ['a'] }), object({ a: { minLength: 1 }, b: integer })] },
    object({ a: { ...string, minLength: 1 }, b: integer }, { required: ['a'] }),
  ],
  [
    'oneOf',
    { oneOf: [move, wait] },
    object(
      { kind: { ...string, enum: ['move', 'wait'] }, to: string, ms: integer },
      { required: ['kind'], description: saying('{kind: "move", to} | {kind: "wait", ms?}') },
    ),
  ],
  [
    'anyOf of requirements',
    object({ id: integer, name: string }, { anyOf: [{ required: ['id'] }, { required: ['name'] }] }),
    object({ id: integer, name: string }, { description: saying('{id, name?} | {id?, name}') }),
  ],
  [
    'a condition',
    object({ a: string }, JSON.parse('{"if": {}, "then": {"properties": {"b": {"type": "integer"}}}}')),
    object({ a: string, b: integer }),
  ],
  [
    'a required name with no schema',
    object({ a: string }, { required: ['a', 'a', 'b', 1] }),
    object({ a: string, b: anything }, { required: ['a', 'b'] }),
  ],
  [
    'a required name that is not allowed',
    object({ a: false }, { required: ['b'], additionalProperties: false }),
    object({}),
  ],
])('mends a schema that has at its top %s', ([, declared, expected]) => {
  expect(mend(declared).parameters).toEqual(expected);
});

test('the argument of a schema that is no object is wrapped for the model, and unwrapped for the server', () => {
  const mended = mend({ type: 'array', items: string });
  expect(mended.parameters).toEqual(object({ input: { type: 'array', items: string } }, { required: ['input'] }));
  expect(mended.restore({ input: ['a'] })).toEqual(['a']);
});

test('refused names are replaced, also in a cycle, and the server gets its own back, but not inside free-form data', () => {
  const long = 'n'.repeat(70);
  const filter = object({ $and: { type: 'array', items: { $ref: '#/$defs/Filter' } }, 'is open': { type: 'boolean' } });
  const mended = mend(
    object(
      { 'a b': integer, a_b: string, [long]: string, filter: { $ref: '#/$defs/Filter' }, data: {} },
      { required: ['a b'], $defs: { Filter: filter } },
    ),
  );
  const [spaced, , short] = Object.keys(mended.parameters.properties as object) as [string, string, string];
  expect(mended.parameters).toMatchObject({
    required: [spaced],
    properties: {
      filter: object({ _and: { items: { description: saying('same form as the enclosing object (filter)') } } }),
    },
  });
  expect(
    mended.restore({
      [spaced]: 1,
      a_b: 'x',
      [short]: 'y',
      filter: { _and: [{ _and: [{ is_open: true }] }] },
      data: { _and: 1 },
    }),
  ).toEqual({
    'a b': 1,
    a_b: 'x',
    [long]: 'y',
    filter: { $and: [{ $and: [{ 'is open': true }] }] },
    data: { _and: 1 },
  });
});

test.for<[object, unknown, unknown]>([
  [integer, '30', 30],
  [integer, '1.5', '1.5'],
  [integer, '12345678901234567890', '12345678901234567890'],
  [{ type: 'boolean' }, 'true', true],
  [{ type: 'array', items: integer }, '[1, "2"]', [1, 2]],
  [{ type: 'array', items: [string, integer] }, ['1', '2'], ['1', 2]],
  [{ type: ['string', 'integer'] }, '30', '30'],
  [{}, '30', '30'],
  [string, null, undefined],
  [{ ...string, nullable: true }, null, null],
  [{ anyOf: [string, nothing] }, null, null],
  [{ type: 'object' }, { a: null }, { a: null }],
])('for %j, a model writes %j and the server gets %j', ([schema, written, sent]) => {
  expect(mend(object({ p: schema })).restore({ p: written })).toEqual({ p: sent });
});

test('references that stand for a huge schema are written only so deep, and endless nesting is given up', () => {
  const level = (n: number) =>
    object(Object.fromEntries('abcdefgh'.split('').map((key) => [key, { $ref: `#/$defs/${n + 1}` }])));
  const mended = mend({ ...level(-1), $defs: Object.fromEntries(Array.from({ length: 20 }, (_, n) => [n, level(n)])) });
  expect([mended.isAbridged, JSON.stringify(mended.parameters)]).toEqual([true, saying('Its keys: a, b, c')]);
  expect(mendSchema(JSON.parse(`${'{"allOf":['.repeat(20_000)}{}${']}'.repeat(20_000)}`))).toBeUndefined();
});

test('any jumble of keywords becomes a schema that every provider takes', () => {
  const words = fc.constantFrom(
    'string',
    'array',
    'object',
    'null',
    '#',
    '#/$defs/a',
    '#/properties/a',
    '',
    'a b',
    '\ud800',
    '__proto__',
    true,
    false,
    null,
    1.5,
  );
  const keys =
    'type properties items prefixItems required enum const anyOf oneOf allOf $ref $defs a $b additionalProperties nullable description default minimum then __proto__';
  const { json } = fc.letrec((tie) => ({
    json: fc.dictionary(fc.constantFrom(...keys.split(' ')), tie('value'), { maxKeys: 5 }),
    value: fc.oneof({ maxDepth: 4 }, words, tie('json'), fc.array(tie('value'), { maxLength: 3 })),
  }));
  fc.assert(
    fc.property(json, json, (schema, input) => {
      const mended = mend(JSON.parse(JSON.stringify(object({ a: schema }, schema))));
      expect([mended.parameters.type, hasLoneSurrogate(mended.parameters)]).toEqual(['object', false]);
      mended.restore({ a: input });
    }),
    { numRuns: 200 },
  );
});

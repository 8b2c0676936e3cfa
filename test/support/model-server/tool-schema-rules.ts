/* What providers refuse in the schema of a tool, as their users have reported it. Each function gives the first fault. */
import { isJsonObject, subschemas, type JsonObject } from './json.ts';

type Rule = [fault: string, isBroken: (schema: JsonObject) => boolean];

const TYPES = ['string', 'number', 'integer', 'boolean', 'object', 'array', 'null'];
const typesOf = ({ type }: JsonObject) => [type ?? []].flat() as string[];
const keysOf = (value: unknown) => (isJsonObject(value) ? Object.keys(value) : []);

const DRAFT_2020: Rule[] = [
  ['the type is unknown', (schema) => typesOf(schema).some((type) => !TYPES.includes(type))],
  ["'items' is a list", ({ items }) => Array.isArray(items)],
  [
    "'required' is not a list of distinct names",
    ({ required = [] }) => !Array.isArray(required) || new Set(required).size < required.length,
  ],
  [
    'an exclusive bound is not a number',
    (schema) => [schema.exclusiveMinimum, schema.exclusiveMaximum].some((bound) => typeof bound === 'boolean'),
  ],
  ["'description' is not a string", ({ description = '' }) => typeof description !== 'string'],
  ["'$schema' names another draft", ({ $schema }) => typeof $schema === 'string' && !$schema.includes('2020-12')],
];

// github.com/anthropics/claude-code/issues/586 and 79418, github.com/aliargun/mcp-server-gemini/issues/8
const ANTHROPIC_TOP: Rule[] = [
  [
    'does not support oneOf, allOf, or anyOf at the top level',
    (schema) => ['anyOf', 'oneOf', 'allOf'].some((key) => key in schema),
  ],
  [
    "Property keys should match pattern '^[a-zA-Z0-9_.-]{1,64}$'",
    ({ properties }) => keysOf(properties).some((key) => !/^[\w.-]{1,64}$/.test(key)),
  ],
];

// github.com/spacelift-io/spacectl/issues/402, github.com/langfuse/langfuse/issues/14770
const OPENAI_TOP: Rule[] = [
  [
    'there is a combination at the top level',
    (schema) => ['anyOf', 'oneOf', 'allOf', 'enum', 'not'].some((key) => key in schema),
  ],
];
const OPENAI: Rule[] = [
  ['array schema missing items', (schema) => typesOf(schema).includes('array') && !('items' in schema)],
  ["the pattern is not a 'regex'", ({ pattern }) => typeof pattern === 'string' && /\\p\{/i.test(pattern)],
];

// github.com/google-gemini/gemini-cli/issues/3178, github.com/n8n-io/n8n/issues/15553, github.com/promptfoo/promptfoo/issues/6902
const GEMINI_KEYWORDS =
  'type description properties required items enum anyOf default format minimum maximum minLength maxLength minItems maxItems';
const GEMINI: Rule[] = [
  ['Unknown name', (schema) => Object.keys(schema).some((key) => !GEMINI_KEYWORDS.split(' ').includes(key))],
  ['a schema needs one type', ({ type, anyOf }) => typeof type !== 'string' && !anyOf],
  [
    'a schema is not an object',
    ({ items = {}, properties }) => [items, ...Object.values(properties ?? {})].some((inner) => !isJsonObject(inner)),
  ],
  [
    'enum is only for strings that are not empty',
    (schema) => [schema.enum ?? []].flat().some((value) => typeof value !== 'string' || !value),
  ],
  ["only 'enum' and 'date-time' are supported", ({ format = 'enum' }) => format !== 'enum' && format !== 'date-time'],
  [
    'a required property is not defined',
    ({ required, properties }) => [required ?? []].flat().some((name) => !keysOf(properties).includes(name as string)),
  ],
];

function faultOf(schema: JsonObject, top: Rule[], everywhere: Rule[]): string | undefined {
  const atTop = top.find(([, isBroken]) => isBroken(schema));
  const all = subschemas(schema);
  return (atTop ?? everywhere.find(([, isBroken]) => all.some(isBroken)))?.[0];
}

export const anthropicSchemaFault = (schema: JsonObject) => faultOf(schema, ANTHROPIC_TOP, DRAFT_2020);
export const openAiSchemaFault = (schema: JsonObject) => faultOf(schema, OPENAI_TOP, [...DRAFT_2020, ...OPENAI]);
/** The rules of Gemini's own API. Its OpenAI endpoint may let more through, so the strict server does not apply them. */
export const geminiSchemaFault = (schema: JsonObject) => faultOf(schema, OPENAI_TOP, GEMINI);

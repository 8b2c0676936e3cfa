/* Turns arguments as a model wrote them into the tool's own, before anything checks, approves or runs the call. */
import { isDeepStrictEqual } from 'node:util';
import * as z from 'zod';
import { parseJson } from '../../core/json.ts';
import { plainPath } from '../../core/written-path.ts';
import { converted, isAbsent, simplified, type ValueSchema } from './values.ts';

export type Arguments = Record<string, unknown>;

/** The other ways in which models call a tool, mostly as other harnesses have taught them. */
export interface ToolDialect {
  /** Other names for each argument, parted by spaces. Case and separators never matter. */
  names?: Record<string, string>;
  /** Other words for each choice of an argument that has a fixed set. */
  choices?: Record<string, string>;
  /** Arguments that the tool lacks, with their types. `reword` must replace them, or they count as unknown. */
  foreign?: Record<string, ValueSchema>;
  reword?(input: Arguments): Arguments;
  /** Unknown arguments without which a call still does what was meant. */
  needless?: string[];
}

export interface Understood {
  input: unknown;
  /** The arguments that mean nothing to the tool. */
  unknown: string[];
}

/** Keys under which some models nest all the arguments. */
const WRAPPERS = ['arguments', 'args', 'input', 'parameters', 'params'];
const PATHS = ['path', 'plan', 'file', 'workdir'];
/** Arguments for which an empty string counts as left out, since some models fill in every argument. */
const NAMES = [...PATHS, 'host', 'shell', 'role', 'model', 'session', 'agent', 'title', 'url', 'glob'];

const objectSchema = z.record(z.string(), z.unknown());

export function understand(raw: unknown, own: Record<string, ValueSchema>, dialect: ToolDialect = {}): Understood {
  const written = unwrapped(raw);
  if (!written) return { input: raw, unknown: [] };
  const schemas = new Map(Object.entries({ ...dialect.foreign, ...own }));
  const meant = meanings({ ...Object.fromEntries([...schemas.keys()].map((name) => [name, ''])), ...dialect.names });
  const choices = meanings(dialect.choices ?? {});

  const input: Arguments = {};
  const unknown: string[] = [];
  // An argument's own name goes first, so that it wins over another name for it.
  const entries = Object.entries(written).sort(([a], [b]) => Number(schemas.has(b)) - Number(schemas.has(a)));
  for (const [key, given] of entries) {
    const name = meant.get(simplified(key)) ?? key;
    const schema = schemas.get(name);
    if (isAbsent(given, schema) || (schema && given === '' && NAMES.includes(name))) continue;
    const choice = schema?.enum && typeof given === 'string' ? choices.get(simplified(given)) : undefined;
    const typed = schema && converted(choice ?? given, schema);
    const value = PATHS.includes(name) && typeof typed === 'string' ? plainPath(typed) : typed;
    if (schema && !(name in input)) input[name] = value;
    else if (!schema || !isDeepStrictEqual(input[name], value)) unknown.push(key);
  }

  const reworded = Object.entries(dialect.reword?.(input) ?? input).filter(([, value]) => value !== undefined);
  const isOwn = ([name]: [string, unknown]): boolean => Object.hasOwn(own, name);
  return {
    input: Object.fromEntries(reworded.filter(isOwn)),
    unknown: [...unknown, ...reworded.filter((entry) => !isOwn(entry)).map(([name]) => name)],
  };
}

/** The arguments as an object, also if they were encoded as JSON twice, or nested under one key. */
function unwrapped(raw: unknown): Arguments | undefined {
  const asObject = (value: unknown): Arguments | undefined =>
    typeof value === 'string' ? parseJson(value, objectSchema) : objectSchema.safeParse(value).data;
  const outer = asObject(raw);
  const [only, ...others] = Object.entries(outer ?? {});
  return (only && others.length === 0 && WRAPPERS.includes(only[0]) && asObject(only[1])) || outer;
}

/** Maps each word of a table, simplified, to the key of its row. */
function meanings(table: Record<string, string>): Map<string, string> {
  return new Map(
    Object.entries(table).flatMap(([name, others]) =>
      [name, ...others.split(' ').filter(Boolean)].map((word) => [simplified(word), name] as const),
    ),
  );
}

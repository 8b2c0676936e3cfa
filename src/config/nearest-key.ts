import { distance } from 'fastest-levenshtein';
import * as z from 'zod';
import { configSchema } from './schema.ts';
import type { Path } from './tables.ts';

type Shape = z.core.JSONSchema.JSONSchema;

/** The valid key that an unknown one was most likely meant to be: a neighbour that is spelt alike, or its namesake in another table. */
export function nearestKey(path: Path): string {
  const root = z.toJSONSchema(configSchema, { io: 'input' });
  const [table, typed] = [path.slice(0, -1).map(String), String(path.at(-1))];
  const keysOf = (at: string[]): string[] => Object.keys(at.reduce(inside, root).properties ?? {});
  const tables = [table, [], ...keysOf([]).map((name) => [name])];
  const candidates = tables.flatMap((at, index) =>
    keysOf(at).map((key) => ({
      name: [...at, key].join('.'),
      // One that only lacks an ending, such as `_seconds`, is near.
      cost: (key.startsWith(typed) ? 1 : distance(typed, key)) + (index > 0 ? 2 : 0),
    })),
  );
  return candidates.reduce((best, candidate) => (candidate.cost < best.cost ? candidate : best)).name;
}

function inside({ properties, items, additionalProperties }: Shape, key: string): Shape {
  const inner = properties?.[key] ?? items ?? additionalProperties;
  return typeof inner === 'object' && !Array.isArray(inner) ? inner : {};
}

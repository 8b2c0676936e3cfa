import { distance } from 'fastest-levenshtein';
import * as z from 'zod';
import { configSchema } from './schema.ts';
import type { Path } from './toml-tables.ts';

type Shape = z.core.JSONSchema.JSONSchema;

/** The setting that an unknown key most likely meant: a similar key in the same table, or the same key in another table. */
export function nearestKey(path: Path): string {
  const root = z.toJSONSchema(configSchema, { io: 'input' });
  const [table, typed] = [path.slice(0, -1).map(String), String(path.at(-1))];
  const keysOf = (at: string[]): string[] => Object.keys(at.reduce(shapeOfKey, root).properties ?? {});
  const tables = [table, [], ...keysOf([]).map((name) => [name])];
  const candidates = tables.flatMap((at, index) =>
    keysOf(at).map((key) => ({
      name: [...at, key].join('.'),
      // A key that was typed without its ending, such as `_seconds`, counts as close.
      cost: (key.startsWith(typed) ? 1 : distance(typed, key)) + (index > 0 ? 2 : 0),
    })),
  );
  return candidates.reduce((best, candidate) => (candidate.cost < best.cost ? candidate : best)).name;
}

function shapeOfKey({ properties, items, additionalProperties }: Shape, key: string): Shape {
  const inner = properties?.[key] ?? items ?? additionalProperties;
  return typeof inner === 'object' && !Array.isArray(inner) ? inner : {};
}

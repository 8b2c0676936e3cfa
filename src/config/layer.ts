import { readFileSync } from 'node:fs';
import { parse, TomlError } from 'smol-toml';
import type * as z from 'zod';
import { errnoOf, messageOf, MycoError } from '../core/errors.ts';
import { configSchema } from './schema.ts';

/** The settings of one file: known to be valid, and with no defaults filled in. */
export type Layer = z.input<typeof configSchema>;

type Table = Record<PropertyKey, unknown>;

/** An unknown key is only a warning, so that one config can serve several versions of myco. */
export function readLayer(file: string, warn: (message: string) => void): Layer {
  const table = readTable(file);
  for (const issue of configSchema.safeParse(table).error?.issues ?? []) {
    if (issue.code !== 'unrecognized_keys') {
      throw new MycoError('ConfigInvalid', `${file}: ${issue.path.join('.')}: ${issue.message}`);
    }
    const owner = issue.path.reduce((parent: Table, key) => parent[key] as Table, table);
    for (const key of issue.keys) {
      warn(`${file}: "${[...issue.path, key].join('.')}" is not a setting that myco knows, so it is ignored.`);
      delete owner[key];
    }
  }
  return table;
}

/** Tables merge key by key; any other value replaces the one below it. */
export function overlay(below: Table, above: Table): Table {
  const merged = Object.entries(above).map(([key, value]): [string, unknown] => {
    const under = below[key];
    return [key, isTable(under) && isTable(value) ? overlay(under, value) : (value ?? under)];
  });
  return { ...below, ...Object.fromEntries(merged) };
}

function isTable(value: unknown): value is Table {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

function readTable(file: string): Table {
  try {
    return parse(new TextDecoder().decode(readFileSync(file)));
  } catch (error) {
    if (['ENOENT', 'ENOTDIR'].includes(errnoOf(error) ?? '')) return {};
    // The parser's message goes on to quote the file, which may hold something private.
    const place = error instanceof TomlError ? `${file}:${error.line}` : file;
    throw new MycoError('ConfigInvalid', `${place}: ${messageOf(error).split('\n')[0]}`);
  }
}

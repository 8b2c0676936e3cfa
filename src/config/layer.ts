import { readFileSync, statSync } from 'node:fs';
import { parse, TomlError } from 'smol-toml';
import type * as z from 'zod';
import { errnoOf, messageOf, MycoError, orElse } from '../core/errors.ts';
import { nearestKey } from './nearest-key.ts';
import { configSchema } from './schema.ts';
import { isTable, removeAt, valueAt, type Path, type Table } from './tables.ts';

/** Settings that are known to be valid, with no defaults filled in. */
export type Layer = z.input<typeof configSchema>;

/** A layer, and where it came from. */
export interface Source {
  layer: Layer;
  /** Such as `FILE:LINE`. */
  placeOf: (path: Path) => string;
}

/** A later layer adds to these lists, so that a project cannot take away what the user has asked for. */
const ADDITIVE = /^(approvals\.ask|orchestrate\.protect|search\.ignore|hooks\.\w+)$/;

/** An unknown key is only a warning, so that one config can serve several versions of myco. */
export function readSource(file: string, warn: (message: string) => void): Source {
  const toml = readConfigFile(file);
  const table = parseTable(file, toml);
  const placeOf = (path: Path): string => `${file}:${lineOf(toml, path)}`;
  const issues = configSchema.safeParse(table).error?.issues ?? [];
  const unknown = issues.flatMap((issue) =>
    issue.code === 'unrecognized_keys' ? issue.keys.map((key) => [...issue.path, key]) : [],
  );
  const slips = unknown.map(
    (path) =>
      `${placeOf(path)}: "${path.join('.')}" is not a setting, so it is ignored. Did you mean "${nearestKey(path)}"?`,
  );
  for (const path of unknown) removeAt(table, path);
  const [fault] = configSchema.safeParse(table).error?.issues ?? [];
  if (fault) {
    const message = `${placeOf(fault.path)}: ${fault.path.join('.')}: ${fault.message}`;
    throw new MycoError('ConfigInvalid', [message, ...slips].join('\n'));
  }
  for (const slip of slips) warn(slip);
  return { layer: table, placeOf };
}

/** Empty if there is no such file. */
export function readConfigFile(file: string): string {
  try {
    // A cloned repository can link it to a device, which would never end.
    if (!statSync(file).isFile()) throw new Error('it is not a regular file.');
    return new TextDecoder().decode(readFileSync(file));
  } catch (error) {
    if (['ENOENT', 'ENOTDIR'].includes(errnoOf(error) ?? '')) return '';
    throw new MycoError('ConfigInvalid', `${file}: ${messageOf(error)}`);
  }
}

export function isAdditive(path: Path): boolean {
  return ADDITIVE.test(path.join('.'));
}

/** A server is replaced whole, since half of one and half of another is neither. */
export function isAtom(path: Path): boolean {
  return path.length === 2 && path[0] === 'mcp';
}

/** Tables merge key by key; most other values replace the one below. */
export function overlay(below: Table, above: Table, at: Path = []): Table {
  const merged = Object.entries(above).map(([key, value]): [string, unknown] => {
    const [under, path] = [below[key], [...at, key]];
    if (Array.isArray(under) && isAdditive(path)) return [key, under.concat(value ?? [])];
    return [key, isTable(under) && isTable(value) && !isAtom(path) ? overlay(under, value, path) : (value ?? under)];
  });
  return { ...below, ...Object.fromEntries(merged) };
}

function parseTable(file: string, toml: string): Table {
  try {
    return parse(toml);
  } catch (error) {
    // The parser's message goes on to quote the file, which may hold something private.
    const place = error instanceof TomlError ? `${file}:${error.line}` : file;
    throw new MycoError('ConfigInvalid', `${place}: ${messageOf(error).split('\n')[0]}`);
  }
}

/** The parser keeps no places, so this finds the shortest start of the file that has the key, or else the table around it. */
function lineOf(toml: string, path: Path): number {
  const lines = toml.split('\n');
  let start = 1;
  for (let count = 1; count <= lines.length; count++) {
    const table = orElse(undefined, () => parse(`${lines.slice(0, count).join('\n')}\n`));
    if (table && valueAt(table, path) !== undefined) return start;
    if (table) start = count + 1;
  }
  return lineOf(toml, path.slice(0, -1));
}

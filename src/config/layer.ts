/* Reads a config file as one layer of settings, and merges layers. */
import { parse, TomlError } from 'smol-toml';
import type * as z from 'zod';
import { decodeText } from '../core/encoding.ts';
import { MycoError, type Warn } from '../core/errors.ts';
import { ANYWHERE, catchUnreadable, readProjectFile } from '../core/project-file.ts';
import { keyLines } from './key-line-numbers.ts';
import { nearestKey } from './nearest-key.ts';
import { configSchema } from './schema.ts';
import { isTable, removeAt, type Path, type TomlTable } from './toml-tables.ts';

/** Settings that are known to be valid, with no defaults filled in. */
export type Layer = z.input<typeof configSchema>;

/** A layer, and where it came from. */
export interface ConfigSource {
  layer: Layer;
  /** Where a setting was given, such as `FILE:LINE`. */
  originOf: (path: Path) => string;
}

/** A later layer adds to these lists, so that a project cannot take away what the user has asked for. */
const ADDITIVE = /^(approvals\.(ask|denied_commands)|orchestrate\.protect|search\.ignore|hooks\.\w+)$/;

const LARGEST_CONFIG_BYTES = 256 * 1024;
const MOST_UNKNOWN_KEYS_NAMED = 20;

/** Reads and validates a config file. An unknown key is only a warning, so that one config can serve several versions of myco. */
export function readSource(file: string, root: string, warn: Warn): ConfigSource {
  const toml = readConfigFile(file, root, warn);
  const table = parseTable(file, toml);
  let lineOf: ((path: Path) => number) | undefined;
  const originOf = (path: Path): string => `${file}:${(lineOf ??= keyLines(toml))(path)}`;
  const issues = configSchema.safeParse(table).error?.issues ?? [];
  const unknown = issues.flatMap((issue) =>
    issue.code === 'unrecognized_keys' ? issue.keys.map((key) => [...issue.path, key]) : [],
  );
  const describe = (path: Path): string =>
    `${originOf(path)}: "${path.join('.')}" is not a setting, so it is ignored. Did you mean "${nearestKey(path)}"?`;
  const warnings = unknown.slice(0, MOST_UNKNOWN_KEYS_NAMED).map(describe);
  const unnamed = unknown.length - warnings.length;
  if (unnamed > 0) warnings.push(`${file}: ${unnamed} more unknown keys are ignored.`);
  for (const path of unknown) removeAt(table, path);
  const [fault] = configSchema.safeParse(table).error?.issues ?? [];
  if (fault) {
    const message = `${originOf(fault.path)}: ${fault.path.join('.')}: ${fault.message}`;
    throw new MycoError('ConfigInvalid', [message, ...warnings].join('\n'));
  }
  for (const warning of warnings) warn(warning);
  return { layer: table, originOf };
}

/** A config file's text, or '' if it is missing. An unreadable file is a warning if it is the project's, and an error if the user's. */
export function readConfigFile(file: string, root: string, warn: Warn): string {
  const refuse = (reason: string): void => {
    if (root === ANYWHERE) throw new MycoError('ConfigInvalid', `${file}: ${reason}.`);
    warn(`${file} is ignored: ${reason}.`);
  };
  const bytes = catchUnreadable(() => readProjectFile(file, { root, maxBytes: LARGEST_CONFIG_BYTES }), refuse);
  return bytes ? decodeText(bytes) : '';
}

export function isAdditive(path: Path): boolean {
  return ADDITIVE.test(path.join('.'));
}

/** Whether a later layer replaces this table whole. An MCP server is never merged, since a mix of two would not work. */
export function isReplacedWhole(path: Path): boolean {
  return path.length === 2 && path[0] === 'mcp';
}

/** Merges the layer `above` onto `below`. Tables merge key by key, and most other values are replaced. */
export function overlay(below: TomlTable, above: TomlTable, at: Path = []): TomlTable {
  const merged = Object.entries(above).map(([key, value]): [string, unknown] => {
    const [under, path] = [below[key], [...at, key]];
    if (Array.isArray(under) && isAdditive(path)) return [key, under.concat(value ?? [])];
    if (isTable(under) && isTable(value) && !isReplacedWhole(path)) return [key, overlay(under, value, path)];
    return [key, value ?? under];
  });
  return { ...below, ...Object.fromEntries(merged) };
}

function parseTable(file: string, toml: string): TomlTable {
  try {
    return parse(toml);
  } catch (error) {
    if (!(error instanceof TomlError)) throw error;
    // The parser's message goes on to quote the file, which may hold something private.
    throw new MycoError('ConfigInvalid', `${file}:${error.line}: ${error.message.split('\n')[0]}`);
  }
}

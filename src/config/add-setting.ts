import { lstatSync, mkdirSync, readFileSync, realpathSync } from 'node:fs';
import { dirname } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { parse, stringify, TomlError } from 'smol-toml';
import { writeAtomically } from '../core/atomic-write.ts';
import { MycoError } from '../core/errors.ts';
import { overlay } from './layer.ts';
import type { TomlTable } from './toml-tables.ts';

export interface NewSetting {
  table?: string;
  key: string;
  value: string;
}

/** Adds one setting to a config file, and leaves every byte that is there as it is. Throws if that cannot be done. */
export function addSetting(file: string, setting: NewSetting): void {
  const exists = lstatSync(file, { throwIfNoEntry: false }) !== undefined;
  const before = exists ? readFileSync(file) : Buffer.alloc(0);
  const toml = before.toString();
  const after = Buffer.from(toml).equals(before) ? withSetting(toml, setting) : undefined;
  if (after === undefined) throw new MycoError('ConfigInvalid', `A line cannot safely be added to ${file}.`);
  mkdirSync(dirname(file), { recursive: true, mode: 0o700 });
  writeAtomically(exists ? realpathSync(file) : file, Buffer.from(after));
}

/** Tries each place where the line could go, and takes the first at which it changes nothing else. */
function withSetting(toml: string, { table, key, value }: NewSetting): string | undefined {
  const mark = toml.startsWith('\uFEFF') ? '\uFEFF' : '';
  const body = toml.slice(mark.length);
  const newline = body.includes('\r\n') ? '\r\n' : '\n';
  const line = stringify({ [key]: value }).trim() + newline;
  const lines = body.split(/(?<=\n)/);
  const ended = (text: string): string => (text === '' || text.endsWith('\n') ? text : text + newline);
  const belowHeaders = lines.flatMap((each, at) =>
    table && each.includes(table) ? ended(lines.slice(0, at + 1).join('')) + line + lines.slice(at + 1).join('') : [],
  );
  const candidates = table
    ? [...belowHeaders, `${ended(body)}[${table}]${newline}${line}`, `${table}.${line}${body}`]
    : [line + body];
  const wanted = overlay(tableOf(body) ?? {}, table ? { [table]: { [key]: value } } : { [key]: value });
  const found = candidates.find((candidate) => isDeepStrictEqual(tableOf(candidate), wanted));
  return found && mark + found;
}

function tableOf(toml: string): TomlTable | undefined {
  try {
    // The clone has ordinary prototypes, unlike the parser's tables, so `isDeepStrictEqual` can compare it with a plain object.
    return structuredClone(parse(toml));
  } catch (error) {
    if (error instanceof TomlError) return undefined;
    throw error;
  }
}

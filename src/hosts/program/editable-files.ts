/* Reads files for the editor, and refuses those that it must not change. */
import { createHash } from 'node:crypto';
import { readFileSync, statSync } from 'node:fs';
import { dirname } from 'node:path';
import { isBinary } from '../../core/encoding.ts';
import { toolFailure, type MycoError } from '../../core/errors.ts';
import { didYouMeanOnDisk } from '../../core/nearest-path.ts';

const MAX_FILE_BYTES = 16 * 1024 * 1024;

/** Undefined if there is no such file. */
export function readEditable(path: string): Buffer | undefined {
  const stats = statSync(path, { throwIfNoEntry: false });
  if (!stats) return undefined;
  if (!stats.isFile()) throw toolFailure(`${path} is not a regular file.`);
  if (stats.size > MAX_FILE_BYTES) throw toolFailure(`${path} is over 16 MB. Use bash to read or change part of it.`);
  return readFileSync(path);
}

export function fileStamp(bytes: Buffer): string {
  return createHash('sha256').update(bytes).digest('base64url').slice(0, 22);
}

export function missingFile(path: string, folder = dirname(path), otherwise = ''): MycoError {
  return toolFailure(`${path} does not exist.${didYouMeanOnDisk(path, folder) || otherwise}`);
}

export function refuseBinary(path: string, bytes: Buffer): void {
  if (isBinary(bytes)) throw toolFailure(`${path} is binary or UTF-16 (${bytes.length} bytes). Use bash.`);
}

/** Whether a file has changed since the agent saw it. `stamp` is the hash that the file had then. */
export function isStale(bytes: Buffer | undefined, stamp: string | undefined): boolean {
  return Boolean(bytes && stamp && fileStamp(bytes) !== stamp);
}

export function refuseIfStale(path: string, bytes: Buffer | undefined, stamp: string | undefined): void {
  if (isStale(bytes, stamp))
    throw toolFailure(`${path} has changed since you last saw it. View it again, not with bash, then redo the edit.`);
}

/*
 * Safe reading of every file that myco reads without being asked. A path in a cloned repository could be a link to a private
 * key, a link to a device that never ends, or a huge file.
 */
import { closeSync, constants, openSync, readdirSync, readSync, realpathSync, statSync } from 'node:fs';
import { dirname } from 'node:path';
import { finishedLength } from './cuts.ts';
import { errnoOf, messageOf, orElse } from './errors.ts';
import { isUnder } from './paths.ts';

/** The `root` for the user's own files, whose links may lead anywhere. */
export const ANYWHERE = '/';

export interface ReadLimits {
  /** The file must be in this folder once every link on its path is followed. */
  root: string;
  maxBytes: number;
  /** Whether a larger file is cut to `maxBytes`. By default it is refused. */
  cut?: boolean;
}

/** Throws an `UnreadableFile` if a model may not be shown what is at `path`. */
export type CheckReadable = (path: string) => void;

/** A file that may not or cannot be read. The message gives only the cause, as in "it is not a regular file". */
export class UnreadableFile extends Error {}

/** The bytes of a file, or undefined if it is missing. Throws `UnreadableFile` if it may not or cannot be read. */
export function readProjectFile(path: string, { root, maxBytes, cut }: ReadLimits): Buffer | undefined {
  return ifPresent(path, (real) => {
    requireInside(real, root);
    if (root !== ANYWHERE && holdsSecrets(real) && !holdsSecrets(path))
      throw new UnreadableFile(`it leads to ${real}, which may hold secrets`);
    const stats = statSync(real);
    if (!stats.isFile()) throw new UnreadableFile('it is not a regular file');
    if (stats.size > maxBytes && !cut) throw new UnreadableFile(`it is over ${sizeInWords(maxBytes)}`);
    // The flags keep a link or a FIFO that has just replaced the file from being followed or waited for.
    const descriptor = openSync(real, constants.O_RDONLY | constants.O_NOFOLLOW | constants.O_NONBLOCK);
    try {
      const room = Buffer.alloc(Math.min(stats.size, maxBytes));
      const bytes = room.subarray(0, readSync(descriptor, room));
      return stats.size > maxBytes ? bytes.subarray(0, finishedLength(bytes)) : bytes;
    } finally {
      closeSync(descriptor);
    }
  });
}

/** `readProjectFile` for a file that must be there: a missing one is an `UnreadableFile` too. */
export function readRequiredFile(path: string, limits: ReadLimits): Buffer {
  const bytes = readProjectFile(path, limits);
  if (!bytes) throw new UnreadableFile('there is no such file');
  return bytes;
}

/** Whether a path in a checkout may hold the user's secrets: git's own files, and `.env` files. */
export function holdsSecrets(path: string): boolean {
  return /(^|\/)(\.git\/|\.env(\.(?!example$|sample$|template$)[^/]*)?$)/.test(path);
}

/** Returns the result of `read`. If `read` throws `UnreadableFile`, passes the reason to `onUnreadable` and returns undefined. */
export function catchUnreadable<T>(read: () => T, onUnreadable?: (reason: string) => void): T | undefined {
  try {
    return read();
  } catch (error) {
    if (!(error instanceof UnreadableFile)) throw error;
    onUnreadable?.(error.message);
    return undefined;
  }
}

/** The text of an optional file. Undefined if the file is missing or may not be read. */
export function textIfReadable(path: string, limits: ReadLimits): string | undefined {
  return catchUnreadable(() => readProjectFile(path, limits))?.toString();
}

/** The sorted names in a folder. Empty if `path` is no folder. Throws `UnreadableFile` as `readProjectFile` does. */
export function listProjectFolder(path: string, root: string): string[] {
  const names = ifPresent(path, (real) => {
    if (!statSync(real).isDirectory()) return [];
    requireInside(real, root);
    return readdirSync(real).sort();
  });
  return names ?? [];
}

/**
 * The `root` for a path that the user gave. It is the project if the path passes through it, since a project's links are not trusted.
 */
export function rootFor(path: string, project: string): string {
  const real = realOrSame(path);
  if (isUnder(real, realOrSame(project))) return project;
  return dirname(path) === path ? ANYWHERE : rootFor(dirname(path), project);
}

function ifPresent<T>(path: string, read: (real: string) => T): T | undefined {
  if (path.includes('\0')) return undefined;
  try {
    return read(realpathSync.native(path));
  } catch (error) {
    const errno = errnoOf(error);
    if (errno === 'ENOENT' || errno === 'ENOTDIR') return undefined;
    throw errno ? new UnreadableFile(messageOf(error)) : error;
  }
}

function requireInside(real: string, root: string): void {
  if (!isUnder(real, realpathSync.native(root))) throw new UnreadableFile(`it leads out of ${root}, to ${real}`);
}

function sizeInWords(bytes: number): string {
  return bytes >= 1024 * 1024 ? `${bytes / 1024 / 1024} MB` : `${bytes / 1024} kB`;
}

function realOrSame(path: string): string {
  return orElse(path, () => realpathSync.native(path));
}

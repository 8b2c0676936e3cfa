import { lstatSync, mkdirSync } from 'node:fs';
import { userInfo } from 'node:os';
import { MycoError } from './errors.ts';

/**
 * The path of the user's folder for sockets. It ignores `$TMPDIR`, since socket paths must be short, and a sandbox can
 * hide the folder only if all processes agree on its path.
 */
export function runtimeFolderPath(): string {
  return `/tmp/myco-${process.getuid?.() ?? userInfo().uid}`;
}

/** A folder for sockets and compiled code, which no other user can enter. */
export function runtimeFolder(): string {
  const folder = runtimeFolderPath();
  mkdirSync(folder, { recursive: true, mode: 0o700 });
  const stats = lstatSync(folder);
  if (stats.isDirectory() && stats.uid === process.getuid?.() && (stats.mode & 0o077) === 0) return folder;
  throw new MycoError('PermissionDenied', `${folder} is not a folder that only you can enter.`, {
    hint: 'Remove it. myco makes it again.',
  });
}

/*
 * Links and copies the user's tool caches into myco's cache folder. This code runs outside the sandbox, in a folder that
 * confined commands can change, so it never writes through a link or over a file.
 */
import {
  constants,
  copyFileSync,
  existsSync,
  lstatSync,
  mkdirSync,
  readdirSync,
  symlinkSync,
  unlinkSync,
} from 'node:fs';
import { join } from 'node:path';
import picomatch from 'picomatch';
import { orElse } from '../../core/errors.ts';

/** Links whatever matches `glob` in the folder `from` to the same place in `to`. Returns the paths that matched. */
export function linkMatches(from: string, to: string, glob: string): string[] {
  const [first = '', ...rest] = glob.split('/');
  const matches = picomatch(first);
  const names = namesIn(from).filter((name) => name === first || matches(name));
  if (!makeRealFolder(to, names.length > 0)) return [];
  removeDeadLinks(to);
  return names.flatMap((name) => {
    const [source, link] = [join(from, name), join(to, name)];
    if (rest.length > 0) return linkMatches(source, link, rest.join('/'));
    if (!existsSync(link)) orElse(undefined, () => symlinkSync(source, link));
    return [source];
  });
}

export function copyIfMissing(from: string, to: string, name: string): void {
  if (!existsSync(join(from, name)) || !makeRealFolder(to, true)) return;
  orElse(undefined, () => copyFileSync(join(from, name), join(to, name), constants.COPYFILE_EXCL));
}

export function namesIn(folder: string): string[] {
  return orElse([], () => readdirSync(folder));
}

/** Whether `path` is now a folder, and not a link to one. */
function makeRealFolder(path: string, isNeeded: boolean): boolean {
  if (isNeeded) orElse(undefined, () => mkdirSync(path, { mode: 0o700 }));
  return orElse(false, () => lstatSync(path).isDirectory());
}

/** After the user clears a cache, the dead link to it would keep the tool from making a folder of that name. */
function removeDeadLinks(folder: string): void {
  for (const entry of orElse([], () => readdirSync(folder, { withFileTypes: true }))) {
    const path = join(folder, entry.name);
    if (entry.isSymbolicLink() && !existsSync(path)) orElse(undefined, () => unlinkSync(path));
  }
}

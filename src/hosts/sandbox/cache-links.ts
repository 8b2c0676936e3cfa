/*
 * Links and copies the user's tool caches into myco's cache folder. This code runs outside the sandbox, in a folder that
 * confined commands can change, so it never writes through a link or over a file.
 */
import fs from 'node:fs';
import { join } from 'node:path';
import picomatch from 'picomatch';
import { orElse } from '../../core/errors.ts';
import { getOrCreate } from '../../core/maps.ts';

const matchers = new Map<string, picomatch.Matcher>();

/** Links whatever matches `glob` in the folder `from` to the same place in `to`. Returns the paths that matched. */
export function linkMatches(from: string, to: string, glob: string): string[] {
  const [first = '', ...rest] = glob.split('/');
  const isWanted = (name: string): boolean => name === first || matcherOf(first)(name);
  const names = namesIn(from).filter(isWanted);
  if (!makeRealFolder(to, names.length > 0)) return [];
  const entries = orElse([], () => fs.readdirSync(to, { withFileTypes: true }));
  const present = new Set(entries.map(({ name }) => name));
  removeDeadLinks(to, entries, new Set(names));
  // Also visit folders that exist only in `to`, to remove their dead links.
  const folders = new Set([...names, ...[...present].filter(isWanted)]);
  if (rest.length > 0)
    return [...folders].flatMap((name) => linkMatches(join(from, name), join(to, name), rest.join('/')));
  return names.flatMap((name) => {
    const [source, link] = [join(from, name), join(to, name)];
    if (!present.has(name)) orElse(undefined, () => fs.symlinkSync(source, link));
    return [source];
  });
}

export function copyIfMissing(from: string, to: string, name: string): void {
  if (!fs.existsSync(join(from, name)) || !makeRealFolder(to, true)) return;
  orElse(undefined, () => fs.copyFileSync(join(from, name), join(to, name), fs.constants.COPYFILE_EXCL));
}

export function namesIn(folder: string): string[] {
  // Most folders that are asked for are missing, and an error costs ten times as much as this test.
  return fs.existsSync(folder) ? orElse([], () => fs.readdirSync(folder)) : [];
}

function matcherOf(glob: string): picomatch.Matcher {
  return getOrCreate(matchers, glob, () => picomatch(glob));
}

/** Creates the folder if `isNeeded`. Returns whether `path` is then a real folder, and not a link to one. */
function makeRealFolder(path: string, isNeeded: boolean): boolean {
  if (isNeeded && !fs.existsSync(path)) orElse(undefined, () => fs.mkdirSync(path, { mode: 0o700 }));
  return orElse(false, () => fs.lstatSync(path, { throwIfNoEntry: false })?.isDirectory() === true);
}

/** Removes links to caches that the user has cleared. A dead link would keep the tool from making a folder of that name. */
function removeDeadLinks(folder: string, entries: fs.Dirent[], living: Set<string>): void {
  for (const entry of entries) {
    if (living.has(entry.name)) continue;
    const path = join(folder, entry.name);
    if (entry.isSymbolicLink() && !fs.existsSync(path)) orElse(undefined, () => fs.unlinkSync(path));
  }
}

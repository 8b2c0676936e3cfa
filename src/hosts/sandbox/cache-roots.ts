/*
 * Sandbox rules for ~/.cache and ~/Library/Caches, where some tools write whatever XDG_CACHE_HOME says. Commands may add entries
 * there, but only read the user's entries, which can be installed programs.
 */
import fs from 'node:fs';
import { homedir } from 'node:os';
import { join, relative } from 'node:path';
import { orElse } from '../../core/errors.ts';
import { isUnder } from '../../core/paths.ts';
import { namesIn } from './cache-links.ts';
import { makeIfMissing, rulesFor, type Rule } from './rules.ts';

/** The cache roots in which confined commands really write. On Linux there are none, as a substitute folder is mounted instead. */
function writableRoots(): string[] {
  return process.platform === 'darwin' ? ['.cache', 'Library/Caches'].map((path) => join(homedir(), path)) : [];
}

/** The rules for the cache roots, except those that `isGranted` says are writable already. `caches` is myco's folder for caches. */
export function cacheRootRules(caches: string, isGranted: (path: string) => boolean): Rule[] {
  const isMac = process.platform === 'darwin';
  return (isMac ? writableRoots() : [join(homedir(), '.cache')]).flatMap((root) => {
    if (isGranted(root)) return [];
    makeIfMissing(root);
    if (!fs.existsSync(root)) return [];
    return (isMac ? openToNewEntries : replaceWithSubstitute)(fs.realpathSync.native(root), caches);
  });
}

/** The rule for a tool's folder. Links are not followed inside a writable cache root, where a command could have planted one. */
export function toolFolderRules(path: string, access: 'read' | 'write'): Rule[] {
  const root = writableRoots().find((open) => isUnder(path, open) && fs.existsSync(open));
  if (root) return [{ path: join(fs.realpathSync.native(root), relative(root, path)), access }];
  return access === 'write' ? rulesFor(access, [path]) : [];
}

function replaceWithSubstitute(root: string, caches: string): Rule[] {
  // The substitute is beside `caches`: inside it, a command could swap the folder for a link to anywhere.
  const substitute = `${caches}-home`;
  makeIfMissing(substitute);
  const entries = namesIn(root).flatMap((name): Rule[] => {
    const [path, mountPoint] = [join(root, name), join(substitute, name)];
    const [kind, kindThere] = [kindOf(path), kindOf(mountPoint)];
    // A folder can be mounted only on a folder, and a file on a file.
    if (kindThere && kindThere !== kind)
      orElse(undefined, () => (kindThere === 'folder' ? fs.rmdirSync : fs.unlinkSync)(mountPoint));
    if (kind === 'link' && kindThere !== 'link')
      orElse(undefined, () => fs.symlinkSync(fs.readlinkSync(path), mountPoint));
    return kind === 'folder' || (kind === 'file' && kindOf(mountPoint) !== 'folder') ? [{ path, access: 'read' }] : [];
  });
  return [{ path: root, access: 'replaced', substitute }, ...entries];
}

function kindOf(path: string): 'link' | 'folder' | 'file' | 'other' | undefined {
  const stats = orElse(undefined, () => fs.lstatSync(path, { throwIfNoEntry: false }));
  if (!stats) return undefined;
  return stats.isSymbolicLink() ? 'link' : stats.isDirectory() ? 'folder' : stats.isFile() ? 'file' : 'other';
}

/** Seatbelt cannot mount a substitute, so the root is writable, except for the entries older than the first confined command. */
function openToNewEntries(root: string, caches: string): Rule[] {
  const marker = `${caches}-since`;
  if (!fs.existsSync(marker)) fs.writeFileSync(marker, '', { flag: 'a' });
  const since = fs.statSync(marker).mtimeMs;
  const older = namesIn(root)
    .map((name) => join(root, name))
    .filter((path) => orElse(0, () => fs.lstatSync(path).birthtimeMs) <= since);
  return [{ path: root, access: 'write' }, ...older.map((path): Rule => ({ path, access: 'read' }))];
}

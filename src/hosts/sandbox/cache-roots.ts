import {
  existsSync,
  lstatSync,
  readlinkSync,
  realpathSync,
  rmdirSync,
  statSync,
  symlinkSync,
  unlinkSync,
  writeFileSync,
} from 'node:fs';
import { homedir } from 'node:os';
import { join, relative } from 'node:path';
import { orElse } from '../../core/errors.ts';
import { isUnder } from '../../core/paths.ts';
import { namesIn } from './cache-links.ts';
import { makeIfMissing, rulesFor, type Rule } from './rules.ts';

/*
 * Some tools write under ~/.cache or ~/Library/Caches whatever XDG_CACHE_HOME says. They may add entries there, and read but not
 * change the user's entries, which can be installs.
 */

/** The user's folders in which confined commands really write. On Linux there are none, as a stand-in is mounted instead. */
function openRoots(): string[] {
  return process.platform === 'darwin' ? ['.cache', 'Library/Caches'].map((path) => join(homedir(), path)) : [];
}

/** `caches` is myco's folder for caches. A root for which `isGranted` holds is writable already. */
export function cacheRootRules(caches: string, isGranted: (path: string) => boolean): Rule[] {
  const isMac = process.platform === 'darwin';
  return (isMac ? openRoots() : [join(homedir(), '.cache')]).flatMap((root) => {
    if (isGranted(root)) return [];
    makeIfMissing(root);
    if (!existsSync(root)) return [];
    return (isMac ? openToNewEntries : replaceWithStandIn)(realpathSync.native(root), caches);
  });
}

/** The rule for a tool's folder. In an open root a command could have planted a link, so there none is followed. */
export function toolFolderRules(path: string, access: 'read' | 'write'): Rule[] {
  const root = openRoots().find((open) => isUnder(path, open) && existsSync(open));
  if (root) return [{ path: join(realpathSync.native(root), relative(root, path)), access }];
  return access === 'write' ? rulesFor(access, [path]) : [];
}

function replaceWithStandIn(root: string, caches: string): Rule[] {
  // Beside `caches` and not in it, where a command could swap it for a link to a folder that it wants to write.
  const standIn = `${caches}-home`;
  makeIfMissing(standIn);
  const entries = namesIn(root).flatMap((name): Rule[] => {
    const [path, inStandIn] = [join(root, name), join(standIn, name)];
    const [kind, kindThere] = [kindOf(path), kindOf(inStandIn)];
    // A folder can be mounted only on a folder, and a file on a file.
    if (kindThere && kindThere !== kind)
      orElse(undefined, () => (kindThere === 'folder' ? rmdirSync : unlinkSync)(inStandIn));
    if (kind === 'link' && kindThere !== 'link') orElse(undefined, () => symlinkSync(readlinkSync(path), inStandIn));
    return kind === 'folder' || (kind === 'file' && kindOf(inStandIn) !== 'folder') ? [{ path, access: 'read' }] : [];
  });
  return [{ path: root, access: 'replaced', standIn }, ...entries];
}

function kindOf(path: string): 'link' | 'folder' | 'file' | 'other' | undefined {
  const stats = orElse(undefined, () => lstatSync(path, { throwIfNoEntry: false }));
  if (!stats) return undefined;
  return stats.isSymbolicLink() ? 'link' : stats.isDirectory() ? 'folder' : stats.isFile() ? 'file' : 'other';
}

/** Seatbelt cannot mount a stand-in. The user's entries are taken to be those older than the first confined command. */
function openToNewEntries(root: string, caches: string): Rule[] {
  const marker = `${caches}-since`;
  if (!existsSync(marker)) writeFileSync(marker, '', { flag: 'a' });
  const since = statSync(marker).mtimeMs;
  const older = namesIn(root)
    .map((name) => join(root, name))
    .filter((path) => orElse(0, () => lstatSync(path).birthtimeMs) <= since);
  return [{ path: root, access: 'write' }, ...older.map((path): Rule => ({ path, access: 'read' }))];
}

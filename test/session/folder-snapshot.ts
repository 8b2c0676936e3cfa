import {
  lstatSync,
  lutimesSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  readlinkSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { join } from 'node:path';

/* Keeps in memory what a folder held at one instant, and puts it back. Sockets are left out, since they die with their process. */

interface Item {
  kind: 'folder' | 'file' | 'link';
  mode: number;
  modified: Date;
  /** Changes whenever a file or a link does. */
  stamp: string;
  content: Buffer;
}

/** By path from the top folder, with each folder before what it holds. */
export type FolderSnapshot = ReadonlyMap<string, Item>;

/**
 * Other processes may be writing to the folder, so this reads it until two readings in a row agree. It returns `previous`
 * itself if nothing has changed since.
 */
export function takeSnapshot(folder: string, ignored: RegExp, previous: FolderSnapshot = new Map()): FolderSnapshot {
  for (let last = previous; ;) {
    const next = readFolder(folder, ignored, last);
    if (!next) continue;
    if (next.size === last.size && [...next].every(([path, item]) => last.get(path) === item)) return last;
    last = next;
  }
}

export function restoreSnapshot(folder: string, snapshot: FolderSnapshot): void {
  for (const name of readdirSync(folder)) rmSync(join(folder, name), { recursive: true });
  for (const [name, { kind, mode, modified, content }] of snapshot) {
    const path = join(folder, name);
    if (kind === 'folder') mkdirSync(path, { mode });
    else if (kind === 'link') symlinkSync(content, path);
    else writeFileSync(path, content, { mode });
    lutimesSync(path, modified, modified);
  }
}

/** Undefined if something was removed while it was being read. */
function readFolder(top: string, ignored: RegExp, known: FolderSnapshot): FolderSnapshot | undefined {
  const items = new Map<string, Item>();
  const visit = (folder: string): void => {
    for (const entry of readdirSync(`${top}/${folder}`)) {
      const name = folder + entry;
      if (ignored.test(name)) continue;
      const path = `${top}/${name}`;
      const stats = lstatSync(path);
      if (stats.isSocket() || stats.isFIFO()) continue;
      const kind = stats.isDirectory() ? 'folder' : stats.isSymbolicLink() ? 'link' : 'file';
      const stamp = kind === 'folder' ? kind : `${stats.ino} ${stats.size} ${stats.ctimeMs}`;
      const read = () =>
        kind === 'file' ? readFileSync(path) : kind === 'link' ? readlinkSync(path, 'buffer') : Buffer.alloc(0);
      const old = known.get(name);
      items.set(
        name,
        old?.stamp === stamp ? old : { kind, mode: stats.mode, modified: stats.mtime, stamp, content: read() },
      );
      if (kind === 'folder') visit(`${name}/`);
    }
  };
  try {
    visit('');
    return items;
  } catch (error) {
    if (error instanceof Error && 'code' in error && error.code === 'ENOENT') return undefined;
    throw error;
  }
}

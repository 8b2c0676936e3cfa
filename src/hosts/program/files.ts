/* Serves the file calls of the host protocol, which protocol.ts documents. */
import { createHash } from 'node:crypto';
import { constants, existsSync, lstatSync } from 'node:fs';
import * as fs from 'node:fs/promises';
import { dirname, join, relative } from 'node:path';
import { fallBackTo } from '../../core/errors.ts';
import { isUnder } from '../../core/paths.ts';
import { workingFolders } from '../process-table.ts';
import { ANYWHERE, textIfReadable } from '../../core/project-file.ts';
import type { HostApi } from '../protocol.ts';
import { remove } from './disk-space.ts';
import { realPathWithin } from './paths.ts';

const LARGEST_FILE_BYTES = 24 * 1024 * 1024;
const SKIPPED_FOLDERS = new Set(['.git', 'node_modules']);

export const readFile: HostApi['readFile'] = async ({ path }) =>
  textIfReadable(path, { root: ANYWHERE, maxBytes: LARGEST_FILE_BYTES }) ?? null;

export const changedAt: HostApi['changedAt'] = async ({ path }) =>
  lstatSync(path, { throwIfNoEntry: false })?.ctimeMs ?? null;

export const makeFolder: HostApi['makeFolder'] = async ({ path }) => {
  await fs.mkdir(path, { recursive: true, mode: 0o700 });
};

export const writeFile: HostApi['writeFile'] = async ({ path, text, append, within }) => {
  const target = realPathWithin(path, within);
  await makeFolder({ path: dirname(target) });
  await fs.writeFile(target, text, { flag: append ? 'a' : 'w' });
};

export const listFiles: HostApi['listFiles'] = async ({ folder }) => {
  const entries = await fs.readdir(folder, { recursive: true, withFileTypes: true });
  return entries.flatMap((entry) => (entry.isFile() ? relative(folder, join(entry.parentPath, entry.name)) : []));
};

export const readPiece: HostApi['readPiece'] = async ({ path, offset, length, within }) => {
  const file = await fs.open(realPathWithin(path, within), constants.O_RDONLY | constants.O_NONBLOCK);
  try {
    const { size, mode } = await file.stat();
    const { buffer, bytesRead } = await file.read(Buffer.alloc(length), 0, length, offset);
    return { bytes: buffer.toString('base64', 0, bytesRead), size, mode };
  } finally {
    await file.close();
  }
};

export const writePiece: HostApi['writePiece'] = async ({ path, offset, bytes, mode }) => {
  await makeFolder({ path: dirname(path) });
  const file = await fs.open(path, constants.O_WRONLY | constants.O_CREAT, mode | 0o600);
  try {
    const piece = Buffer.from(bytes, 'base64');
    for (let done = 0; done < piece.length;)
      done += (await file.write(piece, done, piece.length - done, offset + done)).bytesWritten;
  } finally {
    await file.close();
  }
};

export const copy: HostApi['copy'] = async ({ from, to, paths, followLinks }) => {
  const links = followLinks ? { dereference: true } : { verbatimSymlinks: true };
  const present = paths.filter((path) => existsSync(join(from, path)));
  for (const path of present) {
    // Copying onto a symbolic link, or into one, would write through it, to wherever it leads.
    realPathWithin(dirname(join(to, path)), to);
    await remove({ path: join(to, path) });
    await fs.cp(join(from, path), join(to, path), { recursive: true, ...links });
  }
  return present;
};

export const isInUse: HostApi['isInUse'] = async ({ folder }) => {
  const [real, folders] = await Promise.all([fs.realpath(folder), workingFolders()]);
  return folders?.some((cwd) => isUnder(cwd, real)) ?? true;
};

export const fingerprint: HostApi['fingerprint'] = async ({ folder, skip }) => {
  const hash = createHash('sha256');
  const visit = async (path: string): Promise<void> => {
    // Other tasks work in the same folder, so an entry may be gone by the time it is read.
    const stats = skip.includes(path) ? undefined : await fs.lstat(path).catch(fallBackTo(undefined));
    if (!stats) return;
    hash.update(stats.isDirectory() ? `${path}\0` : `${path}\0${stats.size}\0${stats.ctimeMs}\0`);
    const names = stats.isDirectory() ? await fs.readdir(path).catch(fallBackTo([])) : [];
    for (const name of names.sort()) if (!SKIPPED_FOLDERS.has(name)) await visit(join(path, name));
  };
  await visit(folder);
  return hash.digest('hex');
};

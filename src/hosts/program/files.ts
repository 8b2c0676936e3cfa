/*
 * Serves the file calls of the host protocol, which protocol.ts documents. Those of a bounded size are synchronous, since a trip
 * to Node's thread pool costs several times as much as their system calls do.
 */
import { createHash } from 'node:crypto';
import fs from 'node:fs';
import { cp, lstat, readdir } from 'node:fs/promises';
import { dirname, join, relative } from 'node:path';
import { fallBackTo } from '../../core/errors.ts';
import { ANYWHERE, textIfReadable } from '../../core/project-file.ts';
import type { HostApi } from '../protocol.ts';
import { remove } from './disk-space.ts';
import { realPathWithin } from './paths.ts';

const LARGEST_FILE_BYTES = 24 * 1024 * 1024;
const { O_APPEND, O_CREAT, O_NONBLOCK, O_RDONLY, O_TRUNC, O_WRONLY } = fs.constants;
/** The flags with which the host opens a file to read or to write. `O_NONBLOCK` keeps it from hanging on a FIFO. */
const [TO_READ, TO_WRITE] = [O_RDONLY | O_NONBLOCK, O_WRONLY | O_CREAT | O_NONBLOCK];
const SKIPPED_FOLDERS = new Set(['.git', 'node_modules']);

export const readFile: HostApi['readFile'] = async ({ path }) =>
  textIfReadable(path, { root: ANYWHERE, maxBytes: LARGEST_FILE_BYTES }) ?? null;

export const changedAt: HostApi['changedAt'] = async ({ path }) =>
  fs.lstatSync(path, { throwIfNoEntry: false })?.ctimeMs ?? null;

export const makeFolder: HostApi['makeFolder'] = async ({ path }) => {
  fs.mkdirSync(path, { recursive: true, mode: 0o700 });
};

export const writeFile: HostApi['writeFile'] = async ({ path, text, append, within }) => {
  const target = realPathWithin(path, within);
  await makeFolder({ path: dirname(target) });
  const file = fs.openSync(target, TO_WRITE | (append ? O_APPEND : O_TRUNC));
  try {
    fs.writeFileSync(file, text);
  } finally {
    fs.closeSync(file);
  }
};

export const listFiles: HostApi['listFiles'] = async ({ folder }) => {
  const entries = await readdir(folder, { recursive: true, withFileTypes: true });
  return entries.flatMap((entry) => (entry.isFile() ? relative(folder, join(entry.parentPath, entry.name)) : []));
};

export const readPiece: HostApi['readPiece'] = async ({ path, offset, length, within }) => {
  const file = fs.openSync(realPathWithin(path, within), TO_READ);
  try {
    const { size, mode } = fs.fstatSync(file);
    const buffer = Buffer.alloc(length);
    const bytesRead = fs.readSync(file, buffer, 0, length, offset);
    return { bytes: buffer.toString('base64', 0, bytesRead), size, mode };
  } finally {
    fs.closeSync(file);
  }
};

export const writePiece: HostApi['writePiece'] = async ({ path, offset, bytes, mode }) => {
  await makeFolder({ path: dirname(path) });
  const file = fs.openSync(path, TO_WRITE, mode | 0o600);
  try {
    const piece = Buffer.from(bytes, 'base64');
    for (let done = 0; done < piece.length;)
      done += fs.writeSync(file, piece, done, piece.length - done, offset + done);
  } finally {
    fs.closeSync(file);
  }
};

export const copy: HostApi['copy'] = async ({ from, to, paths, followLinks }) => {
  const links = followLinks ? { dereference: true } : { verbatimSymlinks: true };
  const present = paths.filter((path) => fs.existsSync(join(from, path)));
  for (const path of present) {
    // Copying onto a symbolic link, or into one, would write through it, to wherever it leads.
    realPathWithin(dirname(join(to, path)), to);
    await remove({ path: join(to, path) });
    await cp(join(from, path), join(to, path), { recursive: true, ...links });
  }
  return present;
};

export const fingerprint: HostApi['fingerprint'] = async ({ folder, skip }) => {
  const hash = createHash('sha256');
  const visit = async (path: string): Promise<void> => {
    // Other tasks work in the same folder, so an entry may be gone by the time it is read.
    const stats = skip.includes(path) ? undefined : await lstat(path).catch(fallBackTo(undefined));
    if (!stats) return;
    hash.update(stats.isDirectory() ? `${path}\0` : `${path}\0${stats.size}\0${stats.ctimeMs}\0`);
    const names = stats.isDirectory() ? await readdir(path).catch(fallBackTo([])) : [];
    for (const name of names.sort()) if (!SKIPPED_FOLDERS.has(name)) await visit(join(path, name));
  };
  await visit(folder);
  return hash.digest('hex');
};

import { createHash } from 'node:crypto';
import { existsSync, lstatSync } from 'node:fs';
import * as fs from 'node:fs/promises';
import { dirname, join } from 'node:path';
import type { Host } from '../protocol.ts';

const NOT_THE_WORK = new Set(['.git', 'node_modules']);

export const readFile: Host['readFile'] = async ({ path }) => (existsSync(path) ? fs.readFile(path, 'utf8') : null);

export const changedAt: Host['changedAt'] = async ({ path }) =>
  lstatSync(path, { throwIfNoEntry: false })?.ctimeMs ?? null;

export const writeFile: Host['writeFile'] = async ({ path, text, append }) => {
  await fs.mkdir(dirname(path), { recursive: true, mode: 0o700 });
  await fs.writeFile(path, text, { flag: append ? 'a' : 'w' });
};

export const copy: Host['copy'] = async ({ from, to, paths, followLinks }) => {
  const links = followLinks ? { dereference: true } : { verbatimSymlinks: true };
  const present = paths.filter((path) => existsSync(join(from, path)));
  for (const path of present) {
    // Copying onto a symbolic link would write through it, to wherever it leads.
    await remove({ path: join(to, path) });
    await fs.cp(join(from, path), join(to, path), { recursive: true, ...links });
  }
  return present;
};

export const remove: Host['remove'] = ({ path }) => fs.rm(path, { recursive: true, force: true, maxRetries: 2 });

export const isInUse: Host['isInUse'] = async ({ folder }) => {
  const [real, names] = await Promise.all([fs.realpath(folder), fs.readdir('/proc').catch(() => [])]);
  const folders = names
    .filter((name) => /^\d+$/.test(name))
    .map((pid) => fs.readlink(`/proc/${pid}/cwd`).catch(() => ''));
  return (await Promise.all(folders)).some((cwd) => `${cwd}/`.startsWith(`${real}/`));
};

export const fingerprint: Host['fingerprint'] = async ({ folder, skip }) => {
  const hash = createHash('sha256');
  const visit = async (path: string): Promise<void> => {
    // Other tasks are at work here, so an entry may be gone by the time it is looked at.
    const stats = skip.includes(path) ? undefined : await fs.lstat(path).catch(() => undefined);
    if (!stats) return;
    hash.update(stats.isDirectory() ? `${path}\0` : `${path}\0${stats.size}\0${stats.ctimeMs}\0`);
    const names = stats.isDirectory() ? await fs.readdir(path).catch(() => []) : [];
    for (const name of names.sort()) if (!NOT_THE_WORK.has(name)) await visit(join(path, name));
  };
  await visit(folder);
  return hash.digest('hex');
};

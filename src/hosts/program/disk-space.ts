/* Serves the calls that measure and free disk space. Neither follows a link. */
import { lstatSync, unlinkSync } from 'node:fs';
import { chmod, lstat, readdir, rm } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { errnoOf, fallBackTo } from '../../core/errors.ts';
import type { HostApi } from '../protocol.ts';
import { realPathWithin } from './paths.ts';

export const sizeOf: HostApi['sizeOf'] = async ({ path }) => {
  const stats = await lstat(path).catch(fallBackTo(undefined));
  if (!stats?.isDirectory()) return stats?.isFile() ? stats.size : 0;
  let bytes = 0;
  for (const name of await readdir(path).catch(fallBackTo([]))) bytes += await sizeOf({ path: join(path, name) });
  return bytes;
};

export const remove: HostApi['remove'] = async ({ path, within }) => {
  if (within) realPathWithin(dirname(path), within);
  const stats = lstatSync(path, { throwIfNoEntry: false });
  if (!stats?.isDirectory()) return stats && unlinkSync(path);
  const removeAll = (): Promise<void> => rm(path, { recursive: true, force: true, maxRetries: 2 });
  await removeAll().catch(async (error: unknown) => {
    if (errnoOf(error) !== 'EACCES') throw error;
    // Go makes the folders of its module cache read-only.
    await makeFoldersWritable(path);
    await removeAll();
  });
};

async function makeFoldersWritable(path: string): Promise<void> {
  const stats = await lstat(path).catch(fallBackTo(undefined));
  if (!stats?.isDirectory()) return;
  await chmod(path, stats.mode | 0o700).catch(fallBackTo(undefined));
  for (const name of await readdir(path).catch(fallBackTo([]))) await makeFoldersWritable(join(path, name));
}

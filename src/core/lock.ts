/*
 * A lock between processes. The holder listens on a socket, which the kernel closes however the holder dies, so no process id is
 * trusted. A claim is a numbered file that names the socket. A process takes over by creating the next number, which only one
 * can do. No claim is ever removed, so two processes can never both find the lock free.
 */
import { existsSync } from 'node:fs';
import { link, mkdir, readdir, readFile, rm, writeFile } from 'node:fs/promises';
import { createServer } from 'node:net';
import { join, resolve } from 'node:path';
import { nanoid } from 'nanoid';
import { errnoOf, fallBackTo } from './errors.ts';
import { listenIn, tryConnect } from './sockets.ts';

const NO_ONE_LISTENS = ['ECONNREFUSED', 'ENOENT'];

export type Unlock = () => Promise<void>;

/** Takes the lock that is kept in `folder`, or names the process that has it. */
export async function tryLock(folder: string): Promise<{ unlock: Unlock } | { holder: string }> {
  const name = nanoid(8);
  const claimFile = join(folder, `${name}.claim`);
  const server = createServer((socket) => socket.destroy());
  await mkdir(folder, { recursive: true, mode: 0o700 });
  const listener = await listenIn(folder, `${name}.sock`, server);
  let holder: string | undefined;
  try {
    const socket = listener.isElsewhere ? listener.path : `${name}.sock`;
    await writeFile(claimFile, `${process.pid}\n${socket}`, { mode: 0o600 });
    holder = await claim(folder, claimFile);
  } catch (error) {
    await listener.close();
    throw error;
  } finally {
    await rm(claimFile, { force: true }).catch(fallBackTo(undefined));
  }
  if (!holder) return { unlock: () => listener.close() };
  await listener.close();
  return { holder };
}

/** The id of the process that holds the lock in `folder`, if any. */
export async function holderOf(folder: string): Promise<string | undefined> {
  return existsSync(folder) ? livingHolder(folder, await lastClaim(folder)) : undefined;
}

/** Links `claimFile` as the next claim. If the holder of the last claim is still alive, returns its process id instead. */
async function claim(folder: string, claimFile: string): Promise<string | undefined> {
  for (;;) {
    const last = await lastClaim(folder);
    const holder = await livingHolder(folder, last);
    if (holder || (await linkIfFree(claimFile, join(folder, String(last + 1))))) return holder;
  }
}

async function lastClaim(folder: string): Promise<number> {
  const claims = (await readdir(folder)).filter((file) => /^\d+$/.test(file));
  return claims.reduce((most, file) => Math.max(most, Number(file)), 0);
}

async function livingHolder(folder: string, number: number): Promise<string | undefined> {
  if (number === 0) return undefined;
  const [pid, socket] = (await readFile(join(folder, String(number)), 'utf8')).split('\n');
  // A power cut can leave a claim empty.
  if (!socket) return undefined;
  const answer = await tryConnect(resolve(folder, socket));
  if (typeof answer !== 'string') answer.destroy();
  else if (NO_ONE_LISTENS.includes(answer)) return undefined;
  return pid;
}

function linkIfFree(existing: string, path: string): Promise<boolean> {
  const isTaken = (error: unknown): boolean => errnoOf(error) === 'EEXIST';
  return link(existing, path).then(() => true, fallBackTo(false, isTaken));
}

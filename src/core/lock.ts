/*
 * A lock between processes. The holder listens on a socket, which the kernel closes however the holder dies, so no process id is
 * trusted. A claim is a numbered file that names the socket. A process takes over by creating the next number, which only one
 * can do. The last claim is never removed, so two processes can never both find the lock free.
 */
import { existsSync } from 'node:fs';
import { link, mkdir, readdir, readFile, rm, writeFile } from 'node:fs/promises';
import { createServer } from 'node:net';
import { basename, join, resolve } from 'node:path';
import { nanoid } from 'nanoid';
import { errnoOf, fallBackTo } from './errors.ts';
import { listenIn, tryConnect } from './sockets.ts';

const NO_ONE_LISTENS = ['ECONNREFUSED', 'ENOENT'];
/** How many claims a lock keeps. Each new holder removes the older ones. */
const CLAIMS_KEPT = 16;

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
    if (holder) return holder;
    if (!(await linkIfFree(claimFile, join(folder, String(last + 1))))) continue;
    const claims = await claimsIn(folder);
    // If this process was delayed, others may have made and removed a claim with this number. Only the highest claim holds the lock.
    if (claims.at(-1) !== last + 1) continue;
    for (const old of claims.slice(0, -CLAIMS_KEPT)) await removeClaim(folder, old).catch(fallBackTo(undefined));
    return undefined;
  }
}

/** The numbers of the claims, in order. There are none until the lock has been taken once. */
export async function claimsIn(folder: string): Promise<number[]> {
  const names = (await readdir(folder)).filter((file) => /^\d+$/.test(file));
  return names.map(Number).sort((a, b) => a - b);
}

async function lastClaim(folder: string): Promise<number> {
  return (await claimsIn(folder)).at(-1) ?? 0;
}

/** The process id and the socket that a claim names. Neither is there if a power cut left the claim empty, or it has been removed. */
async function readClaim(folder: string, number: number): Promise<string[]> {
  const isGone = (error: unknown): boolean => errnoOf(error) === 'ENOENT';
  return (await readFile(join(folder, String(number)), 'utf8').catch(fallBackTo('', isGone))).split('\n');
}

/** Removes a claim, and the socket file that its holder left in the folder if it was killed. */
async function removeClaim(folder: string, number: number): Promise<void> {
  const [, socket] = await readClaim(folder, number);
  if (socket && !(await livingHolder(folder, number))) await rm(join(folder, basename(socket)), { force: true });
  await rm(join(folder, String(number)), { force: true });
}

async function livingHolder(folder: string, number: number): Promise<string | undefined> {
  if (number === 0) return undefined;
  const [pid, socket] = await readClaim(folder, number);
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

import { existsSync } from 'node:fs';
import { link, mkdir, readdir, readFile, rm, writeFile } from 'node:fs/promises';
import { createServer } from 'node:net';
import { join, resolve } from 'node:path';
import { nanoid } from 'nanoid';
import { errnoOf, fallBackTo } from './errors.ts';
import { listenIn, reach } from './sockets.ts';

/*
 * The holder of a lock listens on a socket, which the kernel closes however it dies, so no process id is ever trusted.
 * Its claim is a numbered file that names the socket. To take over is to create the next number, which only one can do;
 * and since no claim is ever removed, there is no moment at which two can both find the lock free.
 */

const NO_ONE_LISTENS = ['ECONNREFUSED', 'ENOENT'];

export type Unlock = () => Promise<void>;

/** Takes the lock that is kept in `folder`, or names the process that has it. */
export async function tryLock(folder: string): Promise<{ unlock: Unlock } | { holder: string }> {
  const name = nanoid(8);
  const draft = join(folder, `${name}.claim`);
  const server = createServer((socket) => socket.destroy());
  await mkdir(folder, { recursive: true, mode: 0o700 });
  const listener = await listenIn(folder, `${name}.sock`, server);
  let holder: string | undefined;
  try {
    await writeFile(draft, `${process.pid}\n${listener.isElsewhere ? listener.path : `${name}.sock`}`, { mode: 0o600 });
    holder = await claim(folder, draft);
  } catch (error) {
    await listener.close();
    throw error;
  } finally {
    await rm(draft, { force: true }).catch(fallBackTo(undefined));
  }
  if (!holder) return { unlock: () => listener.close() };
  await listener.close();
  return { holder };
}

/** The process that has the lock in `folder`, if one has. */
export async function holderOf(folder: string): Promise<string | undefined> {
  const last = existsSync(folder) ? await lastClaim(folder) : 0;
  return last > 0 ? livingHolder(folder, last) : undefined;
}

/** Makes `draft` the last claim, or resolves with the living holder of the one that is. */
async function claim(folder: string, draft: string): Promise<string | undefined> {
  for (;;) {
    const last = await lastClaim(folder);
    const holder = last > 0 ? await livingHolder(folder, last) : undefined;
    if (holder || (await linkIfFree(draft, join(folder, String(last + 1))))) return holder;
  }
}

async function lastClaim(folder: string): Promise<number> {
  return (await readdir(folder))
    .filter((file) => /^\d+$/.test(file))
    .reduce((most, file) => Math.max(most, Number(file)), 0);
}

async function livingHolder(folder: string, number: number): Promise<string | undefined> {
  const [pid, socket] = (await readFile(join(folder, String(number)), 'utf8')).split('\n');
  // A power cut can leave a claim empty.
  if (!socket) return undefined;
  const answer = await reach(resolve(folder, socket));
  if (typeof answer !== 'string') answer.destroy();
  else if (NO_ONE_LISTENS.includes(answer)) return undefined;
  return pid;
}

async function linkIfFree(existing: string, path: string): Promise<boolean> {
  try {
    await link(existing, path);
    return true;
  } catch (error) {
    if (errnoOf(error) === 'EEXIST') return false;
    throw error;
  }
}

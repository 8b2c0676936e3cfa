import { link, mkdir, readdir, readFile, rm, writeFile } from 'node:fs/promises';
import { createServer } from 'node:net';
import { join, resolve } from 'node:path';
import { nanoid } from 'nanoid';
import { errnoOf, MycoError } from '../core/errors.ts';
import { unwritable } from '../rollout/writer.ts';
import type { SessionRef } from './directory.ts';
import { listenIn, reach } from './sockets.ts';

/*
 * The holder of a session's lock listens on a socket, which the kernel closes however it dies, so no process id is ever
 * trusted. Its claim is a numbered file that names the socket. To take over is to create the next number, which only one
 * can do; and since no claim is ever removed, there is no moment at which two can both find the lock free.
 */

const FOLDER = 'locks';
const NO_ONE_LISTENS = ['ECONNREFUSED', 'ENOENT'];

/** Resolves with the way to let go, or throws `SessionBusy`. */
export async function lockSession({ id, folder: sessionFolder }: SessionRef): Promise<() => Promise<void>> {
  const folder = join(sessionFolder, FOLDER);
  const name = nanoid(8);
  const draft = join(folder, `${name}.claim`);
  const server = createServer((socket) => socket.destroy());
  let release = async (): Promise<void> => undefined;
  try {
    await mkdir(folder, { recursive: true, mode: 0o700 });
    const listener = await listenIn(folder, `${name}.sock`, server);
    release = () => listener.close();
    await writeFile(draft, `${process.pid}\n${listener.isElsewhere ? listener.path : `${name}.sock`}`, { mode: 0o600 });
    for (;;) {
      const last = (await readdir(folder))
        .filter((file) => /^\d+$/.test(file))
        .reduce((most, file) => Math.max(most, Number(file)), 0);
      const holder = last > 0 && (await livingHolder(folder, last));
      if (holder) throw new MycoError('SessionBusy', `Session ${id} is already running, in process ${holder}.`);
      if (await linkIfFree(draft, join(folder, String(last + 1)))) return release;
    }
  } catch (error) {
    await release();
    throw errnoOf(error) ? unwritable(sessionFolder, error) : error;
  } finally {
    await rm(draft, { force: true }).catch(() => undefined);
  }
}

async function livingHolder(folder: string, claim: number): Promise<string | undefined> {
  const [pid, socket] = (await readFile(join(folder, String(claim)), 'utf8')).split('\n');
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

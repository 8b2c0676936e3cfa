import { once } from 'node:events';
import { chmod, mkdtemp, realpath, rm } from 'node:fs/promises';
import { connect, type Server, type Socket } from 'node:net';
import { join } from 'node:path';
import { errnoOf } from './errors.ts';
import { runtimeFolder } from './runtime-folder.ts';

/** The shortest limit on the path of a socket is macOS's, at 104 bytes. */
const LONGEST_SOCKET_PATH = 100;

export interface Listener {
  path: string;
  /** Whether the socket is in a temporary folder, because the path in the one that was asked for would be too long. */
  isElsewhere: boolean;
  /** Takes no more connections. */
  close(): Promise<void>;
}

/** Listens where only the owner can connect. */
export async function listenIn(folder: string, name: string, server: Server): Promise<Listener> {
  const usual = join(await realpath(folder), name);
  const detour = fits(usual) ? undefined : await mkdtemp(join(runtimeFolder(), 'session-'));
  const path = detour ? join(detour, name) : usual;
  await once(server.listen(path), 'listening');
  await chmod(path, 0o600);
  return {
    path,
    isElsewhere: detour !== undefined,
    async close() {
      server.close();
      if (detour) await rm(detour, { recursive: true, force: true });
    },
  };
}

/** Resolves with the errno if there is no connecting. A process that was killed leaves a socket on which no one listens. */
export async function reach(path: string): Promise<Socket | string> {
  try {
    const socket = connect(await realpath(path));
    await once(socket, 'connect');
    return socket;
  } catch (error) {
    const errno = errnoOf(error);
    if (errno) return errno;
    throw error;
  }
}

function fits(path: string): boolean {
  return Buffer.byteLength(path) <= LONGEST_SOCKET_PATH;
}

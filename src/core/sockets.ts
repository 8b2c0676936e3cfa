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
  /** Whether the socket is in a temporary folder, because its path in the requested folder would be too long. */
  isElsewhere: boolean;
  close(): Promise<void>;
}

/** Listens on a Unix socket that only this user can connect to. */
export async function listenIn(folder: string, name: string, server: Server): Promise<Listener> {
  const requestedPath = join(await realpath(folder), name);
  const fits = Buffer.byteLength(requestedPath) <= LONGEST_SOCKET_PATH;
  const tempFolder = fits ? undefined : await mkdtemp(join(runtimeFolder(), 'session-'));
  const path = tempFolder ? join(tempFolder, name) : requestedPath;
  await once(server.listen(path), 'listening');
  await chmod(path, 0o600);
  return {
    path,
    isElsewhere: tempFolder !== undefined,
    async close() {
      server.close();
      if (tempFolder) await rm(tempFolder, { recursive: true, force: true });
    },
  };
}

/** Connects to a Unix socket, or returns the errno. A killed process leaves a socket file on which nothing listens. */
export async function tryConnect(path: string): Promise<Socket | string> {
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

import { once } from 'node:events';
import { chmod, mkdtemp, realpath, rm, symlink } from 'node:fs/promises';
import { connect, createServer, type Socket } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import * as z from 'zod';
import { errnoOf, MycoError } from '../core/errors.ts';
import { linkOver } from '../core/ndjson.ts';
import { client, serve, type Api } from '../core/rpc.ts';
import { treeSchema } from './views.ts';

const SOCKET = 'control.sock';
/** The shortest limit on the path of a socket is macOS's, at 104 bytes. */
const LONGEST_SOCKET_PATH = 100;
const ANSWER_MS = 30_000;

/** What another process may ask of a live session. */
const controlContract = {
  tree: { params: z.void(), result: treeSchema },
  /** Gives the agents that will read it. */
  steer: {
    params: z.object({ agent: z.string(), text: z.string(), interrupt: z.boolean() }),
    result: z.array(z.string()),
  },
  /** These two give the address that `agent` meant. */
  pause: { params: z.object({ agent: z.string(), paused: z.boolean() }), result: z.string() },
  cancel: { params: z.object({ agent: z.string() }), result: z.string() },
  /** With no id, every request that is waiting. Gives their ids. */
  answer: {
    params: z.object({ id: z.string().optional(), allowed: z.boolean(), reason: z.string().optional() }),
    result: z.array(z.string()),
  },
};
export type Control = Api<typeof controlContract>;

/** Listens in a folder that only the owner can enter. Resolves with the way to stop. */
export async function serveControl(sessionFolder: string, control: Control): Promise<() => Promise<void>> {
  const sockets = new Set<Socket>();
  const server = createServer((socket) => {
    sockets.add(socket);
    const { peer, ended } = linkOver(socket, socket, serve(controlContract, control));
    void ended.then((reason) => {
      peer.close(new MycoError('Cancelled', reason));
      sockets.delete(socket);
      socket.destroy();
    });
  });

  const usual = join(await realpath(sessionFolder), SOCKET);
  const detour = fits(usual) ? undefined : await mkdtemp(join(shortTemporaryFolder(), 'myco-'));
  const path = detour ? join(detour, SOCKET) : usual;
  await once(server.listen(path), 'listening');
  await chmod(path, 0o600);
  if (detour) await symlink(path, usual);

  return async () => {
    server.close();
    // Not destroyed: the answer to the cancel that ended the session may still be on its way.
    for (const socket of sockets) socket.end().unref();
    await Promise.all([rm(usual, { force: true }), detour && rm(detour, { recursive: true, force: true })]);
  };
}

/** Runs `use` against the session if it is live, and resolves with undefined if it is not, or ends meanwhile. */
export async function withControl<T>(
  sessionFolder: string,
  use: (control: Control) => Promise<T>,
): Promise<T | undefined> {
  const socket = await reach(sessionFolder);
  if (!socket) return undefined;
  const { peer, ended } = linkOver(socket, socket, serve({}, {}));
  const hint = 'Its process may be stopped or overloaded. Try again.';
  const timer = setTimeout(
    () => peer.close(new MycoError('SessionNotFound', 'The session does not answer.', { hint })),
    ANSWER_MS,
  );
  try {
    return await Promise.race([use(client(controlContract, peer.call)), ended.then(() => undefined)]);
  } finally {
    clearTimeout(timer);
    socket.destroy();
  }
}

export async function isLive(sessionFolder: string): Promise<boolean> {
  const socket = await reach(sessionFolder);
  socket?.destroy();
  return socket !== undefined;
}

/** A session that was killed leaves a socket on which no one listens. */
async function reach(sessionFolder: string): Promise<Socket | undefined> {
  try {
    const socket = connect(await realpath(join(sessionFolder, SOCKET)));
    await once(socket, 'connect');
    return socket;
  } catch (error) {
    if (errnoOf(error)) return undefined;
    throw error;
  }
}

function fits(path: string): boolean {
  return Buffer.byteLength(path) <= LONGEST_SOCKET_PATH;
}

function shortTemporaryFolder(): string {
  return fits(join(tmpdir(), 'myco-XXXXXX', SOCKET)) ? tmpdir() : '/tmp';
}

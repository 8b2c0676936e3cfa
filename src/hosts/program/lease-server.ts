/* The `lease` mode of the host program: a server on a remote host that keeps calls running while the link is down. */
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { readlinkSync, rmSync, symlinkSync } from 'node:fs';
import { createServer, type Socket } from 'node:net';
import { dirname, join } from 'node:path';
import { deferred } from '../../core/deferred.ts';
import { MycoError, orElse } from '../../core/errors.ts';
import { createFrameLink } from '../../core/ndjson.ts';
import { serve, type Api, type Call } from '../../core/rpc.ts';
import { runtimeFolder } from '../../core/runtime-folder.ts';
import { WakingTimer } from '../../core/waking-timer.ts';
import { keepAlive, leaseContract, SILENCE_SECONDS } from '../remote/lease-protocol.ts';
import { terminate } from '../termination.ts';
import { Processes } from './processes.ts';
import { stopSignalReceived } from './stdio-server.ts';
import { createHostHandler } from './host-handler.ts';

/** The socket of a lease server. Only this user can enter the socket's folder, and so only this user can attach. */
export function leaseSocketPath(name: string): string {
  return join(runtimeFolder(), `host-${name}.sock`);
}

/** An id that changes only if the host loses its files, as a recreated container does. Kept in a symlink, which is made atomically. */
function readDiskId(program: string): string {
  const link = join(dirname(program), 'disk-id');
  orElse(undefined, () => symlinkSync(randomUUID(), link));
  return orElse('', () => readlinkSync(link));
}

/** The calls and processes of one myco process, across any number of links. `tenancy` on the wire is the `id` of this object. */
class ClientState {
  readonly id = randomUUID();
  readonly processes: Processes;
  readonly #service: Call;
  readonly #calls = new Map<number, { answer: Promise<unknown>; stop: AbortController }>();

  constructor(
    readonly client: string,
    tag: string,
    program: string,
  ) {
    this.processes = new Processes(`${tag}${this.id}`, () => undefined);
    this.#service = createHostHandler(this.processes, program);
  }

  /** Runs a call. A call that is sent again gets the answer of the first, and is not run twice. */
  answer(id: number, method: string, params: unknown): Promise<unknown> {
    const stop = new AbortController();
    const call = this.#calls.get(id) ?? { stop, answer: this.#service(method, params, stop.signal) };
    this.#calls.set(id, call);
    return call.answer;
  }

  cancel(id: number): void {
    this.#calls.get(id)?.stop.abort(new MycoError('Cancelled', 'The call was cancelled.'));
  }

  keepOnly(ids: Set<number>): void {
    for (const id of this.#calls.keys()) {
      if (ids.has(id)) continue;
      this.cancel(id);
      this.#calls.delete(id);
    }
  }
}

/** Serves one link after another. When none has been attached for `leaseSeconds`, ends all that it started, and exits. */
export async function serveLease(program: string, name: string, leaseSeconds: number): Promise<never> {
  process.title = 'myco host';
  const [path, tag] = [leaseSocketPath(name), `lease-${name}-`];
  let state: ClientState | undefined;
  let attached: Socket | undefined;
  let lease: WakingTimer | undefined;
  const { promise: finished, resolve: finish } = deferred();
  const startLease = (seconds: number): void => void (lease = new WakingTimer(seconds * 1000, finish));

  const callsOn = (socket: Socket): Api<typeof leaseContract> => {
    // Refuse calls from any link but the attached one: an abandoned link may still deliver calls that were sent on it.
    const current = (): ClientState => {
      if (state && attached === socket) return state;
      throw new MycoError('HostUnavailable', 'This link is not the attached one.');
    };
    return {
      async attach({ client }) {
        lease?.clear();
        attached?.destroy();
        attached = socket;
        if (state?.client !== client) {
          // Processes left by a dead myco, or by a dead lease server, must not run beside the new client's.
          await Promise.all([state?.processes.endAll(), terminate([], tag)]);
          if (attached === socket) state = new ClientState(client, tag, program);
        }
        return { tenancy: current().id, disk: readDiskId(program) };
      },
      call: ({ id, method, params }) => current().answer(id, method, params),
      cancel: async ({ id }) => current().cancel(id),
      keep: async ({ ids }) => current().keepOnly(new Set(ids)),
      async leave() {
        current();
        finish();
      },
    };
  };
  const server = createServer((socket) => {
    const { peer, ended } = createFrameLink(socket, socket, serve(leaseContract, callsOn(socket)));
    void ended.then(keepAlive(socket, () => socket.destroy()));
    // Stop answering first, so that a gate that is killed because the host is going down is not reported as failed.
    const close = (): void => peer.close(new MycoError('HostUnavailable', 'The link has ended.'));
    void Promise.race([ended, finished]).then(close);
    void ended.then(() => attached === socket && startLease(leaseSeconds));
  });

  rmSync(path, { force: true });
  await once(server.listen(path), 'listening');
  process.stdout.on('error', () => undefined).write('\n');
  startLease(leaseSeconds + SILENCE_SECONDS);
  void stopSignalReceived().then(() => finish());
  await finished;
  server.close();
  await state?.processes.endAll();
  process.exit(0);
}

import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { readlinkSync, rmSync, symlinkSync } from 'node:fs';
import { createServer, type Socket } from 'node:net';
import { dirname, join } from 'node:path';
import { MycoError, orElse } from '../../core/errors.ts';
import { linkOver } from '../../core/ndjson.ts';
import { serve, type Api, type Call } from '../../core/rpc.ts';
import { runtimeFolder } from '../../core/runtime-folder.ts';
import { keepAlive, leaseContract, SILENCE_SECONDS } from '../remote/lease-protocol.ts';
import { terminate } from '../termination.ts';
import { Processes } from './processes.ts';
import { toldToStop } from './serve.ts';
import { hostService } from './service.ts';

/** Only this user can enter its folder, and so only this user can attach. */
export function socketOf(name: string): string {
  return join(runtimeFolder(), `host-${name}.sock`);
}

/** An id that is lost only with the files around it, as when a container is made again. A link can be made whole or not at all. */
function diskOf(program: string): string {
  const link = join(dirname(program), 'disk-id');
  orElse(undefined, () => symlinkSync(randomUUID(), link));
  return orElse('', () => readlinkSync(link));
}

/** The work of one myco process, over however many links. */
class Tenancy {
  readonly id = randomUUID();
  readonly #processes: Processes;
  readonly #service: Call;
  readonly #calls = new Map<number, { answer: Promise<unknown>; stop: AbortController }>();

  constructor(
    readonly client: string,
    tag: string,
    program: string,
  ) {
    this.#processes = new Processes(`${tag}${this.id}`, () => undefined);
    this.#service = hostService(this.#processes, program);
  }

  /** A call that comes again gets the answer of the first. */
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

  end(): Promise<void> {
    return this.#processes.endAll();
  }
}

/** A host that outlives its links. When none has been attached for the length of the lease, it ends all that it started, and exits. */
export async function serveLease(program: string, name: string, leaseSeconds: number): Promise<never> {
  process.title = 'myco host';
  const [path, tag] = [socketOf(name), `lease-${name}-`];
  let tenancy: Tenancy | undefined;
  let attached: Socket | undefined;
  let lease: NodeJS.Timeout | undefined;
  let finish: () => void;
  const finished = new Promise<void>((resolve) => (finish = resolve));
  const startLease = (seconds: number): void => void (lease = setTimeout(finish, seconds * 1000));

  const callsOn = (socket: Socket): Api<typeof leaseContract> => {
    // A link that was given up may yet deliver what was sent on it.
    const current = (): Tenancy => {
      if (tenancy && attached === socket) return tenancy;
      throw new MycoError('HostUnavailable', 'This link is not the attached one.');
    };
    return {
      async attach({ client }) {
        clearTimeout(lease);
        attached?.destroy();
        attached = socket;
        if (tenancy?.client !== client) {
          // The work of a myco that has died, or of a host that has, must not run on beside that of the next.
          await Promise.all([tenancy?.end(), terminate([], tag)]);
          if (attached === socket) tenancy = new Tenancy(client, tag, program);
        }
        return { tenancy: current().id, disk: diskOf(program) };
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
    const { peer, ended } = linkOver(socket, socket, serve(leaseContract, callsOn(socket)));
    void ended.then(keepAlive(socket, () => socket.destroy()));
    // Nothing more is answered then: a gate that is killed because its host is going down has not failed.
    void Promise.race([ended, finished]).then(() =>
      peer.close(new MycoError('HostUnavailable', 'The link has ended.')),
    );
    void ended.then(() => attached === socket && startLease(leaseSeconds));
  });

  rmSync(path, { force: true });
  await once(server.listen(path), 'listening');
  process.stdout.on('error', () => undefined).write('\n');
  startLease(leaseSeconds + SILENCE_SECONDS);
  void toldToStop().then(() => finish());
  await finished;
  server.close();
  await tenancy?.end();
  process.exit(0);
}

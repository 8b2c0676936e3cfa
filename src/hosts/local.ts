import { spawn } from 'node:child_process';
import { nanoid } from 'nanoid';
import { onAbort } from '../core/abort.ts';
import { messageOf, MycoError } from '../core/errors.ts';
import { linkOver } from '../core/ndjson.ts';
import { client, serve, type Call } from '../core/rpc.ts';
import { Supervision } from '../core/supervision.ts';
import { watchForStall } from '../core/watchdog.ts';
import { HOST_PROTOCOL_VERSION, hostContract, hostNoticeContract, type HostApi } from './protocol.ts';
import { TAG_VARIABLE, terminate } from './termination.ts';

const SHUTDOWN_MS = 3000;
/** The time to start a command grows with the memory of the process that starts it. */
const LEAN = ['--max-semi-space-size=1', '--single-threaded-gc'];
/** The period outlasts that many stalls of the default length, so a host that fails slowly still runs out of restarts. */
const RESTARTS = { intensity: 8, periodMs: 300_000, backoffMs: 20 };

export interface LocalHostOptions {
  /** The file of the host program. */
  program: string;
  env: NodeJS.ProcessEnv;
  /** Marks each incarnation and all that it starts, so that a later myco can end what this one leaves. */
  mark: string;
  /** How long it may go without answering before it is taken to be frozen. */
  stallSeconds: number;
  log: (message: string) => void;
  onRestart: (incarnation: number, reason: string) => void;
  /** It has died too often, and every call will fail from now on. */
  onGivenUp: (error: MycoError) => void;
}

/** The host program as a supervised child process. If it dies, its calls fail, its processes end, and another starts. */
export class LocalHost {
  readonly api: HostApi = client(hostContract, async (method, params, signal) =>
    (await this.#connection())(method, params, signal),
  );
  readonly #supervision = new Supervision(RESTARTS);
  /** The current incarnation, or while there is none, the next. */
  #next: Promise<Call> | undefined;
  #fulfil: (call: Call) => void = () => undefined;
  #closed = false;

  constructor(private readonly options: LocalHostOptions) {}

  /** Starts the process ahead of its first call, so that the wait overlaps with something else. */
  warm(): void {
    void this.#connection();
  }

  close(): Promise<void> {
    this.#closed = true;
    this.#next ??= Promise.resolve(() => Promise.reject(new MycoError('HostUnavailable', 'The session has ended.')));
    return this.#supervision.shutdown();
  }

  #connection(): Promise<Call> {
    if (this.#next) return this.#next;
    const first = this.#expectAnother();
    const { onRestart, onGivenUp } = this.options;
    this.#supervision
      .start({
        restart: 'permanent',
        run: (_incarnation, signal) => live(this.options, signal, this.#fulfil, () => void this.#expectAnother()),
        onRestart: (incarnation, cause) => onRestart(incarnation, messageOf(cause)),
      })
      .catch((cause: unknown) => {
        const hint = '`myco.log` in the folder of the session has what it printed.';
        const error = new MycoError(
          'HostUnavailable',
          this.#closed ? 'The session has ended.' : `The local host keeps stopping. ${messageOf(cause)}`,
          { hint },
        );
        this.#fulfil(() => Promise.reject(error));
        if (!this.#closed) onGivenUp(error);
      });
    return first;
  }

  #expectAnother(): Promise<Call> {
    return (this.#next = new Promise((resolve) => (this.#fulfil = resolve)));
  }
}

/** One incarnation. It rejects with the reason for its end, once all that it started has ended too. */
async function live(
  { program, env, mark, stallSeconds, log }: LocalHostOptions,
  signal: AbortSignal,
  onUp: (call: Call) => void,
  onLost: () => void,
): Promise<never> {
  // In a group of its own, the host is spared the terminal's Ctrl-C, and can still save work while myco stops.
  const child = spawn(process.execPath, [...LEAN, program], {
    env: { ...env, [TAG_VARIABLE]: mark },
    cwd: '/',
    detached: true,
  });
  const exited = new Promise((resolve) => child.once('exit', resolve).once('error', resolve));
  child.stderr.on('data', (chunk: Buffer) => log(chunk.toString()));

  const groups = new Set<number>();
  const notices = serve(hostNoticeContract, {
    async group({ id, running }) {
      if (running) groups.add(id);
      else groups.delete(id);
    },
  });
  const { peer, ended } = linkOver(child.stdout, child.stdin, notices);

  const tag = `${mark}${nanoid()}`;
  const hello = (): Promise<unknown> => peer.call('hello', { version: HOST_PROTOCOL_VERSION, tag });
  let unwatch = (): void => undefined;
  const unfit = new Promise<string>((resolve) => {
    hello().catch((error: MycoError) => resolve(error.message));
    unwatch = watchForStall(hello, stallSeconds, () => resolve(`it did not answer for ${stallSeconds} s`));
  });
  let isUsed = false;
  onUp((...call) => ((isUsed = true), peer.call(...call)));

  let patience: NodeJS.Timeout | undefined;
  const unhook = onAbort(signal, () => {
    child.stdin.end();
    patience = setTimeout(() => child.kill('SIGKILL'), isUsed ? SHUTDOWN_MS : 0);
  });
  const reason = await Promise.race([ended, unfit]);
  unwatch();
  onLost();
  unhook();
  clearTimeout(patience);
  child.kill('SIGKILL');
  await Promise.all([exited, isUsed ? terminate(groups, tag) : undefined]);
  const error = new MycoError('HostUnavailable', `The local host stopped: ${reason}.`);
  peer.close(error);
  throw error;
}

import { spawn } from 'node:child_process';
import { nanoid } from 'nanoid';
import { onAbort } from '../core/abort.ts';
import { messageOf, MycoError } from '../core/errors.ts';
import { createFrameLink } from '../core/ndjson.ts';
import { client, serve, type Call } from '../core/rpc.ts';
import { Supervision } from '../core/supervision.ts';
import { WakingTimer } from '../core/waking-timer.ts';
import { watchForStall } from '../core/watchdog.ts';
import { HOST_PROTOCOL_VERSION, hostContract, hostNoticeContract, type HostApi } from './protocol.ts';
import { TAG_VARIABLE, terminate } from './termination.ts';

const SHUTDOWN_MS = 3000;
/** Node flags that keep the host small, since the time to start a command grows with the memory of its parent. */
const LOW_MEMORY_FLAGS = ['--max-semi-space-size=1', '--single-threaded-gc'];
/**
 * The host's restart policy. `periodMs` is longer than `intensity` default stall timeouts, so a host that keeps
 * stalling also runs out of restarts.
 */
const RESTARTS = { intensity: 8, periodMs: 300_000, backoffMs: 20 };

export interface LocalHostOptions {
  /** The file of the host program. */
  program: string;
  /** The host's environment. A variable that is later deleted from this object is withheld from all commands from then on. */
  env: NodeJS.ProcessEnv;
  /** The start of the process tag of the host and of all that it runs, by which a later myco can end any leftovers. */
  tagPrefix: string;
  /** How long the host may go without answering before it counts as frozen. */
  stallSeconds: number;
  log: (message: string) => void;
  onRestart: (incarnation: number, reason: string) => void;
  /** Called when the host has died too often. Every later call fails. */
  onGivenUp: (error: MycoError) => void;
}

/** The host program as a supervised child process. If the host dies, its calls fail, its processes end, and a new host starts. */
export class LocalHost {
  readonly api: HostApi = client(hostContract, async (method, params, signal) =>
    (await this.#connection())(method, params, signal),
  );
  readonly #supervision = new Supervision(RESTARTS);
  /** Resolves with the function that calls the host process, once one is running. */
  #hostCall: Promise<Call> | undefined;
  #resolveHostCall: (call: Call) => void = () => undefined;
  #closed = false;

  constructor(private readonly options: LocalHostOptions) {}

  /** Starts the process ahead of its first call, so that the wait overlaps with something else. */
  warm(): void {
    void this.#connection();
  }

  close(): Promise<void> {
    this.#closed = true;
    this.#hostCall ??= Promise.resolve(() =>
      Promise.reject(new MycoError('HostUnavailable', 'The session has ended.')),
    );
    return this.#supervision.shutdown();
  }

  #connection(): Promise<Call> {
    if (this.#hostCall) return this.#hostCall;
    const first = this.#resetConnection();
    const { onRestart, onGivenUp } = this.options;
    this.#supervision
      .start({
        restart: 'permanent',
        run: (_incarnation, signal) =>
          runHostProcess(this.options, signal, this.#resolveHostCall, () => void this.#resetConnection()),
        onRestart: (incarnation, cause) => onRestart(incarnation, messageOf(cause)),
      })
      .catch((cause: unknown) => {
        const hint = '`myco.log` in the folder of the session has what it printed.';
        const message = this.#closed ? 'The session has ended.' : `The local host keeps stopping. ${messageOf(cause)}`;
        const error = new MycoError('HostUnavailable', message, { hint });
        this.#resolveHostCall(() => Promise.reject(error));
        if (!this.#closed) onGivenUp(error);
      });
    return first;
  }

  #resetConnection(): Promise<Call> {
    return (this.#hostCall = new Promise((resolve) => (this.#resolveHostCall = resolve)));
  }
}

/** Runs one host process. Rejects with the reason why the process ended, once all that it started has ended too. */
async function runHostProcess(
  { program, env, tagPrefix, stallSeconds, log }: LocalHostOptions,
  signal: AbortSignal,
  onUp: (call: Call) => void,
  onLost: () => void,
): Promise<never> {
  // In its own process group, the host does not get the terminal's Ctrl-C, and can still save work while myco stops.
  const options = { env: { ...env, [TAG_VARIABLE]: tagPrefix }, cwd: '/', detached: true };
  const child = spawn(process.execPath, [...LOW_MEMORY_FLAGS, program], options);
  const exited = new Promise((resolve) => child.once('exit', resolve).once('error', resolve));
  child.stderr.setEncoding('utf8').on('data', (words: string) => log(words));

  const groups = new Set<number>();
  const notices = serve(hostNoticeContract, {
    async group({ id, running }) {
      if (running) groups.add(id);
      else groups.delete(id);
    },
  });
  const { peer, ended } = createFrameLink(child.stdout, child.stdin, notices);

  const tag = `${tagPrefix}${nanoid()}`;
  const hello = (): Promise<unknown> => peer.call('hello', { version: HOST_PROTOCOL_VERSION, tag });
  let unwatch = (): void => undefined;
  const unresponsive = new Promise<string>((resolve) => {
    hello().catch((error: MycoError) => resolve(error.message));
    unwatch = watchForStall(hello, stallSeconds, () => resolve(`it did not answer for ${stallSeconds} s`));
  });
  let isUsed = false;
  let given = Object.keys(env);
  onUp(async (...call) => {
    isUsed = true;
    const variables = given.filter((name) => !(name in env));
    if (variables.length > 0) {
      await peer.call('withhold', { variables });
      given = given.filter((name) => !variables.includes(name));
    }
    return peer.call(...call);
  });

  let killTimer: WakingTimer | undefined;
  const unhook = onAbort(signal, () => {
    child.stdin.end();
    killTimer = new WakingTimer(isUsed ? SHUTDOWN_MS : 0, () => child.kill('SIGKILL'));
  });
  const reason = await Promise.race([ended, unresponsive]);
  unwatch();
  onLost();
  unhook();
  killTimer?.clear();
  child.kill('SIGKILL');
  await Promise.all([exited, isUsed ? terminate(groups, tag) : undefined]);
  const error = new MycoError('HostUnavailable', `The local host stopped: ${reason}.`);
  peer.close(error);
  throw error;
}

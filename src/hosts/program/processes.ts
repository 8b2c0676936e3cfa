import type { ChildProcess } from 'node:child_process';
import { constants } from 'node:os';
import type { Writable } from 'node:stream';
import { onAbort } from '../../core/abort.ts';
import { WakingTimer } from '../../core/waking-timer.ts';
import type { Confinement, Exit } from '../protocol.ts';
import type { NetworkGateway } from '../sandbox/network-gateway.ts';
import { withoutSecrets } from '../sandbox/secret-variables.ts';
import { wrapInSandbox, HAS_SANDBOX_PARENT, type Command } from '../sandbox/wrap-command.ts';
import { createInterrupter, isGroupRunning, killGroup, TAG_VARIABLE, terminate } from '../termination.ts';
import { spawnDetached, type Streams } from './spawn.ts';
import { inWorktree } from './worktree-env.ts';

/** How long to wait for the end of output that a background process holds open. */
const DRAIN_MS = 500;
const SWEEP_MS = 1000;

/**
 * Variables that keep commands from waiting on an editor, a pager or a password prompt. `TERM` is left alone: with `dumb`,
 * Node's readline does no line editing, and the tests of a program that prompts fail.
 */
const NON_INTERACTIVE_ENV = {
  PAGER: 'cat',
  GIT_PAGER: 'cat',
  EDITOR: 'false',
  VISUAL: 'false',
  GIT_EDITOR: 'true',
  GIT_SEQUENCE_EDITOR: 'true',
  GIT_TERMINAL_PROMPT: '0',
  GIT_ASKPASS: '',
  SSH_ASKPASS_REQUIRE: 'never',
  GCM_INTERACTIVE: 'never',
  DEBIAN_FRONTEND: 'noninteractive',
};

/** git sets these variables for its hooks and aliases. If inherited, they would point every git command at one repository. */
const REPOSITORY_VARIABLES = /^GIT_(DIR|WORK_TREE|INDEX_FILE|COMMON_DIR|OBJECT_DIRECTORY|PREFIX|NAMESPACE)$/;

export interface ProcessSpec extends Omit<Streams, 'inputs' | 'handsOver'> {
  argv: [string, ...string[]];
  cwd: string;
  env?: Record<string, string>;
  confinement?: Confinement;
  stdin?: string;
  timeoutSeconds?: number;
  owner?: string;
  /** Called just before the process starts, with its full command, and a function that computes that command again later. */
  onPrepared?: (command: Command, prepare: () => Command) => void;
  /** Used instead of `stdin` for a process that gets input while it runs. */
  onStart?: (controls: ProcessControls) => void;
}

export interface ProcessControls {
  stdin: Writable;
  /** The process's descriptor 3, on which a named shell reads commands. */
  commandPipe: Writable;
  /** Returns a function that interrupts the process and whatever it starts from now on. */
  interrupter: () => () => void;
}

interface Group {
  id: number;
  tag: string;
  owner: string | undefined;
  hasSandboxParent: boolean;
  /** Whether the command has returned, so that only background processes are left. */
  hasReturned: boolean;
  outputOpen: boolean;
  gateway: NetworkGateway | undefined;
  /** Whether the owner was released. An exit from then on counts as a cancellation. */
  released?: boolean;
}

/** Runs each command in its own process group with no terminal, and tracks the group until all of its processes have ended. */
export class Processes {
  readonly #groups = new Set<Group>();
  readonly #env = Object.fromEntries(Object.entries(process.env).filter(([name]) => !REPOSITORY_VARIABLES.test(name)));
  #started = 0;
  #ending = false;

  constructor(
    private readonly tag: string,
    private readonly report: (group: number, running: boolean) => void,
  ) {
    // The id of an empty group may be reused by an unrelated process, so the group must be forgotten soon.
    setInterval(() => this.#groups.forEach((group) => this.#forgetIfGone(group)), SWEEP_MS).unref();
  }

  async run(spec: ProcessSpec, signal?: AbortSignal): Promise<Exit> {
    const allowed = spec.confinement?.allowedHosts;
    // Loaded late, since few users limit the sandbox's network to a list of hosts.
    const gateway =
      allowed &&
      (await (await import('../sandbox/network-gateway.ts')).openGateway(allowed, spec.onStderr ?? spec.onStdout));
    if (signal?.aborted || this.#ending) {
      gateway?.close();
      return { ending: 'cancelled', exitCode: 130, seconds: 0 };
    }
    return this.#run(spec, gateway, signal).catch((error: unknown) => {
      gateway?.close();
      throw error;
    });
  }

  async #run(spec: ProcessSpec, gateway: NetworkGateway | undefined, signal?: AbortSignal): Promise<Exit> {
    const startedAt = performance.now();
    const tag = `${this.tag}:${++this.#started}:`;
    const { onStart } = spec;
    const confinement = spec.confinement && { ...spec.confinement, proxyPort: gateway?.port };
    const prepare = (): Command => this.commandFor({ ...spec, confinement, env: { ...spec.env, [TAG_VARIABLE]: tag } });
    const command = prepare();
    spec.onPrepared?.(command, prepare);
    const inputs = onStart ? 2 : spec.stdin === undefined ? 0 : 1;
    const handsOver = HAS_SANDBOX_PARENT && gateway !== undefined;
    const { child, id, drained, stdin, commandPipe } = await spawnDetached(command, { ...spec, inputs, handsOver });
    gateway?.attach(child);
    const hasSandboxParent = HAS_SANDBOX_PARENT && confinement !== undefined;
    if (stdin && commandPipe) onStart?.({ stdin, commandPipe, interrupter: createInterrupter(id, hasSandboxParent) });
    else stdin?.end(spec.stdin);
    const group: Group = {
      id,
      tag,
      owner: spec.owner,
      hasSandboxParent,
      hasReturned: false,
      outputOpen: true,
      gateway,
    };
    this.#groups.add(group);
    this.report(id, true);
    void drained.then(() => (group.outputOpen = false));

    const { ending: seen, exitCode } = await waitFor(child, spec.timeoutSeconds, signal);
    const ending = group.released ? 'cancelled' : seen;
    if (ending !== 'exited') await this.#end(group);
    await withinDrainTime(drained);
    group.hasReturned = true;
    this.#forgetIfGone(group);
    if (spec.owner === undefined) await this.#end(group);
    return { ending, exitCode, seconds: Math.round(performance.now() - startedAt) / 1000 };
  }

  /** What is really started for a process: its command, with its whole environment, inside any sandbox. */
  commandFor({ argv, cwd, env, confinement }: Pick<ProcessSpec, 'argv' | 'cwd' | 'env' | 'confinement'>): Command {
    const inherited = confinement?.isForModel ? withoutSecrets(this.#env, confinement.passEnv) : this.#env;
    const whole = { ...inherited, ...NON_INTERACTIVE_ENV, ...env };
    const command = inWorktree({ argv, cwd, env: whole }, confinement !== undefined);
    return confinement ? wrapInSandbox(command, confinement) : command;
  }

  withhold(variables: string[]): void {
    for (const name of variables) delete this.#env[name];
  }

  async release(owner: string): Promise<void> {
    const owned = [...this.#groups].filter((group) => group.owner === owner);
    for (const group of owned) group.released = true;
    await Promise.all(owned.map((group) => this.#end(group)));
  }

  endAll(): Promise<void> {
    this.#ending = true;
    const ids = [...this.#groups].map((group) => group.id);
    return terminate(ids, this.tag);
  }

  async #end(group: Group): Promise<void> {
    if (!this.#groups.has(group)) return;
    // A sandbox's first process holds the output open, and nothing in the sandbox outlives it. So once the output has
    // closed, there are no processes to search for or wait for.
    if (group.hasSandboxParent && !group.outputOpen) killGroup(group.id);
    else await terminate([group.id], group.tag);
    this.#forget(group);
  }

  #forgetIfGone(group: Group): void {
    if (group.hasReturned && !group.outputOpen && !isGroupRunning(group.id)) this.#forget(group);
  }

  #forget(group: Group): void {
    group.gateway?.close();
    if (this.#groups.delete(group)) this.report(group.id, false);
  }
}

function waitFor(child: ChildProcess, seconds?: number, signal?: AbortSignal): Promise<Omit<Exit, 'seconds'>> {
  return new Promise((resolve) => {
    const timeOut = (): void => resolve({ ending: 'timeout', exitCode: 124 });
    const timer = seconds ? new WakingTimer(seconds * 1000, timeOut) : undefined;
    const unhook = onAbort(signal, () => resolve({ ending: 'cancelled', exitCode: 130 }));
    child.once('exit', (code, killedBy) => {
      timer?.clear();
      unhook();
      resolve({ ending: 'exited', exitCode: killedBy ? 128 + constants.signals[killedBy] : (code ?? 1) });
    });
  });
}

function withinDrainTime(drained: Promise<unknown>): Promise<void> {
  return new Promise((resolve) => {
    // Timers fire before pending reads, so on a busy host the output gets one more turn of the loop.
    const timer = new WakingTimer(DRAIN_MS, () => setImmediate(resolve));
    void drained.then(() => resolve(timer.clear()));
  });
}

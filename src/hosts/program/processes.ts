import type { ChildProcess } from 'node:child_process';
import { constants } from 'node:os';
import type { Writable } from 'node:stream';
import { onAbort } from '../../core/abort.ts';
import type { Confinement, Exit } from '../protocol.ts';
import { enclose, SANDBOX_LEADS } from '../sandbox/enclose.ts';
import { interrupterOf, isGroupRunning, killGroup, TAG_VARIABLE, terminate } from '../termination.ts';
import { start, type Streams } from './start.ts';
import { inWorktree } from './worktree-env.ts';

/** How long to wait for the end of output that a background process holds open. */
const DRAIN_MS = 500;
const SWEEP_MS = 1000;

/**
 * No one is there to answer an editor, a pager or a password prompt. `TERM` stays the user's: with `dumb`, Node's readline edits
 * no line, and the tests of a program that prompts fail.
 */
const UNATTENDED = {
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

/** git sets these for its hooks and aliases. Inherited, they would aim every git command at one repository. */
const REPOSITORY_VARIABLES = /^GIT_(DIR|WORK_TREE|INDEX_FILE|COMMON_DIR|OBJECT_DIRECTORY|PREFIX|NAMESPACE)$/;

export interface ProcessSpec extends Omit<Streams, 'inputs'> {
  argv: [string, ...string[]];
  cwd: string;
  env?: Record<string, string>;
  confinement?: Confinement;
  stdin?: string;
  timeoutSeconds?: number;
  owner?: string;
  /** In place of `stdin`, for a process that is talked to while it runs. */
  onStart?: (controls: ProcessControls) => void;
}

export interface ProcessControls {
  stdin: Writable;
  /** Its descriptor 3. */
  aside: Writable;
  /** Gives the way to interrupt it and whatever it starts from now on. */
  interrupter: () => () => void;
}

interface Group {
  id: number;
  tag: string;
  owner: string | undefined;
  /** Its command has returned, and only background processes are left. */
  lingering: boolean;
  outputOpen: boolean;
  /** Its owner has ended, so an exit from now on is not the command's own. */
  released?: boolean;
}

/** Starts each command as the leader of a session with no terminal, and answers for it until all of it has ended. */
export class Processes {
  readonly #tag: string;
  readonly #report: (group: number, running: boolean) => void;
  readonly #groups = new Set<Group>();
  readonly #env = Object.fromEntries(Object.entries(process.env).filter(([name]) => !REPOSITORY_VARIABLES.test(name)));
  #started = 0;
  #ending = false;

  constructor(tag: string, report: (group: number, running: boolean) => void) {
    this.#tag = tag;
    this.#report = report;
    // The id of an empty group may be given to a stranger, so it must not be remembered for long.
    setInterval(() => this.#groups.forEach((group) => this.#forgetIfGone(group)), SWEEP_MS).unref();
  }

  async run(launch: ProcessSpec, signal?: AbortSignal): Promise<Exit> {
    if (signal?.aborted || this.#ending) return { ending: 'cancelled', exitCode: 130, seconds: 0 };
    const startedAt = performance.now();
    const tag = `${this.#tag}:${++this.#started}:`;
    const { argv, cwd, confinement, onStart } = launch;
    const env = { ...this.#env, ...UNATTENDED, ...launch.env, [TAG_VARIABLE]: tag };
    const command = inWorktree({ argv, cwd, env }, confinement !== undefined);
    const inputs = onStart ? 2 : launch.stdin === undefined ? 0 : 1;
    const { child, id, drained, stdin, aside } = await start(confinement ? enclose(command, confinement) : command, {
      ...launch,
      inputs,
    });
    if (stdin && aside)
      onStart?.({ stdin, aside, interrupter: interrupterOf(id, SANDBOX_LEADS && Boolean(confinement)) });
    else stdin?.end(launch.stdin);
    const group: Group = { id, tag, owner: launch.owner, lingering: false, outputOpen: true };
    this.#groups.add(group);
    this.#report(id, true);
    void drained.then(() => (group.outputOpen = false));

    const { ending: seen, exitCode } = await waitFor(child, launch.timeoutSeconds, signal);
    const ending = group.released ? 'cancelled' : seen;
    if (ending !== 'exited') await this.#end(group);
    await withinDrainTime(drained);
    group.lingering = true;
    this.#forgetIfGone(group);
    if (launch.owner === undefined && confinement && SANDBOX_LEADS && !group.outputOpen && this.#groups.has(group)) {
      // Nothing in the sandbox outlives its first process, so this spares the search for strays, and the wait.
      killGroup(id);
      this.#forget(group);
    }
    if (launch.owner === undefined) await this.#end(group);
    return { ending, exitCode, seconds: Math.round(performance.now() - startedAt) / 1000 };
  }

  async release(owner: string): Promise<void> {
    const owned = [...this.#groups].filter((group) => group.owner === owner);
    for (const group of owned) group.released = true;
    await Promise.all(owned.map((group) => this.#end(group)));
  }

  endAll(): Promise<void> {
    this.#ending = true;
    return terminate(
      [...this.#groups].map((group) => group.id),
      this.#tag,
    );
  }

  async #end(group: Group): Promise<void> {
    if (!this.#groups.has(group)) return;
    await terminate([group.id], group.tag);
    this.#forget(group);
  }

  #forgetIfGone(group: Group): void {
    if (group.lingering && !group.outputOpen && !isGroupRunning(group.id)) this.#forget(group);
  }

  #forget(group: Group): void {
    if (this.#groups.delete(group)) this.#report(group.id, false);
  }
}

function waitFor(
  child: ChildProcess,
  seconds: number | undefined,
  signal?: AbortSignal,
): Promise<Omit<Exit, 'seconds'>> {
  return new Promise((resolve) => {
    const timer = seconds && setTimeout(() => resolve({ ending: 'timeout', exitCode: 124 }), seconds * 1000);
    const unhook = onAbort(signal, () => resolve({ ending: 'cancelled', exitCode: 130 }));
    child.once('exit', (code, killedBy) => {
      clearTimeout(timer);
      unhook();
      resolve({ ending: 'exited', exitCode: killedBy ? 128 + constants.signals[killedBy] : (code ?? 1) });
    });
  });
}

function withinDrainTime(drained: Promise<unknown>): Promise<void> {
  return new Promise((resolve) => {
    // Timers fire before pending reads, so on a busy host the output gets one more turn of the loop.
    const timer = setTimeout(() => setImmediate(resolve), DRAIN_MS);
    void drained.then(() => resolve(clearTimeout(timer)));
  });
}

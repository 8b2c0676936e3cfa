import { spawn, type ChildProcess } from 'node:child_process';
import { once } from 'node:events';
import { closeSync, existsSync } from 'node:fs';
import { Socket } from 'node:net';
import { constants } from 'node:os';
import type { Readable } from 'node:stream';
import { onAbort } from '../../core/abort.ts';
import { errnoOf, messageOf, MycoError } from '../../core/errors.ts';
import type { Exit } from '../protocol.ts';
import { isGroupRunning, TAG_VARIABLE, terminate } from '../termination.ts';
import { takePipe } from './pipes.ts';

/** How long to wait for the end of output that a background process holds open. */
const DRAIN_MS = 500;
const SWEEP_MS = 1000;

/** No one is there to answer an editor, a pager or a password prompt. */
const UNATTENDED = {
  TERM: 'dumb',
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

export interface Launch {
  argv: [string, ...string[]];
  cwd: string;
  env?: Record<string, string>;
  stdin?: string;
  timeoutSeconds: number;
  owner?: string;
  onStdout: (chunk: Buffer) => void;
  /** Without it, both streams go to `onStdout`, in the order they were written. */
  onStderr?: (chunk: Buffer) => void;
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

  async run(launch: Launch, signal?: AbortSignal): Promise<Exit> {
    if (signal?.aborted || this.#ending) return { ending: 'cancelled', exitCode: 130, seconds: 0 };
    const startedAt = performance.now();
    const tag = `${this.#tag}:${++this.#started}:`;
    const { child, id, drained } = await start(launch, {
      ...this.#env,
      ...UNATTENDED,
      ...launch.env,
      [TAG_VARIABLE]: tag,
    });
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

interface Started {
  child: ChildProcess;
  id: number;
  drained: Promise<unknown>;
}

async function start(launch: Launch, env: NodeJS.ProcessEnv): Promise<Started> {
  const { argv, cwd, stdin, onStdout, onStderr } = launch;
  const pipe = onStderr ? undefined : takePipe();
  const merged = pipe && new Socket({ fd: pipe.readFd, readable: true, writable: false });
  const output = pipe?.writeFd ?? 'pipe';
  try {
    const input = stdin === undefined ? 'ignore' : 'pipe';
    const child = spawn(argv[0], argv.slice(1), { cwd, env, detached: true, stdio: [input, output, output] });
    if (child.pid === undefined) throw (await once(child, 'error'))[0];
    // A program may exit without reading its input.
    child.stdin?.on('error', () => undefined).end(stdin);
    const streams = [drain(merged ?? child.stdout, onStdout), drain(child.stderr, onStderr ?? onStdout)];
    return { child, id: child.pid, drained: Promise.all(streams) };
  } catch (error) {
    merged?.destroy();
    throw new MycoError('ToolExecutionFailed', `Cannot start ${argv[0]}: ${whyNotStarted(error, cwd)}.`);
  } finally {
    if (pipe) closeSync(pipe.writeFd);
  }
}

function whyNotStarted(error: unknown, cwd: string): string {
  if (!existsSync(cwd)) return `the folder ${cwd} does not exist`;
  if (errnoOf(error) === 'ENOENT') return 'it is not installed, or not on PATH';
  return errnoOf(error) === 'E2BIG' ? 'the command is too long; put it in a file' : messageOf(error);
}

async function drain(stream: Readable | null, onData: (chunk: Buffer) => void): Promise<void> {
  if (stream) await new Promise((resolve) => stream.on('data', onData).on('close', resolve).on('error', resolve));
}

function waitFor(child: ChildProcess, seconds: number, signal?: AbortSignal): Promise<Omit<Exit, 'seconds'>> {
  return new Promise((resolve) => {
    const timer = setTimeout(() => resolve({ ending: 'timeout', exitCode: 124 }), seconds * 1000);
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

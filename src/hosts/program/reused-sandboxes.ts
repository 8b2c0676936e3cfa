/*
 * Runs myco's own confined programs, which are mostly git, one after another in a sandbox that stays open for a moment. Making a
 * bubblewrap sandbox costs several times as much as such a program does, and each task runs dozens of them.
 */
import { randomUUID } from 'node:crypto';
import { existsSync, statSync } from 'node:fs';
import { isAbsolute } from 'node:path';
import type { Writable } from 'node:stream';
import { onAbort } from '../../core/abort.ts';
import { deferred } from '../../core/deferred.ts';
import { orElse } from '../../core/errors.ts';
import { shellWord } from '../../core/shell-word.ts';
import { WakingTimer } from '../../core/waking-timer.ts';
import type { Exit } from '../protocol.ts';
import { HAS_SANDBOX_PARENT } from '../sandbox/wrap-command.ts';
import type { Processes, ProcessSpec } from './processes.ts';

const IDLE_MS = 5000;
/** The shell is process 2 of the sandbox's own process ids. Nowhere else may it signal every process, so there it exits. */
const END_LEFTOVERS = '[ $$ = 2 ] || exit $status; kill -KILL -1 2>/dev/null';
const STATUS_DIGITS = 3;

type Program = Omit<ProcessSpec, 'owner' | 'onStart'> & Required<Pick<ProcessSpec, 'onStderr'>>;
type ShellSpec = Pick<ProcessSpec, 'argv' | 'cwd' | 'env' | 'confinement'>;

export class ReusedSandboxes {
  readonly #idle = new Map<SandboxShell, { identity: string; timer: NodeJS.Timeout }>();

  constructor(private readonly processes: Processes) {}

  /** Whether a program is one to run here. One that cannot start is left to `Processes`, which says why. */
  canRun({ argv, cwd, confinement }: ShellSpec): boolean {
    return HAS_SANDBOX_PARENT && confinement !== undefined && existsSync(cwd) && !argv.join().includes('\0');
  }

  /** Like `Processes.run`, for a confined program. Nothing that the program starts outlives it. */
  async run(program: Program, signal?: AbortSignal): Promise<Exit> {
    const spec: ShellSpec = { argv: ['/bin/sh', '-s'], cwd: '/', env: program.env, confinement: program.confinement };
    // The rules are worked out once for a sandbox, as they are for a long command, since that takes hundreds of system calls.
    const identity = JSON.stringify([this.processes.commandFor({ ...spec, confinement: undefined }), spec.confinement]);
    const [idle] = [...this.#idle].find(([each, kept]) => kept.identity === identity && each.isUsable) ?? [];
    if (idle) this.#forget(idle);
    const shell = idle ?? new SandboxShell(this.processes, spec);
    const exit = await shell.run(program, signal);
    const expire = (): void => {
      this.#forget(shell);
      shell.close();
    };
    this.#idle.set(shell, { identity, timer: setTimeout(expire, IDLE_MS).unref() });
    return exit;
  }

  #forget(shell: SandboxShell): void {
    clearTimeout(this.#idle.get(shell)?.timer);
    this.#idle.delete(shell);
  }
}

/** A shell in a sandbox. It reads one program at a time, and prints a random marker on both outputs when the program has ended. */
class SandboxShell {
  #isOpen = true;
  /** The inode of each path that the sandbox's rules are about, when it was made. */
  readonly #inodes: Map<string, number | undefined>;
  readonly #stop = new AbortController();
  readonly #input = deferred<Writable>();
  readonly #ended: Promise<Exit>;
  #outputs: Record<'stdout' | 'stderr', MarkedOutput> | undefined;

  constructor(processes: Processes, spec: ShellSpec) {
    const { writable = [], guarded = [], visible = [] } = spec.confinement ?? {};
    const mounted = processes.commandFor(spec).argv.filter((word) => isAbsolute(word));
    this.#inodes = new Map([...mounted, ...writable, ...guarded, ...visible].map((path) => [path, inodeOf(path)]));
    const streams = {
      onStdout: (chunk: Buffer): void => this.#outputs?.stdout.add(chunk),
      onStderr: (chunk: Buffer): void => this.#outputs?.stderr.add(chunk),
    };
    this.#ended = processes
      .run({ ...spec, ...streams, onStart: ({ stdin }) => this.#input.resolve(stdin) }, this.#stop.signal)
      .finally(() => (this.#isOpen = false));
  }

  /** A mount holds on to a file, and not to its path, so the sandbox is out of date once such a file has been made anew. */
  get isUsable(): boolean {
    return this.#isOpen && [...this.#inodes].every(([path, inode]) => inodeOf(path) === inode);
  }

  async run(
    { argv, cwd, stdin = '', timeoutSeconds, onStdout, onStderr }: Program,
    signal?: AbortSignal,
  ): Promise<Exit> {
    const startedAt = performance.now();
    const marker = randomUUID();
    const [stdout, stderr] = [new MarkedOutput(marker, onStdout), new MarkedOutput(marker, onStderr)];
    this.#outputs = { stdout, stderr };
    const command = `(cd ${quoted([cwd])} && exec ${quoted(argv)})`;
    const report = `printf '${marker}%0${STATUS_DIGITS}d' $status`;
    const line = `${stdin ? `${printing(stdin)} | ${command}` : `${command} </dev/null`}; status=$?`;
    if (!signal?.aborted)
      void this.#input.promise.then((input) => input.write(`${line}; ${END_LEFTOVERS}; ${report}; ${report} >&2\n`));

    let hasTimedOut = false;
    const stop = (): void => this.#stop.abort();
    const timeOut = (): void => {
      hasTimedOut = true;
      stop();
    };
    const timer = timeoutSeconds ? new WakingTimer(timeoutSeconds * 1000, timeOut) : undefined;
    const unhook = onAbort(signal, stop);
    const returned = Promise.all([stdout.status, stderr.status]).then(([exitCode]) => ({
      ending: 'exited' as const,
      exitCode,
    }));
    const first = await Promise.race([returned, this.#ended]).finally(() => {
      timer?.clear();
      unhook();
    });
    const exit = this.#stop.signal.aborted ? await this.#ended : first;
    for (const output of [stdout, stderr]) output.flush();
    const seconds = Math.round(performance.now() - startedAt) / 1000;
    return hasTimedOut ? { ending: 'timeout', exitCode: 124, seconds } : { ...exit, seconds };
  }

  close(): void {
    void this.#input.promise.then((input) => input.end());
  }
}

/** Passes on a program's output, up to the marker and the exit status that follow it. */
class MarkedOutput {
  readonly #status = deferred<number>();
  readonly status = this.#status.promise;
  /** The end of the output so far, which may be the start of the marker. */
  #withheld = Buffer.alloc(0);

  constructor(
    private readonly marker: string,
    private readonly onData: (chunk: Buffer) => void,
  ) {}

  add(chunk: Buffer): void {
    const all = Buffer.concat([this.#withheld, chunk]);
    const endAt = Math.max(0, all.length - this.marker.length - STATUS_DIGITS);
    this.onData(all.subarray(0, endAt));
    this.#withheld = all.subarray(endAt);
    const end = this.#withheld.toString();
    if (!end.startsWith(this.marker) || end.length < this.marker.length + STATUS_DIGITS) return;
    this.#withheld = Buffer.alloc(0);
    this.#status.resolve(Number(end.slice(this.marker.length)));
  }

  flush(): void {
    this.onData(this.#withheld);
  }
}

function inodeOf(path: string): number | undefined {
  return orElse(undefined, () => statSync(path, { throwIfNoEntry: false })?.ino);
}

function quoted(words: string[]): string {
  return words.map(shellWord).join(' ');
}

/** A command that prints `text`. A shell's words cannot hold the null bytes that separate paths, so those come from the format. */
function printing(text: string): string {
  const pieces = text.split('\0');
  const last = `printf %s ${quoted(pieces.splice(-1))}`;
  return pieces.length > 0 ? `{ printf '%s\\0' ${quoted(pieces)}; ${last}; }` : last;
}

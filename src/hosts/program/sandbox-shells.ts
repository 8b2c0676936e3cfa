/*
 * Runs myco's own confined programs, which are mostly git, one after another in a sandbox that is kept open. Each task
 * runs dozens of them.
 */
import { randomUUID } from 'node:crypto';
import { existsSync } from 'node:fs';
import { onAbort } from '../../core/abort.ts';
import { deferred } from '../../core/deferred.ts';
import { shellWord } from '../../core/shell-word.ts';
import { WakingTimer } from '../../core/waking-timer.ts';
import type { Exit } from '../protocol.ts';
import { HAS_SANDBOX_PARENT } from '../sandbox/wrap-command.ts';
import { KeptSandbox, KeptSandboxes, type SandboxSpec } from './kept-sandboxes.ts';
import type { Processes, ProcessSpec } from './processes.ts';

const MOST_IDLE_SHELLS = 64;
/** The shell is process 2 of the sandbox's own process ids. Nowhere else may it signal every process, so there it exits. */
const END_LEFTOVERS = '[ $$ = 2 ] || exit $status; kill -KILL -1 2>/dev/null';
const STATUS_DIGITS = 3;

type Program = Omit<ProcessSpec, 'owner' | 'onStart'> & Required<Pick<ProcessSpec, 'onStderr'>>;

export class SandboxShells {
  readonly #shells = new KeptSandboxes<SandboxShell>(MOST_IDLE_SHELLS);

  constructor(private readonly processes: Processes) {}

  /** Whether a program is one to run here. One that cannot start is left to `Processes`, which says why. */
  canRun({ argv, cwd, confinement }: SandboxSpec): boolean {
    return HAS_SANDBOX_PARENT && confinement !== undefined && existsSync(cwd) && !argv.join().includes('\0');
  }

  /** Like `Processes.run`, for a confined program. Nothing that the program starts outlives it. */
  run(program: Program, signal?: AbortSignal): Promise<Exit> {
    const spec: SandboxSpec = { argv: ['/bin/sh', '-s'], cwd: '/', env: program.env, confinement: program.confinement };
    const identity = JSON.stringify([this.processes.commandFor({ ...spec, confinement: undefined }), spec.confinement]);
    const open = (): SandboxShell => new SandboxShell(this.processes, spec);
    return this.#shells.use(identity, open, (shell) => shell.run(program, signal));
  }
}

/** A shell in a sandbox. It reads one program at a time, and prints a random marker on both outputs when the program has ended. */
class SandboxShell extends KeptSandbox {
  #outputs: Record<'stdout' | 'stderr', MarkedOutput> | undefined;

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
    if (!signal?.aborted) this.input.write(`${line}; ${END_LEFTOVERS}; ${report}; ${report} >&2\n`);

    let hasTimedOut = false;
    const stop = (): void => this.stop.abort();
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
    const first = await Promise.race([returned, this.ended]).finally(() => {
      timer?.clear();
      unhook();
    });
    const exit = this.stop.signal.aborted ? await this.ended : first;
    for (const output of [stdout, stderr]) output.flush();
    const seconds = Math.round(performance.now() - startedAt) / 1000;
    return hasTimedOut ? { ending: 'timeout', exitCode: 124, seconds } : { ...exit, seconds };
  }

  protected onStdout(chunk: Buffer): void {
    this.#outputs?.stdout.add(chunk);
  }

  protected onStderr(chunk: Buffer): void {
    this.#outputs?.stderr.add(chunk);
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

function quoted(words: string[]): string {
  return words.map(shellWord).join(' ');
}

/** A command that prints `text`. A shell's words cannot hold the null bytes that separate paths, so those come from the format. */
function printing(text: string): string {
  const pieces = text.split('\0');
  const last = `printf %s ${quoted(pieces.splice(-1))}`;
  return pieces.length > 0 ? `{ printf '%s\\0' ${quoted(pieces)}; ${last}; }` : last;
}

/*
 * Runs myco's own programs, which are mostly git, one after another in a shell that is kept open. Each task runs dozens of them.
 * A confined program then needs no new sandbox, and no program needs a fork of Node, which on Linux costs more than most of them do.
 */
import { randomUUID } from 'node:crypto';
import { existsSync } from 'node:fs';
import { deferred } from '../../core/deferred.ts';
import { shellWord } from '../../core/shell-word.ts';
import type { Exit } from '../protocol.ts';
import { HAS_SANDBOX_PARENT } from '../sandbox/wrap-command.ts';
import { KeptProcess, KeptProcesses, type KeptSpec, type Request } from './kept-processes.ts';
import type { Processes } from './processes.ts';

const MOST_IDLE_SHELLS = 64;
/**
 * Shell code that kills whatever a confined program left running. `kill -1` is safe only in a sandbox with its own process
 * ids, where the shell is process 2. Anywhere else the shell exits instead.
 */
const END_LEFTOVERS = '[ $$ = 2 ] || exit $status; kill -KILL -1 2>/dev/null;';
const STATUS_DIGITS = 3;
/** A shell's exit codes for a program that it cannot start. */
const NOT_STARTED = [126, 127];

export class KeptShells {
  readonly #shells = new KeptProcesses<KeptShell>(MOST_IDLE_SHELLS);

  constructor(private readonly processes: Processes) {}

  /**
   * Whether a program can run in a kept shell. It must leave nothing running, or be confined, since only a confined shell
   * can kill leftovers. A program that cannot start is left to `Processes`, which says why.
   */
  canRun({ argv, cwd, confinement, leavesNoProcess = false }: KeptSpec & { leavesNoProcess?: boolean }): boolean {
    // Where `/bin/sh` is bash, it takes options such as `errexit` from this variable.
    if (process.env.SHELLOPTS !== undefined) return false;
    const leavesNothingRunning = confinement !== undefined || leavesNoProcess;
    return HAS_SANDBOX_PARENT && leavesNothingRunning && existsSync(cwd) && !argv.join().includes('\0');
  }

  /** Like `Processes.run`. */
  async run(program: Request, signal?: AbortSignal): Promise<Exit> {
    const spec: KeptSpec = { argv: ['/bin/sh', '-s'], cwd: '/', env: program.env, confinement: program.confinement };
    const identity = JSON.stringify([this.processes.commandFor({ ...spec, confinement: undefined }), spec.confinement]);
    const open = (): KeptShell => new KeptShell(this.processes, spec);
    const exit = await this.#shells.use(identity, open, (shell) => shell.run(program, signal));
    return !program.confinement && NOT_STARTED.includes(exit.exitCode) ? this.processes.run(program, signal) : exit;
  }
}

/** A shell that reads one program at a time, and prints a random marker on both outputs when the program has ended. */
class KeptShell extends KeptProcess {
  #outputs: Record<'stdout' | 'stderr', MarkedOutput> | undefined;

  async run(
    { argv, cwd, confinement, stdin = '', timeoutSeconds, onStdout, onStderr }: Request,
    signal?: AbortSignal,
  ): Promise<Exit> {
    const marker = randomUUID();
    const [stdout, stderr] = [new MarkedOutput(marker, onStdout), new MarkedOutput(marker, onStderr)];
    this.#outputs = { stdout, stderr };
    const command = `(cd -P ${quoted([cwd])} || exit ${NOT_STARTED[0]}; exec ${quoted(argv)})`;
    const report = `printf '${marker}%0${STATUS_DIGITS}d' $status`;
    const line = `${stdin ? `${printing(stdin)} | ${command}` : `${command} </dev/null`}; status=$?`;
    const answered = Promise.all([stdout.status, stderr.status]).then(([exitCode]) => exitCode);
    const script = `${line}; ${confinement ? END_LEFTOVERS : ''} ${report}; ${report} >&2\n`;
    const exit = await this.send(script, answered, timeoutSeconds, signal);
    for (const output of [stdout, stderr]) output.flush();
    return exit;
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
    const markerAt = all.indexOf(this.marker);
    const endAt = markerAt >= 0 ? markerAt : Math.max(0, all.length - this.marker.length);
    this.onData(all.subarray(0, endAt));
    this.#withheld = all.subarray(endAt);
    const status = this.#withheld.subarray(this.marker.length).subarray(0, STATUS_DIGITS);
    if (status.length < STATUS_DIGITS) return;
    this.#withheld = Buffer.alloc(0);
    this.#status.resolve(Number(status.toString()));
  }

  flush(): void {
    this.onData(this.#withheld);
  }
}

function quoted(words: string[]): string {
  return words.map(shellWord).join(' ');
}

/** A command that prints `text`. Shell arguments cannot hold null bytes, which separate paths, so printf's format supplies those. */
function printing(text: string): string {
  const pieces = text.split('\0');
  const last = `printf %s ${quoted(pieces.splice(-1))}`;
  return pieces.length > 0 ? `{ printf '%s\\0' ${quoted(pieces)}; ${last}; }` : last;
}

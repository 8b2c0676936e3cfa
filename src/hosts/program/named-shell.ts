import { randomUUID } from 'node:crypto';
import { waitAtMost } from '../../core/abort.ts';
import { fallBackTo, toolFailure } from '../../core/errors.ts';
import { Semaphore } from '../../core/semaphore.ts';
import type { Exit, HostApi, JobUpdate } from '../protocol.ts';
import { BASH_ARGV } from './commands.ts';
import { Job, type JobSpec } from './job.ts';
import type { Processes } from './processes.ts';

/** How long a command has to stop after each interrupt. */
const INTERRUPT_MS = 2000;
/** How many times a command is sent SIGINT before its shell is killed. One is too few: a program that is just starting can miss it. */
const INTERRUPTS = 2;
/** How long a command that was typed as input is waited for. */
const TYPED_SECONDS = 2;

/**
 * The script that the shell runs. It reads commands on descriptor 3, which leaves stdin to the commands. After each command it
 * prints `marker` and the exit status on a copy of stdout, which the command cannot have redirected. An interrupt cannot break
 * out of a shell function, so there it ends the shell before the function's next step can run. An interrupt that arrives after
 * its command has ended is ignored, or it would skip the next command.
 */
function shellScript(marker: string): string {
  return `exec 4>&1; myco_return() { return "$1"; }
    trap '[ -z "\${FUNCNAME-}" ] || exit 130; [ -z "\${myco_running-}" ] || continue 1000' INT
    while { myco_status=$? myco_running=; printf '${marker}%03d' "$myco_status" >&4; } 2>/dev/null; IFS= read -r -d '' myco_command <&3; do
      myco_running=1; myco_return "$myco_status" && :; eval "$myco_command" 3<&- 4>&-
    done`;
}

type ShellCommand = Omit<Parameters<HostApi['enter']>[0], 'owner' | 'id'>;

/** A bash that keeps its folder and variables from one command to the next. */
export class NamedShell extends Job {
  readonly #commandQueue = new Semaphore();
  readonly #marker: string;
  /** The end of the output so far, held back while it may be the start of a marker. */
  #withheld = '';
  /** Set until the shell is ready for another command. */
  #busy: { done: Promise<void>; finish: () => void; since: number } | undefined;
  #lastExit: Exit | undefined;
  #sendInterrupt = (): void => undefined;

  constructor(processes: Processes, spec: JobSpec) {
    const marker = `\x01${randomUUID()}`;
    super(processes, spec, [...BASH_ARGV, shellScript(marker)]);
    this.#marker = marker;
    void this.#commandQueue.run(() => this.#becomeBusy()).catch(fallBackTo(undefined));
  }

  /** Runs a command, after interrupting any earlier one. A `background` command answers with only its tail, and leaves its output unread. */
  async enter({ command, waitSeconds, background }: ShellCommand, signal?: AbortSignal): Promise<JobUpdate> {
    if (command.includes('\0')) throw toolFailure('A command cannot hold a null byte.');
    const update = (): JobUpdate => (background ? { ...this.#status(), output: this.tail } : this.read());
    return this.#commandQueue.run(async () => {
      await this.#interrupt();
      if (this.exit) return { ...update(), exit: undefined };
      signal?.throwIfAborted();
      const { commandPipe, interrupter } = await this.controls;
      this.#sendInterrupt = interrupter();
      const done = this.#becomeBusy();
      this.forgetTail();
      commandPipe.write(`${command}\0`);
      await waitAtMost(waitSeconds === undefined ? undefined : waitSeconds * 1000, done, signal);
      if (!this.#busy || this.exit || !(signal?.aborted || background)) return update();
      await this.#interrupt();
      return { ...update(), exit: { ending: signal?.aborted ? 'cancelled' : 'timeout', exitCode: 130, seconds: 0 } };
    }, signal);
  }

  override read(): JobUpdate {
    return { ...super.read(), ...this.#status() };
  }

  /** As at a terminal, what is typed while no command runs is the next command. */
  override write(input: string): Promise<JobUpdate> {
    return this.#busy || this.exit ? super.write(input) : this.enter({ command: input, waitSeconds: TYPED_SECONDS });
  }

  protected override onOutput(chunk: Buffer): void {
    const marker = this.#marker;
    const bytes = this.#withheld + chunk.toString('latin1');
    const found = bytes.indexOf(marker);
    const start = found === -1 ? bytes.lastIndexOf(marker.charAt(0)) : found;
    const isMarker = found !== -1 || (start !== -1 && marker.startsWith(bytes.slice(start)));
    this.#withheld = isMarker ? bytes.slice(start) : '';
    super.onOutput(Buffer.from(isMarker ? bytes.slice(0, start) : bytes, 'latin1'));

    const [, status, rest] = /^(\d{3})(.*)$/s.exec(this.#withheld.slice(marker.length)) ?? [];
    if (rest === undefined) return;
    const seconds = Math.round(performance.now() - (this.#busy?.since ?? 0)) / 1000;
    this.#lastExit = { ending: 'exited', exitCode: Number(status), seconds };
    this.#busy?.finish();
    this.#busy = undefined;
    this.#withheld = '';
    if (rest) this.onOutput(Buffer.from(rest, 'latin1'));
  }

  #status(): Omit<JobUpdate, 'output'> {
    if (this.exit) return { state: 'ended', exit: this.exit };
    return this.#busy ? { state: 'running' } : { state: 'idle', exit: this.#lastExit };
  }

  #becomeBusy(): Promise<void> {
    let finish = (): void => undefined;
    const done = Promise.race([new Promise<void>((resolve) => (finish = resolve)), this.ended.then(() => undefined)]);
    this.#busy = { done, finish, since: performance.now() };
    return done;
  }

  async #interrupt(): Promise<void> {
    for (let sent = 0; this.#busy && !this.exit; sent++) {
      if (sent === INTERRUPTS) return this.kill();
      this.#sendInterrupt();
      await waitAtMost(INTERRUPT_MS, this.#busy.done);
    }
  }
}

import { EventEmitter, once } from 'node:events';
import { characterStart } from '../../core/cuts.ts';
import { deferred } from '../../core/deferred.ts';
import { fallBackTo, toolFailure, type MycoError } from '../../core/errors.ts';
import type { Exit, HostApi, JobUpdate } from '../protocol.ts';
import { commandArgv } from './commands.ts';
import { BoundedOutput, fromFirstLine, readable, WholeCharacters } from './output.ts';
import type { ProcessControls, ProcessSpec, Processes } from './processes.ts';

const TAIL_BYTES = 2000;
/** Ctrl-D. */
const END_OF_INPUT = '\x04';
const MOST_UNREAD_INPUT_BYTES = 1024 * 1024;
/** After input is written: the longest wait for output, and the silence after which the output counts as complete. */
const ANSWER_MS = 2000;
const QUIET_MS = 200;

export type JobSpec = Parameters<HostApi['startJob']>[0];

/** A background process, whose output can be read and whose input can be written while it runs. */
export class Job {
  readonly ended: Promise<Exit>;
  /** Rejects if the process cannot start. */
  readonly controls: Promise<ProcessControls>;
  protected exit: Exit | undefined;
  readonly #stop = new AbortController();
  readonly #events = new EventEmitter();
  readonly #whole = new WholeCharacters();
  #unread: BoundedOutput;
  #tail = Buffer.alloc(0);
  #isTailCut = false;

  constructor(
    processes: Processes,
    private readonly spec: JobSpec,
    argv: ProcessSpec['argv'] = commandArgv(spec.command ?? ''),
  ) {
    this.#unread = new BoundedOutput(spec.outputBytes, spec.spillFolder);
    const { promise: started, resolve: onStart } = deferred<ProcessControls>();
    const launch: ProcessSpec = { ...spec, argv, onStdout: (chunk) => this.onOutput(chunk), onStart };
    this.ended = processes.run(launch, this.#stop.signal).then((exit) => (this.exit = exit));
    this.controls = Promise.race([started, this.ended.then(() => Promise.reject(hasEnded(spec.id)))]);
  }

  get tail(): string {
    return readable(this.#isTailCut ? fromFirstLine(this.#tail) : this.#tail);
  }

  read(): JobUpdate {
    const output = this.#unread.finish();
    this.#unread = new BoundedOutput(this.spec.outputBytes, this.spec.spillFolder);
    return { output, state: this.exit ? 'ended' : 'running', exit: this.exit };
  }

  async write(input: string): Promise<JobUpdate> {
    const { stdin } = await this.controls;
    if (this.exit) throw hasEnded(this.spec.id);
    if (stdin.writableLength > MOST_UNREAD_INPUT_BYTES) throw toolFailure(`${this.spec.id} is not reading its input.`);
    if (input.endsWith(END_OF_INPUT)) stdin.end(input.slice(0, -1));
    else stdin.write(input);
    await Promise.race([this.#waitForOutput(), this.ended]);
    return this.read();
  }

  async stop(): Promise<JobUpdate> {
    await this.kill();
    return this.read();
  }

  protected forgetTail(): void {
    this.#tail = Buffer.alloc(0);
    this.#isTailCut = false;
  }

  protected async kill(): Promise<void> {
    this.#stop.abort();
    await this.ended;
  }

  protected onOutput(chunk: Buffer): void {
    const whole = this.#whole.next(chunk);
    this.#unread.add(whole);
    const recent = Buffer.concat([this.#tail, whole]);
    this.#tail = recent.subarray(characterStart(recent, recent.length - TAIL_BYTES));
    this.#isTailCut ||= this.#tail.length < recent.length;
    this.#events.emit('output');
  }

  async #waitForOutput(): Promise<void> {
    const deadline = performance.now() + ANSWER_MS;
    const printsWithin = (ms: number): Promise<boolean> =>
      once(this.#events, 'output', { signal: AbortSignal.timeout(ms) }).then(Boolean, fallBackTo(false));
    let isAnswering = await printsWithin(ANSWER_MS);
    while (isAnswering && performance.now() < deadline) isAnswering = await printsWithin(QUIET_MS);
  }
}

function hasEnded(id: string): MycoError {
  return toolFailure(`${id} has ended.`);
}

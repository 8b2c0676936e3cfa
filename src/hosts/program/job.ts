import { EventEmitter, once } from 'node:events';
import { fallBackTo, MycoError } from '../../core/errors.ts';
import type { Exit, HostApi, JobUpdate } from '../protocol.ts';
import { argvOf } from './commands.ts';
import { BoundedOutput, readable } from './output.ts';
import type { ProcessControls, ProcessSpec, Processes } from './processes.ts';

const TAIL_BYTES = 2000;
/** Ctrl-D. */
const END_OF_INPUT = '\x04';
const MOST_UNREAD_INPUT_BYTES = 1024 * 1024;
/** How long the answer to some input is waited for, and the silence that ends it. */
const ANSWER_MS = 2000;
const QUIET_MS = 200;

export type JobOrder = Parameters<HostApi['startJob']>[0];

/** A process that runs on while it is read, written to and waited for. */
export class Job {
  readonly ended: Promise<Exit>;
  /** Rejects if it cannot start. */
  readonly controls: Promise<ProcessControls>;
  protected exit: Exit | undefined;
  readonly #stop = new AbortController();
  readonly #events = new EventEmitter();
  #unread: BoundedOutput;
  #tail = Buffer.alloc(0);

  constructor(
    processes: Processes,
    private readonly order: JobOrder,
    argv: ProcessSpec['argv'] = argvOf(order.command ?? ''),
  ) {
    this.#unread = new BoundedOutput(order.outputBytes, order.spillFolder);
    let onStart: (controls: ProcessControls) => void;
    const started = new Promise<ProcessControls>((resolve) => (onStart = resolve));
    const launch: ProcessSpec = { ...order, argv, onStdout: (chunk) => this.hear(chunk), onStart: (it) => onStart(it) };
    this.ended = processes.run(launch, this.#stop.signal).then((exit) => (this.exit = exit));
    this.controls = Promise.race([started, this.ended.then(() => Promise.reject(hasEnded(order.id)))]);
  }

  get tail(): string {
    return readable(this.#tail);
  }

  read(): JobUpdate {
    const output = this.#unread.finish();
    this.#unread = new BoundedOutput(this.order.outputBytes, this.order.spillFolder);
    return { output, state: this.exit ? 'ended' : 'running', exit: this.exit };
  }

  async write(input: string): Promise<JobUpdate> {
    const { stdin } = await this.controls;
    if (this.exit) throw hasEnded(this.order.id);
    if (stdin.writableLength > MOST_UNREAD_INPUT_BYTES)
      throw new MycoError('ToolExecutionFailed', `${this.order.id} is not reading its input.`);
    if (input.endsWith(END_OF_INPUT)) stdin.end(input.slice(0, -1));
    else stdin.write(input);
    await Promise.race([this.#answer(), this.ended]);
    return this.read();
  }

  async stop(): Promise<JobUpdate> {
    await this.kill();
    return this.read();
  }

  protected forgetTail(): void {
    this.#tail = Buffer.alloc(0);
  }

  protected async kill(): Promise<void> {
    this.#stop.abort();
    await this.ended;
  }

  protected hear(chunk: Buffer): void {
    this.#unread.add(chunk);
    this.#tail = Buffer.concat([this.#tail, chunk]).subarray(-TAIL_BYTES);
    this.#events.emit('output');
  }

  async #answer(): Promise<void> {
    const deadline = performance.now() + ANSWER_MS;
    const hearsWithin = (ms: number): Promise<boolean> =>
      once(this.#events, 'output', { signal: AbortSignal.timeout(ms) }).then(Boolean, fallBackTo(false));
    let isAnswering = await hearsWithin(ANSWER_MS);
    while (isAnswering && performance.now() < deadline) isAnswering = await hearsWithin(QUIET_MS);
  }
}

function hasEnded(id: string): MycoError {
  return new MycoError('ToolExecutionFailed', `${id} has ended.`);
}

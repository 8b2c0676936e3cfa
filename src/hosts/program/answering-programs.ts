/* Keeps unconfined programs that answer one input after another, such as `git update-ref --stdin`, running between `exec` calls. */
import { deferred } from '../../core/deferred.ts';
import type { Exit } from '../protocol.ts';
import { KeptProcess, KeptProcesses, type Request } from './kept-processes.ts';
import type { Processes } from './processes.ts';

const MOST_IDLE_PROGRAMS = 16;
/**
 * The age at which a kept program is replaced. git reads its config and the clock only once, so its reflog times can lag by
 * this much.
 */
const OLDEST_MS = 30_000;

type Question = Request & { answerEnd?: string };

export class AnsweringPrograms {
  readonly #programs = new KeptProcesses<AnsweringProgram>(MOST_IDLE_PROGRAMS);

  constructor(private readonly processes: Processes) {}

  canRun({ answerEnd, confinement }: Pick<Question, 'answerEnd' | 'confinement'>): boolean {
    return answerEnd !== undefined && !confinement;
  }

  /** Like `Processes.run`, but resolves once the program's output ends with `answerEnd`. */
  run(question: Question, signal?: AbortSignal): Promise<Exit> {
    const { argv, cwd, env } = question;
    const identity = JSON.stringify(this.processes.commandFor({ argv, cwd, env }));
    const open = (): AnsweringProgram => new AnsweringProgram(this.processes, { argv, cwd, env });
    return this.#programs.use(identity, open, (program) => program.ask(question, signal));
  }

  closeIn(folder: string): Promise<void> {
    return this.#programs.closeIn(folder);
  }
}

class AnsweringProgram extends KeptProcess {
  #outputs: Pick<Request, 'onStdout' | 'onStderr'> | undefined;
  readonly #startedAt = Date.now();

  override isCurrent(askedAt: number): boolean {
    return Date.now() < this.#startedAt + OLDEST_MS && super.isCurrent(askedAt);
  }

  ask(
    { stdin = '', answerEnd = '', timeoutSeconds, onStdout, onStderr }: Question,
    signal?: AbortSignal,
  ): Promise<Exit> {
    const answered = deferred<number>();
    const end = Buffer.from(answerEnd);
    let tail = Buffer.alloc(0);
    const watchForEnd = (chunk: Buffer): void => {
      onStdout(chunk);
      tail = Buffer.concat([tail, chunk]).subarray(-end.length);
      if (tail.equals(end)) answered.resolve(0);
    };
    this.#outputs = { onStdout: watchForEnd, onStderr };
    return this.send(stdin, answered.promise, timeoutSeconds, signal);
  }

  protected onStdout(chunk: Buffer): void {
    this.#outputs?.onStdout(chunk);
  }

  protected onStderr(chunk: Buffer): void {
    this.#outputs?.onStderr(chunk);
  }
}

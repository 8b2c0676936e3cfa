import { WORKER } from '../context/roles.ts';
import { withController } from '../core/abort.ts';
import { MycoError, type ErrorInfo } from '../core/errors.ts';
import { endedBy } from '../core/outcome.ts';
import type { Bench, Remains, Workspace } from '../workspace/workspace.ts';
import { Attempts, type AttemptParts } from './attempts.ts';
import type { ReadyTask, TaskEnding, TaskRunner } from './task-runner.ts';

export interface RunnerParts extends AttemptParts {
  session: string;
  workspace: Workspace;
  /** Told of a fault in myco itself, so that its stack is not lost. */
  onFault: (error: unknown) => void;
}

/** Runs tasks in this process, with workers on shards. */
export class LocalRunner implements TaskRunner {
  readonly #numbersInUse = new Set<number>();

  constructor(private readonly parts: RunnerParts) {}

  async run(ready: ReadyTask, signal: AbortSignal): Promise<TaskEnding> {
    const { supervisor, rollout } = this.parts;
    const { address, model, priority } = ready;
    if (model) supervisor.register(address, WORKER, model);
    await supervisor.slots.take(address, priority, signal);

    const ending = signal.aborted ? undefined : await this.#withNumber((slot) => this.#onBench(ready, slot, signal));
    // A worker that said done is not done if its work was refused.
    const error = ending ? ending.error : MycoError.from(signal.reason).toJSON();
    if (model && error) rollout.note({ type: 'agent.ended', agent: address, outcome: endedBy(error) });
    return ending ?? { status: 'pending' };
  }

  release({ address }: ReadyTask): void {
    this.parts.supervisor.slots.release(address);
  }

  async #onBench(ready: ReadyTask, slot: number, signal: AbortSignal): Promise<TaskEnding> {
    const { workspace, rollout, session, onFault } = this.parts;
    const { address, task } = ready;
    const env = { MYCO_TASK: task.id, MYCO_SESSION: session, MYCO_SLOT: String(slot) };
    let bench: Bench | undefined;
    try {
      const opened = await workspace.open({ address, id: task.id, title: task.title, verify: task.verify, env });
      bench = opened;
      await rollout.append({ type: 'task.started', task: address, folder: opened.folder, branch: opened.branch });
      const accepted = await withController(signal, (stop) => new Attempts(this.parts, ready, opened, stop).run());
      await opened.close();
      return { status: 'done', ...accepted };
    } catch (thrown) {
      if (!(thrown instanceof MycoError)) onFault(thrown);
      const remains = (await bench?.close()) ?? {};
      const { status, error } = endedBy(MycoError.from(thrown).toJSON());
      return { status, error: withRemains(error, remains), branch: remains.branch };
    }
  }

  /** `MYCO_SLOT`: the smallest number that no running task has. */
  async #withNumber<T>(work: (slot: number) => Promise<T>): Promise<T> {
    let slot = 0;
    while (this.#numbersInUse.has(slot)) slot++;
    this.#numbersInUse.add(slot);
    return work(slot).finally(() => this.#numbersInUse.delete(slot));
  }
}

function withRemains(error: ErrorInfo, { folder }: Remains): ErrorInfo {
  return folder ? { ...error, hint: `${error.hint} Its files are kept in ${folder}.` } : error;
}

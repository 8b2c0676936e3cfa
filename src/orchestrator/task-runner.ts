import { WORKER } from '../context/roles.ts';
import { withController } from '../core/abort.ts';
import type { Address } from '../core/address.ts';
import { MycoError, type ErrorInfo } from '../core/errors.ts';
import { endedBy } from '../core/outcome.ts';
import type { Model } from '../models/model.ts';
import type { Task } from '../plan/plan.ts';
import type { EntryOf } from '../rollout/records.ts';
import type { Bench, Remains } from '../workspace/workspace.ts';
import { Attempts, type AttemptParts } from './attempts.ts';
import type { Situation } from './brief.ts';

/** A task that is ready, with all that its runner needs to know. */
export interface Order extends Situation {
  task: Task;
  address: Address;
  /** Undefined for a task that is a command. */
  model: Model | undefined;
  priority: number;
}

export type TaskEnding = Omit<EntryOf<'task.ended'>, 'type' | 'task'>;

/** Takes one task from ready to merged, or to a failure with its work kept. */
export interface TaskRunner {
  run(order: Order, signal: AbortSignal): Promise<TaskEnding>;
  /** Lets the next task have this one's slot. It is called once those that this one held back have been queued. */
  release(order: Order): void;
}

/** Runs tasks in this process, with workers on shards. */
export class LocalTaskRunner implements TaskRunner {
  readonly #numbersInUse = new Set<number>();

  constructor(private readonly parts: AttemptParts) {}

  async run(order: Order, signal: AbortSignal): Promise<TaskEnding> {
    const { supervisor, rollout } = this.parts;
    const { address, model, priority } = order;
    if (model) supervisor.register(address, WORKER, model);
    await supervisor.slots.take(address, priority, signal);

    const ending = signal.aborted ? undefined : await this.#withNumber((slot) => this.#onBench(order, slot, signal));
    // A worker that said done is not done if its work was refused.
    const error = ending ? ending.error : MycoError.from(signal.reason).toJSON();
    if (model && error) rollout.note({ type: 'agent.ended', agent: address, outcome: endedBy(error) });
    return ending ?? { status: 'pending' };
  }

  release({ address }: Order): void {
    this.parts.supervisor.slots.release(address);
  }

  async #onBench(order: Order, slot: number, signal: AbortSignal): Promise<TaskEnding> {
    const { workspace, rollout, session, onFault } = this.parts;
    const { address, task } = order;
    const env = { MYCO_TASK: task.id, MYCO_SESSION: session, MYCO_SLOT: String(slot) };
    let bench: Bench | undefined;
    try {
      const opened = (bench = await workspace.open({
        address,
        id: task.id,
        title: task.title,
        verify: task.verify,
        env,
      }));
      await rollout.append({ type: 'task.started', task: address, folder: opened.folder, branch: opened.branch });
      const accepted = await withDeadline(task, signal, (bounded) =>
        new Attempts(this.parts, order, opened, bounded).run(),
      );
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

function withDeadline<T>(
  { timeoutSeconds }: Task,
  signal: AbortSignal,
  work: (signal: AbortSignal) => Promise<T>,
): Promise<T> {
  if (timeoutSeconds === undefined) return work(signal);
  return withController(signal, async (controller) => {
    const expire = (): void =>
      controller.abort(new MycoError('TaskTimedOut', `The task timed out after ${timeoutSeconds} s.`));
    const timer = setTimeout(expire, timeoutSeconds * 1000);
    return work(controller.signal).finally(() => clearTimeout(timer));
  });
}

function withRemains(error: ErrorInfo, { folder }: Remains): ErrorInfo {
  return folder ? { ...error, hint: `${error.hint} Its files are kept in ${folder}.` } : error;
}

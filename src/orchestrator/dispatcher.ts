import { childOf, type Address } from '../core/address.ts';
import { failure, type ErrorInfo } from '../core/errors.ts';
import type { Model } from '../models/model.ts';
import { chainLengths, dependentsOf } from '../plan/graph.ts';
import type { Task } from '../plan/plan.ts';
import type { TaskStatus } from '../rollout/records.ts';
import type { Rollout } from '../rollout/rollout.ts';
import { doomedTasks, readyTasks } from './schedule.ts';
import type { ReadyTask, TaskEnding, TaskRunner } from './task-runner.ts';

export interface Dispatch {
  /** The agent that the tasks are children of. */
  parent: Address;
  tasks: Task[];
  /** By task id. A task that is a command has none. */
  models: ReadonlyMap<string, Model>;
  /** How the base failed its checks, if it did. */
  redBase: ErrorInfo | undefined;
}

/** Starts each task of a graph when it is ready, until nothing more can run. */
export class Dispatcher {
  readonly #progress = new Map<string, TaskStatus | 'running'>();
  readonly #running = new Set<Promise<void>>();
  readonly #chains: Map<string, number>;
  readonly #dependents: Map<string, Task[]>;
  #redBase: ErrorInfo | undefined;

  constructor(
    private readonly dispatch: Dispatch,
    private readonly runner: TaskRunner,
    private readonly rollout: Rollout,
    private readonly signal: AbortSignal,
  ) {
    this.#chains = chainLengths(dispatch.tasks);
    this.#dependents = dependentsOf(dispatch.tasks);
    this.#redBase = dispatch.redBase;
  }

  async run(): Promise<void> {
    this.#startReadyTasks();
    while (this.#running.size > 0) await Promise.all(this.#running);
  }

  #startReadyTasks(): void {
    if (this.signal.aborted) return;
    const ready = readyTasks(this.dispatch.tasks, this.#progress, this.#chains);
    for (const task of this.#redBase ? this.#toMendTheBase(ready) : ready) {
      this.#progress.set(task.id, 'running');
      const run = this.#run(this.#prepare(task)).then(() => void this.#running.delete(run));
      this.#running.add(run);
    }
  }

  /** One task gets to mend a red base. If it cannot, the gate may be broken, and would burn every task's attempts. */
  #toMendTheBase(ready: Task[]): Task[] {
    const first = ready.find((task) => !task.run) ?? ready[0];
    return first && this.#progress.size === 0 ? [first] : [];
  }

  async #run(ready: ReadyTask): Promise<void> {
    const { task } = ready;
    const ending = await this.runner.run(ready, this.signal);
    this.#end(task, ending);
    if (ending.status === 'done') this.#redBase = undefined;
    if (ending.status === 'failed') this.#skipDependentsOf(task);
    this.#startReadyTasks();
    this.runner.release(ready);
  }

  #skipDependentsOf({ id }: Task): void {
    const error = failure('DependencyFailed', `It waits for ${id}, which failed.`);
    for (const task of doomedTasks(id, this.#dependents, this.#progress)) this.#end(task, { status: 'skipped', error });
  }

  #end({ id }: Task, ending: TaskEnding): void {
    this.#progress.set(id, ending.status);
    this.rollout.note({ type: 'task.ended', task: childOf(this.dispatch.parent, id), ...ending });
  }

  #prepare(task: Task): ReadyTask {
    const { parent, models } = this.dispatch;
    const reports = task.after.map((id) => {
      const { title, summary = '' } = this.rollout.state.task(childOf(parent, id));
      return { id, title, summary };
    });
    return {
      task,
      address: childOf(parent, task.id),
      model: models.get(task.id),
      priority: this.#chains.get(task.id) ?? 0,
      reports,
      redBase: this.#redBase,
    };
  }
}

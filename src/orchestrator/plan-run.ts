import { childOf, type Address } from '../core/address.ts';
import { messageOf, MycoError, type ErrorInfo } from '../core/errors.ts';
import type { Model } from '../models/model.ts';
import type { Task } from '../plan/plan.ts';
import type { Rollout } from '../rollout/rollout.ts';
import type { Rules, Workspace } from '../workspace/workspace.ts';
import { Dispatcher } from './dispatcher.ts';
import { markTasks, type PlanFile } from './plan-file.ts';
import type { TaskRunner } from './task-runner.ts';

/** A plan that has been read and checked, and how to run it. */
export interface Commission {
  parent: Address;
  file: PlanFile;
  tasks: Task[];
  models: ReadonlyMap<string, Model>;
  rules: Rules;
  attempts: number;
  /** False leaves the work on the integration branch. */
  merge: boolean;
}

export interface PlanOutcome {
  status: 'done' | 'failed' | 'cancelled';
  text: string;
  landed: boolean;
  error?: ErrorInfo;
}

/** One plan from start to end: check the base, run the tasks, land what passed, tick its boxes. */
export class PlanRun {
  constructor(
    private readonly commission: Commission,
    private readonly workspace: Workspace,
    private readonly runner: TaskRunner,
    private readonly rollout: Rollout,
  ) {}

  async run(signal: AbortSignal): Promise<PlanOutcome> {
    await recordPlan(this.commission, this.workspace.origin, this.rollout);
    let outcome: PlanOutcome;
    try {
      outcome = await this.#runAndLand(signal);
    } catch (thrown) {
      if (!(thrown instanceof MycoError)) throw thrown;
      outcome = this.#unlanded(thrown.code === 'Cancelled' ? 'cancelled' : 'failed', thrown.toJSON());
    }
    if (!this.workspace.origin) this.#untick(outcome.landed ? this.#passed() : []);
    await this.workspace.close();
    const { landed, text, error } = outcome;
    await this.rollout.append({ type: 'plan.ended', agent: this.commission.parent, landed, text, error });
    return outcome;
  }

  async #runAndLand(signal: AbortSignal): Promise<PlanOutcome> {
    const { parent, tasks, models, merge } = this.commission;
    const redBase = await this.workspace.checkBase(signal);
    if (redBase) {
      this.rollout.warn(
        `The base is red before any task has run. ${redBase.message} Tasks run one at a time until it is green.`,
      );
    }
    await new Dispatcher({ parent, tasks, models, redBase }, this.runner, this.rollout, signal).run();
    signal.throwIfAborted();

    const passed = this.#passed();
    const status = passed.length === tasks.length ? 'done' : 'failed';
    if (redBase && passed.length === 0) {
      const message = `The run stopped, because the base is red and its first task did not mend it. ${redBase.message}`;
      return this.#unlanded(status, {
        ...redBase,
        message,
        hint: 'Make it pass, or correct the command, then run the plan again.',
      });
    }
    if (passed.length === 0 || !merge) return this.#unlanded(status);

    const whereItIs = await this.workspace.land(signal);
    this.#tick(passed);
    return { status, landed: true, text: `${this.#tally()} ${whereItIs}` };
  }

  #unlanded(status: PlanOutcome['status'], error?: ErrorInfo): PlanOutcome {
    const branch = this.#passed().length > 0 ? this.workspace.origin?.branch : undefined;
    const where = branch ? ` The work is on ${branch}, and no box is ticked. To take it: git merge ${branch}` : '';
    return { status, landed: false, text: this.#tally() + where, error };
  }

  #passed(): Task[] {
    const { parent, tasks } = this.commission;
    return tasks.filter(({ id }) => this.rollout.state.task(childOf(parent, id)).status === 'done');
  }

  #tally(): string {
    const { length } = this.commission.tasks;
    return `${this.#passed().length} of ${length} ${length === 1 ? 'task' : 'tasks'} done.`;
  }

  /** In a shared folder, a worker can reach the plan, and tick a box that it has not earned. */
  #untick(earned: Task[]): void {
    const { file, tasks } = this.commission;
    try {
      markTasks(
        file,
        tasks.filter((task) => !earned.includes(task)),
        false,
      );
    } catch (error) {
      this.rollout.warn(`Check the boxes of ${file.plan.file}: ${messageOf(error)}`);
    }
  }

  /** The work has landed by now, so a plan that cannot be ticked is a warning. */
  #tick(passed: Task[]): void {
    const { file } = this.commission;
    const advise = (tasks: Task[], reason: string): void =>
      this.rollout.warn(`Tick ${tasks.map(({ id }) => id).join(', ')} in ${file.plan.file} yourself: ${reason}`);
    try {
      const missing = markTasks(file, passed, true);
      if (missing.length > 0) advise(missing, 'the plan changed during the run.');
    } catch (error) {
      advise(passed, messageOf(error));
    }
  }
}

export async function recordPlan(commission: Commission, origin: Workspace['origin'], rollout: Rollout): Promise<void> {
  const { parent, file, rules, attempts, merge } = commission;
  const wanted = new Set(commission.tasks.map(({ id }) => id));
  await rollout.append({
    type: 'plan.started',
    agent: parent,
    file: file.path,
    branch: origin?.branch ?? null,
    base: origin?.base ?? null,
    options: { ...rules, attempts, merge },
    tasks: file.plan.tasks.map(({ id, title, after, done }) => {
      const state = done ? 'done' : wanted.has(id) ? 'open' : 'excluded';
      return { task: childOf(parent, id), id, title, after, state } as const;
    }),
  });
}

import { childOf, type Address } from '../core/address.ts';
import { failure, MycoError, type ErrorInfo } from '../core/errors.ts';
import { endedBy, type Outcome } from '../core/outcome.ts';
import type { Rollout } from '../rollout/rollout.ts';
import type { TaskFacts } from '../rollout/state.ts';
import type { Workspace } from '../workspace/workspace.ts';
import type { Commission } from './commission.ts';
import { Dispatcher } from './dispatcher.ts';
import type { TaskRunner } from './task-runner.ts';

const TASKS_IN_A_REPORT = 100;
const LONGEST_TASK_LINE = 300;

export interface PlanOutcome {
  status: 'done' | 'failed' | 'cancelled';
  text: string;
  landed: boolean;
  error?: ErrorInfo;
}

export interface PlanParts {
  /** The agent that the tasks are children of. */
  owner: Address;
  commission: Commission;
  workspace: Workspace;
  runner: TaskRunner;
  rollout: Rollout;
  /** Resolves once the owner is not paused. */
  unpaused: (signal: AbortSignal) => Promise<void>;
}

/** One plan from start to end: check the base, run the tasks, land what passed. */
export class PlanRun {
  constructor(private readonly parts: PlanParts) {}

  async run(signal: AbortSignal): Promise<PlanOutcome> {
    const { owner, commission, workspace, rollout } = this.parts;
    recordPlan(owner, commission, workspace.origin, rollout);
    let outcome: PlanOutcome;
    try {
      outcome = await this.#runAndLand(signal);
    } catch (thrown) {
      if (!(thrown instanceof MycoError)) throw thrown;
      outcome = this.#unlanded(thrown.code === 'Cancelled' ? 'cancelled' : 'failed', thrown.toJSON());
    }
    await workspace.close();
    const { landed, text, error } = outcome;
    await rollout.append({ type: 'plan.ended', agent: owner, landed, text, error });
    return outcome;
  }

  async #runAndLand(signal: AbortSignal): Promise<PlanOutcome> {
    const { owner, commission, workspace, runner, rollout, unpaused } = this.parts;
    let redBase: ErrorInfo | undefined;
    await new Dispatcher(owner, commission.tasks, runner, rollout, signal).run(async () => {
      redBase = await workspace.checkBase(signal);
      if (redBase)
        rollout.warn(
          `The base is red before any task has run. ${redBase.message} Tasks run one at a time until it is green.`,
        );
      return redBase;
    });
    await unpaused(signal);
    signal.throwIfAborted();

    const passed = this.#passed();
    const status = passed === commission.tasks.length ? 'done' : 'failed';
    if (redBase && passed === 0) {
      const message = `The run stopped, because the base is red and its first task did not mend it. ${redBase.message}`;
      return this.#unlanded(status, {
        ...redBase,
        message,
        hint: 'Make it pass, or correct the command, then run the plan again.',
      });
    }
    if (passed === 0 || !commission.merge) return this.#unlanded(status);
    return { status, landed: true, text: `${this.#tally()} ${await workspace.land(signal)}` };
  }

  #unlanded(status: PlanOutcome['status'], error?: ErrorInfo): PlanOutcome {
    const branch = this.#passed() > 0 ? this.parts.workspace.origin?.branch : undefined;
    const where = branch ? ` The work is on ${branch}, and no box is ticked. To take it: git merge ${branch}` : '';
    return { status, landed: false, text: this.#tally() + where, error };
  }

  #passed(): number {
    const { owner, commission, rollout } = this.parts;
    return factsOf(owner, commission, rollout).filter(({ status }) => status === 'done').length;
  }

  #tally(): string {
    const { length } = this.parts.commission.tasks;
    return `${this.#passed()} of ${length} ${length === 1 ? 'task' : 'tasks'} done.`;
  }
}

export function recordPlan(
  owner: Address,
  commission: Commission,
  origin: Workspace['origin'],
  rollout: Rollout,
): void {
  const { file, rules, attempts, merge } = commission;
  const wanted = new Set(commission.tasks.map(({ id }) => id));
  rollout.note({
    type: 'plan.started',
    agent: owner,
    file: file.path,
    branch: origin?.branch ?? null,
    base: origin?.base ?? null,
    options: { ...rules, attempts, merge },
    tasks: file.plan.tasks.map(({ id, title, after, done }) => {
      const state = done ? 'done' : wanted.has(id) ? 'open' : 'excluded';
      return { task: childOf(owner, id), id, title, after, state } as const;
    }),
  });
}

/** A plan's end as the outcome of its owner, with a line on each task. Those that did not pass come first. */
export function outcomeOfPlan({ status, text, error }: PlanOutcome, tasks: TaskFacts[]): Outcome {
  const lines = [...tasks.filter((task) => task.status !== 'done'), ...tasks.filter((task) => task.status === 'done')]
    .slice(0, TASKS_IN_A_REPORT)
    .map((task) => `- ${task.id} (${task.status}): ${task.error?.message ?? task.summary ?? ''}`)
    .map((line) => line.replace(/\s+/g, ' ').slice(0, LONGEST_TASK_LINE));
  if (status === 'done') return { status, summary: [text, ...lines].join('\n'), reported: true };
  const output = lines.join('\n');
  return endedBy(
    error
      ? { ...error, message: `${error.message} ${text}`, output: error.output ?? output }
      : failure('TasksFailed', text, { output }),
  );
}

export function factsOf(owner: Address, { tasks }: Commission, rollout: Rollout): TaskFacts[] {
  return tasks.map(({ id }) => rollout.state.task(childOf(owner, id)));
}

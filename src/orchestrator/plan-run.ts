import { childOf, type Address } from '../core/address.ts';
import { failure, MycoError, type ErrorInfo } from '../core/errors.ts';
import { endedBy, type Outcome } from '../core/outcome.ts';
import { someOf } from '../core/text.ts';
import { retryOnHostLoss } from '../hosts/host-loss.ts';
import type { TaskFacts } from '../rollout/plan-facts.ts';
import type { ResolvedPlan } from '../rollout/plan-records.ts';
import type { EntryOf } from '../rollout/records.ts';
import type { Rollout } from '../rollout/rollout.ts';
import type { Remainder } from '../workspace/merge/fresh-check.ts';
import type { BaseResult, Workspace } from '../workspace/workspace.ts';
import { Dispatcher } from './dispatcher.ts';
import type { AssignedTask, TaskRunner } from './task-runner.ts';

const TASKS_IN_A_REPORT = 100;
const LONGEST_TASK_LINE = 300;
/** How often tasks may be taken back before the run gives up on a fresh checkout that will not pass. */
const MOST_ROUNDS = 5;

export type PlanOutcome = Omit<EntryOf<'plan.ended'>, 'type' | 'plan'>;

export interface PlanDeps {
  /** The agent that the tasks are children of. */
  owner: Address;
  resolvedPlan: ResolvedPlan;
  tasks: AssignedTask[];
  workspace: Workspace;
  runner: TaskRunner;
  rollout: Rollout;
  /** Resolves once the owner is not paused. */
  unpaused: (signal: AbortSignal) => Promise<void>;
  /** Resolves once no agent below the owner is at work. */
  atRest: () => Promise<void>;
  /** Says which of its tasks another run has landed meanwhile, if any. */
  overtaken?: () => Promise<string | undefined>;
}

/** One plan from start to end: check the base, run the tasks, land what passed. What is on record is not done again. */
export class PlanRun {
  constructor(private readonly deps: PlanDeps) {}

  async run(signal: AbortSignal): Promise<PlanOutcome> {
    const { owner, resolvedPlan, workspace, rollout } = this.deps;
    recordPlan(owner, resolvedPlan, workspace.origin, rollout);
    const outcome = this.#finalOutcome() ?? (await this.#runToEnd(signal));
    await workspace.close();
    return outcome;
  }

  /** A landing is tried again if it was blocked, or if it was in a task's folder, which may have been lost since. */
  #finalOutcome(): PlanOutcome | undefined {
    const { owner, rollout } = this.deps;
    const { ending } = rollout.state.plans.get(owner) ?? {};
    if (!ending || ending.error?.code === 'LandingBlocked' || (ending.landed && rollout.state.tasks.has(owner)))
      return undefined;
    const { status, landed, text, error } = ending;
    return { status, landed, text, error };
  }

  async #runToEnd(signal: AbortSignal): Promise<PlanOutcome> {
    const ended = await this.#runAndLand(signal).catch((thrown: unknown) => {
      if (!(thrown instanceof MycoError)) throw thrown;
      return this.#unlanded(thrown.code === 'Cancelled' ? 'cancelled' : 'failed', thrown.toJSON());
    });
    const outcome = { ...ended, text: ended.text + unsteadyGatesNote(this.deps.rollout) };
    await this.deps.rollout.append({ type: 'plan.ended', plan: this.deps.owner, ...outcome });
    return outcome;
  }

  async #runAndLand(signal: AbortSignal): Promise<PlanOutcome> {
    const { owner, resolvedPlan, workspace, rollout } = this.deps;
    await this.#runTasks(() => this.#checkBase(signal), signal);
    for (let round = 1; ; round++) {
      const remainder = await retryOnHostLoss(() => workspace.checkFresh(signal));
      if (!remainder) break;
      if (round > MOST_ROUNDS) throw neverSettles(remainder);
      await this.#runAgain(remainder, signal);
    }

    const redBase = rollout.state.plans.get(owner)?.checked?.error;
    const passed = this.#passed();
    const status = passed === resolvedPlan.tasks.length ? 'done' : 'failed';
    if (redBase && passed === 0) {
      const message = `The run stopped, because the base is red and its first task did not mend it. ${redBase.message}`;
      return this.#unlanded(status, {
        ...redBase,
        message,
        hint: 'Make it pass, or correct the command, then run the plan again.',
      });
    }
    if (passed === 0 || !resolvedPlan.merge) return this.#unlanded(status);
    await rollout.synced();
    const news = await this.deps.overtaken?.();
    if (news) throw wouldLandTwice(news, workspace.origin.branch);
    return { status, landed: true, text: `${this.#tally()} ${await retryOnHostLoss(() => workspace.land(signal))}` };
  }

  /** `prepare` comes once the tasks are in the tree, and resolves with how the base fails, if it does. */
  async #runTasks(prepare: () => Promise<ErrorInfo | undefined>, signal: AbortSignal): Promise<void> {
    const { owner, tasks, runner, rollout, unpaused } = this.deps;
    await new Dispatcher(owner, tasks, runner, rollout, signal).run(prepare);
    await unpaused(signal);
    signal.throwIfAborted();
    await this.#settleHeldWork(signal);
  }

  /** The tasks that are taken back hand in the same work again. Every gate is fresh from now on, so what is broken goes to its worker. */
  async #runAgain(remainder: Remainder, signal: AbortSignal): Promise<void> {
    const { workspace, rollout, atRest } = this.deps;
    await atRest();
    signal.throwIfAborted();
    for (const { task, error } of remainder.culprits)
      rollout.warn(`The work of ${task.slice(1)} passed its gates, but fails in a fresh checkout. ${error.message}`);
    rollout.warn(
      `Opened again, with every gate in a fresh checkout: ${someOf(remainder.takenBack.map((task) => task.slice(1)))}.`,
    );
    // The tasks are engaged in the same step that opens them, so that no mail can wake a worker in between.
    const takingBack = workspace.takeBack(remainder);
    await this.#runTasks(() => takingBack.then(() => this.#checkBase(signal)), signal);
  }

  /** A task that was accepted red fails after all if nothing has mended it, so that the rest can land. */
  async #settleHeldWork(signal: AbortSignal): Promise<void> {
    const { owner, resolvedPlan, workspace, rollout } = this.deps;
    for (const { address: task, wasHeld, status, started, ending } of factsOf(owner, resolvedPlan, rollout)) {
      const cause =
        wasHeld && status === 'done' && (await retryOnHostLoss(() => workspace.settleHeldWork(task, signal)));
      if (!cause) continue;
      const message = `It has \`verify: none\`, but no task has made its work pass, so that cannot land. ${cause.message}`;
      const error = { ...cause, message, hint: 'Have a task that is `after` it make the gate pass.' };
      await rollout.append({
        type: 'task.ended',
        task,
        status: 'failed',
        summary: ending?.summary,
        branch: started?.branch ?? undefined,
        error,
      });
    }
  }

  /** Throws if the base fails in a way that no worker could mend. */
  async #checkBase(signal: AbortSignal): Promise<ErrorInfo | undefined> {
    const { owner, workspace, rollout } = this.deps;
    let verdict: BaseResult | undefined = rollout.state.plans.get(owner)?.checked;
    if (!verdict) {
      await rollout.synced();
      verdict = await retryOnHostLoss(() => workspace.checkBase(signal));
      recordBaseCheck(owner, verdict, rollout);
    }
    if (verdict.error && verdict.stops) throw MycoError.fromJSON(verdict.error);
    return verdict.error;
  }

  #unlanded(status: PlanOutcome['status'], error?: ErrorInfo): PlanOutcome {
    const branch = this.#passed() > 0 ? this.deps.workspace.origin.branch : undefined;
    const where = branch ? ` The work is on ${branch}, and no box is ticked. To take it: git merge ${branch}` : '';
    return { status, landed: false, text: this.#tally() + where, error };
  }

  #passed(): number {
    const { owner, resolvedPlan, rollout } = this.deps;
    return factsOf(owner, resolvedPlan, rollout).filter(({ status }) => status === 'done').length;
  }

  #tally(): string {
    const { length } = this.deps.resolvedPlan.tasks;
    return `${this.#passed()} of ${length} ${length === 1 ? 'task' : 'tasks'} done.`;
  }
}

export function recordPlan(
  owner: Address,
  resolvedPlan: ResolvedPlan,
  origin: Workspace['origin'],
  rollout: Rollout,
): void {
  if (rollout.state.plans.has(owner)) return;
  const { path, rules, attempts, merge, listed } = resolvedPlan;
  const tasks = listed.map((listing) => ({ task: childOf(owner, listing.id), ...listing }));
  rollout.appendNoWait({
    type: 'plan.started',
    plan: owner,
    file: path,
    ...origin,
    options: { ...rules, attempts, merge },
    tasks,
  });
}

export function recordBaseCheck(owner: Address, verdict: BaseResult, rollout: Rollout): void {
  const { error, stops } = verdict;
  rollout.appendNoWait({ type: 'plan.checked', plan: owner, ...verdict });
  if (error && !stops)
    rollout.warn(
      `The base is red before any task has run. ${error.message} One task runs alone to mend it; if it cannot, the run stops.`,
    );
}

function neverSettles({ culprits: [culprit] }: Remainder): MycoError {
  const message = `The work has not landed, because it keeps failing in a fresh checkout. ${culprit?.error.message ?? ''}`;
  return new MycoError('LandingBlocked', message.trim(), {
    hint: 'The gate may be flaky.',
    output: culprit?.error.output,
  });
}

function wouldLandTwice(news: string, branch: string | null): MycoError {
  return new MycoError('LandingBlocked', `The work has not landed, because it would land twice. ${news}`, {
    hint: `Run the plan again for what is still open. To take this work all the same, run \`git merge ${branch}\`.`,
  });
}

function unsteadyGatesNote({ state }: Rollout): string {
  const [gate] = state.flakyGates;
  return gate
    ? ` The gate \`${gate}\` is flaky or colliding: it failed beside others and passed alone, so gates took turns from then on.`
    : '';
}

/** A plan's end as the outcome of its owner, with a line on each task. Those that did not pass come first. */
export function outcomeOfPlan({ status, text, error }: PlanOutcome, tasks: TaskFacts[]): Outcome {
  const lines = [...tasks.filter((task) => task.status !== 'done'), ...tasks.filter((task) => task.status === 'done')]
    .slice(0, TASKS_IN_A_REPORT)
    .map((task) => `- ${task.id} (${task.status}): ${task.ending?.error?.message ?? task.ending?.summary ?? ''}`)
    .map((line) => line.replace(/\s+/g, ' ').slice(0, LONGEST_TASK_LINE));
  if (status === 'done') return { status, summary: [text, ...lines].join('\n'), reported: true };
  const output = lines.join('\n');
  return endedBy(
    error
      ? { ...error, message: `${error.message} ${text}`, output: error.output ?? output }
      : failure('TasksFailed', text, { output }),
  );
}

export function factsOf(owner: Address, { tasks }: ResolvedPlan, rollout: Rollout): TaskFacts[] {
  return tasks.map(({ id }) => rollout.state.task(childOf(owner, id)));
}

import { setImmediate } from 'node:timers/promises';
import { chosenModel } from '../config/agent-choice.ts';
import { childOf, type Address } from '../core/address.ts';
import { MycoError, type ErrorInfo } from '../core/errors.ts';
import { someOf } from '../core/text.ts';
import type { ResolvedPlan, TaskSpec } from '../rollout/plan-records.ts';
import { known } from '../rollout/facts-helpers.ts';
import type { Rollout } from '../rollout/rollout.ts';
import type { LiveAgent } from '../supervisor/registry.ts';
import type { ReviewerDeps } from '../task/review/reviewer.ts';
import type { TaskDeps } from '../task/task.ts';
import { GitWorkspace } from '../workspace/git-workspace.ts';
import type { TaskDriver } from '../task/driver.ts';
import { failHeldTask } from '../task/records-without-driver.ts';
import type { BaseResult, FreshCheckResult, Workspace } from '../workspace/workspace.ts';
import { addedTask } from './added-task.ts';
import { Dispatcher, type DispatchHooks } from './dispatcher.ts';
import { FailFirstAfterMerge } from './fail-first-after-merge.ts';
import type { PlanEdits } from './plan-edits.ts';
import { taskNamesOf, recordRetries, selectRetries, type RetryRequest, type RetrySelection } from './retry-tasks.ts';
import { DEFAULT_MODEL } from './resolve-plan.ts';
import { WholeCheck, withoutModel } from './whole-check.ts';
import { taskFactsOf } from './plan-outcome.ts';
import { recordAddedTask, recordBaseCheck, recordPlan, recordPlanEnd, type PlanOutcome } from './records.ts';

/** How often tasks may be taken back before the run gives up on a fresh check that will not pass. */
const MOST_ROUNDS = 5;

/** How many tasks in turn may try to fix what `accept` or the review of the whole finds. */
const MOST_FIX_TASKS = 2;

/** Takes the merged work to a pull request, in place of landing it. Safe to repeat. */
export type Publish = (workspace: GitWorkspace, signal: AbortSignal) => Promise<Pick<PlanOutcome, 'landed' | 'text'>>;

export interface PlanDeps extends ReviewerDeps, Pick<TaskDeps, 'session' | 'hostPool' | 'hostFaults' | 'onFault'> {
  /** The agent that the tasks are children of. */
  agent: LiveAgent;
  plan: ResolvedPlan;
  workspace: Workspace;
  createDriver: (task: TaskSpec, priority: number) => TaskDriver;
  /** Readies the worker of a task that is added to the plan. Throws if its model cannot be used. */
  prepareAgent: (task: TaskSpec) => Promise<void>;
  /** Absent if the plan's file is not followed. */
  edits?: PlanEdits;
  /** Resolves with a sentence on the plan's tasks that another run has landed meanwhile, if there are any. */
  overtaken?: () => Promise<string | undefined>;
  publish?: Publish;
}

/** One plan from start to end: check the base, run the tasks, land what passed. What is on record is not done again. */
export class PlanRun {
  readonly #owner: Address;
  #failFirstAfterMerge: FailFirstAfterMerge | undefined;
  #dispatcher: Dispatcher | undefined;
  /** False once the plan is landing, or has ended. */
  #takesTasks = true;

  constructor(private readonly deps: PlanDeps) {
    this.#owner = deps.agent.address;
  }

  async run(signal: AbortSignal): Promise<PlanOutcome> {
    const { agent, plan, workspace, rollout, supervisor } = this.deps;
    recordPlan(this.#owner, plan, workspace.origin, rollout);
    if (workspace instanceof GitWorkspace)
      this.#failFirstAfterMerge = new FailFirstAfterMerge({ ...this.deps, workspace, owner: this.#owner }, signal);
    const outcome = this.#finalOutcome() ?? (await this.#runToEnd(signal));
    this.#takesTasks = false;
    await workspace.close();
    await this.#untilAgentsIdle(signal);
    await supervisor.stopBelow(agent);
    return outcome;
  }

  /** Opens failed tasks again while the plan runs, and resolves with the ids of all that it has opened. */
  async retry(request: RetryRequest): Promise<string[]> {
    const { plan, edits, rollout, supervisor, modelNamed } = this.deps;
    const { registry } = supervisor;
    const select = (): RetrySelection => selectRetries(this.#owner, plan, request, rollout.state);
    const model = request.model && (await modelNamed(request.model)).name;
    await edits?.catchUp();
    // A task that has only just failed may still be clearing up.
    const { retried, unblocked } = select();
    await registry.until(() => [...retried, ...unblocked].every(({ address }) => !registry.get(address).assignment));
    await setImmediate();
    if (!this.#takesTasks)
      throw new MycoError('SessionBusy', 'The run is just ending.', { hint: 'Run `myco retry` again when it has.' });
    const selection = select();
    recordRetries(selection, { ...request, model }, rollout);
    this.#dispatcher?.refresh();
    // A task that has asked a question watches the registry, so wake it to find the answer.
    registry.changed();
    await rollout.synced();
    return taskNamesOf(selection);
  }

  /** Waits until no agent below the plan's owner is at work, since a worker whose task has ended may still be answering a question. */
  #untilAgentsIdle(signal: AbortSignal): Promise<void> {
    const { agent, supervisor } = this.deps;
    return supervisor.registry.until(() => agent.assignedBelow === 0, signal);
  }

  /** The outcome on record, unless the landing must be tried again: it was blocked, or was in a task's worktree, which may have been lost. */
  #finalOutcome(): PlanOutcome | undefined {
    const { rollout } = this.deps;
    const { ending } = rollout.state.plans.get(this.#owner) ?? {};
    if (!ending || ending.error?.code === 'LandingBlocked' || (ending.landed && rollout.state.tasks.has(this.#owner)))
      return undefined;
    const { status, landed, text, error } = ending;
    return { status, landed, text, error };
  }

  async #runToEnd(signal: AbortSignal): Promise<PlanOutcome> {
    const ended = await this.#runAndLand(signal).catch((thrown: unknown) => {
      if (!(thrown instanceof MycoError)) throw thrown;
      return this.#unlandedOutcome(thrown.code === 'Cancelled' ? 'cancelled' : 'failed', thrown.toJSON());
    });
    await this.#failFirstAfterMerge?.finish();
    const outcome = { ...ended, text: ended.text + flakyGateNote(this.deps.rollout) };
    await recordPlanEnd(this.#owner, outcome, this.deps.rollout);
    return outcome;
  }

  async #runAndLand(signal: AbortSignal): Promise<PlanOutcome> {
    const { plan, workspace, rollout } = this.deps;
    const refusal = await this.#runWhileOpen(signal);
    if (refusal) return this.#unlandedOutcome('failed', refusal);

    const redBase = rollout.state.plans.get(this.#owner)?.checked?.error;
    const passed = this.#passedCount();
    const status = this.#areAllDone() ? 'done' : 'failed';
    if (redBase && passed === 0) {
      const message = `The run stopped, because the base is red and its first task did not fix it. ${redBase.message}`;
      return this.#unlandedOutcome(status, {
        ...redBase,
        message,
        hint: 'Make it pass, or correct the command, then run the plan again.',
      });
    }
    if (passed === 0 || !plan.merge) return this.#unlandedOutcome(status);
    await rollout.synced();
    const overtaken = await this.deps.overtaken?.();
    if (overtaken) throw wouldLandTwice(overtaken, workspace.origin.branch);
    const { landed, text } = await this.#outlast(() => this.#deliver(signal), signal);
    return { status, landed, text: `${this.#countDone()} ${text}` };
  }

  async #deliver(signal: AbortSignal): ReturnType<Publish> {
    const { workspace, publish } = this.deps;
    if (publish && workspace instanceof GitWorkspace) return publish(workspace, signal);
    return { landed: true, text: await workspace.land(signal) };
  }

  /** Runs the tasks and judges the whole, and again if tasks have been added or retried meanwhile. Resolves with why the work may not land. */
  async #runWhileOpen(signal: AbortSignal): Promise<ErrorInfo | undefined> {
    const { plan, edits, rollout } = this.deps;
    const unfollow = edits?.follow(
      {
        hasBegun: (id) => this.#dispatcher?.hasBegun(id) ?? false,
        onChange: () => this.#dispatcher?.refresh(),
      },
      this.deps.onFault,
    );
    try {
      for (;;) {
        await this.#runUntilFresh(signal);
        const refusal = this.#passedCount() > 0 ? await this.#checkAndFixWhole(signal) : undefined;
        await edits?.catchUp();
        if (taskFactsOf(this.#owner, plan, rollout).every(({ ending }) => ending)) return refusal;
      }
    } finally {
      unfollow?.();
      this.#takesTasks = false;
    }
  }

  /** Runs the tasks that are open, and again any whose work fails in a fresh checkout. */
  async #runUntilFresh(signal: AbortSignal): Promise<void> {
    await this.#runTasks(() => this.#checkBase(signal), signal);
    for (let round = 1; ; round++) {
      const result = await this.#outlast(() => this.deps.workspace.checkFresh(signal), signal);
      if (!result) return;
      if (round > MOST_ROUNDS) throw neverSettles(result);
      await this.#runAgain(result, signal);
    }
  }

  /** Judges the merged whole, and adds tasks that fix what is found. Resolves with why the work may not land, if it may not. */
  async #checkAndFixWhole(signal: AbortSignal): Promise<ErrorInfo | undefined> {
    const { plan, workspace, rollout } = this.deps;
    if (!(workspace instanceof GitWorkspace) || (!plan.accept && !plan.reviewModel)) return undefined;
    const whole = new WholeCheck({ ...this.deps, workspace });
    // If a task has failed or was left out, the whole may fail for that reason alone, so no fix task is added.
    const isComplete = this.#areAllDone() && !plan.asked?.only;
    for (;;) {
      // Each round of `myco follow` may add its own fix tasks.
      const { fixTasks, changed } = known(rollout.state.plans, this.#owner);
      const fixes = fixTasks.slice(fixTasks.findLastIndex((id) => changed.get(id)?.feedback) + 1);
      const isLastRound = !isComplete || fixes.length >= MOST_FIX_TASKS;
      const refusal = await whole.run({ isComplete, isLastRound }, signal);
      const fix = isLastRound ? undefined : whole.fixTask();
      if (!refusal || !fix) return refusal;
      await this.#untilAgentsIdle(signal);
      await this.#addFixTask(fix, refusal);
      await this.#runUntilFresh(signal);
    }
  }

  async #addFixTask(text: Pick<TaskSpec, 'title' | 'body'>, cause: ErrorInfo): Promise<void> {
    const { plan, rollout, modelNamed, prepareAgent } = this.deps;
    const model = await modelNamed(chosenModel(plan) ?? DEFAULT_MODEL).catch(withoutModel('to fix it', cause));
    const spec = addedTask('fix', { ...text, model: model.name }, plan, this.#specs);
    await prepareAgent(spec);
    recordAddedTask(this.#owner, spec, plan, rollout);
  }

  /** Runs the plan's tasks. `prepare` is called once they are in the tree of agents, and resolves with the base's gate failure, if any. */
  async #runTasks(prepare: () => Promise<ErrorInfo | undefined>, signal: AbortSignal): Promise<void> {
    const { agent, plan, createDriver, edits, rollout, supervisor } = this.deps;
    const hooks: DispatchHooks = {
      specs: () => this.#specs,
      removed: () =>
        [...rollout.state.writtenSpecsOf(this.#owner, plan.tasks).values()].filter(
          ({ id }) => !rollout.state.task(childOf(this.#owner, id)).open,
        ),
      createDriver,
      catchUp: async () => edits?.catchUp(),
      expect: (tasks) => this.#prepareWorktrees(tasks),
      onDone: (task) => this.#failFirstAfterMerge?.add(task),
    };
    this.#dispatcher = new Dispatcher(this.#owner, hooks, rollout.state, signal);
    await this.#dispatcher.run(prepare);
    await supervisor.unpaused(agent, signal);
    signal.throwIfAborted();
    await this.#settleHeldWork(signal);
  }

  #prepareWorktrees(upcoming: TaskSpec[]): void {
    const { workspace, supervisor } = this.deps;
    const count = Math.min(upcoming.filter(({ hosts }) => !hosts).length, supervisor.slots.capacity);
    if (count > 0) workspace.prepareWorktrees(count);
  }

  /**
   * Takes back the tasks that failed the fresh check, and runs them again. From now on every gate runs in a fresh
   * checkout, so the broken work is rejected and goes back to its worker.
   */
  async #runAgain(result: FreshCheckResult, signal: AbortSignal): Promise<void> {
    const { workspace, rollout } = this.deps;
    await this.#untilAgentsIdle(signal);
    signal.throwIfAborted();
    for (const { task, error } of result.culprits)
      rollout.warn(`The work of ${task.slice(1)} passed its gates, but fails in a fresh checkout. ${error.message}`);
    rollout.warn(
      `Opened again, with every gate in a fresh checkout: ${someOf(result.takenBack.map((task) => task.slice(1)))}.`,
    );
    // Not awaited yet: the tasks get their drivers in the same tick that opens them, so that no mail can wake a worker in between.
    const takingBack = workspace.takeBack(result);
    await this.#runTasks(() => takingBack.then(() => this.#checkBase(signal)), signal);
  }

  /** Fails each `verify: none` task whose work is still red, so that the rest can land. */
  async #settleHeldWork(signal: AbortSignal): Promise<void> {
    const { plan, workspace, rollout } = this.deps;
    for (const task of taskFactsOf(this.#owner, plan, rollout).filter(
      ({ wasHeld, status }) => wasHeld && status === 'done',
    )) {
      const cause = await this.#outlast(() => workspace.settleHeldWork(task.address, signal), signal);
      if (cause) await failHeldTask(task, cause, rollout);
    }
  }

  /** Runs the base check unless its result is on record, and resolves with its failure. Throws if no worker could fix the failure. */
  async #checkBase(signal: AbortSignal): Promise<ErrorInfo | undefined> {
    const { workspace, rollout } = this.deps;
    let result: BaseResult | undefined = rollout.state.plans.get(this.#owner)?.checked;
    if (!result) {
      await rollout.synced();
      result = await this.#outlast(() => workspace.checkBase(signal), signal);
      recordBaseCheck(this.#owner, result, rollout);
    }
    if (result.error && result.stops) throw MycoError.fromJSON(result.error);
    return result.error;
  }

  #outlast<T>(work: () => Promise<T>, signal: AbortSignal): Promise<T> {
    return this.deps.hostFaults.outlast(this.#owner, work, signal);
  }

  #unlandedOutcome(status: PlanOutcome['status'], error?: ErrorInfo): PlanOutcome {
    const branch = this.#passedCount() > 0 ? this.deps.workspace.origin.branch : undefined;
    const where = branch ? ` The work is on ${branch}, and no box is ticked. To take it: git merge ${branch}` : '';
    const unopened = this.deps.publish && !branch ? ' Nothing has merged, so there is no pull request.' : '';
    return { status, landed: false, text: this.#countDone() + where + unopened, error };
  }

  get #specs(): TaskSpec[] {
    return this.deps.rollout.state.specsOf(this.#owner, this.deps.plan.tasks);
  }

  /** Whether the plan's own tasks are done. A fix task that failed does not count, if the whole has passed since. */
  #areAllDone(): boolean {
    const { state } = this.deps.rollout;
    const { fixTasks } = known(state.plans, this.#owner);
    return this.#specs.every(
      (spec) => fixTasks.includes(spec.id) || state.task(childOf(this.#owner, spec.id)).status === 'done',
    );
  }

  #passedCount(): number {
    const { plan, rollout } = this.deps;
    return taskFactsOf(this.#owner, plan, rollout).filter(({ status }) => status === 'done').length;
  }

  #countDone(): string {
    const { length } = this.#specs;
    return `${this.#passedCount()} of ${length} ${length === 1 ? 'task' : 'tasks'} done.`;
  }
}

function neverSettles({ culprits: [culprit] }: FreshCheckResult): MycoError {
  const message = `The work has not landed, because it keeps failing in a fresh checkout. ${culprit?.error.message ?? ''}`;
  return new MycoError('LandingBlocked', message.trim(), {
    hint: 'The gate may be flaky.',
    output: culprit?.error.output,
  });
}

function wouldLandTwice(overtaken: string, branch: string | null): MycoError {
  return new MycoError('LandingBlocked', `The work has not landed, because it would land twice. ${overtaken}`, {
    hint: `Run the plan again for what is still open. To take this work all the same, run \`git merge ${branch}\`.`,
  });
}

function flakyGateNote({ state }: Rollout): string {
  const [gate] = state.flakyGates;
  return gate
    ? ` The gate \`${gate}\` is flaky or colliding: it failed beside others and passed alone, so gates took turns from then on.`
    : '';
}

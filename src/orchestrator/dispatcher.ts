import { onAbort, sharedController } from '../core/abort.ts';
import { childOf, isWithin, type Address } from '../core/address.ts';
import { messageOf, MycoError, type ErrorInfo } from '../core/errors.ts';
import type { TaskSpec } from '../rollout/plan-records.ts';
import type { SessionState } from '../rollout/state.ts';
import type { Suspension, TaskDriver } from '../task/driver.ts';
import { REMOVED_ENDING, skippedEnding } from '../task/ending.ts';
import type { TaskEnding } from '../task/task.ts';
import { PlanState, withSubplanFiles } from './plan-state.ts';
import { upstreamContext, type PlanHistory } from './upstream-context.ts';

export interface DispatchHooks {
  /** The plan's tasks as they are now. */
  specs: () => TaskSpec[];
  /** The tasks that the user has taken out of the plan. */
  removed: () => TaskSpec[];
  createDriver: (task: TaskSpec, priority: number) => TaskDriver;
  /** Applies any edit of the plan's file that has not been seen yet. */
  catchUp: () => Promise<void>;
  /** Called with the tasks that will start next, so that their worktrees can be made meanwhile. */
  expect: (tasks: TaskSpec[]) => void;
  /** Called for each task that is done, including those that were before a resume. */
  onDone: (task: TaskSpec) => void;
}

/** Schedules a plan in this process, with no fleet. Starts each task that `PlanState` finds ready, until none can run. */
export class Dispatcher {
  #plan: PlanState<TaskSpec>;
  /** The drivers of the tasks whose agents have not ended, by task id. */
  readonly #drivers = new Map<string, TaskDriver>();
  /** `#running` has the tasks that wait for a slot or have one. `#begun` has those that have one. */
  readonly #running = new Set<string>();
  readonly #begun = new Set<string>();
  /** The tasks that wait for an answer, each with how it ends if none comes. */
  readonly #asking = new Map<string, TaskEnding>();
  /** The tasks that have ended, and whose agents are about to. */
  readonly #retiring = new Set<string>();
  readonly #underWay = new Set<Promise<void>>();
  readonly #finished = sharedController();
  #isBaseChecked = false;
  #baseError: ErrorInfo | undefined;
  #fault: { cause: unknown } | undefined;

  /** Creates the tasks' drivers, which puts every task in the tree of agents as a child of `owner`. */
  constructor(
    private readonly owner: Address,
    private readonly hooks: DispatchHooks,
    private readonly state: SessionState,
    private readonly signal: AbortSignal,
  ) {
    this.#plan = this.#planNow();
    // A crash may have kept the agent of a removed task from ending. With a driver, `refresh` ends it.
    for (const spec of hooks.removed())
      if (state.agents.has(childOf(owner, spec.id)) && this.#needsDriver(spec.id))
        this.#drivers.set(spec.id, hooks.createDriver(spec, 0));
    this.refresh();
  }

  /** Checks the base, and then runs tasks until no more can run. `checkBase` resolves with how the base fails its gate, if it does. */
  async run(checkBase: () => Promise<ErrorInfo | undefined>): Promise<void> {
    const unhook = onAbort(this.signal, () => {
      const reason = new MycoError('Cancelled', messageOf(this.signal.reason));
      for (const driver of this.#drivers.values()) driver.cancel(reason);
    });
    try {
      this.hooks.expect(this.#plan.upcoming());
      this.#baseError = await checkBase();
      this.#isBaseChecked = true;
      if (this.#baseError) this.#plan.markBaseRed();
      this.#startReadyTasks();
      do {
        await this.#settle();
        await this.hooks.catchUp();
      } while (this.#underWay.size > 0);
    } finally {
      unhook();
      this.#finished.abort();
      for (const [id, ending] of this.signal.aborted ? [] : this.#asking) this.#end(id, ending);
      for (const id of this.#drivers.keys()) this.#end(id, { status: 'pending' });
      await this.#settle();
    }
  }

  /** Whether a task has started on its brief, so that an edit of it would come too late. */
  hasBegun(id: string): boolean {
    return this.#begun.has(id);
  }

  /** Schedules by what the rollout says now. Call this after a task has been added, edited, removed or retried. */
  refresh(): void {
    if (this.#finished.signal.aborted) return;
    this.#plan = this.#planNow();
    const specs = new Map(this.hooks.specs().map((spec) => [spec.id, spec]));
    for (const id of this.#drivers.keys())
      if (!specs.has(id) && !this.#running.has(id)) this.#retire(id, REMOVED_ENDING);
    const created = [...specs.values()].filter(({ id }) => !this.#drivers.has(id) && this.#needsDriver(id));
    for (const spec of created)
      this.#drivers.set(spec.id, this.hooks.createDriver(spec, this.#plan.priorityOf(spec.id)));
    for (const { id } of specs.values()) {
      const { ending } = this.state.task(childOf(this.owner, id));
      if (ending) this.#afterEnd(id, ending);
    }
    for (const { id } of created) {
      const driver = this.#drivers.get(id);
      if (driver) onAbort(driver.signal, () => this.#cancelIfWaiting(id, driver));
    }
    this.#startReadyTasks();
  }

  /** A task that has ended needs a driver only if a crash kept its agent from ending too. */
  #needsDriver(id: string): boolean {
    return !this.state.agents.get(childOf(this.owner, id))?.lastEnd && !this.#retiring.has(id);
  }

  #planNow(): PlanState<TaskSpec> {
    const plan = new PlanState(this.hooks.specs().map(withSubplanFiles), ({ id }) => {
      const { started, ending } = this.state.task(childOf(this.owner, id));
      if (this.#running.has(id)) return { started: true, ended: 'running' };
      return { started: started !== undefined, ended: this.#asking.has(id) ? 'pending' : ending?.status };
    });
    if (this.#baseError) plan.markBaseRed();
    return plan;
  }

  async #settle(): Promise<void> {
    while (this.#underWay.size > 0) await Promise.all(this.#underWay);
    if (this.#fault) throw this.#fault.cause;
  }

  /** Adds `work` to what `#settle` waits for. An error in it is thrown only once every task has stopped, since each has work to save. */
  #track(work: Promise<void>): void {
    const tracked = work
      .catch((cause: unknown) => void (this.#fault ??= { cause }))
      .then(() => void this.#underWay.delete(tracked));
    this.#underWay.add(tracked);
  }

  #startReadyTasks(): void {
    if (this.signal.aborted || !this.#isBaseChecked || this.#finished.signal.aborted) return;
    const { started, blocked } = this.#plan.startReady();
    for (const [task, rival] of blocked) this.#drivers.get(task.id)?.blockBehind(childOf(this.owner, rival.id));
    for (const task of started) this.#start(task);
  }

  #start(task: TaskSpec): void {
    const { id } = task;
    const driver = this.#drivers.get(id);
    if (!driver) return;
    const edit = (): unknown => this.state.plans.get(this.owner)?.changed.get(id);
    const editAtStart = edit();
    const begin = async (): Promise<boolean> => {
      await this.hooks.catchUp();
      const isCurrent = edit() === editAtStart && this.state.task(childOf(this.owner, id)).open;
      if (isCurrent) this.#begun.add(id);
      return isCurrent;
    };
    this.#running.add(id);
    driver.revise(task);
    const running = driver.run({
      begin,
      onWork: () => this.hooks.expect(this.#plan.upcoming()),
      upstream: () => upstreamContext(task, this.#plan, this.#history()),
      whyNotWaitFor: (others) => this.#planNow().whyNotWaitFor(id, others),
    });
    this.#track(running.then((result) => this.#onStopped(id, driver, result)));
  }

  #onStopped(id: string, driver: TaskDriver, result: TaskEnding | Suspension): void {
    this.#running.delete(id);
    this.#begun.delete(id);
    if (result.status !== 'asking' && result.status !== 'requeued') {
      this.#end(id, result, () => this.#startReadyTasks());
      return;
    }
    if (result.status === 'asking') {
      this.#asking.set(id, result.ending);
      void driver.steered(this.#finished.signal).then(() => {
        if (!this.#finished.signal.aborted && this.#asking.delete(id)) this.refresh();
      });
    }
    if (driver.signal.aborted) this.#cancelIfWaiting(id, driver);
    this.refresh();
  }

  /** Ends a cancelled task that is not running. Does nothing if the whole plan is cancelled, since `run` then leaves such tasks pending. */
  #cancelIfWaiting(id: string, driver: TaskDriver): void {
    if (this.#drivers.get(id) !== driver || this.#running.has(id) || this.signal.aborted) return;
    const { branch } = this.#asking.get(id) ?? {};
    this.#end(id, { status: 'cancelled', error: MycoError.from(driver.signal.reason).toJSON(), branch });
  }

  /** Ends a task. `meanwhile` runs before its agent frees its slot, so that the tasks which waited for it can queue for that slot. */
  #end(id: string, ending: TaskEnding, meanwhile?: () => void): void {
    this.#asking.delete(id);
    this.#plan.end(id, ending.status);
    this.#drivers.get(id)?.end(ending);
    meanwhile?.();
    this.#afterEnd(id, ending);
  }

  /** Skips the tasks that an ended task leaves unable to run, and cleans it up. A resume repeats this, in case a crash cut it short. */
  #afterEnd(id: string, ending: TaskEnding): void {
    if (!this.signal.aborted)
      for (const other of this.#plan.skipBehind(id)) this.#end(other.id, skippedEnding(id, ending.status));
    const task = this.#plan.task(id);
    if (task && ending.status === 'done') this.hooks.onDone(task);
    this.#retire(id, ending);
  }

  #retire(id: string, ending: TaskEnding): void {
    const driver = this.#drivers.get(id);
    if (!driver) return;
    this.#drivers.delete(id);
    this.#retiring.add(id);
    this.#track(driver.cleanUp(ending).finally(() => this.#retiring.delete(id)));
  }

  #history(): PlanHistory {
    const { owner, state } = this;
    const steering = [...state.steered].flatMap(({ address: agent, steering: messages }) => {
      const task = this.#plan.tasks.find(({ id }) => isWithin(agent, childOf(owner, id)))?.id;
      return task !== undefined || isWithin(owner, agent) ? messages.map(({ text }) => ({ task, agent, text })) : [];
    });
    const summaryOf = (id: string): string | undefined => state.task(childOf(owner, id)).ending?.summary;
    const assumptionsOf = (id: string): Iterable<string> => state.task(childOf(owner, id)).reports.assumptions;
    return { summaryOf, assumptionsOf, steering, redBase: this.#plan.isBaseRed ? this.#baseError : undefined };
  }
}

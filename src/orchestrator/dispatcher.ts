import { onAbort } from '../core/abort.ts';
import { childOf, isWithin, type Address } from '../core/address.ts';
import { messageOf, MycoError, type ErrorInfo } from '../core/errors.ts';
import type { TaskSpec } from '../rollout/plan-records.ts';
import type { SessionState } from '../rollout/state.ts';
import type { TaskDriver } from '../task/driver.ts';
import { skippedEnding } from '../task/ending.ts';
import type { TaskEnding } from '../task/task.ts';
import { PlanState, withSubplanFiles } from './plan-state.ts';
import { upstreamContext, type PlanHistory } from './upstream-context.ts';

export interface DispatchHooks {
  createDriver: (task: TaskSpec, priority: number) => TaskDriver;
  /** Called for each task that is done, including those that were before a resume. */
  onDone: (id: string) => void;
}

/** Schedules a plan in this process, with no fleet. Starts each task that `PlanState` finds ready, until none can run. */
export class Dispatcher {
  readonly #plan: PlanState<TaskSpec>;
  /** The drivers by task id. A task has no driver if its agent had already ended when the session was resumed. */
  readonly #drivers = new Map<string, TaskDriver>();
  readonly #underWay = new Set<Promise<void>>();
  #baseError: ErrorInfo | undefined;
  #fault: { cause: unknown } | undefined;

  /** Creates the tasks' drivers, which puts every task in the tree of agents as a child of `owner`. */
  constructor(
    private readonly owner: Address,
    tasks: TaskSpec[],
    private readonly hooks: DispatchHooks,
    private readonly state: SessionState,
    private readonly signal: AbortSignal,
  ) {
    const factsOf = ({ id }: TaskSpec): ReturnType<SessionState['task']> => state.task(childOf(owner, id));
    this.#plan = new PlanState(tasks.map(withSubplanFiles), (task) => {
      const { started, ending } = factsOf(task);
      return { started: started !== undefined, ended: ending?.status };
    });
    for (const task of this.#plan.tasks) {
      const hasEnded = state.agents.get(factsOf(task).address)?.lastEnd;
      if (!hasEnded) this.#drivers.set(task.id, hooks.createDriver(task, this.#plan.priorityOf(task.id)));
    }
    const endings = tasks.map((task) => [task.id, factsOf(task).ending] as const);
    for (const [id, ending] of endings) if (ending) this.#afterEnd(id, ending);
    for (const [id, driver] of this.#drivers) onAbort(driver.signal, () => this.#cancelIfWaiting(id, driver));
  }

  /** Checks the base, and then runs tasks until no more can run. `checkBase` resolves with how the base fails its gate, if it does. */
  async run(checkBase: () => Promise<ErrorInfo | undefined>): Promise<void> {
    const unhook = onAbort(this.signal, () => {
      const reason = new MycoError('Cancelled', messageOf(this.signal.reason));
      for (const driver of this.#drivers.values()) driver.cancel(reason);
    });
    try {
      this.#baseError = await checkBase();
      if (this.#baseError) this.#plan.markBaseRed();
      this.#startReadyTasks();
      await this.#settle();
    } finally {
      unhook();
      for (const { id } of this.#plan.tasks) if (!this.#plan.progress.has(id)) this.#end(id, { status: 'pending' });
      await this.#settle();
    }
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
    if (this.signal.aborted) return;
    const { started, blocked } = this.#plan.startReady();
    for (const [task, rival] of blocked) this.#drivers.get(task.id)?.blockBehind(childOf(this.owner, rival.id));
    for (const task of started) {
      const running = this.#drivers.get(task.id)?.run(() => upstreamContext(task, this.#plan, this.#history()));
      if (running) this.#track(running.then((ending) => this.#end(task.id, ending)));
    }
  }

  /** Ends a cancelled task that has not started. Does nothing if the whole plan is cancelled, since `run` then leaves such tasks pending. */
  #cancelIfWaiting(id: string, { signal }: TaskDriver): void {
    if (this.#plan.progress.has(id) || this.signal.aborted) return;
    this.#end(id, { status: 'cancelled', error: MycoError.from(signal.reason).toJSON() });
  }

  #end(id: string, ending: TaskEnding): void {
    const wasRunning = this.#plan.progress.get(id) === 'running';
    this.#plan.end(id, ending.status);
    this.#drivers.get(id)?.end(ending);
    if (wasRunning) this.#startReadyTasks();
    this.#afterEnd(id, ending);
  }

  /** Skips the tasks that an ended task leaves unable to run, and cleans it up. A resume repeats this, in case a crash cut it short. */
  #afterEnd(id: string, ending: TaskEnding): void {
    if (!this.signal.aborted)
      for (const other of this.#plan.skipBehind(id)) this.#end(other.id, skippedEnding(id, ending.status));
    if (ending.status === 'done') this.hooks.onDone(id);
    const driver = this.#drivers.get(id);
    if (driver) this.#track(driver.cleanUp(ending));
  }

  #history(): PlanHistory {
    const { owner, state } = this;
    const steering = [...state.steered].flatMap(({ address: agent, steering: messages }) => {
      const task = this.#plan.tasks.find(({ id }) => isWithin(agent, childOf(owner, id)))?.id;
      return task !== undefined || isWithin(owner, agent) ? messages.map(({ text }) => ({ task, agent, text })) : [];
    });
    const summaryOf = (id: string): string | undefined => state.task(childOf(owner, id)).ending?.summary;
    return { summaryOf, steering, redBase: this.#plan.isBaseRed ? this.#baseError : undefined };
  }
}

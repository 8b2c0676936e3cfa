import {
  CancellationScope,
  condition,
  isCancellation,
  patched,
  rootCause,
  upsertMemo,
  workflowInfo,
} from '@temporalio/workflow';
import { PlanState, type PlanNode } from '../../orchestrator/plan-state.ts';
import type { TaskStatus } from '../../rollout/plan-records.ts';
import type {
  BaseRequest,
  FleetSettings,
  CommandRef,
  Pause,
  PlanChange,
  RevisionRef,
  RunInput,
  RunOutcome,
  TaskResult,
} from '../protocol.ts';
import { createActivityProxies, type ActivityProxies } from './activities.ts';
import { pack, unpack } from './graph.ts';
import { MergeBatcher } from './merge-batcher.ts';
import { RunBudget } from './run-budget.ts';
import { lackOfRoomIn, repeatUntilRoom } from './wait-for-room.ts';

/** The most tasks that run at once. Each is a pending activity, and Temporal allows 2,000. */
const MOST_UNDER_WAY = 1000;
/** The history length at which the workflow continues as new at once. Temporal ends a workflow whose history has 51,200 events. */
const MOST_EVENTS = 20_000;
/** Before the workflow continues as new, it waits for its running tasks, but gives up if none ends for this long. */
const DRAIN_TIMEOUT = '10 minutes';
/** After `hold`, tasks start again by themselves after this long, since the client may have died before it could call `revise`. */
const HOLD_TIMEOUT = '1 minute';
/** The default of `limits.outage_minutes`, for a run whose input does not have it. */
const OUTAGE_MINUTES = 30;

/** The fleet's engine, for one Temporal execution: starts each task when `PlanState` says so, and has its work merged. */
export class PlanWorkflow {
  readonly budget: RunBudget;
  readonly #activities: ActivityProxies;
  readonly #merges: MergeBatcher;
  /** The status of every task. Here `pending` means that no fleet worker could take the task further, so this execution leaves it alone. */
  #plan: PlanState<PlanNode>;
  #revision: RevisionRef | undefined;
  /** The tasks that this execution has started, and that the user has not retried since. */
  readonly #begun = new Set<string>();
  #isHeld = false;
  readonly #underWay = new Map<string, CancellationScope>();
  /** Cancels the activities that belong to no task: the base check and the merges. */
  readonly #sharedScope = new CancellationScope();
  /** The tasks that the user has retried while the activity in which they failed had yet to return. */
  readonly #retriedEarly = new Set<string>();
  /** The tasks that the user has cancelled, which may have yet to stop. */
  readonly #cancelling = new Set<string>();
  /** The tasks that wait for the answer to a question. */
  readonly #asking = new Set<string>();
  readonly #commands: CommandRef[];
  #settings: FleetSettings;
  #isCancelled = false;
  #isStopping = false;
  /** Set if the scheduled activities carry settings that the user has since changed. */
  #areActivitiesStale = false;
  #pause: Pause | undefined;
  /** How often a task has stopped, or may have become ready. The main loop waits for this to rise. */
  #changeCount = 0;

  constructor(private readonly input: RunInput) {
    const { terms, graph, batch, heartbeatSeconds, spentUsd, orders } = input;
    this.#settings = terms;
    this.#revision = input.revision;
    this.#commands = [...orders];
    this.budget = new RunBudget(terms.budgetUsd ?? Infinity, spentUsd);
    this.#activities = createActivityProxies(heartbeatSeconds);
    this.#merges = new MergeBatcher(
      (submissions) => this.#runShared([], () => this.#activities.merge({ ...this.#request, submissions })),
      batch,
    );
    const endings = new Map(graph.tasks.map(({ id, ended }) => [id, ended]));
    this.#plan = new PlanState(unpack(graph), ({ id }) => {
      const ended = endings.get(id);
      return { ended, started: ended === 'done' || ended === 'failed' };
    });
  }

  /** Resolves with the run's outcome, or with the input of the next execution if this one's history has grown too long. */
  async run(): Promise<RunOutcome | RunInput> {
    const isBaseRed = await this.#runShared(false, () => this.#activities.checkBase(this.#request));
    if (isBaseRed) this.#plan.markBaseRed();
    this.#publishCancelled();
    const isDue = (): boolean =>
      this.#mustContinueAsNew || (workflowInfo().continueAsNewSuggested && this.#changeCount > 0);
    for (this.#startReadyTasks(); this.#underWay.size > 0 || this.#isHeld; this.#startReadyTasks()) {
      const [count, terms] = [this.#changeCount, this.#settings];
      await condition(() => this.#changeCount > count || this.#settings !== terms || this.#mustContinueAsNew);
      if (isDue() && !this.#isStopping) return this.#drainForNextExecution();
    }
    return this.#outcome();
  }

  cancel(): void {
    this.#isCancelled = true;
    this.#sharedScope.cancel();
    this.#stop();
  }

  cancelTask(id: string): void {
    this.#cancelling.add(id);
    this.#asking.delete(id);
    this.#underWay.get(id)?.cancel();
    this.#merges.withdraw(id);
    if (!this.#underWay.has(id)) this.#end(id, 'cancelled');
  }

  /** Why a task can no longer take a user command, or undefined if it still can. */
  whyTooLate(id: string): string | undefined {
    if (this.#merges.isMerging(id)) return 'is being merged';
    // Between `hold` and `revise` an ended task still takes commands, since the client may be about to retry it with a message.
    return this.#hasEnded(id) && !this.#isHeld ? 'has already ended' : undefined;
  }

  /** Stores a user command. Work that is waiting to merge goes back to its worker, so that the command reaches it. */
  addCommand(command: Omit<CommandRef, 'number'>): void {
    // Numbered by the clock, so that the numbers go on rising even if an execution is lost.
    this.#commands.push({ ...command, number: Math.max(Date.now(), (this.#commands.at(-1)?.number ?? 0) + 1) });
    this.#merges.withdraw(command.task);
    for (const id of command.isSteering ? this.#asking : []) {
      if (id !== (command.task ?? id)) continue;
      this.#asking.delete(id);
      this.#plan.requeue(id);
      this.#changeCount++;
    }
  }

  commandsAfter(number: number): CommandRef[] {
    return this.#commands.filter((command) => command.number > number);
  }

  changeSettings(terms: FleetSettings): void {
    this.#areActivitiesStale ||= activitySettings(terms) !== activitySettings(this.#settings);
    this.#settings = terms;
    this.budget.setLimit(terms.budgetUsd ?? Infinity);
  }

  /**
   * Stops tasks from starting, and the workflow from ending, until `revise`. Returns the tasks that
   * have begun and so cannot be edited.
   */
  hold(): string[] {
    this.#isHeld = true;
    void condition(() => !this.#isHeld, HOLD_TIMEOUT).then((isReleased) => isReleased || this.revise(null));
    return [...this.#begun].filter((id) => this.#plan.progress.get(id) !== 'failed');
  }

  /** Lets tasks start again after `hold`, with the changed plan if there is one. Safe to call twice with the same change. */
  revise(change: PlanChange | null): void {
    this.#isHeld = false;
    this.#changeCount++;
    if (!change) return;
    const { revision, graph } = change;
    const [before, known] = [this.#plan, new Map(this.#revision?.retries)];
    for (const [id] of revision.retries.filter(([task, count]) => count > (known.get(task) ?? 0))) {
      if (this.#underWay.has(id)) this.#retriedEarly.add(id);
      else before.requeue(id);
      this.#begun.delete(id);
      this.#cancelling.delete(id);
    }
    // A task that has begun keeps its edges, since the client may not know yet of those that its worker has asked for.
    const nodes = unpack(graph).map((node) => (this.#begun.has(node.id) && before.task(node.id)) || node);
    this.#revision = revision;
    this.#plan = before.withTasks(withoutLostEdges(nodes));
    upsertMemo({ cancelled: this.#cancelledTasks });
  }

  get #request(): BaseRequest {
    return { run: this.input.run, terms: this.#settings, revision: this.#revision?.commit };
  }

  /** Whether this execution must end at once, without waiting for the running tasks. */
  get #mustContinueAsNew(): boolean {
    return !this.#isStopping && (this.#areActivitiesStale || workflowInfo().historyLength > MOST_EVENTS);
  }

  #startReadyTasks(): void {
    if (this.#isStopping || this.#isHeld) return;
    const room = Math.min(this.#settings.jobs ?? Infinity, MOST_UNDER_WAY) - this.#underWay.size;
    for (const { id } of this.#plan.startReady(room).started) {
      const scope = new CancellationScope();
      this.#underWay.set(id, scope);
      this.#begun.add(id);
      void scope.run(() => this.#runUntilMerged(id)).then((status) => this.#onStopped(id, status));
    }
  }

  /** Runs a task until it has merged or failed. Resolves with undefined if it is stopped on the way. */
  async #runUntilMerged(id: string): Promise<TaskStatus | undefined> {
    const isWanted = (): boolean => !this.#isStopping && !this.#cancelling.has(id);
    const hasCommandAfter = (number: number): boolean =>
      this.commandsAfter(number).some(({ task = id }) => task === id);
    for (let work = this.#activities.runTask; isWanted(); work = this.#activities.resumeTask) {
      const result = await this.#attempt(id, work);
      if (!result) return 'pending';
      if (result.status === 'paused') this.#pauseFor(result.pause);
      else if (result.status === 'asking') {
        if (hasCommandAfter(result.lastOrder)) continue;
        this.#asking.add(id);
        return 'pending';
      } else if (result.status === 'requeued') {
        const needs = result.needs.filter((other) => this.#plan.progress.get(other) !== 'done');
        // If waiting for those tasks is not possible, the task runs again at once, and finds that they have not merged.
        if (needs.length === 0 || this.#plan.whyNotWaitFor(id, needs)) continue;
        this.#plan.addEdges(id, needs);
        return undefined;
      } else if (result.status === 'submitted') {
        const mayMerge = isWanted() && !hasCommandAfter(result.lastOrder);
        if (mayMerge && (await this.#merges.submit(id, result.checkpoint))) return 'done';
      } else if (result.status !== 'stopped') return result.status;
    }
    return undefined;
  }

  /** Runs a task's activity once. Resolves with undefined if Temporal has used up its retries. */
  async #attempt(task: string, work: ActivityProxies['runTask']): Promise<TaskResult | undefined> {
    this.budget.open(task);
    const result = await work({ ...this.#request, task }).catch((error: unknown) => {
      if (CancellationScope.current().consideredCancelled) return { status: 'stopped' } as TaskResult;
      this.#pause ??= pauseForFailure(task, error);
      return undefined;
    });
    this.budget.close(task, result?.bill);
    return result;
  }

  async #runShared<T>(otherwise: T, work: () => Promise<T>): Promise<T> {
    const { outageMinutes = OUTAGE_MINUTES } = this.input;
    const giveUp = (error: unknown): T => {
      if (!isCancellation(error)) this.#pauseFor(pauseForFailure('the merge queue', error));
      return otherwise;
    };
    // The first try is not inside `repeatUntilRoom`, since one more `await` would reorder Temporal's commands in older histories.
    try {
      return await this.#sharedScope.run(work);
    } catch (error) {
      const message = lackOfRoomIn(error);
      if (message === undefined) return giveUp(error);
      const wait = { message, until: Date.now() + outageMinutes * 60_000 };
      return this.#sharedScope.run(() => repeatUntilRoom(work, wait)).catch(giveUp);
    }
  }

  #onStopped(id: string, status: TaskStatus | undefined): void {
    this.#underWay.delete(id);
    this.#changeCount++;
    const isRetried = this.#retriedEarly.delete(id) && status === 'failed' && patched('early-retry');
    const ending = isRetried ? undefined : (status ?? (this.#cancelling.has(id) ? 'cancelled' : undefined));
    // In histories without this patch, cancelling the task that was fixing a red base let another task try.
    const mayTryAnother = ending === 'cancelled' && this.#plan.isBaseRed && !patched('one-base-fixer');
    if (!ending || mayTryAnother) this.#plan.requeue(id);
    if (ending) this.#end(id, ending);
  }

  #end(id: string, status: TaskStatus): void {
    this.#plan.end(id, status);
    this.#plan.skipBehind(id);
    if (status === 'cancelled') this.#publishCancelled();
  }

  /** Lists the cancelled tasks in the workflow's memo for the client, since no journal has them. Each new execution must list them again. */
  #publishCancelled(): void {
    const cancelled = this.#cancelledTasks;
    if (cancelled.length > 0) upsertMemo({ cancelled });
  }

  get #cancelledTasks(): string[] {
    return [...this.#plan.progress].flatMap(([id, status]) => (status === 'cancelled' ? [id] : []));
  }

  #hasEnded(id: string): boolean {
    return !['running', 'pending'].includes(this.#plan.progress.get(id) ?? 'pending');
  }

  #pauseFor(pause: Pause): void {
    if (!this.#isStopping) this.#pause = pause;
    this.#stop();
  }

  /** Stops the running tasks, each at a checkpoint. Work that is waiting to merge still merges, unless the run is cancelled. */
  #stop(): void {
    this.#isStopping = true;
    for (const scope of this.#underWay.values()) scope.cancel();
  }

  /** Waits for the running tasks, and then stops those that are left, since an activity cannot outlast its execution. */
  async #drainForNextExecution(): Promise<RunOutcome | RunInput> {
    const isQuiet = (): boolean => this.#underWay.size === 0;
    for (let count = -1; count < this.#changeCount;) {
      count = this.#changeCount;
      if (await condition(() => isQuiet() || this.#mustContinueAsNew, DRAIN_TIMEOUT)) break;
    }
    const mustEnd = this.#isStopping;
    this.#stop();
    await condition(isQuiet);
    if (mustEnd || this.#isCancelled) return this.#outcome();
    const { spentUsd, orders } = this.#outcome();
    const graph = pack(this.#plan.tasks, this.#plan.progress);
    return { ...this.input, terms: this.#settings, graph, revision: this.#revision, spentUsd, orders };
  }

  #outcome(): RunOutcome {
    const isNeeded = ({ task, isSteering }: CommandRef): boolean =>
      isSteering || task === undefined || !this.#hasEnded(task);
    return {
      status: this.#isCancelled ? 'cancelled' : this.#pause ? 'paused' : 'finished',
      pause: this.#pause,
      spentUsd: this.budget.spentUsd,
      orders: this.#commands.filter(isNeeded),
    };
  }
}

/** Drops each edge to a task that has been taken out of the plan, which would otherwise be waited for without end. */
function withoutLostEdges(nodes: PlanNode[]): PlanNode[] {
  const ids = new Set(nodes.map(({ id }) => id));
  const hasLostEdge = nodes.some(({ after }) => after.some((id) => !ids.has(id)));
  if (!hasLostEdge || !patched('drop-lost-edges')) return nodes;
  return nodes.map((node) => ({ ...node, after: node.after.filter((id) => ids.has(id)) }));
}

/** The settings that an activity keeps from when it was scheduled, in a form that can be compared. */
function activitySettings({ model, effort, sandbox, budgetUsd }: FleetSettings): string {
  return JSON.stringify([model, effort, sandbox, budgetUsd === undefined]);
}

function pauseForFailure(what: string, error: unknown): Pause {
  const message = lackOfRoomIn(error);
  if (message !== undefined) return { code: 'DiskFull', message };
  return { code: 'FleetUnavailable', message: `No worker could get on with ${what}: ${rootCause(error)}` };
}

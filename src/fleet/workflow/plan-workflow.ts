import {
  CancellationScope,
  condition,
  isCancellation,
  rootCause,
  upsertMemo,
  workflowInfo,
} from '@temporalio/workflow';
import { chooseBaseFixer, readyTasks, tasksBehind, withoutSharedFiles } from '../../orchestrator/schedule.ts';
import { chainLengths, dependentsOf } from '../../plan/graph.ts';
import type { TaskStatus } from '../../rollout/plan-records.ts';
import type { FleetSettings, CommandRef, Pause, RunInput, RunOutcome, TaskResult } from '../protocol.ts';
import { activitiesWith, type Proxies } from './activities.ts';
import { pack, unpack, type GraphTask } from './graph.ts';
import { MergeBatcher } from './merge-batcher.ts';
import { RunBudget } from './run-budget.ts';

/** Temporal allows 2,000 pending activities. */
const MOST_UNDER_WAY = 1000;
/** Temporal ends a workflow at 51,200. */
const MOST_EVENTS = 20_000;
/** Before it continues as new, it waits for the tasks under way, for as long as some are ending. */
const DRAIN_PATIENCE = '10 minutes';

/** One execution of a run: starts each task when it is ready, and has its work merged, until nothing more can be done. */
export class PlanWorkflow {
  readonly budget: RunBudget;
  readonly #activities: Proxies;
  readonly #line: MergeBatcher;
  readonly #tasks: GraphTask[];
  readonly #chains: Map<string, number>;
  readonly #dependents: Map<string, GraphTask[]>;
  /** `pending` is a task that no worker could take further, and that this execution leaves alone. */
  readonly #progress = new Map<string, TaskStatus | 'running'>();
  readonly #underWay = new Map<string, CancellationScope>();
  /** For the activities that belong to no task. */
  readonly #chores = new CancellationScope();
  /** The tasks that the user has cancelled, which may have yet to stop. */
  readonly #unwanted = new Set<string>();
  readonly #orders: CommandRef[];
  #terms: FleetSettings;
  #isBaseRed = false;
  #isCancelled = false;
  #isStopping = false;
  /** Set if those that are scheduled have terms that no longer hold. */
  #areActivitiesStale = false;
  #pause: Pause | undefined;
  /** How often a task has stopped being under way. */
  #returns = 0;

  constructor(private readonly input: RunInput) {
    const { terms, graph, batch, heartbeatSeconds, spentUsd, orders } = input;
    this.#terms = terms;
    this.#orders = [...orders];
    this.budget = new RunBudget(terms.budgetUsd ?? Infinity, spentUsd);
    this.#activities = activitiesWith(heartbeatSeconds);
    this.#line = new MergeBatcher(
      (submissions) =>
        this.#chore([], () => this.#activities.merge({ run: input.run, terms: this.#terms, submissions })),
      batch,
    );
    this.#tasks = unpack(graph);
    this.#chains = chainLengths(this.#tasks);
    this.#dependents = dependentsOf(this.#tasks);
    for (const { id, ended } of graph.tasks) if (ended) this.#progress.set(id, ended);
  }

  /** Resolves with the input of the next execution, if its history has grown too long. */
  async run(): Promise<RunOutcome | RunInput> {
    this.#isBaseRed = await this.#chore(false, () =>
      this.#activities.checkBase({ run: this.input.run, terms: this.#terms }),
    );
    this.#publishCancelled();
    const isDue = (): boolean => this.#mustHandOver || (workflowInfo().continueAsNewSuggested && this.#returns > 0);
    for (this.#startReadyTasks(); this.#underWay.size > 0; this.#startReadyTasks()) {
      const [returns, terms] = [this.#returns, this.#terms];
      await condition(() => this.#returns > returns || this.#terms !== terms || this.#mustHandOver);
      if (isDue() && !this.#isStopping) return this.#handOver();
    }
    return this.#outcome();
  }

  cancel(): void {
    this.#isCancelled = true;
    this.#chores.cancel();
    this.#stop();
  }

  cancelTask(id: string): void {
    this.#unwanted.add(id);
    this.#underWay.get(id)?.cancel();
    this.#line.withdraw(id);
    if (!this.#underWay.has(id)) this.#end(id, 'cancelled');
  }

  /** Why it is too late to say anything to a task, if it is. */
  whyOutOfReach(id: string): string | undefined {
    if (this.#line.isMerging(id)) return 'is being merged';
    return this.#hasEnded(id) ? 'has already ended' : undefined;
  }

  /** Work that waits for its merge goes back to its worker, to hear it. */
  giveOrder(order: Omit<CommandRef, 'number'>): void {
    // By the clock, so that the numbers go on rising even if an execution is lost.
    this.#orders.push({ ...order, number: Math.max(Date.now(), (this.#orders.at(-1)?.number ?? 0) + 1) });
    this.#line.withdraw(order.task);
  }

  ordersAfter(number: number): CommandRef[] {
    return this.#orders.filter((order) => order.number > number);
  }

  changeTerms(terms: FleetSettings): void {
    this.#areActivitiesStale ||= ofActivities(terms) !== ofActivities(this.#terms);
    this.#terms = terms;
    this.budget.setLimit(terms.budgetUsd ?? Infinity);
  }

  /** At once, without waiting for the tasks under way. */
  get #mustHandOver(): boolean {
    return !this.#isStopping && (this.#areActivitiesStale || workflowInfo().historyLength > MOST_EVENTS);
  }

  #startReadyTasks(): void {
    if (this.#isStopping) return;
    const ready = readyTasks(this.#tasks, this.#progress, this.#chains);
    const room = Math.min(this.#terms.jobs ?? Infinity, MOST_UNDER_WAY) - this.#underWay.size;
    for (const { id } of this.#startable(ready).slice(0, Math.max(0, room))) {
      const scope = new CancellationScope();
      this.#underWay.set(id, scope);
      this.#progress.set(id, 'running');
      void scope.run(() => this.#carry(id)).then((status) => this.#return(id, status));
    }
  }

  #startable(ready: GraphTask[]): GraphTask[] {
    if (this.#isBaseRed) {
      const hasHadItsChance = [...this.#progress.values()].some((status) => !['cancelled', 'skipped'].includes(status));
      const mender = hasHadItsChance ? undefined : chooseBaseFixer(ready);
      return mender ? [mender] : [];
    }
    return withoutSharedFiles(
      ready,
      this.#tasks.filter(({ id }) => this.#underWay.has(id)),
    ).free;
  }

  /** To its merge or its failure. Resolves with undefined if it is stopped on the way. */
  async #carry(id: string): Promise<TaskStatus | undefined> {
    const isWanted = (): boolean => !this.#isStopping && !this.#unwanted.has(id);
    const hasOrderAfter = (number: number): boolean => this.ordersAfter(number).some(({ task = id }) => task === id);
    for (let work = this.#activities.runTask; isWanted(); work = this.#activities.resumeTask) {
      const result = await this.#attempt(id, work);
      if (!result) return 'pending';
      if (result.status === 'paused') this.#pauseFor(result.pause);
      else if (result.status === 'submitted') {
        const mayMerge = isWanted() && !hasOrderAfter(result.lastOrder);
        if (mayMerge && (await this.#line.submit(id, result.checkpoint))) return 'done';
      } else if (result.status !== 'stopped') return result.status;
    }
    return undefined;
  }

  /** Resolves with undefined once Temporal has given up on it. */
  async #attempt(task: string, work: Proxies['runTask']): Promise<TaskResult | undefined> {
    this.budget.open(task);
    const result = await work({ run: this.input.run, terms: this.#terms, task }).catch((error: unknown) => {
      if (CancellationScope.current().consideredCancelled) return { status: 'stopped' } as TaskResult;
      this.#pause ??= givenUp(task, error);
      return undefined;
    });
    this.budget.close(task, result?.bill);
    return result;
  }

  async #chore<T>(otherwise: T, work: () => Promise<T>): Promise<T> {
    try {
      return await this.#chores.run(work);
    } catch (error) {
      if (!isCancellation(error)) this.#pauseFor(givenUp('the merge queue', error));
      return otherwise;
    }
  }

  #return(id: string, status: TaskStatus | undefined): void {
    this.#underWay.delete(id);
    this.#returns++;
    const ending = status ?? (this.#unwanted.has(id) ? 'cancelled' : undefined);
    if (ending) this.#end(id, ending);
    else this.#progress.delete(id);
  }

  #end(id: string, status: TaskStatus): void {
    this.#progress.set(id, status);
    if (status === 'done') this.#isBaseRed = false;
    if (status === 'done' || status === 'pending') return;
    for (const other of tasksBehind(id, this.#dependents))
      if (!this.#progress.has(other.id)) this.#progress.set(other.id, 'skipped');
    if (status === 'cancelled') this.#publishCancelled();
  }

  /** No journal says so, and a new execution does not inherit the memo. */
  #publishCancelled(): void {
    const cancelled = [...this.#progress].flatMap(([id, status]) => (status === 'cancelled' ? [id] : []));
    if (cancelled.length > 0) upsertMemo({ cancelled });
  }

  #hasEnded(id: string): boolean {
    return !['running', 'pending'].includes(this.#progress.get(id) ?? 'pending');
  }

  #pauseFor(pause: Pause): void {
    if (!this.#isStopping) this.#pause = pause;
    this.#stop();
  }

  /** Each task leaves a checkpoint. The work that waits for its merge still gets it, unless the run is cancelled. */
  #stop(): void {
    this.#isStopping = true;
    for (const scope of this.#underWay.values()) scope.cancel();
  }

  /** An activity cannot outlast its execution. */
  async #handOver(): Promise<RunOutcome | RunInput> {
    const isQuiet = (): boolean => this.#underWay.size === 0;
    for (let returns = -1; returns < this.#returns;) {
      returns = this.#returns;
      if (await condition(() => isQuiet() || this.#mustHandOver, DRAIN_PATIENCE)) break;
    }
    const mustEnd = this.#isStopping;
    this.#stop();
    await condition(isQuiet);
    const { spentUsd, orders } = this.#outcome();
    if (mustEnd || this.#isCancelled) return this.#outcome();
    return { ...this.input, terms: this.#terms, graph: pack(this.#tasks, this.#progress), spentUsd, orders };
  }

  #outcome(): RunOutcome {
    return {
      status: this.#isCancelled ? 'cancelled' : this.#pause ? 'paused' : 'finished',
      pause: this.#pause,
      spentUsd: this.budget.spentUsd,
      orders: this.#orders.filter(({ task, isSteering }) => isSteering || task === undefined || !this.#hasEnded(task)),
    };
  }
}

/** The terms that an activity keeps from when it was scheduled. */
function ofActivities({ model, effort, sandbox, budgetUsd }: FleetSettings): string {
  return JSON.stringify([model, effort, sandbox, budgetUsd === undefined]);
}

function givenUp(what: string, error: unknown): Pause {
  return { code: 'FleetUnavailable', message: `No worker could get on with ${what}: ${rootCause(error)}` };
}

import { onAbort } from '../core/abort.ts';
import { childOf, isWithin, type Address } from '../core/address.ts';
import { failure, messageOf, MycoError, type ErrorInfo } from '../core/errors.ts';
import { chainLengths, dependentsOf } from '../plan/graph.ts';
import type { TaskStatus } from '../rollout/plan-records.ts';
import type { Rollout } from '../rollout/rollout.ts';
import type { UpstreamContext } from './brief.ts';
import { filesOf, chooseBaseFixer, readyTasks, tasksBehind, withoutSharedFiles } from './schedule.ts';
import type { Seat, AssignedTask, TaskEnding, TaskRunner } from './task-runner.ts';

/** It has no seat if it was over, with its agent, before the session was resumed. */
type SeatedTask = AssignedTask & { address: Address; seat?: Seat };

/** Starts each task of a graph when it is ready, until nothing more can run. */
export class Dispatcher {
  readonly #tasks: SeatedTask[];
  readonly #progress = new Map<string, TaskStatus | 'running'>();
  readonly #underWay = new Set<Promise<void>>();
  readonly #chains: Map<string, number>;
  readonly #dependents: Map<string, SeatedTask[]>;
  #redBase: ErrorInfo | undefined;
  #hasStartedAny = false;
  #fault: { cause: unknown } | undefined;

  /** Every task is in the tree from here on, as a child of `owner`. */
  constructor(
    private readonly owner: Address,
    tasks: AssignedTask[],
    runner: TaskRunner,
    private readonly rollout: Rollout,
    private readonly signal: AbortSignal,
  ) {
    this.#chains = chainLengths(tasks);
    this.#tasks = tasks.map((task) => {
      const address = childOf(owner, task.id);
      const { status, started, ending } = rollout.state.task(address);
      if (ending) this.#progress.set(task.id, status);
      this.#hasStartedAny ||= Boolean(started && ending);
      const isOver = rollout.state.agents.get(address)?.lastEnd;
      return {
        ...task,
        files: filesOf(task),
        address,
        seat: isOver ? undefined : runner.enlist(task, address, this.#chains.get(task.id) ?? 0),
      };
    });
    this.#dependents = dependentsOf(this.#tasks);
    const endings = this.#tasks.map((task) => [task, rollout.state.task(task.address).ending] as const);
    for (const [task, ending] of endings) if (ending) this.#followUp(task, ending);
    for (const task of this.#tasks) onAbort(task.seat?.signal, () => this.#cancelIfUnstarted(task));
  }

  /** `checkBase` resolves with how the base fails, if it does. */
  async run(checkBase: () => Promise<ErrorInfo | undefined>): Promise<void> {
    const unhook = onAbort(this.signal, () => {
      const reason = new MycoError('Cancelled', messageOf(this.signal.reason));
      for (const { seat } of this.#tasks) seat?.cancel(reason);
    });
    try {
      const redBase = await checkBase();
      if (![...this.#progress.values()].includes('done')) this.#redBase = redBase;
      this.#startReadyTasks();
      await this.#settle();
    } finally {
      unhook();
      for (const task of this.#tasks.filter(({ id }) => !this.#progress.has(id)))
        this.#end(task, { status: 'pending' });
      await this.#settle();
    }
  }

  async #settle(): Promise<void> {
    while (this.#underWay.size > 0) await Promise.all(this.#underWay);
    if (this.#fault) throw this.#fault.cause;
  }

  /** A fault waits until every task has stopped, since each still has its work to save. */
  #track(work: Promise<void>): void {
    const tracked = work
      .catch((cause: unknown) => void (this.#fault ??= { cause }))
      .then(() => void this.#underWay.delete(tracked));
    this.#underWay.add(tracked);
  }

  #startReadyTasks(): void {
    if (this.signal.aborted) return;
    const ready = readyTasks(this.#tasks, this.#progress, this.#chains);
    for (const task of this.#redBase ? this.#toMendTheBase(ready) : this.#withFreeFiles(ready)) {
      this.#hasStartedAny = true;
      this.#progress.set(task.id, 'running');
      const ended = task.seat?.run(() => this.#situationOf(task)).then((ending) => this.#end(task, ending));
      if (ended) this.#track(ended);
    }
  }

  #withFreeFiles(ready: SeatedTask[]): SeatedTask[] {
    if (ready.every(({ files }) => files.length === 0)) return ready;
    // One that was under way before a resume still has its files.
    const rank = ({ address }: SeatedTask): number => (this.rollout.state.task(address).started ? 0 : 1);
    const running = this.#tasks.filter(({ id }) => this.#progress.get(id) === 'running');
    const { free, held } = withoutSharedFiles(
      ready.toSorted((a, b) => rank(a) - rank(b)),
      running,
    );
    for (const [task, rival] of held) task.seat?.holdBehind(rival.address);
    return free;
  }

  #toMendTheBase(ready: SeatedTask[]): SeatedTask[] {
    const first = chooseBaseFixer(ready);
    if (!first || this.#hasStartedAny) return [];
    for (const other of ready) if (other !== first) other.seat?.holdBehind(first.address);
    return [first];
  }

  /** When the whole plan is cancelled, a task that never started stays pending. */
  #cancelIfUnstarted(task: SeatedTask): void {
    if (this.#progress.has(task.id) || this.signal.aborted) return;
    this.#end(task, { status: 'cancelled', error: MycoError.from(task.seat?.signal.reason).toJSON() });
  }

  #end(task: SeatedTask, ending: TaskEnding): void {
    const wasRunning = this.#progress.get(task.id) === 'running';
    this.#progress.set(task.id, ending.status);
    this.rollout.appendNoWait({ type: 'task.ended', task: task.address, ...ending });
    if (ending.status === 'done') this.#redBase = undefined;
    if (wasRunning) this.#startReadyTasks();
    this.#followUp(task, ending);
  }

  /** All that comes after a task's end is on record, and so is done again for a crash in between. */
  #followUp(task: SeatedTask, ending: TaskEnding): void {
    const { status } = ending;
    if ((status === 'failed' || status === 'cancelled') && !this.signal.aborted) {
      const doomed = tasksBehind(task.id, this.#dependents).filter(({ id }) => !this.#progress.has(id));
      for (const other of doomed) this.#end(other, skippedFor(task.id, status));
    }
    if (task.seat) this.#track(task.seat.end(ending));
  }

  #situationOf(task: SeatedTask): UpstreamContext {
    const { state } = this.rollout;
    const reports = task.after.map((id) => {
      const { title, ending } = state.task(childOf(this.owner, id));
      return { id, title, summary: ending?.summary ?? '' };
    });
    const bearsOnTask = (steered: Address): boolean =>
      isWithin(this.owner, steered) ||
      this.#tasks.some(
        ({ id, address }) => isWithin(steered, address) && tasksBehind(id, this.#dependents).includes(task),
      );
    const corrections = [...state.steered]
      .filter(({ address }) => bearsOnTask(address))
      .flatMap(({ address, steering }) => steering.map(({ text }) => ({ agent: address, text })));
    return { reports, corrections, redBase: this.#redBase };
  }
}

export function skippedFor(id: string, status: 'failed' | 'cancelled'): TaskEnding {
  const error = failure(
    'DependencyFailed',
    `It waits for ${id}, which ${status === 'failed' ? 'failed' : 'was cancelled'}.`,
  );
  return { status: 'skipped', error };
}

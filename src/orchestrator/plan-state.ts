import { FileClaims } from '../plan/file-claims.ts';
import { chainLengths, dependentsOf } from '../plan/graph.ts';
import type { TaskSpec, TaskStatus } from '../rollout/plan-records.ts';

/** What scheduling needs to know of a task. */
export interface PlanNode {
  id: string;
  after: readonly string[];
  /** The paths and globs that the task expects to change. */
  files: string[];
  /** Set if the task is a command, and so has no worker. */
  run?: unknown;
}

/** The status of each task, by id. A task with no entry is waiting to start. */
export type Progress = ReadonlyMap<string, TaskStatus | 'running'>;

/** What an earlier run of the plan did with a task. */
export interface EarlierRun {
  started: boolean;
  ended: TaskStatus | 'running' | undefined;
}

/**
 * Decides which tasks of a plan start, wait or are skipped. It does no I/O and reads no clock, so the embedded engine's `Dispatcher`
 * and the fleet's workflow both run on it. Temporal replays the workflow, so a change must keep its decisions for recorded histories.
 */
export class PlanState<Task extends PlanNode> {
  readonly #tasks: Map<string, Task>;
  readonly #progress = new Map<string, TaskStatus | 'running'>();
  readonly #started = new Set<string>();
  #graph: { chains: Map<string, number>; dependents: Map<string, Task[]> };
  #isBaseRed = false;

  constructor(tasks: readonly Task[], earlier?: (task: Task) => EarlierRun) {
    this.#tasks = new Map(tasks.map((task) => [task.id, task]));
    this.#graph = graphOf(tasks);
    for (const task of tasks) {
      const { started, ended } = earlier?.(task) ?? {};
      if (started) this.#started.add(task.id);
      if (ended) this.#progress.set(task.id, ended);
    }
  }

  get tasks(): Task[] {
    return [...this.#tasks.values()];
  }

  task(id: string): Task | undefined {
    return this.#tasks.get(id);
  }

  get progress(): Progress {
    return this.#progress;
  }

  /** Whether the base fails its gate, and no task has fixed that yet. */
  get isBaseRed(): boolean {
    return this.#isBaseRed;
  }

  /** The length of the longest chain of tasks that starts with this one. Longer chains start first. */
  priorityOf(id: string): number {
    return this.#graph.chains.get(id) ?? 0;
  }

  /** The tasks that wait for `id`, directly or not. */
  tasksBehind(id: string): Task[] {
    const behind = new Set(this.#graph.dependents.get(id));
    for (const task of behind) for (const next of this.#graph.dependents.get(task.id) ?? []) behind.add(next);
    return [...behind];
  }

  /** Notes that the base fails its gate. A task that is already done has passed that gate, and so has fixed it. */
  markBaseRed(): void {
    this.#isBaseRed = ![...this.#progress.values()].includes('done');
  }

  /** Marks as running the tasks that may start now, `room` at most. `blocked` maps each other ready task to the task that it waits for. */
  startReady(room = Infinity): { started: Task[]; blocked: Map<Task, Task> } {
    const ready = this.tasks
      .filter(
        ({ id, after }) => !this.#progress.has(id) && after.every((other) => this.#progress.get(other) === 'done'),
      )
      .sort((a, b) => this.priorityOf(b.id) - this.priorityOf(a.id));
    const { free, blocked } = this.#isBaseRed ? this.#chooseBaseFixer(ready) : this.#claimFiles(ready);
    const started = free.slice(0, Math.max(0, room));
    for (const { id } of started) {
      this.#started.add(id);
      this.#progress.set(id, 'running');
    }
    return { started, blocked };
  }

  /** The new tasks that could run side by side once those that are running now are done. */
  upcoming(): Task[] {
    const isAhead = (id: string): boolean => ['done', 'running'].includes(this.#progress.get(id) ?? '');
    const next = this.tasks.filter(
      ({ id, after }) => !this.#progress.has(id) && !this.#started.has(id) && after.every(isAhead),
    );
    return this.#isBaseRed ? [] : this.#claimFiles(next).free;
  }

  end(id: string, status: TaskStatus): void {
    this.#progress.set(id, status);
    if (status === 'done') this.#isBaseRed = false;
  }

  /** If the task has failed or been cancelled, skips the waiting tasks behind it, and returns them. */
  skipBehind(id: string): Task[] {
    const status = this.#progress.get(id);
    return status === 'failed' || status === 'cancelled' ? this.#skip(this.tasksBehind(id)) : [];
  }

  /** Makes a task that was stopped before it ended wait again, as if it had never started. */
  requeue(id: string): void {
    this.#started.delete(id);
    this.#progress.delete(id);
  }

  /** The same progress, on a graph that has changed. What is skipped is worked out again. */
  withTasks(tasks: readonly Task[]): PlanState<Task> {
    const next = new PlanState(tasks, ({ id }) => {
      const status = this.#progress.get(id);
      return { started: this.#started.has(id), ended: status === 'skipped' ? undefined : status };
    });
    next.#isBaseRed = this.#isBaseRed;
    for (const { id } of tasks) next.skipBehind(id);
    return next;
  }

  /** Why the task `id` cannot wait for `others`, if it cannot. */
  whyNotWaitFor(id: string, others: string[]): string | undefined {
    const behind = new Set([id, ...this.tasksBehind(id).map((task) => task.id)]);
    const whyNot = (other: string): string | undefined => {
      if (!this.#tasks.has(other)) return `${other} is not an open task of this plan`;
      if (behind.has(other)) return `${other} waits for this task, so that would be a cycle`;
      if (this.#tasks.get(id)?.after.includes(other))
        return `${other} has merged, and its work is in the task's folder`;
      return this.#isDoomed(other) ? `${other} has not been done, and will not be in this run` : undefined;
    };
    return others.map(whyNot).find(Boolean);
  }

  /** Makes a waiting task wait for `others` too, which `whyNotWaitFor` must allow. */
  addEdges(id: string, others: string[]): void {
    const task = this.#tasks.get(id);
    if (task) this.#tasks.set(id, { ...task, after: [...task.after, ...others] });
    this.#graph = graphOf(this.tasks);
  }

  #isDoomed(id: string): boolean {
    return ['failed', 'cancelled', 'skipped'].includes(this.#progress.get(id) ?? '');
  }

  #skip(tasks: Task[]): Task[] {
    const waiting = tasks.filter(({ id }) => !this.#progress.has(id));
    for (const { id } of waiting) this.#progress.set(id, 'skipped');
    return waiting;
  }

  /** Picks the one task that gets to fix a red base. If it fails, no other tries: a broken gate would use up every task's attempts. */
  #chooseBaseFixer(ready: Task[]): { free: Task[]; blocked: Map<Task, Task> } {
    const hasBeenTried = [...this.#started].some((id) => this.#progress.has(id));
    const fixer = hasBeenTried ? undefined : (ready.find((task) => !task.run) ?? ready[0]);
    if (!fixer) return { free: [], blocked: new Map() };
    return { free: [fixer], blocked: new Map(ready.filter((task) => task !== fixer).map((task) => [task, fixer])) };
  }

  /** Blocks each ready task that shares a file with a running task, or with a ready task that starts before it. */
  #claimFiles(ready: Task[]): { free: Task[]; blocked: Map<Task, Task> } {
    const blocked = new Map<Task, Task>();
    if (ready.every(({ files }) => files.length === 0)) return { free: ready, blocked };
    const claims = new FileClaims<Task>();
    for (const task of this.#tasks.values())
      if (this.#progress.get(task.id) === 'running') claims.add(task.files, task);
    // A task that was under way before a resume keeps its claim.
    const ordered = ready.toSorted((a, b) => Number(this.#started.has(b.id)) - Number(this.#started.has(a.id)));
    for (const task of ordered) {
      const rival = claims.overlappingOwner(task.files);
      if (rival) blocked.set(task, rival);
      else claims.add(task.files, task);
    }
    return { free: ordered.filter((task) => !blocked.has(task)), blocked };
  }
}

/** The task with the files of the plan that it includes added to its own. */
export function withSubplanFiles<Spec extends TaskSpec>(task: Spec): Spec {
  const inner = task.subplan?.tasks.flatMap((each) => withSubplanFiles(each).files) ?? [];
  return { ...task, files: [...task.files, ...inner] };
}

function graphOf<Task extends PlanNode>(
  tasks: readonly Task[],
): { chains: Map<string, number>; dependents: Map<string, Task[]> } {
  return { chains: chainLengths(tasks), dependents: dependentsOf(tasks) };
}

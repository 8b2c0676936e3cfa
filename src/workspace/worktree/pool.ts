import { posix } from 'node:path';
import type { Address } from '../../core/address.ts';
import { isExpected } from '../../core/errors.ts';
import { retryOnHostLoss, isHostLoss } from '../../hosts/host-loss.ts';
import { LOCAL } from '../../hosts/host.ts';
import type { TaskFacts } from '../../rollout/plan-facts.ts';
import { cleanStateFolder } from './clean-state.ts';
import { Worktree, type HostRepo } from './worktree.ts';

/**
 * The worktrees of a plan on one machine. One whose task has merged goes to the next, so that `setup` and ignored build output are paid for
 * once. That of a task which failed does not, since nothing says what state its ignored files are in.
 */
export class WorktreePool {
  readonly #held = new Map<Address, Worktree>();
  readonly #idle: Worktree[] = [];
  readonly #folder: string;
  #lastNumber: number;

  constructor(
    readonly project: HostRepo,
    private readonly reuses: boolean,
  ) {
    this.#folder = posix.join(project.scratch, 'trees');
    const numbers = this.#tasks().map(({ started }) => Number(posix.basename(started?.folder ?? '')) || 0);
    this.#lastNumber = numbers.reduce((most, number) => Math.max(most, number), 0);
  }

  /** A worktree at `commit`, for a task that has none here. */
  async take(task: Address, branch: string, commit: string): Promise<Worktree> {
    // The task that this one waited for has often ended only a moment ago.
    const merged = [...this.#held.keys()].filter((other) => this.project.rollout.state.task(other).status === 'done');
    if (merged.length > 0) await this.project.rollout.synced();
    await Promise.all(merged.map((other) => this.release(other)));

    const used = this.#idle.pop();
    const isRecycled = await used?.recycle(branch, commit).catch((error: unknown) => {
      if (isExpected(error) && !isHostLoss(error)) return false;
      throw error;
    });
    if (used && !isRecycled) await this.#remove(used.folder);
    const worktree = used && isRecycled ? used : await Worktree.create(this.project, this.#newFolder(), branch, commit);
    this.#held.set(task, worktree);
    return worktree;
  }

  /** For a task whose end is on disk. */
  async release(task: Address): Promise<void> {
    const worktree = this.#held.get(task);
    const facts = this.project.rollout.state.task(task);
    // What a task that has moved on left here is of no use to anyone.
    const ending = this.#isHere(facts) ? facts.ending : undefined;
    this.#held.delete(task);
    if (!worktree || ending?.folder) return;
    if (ending?.status === 'done' && this.reuses) this.#idle.push(worktree);
    else await this.#remove(worktree.folder);
  }

  /** Removes all but the folders that hold work, those of earlier runs of the session too. */
  async close(): Promise<void> {
    const tasks = this.#tasks();
    const kept = tasks.flatMap(({ ending }) => ending?.folder ?? []);
    const numbered = Array.from({ length: this.#lastNumber }, (_, index) =>
      posix.join(this.#folder, String(index + 1)),
    );
    const folders = new Set([...numbered, ...tasks.flatMap(({ started }) => started?.folder ?? [])]);
    await Promise.all([...folders].filter((folder) => !kept.includes(folder)).map((folder) => this.#remove(folder)));
  }

  #newFolder(): string {
    return posix.join(this.#folder, String(++this.#lastNumber));
  }

  /** What cannot be removed now is tried again at the end, and is no reason to fail a task. */
  async #remove(folder: string): Promise<void> {
    const { host } = this.project;
    const removals = [folder, cleanStateFolder(folder)].map((path) => retryOnHostLoss(() => host.api.remove({ path })));
    await Promise.all(removals.map((removal) => host.whileUp(removal)));
  }

  #tasks(): TaskFacts[] {
    const { state } = this.project.rollout;
    const all = state.plans.get(this.project.owner)?.started.tasks.map(({ task }) => state.task(task)) ?? [];
    return all.filter((task) => this.#isHere(task));
  }

  #isHere({ started }: TaskFacts): boolean {
    return (started?.host ?? LOCAL) === this.project.host.name;
  }
}

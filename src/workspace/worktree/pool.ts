import { posix } from 'node:path';
import { onAbort } from '../../core/abort.ts';
import type { Address } from '../../core/address.ts';
import { fallBackTo, isExpected } from '../../core/errors.ts';
import { retryOnHostLoss } from '../../hosts/host-loss.ts';
import { LOCAL } from '../../hosts/host.ts';
import { removeLargeFolder } from '../../hosts/large-folders.ts';
import type { TaskFacts } from '../../rollout/plan-facts.ts';
import { cleanStateFolder } from './clean-state.ts';
import type { HostRepo } from '../plan-repo.ts';
import type { CommandContext } from '../plan-commands.ts';
import { isWorktreeFault, Worktree, type KeptWorktree } from './worktree.ts';

/** A worktree that is being made before its task starts. `ready` resolves with undefined if that fails. */
interface Prepared {
  ready: Promise<Worktree | undefined>;
  stop: AbortController;
}

/**
 * The worktrees of a plan on one host. The worktree of a merged task is reused for the next, which saves `setup` and keeps ignored
 * build output. The worktree of a failed task is not reused, since its ignored files could be in any state.
 */
export class WorktreePool {
  readonly #inUse = new Map<Address, Worktree>();
  readonly #idle: Worktree[] = [];
  readonly #prepared: Prepared[] = [];
  /** How many tasks are being given a worktree. */
  #taking = 0;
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

  /** Gives a worktree at `commit` to a task that has none on this host. */
  async take(task: Address, branch: string, commit: string, signal?: AbortSignal): Promise<Worktree> {
    this.#taking++;
    try {
      const worktree =
        (await this.#takeIdle(branch, commit)) ??
        (await this.#takePrepared(branch, commit, signal)) ??
        (await Worktree.create(this.project, this.#newFolder(), branch, commit));
      this.#inUse.set(task, worktree);
      return worktree;
    } finally {
      this.#taking--;
    }
  }

  /**
   * Makes worktrees at `commit` in the background, until the pool has `count`, for tasks that will soon start. With a `context`,
   * their packages are installed too. Whatever goes wrong is left for a task to meet again, and to report.
   */
  prepare(count: number, branch: string, commit: string, context?: CommandContext): void {
    const made = (): number => this.#inUse.size + this.#taking + this.#idle.length + this.#prepared.length;
    while (this.reuses && made() < count) {
      const [folder, stop] = [this.#newFolder(), new AbortController()];
      const make = async (): Promise<Worktree | undefined> => {
        const worktree = await Worktree.create(this.project, folder, branch, commit);
        return context && (await worktree.setup.installPackages(context, stop.signal)) ? undefined : worktree;
      };
      const ready = make().catch(fallBackTo(undefined, (error) => stop.signal.aborted || isExpected(error)));
      this.#prepared.push({ ready, stop });
    }
  }

  async #takeIdle(branch: string, commit: string): Promise<Worktree | undefined> {
    // This task's dependency has often only just merged, so release its worktree now in order to reuse it.
    const merged = [...this.#inUse.keys()].filter((other) => this.project.rollout.state.task(other).status === 'done');
    if (merged.length > 0) await this.project.rollout.synced();
    await Promise.all(merged.map((other) => this.release(other)));

    const used = this.#idle.pop();
    if (!used || (await used.recycle(branch, commit).catch(fallBackTo(false, isWorktreeFault)))) return used;
    await this.#remove(used.folder);
    return undefined;
  }

  async #takePrepared(branch: string, commit: string, signal?: AbortSignal): Promise<Worktree | undefined> {
    const prepared = this.#prepared.shift();
    if (!prepared) return undefined;
    const unhook = onAbort(signal, () => prepared.stop.abort());
    const worktree = await prepared.ready.finally(unhook);
    await worktree?.assign(branch, commit);
    return worktree;
  }

  /** Reuses or removes a task's worktree, unless it has work to keep. Call this only once `task.ended` is on disk. */
  async release(task: Address): Promise<void> {
    const worktree = this.#inUse.get(task);
    const facts = this.project.rollout.state.task(task);
    // If the task has moved to another host, its worktree here is simply removed.
    const ending = this.#isHere(facts) ? facts.ending : undefined;
    this.#inUse.delete(task);
    if (!worktree || ending?.folder) return;
    if (ending?.status === 'done' && this.reuses) this.#idle.push(worktree);
    else await this.#remove(worktree.folder);
  }

  /** Takes a task's worktree out of the pool, for a later session, unless worktrees are not reused. */
  keep(task: Address): KeptWorktree | undefined {
    const kept = this.reuses ? this.#inUse.get(task)?.keep() : undefined;
    if (kept) this.#inUse.delete(task);
    return kept;
  }

  /** Adds the worktree of a merged task of an earlier session. It is checked like any other before it is reused. */
  async adopt(kept: KeptWorktree): Promise<void> {
    this.#lastNumber = Math.max(this.#lastNumber, Number(posix.basename(kept.folder)));
    this.#idle.push(await Worktree.adopt(this.project, kept));
  }

  /** Removes the worktrees that wait for another task. */
  async removeIdle(): Promise<void> {
    await Promise.all(this.#idle.splice(0).map(({ folder }) => this.#remove(folder)));
  }

  /** Removes every worktree, including those from earlier runs of the session, unless it has work to keep. */
  async close(): Promise<void> {
    for (const { stop } of this.#prepared) stop.abort();
    await Promise.all(this.#prepared.splice(0).map(({ ready }) => ready));
    const tasks = this.#tasks();
    const kept = tasks.flatMap(({ ending }) => ending?.folder ?? []);
    const folders = new Set([
      ...(await this.#foldersOnDisk()),
      ...tasks.flatMap(({ started }) => started?.folder ?? []),
    ]);
    await Promise.all([...folders].filter((folder) => !kept.includes(folder)).map((folder) => this.#remove(folder)));
  }

  /** The pool's folders, read from the host's disk, since the rollout lacks one whose run stopped before it recorded `task.started`. */
  async #foldersOnDisk(): Promise<string[]> {
    const argv: [string, ...string[]] = ['find', this.#folder, '-mindepth', '1', '-maxdepth', '1', '-print0'];
    const { stdout } = await retryOnHostLoss(() => this.project.host.api.exec({ argv, cwd: '/', timeoutSeconds: 60 }));
    // A worktree `N` may have left only its clean state, `N.git`. A folder with any other name is work that myco has moved aside.
    const numbers = stdout.split('\0').flatMap((path) => /\/(\d+)(?:\.git)?$/.exec(path)?.[1] ?? []);
    return numbers.map((number) => posix.join(this.#folder, number));
  }

  #newFolder(): string {
    return posix.join(this.#folder, String(++this.#lastNumber));
  }

  /** Removes a worktree's folder. Does not wait for a host that is down: `close` tries again, and a leftover folder fails no task. */
  async #remove(folder: string): Promise<void> {
    const { host } = this.project;
    const paths = [folder, cleanStateFolder(folder)];
    const removals = paths.map((path) => retryOnHostLoss(() => removeLargeFolder(host.api, path)));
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

import { Semaphore } from '../core/semaphore.ts';
import type { Repository } from '../git/repository.ts';
import type { Host } from '../hosts/host.ts';
import type { HostRepos } from './host-repos.ts';
import { MergeGate } from './merge/merge-gate.ts';
import type { PlanRepo } from './plan-repo.ts';
import type { KeptWorktree, Worktree } from './worktree/worktree.ts';

export const SPARE_FOLDER = 'spare';

/** A checkout for commands that must not hold up the merge queue, and whose changes are discarded. One caller uses it at a time. */
export class SpareCheckout {
  readonly repository: Repository;
  readonly #checkouts: MergeGate;
  readonly #mutex = new Semaphore();
  #mayHaveBuildOutput = false;

  constructor(
    project: PlanRepo,
    private readonly hostRepos: HostRepos,
    branch: string,
  ) {
    this.repository = project.repository;
    this.#checkouts = new MergeGate(project, hostRepos, branch, SPARE_FOLDER);
  }

  /** Calls `use` with a worktree at `commit`, on `host` or else on any. The worktree is new if the last use may have built something. */
  use<T>(
    host: Host | undefined,
    commit: string,
    signal: AbortSignal,
    use: (worktree: Worktree) => Promise<T>,
  ): Promise<T> {
    return this.#mutex.run(async () => {
      const freshness = this.#mayHaveBuildOutput ? 'fresh' : 'warm';
      return this.#checkouts.inCheckout(
        host ?? (await this.hostRepos.anyHost(signal)),
        commit,
        freshness,
        async (worktree) => {
          const result = await use(worktree);
          this.#mayHaveBuildOutput ||= await worktree.setup.mayHaveBuildOutput();
          return result;
        },
      );
    }, signal);
  }

  /** The checkout on the repository's host, for a later session to `adopt`. Undefined if it may have build output. */
  keep(): KeptWorktree | undefined {
    return this.#mayHaveBuildOutput ? undefined : this.#checkouts.keep(this.repository.host);
  }

  adopt(kept: KeptWorktree): Promise<void> {
    return this.#checkouts.adopt(this.repository.host, kept);
  }
}

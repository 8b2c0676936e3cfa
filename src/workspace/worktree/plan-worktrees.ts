import { posix } from 'node:path';
import type { Address } from '../../core/address.ts';
import { ignoringFailure } from '../../hosts/host-loss.ts';
import { LOCAL, type Host } from '../../hosts/host.ts';
import { removeLargeFolder } from '../../hosts/large-folders.ts';
import type { HostRepos } from '../host-repos.ts';
import { MERGE_GATE_FOLDER } from '../merge/merge-gate.ts';
import type { PlanRepo } from '../plan-repo.ts';
import { SPARE_FOLDER, SpareCheckout } from '../spare-checkout.ts';
import type { WorkspaceOptions } from '../workspace.ts';
import { WorktreePool } from './pool.ts';
import type { KeptWorktree } from './worktree.ts';

/** What a session with one task leaves for the next session in the same work folder. */
export interface KeptCheckouts {
  ofTask: KeptWorktree;
  spare: KeptWorktree | undefined;
}

/** All the worktrees of a plan: a pool on each host for its tasks, and the spare checkout. */
export class PlanWorktrees {
  readonly spare: SpareCheckout;
  readonly #pools = new Map<Host, WorktreePool>();

  constructor(
    private readonly project: PlanRepo,
    private readonly hostRepos: HostRepos,
    private readonly options: Pick<WorkspaceOptions, 'hostPool' | 'reusesWorktrees'>,
    branch: string,
  ) {
    this.spare = new SpareCheckout(project, hostRepos, branch);
  }

  async poolOn(host = this.project.repository.host): Promise<WorktreePool> {
    const hostRepo = await this.hostRepos.on(host);
    const known = this.#pools.get(host);
    const pool = known?.project === hostRepo ? known : new WorktreePool(hostRepo, this.options.reusesWorktrees);
    this.#pools.set(host, pool);
    return pool;
  }

  /** Gives an ended task's worktree back to its pool, on each host where the task has had one. */
  async release(task: Address): Promise<void> {
    for (const pool of this.#pools.values()) await ignoringFailure(() => pool.release(task));
  }

  async removeIdle(): Promise<void> {
    await Promise.all([...this.#pools.values()].map((pool) => ignoringFailure(() => pool.removeIdle())));
  }

  /** Keeps the worktree of a task that has submitted its work, and the spare checkout, for a later session. */
  keep(task: Address): KeptCheckouts | undefined {
    const ofTask = this.#pools.get(this.project.repository.host)?.keep(task);
    return ofTask && { ofTask, spare: this.spare.keep() };
  }

  /** Reuses what an earlier session has kept. Call this only once that session's task has merged. */
  async adopt({ ofTask, spare }: KeptCheckouts): Promise<void> {
    const pool = await this.poolOn();
    await ignoringFailure(() => pool.adopt(ofTask));
    if (spare) await ignoringFailure(() => this.spare.adopt(spare));
  }

  /** Removes the plan's folders on every host that it has used. Those on a host that is down are left for `myco clean`. */
  async close(): Promise<void> {
    const { rollout, owner, copiedFiles } = this.project;
    const { hostPool } = this.options;
    // The hosts of earlier runs of the session count too, as far as they are among the user's hosts.
    const tasks = rollout.state.plans.get(owner)?.started.tasks ?? [];
    const starts = tasks.flatMap(({ task }) => rollout.state.task(task).started ?? []);
    const earlier = starts.map(({ host = LOCAL }) => host).filter((name) => hostPool.config.names.includes(name));
    const names = new Set([...this.hostRepos.hosts.map(({ name }) => name), ...earlier]);
    const used = [...names].map((name) => hostPool.get(name));
    await Promise.all(used.map((host) => host.whileUp(ignoringFailure(() => this.#clearOut(host)))));
    await ignoringFailure(() => hostPool.local.api.remove({ path: copiedFiles.folder }));
  }

  async #clearOut(host: Host): Promise<void> {
    const pool = await this.poolOn(host);
    const { scratch, copiedFiles } = pool.project;
    const checkouts = [MERGE_GATE_FOLDER, SPARE_FOLDER].map((name) => posix.join(scratch, name));
    const paths = [...checkouts, ...(host.name === LOCAL ? [] : [copiedFiles.folder])];
    await Promise.all([pool.close(), ...paths.map((path) => removeLargeFolder(host.api, path))]);
  }
}

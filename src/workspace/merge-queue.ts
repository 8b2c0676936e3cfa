import type { Address } from '../core/address.ts';
import type { ErrorInfo } from '../core/errors.ts';
import { Serial } from '../core/serial.ts';
import type { Site } from './checks.ts';
import { CHECKPOINT_TRAILER, TASK_TRAILER } from './commit-messages.ts';
import { literal } from './git.ts';
import { lentPaths } from './loans.ts';
import type { Job } from './workspace.ts';
import { Worktree, type Project } from './worktree.ts';

/** `tip` is what it was merged with. */
export type Admission = { commit: string } | { tip: string; conflicts: string[] } | { tip: string; error: ErrorInfo };

/** What a bench needs of the queue. */
export interface Queue extends Pick<MergeQueue, 'tip' | 'submit'> {
  /** Does whatever a crash has left undone of a merge that is on record. */
  restore(signal: AbortSignal): Promise<void>;
}

/** Owns the integration branch, which only ever moves to a commit that has passed the gate. */
export class MergeQueue {
  readonly #turns = new Serial();
  /** No worker has touched it, so a gate that passes here does not lean on a worker's ignored files. */
  #provingGround: Worktree | undefined;

  constructor(
    private readonly project: Project,
    readonly branch: string,
    private readonly base: string,
    private readonly folder: string,
  ) {}

  get tip(): string {
    return this.project.rollout.state.plans.get(this.project.owner)?.tip ?? this.base;
  }

  /** Merges one task's work, after all that was submitted before it. */
  submit(job: Job, head: string, message: string, signal: AbortSignal): Promise<Admission> {
    return this.#turns.run(async () => {
      signal.throwIfAborted();
      const { repository } = this.project;
      const { tip } = this;
      const merge = await repository.merge(tip, head);
      if ('conflicts' in merge) return { tip, conflicts: merge.conflicts };

      const parents = (await this.#hasHistoryToKeep(head)) ? [tip, head] : [tip];
      const commit = await repository.commit(merge.tree, parents, message);
      const error = await this.prove(commit, { stage: 'merged', task: job.address, env: job.env }, signal, job.verify);
      if (error) return { tip, error };
      await this.advance(commit, job.address);
      return { commit };
    });
  }

  /** Gates a commit on a checkout of its own, and resolves with the failure if there is one. */
  async prove(
    commit: string,
    site: Omit<Site, 'folder'>,
    signal: AbortSignal,
    verify?: string,
  ): Promise<ErrorInfo | undefined> {
    const { rules } = this.project;
    if (!rules.setup && !rules.verify && !verify) return undefined;
    // It is kept only if nothing is thrown, since a git that was killed in it may have left it in any state.
    let ground = this.#provingGround;
    this.#provingGround = undefined;
    await ground?.reset(commit);
    ground ??= await Worktree.create(this.project, this.folder, this.branch, commit);
    const error = await ground.gate(verify, site, signal);
    this.#provingGround = ground;
    return error;
  }

  /** The record is what counts: a crash before it leaves no trace, and after it `restore` makes the branch follow. */
  async advance(commit: string, task?: Address): Promise<void> {
    const { rollout, owner, repository } = this.project;
    await rollout.append({ type: 'plan.advanced', plan: owner, commit, task });
    await repository.setBranch(this.branch, commit);
  }

  /** Puts the branch where the rollout says it is. Commits that someone else has put on it are kept aside. */
  restore(): Promise<void> {
    return this.#turns.run(async () => {
      const { repository, rollout } = this.project;
      const found = await repository.commitOf(this.branch);
      if (found && !(await repository.contains(this.tip, found))) {
        const aside = `${this.branch}-${found.slice(0, 7)}`;
        await repository.setBranch(aside, found);
        rollout.warn(`${this.branch} has commits that this session has no record of. They are kept on ${aside}.`);
      }
      if (found !== this.tip) await repository.setBranch(this.branch, this.tip);
    });
  }

  async close(): Promise<void> {
    await this.project.repository.git.host.remove({ path: this.folder });
  }

  /**
   * A task becomes one commit, unless its worker or its subtasks made commits: then that one is a merge, and they are kept.
   * They are not if one imitates a task's trailer, which would be a false mark, or holds a file on loan, such as `.env`.
   */
  async #hasHistoryToKeep(head: string): Promise<boolean> {
    const { repository, loans, rollout } = this.project;
    const { marks } = rollout.state;
    const range = [head, `^${this.tip}`, '--'];
    const commits = await repository.git.list(['log', '-z', '--no-show-signature', '--format=%H%n%B', ...range]);
    const isForged = (commit: string): boolean =>
      commit.toLowerCase().includes(TASK_TRAILER.toLowerCase()) && !marks.has(commit.slice(0, commit.indexOf('\n')));
    if (commits.every((commit) => commit.includes(CHECKPOINT_TRAILER)) || commits.some(isForged)) return false;
    const stdin = [...range, ...lentPaths(loans).map(literal)].join('\n');
    return (
      lentPaths(loans).length === 0 || !(await repository.git.run(['rev-list', '--full-history', '--stdin'], { stdin }))
    );
  }
}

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
export type Queue = Pick<MergeQueue, 'tip' | 'submit'>;

/** Owns the integration branch, which only ever moves to a commit that has passed the gate. */
export class MergeQueue {
  readonly #turns = new Serial();
  /** No worker has touched it, so a gate that passes here does not lean on a worker's ignored files. */
  #provingGround: Worktree | undefined;
  #tip: string;

  constructor(
    private readonly project: Project,
    readonly branch: string,
    base: string,
    private readonly folder: string,
  ) {
    this.#tip = base;
  }

  get tip(): string {
    return this.#tip;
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
      await this.advance(commit);
      this.project.marks.add(commit);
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
    await this.#provingGround?.reset(commit);
    this.#provingGround ??= await Worktree.create(this.project, this.folder, this.branch, commit);
    return this.#provingGround.gate(verify, site, signal);
  }

  async advance(commit: string): Promise<void> {
    await this.project.repository.setBranch(this.branch, commit);
    this.#tip = commit;
  }

  async close(): Promise<void> {
    await this.#provingGround?.remove();
  }

  /**
   * A task becomes one commit, unless its worker or its subtasks made commits: then that one is a merge, and they are kept.
   * They are not if one imitates a task's trailer, which would be a false mark, or holds a file on loan, such as `.env`.
   */
  async #hasHistoryToKeep(head: string): Promise<boolean> {
    const { repository, loans, marks } = this.project;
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

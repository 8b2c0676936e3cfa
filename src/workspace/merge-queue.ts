import type { ErrorInfo } from '../core/errors.ts';
import { Serial } from '../core/serial.ts';
import type { Site } from './checks.ts';
import { CHECKPOINT_TRAILER, TASK_TRAILER } from './commit-messages.ts';
import type { Job } from './workspace.ts';
import { Worktree, type Project } from './worktree.ts';

/** `tip` is what it was merged with. */
export type Admission = { commit: string } | { tip: string; conflicts: string[] } | { tip: string; error: ErrorInfo };

/** Owns the integration branch, which only ever moves to a commit that has passed the gate. */
export class MergeQueue {
  readonly #turns = new Serial();
  /** No worker has touched it, so a gate that passes here does not lean on files that were never committed. */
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
      return { commit };
    });
  }

  /** Gates a commit on a clean checkout, and resolves with the failure if there is one. */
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
   * A task becomes one commit, unless its worker made commits of its own: then that one is a merge, and they are kept.
   * Workers imitate the log, though, and a second commit with a task's trailer would be a false mark.
   */
  async #hasHistoryToKeep(head: string): Promise<boolean> {
    const messages = await this.project.repository.git.list([
      'log',
      '-z',
      '--no-show-signature',
      '--format=%B',
      head,
      `^${this.tip}`,
      '--',
    ]);
    const isMarked = (message: string): boolean => message.toLowerCase().includes(TASK_TRAILER.toLowerCase());
    return messages.some((message) => !message.includes(CHECKPOINT_TRAILER)) && !messages.some(isMarked);
  }
}

import { posix } from 'node:path';
import type { ErrorInfo } from '../core/errors.ts';
import { blueprintOf } from './blueprint.ts';
import { Git, someOf } from './git.ts';
import { land, nameOf } from './landing.ts';
import { gatherLoans, lentPaths } from './loans.ts';
import { MergeQueue, type Queue } from './merge-queue.ts';
import { Repository, type Head } from './repository.ts';
import { submodulesOf } from './staging.ts';
import type { Bench, Destination, Job, Workspace, WorkspaceOptions } from './workspace.ts';
import { WorktreeBench } from './worktree-bench.ts';
import type { Project } from './worktree.ts';

/** Whether work lands `together` when its plan ends, or `each` piece as soon as it has passed. */
type Landings = 'together' | 'each';

/** Each task in a worktree of its own, and an integration branch on which their work comes together. */
export class GitWorkspace implements Workspace {
  readonly origin: { branch: string; base: string };
  readonly documents: string[];
  readonly #queue: MergeQueue;

  private constructor(
    private readonly options: WorkspaceOptions,
    private readonly destination: Destination,
    private readonly landings: Landings,
    private readonly project: Project,
    private readonly start: Head,
    readonly cautions: string[],
  ) {
    const { plan = options.planFile, documents } = project.loans;
    this.documents = [...new Set([...(plan ? [plan] : []), ...documents])];
    this.origin = { branch: `${options.branches}/main`, base: start.commit };
    this.#queue = new MergeQueue(project, this.origin.branch, start.commit, posix.join(options.scratch, 'merged'));
  }

  static async open(options: WorkspaceOptions, destination: Destination, landings: Landings): Promise<GitWorkspace> {
    const { host, checkout, planFile, rules, checks, marks, scratch } = options;
    const cautions: string[] = [];
    const caution = (message: string): void => void cautions.push(message);
    await destination.landings.run(async () => destination.checkpoint?.());
    const repository = await Repository.open(host, destination.folder);
    const [start, blueprint, loans, uncommitted, submodules] = await Promise.all([
      repository.head(),
      blueprintOf(repository.git),
      gatherLoans(new Git(host, checkout), planFile, rules.copy, posix.join(scratch, 'loans'), caution),
      repository.uncommitted(),
      submodulesOf(repository.git),
    ]);
    const lent = new Set(lentPaths(loans));
    const unseen = uncommitted.filter((path) => !lent.has(path) && !path.startsWith('.myco/'));
    if (unseen.length > 0) caution(`Workers will not see your uncommitted changes to ${someOf(unseen)}.`);
    if (submodules.length > 0)
      caution(`No task can change a submodule, and each is empty unless \`setup\` fills it: ${someOf(submodules)}.`);
    const project = { repository, blueprint, loans, submodules, rules, checks, marks };
    return new GitWorkspace(options, destination, landings, project, start, cautions);
  }

  async checkBase(signal: AbortSignal): Promise<ErrorInfo | undefined> {
    await this.#queue.advance(this.start.commit);
    return this.#queue.prove(this.start.commit, { stage: 'base', env: this.options.env }, signal);
  }

  open(job: Job): Promise<Bench> {
    const { session, branches, scratch, warn } = this.options;
    const each = this.landings === 'each';
    const parts = {
      project: this.project,
      queue: each ? this.#landingQueue() : this.#queue,
      session,
      warn,
      marksEmptyWork: !each,
    };
    return WorktreeBench.open(parts, job, posix.join(scratch, 'tasks', job.id), `${branches}/tasks/${job.id}`);
  }

  async land(signal: AbortSignal): Promise<string> {
    await this.destination.landings.run(() => this.#land(this.start, signal));
    return `Landed on ${nameOf(this.start)} at ${this.#queue.tip.slice(0, 7)}.`;
  }

  /** Tidying up must not undo a result, so it gives way to a host that has died. */
  async close(): Promise<void> {
    const { repository, loans } = this.project;
    const { tip } = this.#queue;
    const dropBranchIfEmpty = async (): Promise<void> => {
      if (tip === this.start.commit || (await repository.contains('HEAD', tip)))
        await repository.deleteBranch(this.origin.branch);
    };
    await Promise.allSettled([
      dropBranchIfEmpty(),
      this.#queue.close(),
      repository.git.host.remove({ path: loans.folder }),
    ]);
  }

  /** Merges with the destination as it is at that moment, so that a conflict with it goes back to the worker. */
  #landingQueue(): Queue {
    return {
      tip: this.#queue.tip,
      submit: (job, head, message, signal) =>
        this.destination.landings.run(async () => {
          await this.destination.checkpoint?.();
          const now = await this.project.repository.head();
          await this.#queue.advance(now.commit);
          const admission = await this.#queue.submit(job, head, message, signal);
          if ('commit' in admission) await this.#land({ ...now, branch: this.start.branch }, signal);
          return admission;
        }),
    };
  }

  #land(start: Head, signal: AbortSignal): Promise<void> {
    const site = { stage: 'landing', env: this.options.env } as const;
    return land({ repository: this.project.repository, queue: this.#queue, start, site }, signal);
  }
}

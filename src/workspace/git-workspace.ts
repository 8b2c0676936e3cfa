import { posix } from 'node:path';
import type { ErrorInfo } from '../core/errors.ts';
import { blueprintOf } from './blueprint.ts';
import { someOf } from './git.ts';
import { land, nameOf } from './landing.ts';
import { gatherLoans, lentPaths } from './loans.ts';
import { MergeQueue } from './merge-queue.ts';
import { Repository, type Head } from './repository.ts';
import { submodulesOf } from './staging.ts';
import type { Bench, Job, Workspace, WorkspaceOptions } from './workspace.ts';
import { WorktreeBench } from './worktree-bench.ts';
import type { Project } from './worktree.ts';

/** Each task in a worktree of its own, and an integration branch on which their work comes together. */
export class GitWorkspace implements Workspace {
  readonly origin: { branch: string; base: string };
  readonly documents: string[];
  readonly #queue: MergeQueue;
  #landed = false;

  private constructor(
    private readonly options: WorkspaceOptions,
    private readonly project: Project,
    private readonly start: Head,
  ) {
    const { plan = options.planFile, documents } = project.loans;
    this.documents = [...new Set([plan, ...documents])];
    this.origin = { branch: `myco/${options.session}/main`, base: start.commit };
    this.#queue = new MergeQueue(project, this.origin.branch, start.commit, posix.join(options.scratch, 'merged'));
  }

  static async open(options: WorkspaceOptions): Promise<GitWorkspace> {
    const { host, folder, planFile, rules, checks, scratch, warn } = options;
    const repository = await Repository.open(host, folder);
    const [start, blueprint, loans, uncommitted, submodules] = await Promise.all([
      repository.head(),
      blueprintOf(repository.git),
      gatherLoans(repository.git, planFile, rules.copy, posix.join(scratch, 'loans'), warn),
      repository.uncommitted(),
      submodulesOf(repository.git),
    ]);
    const lent = new Set(lentPaths(loans));
    const unseen = uncommitted.filter((path) => !lent.has(path) && !path.startsWith('.myco/'));
    if (unseen.length > 0) warn(`Workers will not see your uncommitted changes to ${someOf(unseen)}.`);
    if (submodules.length > 0)
      warn(`No task can change a submodule, and each is empty unless \`setup\` fills it: ${someOf(submodules)}.`);
    return new GitWorkspace(options, { repository, blueprint, loans, submodules, rules, checks }, start);
  }

  async checkBase(signal: AbortSignal): Promise<ErrorInfo | undefined> {
    await this.#queue.advance(this.start.commit);
    return this.#queue.prove(this.start.commit, { stage: 'base', env: this.options.env }, signal);
  }

  open(job: Job): Promise<Bench> {
    const { session, scratch, warn } = this.options;
    const parts = { project: this.project, queue: this.#queue, session, warn };
    return WorktreeBench.open(parts, job, posix.join(scratch, 'tasks', job.id), `myco/${session}/tasks/${job.id}`);
  }

  async land(signal: AbortSignal): Promise<string> {
    const site = { stage: 'landing', env: this.options.env } as const;
    await land({ repository: this.project.repository, queue: this.#queue, start: this.start, site }, signal);
    this.#landed = true;
    return `Landed on ${nameOf(this.start)} at ${this.#queue.tip.slice(0, 7)}.`;
  }

  async close(): Promise<void> {
    const { repository, loans } = this.project;
    if (this.#landed || this.#queue.tip === this.start.commit) await repository.deleteBranch(this.origin.branch);
    await Promise.all([this.#queue.close(), repository.git.host.remove({ path: loans.folder })]);
  }
}

import { childOf, type Address } from '../core/address.ts';
import type { ErrorInfo } from '../core/errors.ts';
import type { Git } from '../git/git.ts';
import { MessageHook } from '../git/message-hook.ts';
import type { Head } from '../git/repository.ts';
import { ignoringFailure } from '../hosts/host-loss.ts';
import type { Host } from '../hosts/host.ts';
import { BaseCheck } from './base/base-check.ts';
import { HostRepos } from './host-repos.ts';
import { FreshCheck, mergedTasksOf } from './merge/fresh-check.ts';
import { lockCheckout } from './merge/landing-lock.ts';
import { land, describeHead } from './merge/landing.ts';
import { MergeGate, gatesOfPlan } from './merge/merge-gate.ts';
import { MergeQueue, type Queue } from './merge/merge-queue.ts';
import { push, type Push } from './merge/pushing.ts';
import { openPlanRepo } from './open-plan-repo.ts';
import type { CommandContext } from './plan-commands.ts';
import type { PlanRepo } from './plan-repo.ts';
import { EARLIER, unneededBranches } from './unneeded-branches.ts';
import type { BaseResult, Destination, FreshCheckResult, TaskRef, Workspace, WorkspaceOptions } from './workspace.ts';
import { tasksIn } from './workspace.ts';
import { PlanWorktrees } from './worktree/plan-worktrees.ts';
import { TaskWorktree } from './worktree/task-worktree.ts';
import type { Worktree } from './worktree/worktree.ts';

/** Whether work lands `together` when its plan ends, `each` piece as soon as it has passed, or `elsewhere`, by another session. */
export type Landings = 'together' | 'each' | 'elsewhere';

/** Gives each task a worktree, and brings their work together on an integration branch. */
export class GitWorkspace implements Workspace {
  readonly origin: { branch: string; base: string; onto: string | null };
  readonly documents: string[];
  readonly queue: MergeQueue;
  readonly worktrees: PlanWorktrees;
  readonly #hostRepos: HostRepos;
  readonly #mergeGate: MergeGate;
  /** False if the work goes into the worktree of a task, which has checks of its own to pass. */
  readonly #isForUser: boolean;

  private constructor(
    private readonly options: WorkspaceOptions,
    private readonly destination: Destination,
    private readonly landings: Landings,
    readonly project: PlanRepo,
    private readonly start: Head,
    readonly warnings: string[],
  ) {
    // A plan outside the repository is not copied, so its `accept` could not be removed. If it has one, workers are not shown the plan.
    const outside = options.plansWithAccept.includes(options.planFile ?? '') ? undefined : options.planFile;
    const { plan = outside, documents } = project.copiedFiles;
    this.documents = [...new Set([...(plan ? [plan] : []), ...documents])];
    this.origin = { branch: `${options.branches}/main`, base: start.commit, onto: start.branch };
    this.#hostRepos = new HostRepos(project, options);
    this.#mergeGate = new MergeGate(project, this.#hostRepos, this.origin.branch);
    this.worktrees = new PlanWorktrees(project, this.#hostRepos, options, this.origin.branch);
    this.#isForUser = destination.folder === options.userCheckout;
    const hasMessageHook = project.hooks.scripts['commit-msg'] !== undefined;
    this.queue = new MergeQueue({
      project,
      mergeGate: this.#mergeGate,
      messageHook: new MessageHook(
        hasMessageHook ? (signal) => this.#gitForHooks(signal) : undefined,
        options.commands.diskComplaints,
        options.reword,
      ),
      branch: this.origin.branch,
      base: start.commit,
      largestBatch: options.batch,
      freshness: this.#isForUser && landings !== 'together' ? 'fresh' : 'warm',
      endsWithFreshCheck: this.#isForUser && landings === 'together',
    });
  }

  static async open(options: WorkspaceOptions, destination: Destination, landings: Landings): Promise<GitWorkspace> {
    const { project, start, hasBegun, warnings } = await openPlanRepo(options, destination);
    const workspace = new GitWorkspace(options, destination, landings, project, start, warnings);
    if (hasBegun) await Promise.all([workspace.queue.restore(), workspace.#keepTakenBackWork()]);
    return workspace;
  }

  async checkBase(signal: AbortSignal, env = this.options.env): Promise<BaseResult> {
    const { repository, rules, setups } = this.project;
    const { commit } = this.start;
    const context: CommandContext = { stage: 'base', env };
    await this.queue.restore();
    if (!setups.mayBeNeeded && !rules.verify && !repository.signsCommits) return {};
    const result = await this.#onBase(context, signal, (check) => check.run());
    const candidate = { commit, tree: await repository.treeOf(commit) };
    if (!result.error) this.#mergeGate.trust(candidate, gatesOfPlan(rules, context).gates, 'fresh');
    return result;
  }

  rehearse(signal: AbortSignal): Promise<BaseResult[]> {
    return this.#onBase({ stage: 'base', env: this.options.env }, signal, (check) => check.rehearse());
  }

  /** A worktree at the base, for an agent to try commands in. Nothing that is done there is kept. */
  async openScratch(): Promise<Worktree> {
    const pool = await this.worktrees.poolOn();
    const worktree = await pool.take(this.project.owner, `${this.options.branches}/scratch`, this.start.commit);
    await worktree.copies.addDocuments();
    return worktree;
  }

  async prepare(host: Host): Promise<void> {
    await this.#hostRepos.on(host);
  }

  /** Makes worktrees in advance, on the repository's host. Their packages are installed only if the base check has finished. */
  prepareWorktrees(count: number): void {
    const { branches, env } = this.options;
    const context: CommandContext | undefined = this.queue.facts?.checked && { stage: 'ahead', env };
    void ignoringFailure(async () => {
      const pool = await this.worktrees.poolOn();
      pool.prepare(count, `${branches}/ahead`, this.queue.tip, context);
    });
  }

  async open(task: TaskRef, signal: AbortSignal): Promise<TaskWorktree> {
    const { session, startPoint, branches } = this.options;
    const pool = await this.worktrees.poolOn(task.host);
    const queue = this.landings === 'each' ? this.#landingQueue() : this.queue;
    const deps = {
      project: pool.project,
      queue,
      pool,
      spare: this.worktrees.spare,
      session,
      planBase: this.start.commit,
      startPoint,
    };
    const branch = `${branches}/tasks/${task.id}`;
    // This retry is about to take over the task's branch, so the earlier try's work gets a branch of its own.
    const { earlier } = this.project.rollout.state.task(task.address).retries.at(-1) ?? {};
    if (earlier) await this.project.repository.setBranch(branch + EARLIER, earlier);
    return TaskWorktree.open(deps, task, branch, signal);
  }

  /** Frees an ended task's worktree and branches. A failure, such as a folder that a tool made read-only, is ignored. */
  async clear(task: Address): Promise<void> {
    const { repository, rollout } = this.project;
    await this.worktrees.release(task);
    if (rollout.state.task(task).ending?.folder) return;
    for (const branch of unneededBranches(rollout.state, task))
      await ignoringFailure(() => repository.deleteBranch(branch));
  }

  async settleHeldWork(task: Address, signal: AbortSignal): Promise<ErrorInfo | undefined> {
    const { mergedAs, started } = this.project.rollout.state.task(task);
    const context: CommandContext = { stage: 'merged', task, env: this.options.env };
    const error = mergedAs ? await this.queue.mergeHeldWork(mergedAs, context, signal) : undefined;
    if (!error && started?.branch) await this.project.repository.deleteBranch(started.branch);
    return error;
  }

  async checkFresh(signal: AbortSignal): Promise<FreshCheckResult | undefined> {
    const { tip, facts } = this.queue;
    const { owner, rollout } = this.options;
    // Skip the fresh check once the branch has new commits of the user's, which may cause a failure. The landing runs the gates instead.
    const hasUserCommits = facts?.userCommit !== this.start.commit;
    const all = tasksIn(this.options).map(({ id }) => rollout.state.task(childOf(owner, id)));
    const isAnyPostponed = all.some(({ ending }) => ending?.postponed);
    const isDue = isAnyPostponed || (tip !== this.start.commit && facts?.freshTip !== tip);
    if (!this.#isForUser || hasUserCommits || !isDue) return undefined;

    if (isAnyPostponed) this.#mergeGate.forgetAll();
    // A task seldom runs after the fresh check, so the idle worktrees are removed while it runs.
    const removal = this.worktrees.removeIdle();
    const result = await this.#freshCheck(signal)
      .run(tip)
      .finally(() => removal);
    const waiting = isAnyPostponed ? all.filter(({ status }) => status === 'pending') : [];
    const takenBack = [...result.takenBack, ...waiting.map(({ address }) => address)];
    if (takenBack.length > 0) return { ...result, takenBack };
    await this.queue.advance(tip, { fresh: true });
    return undefined;
  }

  async takeBack({ tip, renamed, takenBack }: FreshCheckResult): Promise<void> {
    await this.queue.advance(tip, { fresh: true, renamed, takenBack });
    await this.#keepTakenBackWork();
  }

  /** Runs the plan's `accept`, if it has one, in a fresh checkout of `commit`. Resolves with its failure. */
  async runAccept(signal: AbortSignal, commit = this.queue.tip): Promise<ErrorInfo | undefined> {
    const { accept: command, env } = this.options;
    if (!command) return undefined;
    const context: CommandContext = { stage: 'accept', env };
    const candidate = { commit, tree: await this.project.repository.treeOf(commit) };
    return this.#mergeGate.verify(candidate, { context, gates: [{ command, context }] }, 'fresh', signal);
  }

  async land(signal: AbortSignal): Promise<string> {
    await this.destination.landings.run(() => this.#land(this.start, signal));
    return `Landed on ${describeHead(this.start)} at ${this.queue.tip.slice(0, 7)}.`;
  }

  /** Pushes the merged work to the branch of a pull request, in place of landing it. */
  push(to: Push, signal: AbortSignal): Promise<void> {
    const verify = (commit: string): Promise<ErrorInfo | undefined> => this.#verifyWhole(commit, signal);
    return push({ ...to, repository: this.project.repository, queue: this.queue, verify }, signal);
  }

  /** Merges `theirs`, a commit of the branch `name`, into `ours`, and gates the result in a fresh checkout. It moves no branch. */
  async tryMerge(
    ours: string,
    theirs: string,
    name: string,
    signal: AbortSignal,
  ): Promise<{ commit: string } | { conflicts: string[] } | { error: ErrorInfo }> {
    const merge = await this.project.repository.merge(ours, theirs);
    if ('conflicts' in merge) return merge;
    const merged = await this.queue.commitMerge(merge.tree, [ours, theirs], `Merge branch '${name}'`, signal);
    if ('error' in merged) return merged;
    const error = await this.queue.verify(merged.commit, { stage: 'landing', env: this.options.env }, signal);
    return error ? { error } : merged;
  }

  async close(): Promise<void> {
    const { repository } = this.project;
    const { tip } = this.queue;
    const dropBranchIfEmpty = async (): Promise<void> => {
      if (tip === this.start.commit || (await repository.contains('HEAD', tip)))
        await repository.deleteBranch(this.origin.branch);
    };
    await Promise.all([ignoringFailure(dropBranchIfEmpty), this.worktrees.close()]);
  }

  async #onBase<T>(context: CommandContext, signal: AbortSignal, use: (check: BaseCheck) => Promise<T>): Promise<T> {
    const host = await this.#hostRepos.anyHost(signal);
    return this.#mergeGate.inCheckout(host, this.start.commit, 'fresh', (worktree) =>
      use(new BaseCheck(worktree, this.options.tasks, context, signal)),
    );
  }

  #freshCheck(signal: AbortSignal): FreshCheck {
    const context: CommandContext = { stage: 'landing', env: this.options.env };
    const base = this.queue.facts?.work.base ?? this.start.commit;
    const tasks = mergedTasksOf(this.options, context);
    this.#mergeGate.forgetFailures();
    return new FreshCheck({ project: this.project, mergeGate: this.#mergeGate, base, tasks, context, signal });
  }

  /** git in a checkout that is set up, since a hook may need what `setup` installs. */
  #gitForHooks(signal: AbortSignal): Promise<Git> {
    return this.#mergeGate.inCheckout(this.project.repository.host, this.queue.tip, 'warm', async (worktree) => {
      await worktree.setup.run({ stage: 'merged', env: this.options.env }, signal);
      return worktree.git;
    });
  }

  /** Puts the work of each taken-back task on the task's branch, since no other ref holds it until the task runs again. */
  async #keepTakenBackWork(): Promise<void> {
    const { owner, rollout, branches } = this.options;
    for (const { id } of tasksIn(this.options)) {
      const { takenBackFrom } = rollout.state.tasks.get(childOf(owner, id)) ?? {};
      if (takenBackFrom) await this.project.repository.setBranch(`${branches}/tasks/${id}`, takenBackFrom);
    }
  }

  /** A queue that lands each merge at once. It merges with the destination's present HEAD, so that a conflict goes back to the worker. */
  #landingQueue(): Queue {
    const { queue } = this;
    return {
      get tip() {
        return queue.tip;
      },
      restore: (signal) => this.destination.landings.run(() => this.#land(this.start, signal)),
      submit: (submission) =>
        this.destination.landings.run(async () => {
          await this.destination.checkpoint?.();
          const now = await this.project.repository.head();
          await this.queue.advance(now.commit, { rebasedOnto: now.commit });
          const result = await this.queue.submit(submission);
          if ('commit' in result) await this.#land({ ...now, branch: this.start.branch }, submission.signal);
          return result;
        }),
    };
  }

  async #verifyWhole(commit: string, signal: AbortSignal): Promise<ErrorInfo | undefined> {
    const error = await this.#freshCheck(signal).failureOn(commit, this.queue.facts?.freshTip);
    return error ?? this.runAccept(signal, commit);
  }

  async #land(start: Head, signal: AbortSignal): Promise<void> {
    const verify = (commit: string): Promise<ErrorInfo | undefined> => this.#verifyWhole(commit, signal);
    // Only the user's checkout needs a lock, since no other session lands in a task's worktree.
    const unlock = this.#isForUser ? await lockCheckout(this.options, signal) : undefined;
    const { repository } = this.project;
    const landing = { repository, queue: this.queue, start, verify, needsFreshPass: this.#isForUser };
    await land(landing, signal).finally(unlock);
  }
}

import { posix } from 'node:path';
import { isWithin } from '../../core/address.ts';
import { fallBackTo, type ErrorInfo } from '../../core/errors.ts';
import { Semaphore } from '../../core/semaphore.ts';
import { someOf } from '../../core/text.ts';
import { commitStaged } from '../../git/commit-staged.ts';
import type { Git } from '../../git/git.ts';
import { PendingMerge } from '../../git/pending-merge.ts';
import { snapshot } from '../../git/snapshot.ts';
import { presentIn } from '../../git/transfer.ts';
import { LOCAL, pathOn } from '../../hosts/host.ts';
import type { SandboxedFolder } from '../../hosts/sandbox/sandbox.ts';
import { NO_GATE } from '../../plan/plan.ts';
import type { TaskFacts } from '../../rollout/plan-facts.ts';
import type { Conflict } from '../../rollout/plan-records.ts';
import { checkpointMessage, taskMessage } from '../commit-messages.ts';
import type { Queue, Submission } from '../merge/merge-queue.ts';
import type { CommandContext } from '../plan-commands.ts';
import { gatesOf } from '../workspace.ts';
import type { Destination, SavedWork, StartPoint, TaskCheckout, TaskRef } from '../workspace.ts';
import type { WorktreePool } from './pool.ts';
import { editedDocuments, stage } from './staging.ts';
import { startCommit } from './start-commit.ts';
import { WorkInProgress } from './work-in-progress.ts';
import type { HostRepo } from '../plan-repo.ts';
import type { SpareCheckout } from '../spare-checkout.ts';
import { isWorktreeFault, Worktree } from './worktree.ts';

export interface TaskWorktreeDeps {
  project: HostRepo;
  queue: Queue;
  pool: WorktreePool;
  spare: SpareCheckout;
  session: string;
  /** The commit that the plan began at. */
  planBase: string;
  startPoint: StartPoint | undefined;
}

/** A task's own worktree and branch, with the git operations that its driver and its checks need. */
export class TaskWorktree implements TaskCheckout {
  readonly folder: string;
  readonly sandboxed: SandboxedFolder;
  readonly env: Record<string, string>;
  readonly git: Git;
  /** git in the repository that the work is for, whose config no worker of this task can change. */
  readonly projectGit: Git;
  readonly spare: SpareCheckout;
  readonly queue: Queue;
  readonly destination: Destination;
  readonly wip: WorkInProgress;
  /** Set if the task had a conflict to resolve in a worktree that was lost, so that the conflict will come up again. */
  hasLostConflict: boolean;
  readonly #context: CommandContext;
  readonly #facts: TaskFacts;
  #pendingMerge: PendingMerge | undefined;
  /** The ignored paths that existed when the gates started. Set from then until the gates' output is discarded. */
  #ignoredAtGates: string[] | undefined;
  /** What `ignoredPaths` found since the last commit, which spares the gates a walk of the tree. */
  #ignoredAtCommit: string[] | undefined;
  #differsFromBase = false;
  #hasOnlyCheckpoint = false;
  #isAccepted = false;
  #isSetUp: boolean;

  private constructor(
    private readonly deps: TaskWorktreeDeps,
    readonly task: TaskRef,
    private readonly worktree: Worktree,
    readonly branch: string,
    readonly base: string,
    readonly isNew: boolean,
  ) {
    this.#facts = deps.project.rollout.state.task(task.address);
    this.#isSetUp = !isNew;
    const { pendingMerge } = this.#facts;
    if (pendingMerge && !isNew) this.#pendingMerge = new PendingMerge(worktree.git, pendingMerge);
    this.hasLostConflict = pendingMerge !== undefined && isNew;
    this.folder = worktree.folder;
    this.sandboxed = worktree.sandboxed;
    this.git = worktree.git;
    this.projectGit = deps.project.repository.git;
    this.spare = deps.spare;
    this.queue = deps.queue;
    this.env = { ...task.env, ...worktree.git.env };
    this.#context = { stage: 'task', task: task.address, env: this.env };
    this.wip = new WorkInProgress(worktree, base);
    this.destination = { ...worktree.sandboxed, landings: new Semaphore(), checkpoint: () => this.#checkpoint() };
  }

  /**
   * Opens a task's worktree. A new task starts from the integration branch. A task whose worktree is gone, or on
   * another host, starts from its last saved commit.
   */
  static async open(deps: TaskWorktreeDeps, task: TaskRef, branch: string, signal: AbortSignal): Promise<TaskWorktree> {
    const { project, queue, pool, startPoint } = deps;
    const { started, savedCommit, submission, phase = 'setup' } = project.rollout.state.task(task.address);
    const base = started?.base ?? (await startCommit(project, task, startPoint ?? { tip: queue.tip }));
    const commit = submission?.commit ?? savedCommit ?? base;
    if (!started || (started.host ?? LOCAL) !== project.host.name)
      return new TaskWorktree(deps, task, await pool.take(task.address, branch, commit, signal), branch, base, true);

    const { folder } = started;
    const kept = await Worktree.reopen(project, folder, base);
    // Whatever a gate or a merge did after the work was submitted is discarded.
    if (submission?.commit) await kept?.reset(submission.commit);
    // Put the plan's documents back: they are removed during the checks, and a run that was cut off then never restored them.
    if (phase === 'gate' || phase === 'merge') await kept?.copies.addDocuments();
    // A folder that is no longer a valid worktree may still hold work, so it is moved aside and not overwritten.
    if (!kept && phase !== 'setup')
      await project.host.api.exec({ argv: ['mv', folder, `${folder}+${Date.now()}`], cwd: '/', timeoutSeconds: 60 });
    const worktree = kept ?? (await Worktree.create(project, folder, branch, commit));
    return new TaskWorktree(deps, task, worktree, branch, base, !kept);
  }

  get submittedCommit(): string {
    return this.#facts.submission?.commit ?? this.base;
  }

  get planBase(): string {
    return this.deps.planBase;
  }

  get setupCommand(): string | undefined {
    return this.worktree.setup.command;
  }

  async setUp(signal: AbortSignal): Promise<ErrorInfo | undefined> {
    const error = await this.worktree.setup.run(this.#context, signal);
    await this.worktree.markReady();
    this.#isSetUp = true;
    return error;
  }

  async hasChanges(): Promise<boolean> {
    return this.#pendingMerge !== undefined || (await this.stage()).length > 0 || this.#differsFromBase;
  }

  /** Stages the work. Resolves with the nested repositories that hold work which cannot be staged. */
  async stage(): Promise<string[]> {
    const { hasChanges, nested } = await stage(this.worktree, this.deps.project, this.base);
    this.#differsFromBase = hasChanges;
    return nested;
  }

  /** Whether what `stage` last staged differs from the task's base. */
  get differsFromBase(): boolean {
    return this.#differsFromBase;
  }

  async unresolvedPaths(): Promise<string[]> {
    return (await this.#pendingMerge?.unresolved()) ?? [];
  }

  /** Whether the worker left commits on another branch or in a stash. The user's branches do not count: the project has their commits. */
  async hasOtherCommits(): Promise<boolean> {
    const format = '--format=%(objectname) %(refname)';
    const listed = await this.git.run(['for-each-ref', '--no-merged=HEAD', format, 'refs/heads', 'refs/stash']);
    const tips = listed
      .split('\n')
      .flatMap((line) => (line && !/ refs\/heads\/myco\/[^/]+\/in\+/.test(line) ? line.split(' ', 1) : []));
    return (await presentIn(this.deps.project.repository.git, tips)).length < tips.length;
  }

  /** Copies aside the worker's edits to the user's uncommitted documents, which no commit can carry. Resolves with their paths. */
  async keepEditedDocuments(): Promise<string[]> {
    const paths = await editedDocuments(this.git, this.deps.project);
    if (paths.length === 0) return [];
    const to = posix.join(this.folder, '..', `${this.task.id}+edits`);
    await this.git.api.copy({ from: this.folder, to, paths, followLinks: false });
    this.deps.project.rollout.warn(
      `${this.task.id} changed ${someOf(paths)}, which you have not committed. Yours stays; its version is in ${pathOn(this.task.host.name, to)}.`,
    );
    return paths;
  }

  /** Commits what is staged, with the plan's documents out of the hooks' sight. Resolves with the hook's refusal, if there is one. */
  async commit(signal: AbortSignal): Promise<ErrorInfo | undefined> {
    this.#ignoredAtCommit = undefined;
    await this.worktree.copies.removeDocuments();
    return this.#commitStaged(signal);
  }

  /** The ignored paths beside the committed work, before any gate has run. */
  async ignoredPaths(): Promise<string[]> {
    return (this.#ignoredAtCommit ??= await this.worktree.ignoredPaths());
  }

  /** Whether HEAD was still at the base when myco last committed here, which shows that the worker has made no commit itself. */
  get hasOnlyCheckpoint(): boolean {
    return this.#hasOnlyCheckpoint;
  }

  /** Puts HEAD on the task's branch in the project's repository, and resolves with its id. */
  async pushHead(): Promise<string> {
    const head = await this.worktree.head();
    await this.worktree.pushToProject(head, this.base, this.branch);
    return head;
  }

  /** A range for `git diff` with the task's own changes, and none that it has merged in from the integration branch. */
  async changeRange(): Promise<string> {
    return `${await this.#fetchTip()}...HEAD`;
  }

  /** The commit that the task's own work in `head` is built on: its base, or the newest work of others that it has merged in. */
  async startOfOwnWork(git: Git, head: string): Promise<string> {
    const tip = await this.#fetchTip();
    const merged = tip === this.base ? tip : await git.query(['merge-base', head, tip]);
    // The base is ahead of the integration branch if it has held work.
    return !merged || merged === this.base || (await this.deps.project.repository.contains(this.base, merged))
      ? this.base
      : merged;
  }

  /** Readies the worktree for a reviewer. `returnToWorker` and `save` discard what the reviewer does, as they do a gate's output. */
  async lendToReviewer(): Promise<void> {
    this.#ignoredAtGates ??= await this.worktree.ignoredPaths();
    await this.worktree.reset();
    await this.worktree.copies.addDocuments();
  }

  async runGates(signal: AbortSignal): Promise<ErrorInfo | undefined> {
    this.#ignoredAtGates = await this.ignoredPaths();
    if (this.task.verify === NO_GATE) return undefined;
    await this.worktree.resetToOwn(this.submittedCommit);
    return this.worktree.setup.runWithGates(gatesOf(this.deps.project.rules, this.task), this.#context, signal);
  }

  /** What the merge queue needs of the work that has passed its checks. */
  submission(summary: string): Omit<Submission, 'signal'> {
    const ignored = this.#ignoredAtGates;
    return {
      task: this.task,
      head: this.submittedCommit,
      message: taskMessage(this.task, summary, this.deps.session),
      isHermetic: async (harmless) => ignored !== undefined && this.worktree.isHermetic(ignored, harmless),
    };
  }

  /** Merges a commit of the integration branch, with the work of `tasks`, into the worktree. Resolves with any conflict. */
  async mergeIn(commit: string, tasks: string[]): Promise<Conflict | undefined> {
    await this.#reset();
    await this.deps.project.fetch(commit);
    this.#pendingMerge = await PendingMerge.merge(this.git, commit, tasks, checkpointMessage(this.task));
    this.hasLostConflict = false;
    return this.#pendingMerge?.conflict;
  }

  /**
   * Fetches the commit of an earlier try. If it `isKept`, its changes are also staged on the base.
   * Resolves with the paths that conflict.
   */
  async bringIn(commit: string, isKept = false): Promise<string[]> {
    await this.deps.project.fetch(commit);
    if (!isKept) return [];
    await this.worktree.reset(this.base);
    const conflicts = await PendingMerge.squash(this.git, commit);
    await this.worktree.copies.addDocuments();
    return conflicts?.conflict.paths ?? [];
  }

  /** Replaces the work with the change that `commit` made. Resolves with the conflict, if that leaves one. */
  async cherryPick(commit: string): Promise<Conflict | undefined> {
    await this.deps.project.fetch(commit);
    await this.worktree.reset(this.base);
    this.#pendingMerge = await PendingMerge.cherryPick(this.git, commit);
    return this.#pendingMerge?.conflict;
  }

  async returnToWorker(): Promise<void> {
    if (this.#ignoredAtGates) await this.#reset();
    await this.worktree.copies.addDocuments();
  }

  async accept(): Promise<{ commit?: string; empty: boolean }> {
    // The gates may have changed files that `setup` made. Unless that is noted, the worktree would look edited, and not be reused.
    await this.worktree.setupOutputs.remember();
    this.#isAccepted = true;
    const { mergedAs } = this.#facts;
    return { commit: mergedAs, empty: !mergedAs || this.#facts.submission?.commit === this.base };
  }

  mayHaveBuildOutput(): Promise<boolean> {
    return this.worktree.setup.mayHaveBuildOutput();
  }

  /** The newest commit of the integration branch that the work has. Undefined if the work is built on held work too. */
  async mergeBase(): Promise<string | undefined> {
    const commit = await this.git.run(['merge-base', 'HEAD', await this.#fetchTip()]);
    return (await this.deps.project.repository.contains(commit, this.base)) ? commit : undefined;
  }

  /** Squashes the commits since `parent` into a single commit. */
  async squashOnto(parent: string): Promise<void> {
    const stdin = checkpointMessage(this.task);
    const squashed = await this.git.run(['commit-tree', 'HEAD^{tree}', '-p', parent], { stdin });
    await this.git.run(['reset', '--quiet', '--soft', squashed]);
  }

  /** Puts the files on a backup branch while the worker goes on. Resolves with their commit, or undefined if no backup is needed. */
  async backUp(): Promise<string | undefined> {
    const { wip, worktree, branch, base } = this;
    await this.#pushNestedBranches();
    if (!this.#isSetUp || this.#facts.submission?.commit) return undefined;
    const commit = await wip.snapshot(await wip.changedPaths(), checkpointMessage(this.task));
    await worktree.pushToProject(commit, base, `${branch}+backup`);
    return commit;
  }

  /** Puts work that has not been accepted on the task's branch, as `commit`. The task could still go on afterwards. */
  async save(): Promise<{ kept: SavedWork; commit?: string }> {
    const { branch, folder, base } = this;
    const { wasHeld, mergedAs, takenBackFrom, savedCommit } = this.#facts;
    try {
      await this.#pushNestedBranches();
      if (wasHeld && mergedAs) await this.deps.project.repository.setBranch(branch, mergedAs);
      if (this.#isAccepted) return { kept: {} };
      // Before the worktree is set up, or has its taken-back work, the branch already holds all the work that there is.
      if (takenBackFrom || !this.#isSetUp) return { kept: takenBackFrom || savedCommit ? { branch } : {} };
      if (this.#ignoredAtGates) await this.#reset();
      const isConflicted = (await this.unresolvedPaths()).length > 0;
      const nested = isConflicted ? [] : await this.stage();
      const commit =
        (isConflicted && this.#pendingMerge?.conflict.ours) || (await snapshot(this.git, checkpointMessage(this.task)));
      await this.worktree.pushToProject(commit, base, branch);
      const isPartial = isConflicted || nested.length > 0 || (await this.hasOtherCommits().catch(fallBackTo(true)));
      return { kept: isPartial ? { branch, folder } : { branch }, commit };
    } catch (error) {
      if (isWorktreeFault(error)) return { kept: { folder } };
      throw error;
    }
  }

  /** Pushes the branches of nested tasks to the project. Only a subplan, or a child in a worktree, leaves such branches here. */
  async #pushNestedBranches(): Promise<void> {
    const { project, session } = this.deps;
    if ([...project.rollout.state.plans.keys()].some((owner) => isWithin(owner, this.task.address)))
      await this.worktree.pushNestedBranches(`myco/${session}`, this.branch, this.base);
  }

  async #fetchTip(): Promise<string> {
    const { tip } = this.deps.startPoint ?? this.queue;
    await this.deps.project.fetch(tip);
    return tip;
  }

  /** Discards what the gates or a reviewer have left, which is no part of the work. */
  async #reset(): Promise<void> {
    await this.worktree.reset(this.#facts.submission?.commit);
    this.#ignoredAtGates = undefined;
  }

  /** Commits the worker's files so that a child's work can merge with them. If a conflict or a hook is in the way, they stay uncommitted. */
  async #checkpoint(): Promise<void> {
    try {
      if ((await this.unresolvedPaths()).length > 0) return;
      await this.stage();
      await this.#commitStaged();
    } catch (error) {
      if (!isWorktreeFault(error)) throw error;
    }
  }

  async #commitStaged(signal?: AbortSignal): Promise<ErrorInfo | undefined> {
    const [head, isMerging] = await Promise.all([this.worktree.head(), this.worktree.isMerging()]);
    this.#hasOnlyCheckpoint = head === this.base && !isMerging;
    const isAnyStaged = async (): Promise<boolean> =>
      head === this.base ? this.#differsFromBase : !(await this.git.succeeds(['diff', '--cached', '--quiet']));
    if (isMerging || (await isAnyStaged())) {
      const error = await commitStaged(this.git, checkpointMessage(this.task), () => this.stage(), signal);
      if (error) return error;
    }
    this.#pendingMerge = undefined;
    return undefined;
  }
}

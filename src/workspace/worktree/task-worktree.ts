import { posix } from 'node:path';
import { failure, isExpected, type ErrorInfo } from '../../core/errors.ts';
import { someOf } from '../../core/text.ts';
import { Semaphore } from '../../core/semaphore.ts';
import { isHostLoss } from '../../hosts/host-loss.ts';
import { LOCAL, pathOn } from '../../hosts/host.ts';
import type { SandboxedFolder } from '../../hosts/sandbox/sandbox.ts';
import { NO_GATE } from '../../plan/plan.ts';
import type { TaskFacts } from '../../rollout/plan-facts.ts';
import type { CommandContext } from '../plan-commands.ts';
import { checkpointMessage, taskMessage } from '../commit-messages.ts';
import { commitStaged } from '../../git/commit-staged.ts';
import { WorkInProgress } from './work-in-progress.ts';
import type { Git } from '../../git/git.ts';
import type { MergeResult, Queue } from '../merge/merge-queue.ts';
import { PendingMerge } from '../../git/pending-merge.ts';
import { conflictMarkers, protectedChanges } from '../refusals.ts';
import { presentIn } from '../../git/transfer.ts';
import { editedDocuments, stage } from './staging.ts';
import {
  gatesOf,
  type TaskCheckout,
  type Destination,
  type TaskRef,
  type SavedWork,
  type Rejection,
  type SubmitResult,
} from '../workspace.ts';
import type { WorktreePool } from './pool.ts';
import { Worktree, type HostRepo } from './worktree.ts';

const ADVICE = {
  gate: 'Find the cause and mend it. Do not weaken the check.',
  mergedGate:
    'It passed in your folder, but not on a separate checkout of your work merged with that of other tasks. Theirs is ' +
    'now merged into your folder. If it still passes for you, it depends on a file that git ignores, such as old build ' +
    'output or a package that you installed by hand: run `git clean -fdX`, set the project up again, and see.',
  conflict:
    'Other work landed first, and is now merged into your folder. Resolve each conflict so that both changes survive, ' +
    'and remove the markers. Where a file has no markers, settle it with `git add` or `git rm`. Do not abort the merge.',
  cherryPick:
    'The work that yours was built on has changed, and yours is now applied to it. Resolve each conflict so that both changes ' +
    'survive, and remove the markers. Where a file has no markers, settle it with `git add` or `git rm`.',
  commit: 'Mend what it complains of, without bypassing the hook.',
  message:
    'Make a commit yourself, with a message that the hook accepts; `--allow-empty` will do. myco then uses that message.',
  nested: 'Leave submodules as they were. Of a repository that you made, remove the `.git` and add the files.',
  aside: 'Only what is checked out in your folder is merged. Bring the work back there, or delete it.',
  documents: 'Put the work in another file, or report that the task cannot be done.',
};

export interface TaskWorktreeDeps {
  project: HostRepo;
  queue: Queue;
  pool: WorktreePool;
  /** Whether work that changed nothing still gets a commit to mark it. */
  marksEmptyWork: boolean;
  session: string;
}

/** A task's own worktree and branch, and the way from there into the merge queue. */
export class TaskWorktree implements TaskCheckout {
  readonly folder: string;
  readonly sandboxed: SandboxedFolder;
  readonly env: Record<string, string>;
  readonly destination: Destination;
  readonly wip: WorkInProgress;
  readonly #git: Git;
  readonly #context: CommandContext;
  readonly #facts: TaskFacts;
  #pendingMerge: PendingMerge | undefined;
  /** Set if a conflict went with its last folder, and so has to be met again. */
  #hasLostMerge: boolean;
  #accepted = false;
  #isSetUp: boolean;

  private constructor(
    private readonly deps: TaskWorktreeDeps,
    private readonly job: TaskRef,
    private readonly worktree: Worktree,
    readonly branch: string,
    readonly base: string,
    readonly isFresh: boolean,
  ) {
    this.#facts = deps.project.rollout.state.task(job.address);
    this.#isSetUp = !isFresh;
    const { pendingMerge } = this.#facts;
    if (pendingMerge && !isFresh) this.#pendingMerge = new PendingMerge(worktree.git, pendingMerge);
    this.#hasLostMerge = pendingMerge !== undefined && isFresh;
    this.folder = worktree.folder;
    this.sandboxed = worktree.sandboxed;
    this.#git = worktree.git;
    this.env = { ...job.env, ...worktree.git.env };
    this.#context = { stage: 'task', task: job.address, env: this.env };
    this.wip = new WorkInProgress(worktree, base);
    this.destination = { ...worktree.sandboxed, landings: new Semaphore(), checkpoint: () => this.#checkpoint() };
  }

  /** A new task starts from the integration branch as it is now, and one whose folder is gone or elsewhere from what was last saved. */
  static async open(deps: TaskWorktreeDeps, job: TaskRef, branch: string): Promise<TaskWorktree> {
    const { project, queue, pool } = deps;
    const { started, saved, submission, phase = 'setup' } = project.rollout.state.task(job.address);
    const base = started?.base ?? (await queue.baseFor(job));
    const commit = submission?.commit ?? saved ?? base;
    if (!started || (started.host ?? LOCAL) !== project.host.name)
      return new TaskWorktree(deps, job, await pool.take(job.address, branch, commit), branch, base, true);

    const { folder } = started;
    const kept = await Worktree.reopen(project, folder, base);
    // What a gate or a merge has done in it since is not the work.
    if (submission?.commit) await kept?.reset(submission.commit);
    // The run that left it may have ended in a gate, which is not shown the documents.
    if (phase === 'gate' || phase === 'merge') await kept?.copies.addDocuments();
    // A folder that was worked in and is no worktree any more may still hold work.
    if (!kept && phase !== 'setup') {
      await project.host.api.exec({
        argv: ['mv', folder, `${folder}+${Date.now()}`],
        cwd: '/',
        timeoutSeconds: 60,
      });
    }
    const worktree = kept ?? (await Worktree.create(project, folder, branch, commit));
    return new TaskWorktree(deps, job, worktree, branch, base, !kept);
  }

  async setUp(signal: AbortSignal): Promise<ErrorInfo | undefined> {
    const error = await this.worktree.setup.run(this.#context, signal);
    await this.worktree.markReady();
    this.#isSetUp = true;
    return error;
  }

  async hasChanges(): Promise<boolean> {
    return this.#pendingMerge !== undefined || (await this.#stage()).length > 0 || this.#differsFromStart();
  }

  async submit(summary: string, mayMerge: () => Promise<boolean>, signal: AbortSignal): Promise<SubmitResult> {
    const verdict = await this.#submit(summary, mayMerge, signal);
    if (!verdict.accepted) await this.worktree.copies.addDocuments();
    return verdict;
  }

  async #submit(summary: string, mayMerge: () => Promise<boolean>, signal: AbortSignal): Promise<SubmitResult> {
    const { queue, session, marksEmptyWork } = this.deps;
    if (this.#facts.mergedAs) {
      await queue.restore(signal);
      return this.#accept();
    }
    const unfit =
      (await this.#restoreTakenBackWork()) ??
      (await this.#unresolvedConflicts()) ??
      (await this.#workThatCannotTravel());
    if (!unfit && !marksEmptyWork && !(await this.#differsFromStart())) return this.#accept();
    if (!unfit) await this.worktree.copies.removeDocuments();
    const refusal = unfit ?? (await this.#commit(signal)) ?? (await this.#forbiddenChanges());
    if (refusal) return { accepted: false, rejection: refusal };

    const head = await this.#git.run(['rev-parse', 'HEAD']);
    await this.worktree.pushToProject(head, this.base, this.branch);
    await this.deps.project.rollout.append({
      type: 'task.saved',
      task: this.job.address,
      commit: head,
      submitted: true,
    });
    // What a gate leaves behind is not the work, even if the gate is stopped. Work that is accepted has no more use for its folder.
    const admission = await this.#gateAndQueue(head, taskMessage(this.job, summary, session), mayMerge, signal).catch(
      (error: unknown) => this.worktree.reset().then(() => Promise.reject(error)),
    );
    await ('accepted' in admission || !('commit' in admission)
      ? this.worktree.reset()
      : this.worktree.setupOutputs.remember());
    if ('accepted' in admission) return admission;
    return 'commit' in admission ? this.#accept() : { accepted: false, rejection: await this.#catchUp(admission) };
  }

  async #gateAndQueue(
    head: string,
    message: string,
    mayMerge: () => Promise<boolean>,
    signal: AbortSignal,
  ): Promise<MergeResult | SubmitResult> {
    const ignored = await this.worktree.ignoredPaths();
    const rejection = this.deps.queue.hasJudged?.(head) ? undefined : await this.#gate(signal);
    if (rejection || !(await mayMerge())) return { accepted: false, rejection };
    const isHermetic = (harmless: string[]): Promise<boolean> => this.worktree.isHermetic(ignored, harmless);
    return this.deps.queue.submit({ job: this.job, head, message, isHermetic, signal });
  }

  async inheritsFailure({ code }: ErrorInfo, signal: AbortSignal): Promise<boolean> {
    const { queue, project } = this.deps;
    const mayBeStale = async (): Promise<boolean> => code === 'GateFailed' && this.worktree.setup.mayHaveBuildOutput();
    if (!queue.failsAfresh || (code !== 'SetupFailed' && !(await mayBeStale()))) return false;
    await project.fetch(queue.tip);
    const foundation = await this.#git.run(['merge-base', 'HEAD', queue.tip]);
    // Held work is red on purpose.
    if (!(await project.repository.contains(foundation, this.base))) return false;
    const context = { stage: 'merged', env: this.job.env, host: this.job.host } as const;
    if (!(await queue.failsAfresh(foundation, code === 'SetupFailed' ? 'setup' : 'gate', context, signal)))
      return false;
    const work = await this.#git.run(['commit-tree', 'HEAD^{tree}', '-p', foundation], {
      stdin: checkpointMessage(this.job),
    });
    await this.#git.run(['reset', '--quiet', '--soft', work]);
    return true;
  }

  async backUp(): Promise<string | undefined> {
    const { wip, worktree, branch, base } = this;
    await worktree.forwardBranches(`myco/${this.deps.session}`, branch, base);
    if (!this.#isSetUp || this.#facts.submission?.commit) return undefined;
    const commit = await wip.snapshot(await wip.changedPaths(), checkpointMessage(this.job));
    await worktree.pushToProject(commit, base, `${branch}+backup`);
    return commit;
  }

  async save(): Promise<SavedWork> {
    const { branch, folder, base } = this;
    try {
      await this.worktree.forwardBranches(`myco/${this.deps.session}`, branch, base);
      const { wasHeld, mergedAs } = this.#facts;
      if (wasHeld && mergedAs) await this.deps.project.repository.setBranch(branch, mergedAs);
      if (this.#accepted) return {};
      if (this.#facts.takenBackFrom) return { branch };
      // Whatever is new in it was left by a `setup` that did not finish.
      if (!this.#isSetUp) return this.#facts.saved ? { branch } : {};
      const isConflicted = (await this.#unresolvedConflicts()) !== undefined;
      const nested = isConflicted ? [] : await this.#stage();
      const commit = (isConflicted && this.#pendingMerge?.conflict.ours) || (await this.#snapshot());
      await this.worktree.pushToProject(commit, base, branch);
      this.deps.project.rollout.appendNoWait({ type: 'task.saved', task: this.job.address, commit, submitted: false });
      // The folder is kept too if the branch cannot hold all of it.
      return isConflicted || nested.length > 0 || (await this.#hasCommitsAside()) ? { branch, folder } : { branch };
    } catch (error) {
      if (isExpected(error) && !isHostLoss(error)) return { folder };
      throw error;
    }
  }

  #accept(): SubmitResult {
    this.#accepted = true;
    const { mergedAs, submission } = this.#facts;
    return { accepted: true, commit: mergedAs, empty: !mergedAs || submission?.commit === this.base };
  }

  /** Merges what the work was turned away by into the worktree, for the worker to mend. */
  async #catchUp(admission: Exclude<MergeResult, { commit: string }>): Promise<Rejection> {
    if ('error' in admission && admission.error.code === 'CommitRejected')
      return { error: admission.error, advice: ADVICE.message };
    await this.deps.project.fetch(admission.tip);
    this.#pendingMerge = await PendingMerge.merge(this.#git, admission.tip, checkpointMessage(this.job));
    const pendingMerge = this.#pendingMerge?.conflict;
    if ('error' in admission) return { error: admission.error, advice: ADVICE.mergedGate, pendingMerge };
    // Each blameless clash is with newer work than the last, so there can only be as many as there are tasks.
    const isFreeRetry = admission.tip !== this.#facts.clashedWith || this.#hasLostMerge;
    this.#hasLostMerge = false;
    const error = failure('MergeConflict', `The work conflicts with other tasks in ${someOf(admission.conflicts)}.`);
    return { error, advice: ADVICE.conflict, isFreeRetry, clashedWith: admission.tip, pendingMerge };
  }

  /** Work that was taken off the integration branch is handed in again as it was, with no call to a model unless it conflicts. */
  async #restoreTakenBackWork(): Promise<Rejection | undefined> {
    const { takenBackFrom } = this.#facts;
    if (!takenBackFrom) return undefined;
    await this.deps.project.fetch(takenBackFrom);
    await this.worktree.reset(this.base);
    this.#pendingMerge = await PendingMerge.cherryPick(this.#git, takenBackFrom);
    const pendingMerge = this.#pendingMerge?.conflict;
    if (!pendingMerge) return undefined;
    const error = failure('MergeConflict', `The work conflicts with other tasks in ${someOf(pendingMerge.paths)}.`);
    return { error, advice: ADVICE.cherryPick, isFreeRetry: true, pendingMerge };
  }

  /** If a hook or the worker's own git is in the way, the files just stay uncommitted. */
  async #checkpoint(): Promise<void> {
    try {
      if (await this.#unresolvedConflicts()) return;
      await this.#stage();
      await this.#commit();
    } catch (error) {
      if (!isExpected(error) || isHostLoss(error)) throw error;
    }
  }

  #stage(): Promise<string[]> {
    return stage(this.worktree, this.deps.project, this.base);
  }

  async #differsFromStart(): Promise<boolean> {
    return !(await this.#git.succeeds(['diff', '--cached', '--quiet', this.base, '--']));
  }

  /** The user's own branches are in the worktree too, and are told apart by the project having their commits. */
  async #hasCommitsAside(): Promise<boolean> {
    const format = '--format=%(objectname) %(refname)';
    const listed = await this.#git.run(['for-each-ref', '--no-merged=HEAD', format, 'refs/heads', 'refs/stash']);
    const tips = listed
      .split('\n')
      .flatMap((line) => (line && !/ refs\/heads\/myco\/[^/]+\/in\+/.test(line) ? line.split(' ', 1) : []));
    return (await presentIn(this.deps.project.repository.git, tips)).length < tips.length;
  }

  async #unresolvedConflicts(): Promise<Rejection | undefined> {
    const paths = (await this.#pendingMerge?.unresolved()) ?? [];
    if (paths.length === 0) return undefined;
    return {
      error: failure('MergeConflict', `The conflict in ${someOf(paths)} is not resolved.`),
      advice: ADVICE.conflict,
    };
  }

  /** Stages the work, and looks for any that a merge would leave behind, to be deleted with the worktree. */
  async #workThatCannotTravel(): Promise<Rejection | undefined> {
    const stranded = (where: string, advice: string): Rejection => ({
      error: failure('WorkStranded', `The work is ${where}, so it cannot be merged.`),
      advice,
    });
    const nested = await this.#stage();
    if (nested.length > 0) return stranded(`in ${someOf(nested)}, a git repository of its own`, ADVICE.nested);

    const documents = await this.#keepEditedDocuments();
    if (await this.#differsFromStart()) return undefined;
    if (documents.length > 0)
      return stranded(`in ${someOf(documents)}, which the user has not committed`, ADVICE.documents);
    return (await this.#hasCommitsAside()) ? stranded('on another branch or in a stash', ADVICE.aside) : undefined;
  }

  async #keepEditedDocuments(): Promise<string[]> {
    const paths = await editedDocuments(this.#git, this.deps.project);
    if (paths.length === 0) return [];
    const to = posix.join(this.folder, '..', `${this.job.id}+edits`);
    await this.#git.api.copy({ from: this.folder, to, paths, followLinks: false });
    this.deps.project.rollout.warn(
      `${this.job.id} changed ${someOf(paths)}, which you have not committed. Yours stays; its version is in ${pathOn(this.job.host.name, to)}.`,
    );
    return paths;
  }

  async #commit(signal?: AbortSignal): Promise<Rejection | undefined> {
    const merging = await this.worktree.isMerging();
    if (merging || !(await this.#git.succeeds(['diff', '--cached', '--quiet']))) {
      const error = await commitStaged(this.#git, checkpointMessage(this.job), () => this.#stage(), signal);
      if (error) return { error, advice: ADVICE.commit };
    }
    this.#pendingMerge = undefined;
    return undefined;
  }

  async #forbiddenChanges(): Promise<Rejection | undefined> {
    const { tip } = this.deps.queue;
    await this.deps.project.fetch(tip);
    const range = `${tip}...HEAD`;
    return (
      (await protectedChanges(this.#git, range, this.deps.project.rules.protect, this.base)) ??
      conflictMarkers(this.#git, range)
    );
  }

  async #gate(signal: AbortSignal): Promise<Rejection | undefined> {
    if (this.job.verify === NO_GATE) return undefined;
    const commands = gatesOf(this.deps.project.rules, this.job);
    await this.worktree.reset();
    const error = await this.worktree.setup.runWithGates(commands, this.#context, signal);
    return error && { error, advice: ADVICE.gate };
  }

  /** A commit of what is staged, made without hooks or signing, because either may be why the task failed. */
  async #snapshot(): Promise<string> {
    const tree = await this.#git.run(['write-tree']);
    const [head = '', headTree] = (await this.#git.run(['rev-parse', 'HEAD', 'HEAD^{tree}'])).split('\n');
    return tree === headTree
      ? head
      : this.#git.run(['commit-tree', tree, '-p', head], { stdin: checkpointMessage(this.job) });
  }
}

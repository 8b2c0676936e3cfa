import { failure, MycoError, type ErrorInfo } from '../core/errors.ts';
import type { Site } from './checks.ts';
import { checkpointMessage, taskMessage } from './commit-messages.ts';
import { literal, someOf, type Git } from './git.ts';
import type { MergeQueue } from './merge-queue.ts';
import type { Bench, Job, Remains, Setback, Verdict } from './workspace.ts';
import { Worktree, type Project } from './worktree.ts';

const CONFLICT_MARKER = '^(<{7}|>{7}) ';
const LONGEST_HOOK_OUTPUT = 16_000;

const ADVICE = {
  gate: 'Find the cause and mend it. Do not weaken the check.',
  mergedGate:
    'It passed in your folder, but not on a clean checkout of your work merged with that of other tasks. Theirs is now ' +
    'merged into your folder. If it still passes for you, it depends on a file that git ignores.',
  conflict:
    'Other work landed first, and is now merged into your folder. Resolve each conflict so that both changes survive, ' +
    'and remove the markers. Where a file has no markers, settle it with `git add` or `git rm`. Do not abort the merge.',
  commit: 'Mend what it complains of. Do not bypass the hook.',
  nested: 'Remove the inner `.git`, so that the files can be committed.',
};

export interface BenchParts {
  project: Project;
  queue: MergeQueue;
  session: string;
  warn: (message: string) => void;
}

/** A task's own worktree and branch, and the way from there into the merge queue. */
export class WorktreeBench implements Bench {
  readonly folder: string;
  readonly env: Record<string, string>;
  readonly #git: Git;
  readonly #site: Omit<Site, 'folder'>;
  /** Of the merge in progress: the paths that clashed, and which of them git could put no markers in. */
  #conflicts = { all: [] as string[], unmarked: [] as string[] };
  #lastClashedWith: string | undefined;
  #accepted = false;

  private constructor(
    private readonly parts: BenchParts,
    private readonly job: Job,
    private readonly worktree: Worktree,
    readonly branch: string,
    private readonly start: string,
  ) {
    this.folder = worktree.folder;
    this.#git = worktree.git;
    this.env = { ...job.env, ...worktree.git.env };
    this.#site = { stage: 'task', task: job.address, env: this.env };
  }

  /** Cuts the branch from the integration branch as it is now. */
  static async open(parts: BenchParts, job: Job, folder: string, branch: string): Promise<WorktreeBench> {
    const start = parts.queue.tip;
    return new WorktreeBench(parts, job, await Worktree.create(parts.project, folder, branch, start), branch, start);
  }

  setUp(signal: AbortSignal): Promise<ErrorInfo | undefined> {
    return this.worktree.setUp(this.#site, signal);
  }

  async hasChanges(): Promise<boolean> {
    if (this.#conflicts.all.length > 0 || (await this.#stage()).length > 0) return true;
    return !(await this.#git.succeeds(['diff', '--cached', '--quiet', this.start, '--']));
  }

  async submit(summary: string, onMerging: () => void, signal: AbortSignal): Promise<Verdict> {
    const setback =
      (await this.#unresolvedConflicts()) ??
      (await this.#commit(signal)) ??
      (await this.#protectedChanges()) ??
      (await this.#gate(signal));
    if (setback) return { accepted: false, setback };

    onMerging();
    const { queue, session } = this.parts;
    const head = await this.#git.run(['rev-parse', 'HEAD']);
    await this.worktree.sendHome(head, this.start, this.branch);
    const admission = await queue.submit(this.job, head, taskMessage(this.job, summary, session), signal);
    if ('commit' in admission) {
      this.#accepted = true;
      return { accepted: true, commit: admission.commit };
    }

    await this.#catchUp(admission.tip);
    if ('error' in admission)
      return { accepted: false, setback: { error: admission.error, advice: ADVICE.mergedGate } };
    // Each blameless clash is with newer work than the last, so there can only be as many as there are tasks.
    const blameless = admission.tip !== this.#lastClashedWith;
    this.#lastClashedWith = admission.tip;
    const error = failure('MergeConflict', `The work conflicts with other tasks in ${someOf(admission.conflicts)}.`);
    return { accepted: false, setback: { error, advice: ADVICE.conflict, blameless } };
  }

  async close(): Promise<Remains> {
    if (this.#accepted) {
      await Promise.all([this.parts.project.repository.deleteBranch(this.branch), this.worktree.remove()]);
      return {};
    }
    try {
      const nested = await this.#stage();
      await this.worktree.sendHome(await this.#snapshot(), this.start, this.branch);
      if (nested.length > 0) return { branch: this.branch, folder: this.folder };
    } catch (error) {
      if (error instanceof MycoError) return { folder: this.folder };
      throw error;
    }
    await this.worktree.remove();
    return { branch: this.branch };
  }

  /** Stages all but what is on loan. Resolves with any repositories inside this one, whose files git cannot stage. */
  async #stage(): Promise<string[]> {
    const untracked = await this.#git.list(['ls-files', '--others', '--exclude-standard', '-z']);
    const nested = untracked.filter((path) => path.endsWith('/'));
    await this.#git.run(['add', '--all', '--', '.', ...nested.map((path) => `:(exclude,literal)${path}`)]);
    const { plan, documents, copies } = this.parts.project.loans;
    const lent = [...(plan ? [plan] : []), ...documents, ...copies].map(literal).join('\0');
    if (lent)
      await this.#git.run(['reset', '--quiet', this.start, '--pathspec-from-file=-', '--pathspec-file-nul'], {
        stdin: lent,
      });
    return nested;
  }

  async #commit(signal: AbortSignal): Promise<Setback | undefined> {
    const nested = await this.#stage();
    if (nested.length > 0) {
      return {
        error: failure('CommitRejected', `${someOf(nested)} is a git repository of its own.`),
        advice: ADVICE.nested,
      };
    }
    await this.#warnOfEditedDocuments();
    const merging = await this.#git.succeeds(['rev-parse', '--verify', '--quiet', 'MERGE_HEAD']);
    if (merging || !(await this.#git.succeeds(['diff', '--cached', '--quiet']))) {
      const stdin = checkpointMessage(this.job);
      const { ok, output } = await this.#git.attempt(['commit', '--quiet', '--cleanup=whitespace', '--file=-'], {
        stdin,
        signal,
      });
      const details = { output: output.slice(-LONGEST_HOOK_OUTPUT) };
      if (!ok)
        return { error: failure('CommitRejected', '`git commit` refused the work.', details), advice: ADVICE.commit };
    }
    this.#conflicts = { all: [], unmarked: [] };
    return undefined;
  }

  async #warnOfEditedDocuments(): Promise<void> {
    const { folder, plan, documents } = this.parts.project.loans;
    const others = documents.filter((path) => path !== plan);
    if (others.length === 0) return;
    const hash = (paths: string[]): Promise<string | undefined> =>
      this.#git.query(['hash-object', '--no-filters', '--', ...paths]);
    const [lent, now] = await Promise.all([hash(others.map((path) => `${folder}/${path}`)), hash(others)]);
    const edited = others.filter((_, index) => lent?.split('\n')[index] !== now?.split('\n')[index]);
    if (edited.length > 0) {
      this.parts.warn(
        `${this.job.id} changed ${someOf(edited)}, which you have not committed, so that change is dropped.`,
      );
    }
  }

  async #protectedChanges(): Promise<Setback | undefined> {
    const globs = this.parts.project.rules.protect.map((glob) => `:(glob)${glob}`);
    if (globs.length === 0) return undefined;
    const range = `${this.parts.queue.tip}...HEAD`;
    const paths = await this.#git.list(['diff', '--name-only', '--no-renames', '-z', range, '--', ...globs]);
    if (paths.length === 0) return undefined;
    const error = failure('ProtectedPathChanged', `The work changes ${someOf(paths)}, which the plan protects.`);
    return { error, advice: `Put those paths back as they are in commit ${this.start}, and do the task without them.` };
  }

  async #gate(signal: AbortSignal): Promise<Setback | undefined> {
    await this.worktree.reset();
    // What the gate leaves behind is not the work, even if the gate is stopped.
    const error = await this.worktree.gate(this.job.verify, this.#site, signal).finally(() => this.worktree.reset());
    return error && { error, advice: ADVICE.gate };
  }

  /** Merges the integration branch into the worktree, leaving any conflicts there for the worker. */
  async #catchUp(tip: string): Promise<void> {
    const args = ['merge', '--no-ff', '--no-verify', '--no-verify-signatures', '-m', checkpointMessage(this.job), tip];
    const result = await this.#git.attempt(args);
    if (result.ok) return;
    const all = await this.#unmerged();
    if (all.length === 0) throw this.#git.failure(args, result);
    const marked = await this.#withMarkers(all);
    this.#conflicts = { all, unmarked: all.filter((path) => !marked.includes(path)) };
  }

  async #unresolvedConflicts(): Promise<Setback | undefined> {
    const { all, unmarked } = this.#conflicts;
    if (all.length === 0) return undefined;
    // A binary or deleted file shows no sign of its conflict, so silence must not count as choosing a side.
    const unsettled = (await this.#unmerged()).filter((path) => unmarked.includes(path));
    const paths = [...(await this.#withMarkers(all)), ...unsettled];
    if (paths.length === 0) return undefined;
    return {
      error: failure('MergeConflict', `The conflict in ${someOf(paths)} is not resolved.`),
      advice: ADVICE.conflict,
    };
  }

  #unmerged(): Promise<string[]> {
    return this.#git.list(['diff', '--name-only', '--diff-filter=U', '-z']);
  }

  async #withMarkers(paths: string[]): Promise<string[]> {
    const { stdout } = await this.#git.attempt([
      'grep',
      '--no-color',
      '-lzE',
      CONFLICT_MARKER,
      '--',
      ...paths.map(literal),
    ]);
    return [...new Set(stdout.split('\0').filter(Boolean))];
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

import { parentOf } from '../../core/address.ts';
import type { ErrorInfo } from '../../core/errors.ts';
import { CHECKPOINT_TRAILER, TASK_TRAILER } from '../commit-messages.ts';
import { literal } from '../../git/git.ts';
import { copiedPaths } from '../worktree/copied-files.ts';
import { messageVariants, type MessageHook } from '../../git/message-hook.ts';
import type { Repository } from '../../git/repository.ts';
import { commitsIn, rewriteCommits, type Commit, type RewrittenIds } from '../../git/rewrite.ts';
import type { PlanRepo } from '../plan-repo.ts';

/** How many of a worker's own messages are tried on the `commit-msg` hook, in place of the task's title. */
const MOST_EXAMPLES = 3;

export interface MergedWork {
  /** The task's last commit, the commit that it is merged onto, and the tree that results. */
  head: string;
  onto: string;
  tree: string;
  /** The commits that `head` has and `onto` lacks, parents first. */
  commits: Commit[];
  message: string;
  /** Task commits among the work that are genuine, though the session has no record of them. */
  taskCommits: string[];
  /** The commit of a pull request's base that the work merges in. The task commit is then that merge, and no other commit is kept. */
  merges?: string;
  signal: AbortSignal;
}

/**
 * Makes a task's commit. If its worker or its subtasks made commits, they are kept, and the task's commit is their merge. Every
 * commit that comes in passes the user's `commit-msg` hook, and is signed if theirs are.
 */
export async function commitTask(
  project: PlanRepo,
  hook: MessageHook,
  work: MergedWork,
): Promise<{ commit: string; renamed: RewrittenIds } | { error: ErrorInfo }> {
  const { repository, rollout } = project;
  const { head, onto, tree, commits: all, signal } = work;
  const held = [...rollout.state.tasks.values()].flatMap(({ wasHeld, mergedAs, address }) =>
    wasHeld && mergedAs && parentOf(address) === project.owner ? mergedAs : [],
  );
  // Leave out held work, which has already been reworded and signed, and commits that a remote has, which are not the worker's.
  const isMerge = all.some(({ id, parents }) => parents.length > 1 || held.includes(id));
  const own = isMerge ? await commitsIn(repository, [head, '--not', onto, ...held, '--remotes']) : all;
  const examples = examplesIn(own);

  const judged = await hook.firstAccepted(messageVariants(work.message, examples), signal);
  if ('error' in judged) return judged;
  if (work.merges)
    return { commit: await repository.commit(tree, [onto, work.merges], judged.message), renamed: new Map() };
  const accepted = (await isWorthKeeping(project, work)) ? await reworded(own, examples, hook, signal) : undefined;
  const kept = Array.isArray(accepted) ? accepted : undefined;
  const renamed = await remakeIfNeeded(repository, own, kept ?? []);
  const parents = kept ? [onto, renamed.get(head) ?? head] : [onto];
  return { commit: await repository.commit(tree, parents, judged.message), renamed };
}

/** Rewrites commits that were made on other machines, so that the user's `commit-msg` hook accepts them, and signs them if the user's are. */
export async function adoptCommits(
  { repository }: PlanRepo,
  hook: MessageHook,
  range: string,
  signal: AbortSignal,
): Promise<{ renamed: RewrittenIds } | { error: ErrorInfo }> {
  const commits = await commitsIn(repository, [range]);
  const accepted = await reworded(commits, examplesIn(commits), hook, signal);
  return 'error' in accepted ? accepted : { renamed: await remakeIfNeeded(repository, commits, accepted) };
}

async function remakeIfNeeded(repository: Repository, before: Commit[], after: Commit[]): Promise<RewrittenIds> {
  const hasChanged = after.some(({ message }, index) => message !== before[index]?.message);
  return rewriteCommits(repository, repository.signsCommits || hasChanged ? after : []);
}

/** The latest messages that a worker wrote itself. */
function examplesIn(commits: Commit[]): string[] {
  const messages = commits.flatMap((commit) => (isMadeByMyco(commit) ? [] : commit.message));
  return messages.slice(-MOST_EXAMPLES).reverse();
}

/**
 * Whether a task's commits stay in the history. They are squashed if myco made them all, or if any commit
 * imitates a task's trailer or holds a copied file, such as `.env`.
 */
async function isWorthKeeping(project: PlanRepo, { head, onto, commits, taskCommits }: MergedWork): Promise<boolean> {
  const { repository, copiedFiles, rollout } = project;
  const isForged = ({ id, message }: Commit): boolean =>
    message.toLowerCase().includes(TASK_TRAILER.toLowerCase()) &&
    !rollout.state.taskCommits.has(id) &&
    !taskCommits.includes(id);
  if (commits.every(({ message }) => message.includes(CHECKPOINT_TRAILER)) || commits.some(isForged)) return false;
  const copied = copiedPaths(copiedFiles).map(literal);
  const stdin = [head, `^${onto}`, '--', ...copied].join('\n');
  return copied.length === 0 || !(await repository.git.run(['rev-list', '--full-history', '--stdin'], { stdin }));
}

/** The commits, with myco's own worded so that the hook accepts them. Resolves with an error if the hook refuses a commit of the worker's. */
async function reworded(
  commits: Commit[],
  examples: string[],
  hook: MessageHook,
  signal: AbortSignal,
): Promise<Commit[] | { error: ErrorInfo }> {
  const accepted: Commit[] = [];
  for (const commit of commits) {
    const { message } = commit;
    const judged = await hook.firstAccepted(
      isMadeByMyco(commit) ? messageVariants(message, examples) : [message],
      signal,
    );
    if ('error' in judged) return judged;
    accepted.push({ ...commit, message: judged.message });
  }
  return accepted;
}

function isMadeByMyco({ message }: Commit): boolean {
  return /^Myco-/m.test(message);
}

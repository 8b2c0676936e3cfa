/* Gets the work in a task's worktree to the merge queue, and words each way in which git or the queue can reject it. */

import { failure } from '../core/errors.ts';
import { paragraphs, someOf } from '../core/text.ts';
import { PRE_COMMIT_HOOK } from '../git/commit-staged.ts';
import type { MergeFailure } from '../workspace/merge/merge-queue.ts';
import type { TaskWorktree } from '../workspace/worktree/task-worktree.ts';
import { checkUncommittedWork } from './checks/index.ts';
import { CONFLICT_ADVICE } from './checks/unresolved-conflicts.ts';
import { describeOtherWork, otherWorkBetween, type OtherWork } from './other-work.ts';
import { squashStrayHistory } from './stray-history.ts';
import type { OpenTask, Rejection, SubmittedWork } from './task.ts';

const ADVICE = {
  mergedGate:
    'It passed in your folder, but not on a separate checkout of your work merged with that of other tasks. Theirs is ' +
    'now merged into your folder. If it still passes for you, it depends on a file that git ignores, such as old build ' +
    'output or a package that you installed by hand: run `git clean -fdX`, set the project up again, and see.',
  cherryPick:
    'The work that yours was built on has changed, and yours is now applied to it. Resolve each conflict so that both changes ' +
    'survive, and remove the markers. Where a file has no markers, settle it with `git add` or `git rm`.',
  commit: 'Mend what it complains of, without bypassing the hook.',
  message:
    'Make a commit yourself, with a message that the hook accepts; `--allow-empty` will do. myco then uses that message.',
};

/** Commits the work and puts it on the task's branch. Resolves with undefined for a spawned child that changed nothing. */
export async function commitWork(task: OpenTask<TaskWorktree>): Promise<{ commit: string } | Rejection | undefined> {
  const { checkout, deps, signal } = task;
  const rejection = (await reapplyTakenBackWork(task)) ?? (await checkUncommittedWork(task));
  if (rejection) return rejection;
  // A plan's task gets a commit even with no change, since a later run recognises a landed task by its task commit.
  if (!deps.planContext.plan && !checkout.differsFromBase) return undefined;
  const error = await checkout.commit(signal);
  const { diskComplaints } = deps.commands;
  if (error) {
    await diskComplaints.throwIfBelieved(PRE_COMMIT_HOOK, error.output ?? '', checkout.git);
    return { error, advice: ADVICE.commit };
  }
  diskComplaints.passed(PRE_COMMIT_HOOK);
  await squashStrayHistory(task);
  return { commit: await checkout.pushHead() };
}

export async function submittedWork(
  { checkout, facts }: OpenTask<TaskWorktree>,
  summary: string,
): Promise<SubmittedWork> {
  const { head, message, isHermetic } = checkout.submission(summary);
  const assumptions = [...facts.reports.assumptions];
  return { head, message, summary, assumptions, isEmpty: head === checkout.base, isHermetic: await isHermetic() };
}

/** Merges the integration branch into the worktree, so that the worker can fix what the merge queue found. */
export async function rejectionByQueue(
  { checkout, facts, records }: OpenTask<TaskWorktree>,
  result: MergeFailure,
): Promise<Rejection> {
  if ('error' in result && result.error.code === 'CommitRejected')
    return { error: result.error, advice: ADVICE.message };
  // A conflict with a newer tip than last time is not the worker's fault, and uses no attempt. Such retries cannot
  // go on for ever, since the tip moves only when another task merges.
  const isFreeRetry = result.tip !== facts.clashedWith || checkout.hasLostConflict;
  const paths = 'conflicts' in result ? result.conflicts : [];
  const others = await otherWorkBetween(checkout.projectGit, checkout.submittedCommit, result.tip, paths);
  const pendingMerge = await checkout.mergeIn(
    result.tip,
    others.map(({ id }) => id),
  );
  if ('conflicts' in result)
    return { ...conflictIn(paths, others, CONFLICT_ADVICE), isFreeRetry, clashedWith: result.tip, pendingMerge };
  records.found({ check: 'gate', outcome: 'failed', detail: result.error.message });
  return { error: result.error, advice: paragraphs(ADVICE.mergedGate, describeOtherWork(others)), pendingMerge };
}

/** Applies taken-back work to the worktree, so that it is submitted again with no model call. Resolves with a rejection if it conflicts. */
async function reapplyTakenBackWork({ checkout, facts }: OpenTask<TaskWorktree>): Promise<Rejection | undefined> {
  const { takenBackFrom } = facts;
  const pendingMerge = takenBackFrom && (await checkout.cherryPick(takenBackFrom));
  if (!pendingMerge) return undefined;
  const others = await otherWorkBetween(checkout.projectGit, takenBackFrom, checkout.base, pendingMerge.paths);
  return { ...conflictIn(pendingMerge.paths, others, ADVICE.cherryPick), isFreeRetry: true, pendingMerge };
}

function conflictIn(paths: string[], others: OtherWork[], advice: string): Rejection {
  const byWhom = others.length > 0 ? `, which ${someOf(others.map(({ id }) => id))} changed too` : '';
  return {
    error: failure('MergeConflict', `The work conflicts with other tasks in ${someOf(paths)}${byWhom}.`),
    advice: paragraphs(advice, describeOtherWork(others)),
  };
}

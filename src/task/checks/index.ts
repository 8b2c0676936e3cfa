/* The checks of a task's work, in the order in which they run. The first rejection sends the work back to its worker. */

import type { TaskWorktree } from '../../workspace/worktree/task-worktree.ts';
import { readChange } from '../change.ts';
import { hasWorktree, type CommittedTask, type OpenTask, type Rejection, type TaskCheck } from '../task.ts';
import { checkConflictMarkers } from './conflict-markers.ts';
import { checkCutCorners, checkCutCornersInSharedFolder } from './cut-corners.ts';
import { checkFailFirst } from './fail-first.ts';
import { checkGates } from './gate.ts';
import { checkOutsideWorktree } from './outside-worktree.ts';
import { checkProtectedPaths } from './protected-paths.ts';
import { askForReport } from './report.ts';
import { checkReview } from './review.ts';
import { checkUnmergeableWork } from './unmergeable-work.ts';
import { checkUnresolvedConflicts } from './unresolved-conflicts.ts';

/** Checks of the files as the worker left them. `checkUnmergeableWork` stages them, and so must follow `checkUnresolvedConflicts`. */
const BEFORE_COMMIT: TaskCheck<OpenTask<TaskWorktree>>[] = [
  checkOutsideWorktree,
  checkUnresolvedConflicts,
  checkUnmergeableWork,
  askForReport,
];

/** Checks of the commit that would be merged, the cheapest first. Only the last costs tokens. */
const AFTER_COMMIT: TaskCheck<CommittedTask>[] = [
  checkProtectedPaths,
  checkConflictMarkers,
  checkCutCorners,
  checkGates,
  checkFailFirst,
  checkReview,
];

/** The checks in a shared folder, where there is no commit, and the folder has other tasks' changes in it too. */
const IN_SHARED_FOLDER: TaskCheck[] = [askForReport, checkCutCornersInSharedFolder, checkGates];

export function checkUncommittedWork(task: OpenTask<TaskWorktree>): Promise<Rejection | undefined> {
  return firstRejection(BEFORE_COMMIT, task);
}

export async function checkCommittedWork(task: OpenTask): Promise<Rejection | undefined> {
  if (!hasWorktree(task)) return firstRejection(IN_SHARED_FOLDER, task);
  const { projectGit, submittedCommit } = task.checkout;
  const from = await task.checkout.startOfOwnWork(projectGit, submittedCommit);
  return firstRejection(AFTER_COMMIT, { ...task, from, change: await readChange(projectGit, from, submittedCommit) });
}

async function firstRejection<Task extends OpenTask>(
  checks: TaskCheck<Task>[],
  task: Task,
): Promise<Rejection | undefined> {
  for (const check of checks) {
    const rejection = await check(task);
    if (rejection) return rejection;
  }
  return undefined;
}

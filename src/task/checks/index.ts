/* The checks of a task's work, in the order in which they run. The first rejection sends the work back to its worker. */

import type { TaskWorktree } from '../../workspace/worktree/task-worktree.ts';
import type { TaskCheckout } from '../../workspace/workspace.ts';
import { hasWorktree, type OpenTask, type Rejection, type TaskCheck } from '../task.ts';
import { checkConflictMarkers } from './conflict-markers.ts';
import { checkGates } from './gate.ts';
import { checkOutsideWorktree } from './outside-worktree.ts';
import { checkProtectedPaths } from './protected-paths.ts';
import { checkUnmergeableWork } from './unmergeable-work.ts';
import { checkUnresolvedConflicts } from './unresolved-conflicts.ts';

/** Checks of the files as the worker left them. `checkUnmergeableWork` stages them, and so must follow `checkUnresolvedConflicts`. */
const BEFORE_COMMIT: TaskCheck<TaskWorktree>[] = [checkOutsideWorktree, checkUnresolvedConflicts, checkUnmergeableWork];

/** Checks of the commit that would be merged. The gate is last, since it is the slowest. */
const AFTER_COMMIT: TaskCheck<TaskWorktree>[] = [checkProtectedPaths, checkConflictMarkers, checkGates];

/** The checks in a shared folder: only the gate, since there is no commit, and the folder has other tasks' changes in it too. */
const IN_SHARED_FOLDER: TaskCheck[] = [checkGates];

export function checkUncommittedWork(task: OpenTask<TaskWorktree>): Promise<Rejection | undefined> {
  return firstRejection(BEFORE_COMMIT, task);
}

export function checkCommittedWork(task: OpenTask): Promise<Rejection | undefined> {
  return hasWorktree(task) ? firstRejection(AFTER_COMMIT, task) : firstRejection(IN_SHARED_FOLDER, task);
}

async function firstRejection<Checkout extends TaskCheckout>(
  checks: TaskCheck<Checkout>[],
  task: OpenTask<Checkout>,
): Promise<Rejection | undefined> {
  for (const check of checks) {
    const rejection = await check(task);
    if (rejection) return rejection;
  }
  return undefined;
}

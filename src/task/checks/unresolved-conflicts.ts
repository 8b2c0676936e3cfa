import { failure } from '../../core/errors.ts';
import { someOf } from '../../core/text.ts';
import type { TaskWorktree } from '../../workspace/worktree/task-worktree.ts';
import type { OpenTask, Rejection } from '../task.ts';

export const CONFLICT_ADVICE =
  'Other work landed first, and is now merged into your folder. Resolve each conflict so that both changes survive, ' +
  'and remove the markers. Where a file has no markers, settle it with `git add` or `git rm`. Do not abort the merge.';

/** Rejects work that was sent back with a merge conflict, and still has it. */
export async function checkUnresolvedConflicts({ checkout }: OpenTask<TaskWorktree>): Promise<Rejection | undefined> {
  const paths = await checkout.unresolvedPaths();
  if (paths.length === 0) return undefined;
  const error = failure('MergeConflict', `The conflict in ${someOf(paths)} is not resolved.`);
  return { error, advice: CONFLICT_ADVICE };
}

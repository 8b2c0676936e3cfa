import { failure } from '../../core/errors.ts';
import { someOf } from '../../core/text.ts';
import type { TaskWorktree } from '../../workspace/worktree/task-worktree.ts';
import type { OpenTask, Rejection } from '../task.ts';

/** Rejects work that changes a path which the plan's `protect` names. */
export async function checkProtectedPaths({ checkout, deps }: OpenTask<TaskWorktree>): Promise<Rejection | undefined> {
  const globs = deps.planContext.rules.protect.map((glob) => `:(glob)${glob.replace(/^\/+/, '')}`);
  if (globs.length === 0) return undefined;
  const range = await checkout.changeRange();
  const paths = await checkout.git.list(['diff', '--name-only', '--no-renames', '-z', range, '--', ...globs]);
  if (paths.length === 0) return undefined;
  return {
    error: failure('ProtectedPathChanged', `The work changes ${someOf(paths)}, which the plan protects.`),
    advice: `Put those paths back as they are in commit ${checkout.base}, and do the task without them.`,
  };
}

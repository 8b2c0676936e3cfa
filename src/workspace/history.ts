import { CHECKPOINT_TRAILER, TASK_TRAILER } from './commit-messages.ts';
import { literal } from './git.ts';
import { lentPaths } from './loans.ts';
import type { Project } from './worktree.ts';

/**
 * A task becomes one commit, unless its worker or its subtasks made commits: then that one is a merge, and they are kept.
 * They are not if one imitates a task's trailer, which would be a false mark, or holds a file on loan, such as `.env`.
 */
export async function hasHistoryToKeep(
  { repository, loans, rollout }: Project,
  head: string,
  onto: string,
): Promise<boolean> {
  const { marks } = rollout.state;
  const range = [head, `^${onto}`, '--'];
  const commits = await repository.git.list(['log', '-z', '--no-show-signature', '--format=%H%n%B', ...range]);
  const isForged = (commit: string): boolean =>
    commit.toLowerCase().includes(TASK_TRAILER.toLowerCase()) && !marks.has(commit.slice(0, commit.indexOf('\n')));
  if (commits.every((commit) => commit.includes(CHECKPOINT_TRAILER)) || commits.some(isForged)) return false;
  const stdin = [...range, ...lentPaths(loans).map(literal)].join('\n');
  return (
    lentPaths(loans).length === 0 || !(await repository.git.run(['rev-list', '--full-history', '--stdin'], { stdin }))
  );
}

import { CHECKPOINT_TRAILER } from '../workspace/commit-messages.ts';
import type { TaskWorktree } from '../workspace/worktree/task-worktree.ts';
import { readChange } from './change.ts';
import { findStrayFiles } from './checks/stray-files.ts';
import { isOnlySubplanWork, type OpenTask } from './task.ts';

/**
 * Squashes a worker's commits if one of them has a stray file that the finished work lacks. A secret that was committed and
 * then deleted would otherwise land in the history. If myco made all the commits, the merge queue squashes them anyway.
 */
export async function squashStrayHistory(task: OpenTask<TaskWorktree>): Promise<void> {
  const { checkout, spec } = task;
  const { git, base } = checkout;
  const notByMyco = ['--invert-grep', `--grep=^${CHECKPOINT_TRAILER}: `];
  if (isOnlySubplanWork(task) || checkout.hasOnlyCheckpoint) return;
  if (!(await git.run(['rev-list', '--max-count=1', ...notByMyco, `${base}..HEAD`]))) return;

  const from = await checkout.startOfOwnWork(git, 'HEAD');
  const straysBetween = async (before: string, after: string): Promise<string[]> =>
    findStrayFiles(await readChange(git, before, after), spec.files, spec.statedFiles).map(
      ({ path, problem }) => `${path} ${problem}`,
    );
  const commits = await git.lines(['rev-list', '--parents', `${from}..HEAD`]);
  if (commits.length < 2) return;
  const kept = new Set(await straysBetween(from, 'HEAD'));
  for (const [commit = '', ...parents] of commits.map((line) => line.split(' '))) {
    // A merge is compared with its last parent, so that the work of other tasks is left out.
    const strays = await straysBetween(parents.at(-1) ?? from, commit);
    if (strays.some((stray) => !kept.has(stray))) return checkout.squashOnto(from);
  }
}

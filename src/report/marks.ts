import { CHECKPOINT_TRAILER, SESSION_TRAILER, TASK_TRAILER } from '../workspace/commit-messages.ts';
import type { ReadOnlyGit } from '../git/read-only-git.ts';

/** The commit that marks a task as merged. */
export interface Mark {
  commit: string;
  task: string;
  session: string;
}

interface Logged extends Mark {
  firstParent: string;
  checkpoint: string;
}

const TRAILERS = [TASK_TRAILER, SESSION_TRAILER, CHECKPOINT_TRAILER];
const FORMAT = ['%H', '%P', ...TRAILERS.map((key) => `%(trailers:key=${key},valueonly,unfold,separator=%x2C)`)];

/** The innermost mark that brought `commit` in: the commit itself, or the first marked merge that has it on its side. */
export async function markOver(git: ReadOnlyGit, commit: string): Promise<Mark | undefined> {
  const [own] = await log(git, ['-1', commit]);
  if (own && isMark(own)) return own;
  const descendants = await log(git, ['--ancestry-path', '--topo-order', '--reverse', `${commit}..HEAD`]);
  const holders = new Set([commit, ...descendants.map((descendant) => descendant.commit)]);
  // The first parent of a mark is the integration branch. What that already held is not the task's.
  return descendants.find((descendant) => isMark(descendant) && !holders.has(descendant.firstParent));
}

/** Whether myco made `commit` in a worktree, of what a worker had left there. */
export async function isCheckpoint(git: ReadOnlyGit, commit: string): Promise<boolean> {
  return (await log(git, ['-1', commit])).some(({ checkpoint }) => checkpoint !== '');
}

function isMark({ task, session }: Logged): boolean {
  return task !== '' && session !== '';
}

async function log(git: ReadOnlyGit, range: string[]): Promise<Logged[]> {
  const output = await git.run(['log', '-z', '--no-show-signature', `--format=${FORMAT.join('%n')}`, ...range, '--']);
  return output
    .split('\0')
    .filter(Boolean)
    .map((entry) => {
      const [commit = '', parents = '', task = '', session = '', checkpoint = ''] = entry.split('\n');
      return { commit, firstParent: parents.split(' ', 1).join(), task, session, checkpoint };
    });
}

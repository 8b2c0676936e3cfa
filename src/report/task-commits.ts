import { CHECKPOINT_TRAILER, SESSION_TRAILER, TASK_TRAILER } from '../workspace/commit-messages.ts';
import type { Git } from '../git/git.ts';

/** A commit, with the values of its task and session trailers. */
export interface Trailers {
  commit: string;
  task: string;
  session: string;
}

interface LogEntry extends Trailers {
  firstParent: string;
  checkpoint: string;
}

const TRAILERS = [TASK_TRAILER, SESSION_TRAILER, CHECKPOINT_TRAILER];
const FORMAT = ['%H', '%P', ...TRAILERS.map((key) => `%(trailers:key=${key},valueonly,unfold,separator=%x2C)`)];

/** The innermost task commit that brought `commit` in: `commit` itself, or the earliest task commit that merges a branch with it. */
export async function findTaskCommit(git: Git, commit: string): Promise<Trailers | undefined> {
  const [own] = await log(git, ['-1', commit]);
  if (own && isTaskCommit(own)) return own;
  const descendants = await log(git, ['--ancestry-path', '--topo-order', '--reverse', `${commit}..HEAD`]);
  const holders = new Set([commit, ...descendants.map((descendant) => descendant.commit)]);
  // A task commit's first parent is the integration branch, so whatever that parent already had is not the task's work.
  return descendants.find((descendant) => isTaskCommit(descendant) && !holders.has(descendant.firstParent));
}

/** Whether myco made `commit` from a worker's uncommitted changes. */
export async function isCheckpoint(git: Git, commit: string): Promise<boolean> {
  return (await log(git, ['-1', commit])).some(({ checkpoint }) => checkpoint !== '');
}

function isTaskCommit({ task, session }: LogEntry): boolean {
  return task !== '' && session !== '';
}

async function log(git: Git, range: string[]): Promise<LogEntry[]> {
  const output = await git.run(['log', '-z', '--no-show-signature', `--format=${FORMAT.join('%n')}`, ...range, '--']);
  return output
    .split('\0')
    .filter(Boolean)
    .map((entry) => {
      const [commit = '', parents = '', task = '', session = '', checkpoint = ''] = entry.split('\n');
      return { commit, firstParent: parents.split(' ', 1).join(), task, session, checkpoint };
    });
}

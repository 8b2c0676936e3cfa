import type { Git } from '../../git/git.ts';
import { KEY_TRAILER, SESSION_TRAILER, TASK_TRAILER } from '../../workspace/commit-messages.ts';

/** How far back the history is searched, since reading every message of a very long history would hold up each start. */
const MOST_COMMITS = 100_000;
const LOG = ['log', '-z', '--no-show-signature', '--format=%H%n%B'];
const REVERTS = 'This reverts commit';
const REVERTED_COMMIT = new RegExp(`^\\s*${REVERTS} ([0-9a-f]{7,64})`, 'gm');

/** A commit whose trailers say that it is the work of a task. */
export interface TaskCommit {
  commit: string;
  /** The task's path below the root, such as `api/routes`. */
  task: string;
  session: string;
  /** Absent from the commits of older versions. */
  key?: string;
}

interface LogEntry {
  commit: string;
  message: string;
}

/** The task commits in the history of `head` that have not been reverted, the newest first. */
export async function readTaskCommits(git: Git, head: string): Promise<TaskCommit[]> {
  const recent = await git.run(['rev-list', '--topo-order', `--max-count=${MOST_COMMITS}`, head, '--']);
  const filter = ['--fixed-strings', `--grep=${TASK_TRAILER}:`, `--grep=${REVERTS}`];
  const logged = parseLog(await git.run([...LOG, ...filter, '--no-walk=unsorted', '--stdin'], { stdin: recent }));
  // Drop the commits older than the oldest task commit, since they cannot have reverted a task commit.
  const relevant = logged.slice(0, logged.findLastIndex((each) => tasksIn(each).length > 0) + 1);

  const unreverted: TaskCommit[] = [];
  const revertedCommits = new Set<string>();
  // A rebase changes a commit's id but not the id that its revert's message quotes, so reverted tasks are matched by their trailers.
  const revertedTasks = new Set<string>();
  const nameOf = ({ session, task }: TaskCommit): string => `${session} ${task}`;
  for (const each of relevant) {
    if (revertedCommits.has(each.commit)) continue;
    unreverted.push(...tasksIn(each).filter((task) => !revertedTasks.has(nameOf(task))));
    for (const undone of await readRevertedBy(each, git)) {
      revertedCommits.add(undone.commit);
      for (const task of tasksIn(undone)) revertedTasks.add(nameOf(task));
    }
  }
  return unreverted;
}

/** The commits that a revert commit undoes. The revert of a merge also undoes the commits that the merge brought in. */
async function readRevertedBy({ message }: LogEntry, git: Git): Promise<LogEntry[]> {
  const reverted: LogEntry[] = [];
  for (const [, commit = ''] of message.matchAll(REVERTED_COMMIT))
    reverted.push(...parseLog((await git.query([...LOG, `${commit}^..${commit}`, '--'])) ?? ''));
  return reverted;
}

function parseLog(output: string): LogEntry[] {
  return output
    .split('\0')
    .filter(Boolean)
    .map((entry) => ({ commit: entry.slice(0, entry.indexOf('\n')), message: entry.slice(entry.indexOf('\n') + 1) }));
}

/** The tasks that a commit's trailers name. The whole message is searched, since a squashed commit has several tasks' trailers in its body. */
function tasksIn({ commit, message }: LogEntry): TaskCommit[] {
  return message.split(new RegExp(`^(?= *${TASK_TRAILER}: )`, 'm')).flatMap((part) => {
    const [task, session, key] = [TASK_TRAILER, SESSION_TRAILER, KEY_TRAILER].map(
      (trailer) => new RegExp(`^ *${trailer}: (\\S+)`, 'm').exec(part)?.[1],
    );
    return task && session ? [{ commit, task, session, key }] : [];
  });
}

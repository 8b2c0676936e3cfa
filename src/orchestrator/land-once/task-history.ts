import { posix } from 'node:path';
import type { TaskCommit } from './task-commits.ts';
import { partsOf } from './task-key.ts';

/** In order of precedence, for a task that matches several commits. */
export const VERDICTS = ['landed', 'doubtful', 'new'] as const;

/** A commit with the same plan path, id and title as a task, and whether it shows that the task has landed. */
export interface Match {
  commit: TaskCommit;
  verdict: (typeof VERDICTS)[number];
}

/** Which tasks git's history shows to have landed. */
export class TaskHistory {
  readonly #byName = new Map<string, TaskCommit[]>();
  readonly #byRun = new Map<string, TaskCommit[]>();

  constructor(commits: TaskCommit[]) {
    for (const commit of commits) {
      if (commit.key) append(this.#byName, partsOf(commit.key).name, commit);
      append(this.#byRun, runOf(commit), commit);
    }
  }

  /**
   * Finds the commit that matches a task's `key`, and judges whether the task has landed. `ids` lists every task of the
   * plan. A `doubtful` task is skipped, which is easier to fix than a task that lands twice.
   */
  matchOf(key: string, after: string[], ids: ReadonlySet<string>): Match | undefined {
    const { name, command, text } = partsOf(key);
    const matches = (this.#byName.get(name) ?? []).map((commit): Match => {
      const landed = partsOf(commit.key ?? '');
      const isEdited = landed.text !== text;
      const isRewritten = this.#isOnlySurvivor(commit, ids);
      // A closing task such as "Update the changelog" is new work once the tasks before it have been replaced.
      const isNew = landed.command !== command || (isRewritten && (isEdited || after.length > 0));
      return { commit, verdict: isNew ? 'new' : isEdited || isRewritten ? 'doubtful' : 'landed' };
    });
    return VERDICTS.map((wanted) => matches.find(({ verdict }) => verdict === wanted)).find(Boolean);
  }

  /** Whether other tasks landed in the same run as `commit`, and none of them is still in the plan. */
  #isOnlySurvivor(commit: TaskCommit, ids: ReadonlySet<string>): boolean {
    const run = this.#byRun.get(runOf(commit)) ?? [];
    return run.length > 1 && !run.some((other) => other !== commit && ids.has(posix.basename(other.task)));
  }
}

/** A key that the commits of one plan in one session share. */
function runOf({ session, task }: TaskCommit): string {
  return `${session} ${posix.dirname(task)}`;
}

function append(lists: Map<string, TaskCommit[]>, key: string, commit: TaskCommit): void {
  const list = lists.get(key) ?? [];
  list.push(commit);
  lists.set(key, list);
}

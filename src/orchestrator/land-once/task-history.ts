import { posix } from 'node:path';
import type { TaskCommit } from './task-commits.ts';
import { partsOf } from './task-key.ts';

/** The best first. */
const VERDICTS = ['landed', 'doubtful', 'new'] as const;

/** What a commit with a task's path, id and title says of that task. */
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

  /** `ids` are all those of the task's plan. A skipped task is easier to put right than one that lands twice, so doubt skips. */
  matchOf(key: string, after: string[], ids: ReadonlySet<string>): Match | undefined {
    const { name, command, text } = partsOf(key);
    const matches = (this.#byName.get(name) ?? []).map((commit): Match => {
      const landed = partsOf(commit.key ?? '');
      const isEdited = landed.text !== text;
      const isRewritten = this.#isLastOfItsRun(commit, ids);
      // A closing task such as "Update the changelog" is new work once the tasks before it are others.
      const isNew = landed.command !== command || (isRewritten && (isEdited || after.length > 0));
      return { commit, verdict: isNew ? 'new' : isEdited || isRewritten ? 'doubtful' : 'landed' };
    });
    return VERDICTS.map((wanted) => matches.find(({ verdict }) => verdict === wanted)).find(Boolean);
  }

  /** Whether other tasks landed with it, of which none is left in the plan. */
  #isLastOfItsRun(commit: TaskCommit, ids: ReadonlySet<string>): boolean {
    const run = this.#byRun.get(runOf(commit)) ?? [];
    return run.length > 1 && !run.some((other) => other !== commit && ids.has(posix.basename(other.task)));
  }
}

/** The same for the commits of one plan in one session. */
function runOf({ session, task }: TaskCommit): string {
  return `${session} ${posix.dirname(task)}`;
}

function append(lists: Map<string, TaskCommit[]>, key: string, commit: TaskCommit): void {
  const list = lists.get(key) ?? [];
  list.push(commit);
  lists.set(key, list);
}

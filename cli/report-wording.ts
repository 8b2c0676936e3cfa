import type { Report } from '../src/index.ts';
import type { CheckReport, TaskReport } from '../src/internal.ts';

/* What the report says in the same words on a terminal and on a page. */

export type Outcome = TaskReport['status'] | 'running' | 'stopped';

export const STAGES: Record<CheckReport['stage'], string> = {
  base: 'on the base',
  task: 'on its own work',
  merged: 'on the merged result',
  landing: 'before landing',
};

/** The tasks that the session set out to do, each followed by its subtasks. */
export function selectedTasks<Task extends { selected: boolean; subtasks: Task[] }>(tasks: Task[]): Task[] {
  return tasks.filter((task) => task.selected).flatMap((task) => [task, ...selectedTasks(task.subtasks)]);
}

export function outcomeOf({ status, seconds }: TaskReport, session: Report['status']): Outcome {
  if (status !== 'pending' || seconds === null) return status;
  return session === 'live' ? 'running' : 'stopped';
}

export function changesOf({ diffstat, seconds }: TaskReport): string {
  if (!diffstat) return seconds === null ? '' : 'unknown';
  const { files, insertions, deletions } = diffstat;
  return files === 0 ? 'none' : `${plural(files, 'file')} +${insertions} -${deletions}`;
}

/** Why "done" may mean less than it seems to. */
export function caveatsOf({ empty, gated, seconds }: TaskReport): string[] {
  return [...(empty ? ['changed nothing'] : []), ...(gated || seconds === null ? [] : ['no gate'])];
}

export function plural(number: number, noun: string): string {
  return `${number} ${noun}${number === 1 ? '' : 's'}`;
}

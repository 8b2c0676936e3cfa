/* Wording that the terminal output and the HTML report share. */
import type { Report } from '../src/index.ts';
import type { CheckReport, TaskReport } from '../src/internal.ts';

export type TaskOutcome = TaskReport['status'] | 'running' | 'stopped';

export const STAGE_LABELS: Record<CheckReport['stage'], string> = {
  base: 'on the base',
  task: 'on its own work',
  merged: 'on the merged result',
  landing: 'before landing',
  'fail-first': 'without its code',
  accept: 'on the merged whole',
};

/** The tasks that the session set out to do, each followed by its subtasks. */
export function selectedTasks<Task extends { selected: boolean; subtasks: Task[] }>(tasks: Task[]): Task[] {
  return tasks.filter((task) => task.selected).flatMap((task) => [task, ...selectedTasks(task.subtasks)]);
}

export function taskOutcome({ status, seconds }: TaskReport, session: Report['status']): TaskOutcome {
  if (status !== 'pending' || seconds === null) return status;
  return session === 'live' ? 'running' : 'stopped';
}

export function describeChanges({ diffstat, seconds }: TaskReport): string {
  if (!diffstat) return seconds === null ? '' : 'unknown';
  const { files, insertions, deletions } = diffstat;
  return files === 0 ? 'none' : `${plural(files, 'file')} +${insertions} -${deletions}`;
}

/** Notes that weaken a task's "done": the task changed nothing, or had no gate. */
export function taskCaveats({ empty, gated, seconds }: TaskReport): string[] {
  return [...(empty ? ['changed nothing'] : []), ...(gated || seconds === null ? [] : ['no gate'])];
}

export function deliveredTo(agents: string[]): string {
  return `Delivered to ${agents.length > 5 ? `${agents.length} agents` : agents.join(', ')}.`;
}

export function plural(number: number, noun: string): string {
  return `${number} ${noun}${number === 1 ? '' : 's'}`;
}

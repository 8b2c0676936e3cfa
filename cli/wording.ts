/* Wording that the terminal output and the HTML report share. */
import type { AgentView, ErrorInfo, Evidence, Report, TaskView } from '../src/index.ts';
import { plural, type CheckReport, type TaskReport } from '../src/internal.ts';

export type TaskOutcome = TaskReport['status'] | 'flagged' | 'running' | 'stopped';

export const STAGE_LABELS: Record<CheckReport['stage'], string> = {
  ahead: 'for a later task',
  base: 'on the base',
  task: 'on its own work',
  merged: 'on the merged result',
  landing: 'before landing',
  'fail-first': 'without its code',
  accept: 'on the merged whole',
};

export const EVIDENCE_LABELS: Record<Evidence['outcome'], string> = {
  passed: 'passed',
  failed: 'failed',
  flagged: 'flagged',
  skipped: 'not checked',
};

/** Follows "sent" for work that a challenge returns to its worker. */
export const SENT_BACK_FREE = 'back, using no attempt';

/** A command's result in a word. At `fail-first` the gate is meant to fail, so it is "red" or "green", not "failed" or "passed". */
export function commandResult({ stage, passed }: Pick<CheckReport, 'stage' | 'passed'>): string {
  if (stage === 'fail-first') return passed ? 'green' : 'red';
  return passed ? 'passed' : 'failed';
}

/** The tasks that the session set out to do, each followed by its subtasks. */
export function selectedTasks<Task extends { selected: boolean; subtasks: Task[] }>(tasks: Task[]): Task[] {
  return tasks.filter((task) => task.selected).flatMap((task) => [task, ...selectedTasks(task.subtasks)]);
}

/** A task's status, but `flagged` for one that is done and that a person should read. */
export function statusOrFlag({ status, evidence }: Pick<TaskView, 'status' | 'evidence'>): TaskOutcome {
  return status === 'done' && evidence.some(({ outcome }) => outcome === 'flagged') ? 'flagged' : status;
}

/** The sentence that follows "4 of 4 tasks done." Empty if nothing is flagged. */
export function countFlagged({ attention }: Pick<Report, 'attention'>): string {
  const flagged = new Set(attention.filter(({ kind }) => kind === 'flagged').map(({ task }) => task));
  const isWholeFlagged = flagged.delete(null);
  if (flagged.size === 0) return isWholeFlagged ? 'The plan as a whole is flagged.' : '';
  const verb = flagged.size === 1 ? 'is' : 'are';
  return `${plural(flagged.size, 'task')} ${verb} flagged${isWholeFlagged ? ', and so is the plan as a whole' : ''}.`;
}

export function taskOutcome(task: TaskReport, session: Report['status']): TaskOutcome {
  if (task.status !== 'pending' || task.seconds === null) return statusOrFlag(task);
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

/** Whether an agent is a reviewer that sent work back. It does so by reporting `failed`, though nothing has failed. */
export function hasObjected({ role, error }: Pick<AgentView, 'role' | 'error'>): boolean {
  return role === 'reviewer' && error?.code === 'WorkerGaveUp';
}

export function deliveredTo(agents: string[]): string {
  return `Delivered to ${agents.length > 5 ? `${agents.length} agents` : agents.join(', ')}.`;
}

/** Adapts an error's hint to a chat, which the next message resumes. Only a spent budget still needs `myco resume`. */
export function hintForStoppedChat({ code, hint }: ErrorInfo): string {
  if (code === 'BudgetExhausted') return hint;
  return `${hint.replace(/(Then )?`myco resume.*/, '')}Your next message goes on from here.`;
}

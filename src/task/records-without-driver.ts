/* Every task record that no driver writes: the task has ended, has not been resumed yet, or ran on another machine of a fleet. */
import type { Address } from '../core/address.ts';
import type { ErrorInfo } from '../core/errors.ts';
import type { Evidence } from '../core/evidence.ts';
import type { TaskFacts } from '../rollout/plan-facts.ts';
import type { Rollout } from '../rollout/rollout.ts';
import { TaskRecorder, type TaskLog, type TaskRecordFields } from './records.ts';
import type { TaskEnding } from './task.ts';

/** Fails a task that was accepted with `verify: none`, once it is clear that no other task will make its work pass. */
export async function failHeldTask(
  { address, started, ending }: TaskFacts,
  cause: ErrorInfo,
  rollout: Rollout,
): Promise<void> {
  const message = `It has \`verify: none\`, but no task has made its work pass, so that cannot land. ${cause.message}`;
  const error = { ...cause, message, hint: 'Have a task that is `after` it make the gate pass.' };
  const branch = started?.branch ?? undefined;
  new TaskRecorder(rollout, address).ended({ status: 'failed', summary: ending?.summary, branch, error });
  await rollout.synced();
}

/** Ends a resumed task that is cancelled before it has a driver again. Nothing has saved its work, so its worktree is kept. */
export function endTaskBeforeResume(
  { address, started, ending }: TaskFacts,
  outcome: TaskEnding,
  rollout: Rollout,
): void {
  if (!ending)
    new TaskRecorder(rollout, address).ended({ ...outcome, folder: started?.branch ? started.folder : undefined });
}

/** Opens an ended task again, because the user has asked for that. Its next driver starts from this record. */
export function recordUserRetry(task: Address, retry: TaskRecordFields<'task.retried'>, log: TaskLog): void {
  new TaskRecorder(log, task).retried(retry);
}

/** Adds the result of a check that ran after the task had merged. */
export function recordEvidenceAfterMerge(task: Address, evidence: Evidence, log: TaskLog): void {
  new TaskRecorder(log, task).found(evidence);
}

/** Records that another machine has taken over the task. */
export function recordRemoteMove(task: Address, move: TaskRecordFields<'task.moved'>, log: TaskLog): void {
  new TaskRecorder(log, task).moved(move);
}

/** Records that the merge queue has taken `commit` as held work, after the task's driver submitted it from another session. */
export function recordRemoteHeldWork(task: Address, commit: string, log: TaskLog): void {
  new TaskRecorder(log, task).held(commit);
}

/** Ends a task of a fleet whose own session did not: it merged later, was cancelled or skipped, got no answer, or never ran. */
export function endRemoteTask(task: Address, ending: TaskEnding, log: TaskLog): void {
  new TaskRecorder(log, task).ended(ending);
}

import { stripVTControlCharacters } from 'node:util';
import { startOf } from '../core/cuts.ts';
import { paragraphs } from '../core/text.ts';
import type { TaskRef } from './workspace.ts';

const LONGEST_BODY = 4000;

export const TASK_TRAILER = 'Myco-Task';
export const SESSION_TRAILER = 'Myco-Session';
/** Starts with `TASK_TRAILER`, so the checks against a forged task trailer cover this trailer too. */
export const KEY_TRAILER = 'Myco-Task-Key';
/** The trailer of the commits that myco makes inside a worktree, which tells them from the worker's own. */
export const CHECKPOINT_TRAILER = 'Myco-Checkpoint';

/** The message of a task commit. A nested task is named by its path, such as `api/tests`. */
export function taskMessage(task: TaskRef, summary: string, session: string): string {
  const key = task.key ? `\n${KEY_TRAILER}: ${task.key}` : '';
  const trailers = `${TASK_TRAILER}: ${task.address.slice(1)}\n${SESSION_TRAILER}: ${session}${key}\n`;
  return paragraphs(sanitize(task.title), startOf(sanitize(summary), LONGEST_BODY), trailers);
}

export function checkpointMessage(task: TaskRef): string {
  return paragraphs(sanitize(task.title), `${CHECKPOINT_TRAILER}: ${task.id}\n`);
}

/** Sanitizes a model's text, so that it cannot forge one of myco's trailers or hide the trailers behind a `---` line. */
function sanitize(text: string): string {
  const plain = stripVTControlCharacters(text).replace(/[^\P{Cc}\n\t]/gu, '');
  return plain
    .replace(/(myco)-(task|session|checkpoint)/gi, '$1 $2')
    .trim()
    .replace(/^(?=---|# -+ >8)/gm, ' ');
}

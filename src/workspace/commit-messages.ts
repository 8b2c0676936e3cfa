import { stripVTControlCharacters } from 'node:util';
import { paragraphs } from '../core/text.ts';
import type { TaskRef } from './workspace.ts';

const LONGEST_BODY = 4000;

export const TASK_TRAILER = 'Myco-Task';
export const SESSION_TRAILER = 'Myco-Session';
/** Its name starts with the task trailer's, so the checks against a forged one of those cover it too. */
export const KEY_TRAILER = 'Myco-Task-Key';
/** On the commits that myco makes inside a worktree, to tell them from the worker's own. */
export const CHECKPOINT_TRAILER = 'Myco-Checkpoint';

/** For the one commit that marks a task as merged. A task below another is named by its path, as `api/tests`. */
export function taskMessage(job: TaskRef, summary: string, session: string): string {
  const key = job.key ? `\n${KEY_TRAILER}: ${job.key}` : '';
  return message(
    inert(job.title),
    inert(summary).slice(0, LONGEST_BODY),
    `${TASK_TRAILER}: ${job.address.slice(1)}\n${SESSION_TRAILER}: ${session}${key}`,
  );
}

export function checkpointMessage(job: TaskRef): string {
  return message(inert(job.title), `${CHECKPOINT_TRAILER}: ${job.id}`);
}

/** A model's words must not pass for one of myco's trailers, nor hide them behind a `---` line. */
function inert(words: string): string {
  const plain = stripVTControlCharacters(words).replace(/[^\P{Cc}\n\t]/gu, '');
  return plain
    .replace(/(myco)-(task|session|checkpoint)/gi, '$1 $2')
    .trim()
    .replace(/^(?=---|# -+ >8)/gm, ' ');
}

function message(...texts: string[]): string {
  return `${paragraphs(...texts)}\n`;
}

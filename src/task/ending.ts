/* The ways in which a task ends without being done, and how an ending reads as the outcome of the task's agent. */

import { parentOf, ROOT, type Address } from '../core/address.ts';
import { failure, MycoError, type ErrorInfo } from '../core/errors.ts';
import { endedBy, type Outcome } from '../core/outcome.ts';
import { shellWord } from '../core/shell-word.ts';
import { paragraphs } from '../core/text.ts';
import { pathOn } from '../hosts/host.ts';
import type { TaskFacts } from '../rollout/plan-facts.ts';
import type { SessionState } from '../rollout/state.ts';
import type { LiveAgent } from '../supervisor/registry.ts';
import { questionError } from '../tools/report.ts';
import type { SavedWork } from '../workspace/workspace.ts';
import type { TaskEnding } from './task.ts';

export const REMOVED_ENDING: TaskEnding = {
  status: 'cancelled',
  error: failure('Cancelled', 'It was taken out of the plan.'),
};

export function failedEnding(reason: unknown, saved: SavedWork, task: TaskFacts, state: SessionState): TaskEnding {
  const { status, error } = endedBy(MycoError.from(reason).toJSON());
  const next = status === 'failed' && howToGoOn(task.address, error, saved, state);
  const kept = saved.folder && `Its files are kept in ${pathOn(task.started?.host, saved.folder)}.`;
  return { status, error: { ...error, hint: [error.hint, next, kept].filter(Boolean).join(' ') }, ...saved };
}

/** The ending of a task whose question has had no answer. */
export function unansweredEnding(question: string, saved: SavedWork, task: TaskFacts, state: SessionState): TaskEnding {
  return failedEnding(MycoError.fromJSON(questionError(question)), saved, task, state);
}

/** The user's next step for a failed task. The command names the task, since without a name it retries all that have failed. */
function howToGoOn(
  task: Address,
  { code, hint }: ErrorInfo,
  saved: SavedWork,
  state: SessionState,
): string | undefined {
  const isPlanFromFile = (owner: Address | null): boolean => Boolean(state.plans.get(owner ?? '')?.started.file);
  // A spawned child gets no hint for the user, since its parent handles its failure.
  if (!isPlanFromFile(parentOf(task)) || hint.includes('myco retry')) return undefined;
  // Only a session that was started on a plan can be retried.
  if (!isPlanFromFile(ROOT)) return 'Then run the plan again.';
  const command = `myco retry ${shellWord(task.slice(1))}`;
  if (code === 'NeedsAnswer') return `Give it with \`${command} -p ANSWER\`.`;
  return `\`${command}\` tries it again${saved.branch ? ', from the work that it left' : ''}.`;
}

/** The ending of a task that was cancelled before it started: `cancelled`, or `pending` if its whole plan was cancelled. */
export function withdrawnEnding({ parent }: LiveAgent, reason: unknown): TaskEnding {
  if (parent?.assignment?.signal.aborted) return { status: 'pending' };
  return { status: 'cancelled', error: MycoError.from(reason).toJSON() };
}

/** The ending of a task that waited, directly or not, for the task `id`, which ended with `status`. */
export function skippedEnding(id: string, status: TaskEnding['status']): TaskEnding {
  const how = status === 'failed' ? 'failed' : 'was cancelled';
  return { status: 'skipped', error: failure('DependencyFailed', `It waits for ${id}, which ${how}.`) };
}

/** Turns a task's ending into its agent's outcome. The agent is `done` only if the work was accepted, whatever the worker reported. */
export function agentOutcome(ending: TaskEnding, flags: string[] = []): Outcome {
  const { status, summary = '', commit, error, branch, postponed } = ending;
  if (status === 'done') {
    const notes = [commit && `Merged as ${commit.slice(0, 7)}.`, ...flags.map((flag) => `Flagged: ${flag}`)];
    return { status, summary: paragraphs(summary, ...notes), reported: true };
  }
  const cause =
    error ?? failure('Cancelled', postponed ? 'It waits until the work before it passes.' : 'It was never started.');
  const message = branch ? `${cause.message} Its work is on ${branch}.` : cause.message;
  return { status: status === 'failed' ? status : 'cancelled', error: { ...cause, message } };
}

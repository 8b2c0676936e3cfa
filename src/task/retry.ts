/* Starting a task again: who tries next, what is kept, and what the new worker is told. */

import { MycoError, type ErrorCode, type ErrorInfo } from '../core/errors.ts';
import { paragraphs, shortened, someOf } from '../core/text.ts';
import { putNotice } from '../mailbox/mailboxes.ts';
import type { TaskFacts } from '../rollout/plan-facts.ts';
import type { TaskSpec } from '../rollout/plan-records.ts';
import type { EntryOf } from '../rollout/records.ts';
import { hasWorker } from '../supervisor/registry.ts';
import { taskText } from './prompt.ts';
import { hasWorktree, type LiveTask, type OpenTask } from './task.ts';

const LONGEST_QUOTE = 2000;
const RESTATED = 'This is your task as the plan has it now. If the user has edited it, it replaces the earlier text.';

/** Failures that another model would meet too. */
const BEYOND_ANY_MODEL: ErrorCode[] = [
  'Cancelled',
  'BudgetExhausted',
  'HostUnavailable',
  'GitFailed',
  'RolloutUnwritable',
  'Internal',
];

export type Retry = Omit<EntryOf<'task.retried'>, 'type' | 'task' | 'earlier'>;

/** Failures that are no fault of the work so far, so the next model keeps that work and continues it. */
const USAGE_LIMIT_ERRORS: ErrorCode[] = ['RateLimited', 'CreditExhausted'];

/** The next model of the task's `escalate`, if it has one left. */
export function successorOf({ spec, facts }: LiveTask): NonNullable<TaskSpec['escalate']>[number] | undefined {
  return spec.escalate?.[facts.retries.filter(({ cause }) => cause === 'escalate').length];
}

/** The retry by the task's successor, if it has one and the failure is the worker's. */
export function escalationAfter(thrown: unknown, task: LiveTask): Retry | undefined {
  const { agent, facts } = task;
  const error = MycoError.from(thrown).toJSON();
  const next = successorOf(task);
  if (!next || !hasWorker(agent) || !facts.hasPrompt || BEYOND_ANY_MODEL.includes(error.code)) return undefined;
  const keepsWork = USAGE_LIMIT_ERRORS.includes(error.code) || undefined;
  return { cause: 'escalate', ...next, account: accountOf(facts, error), keepsWork };
}

/** A short account of a failed try. The transcript is not passed on, since a strong model does worse when it continues a weak one's. */
export function accountOf({ attempts, reports: { first, lastWords } }: Readonly<TaskFacts>, error: ErrorInfo): string {
  const quote = (label: string, words: string | undefined): string | false =>
    words !== undefined && !error.message.includes(words) && `${label}: ${shortened(words, LONGEST_QUOTE)}`;
  return paragraphs(
    `This task has been tried before, and failed${attempts > 1 ? ` after ${attempts} attempts` : ''}. ${shortened(error.message, LONGEST_QUOTE)}`,
    error.output && `<output>\n${shortened(error.output.trimEnd(), LONGEST_QUOTE)}\n</output>`,
    first !== lastWords && quote('That worker reported', first),
    quote('Its last words were', lastWords),
  );
}

/** The commit with the task's latest saved work: from this try if it saved any, or else from an earlier try. */
export function earlierWorkOf({ savedCommit, started, retries }: Readonly<TaskFacts>): string | undefined {
  return savedCommit && savedCommit !== started?.base ? savedCommit : retries.at(-1)?.earlier;
}

/** Gives a task that has been started again its model and its earlier work, and tells its worker. Safe to repeat until the work begins. */
export async function takeUpRetry(task: OpenTask): Promise<void> {
  const { spec, agent, facts, deps } = task;
  const retry = facts.retries.at(-1);
  if (!retry || !hasWorker(agent) || facts.phase !== 'setup') return;
  const { account, earlier, keepsWork, keepsTranscript } = retry;
  const { model, steering } = deps.rollout.state.agent(agent.address);
  if (model && model !== agent.model?.name) deps.supervisor.update(agent, { model: await deps.modelNamed(model) });
  const conflicts = earlier && hasWorktree(task) ? await task.checkout.bringIn(earlier, keepsWork) : undefined;

  const steers = keepsTranscript ? [] : steering.filter(({ read }) => read);
  const words = paragraphs(
    account,
    conflicts && keepsWork && 'The work so far is in your folder, uncommitted, on top of all that has merged since.',
    conflicts && conflicts.length > 0 && `It conflicts with that in ${someOf(conflicts)}: resolve this first.`,
    conflicts &&
      !keepsWork &&
      `You start afresh. To see the earlier work, which may mislead: git diff HEAD...${earlier}`,
    // Restate the task even if it is unchanged, since a fleet worker has no record of whether the user edited it.
    facts.hasPrompt && paragraphs(RESTATED, taskText(spec)),
    ...steers.map(({ text }) => `The user has said of this task: ${text}`),
  );
  if (words) await putNotice(deps.rollout, agent.address, words);
}

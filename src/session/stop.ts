/*
 * Stopping a session. The rollout is sealed before anything is cancelled, so the cancellations are not recorded, and a resume
 * works the same after Ctrl-C, a pause and `kill -9`.
 */
import { isUnrepeatable } from '../context/roles.ts';
import { ROOT } from '../core/address.ts';
import { MycoError, type ErrorInfo } from '../core/errors.ts';
import { holdsUnlandedWork } from '../rollout/plan-facts.ts';
import type { Ending, Entry } from '../rollout/records.ts';
import type { SessionState } from '../rollout/state.ts';

export interface Stop {
  status: Exclude<Ending['status'], 'done'>;
  error: ErrorInfo;
}

/** The ways to stop a session. The first stop sets the session's status. */
export class StopController {
  readonly #controller = new AbortController();
  readonly signal = this.#controller.signal;
  stop: Stop | undefined;

  readonly halt = (reason: unknown): void => this.#abort('failed', MycoError.from(reason));
  readonly pause = (reason: MycoError): void => this.#abort('paused', reason);
  readonly cancel = (message: string): void => this.#abort('cancelled', new MycoError('Cancelled', message));

  #abort(status: Stop['status'], reason: MycoError): void {
    this.stop ??= { status, error: reason.toJSON() };
    this.#controller.abort();
  }
}

/** What is still recorded once a session is stopping: things that have happened, and that a resume could not find out. */
export function outlastsStop(entry: Entry, state: SessionState): boolean {
  switch (entry.type) {
    case 'tool.result':
      return isUnrepeatable(state.agent(entry.agent).calls.get(entry.callId)?.tool ?? '');
    case 'task.saved':
      return !entry.submitted;
    case 'task.ended':
      return entry.status === 'done';
    case 'plan.ended':
      return entry.landed;
    case 'reply':
    case 'summarised':
    case 'external.usage':
    case 'request.released':
    case 'pr.published':
    case 'pr.replied':
    case 'check':
    case 'notice':
    case 'session.ended':
      return true;
    default:
      return false;
  }
}

export function endingOfStop(session: string, state: SessionState, { status, error }: Stop): Ending {
  const plan = state.plans.get(ROOT);
  const tasks = plan?.started.tasks.filter((task) => task.state === 'open') ?? [];
  const done = tasks.filter(({ task }) => state.task(task).status === 'done').length;
  const branch = unlandedBranch(state);
  const where = branch ? ` What has merged so far is on ${branch}.` : '';
  const resume = `\`myco resume ${session}${error.code === 'BudgetExhausted' ? ' --budget USD' : ''}\``;
  const hint =
    status === 'cancelled' || error.code === 'BudgetExhausted'
      ? `${resume} goes on from here${status === 'paused' ? ', with USD as the new total' : ''}.`
      : `${error.hint && `${error.hint} Then `}${resume} goes on from here.`;
  return {
    status,
    text: plan ? `${done} of ${tasks.length} ${tasks.length === 1 ? 'task' : 'tasks'} done.${where}` : '',
    landed: hasLandedHere(state),
    branch,
    resumable: true,
    error: { ...error, hint },
  };
}

export function endingOfFailure(session: string, state: SessionState, error: unknown): Ending {
  return endingOfStop(session, state, { status: 'failed', error: MycoError.from(error).toJSON() });
}

/** Whether the work is in the user's checkout. A plan's `landed` alone cannot tell, since it is also set for a pull request. */
export function hasLandedHere({ plans, resolvedPlans }: SessionState): boolean {
  return Boolean(plans.get(ROOT)?.ending?.landed) && !resolvedPlans.get(ROOT)?.commission.pullRequest;
}

/** The integration branch of the session's plan, while it holds work that the user does not have. */
export function unlandedBranch({ plans }: SessionState): string | undefined {
  const plan = plans.get(ROOT);
  return (plan && holdsUnlandedWork(plan) && plan.started.branch) || undefined;
}

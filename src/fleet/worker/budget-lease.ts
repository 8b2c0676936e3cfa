import { setTimeout as sleep } from 'node:timers/promises';
import type { WorkflowHandle } from '@temporalio/client';
import { fallBackTo, isNotBug, MycoError } from '../../core/errors.ts';
import type { Session } from '../../session/session.ts';
import type { SharedBudget } from '../../limits/budget.ts';
import { MESSAGES, workflowIdOf } from '../names.ts';
import { grantSchema, type BudgetRequest } from '../protocol.ts';
import { withDeadline, type Temporal } from '../temporal.ts';

const [FIRST_POLL_MS, SLOWEST_POLL_MS] = [50, 2000];
/**
 * How long a task waits for more budget. Waiting for ever could deadlock: the money may be held by a task whose
 * fleet worker died, and whose retry needs the slot that the waiting task has.
 */
const GRANT_TIMEOUT_MS = 10 * 60_000;
/** A tolerance for comparing amounts: larger than floating-point error, and smaller than the price of a token. */
const EPSILON_USD = 1e-10;

/** The share of a run's budget that one attempt at a task holds. */
export class BudgetLease implements SharedBudget {
  limitUsd: number;
  readonly #workflow: WorkflowHandle;
  #lastRequest: BudgetRequest;
  #pendingGrant: Promise<void> | undefined;

  constructor(
    private readonly temporal: Temporal,
    run: string,
    holder: Pick<BudgetRequest, 'task' | 'epoch'>,
    /** What earlier attempts at the task have spent, which the run's budget has already counted. */
    private readonly earlierUsd: number,
    private readonly session: Pick<Session, 'stopped' | 'halt'>,
  ) {
    this.limitUsd = earlierUsd;
    this.#workflow = temporal.client.workflow.getHandle(workflowIdOf(run));
    this.#lastRequest = { ...holder, serial: 0, usd: 0, neededUsd: 0 };
  }

  askFor(committedUsd: number, neededUsd: number): Promise<void> | undefined {
    const usd = committedUsd - this.earlierUsd;
    const wasAnswered = Math.abs(usd - this.#lastRequest.usd) < EPSILON_USD && neededUsd <= this.#lastRequest.neededUsd;
    if (this.#pendingGrant || wasAnswered) return this.#pendingGrant;
    this.limitUsd = committedUsd;
    const request = this.#nextRequest(usd, neededUsd + EPSILON_USD);
    return (this.#pendingGrant = this.#awaitGrant(request).finally(() => (this.#pendingGrant = undefined)));
  }

  /** Returns the unspent grant when an attempt fails with no result. If this message is lost, the whole grant counts as spent. */
  async giveBack(chargedUsd: number): Promise<void> {
    if (this.#lastRequest.serial > 0)
      await this.#send(this.#nextRequest(chargedUsd - this.earlierUsd, 0)).catch(fallBackTo(undefined, isNotBug));
  }

  #nextRequest(usd: number, neededUsd: number): BudgetRequest {
    return (this.#lastRequest = { ...this.#lastRequest, serial: this.#lastRequest.serial + 1, usd, neededUsd });
  }

  async #awaitGrant(request: BudgetRequest): Promise<void> {
    const deadline = Date.now() + GRANT_TIMEOUT_MS;
    let isSent = false;
    let delayMs = FIRST_POLL_MS;
    while (Date.now() < deadline && !this.session.stopped.aborted) {
      // A failed send is tried again on the next pass of this loop, since Temporal may be down for a while.
      isSent ||= await this.#send(request).then(() => true, fallBackTo(false, isNotBug));
      const answer = await withDeadline(this.temporal, () =>
        this.#workflow.query(MESSAGES.grantOf, request.task),
      ).catch(fallBackTo(undefined, isNotBug));
      const grant = grantSchema.safeParse(answer).data;
      if (grant?.epoch === request.epoch && grant.serial === request.serial) {
        this.limitUsd = this.earlierUsd + grant.usd;
        return;
      }
      await sleep(delayMs, undefined, { ref: false });
      delayMs = Math.min(2 * delayMs, SLOWEST_POLL_MS);
    }
    const hint = 'Other tasks hold the rest, or Temporal is down.';
    const message = `${request.task} has waited ten minutes for a share of the budget.`;
    this.session.halt(new MycoError('FleetUnavailable', message, { hint }));
  }

  #send(request: BudgetRequest): Promise<void> {
    return withDeadline(this.temporal, () => this.#workflow.signal(MESSAGES.requestBudget, request));
  }
}

import { setTimeout as sleep } from 'node:timers/promises';
import { fallBackTo, isNotBug, MycoError } from '../../core/errors.ts';
import type { Session } from '../../session/session.ts';
import type { SharedBudget } from '../../limits/budget.ts';
import { MESSAGES, workflowIdOf } from '../names.ts';
import { grantSchema, type BudgetRequest } from '../protocol.ts';
import { inTime, type Temporal } from '../temporal.ts';

const [FIRST_POLL_MS, SLOWEST_POLL_MS] = [50, 2000];
/** What it waits for may be held by a task whose machine has died, and which waits in turn for this one's slot. */
const PATIENCE_MS = 10 * 60_000;
/** More than floats lose, and less than a token costs. */
const DUST_USD = 1e-10;

/** The share of a run's budget that one attempt at a task holds. */
export class BudgetLease implements SharedBudget {
  limitUsd: number;
  #last: BudgetRequest;
  #asking: Promise<void> | undefined;

  constructor(
    private readonly temporal: Temporal,
    private readonly run: string,
    holder: Pick<BudgetRequest, 'task' | 'epoch'>,
    /** What earlier attempts have charged, which the run has counted already. */
    private readonly earlierUsd: number,
    private readonly session: Pick<Session, 'stopped' | 'halt'>,
  ) {
    this.limitUsd = earlierUsd;
    this.#last = { ...holder, serial: 0, usd: 0, neededUsd: 0 };
  }

  askFor(committedUsd: number, neededUsd: number): Promise<void> | undefined {
    const usd = committedUsd - this.earlierUsd;
    const wasAnswered = Math.abs(usd - this.#last.usd) < DUST_USD && neededUsd <= this.#last.neededUsd;
    if (this.#asking || wasAnswered) return this.#asking;
    this.limitUsd = committedUsd;
    return (this.#asking = this.#awaitGrant(this.#nextAsk(usd, neededUsd + DUST_USD)).finally(
      () => (this.#asking = undefined),
    ));
  }

  /** For an attempt that can send no bill. If this is lost, all that it held counts as spent. */
  async giveBack(chargedUsd: number): Promise<void> {
    if (this.#last.serial > 0)
      await this.#send(this.#nextAsk(chargedUsd - this.earlierUsd, 0)).catch(fallBackTo(undefined, isNotBug));
  }

  #nextAsk(usd: number, neededUsd: number): BudgetRequest {
    return (this.#last = { ...this.#last, serial: this.#last.serial + 1, usd, neededUsd });
  }

  async #awaitGrant(ask: BudgetRequest): Promise<void> {
    const deadline = Date.now() + PATIENCE_MS;
    let isSent = false;
    for (
      let ms = FIRST_POLL_MS;
      Date.now() < deadline && !this.session.stopped.aborted;
      ms = Math.min(2 * ms, SLOWEST_POLL_MS)
    ) {
      // Temporal may be down for a while.
      isSent ||= await this.#send(ask).then(() => true, fallBackTo(false, isNotBug));
      const answer = await inTime(this.temporal, () => this.#workflow().query(MESSAGES.grantOf, ask.task)).catch(
        fallBackTo(undefined, isNotBug),
      );
      const grant = grantSchema.safeParse(answer).data;
      if (grant?.epoch === ask.epoch && grant.serial === ask.serial) {
        this.limitUsd = this.earlierUsd + grant.usd;
        return;
      }
      await sleep(ms, undefined, { ref: false });
    }
    const hint = 'Other tasks hold the rest, or Temporal is down.';
    this.session.halt(
      new MycoError('FleetUnavailable', `${ask.task} has waited ten minutes for a share of the budget.`, { hint }),
    );
  }

  #send(ask: BudgetRequest): Promise<void> {
    return inTime(this.temporal, () => this.#workflow().signal(MESSAGES.askForMoney, ask));
  }

  #workflow(): ReturnType<Temporal['client']['workflow']['getHandle']> {
    return this.temporal.client.workflow.getHandle(workflowIdOf(this.run));
  }
}

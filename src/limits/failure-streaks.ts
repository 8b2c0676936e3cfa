import type { Address } from '../core/address.ts';
import type { RequestStatus } from '../models/rate-limit-client.ts';

/** The failed tries of one request. Its times are not clock times: each is the count of requests that had been sent by then. */
interface Streak {
  beganAt: number;
  /** When the present round of retries began. */
  roundBeganAt: number;
  rounds: number;
  /** Whether another request has failed and then succeeded since this one's last `strike`, which suggests an unsteady provider. */
  hasOtherRecovered: boolean;
  /** How many rounds have failed although the provider was working. */
  strikes: number;
}

/** Whether the provider has served any request sent since this one began to fail: in this round of retries, earlier, or never. */
export type OthersServed = 'now' | 'earlier' | 'never';

/** Follows the requests to one model, to tell a request that can never succeed from a provider that is down. */
export class FailureStreaks {
  #sent = 0;
  /** The sequence number of the latest request that has succeeded. */
  #lastServed = 0;
  readonly #sentAt = new Map<Address, number>();
  readonly #streaks = new Map<Address, Streak>();

  noteSent(agent: Address): void {
    this.#sentAt.set(agent, ++this.#sent);
  }

  report(agent: Address, { kind }: RequestStatus): void {
    if (kind === 'succeeded') {
      this.#lastServed = Math.max(this.#lastServed, this.#sentAt.get(agent) ?? 0);
      if (this.#streaks.has(agent)) for (const streak of this.#streaks.values()) streak.hasOtherRecovered = true;
      this.forget(agent);
    } else if (kind !== 'started' && !this.#streaks.has(agent))
      this.#streaks.set(agent, {
        beganAt: this.#sent,
        roundBeganAt: this.#sent,
        rounds: 0,
        hasOtherRecovered: false,
        strikes: 0,
      });
  }

  forget(agent: Address): void {
    this.#sentAt.delete(agent);
    this.#streaks.delete(agent);
  }

  /** Whether no request but the agent's is failing. */
  isAlone(agent: Address): boolean {
    return this.#streaks.size === 1 && this.#streaks.has(agent);
  }

  /** Ends the agent's round of retries, and says how the requests of others have fared. */
  endRound(agent: Address): OthersServed {
    const streak = this.#streaks.get(agent);
    if (streak) streak.rounds++;
    if (!streak || this.#lastServed <= streak.beganAt) return 'never';
    const isInRound = this.#lastServed > streak.roundBeganAt;
    streak.roundBeganAt = this.#sent;
    return isInRound ? 'now' : 'earlier';
  }

  roundsOf(agent: Address): number {
    return this.#streaks.get(agent)?.rounds ?? 0;
  }

  /** Counts a failed round against the agent's request, unless other requests failed too and recovered. Returns the count so far. */
  strike(agent: Address): number {
    const streak = this.#streaks.get(agent);
    if (!streak) return 1;
    if (!streak.hasOtherRecovered) streak.strikes++;
    streak.hasOtherRecovered = false;
    return streak.strikes;
  }
}

import type { Address } from '../core/address.ts';
import type { ErrorInfo } from '../core/errors.ts';
import type { RequestStatus } from '../models/rate-limit-client.ts';

interface Try {
  /** How many replies the provider had completed, for all agents, when this try ended. */
  replies: number;
  /** Whether the provider had completed no reply since the agent's previous try. */
  wasSilent: boolean;
  /** Whether the provider accepted the request, and then failed for a reason other than overload. */
  brokeOff: boolean;
}

/** A request that has failed and will not be retried. */
export interface FailedRequest {
  agent: Address;
  model: string;
  error: ErrorInfo;
  /** Whether the request also used up its retries before the session was resumed. */
  isRepeated: boolean;
  /** Whether the session was resumed, perhaps with a wrong key or a wrong `--model`, which another resume can put right. */
  mayBeDueToResume: boolean;
}

/** Tracks all requests to one provider, to tell one agent's own failure from a failure that any agent would meet. */
export class ProviderHealth {
  #replyCount = 0;
  readonly #lastTries = new Map<Address, Try>();
  readonly #modelsThatReplied = new Set<string>();
  readonly #refusals = new Map<string, ErrorInfo>();
  /** The agents whose key has been refused since the last reply. */
  readonly #lockedOut = new Set<Address>();

  report(agent: Address, model: string, status: RequestStatus): void {
    const { kind } = status;
    if (kind === 'started') {
      this.#modelsThatReplied.add(model);
      return;
    }
    if (kind === 'succeeded') {
      this.#replyCount++;
      this.#lockedOut.clear();
    }
    const wasSilent = this.#replyCount === (this.#lastTries.get(agent)?.replies ?? 0);
    const brokeOff = status.kind === 'failed' && status.mayHaveCost;
    this.#lastTries.set(agent, { replies: this.#replyCount, wasSilent, brokeOff });
  }

  /** The error with which the provider refused this model, unless the model has ever begun a reply. */
  refusalOf(model: string): ErrorInfo | undefined {
    return this.#modelsThatReplied.has(model) ? undefined : this.#refusals.get(model);
  }

  /** Whether the session should pause, which loses nothing, rather than the agent fail. */
  shouldPause({ agent, model, error, isRepeated, mayBeDueToResume }: FailedRequest): boolean {
    const { wasSilent = false, brokeOff = false } = this.#lastTries.get(agent) ?? {};
    switch (error.code) {
      case 'CreditExhausted':
      case 'RateLimited':
        return true;
      case 'ProviderUnavailable':
        // One request that the server cannot finish must not hold up the session for ever.
        return wasSilent && !(brokeOff && isRepeated);
      case 'AuthenticationFailed':
      case 'ModelNotFound': {
        this.#refusals.set(model, error);
        const wasWithdrawn = this.#modelsThatReplied.has(model) && this.#lockedOut.add(agent).size > 1;
        return wasWithdrawn || (mayBeDueToResume && this.#replyCount === 0);
      }
      default:
        return false;
    }
  }
}

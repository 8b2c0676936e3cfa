import type { Address } from '../core/address.ts';
import type { ErrorInfo } from '../core/errors.ts';
import type { RequestStatus } from '../models/rate-limit-client.ts';

interface Try {
  /** How many replies the provider had completed when it ended. */
  replies: number;
  /** Whether that is no more than when the try before it ended. */
  wasSilent: boolean;
  /** Whether the provider took it, and then lost it to something other than overload. */
  brokeOff: boolean;
}

/** What bears on a request that has been given up. */
export interface FailedRequest {
  agent: Address;
  model: string;
  error: ErrorInfo;
  /** Whether it had used up its retries before the session was resumed, too. */
  isRepeated: boolean;
  /** Whether the session was resumed, perhaps with a wrong key or a wrong `--model`, which another resume can put right. */
  mayComeOfResume: boolean;
}

/** Tells a failure that is one agent's own from one that any agent would meet, by all that one provider has done. */
export class ProviderHealth {
  #replies = 0;
  readonly #lastTries = new Map<Address, Try>();
  readonly #provenModels = new Set<string>();
  readonly #refusals = new Map<string, ErrorInfo>();
  /** The agents whose key has been refused since the last reply. */
  readonly #lockedOut = new Set<Address>();

  hear(agent: Address, model: string, news: RequestStatus): void {
    const { kind } = news;
    if (kind === 'started') {
      this.#provenModels.add(model);
      return;
    }
    if (kind === 'succeeded') {
      this.#replies++;
      this.#lockedOut.clear();
    }
    const wasSilent = this.#replies === (this.#lastTries.get(agent)?.replies ?? 0);
    const brokeOff = news.kind === 'failed' && news.mayHaveCost;
    this.#lastTries.set(agent, { replies: this.#replies, wasSilent, brokeOff });
  }

  /** Why there is no point in asking this model. */
  refusalOf(model: string): ErrorInfo | undefined {
    return this.#provenModels.has(model) ? undefined : this.#refusals.get(model);
  }

  /** Whether the session should pause, which loses nothing, rather than the agent fail. */
  shouldPause({ agent, model, error, isRepeated, mayComeOfResume }: FailedRequest): boolean {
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
        const wasWithdrawn = this.#provenModels.has(model) && this.#lockedOut.add(agent).size > 1;
        return wasWithdrawn || (mayComeOfResume && this.#replies === 0);
      }
      default:
        return false;
    }
  }
}

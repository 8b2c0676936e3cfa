import type { Address } from '../core/address.ts';
import type { ErrorInfo } from '../core/errors.ts';
import type { RequestNews } from '../models/traffic.ts';

/** Tells a failure that is one agent's own from one that any agent would meet, by all that one provider has done. */
export class ProviderHealth {
  /** How many replies it has begun. */
  #replies = 0;
  /** By agent: that count when its last try ended, and whether it had moved since the one before. */
  readonly #lastTries = new Map<Address, { replies: number; wasSilent: boolean }>();
  readonly #provenModels = new Set<string>();
  readonly #refusals = new Map<string, ErrorInfo>();

  constructor(private readonly isResumed: boolean) {}

  hear(agent: Address, model: string, { kind }: RequestNews): void {
    if (kind === 'started') {
      this.#replies++;
      this.#provenModels.add(model);
      return;
    }
    const wasSilent = this.#replies === (this.#lastTries.get(agent)?.replies ?? 0);
    this.#lastTries.set(agent, { replies: this.#replies, wasSilent });
  }

  /** Why there is no point in asking this model. */
  refusalOf(model: string): ErrorInfo | undefined {
    return this.#provenModels.has(model) ? undefined : this.#refusals.get(model);
  }

  /** Of a request that has been given up: whether the session should pause, rather than its agent fail. */
  shouldPause(agent: Address, model: string, error: ErrorInfo): boolean {
    switch (error.code) {
      case 'CreditExhausted':
      case 'RateLimited':
        return true;
      case 'ProviderUnavailable':
        return this.#lastTries.get(agent)?.wasSilent ?? false;
      case 'AuthenticationFailed':
      case 'ModelNotFound':
        this.#refusals.set(model, error);
        // Resuming in a shell that has the wrong key must not cost a night's work.
        return this.isResumed && this.#replies === 0;
      default:
        return false;
    }
  }
}

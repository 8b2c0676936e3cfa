import { onAbort } from '../core/abort.ts';
import type { Address } from '../core/address.ts';
import type { MycoError } from '../core/errors.ts';
import type { Slots } from './slots.ts';

/**
 * The pause of a whole session, for want of money or of a provider. No more requests are sent, but replies, tools and
 * gates that are under way have been paid for, so the session stops only when all who work are waiting for a request.
 */
export class SessionPause {
  readonly #stranded = new Set<Address>();
  #reason: MycoError | undefined;

  constructor(
    private readonly slots: Slots,
    private readonly onCalled: (reason: MycoError) => void,
    private readonly onDue: (reason: MycoError) => void,
  ) {
    slots.onRelease = () => this.#stopIfDue();
  }

  get isCalled(): boolean {
    return this.#reason !== undefined;
  }

  call(reason: MycoError): void {
    if (!this.#reason) this.onCalled(reason);
    this.#reason ??= reason;
  }

  /** Resolves only when `signal` aborts. */
  async strand(agent: Address, signal: AbortSignal): Promise<void> {
    if (signal.aborted) return;
    this.#stranded.add(agent);
    this.#stopIfDue();
    await new Promise<void>((resolve) => onAbort(signal, resolve));
    this.#stranded.delete(agent);
  }

  #stopIfDue(): void {
    if (!this.#reason || this.#stranded.size === 0) return;
    if ([...this.slots.holders].every((agent) => this.#stranded.has(agent))) this.onDue(this.#reason);
  }
}

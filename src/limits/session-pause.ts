import { onAbort } from '../core/abort.ts';
import type { Address } from '../core/address.ts';
import type { MycoError } from '../core/errors.ts';
import type { Slots } from './slots.ts';

/**
 * Pauses a whole session that is out of money or has waited too long for a provider, a host or a disk. No more requests are sent. Replies, tools and gates
 * that are under way have been paid for, so the session stops only when every agent with a slot is blocked on a request.
 */
export class SessionPause {
  /** Called when the pause begins. */
  onBegin: (() => void) | undefined;
  readonly #blocked = new Set<Address>();
  #reason: MycoError | undefined;

  constructor(
    private readonly slots: Slots,
    private readonly warn: (message: string) => void,
    private readonly stopSession: (reason: MycoError) => void,
  ) {
    slots.onRelease = () => this.#stopIfAllBlocked();
  }

  get isPending(): boolean {
    return this.#reason !== undefined;
  }

  begin(reason: MycoError): void {
    if (!this.#reason) this.warn(`Pausing (${reason.code}), once what is under way has finished.`);
    this.#reason ??= reason;
    this.onBegin?.();
  }

  /** Holds back the agent's request. Resolves only when `signal` aborts. */
  async block(agent: Address, signal: AbortSignal): Promise<void> {
    if (signal.aborted) return;
    this.#blocked.add(agent);
    this.#stopIfAllBlocked();
    await new Promise<void>((resolve) => onAbort(signal, resolve));
    this.#blocked.delete(agent);
  }

  #stopIfAllBlocked(): void {
    if (!this.#reason || this.#blocked.size === 0) return;
    if ([...this.slots.holders].every((agent) => this.#blocked.has(agent))) this.stopSession(this.#reason);
  }
}

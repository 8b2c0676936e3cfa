import { onAbort } from '../core/abort.ts';
import type { Address } from '../core/address.ts';

interface Waiter {
  address: Address;
  priority: number;
  resolve(): void;
}

/** Who may work now. The highest priority goes first, and among equals the one that asked first. */
export class Slots {
  readonly #capacity: number;
  readonly #holders = new Set<Address>();
  readonly #queue: Waiter[] = [];

  constructor(capacity: number) {
    this.#capacity = capacity;
  }

  /** Resolves when `address` holds a slot, at once if it already does; or without one, if it leaves the queue. */
  take(address: Address, priority: number, signal?: AbortSignal): Promise<void> {
    if (this.#holders.has(address) || signal?.aborted) return Promise.resolve();
    return new Promise((resolve) => {
      const unhook = onAbort(signal, () => {
        this.#leaveQueue(address);
        resolve();
      });
      const waiter: Waiter = { address, priority, resolve: () => resolve(unhook()) };
      this.#queue.splice(this.#queue.findLastIndex((other) => other.priority >= priority) + 1, 0, waiter);
      this.#admit();
    });
  }

  /** Gives up the slot, or else the place in the queue. */
  release(address: Address): void {
    if (!this.#holders.delete(address)) this.#leaveQueue(address)?.resolve();
    this.#admit();
  }

  /** Lets one that is queued work now, even if that is more than the capacity. */
  hurry(address: Address): void {
    const waiter = this.#leaveQueue(address);
    if (waiter) this.#grant(waiter);
  }

  #leaveQueue(address: Address): Waiter | undefined {
    const index = this.#queue.findIndex((waiter) => waiter.address === address);
    return index === -1 ? undefined : this.#queue.splice(index, 1)[0];
  }

  #grant(waiter: Waiter): void {
    this.#holders.add(waiter.address);
    waiter.resolve();
  }

  #admit(): void {
    while (this.#holders.size < this.#capacity) {
      const waiter = this.#queue.shift();
      if (!waiter) return;
      this.#grant(waiter);
    }
  }
}

import { onAbort } from '../core/abort.ts';
import type { Address } from '../core/address.ts';

interface Waiter {
  address: Address;
  priority: number;
  admit(): void;
}

/** Who may work now. The highest priority goes first, and among equals the one that asked first. */
export class Slots {
  readonly #capacity: number;
  readonly #holders = new Set<Address>();
  readonly #queue: Waiter[] = [];

  constructor(capacity: number) {
    this.#capacity = capacity;
  }

  /** Resolves when `address` holds a slot, at once if it already does; or without one, when `signal` aborts. */
  take(address: Address, priority: number, signal?: AbortSignal): Promise<void> {
    if (this.#holders.has(address) || signal?.aborted) return Promise.resolve();
    return new Promise((resolve) => {
      const unhook = onAbort(signal, () => {
        this.#queue.splice(this.#queue.indexOf(waiter), 1);
        resolve();
      });
      const waiter: Waiter = { address, priority, admit: () => resolve(unhook()) };
      this.#queue.splice(this.#queue.findLastIndex((other) => other.priority >= priority) + 1, 0, waiter);
      this.#admit();
    });
  }

  release(address: Address): void {
    this.#holders.delete(address);
    this.#admit();
  }

  #admit(): void {
    while (this.#holders.size < this.#capacity) {
      const waiter = this.#queue.shift();
      if (!waiter) return;
      this.#holders.add(waiter.address);
      waiter.admit();
    }
  }
}

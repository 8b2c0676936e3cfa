import { onAbort } from '../core/abort.ts';
import type { Address } from '../core/address.ts';

interface Waiter {
  address: Address;
  priority: number;
  isHurried: boolean;
  resolve: () => void;
}

/** Limits how many agents work at once. The highest priority goes first, and among equals the agent that asked first. */
export class Slots {
  /** Called after a slot has been released, and given to the next agent in the queue if there is one. */
  onRelease: (() => void) | undefined;
  readonly #holders = new Set<Address>();
  readonly #queue: Waiter[] = [];

  constructor(readonly capacity: number) {}

  get holders(): ReadonlySet<Address> {
    return this.#holders;
  }

  /** Resolves when the agent holds a slot, or without a slot if the agent leaves the queue. */
  take(address: Address, priority: number, signal?: AbortSignal): Promise<void> {
    if (this.#holders.has(address) || signal?.aborted) return Promise.resolve();
    return new Promise((resolve) => {
      const unhook = onAbort(signal, () => {
        this.#leaveQueue(address);
        resolve();
      });
      this.#enqueue({ address, priority, isHurried: false, resolve: () => resolve(unhook()) });
    });
  }

  /** Gives up the slot, or else leaves the queue. */
  release(address: Address): void {
    if (!this.#holders.delete(address)) this.#leaveQueue(address)?.resolve();
    this.#admit();
    this.onRelease?.();
  }

  /** Gives the slot of `from`, if it has one, straight to `to`. */
  handOver(from: Address, to: Address): void {
    if (this.#holders.delete(from)) this.#holders.add(to);
  }

  /** Moves a queued agent to the front, and lets it use one slot beyond the capacity. */
  hurry(address: Address): void {
    const waiter = this.#leaveQueue(address);
    if (waiter) this.#enqueue({ ...waiter, priority: Infinity, isHurried: true });
  }

  #enqueue(waiter: Waiter): void {
    const isAhead = (other: Waiter): boolean =>
      waiter.isHurried ? other.isHurried : other.priority >= waiter.priority;
    this.#queue.splice(this.#queue.findLastIndex(isAhead) + 1, 0, waiter);
    this.#admit();
  }

  #leaveQueue(address: Address): Waiter | undefined {
    const index = this.#queue.findIndex((waiter) => waiter.address === address);
    return index === -1 ? undefined : this.#queue.splice(index, 1)[0];
  }

  #admit(): void {
    for (let [next] = this.#queue; next; [next] = this.#queue) {
      if (this.#holders.size >= this.capacity + (next.isHurried ? 1 : 0)) return;
      this.#queue.shift();
      this.#holders.add(next.address);
      next.resolve();
    }
  }
}

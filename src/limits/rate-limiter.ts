import { onAbort, sharedController } from '../core/abort.ts';
import type { Address } from '../core/address.ts';
import { SYSTEM_CLOCK, type Clock } from '../core/supervision.ts';
import type { RequestStatus } from '../models/rate-limit-client.ts';

/** How long siblings wait for the first of them to fill the provider's cache. */
const LONGEST_WARM_UP_MS = 10_000;

interface Request {
  agent: Address;
  priority: number;
  sharedPrefix: string | undefined;
  admit: () => void;
}

/** Queues the requests of all agents to one provider, and sends fewer at once when the provider throttles them. */
export class RateLimiter {
  readonly #queue: Request[] = [];
  readonly #inFlight = new Map<Address, Request & { epoch: number }>();
  /** Each prefix that has been sent, and whether the provider's cache can be expected to have it yet. */
  readonly #isWarm = new Map<string, boolean>();
  readonly #closed = sharedController();
  /** How many requests may be in flight. There is no limit until the provider says that there is one. */
  #mostInFlight = Infinity;
  /** Counts the times that `#mostInFlight` was halved, so that all the refusals of one burst halve it only once. */
  #epoch = 0;
  #pausedUntil = 0;
  /** How many requests the server works on at once. More would only wait there, in silence and in no order. */
  #serverSlots = Infinity;

  constructor(private readonly clock: Clock = SYSTEM_CLOCK) {}

  /** Resolves when the agent may send its request, the highest priority first; or when `signal` aborts. */
  enter(agent: Address, priority: number, sharedPrefix: string | undefined, signal?: AbortSignal): Promise<void> {
    if (signal?.aborted) return Promise.resolve();
    return new Promise((resolve) => {
      const request: Request = { agent, priority, sharedPrefix, admit: () => resolve(unhook()) };
      const unhook = onAbort(signal, () => {
        this.#queue.splice(this.#queue.indexOf(request), 1);
        resolve();
      });
      this.#queue.splice(this.#queue.findLastIndex((other) => other.priority >= priority) + 1, 0, request);
      this.#admit();
    });
  }

  /** Updates the limit and the queue from the status of the agent's request in flight, if it has one. */
  report(agent: Address, status: RequestStatus): void {
    const request = this.#inFlight.get(agent);
    if (!request) return;
    const { sharedPrefix, epoch } = request;
    if (sharedPrefix && status.kind === 'started') this.#isWarm.set(sharedPrefix, true);
    // If the request that was to fill the cache got no reply, another takes its place.
    else if (sharedPrefix && !this.#isWarm.get(sharedPrefix)) this.#isWarm.delete(sharedPrefix);

    if (status.kind === 'throttled') this.#slowDown(status.waitMs, epoch);
    // Each success adds a fraction, so a limit of N grows by one after about N successes.
    if (status.kind === 'succeeded') this.#mostInFlight += 1 / this.#mostInFlight;
    if (status.kind !== 'started') this.#inFlight.delete(agent);
    this.#admit();
  }

  setServerSlots(slots: number): void {
    this.#serverSlots = slots;
    this.#admit();
  }

  close(): void {
    this.#closed.abort();
  }

  #slowDown(waitMs: number, epoch: number): void {
    if (epoch === this.#epoch) {
      this.#epoch++;
      this.#mostInFlight = Math.max(1, Math.floor(Math.min(this.#mostInFlight, this.#inFlight.size) / 2));
    }
    const until = this.clock.now() + waitMs;
    if (until <= this.#pausedUntil) return;
    this.#pausedUntil = until;
    this.#changeAfter(waitMs, () => {
      if (this.#pausedUntil === until) this.#pausedUntil = 0;
    });
  }

  #hasRoom(): boolean {
    return this.#pausedUntil === 0 && this.#inFlight.size + 1 <= Math.min(this.#mostInFlight, this.#serverSlots);
  }

  #admit(): void {
    for (let index = 0; this.#hasRoom();) {
      const request = this.#queue[index];
      if (!request) return;
      const { agent, sharedPrefix } = request;
      if (sharedPrefix && this.#isWarm.get(sharedPrefix) === false) {
        index++;
        continue;
      }
      if (sharedPrefix && !this.#isWarm.has(sharedPrefix)) this.#beginWarmUp(sharedPrefix);
      this.#queue.splice(index, 1);
      this.#inFlight.set(agent, { ...request, epoch: this.#epoch });
      request.admit();
    }
  }

  /** Holds back other requests with this prefix until the first reply starts. Sent at once, each would pay to write the cache. */
  #beginWarmUp(prefix: string): void {
    this.#isWarm.set(prefix, false);
    this.#changeAfter(LONGEST_WARM_UP_MS, () => this.#isWarm.set(prefix, true));
  }

  #changeAfter(ms: number, change: () => void): void {
    void this.clock.sleep(ms, this.#closed.signal).then(() => {
      change();
      this.#admit();
    });
  }
}

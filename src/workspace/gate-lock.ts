import { waitAtMost } from '../core/abort.ts';
import { Semaphore } from '../core/semaphore.ts';

interface RunningGate {
  ended: Promise<unknown>;
  overlapped: boolean;
}

/** Lets gates run concurrently, or one gate run alone, as a readers-writer lock does. Gates start in the order of their requests. */
export class GateLock {
  readonly #startMutex = new Semaphore();
  readonly #running = new Set<RunningGate>();

  /** Runs a gate alongside any others. `overlapped` says whether another gate ran at any time during this one. */
  async concurrently<T>(gate: () => Promise<T>, signal: AbortSignal): Promise<{ result: T; overlapped: boolean }> {
    const { result, running } = await this.#startMutex.run(async () => this.#start(gate), signal);
    return { result: await result, overlapped: running.overlapped };
  }

  /** Waits for the running gates to end, and then runs this gate while all others wait. */
  alone<T>(gate: () => Promise<T>, signal: AbortSignal): Promise<T> {
    return this.#startMutex.run(async () => {
      const others = Promise.all([...this.#running].map(({ ended }) => ended));
      await waitAtMost(undefined, others, signal);
      signal.throwIfAborted();
      return gate();
    }, signal);
  }

  #start<T>(gate: () => Promise<T>): { result: Promise<T>; running: RunningGate } {
    const result = gate();
    const leave = (): boolean => this.#running.delete(running);
    const running: RunningGate = { ended: result.then(leave, leave), overlapped: this.#running.size > 0 };
    for (const other of this.#running) other.overlapped = true;
    this.#running.add(running);
    return { result, running };
  }
}

import { waitAtMost } from '../core/abort.ts';
import { Semaphore } from '../core/semaphore.ts';

interface Running {
  ended: Promise<unknown>;
  hadCompany: boolean;
}

/** Lets gates run side by side, or one of them alone. They start in the order in which they ask. */
export class GateTurns {
  readonly #door = new Semaphore();
  readonly #running = new Set<Running>();

  /** `hadCompany` says whether another gate ran at any time during this one. */
  async beside<T>(gate: () => Promise<T>, signal: AbortSignal): Promise<{ result: T; hadCompany: boolean }> {
    const { result, running } = await this.#door.run(async () => this.#start(gate), signal);
    return { result: await result, hadCompany: running.hadCompany };
  }

  /** Waits for the gates that are running, and keeps all others waiting until this one has ended. */
  alone<T>(gate: () => Promise<T>, signal: AbortSignal): Promise<T> {
    return this.#door.run(async () => {
      const others = Promise.all([...this.#running].map(({ ended }) => ended));
      await waitAtMost(undefined, others, signal);
      signal.throwIfAborted();
      return gate();
    }, signal);
  }

  #start<T>(gate: () => Promise<T>): { result: Promise<T>; running: Running } {
    const result = gate();
    const leave = (): boolean => this.#running.delete(running);
    const running: Running = { ended: result.then(leave, leave), hadCompany: this.#running.size > 0 };
    for (const other of this.#running) other.hadCompany = true;
    this.#running.add(running);
    return { result, running };
  }
}

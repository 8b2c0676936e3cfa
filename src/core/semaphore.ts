import { onAbort } from './abort.ts';

/** Runs jobs in the order they were given, `width` at a time. A job that fails does not hold up the next. */
export class Semaphore {
  readonly #waiting = new Set<() => void>();
  #running = 0;

  constructor(private readonly width = 1) {}

  /** Runs `job` once fewer than `width` jobs are running. Throws the signal's reason if `signal` aborts before then. */
  async run<T>(job: () => Promise<T>, signal?: AbortSignal): Promise<T> {
    if (this.#running < this.width) this.#running++;
    else await this.#waitForSlot(signal);
    try {
      return await job();
    } finally {
      const [next] = this.#waiting;
      if (next) next();
      else this.#running--;
    }
  }

  #waitForSlot(signal: AbortSignal | undefined): Promise<void> {
    return new Promise((resolve, reject) => {
      const start = (): void => {
        this.#waiting.delete(start);
        unhook();
        resolve();
      };
      this.#waiting.add(start);
      const unhook = onAbort(signal, () => {
        this.#waiting.delete(start);
        reject(signal?.reason);
      });
    });
  }
}

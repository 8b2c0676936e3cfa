/** Runs jobs in the order they were given, `width` at a time. A job that fails does not hold up the next. */
export class Serial {
  readonly #waiting: (() => void)[] = [];
  #running = 0;

  constructor(private readonly width = 1) {}

  async run<T>(job: () => Promise<T>): Promise<T> {
    if (this.#running < this.width) this.#running++;
    else await new Promise<void>((resolve) => this.#waiting.push(resolve));
    try {
      return await job();
    } finally {
      const next = this.#waiting.shift();
      if (next) next();
      else this.#running--;
    }
  }
}

/** A time limit whose clock can be stopped, for a wait that is not the task's doing. */
export class Deadline {
  #remainingMs: number;
  #startedAt = 0;
  #timer: NodeJS.Timeout | undefined;

  constructor(
    seconds: number | undefined,
    private readonly onExpiry: () => void,
  ) {
    this.#remainingMs = (seconds ?? Infinity) * 1000;
  }

  run(): void {
    if (this.#timer || this.#remainingMs === Infinity) return;
    this.#startedAt = performance.now();
    this.#timer = setTimeout(this.onExpiry, this.#remainingMs);
  }

  stop(): void {
    if (!this.#timer) return;
    clearTimeout(this.#timer);
    this.#timer = undefined;
    this.#remainingMs -= performance.now() - this.#startedAt;
  }
}

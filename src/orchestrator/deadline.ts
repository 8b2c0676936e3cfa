/** A time limit whose clock can be held, for waits that are not the task's doing. */
export class Deadline {
  readonly #holds = new Set<string>();
  #remainingMs: number;
  #startedAt = 0;
  #timer: NodeJS.Timeout | undefined;

  constructor(
    seconds: number,
    private readonly onExpiry: () => void,
  ) {
    this.#remainingMs = seconds * 1000;
    this.#run();
  }

  /** The clock runs only while nothing holds it. */
  hold(reason: string, held: boolean): void {
    if (held) this.#holds.add(reason);
    else this.#holds.delete(reason);
    if (this.#holds.size > 0) this.#stop();
    else this.#run();
  }

  #run(): void {
    if (this.#timer) return;
    this.#startedAt = performance.now();
    this.#timer = setTimeout(this.onExpiry, this.#remainingMs);
  }

  #stop(): void {
    if (!this.#timer) return;
    clearTimeout(this.#timer);
    this.#timer = undefined;
    this.#remainingMs -= performance.now() - this.#startedAt;
  }
}

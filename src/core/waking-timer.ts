/*
 * Timeouts that count only the time in which this thread could run. A plain timer fires the moment that a stopped process
 * is continued, or on some systems a machine wakes, and so blames the pause on whatever was being waited for.
 */

const TICK_MS = 100;
/** The most that a gap between two readings of the clock can count for. A longer gap means that the thread was not running. */
const LONGEST_GAP_MS = 2 * TICK_MS;
/** Node fires a timer at once if its delay is longer than this. */
export const LONGEST_DELAY_MS = 2 ** 31 - 1;

/** The clock that all timers of a thread share. It ticks only while one of them is running. */
const clock = { ms: 0, readAt: 0, users: 0, ticker: undefined as NodeJS.Timeout | undefined };

function readClock(): number {
  const now = performance.now();
  clock.ms += Math.min(Math.max(now - clock.readAt, 0), LONGEST_GAP_MS);
  clock.readAt = now;
  return clock.ms;
}

/** Calls `onExpiry` after `ms` of waking time. Like `setTimeout`, it keeps the process alive until then. */
export class WakingTimer {
  #dueAt: number;
  /** Unset once the timer has expired or been cleared. */
  #alarm: NodeJS.Timeout | undefined;

  constructor(
    private readonly ms: number,
    private readonly onExpiry: () => void,
  ) {
    if (clock.users++ === 0) clock.ticker = setInterval(readClock, TICK_MS).unref();
    this.#dueAt = readClock() + ms;
    this.#setAlarm(ms);
  }

  get remainingMs(): number {
    return this.#alarm ? Math.max(this.#dueAt - readClock(), 0) : 0;
  }

  /** Starts the count again, unless the timer is over. Cheap enough for each chunk of a stream. */
  refresh(): void {
    this.#dueAt = readClock() + this.ms;
  }

  clear(): void {
    if (!this.#alarm) return;
    clearTimeout(this.#alarm);
    this.#alarm = undefined;
    if (--clock.users === 0) clearInterval(clock.ticker);
  }

  #setAlarm(ms: number): void {
    this.#alarm = setTimeout(() => this.#check(), Math.min(Math.ceil(ms), LONGEST_DELAY_MS));
  }

  #check(): void {
    const { remainingMs } = this;
    if (remainingMs >= 1) return this.#setAlarm(remainingMs);
    this.clear();
    this.onExpiry();
  }
}

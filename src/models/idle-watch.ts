import { ConnectionError } from '../core/connection-error.ts';
import { WakingTimer } from '../core/waking-timer.ts';

/** Pings show that a server is at work, but a gateway goes on pinging for a model that has hung. So they count for this many idle limits. */
const IDLE_LIMITS_OF_PINGS = 5;

/** Calls `onIdle` when a stream has been silent for `seconds`, or has sent only pings for several times that. */
export class IdleWatch {
  readonly #silence: WakingTimer;
  readonly #pingsOnly: WakingTimer;

  constructor(seconds: number, onIdle: (error: ConnectionError) => void) {
    const advice = { fix: 'If the model is only slow, raise `limits.stream_idle_seconds`', mayHaveArrived: true };
    const timer = (limit: number, what: string): WakingTimer =>
      new WakingTimer(limit * 1000, () => onIdle(new ConnectionError(`it sent ${what} for ${limit} s`, advice)));
    this.#silence = timer(seconds, 'nothing');
    this.#pingsOnly = timer(seconds * IDLE_LIMITS_OF_PINGS, 'only pings');
  }

  noteBytes(): void {
    this.#silence.refresh();
  }

  noteProgress(): void {
    this.#pingsOnly.refresh();
  }

  clear(): void {
    this.#silence.clear();
    this.#pingsOnly.clear();
  }
}

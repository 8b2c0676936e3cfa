import { onAbort, sharedController } from './abort.ts';

/** A supervisor gives up after more than `intensity` restarts of its children within `periodMs`. */
export interface RestartPolicy {
  intensity: number;
  periodMs: number;
  /** The wait before a restart, doubled for each earlier restart within the period. */
  backoffMs: number;
}

export interface ChildSpec<T> {
  /** As in OTP: a `permanent` child is restarted however it ends, a `transient` one if it crashes, a `temporary` one never. */
  restart: 'permanent' | 'transient' | 'temporary';
  /** Runs the child once, and must end soon after `signal` aborts. `incarnation` counts the runs from 1. */
  run(incarnation: number, signal: AbortSignal): Promise<T>;
  onRestart?(incarnation: number, cause: unknown): void;
  /** Whether a crash was not the child's fault. The restart is then not counted towards `intensity`. */
  isFreeRestart?(cause: unknown): boolean;
}

export interface Clock {
  /** Milliseconds that never run backwards. */
  now(): number;
  /** Resolves early if `signal` aborts. */
  sleep(ms: number, signal?: AbortSignal): Promise<void>;
}

export const SYSTEM_CLOCK: Clock = {
  now: () => performance.now(),
  sleep: (ms, signal) =>
    new Promise((resolve) => {
      const timer = setTimeout(() => resolve(unhook()), ms);
      const unhook = onAbort(signal, () => resolve(clearTimeout(timer)));
    }),
};

/** A one-for-one supervisor, for agents, shards and hosts alike. */
export class Supervision {
  readonly #children = new Set<{ stop: AbortController; ended: Promise<unknown> }>();
  #restartTimes: number[] = [];
  #stopped: Promise<void> | undefined;

  constructor(
    private readonly policy: RestartPolicy,
    private readonly clock = SYSTEM_CLOCK,
  ) {}

  /**
   * Runs and restarts a child, and settles as its last run did. If the restart limit was exceeded, the other children have been
   * stopped by then, and the caller must handle the failure.
   */
  start<T>(spec: ChildSpec<T>, signal?: AbortSignal): Promise<T> {
    const stop = sharedController();
    const unhook = onAbort(signal, () => stop.abort(signal?.reason));
    if (this.#stopped) stop.abort();
    const runs = this.#keepAlive(spec, stop.signal).finally(() => {
      unhook();
      this.#children.delete(child);
    });
    // oxlint-disable-next-line myco/no-blind-catch -- the caller gets the error from `runs`.
    const child = { stop, ended: runs.catch(() => undefined) };
    this.#children.add(child);
    return runs.then(async ({ last, gaveUp }) => {
      if (gaveUp) await this.shutdown();
      if (last.status === 'rejected') throw last.reason;
      return last.value;
    });
  }

  /** Stops the children one at a time, the newest first, and starts none again. */
  shutdown(): Promise<void> {
    return (this.#stopped ??= (async () => {
      for (const { stop, ended } of [...this.#children].reverse()) {
        stop.abort();
        await ended;
      }
    })());
  }

  async #keepAlive<T>(
    spec: ChildSpec<T>,
    signal: AbortSignal,
  ): Promise<{ last: PromiseSettledResult<T>; gaveUp: boolean }> {
    for (let incarnation = 1; ; incarnation++) {
      const [last] = await Promise.allSettled([spec.run(incarnation, signal)]);
      const hasCrashed = last.status === 'rejected';
      const cause: unknown = hasCrashed ? last.reason : undefined;
      const shouldRestart = spec.restart === 'permanent' || (spec.restart === 'transient' && hasCrashed);
      if (!shouldRestart || signal.aborted || this.#stopped) return { last, gaveUp: false };

      const recent = spec.isFreeRestart?.(cause) ? 1 : this.#countRestart();
      if (recent > this.policy.intensity) return { last, gaveUp: true };
      spec.onRestart?.(incarnation + 1, cause);
      await this.clock.sleep(this.policy.backoffMs * 2 ** (recent - 1), signal);
      if (signal.aborted || this.#stopped) return { last, gaveUp: false };
    }
  }

  #countRestart(): number {
    const now = this.clock.now();
    this.#restartTimes = [...this.#restartTimes.filter((time) => now - time <= this.policy.periodMs), now];
    return this.#restartTimes.length;
  }
}

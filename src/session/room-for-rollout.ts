import { setTimeout as sleep } from 'node:timers/promises';
import { failure, fallBackTo } from '../core/errors.ts';
import { clockTime } from '../core/clock-time.ts';
import type { Hooks } from '../tool-runtime/hooks.ts';

const RETRY_MS = 2000;

/**
 * Lets a rollout wait for room on its disk. Every effect waits for a record, so the whole session stands still meanwhile. The wait
 * cannot be recorded either, so the user is told of it directly.
 */
export class RoomForRollout {
  /** Set once the session has hooks. */
  hooks: Hooks | undefined;

  constructor(
    private readonly folder: string,
    private readonly limitMs: number,
    private readonly tell: ((warning: string) => void) | undefined,
    private readonly stopped: AbortSignal,
  ) {}

  /** Resolves with whether to try a write again, after it has already been tried again `failures` times. */
  async wait(failures: number): Promise<boolean> {
    if (failures * RETRY_MS >= this.limitMs) return false;
    if (failures === 0) {
      const [error, until] = [failure('DiskFull', `The disk of ${this.folder} is full.`), Date.now() + this.limitMs];
      this.tell?.(`Waiting for disk space until ${clockTime(until)}. ${error.message} ${error.hint}`);
      const wait = { subject: 'room for the rollout', error, until };
      this.hooks?.waitBegan(wait);
      this.hooks?.waitEnded(wait.subject);
    }
    return sleep(RETRY_MS, true, { signal: this.stopped }).catch(fallBackTo(false));
  }
}

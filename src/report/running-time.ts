import { dirname, join } from 'node:path';
import { fallBackTo } from '../core/errors.ts';
import type { RecordOf, RolloutRecord } from '../rollout/records.ts';
import { replay } from '../rollout/replay.ts';

/** How long a session has been running. It stands still while the session is stopped. */
export class RunningClock {
  #elapsedMs = 0;
  #lastTime: number | undefined;
  /** Set for a fleet run, whose records are copied a task at a time, and so are not in the order of their times. */
  #mayGoBack = false;

  /** `forkPoints` has the `seq` of each record at which the session, or an ancestor, was forked. */
  private constructor(private readonly forkPoints: Set<number>) {}

  static async of(sessionFolder: string): Promise<RunningClock> {
    const forkPoints = new Set<number>();
    let origin = await readForkOrigin(sessionFolder);
    // A header names only the latest fork point, so the earlier fork points are read from the headers of the session's ancestors.
    for (const seen = new Set<string>(); origin && !seen.has(origin.session);) {
      seen.add(origin.session);
      if (origin.seq < Math.min(...forkPoints)) forkPoints.add(origin.seq);
      origin = await readForkOrigin(join(dirname(sessionFolder), origin.session)).catch(fallBackTo(undefined));
    }
    return new RunningClock(forkPoints);
  }

  get seconds(): number {
    return this.#elapsedMs / 1000;
  }

  follow(record: RolloutRecord): void {
    const { type, seq, time } = record;
    if (type === 'session') this.#mayGoBack = record.fleet !== undefined;
    if (type === 'session.resumed') this.#lastTime = undefined;
    // Skip the times of two types: a fork's header is newer than the records after it, and a notice may precede `session.resumed`.
    if (type !== 'session' && type !== 'notice') this.advanceTo(time);
    if (type === 'session.ended' || this.forkPoints.has(seq)) this.#lastTime = undefined;
  }

  advanceTo(time: number): void {
    this.#elapsedMs += Math.max(this.#mayGoBack ? -this.#elapsedMs : 0, time - (this.#lastTime ?? time));
    this.#lastTime = time;
  }
}

/** The seconds from `start` to `end`, rounded to milliseconds to drop floating-point error. */
export function secondsBetween(start: number, end: number): number {
  return Math.round((end - start) * 1000) / 1000;
}

async function readForkOrigin(sessionFolder: string): Promise<RecordOf<'session'>['forkOf']> {
  for await (const [first] of replay(sessionFolder)) return first.type === 'session' ? first.forkOf : undefined;
  return undefined;
}

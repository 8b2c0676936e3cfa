import { ActivityFailure, ApplicationFailure, sleep, upsertMemo } from '@temporalio/workflow';
import type { RoomWait } from '../protocol.ts';

/** The gap between two tries doubles from the first to the longest. */
const PROBE_MS = { first: 2000, longest: 60_000 };

/** What a fleet worker has said of its full disk, if that is why an activity of the merge queue failed. */
export function lackOfRoomIn(error: unknown): string | undefined {
  const cause = error instanceof ActivityFailure ? error.cause : undefined;
  // An older fleet worker leaves a full disk to Temporal's own retries.
  return cause instanceof ApplicationFailure && cause.type === 'DiskFull' && cause.nonRetryable ? cause.message : undefined;
}

/** Repeats `work` while a disk is full, for up to `limitMs`. Any fleet worker may take each try. The memo tells the client of the wait. */
export async function waitingForRoom<T>(work: () => Promise<T>, limitMs: number): Promise<T> {
  let roomWait: RoomWait | undefined;
  try {
    for (let gapMs = PROBE_MS.first; ; gapMs = Math.min(2 * gapMs, PROBE_MS.longest)) {
      try {
        return await work();
      } catch (error) {
        const message = lackOfRoomIn(error);
        const until = roomWait?.until ?? Date.now() + limitMs;
        if (message === undefined || Date.now() >= until) throw error;
        if (!roomWait) upsertMemo({ roomWait: (roomWait = { message, until }) });
        await sleep(Math.min(gapMs, until - Date.now()));
      }
    }
  } finally {
    if (roomWait) upsertMemo({ roomWait: null });
  }
}

import { ActivityFailure, ApplicationFailure, sleep, upsertMemo } from '@temporalio/workflow';
import type { RoomWait } from '../protocol.ts';

/** The gap between two tries doubles from the first to the longest. */
const PROBE_MS = { first: 2000, longest: 60_000 };

/** What a fleet worker has said of its full disk, if that is why an activity of the merge queue failed. */
export function lackOfRoomIn(error: unknown): string | undefined {
  const cause = error instanceof ActivityFailure ? error.cause : undefined;
  // An older fleet worker leaves a full disk to Temporal's own retries.
  return cause instanceof ApplicationFailure && cause.type === 'DiskFull' && cause.nonRetryable
    ? cause.message
    : undefined;
}

/** Repeats `work`, which has met a full disk, until it finds room or the wait runs out. The workflow's memo shows the client the wait. */
export async function repeatUntilRoom<T>(work: () => Promise<T>, roomWait: RoomWait): Promise<T> {
  upsertMemo({ roomWait });
  try {
    for (let gapMs = PROBE_MS.first; ; gapMs = Math.min(2 * gapMs, PROBE_MS.longest)) {
      await sleep(Math.min(gapMs, Math.max(1, roomWait.until - Date.now())));
      try {
        return await work();
      } catch (error) {
        if (lackOfRoomIn(error) === undefined || Date.now() >= roomWait.until) throw error;
      }
    }
  } finally {
    upsertMemo({ roomWait: null });
  }
}

import { closeSync, fstatSync, openSync, readSync } from 'node:fs';
import type { RolloutRecord } from './records.ts';
import { decodeLine, rolloutFile } from './replay.ts';

/* The two ends of a rollout say what a session is and how it ended, so a list of sessions never reads what is between. */

const FIRST_GUESS_BYTES = 2048;

export function firstRecord(sessionFolder: string): Promise<RolloutRecord | undefined> {
  return recordAt(sessionFolder, 'start');
}

/** Undefined if the last line is torn. */
export function lastRecord(sessionFolder: string): Promise<RolloutRecord | undefined> {
  return recordAt(sessionFolder, 'end');
}

async function recordAt(sessionFolder: string, side: 'start' | 'end'): Promise<RolloutRecord | undefined> {
  // Thousands of small reads are much quicker without the thread pool.
  const fd = openSync(rolloutFile(sessionFolder), 'r');
  try {
    const { size } = fstatSync(fd);
    for (let length = Math.min(FIRST_GUESS_BYTES, size); ; length = Math.min(length * 8, size)) {
      const bytes = Buffer.alloc(length);
      readSync(fd, bytes, 0, length, side === 'start' ? 0 : size - length);
      if (side === 'end' && bytes.at(-1) !== 0x0a) return undefined;
      const cut = side === 'start' ? bytes.indexOf('\n') : bytes.lastIndexOf('\n', -2);
      if (cut === -1 && length < size) continue;
      const line = side === 'start' ? bytes.subarray(0, cut + 1) : bytes.subarray(cut + 1);
      return await decodeLine(sessionFolder, line, 1);
    }
  } finally {
    closeSync(fd);
  }
}

import { closeSync, fstatSync, openSync, readSync } from 'node:fs';
import * as z from 'zod';
import { errnoOf, orElse } from '../core/errors.ts';
import { stampSchema, type RecordOf } from './records.ts';
import { decodeRecord, parsed, rolloutFile } from './replay.ts';

/* The two ends of a rollout say what a session is and how it ended, so a list of sessions never reads what is between. */

const FIRST_GUESS_BYTES = 2048;

/** The fields of the first record that later format versions can be expected to keep. */
const headerSchema = z.object({
  time: z.number(),
  version: z.number(),
  project: z.string(),
  title: z.string(),
  plan: z.string().optional(),
  draft: z.object({}).optional(),
  fleet: z.object({}).optional(),
  forkOf: z.object({ session: z.string() }).optional(),
});
export type SessionHeader = z.infer<typeof headerSchema>;

const lastLineSchema = stampSchema.extend({ type: z.literal('session.ended') });

/** Reads a session's header from the first line of its rollout. Undefined if that line cannot be read. */
export function readHeader(sessionFolder: string): SessionHeader | undefined {
  return headerSchema.safeParse(lineAt(sessionFolder, 'start')).data;
}

/** Reads the `session.ended` record from the last line of a rollout. Undefined if that line is torn, or is another record. */
export function readEnding(sessionFolder: string): RecordOf<'session.ended'> | undefined {
  const json = lineAt(sessionFolder, 'end');
  const seq = lastLineSchema.safeParse(json).data?.seq;
  const record = seq === undefined ? undefined : orElse(undefined, () => decodeRecord(sessionFolder, json, seq));
  return record?.type === 'session.ended' ? record : undefined;
}

function lineAt(sessionFolder: string, side: 'start' | 'end'): unknown {
  let fd: number | undefined;
  try {
    // Thousands of small reads are much quicker without the thread pool.
    fd = openSync(rolloutFile(sessionFolder), 'r');
    const { size } = fstatSync(fd);
    for (let length = Math.min(FIRST_GUESS_BYTES, size); ; length = Math.min(length * 8, size)) {
      const bytes = Buffer.alloc(length);
      readSync(fd, bytes, 0, length, side === 'start' ? 0 : size - length);
      if (side === 'end' && bytes.at(-1) !== 0x0a) return undefined;
      const cut = side === 'start' ? bytes.indexOf('\n') : bytes.lastIndexOf('\n', -2);
      if (cut === -1 && length < size) continue;
      return parsed(side === 'start' ? bytes.subarray(0, cut + 1) : bytes.subarray(cut + 1));
    }
  } catch (error) {
    if (errnoOf(error)) return undefined;
    throw error;
  } finally {
    if (fd !== undefined) closeSync(fd);
  }
}

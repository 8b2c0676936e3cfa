import { createReadStream } from 'node:fs';
import { join } from 'node:path';
import * as z from 'zod';
import { describeIssues, messageOf, MycoError } from '../core/errors.ts';
import { LineSplitter } from '../core/ndjson.ts';
import { readBlob } from './blobs.ts';
import { entrySchema, FORMAT_VERSION, stampSchema, type RolloutRecord } from './records.ts';

export function rolloutFile(sessionFolder: string): string {
  return join(sessionFolder, 'rollout.jsonl');
}

const lineSchema = stampSchema.extend({
  blob: z
    .string()
    .regex(/^[0-9a-f]{64}$/)
    .optional(),
  version: z.number().optional(),
});

/**
 * Streams a session's records. A last line with no end was never acknowledged, so it is not one of them.
 * At the end of the file it asks `mayGrow`, and reads on from there if that resolves with true.
 */
export async function* replay(sessionFolder: string, mayGrow?: () => Promise<boolean>): AsyncGenerator<RolloutRecord> {
  const lines = new LineSplitter();
  let number = 0;
  let start = 0;
  do {
    for await (const chunk of createReadStream(rolloutFile(sessionFolder), { start }) as AsyncIterable<Buffer>) {
      start += chunk.length;
      for (const line of lines.push(chunk)) yield await decodeLine(sessionFolder, line, ++number);
    }
  } while (await mayGrow?.());
}

export async function decodeLine(sessionFolder: string, line: Buffer, number: number): Promise<RolloutRecord> {
  const place = `${rolloutFile(sessionFolder)}:${number}`;
  try {
    const json: unknown = JSON.parse(line.toString());
    const { seq, time, blob, version = FORMAT_VERSION } = lineSchema.parse(json);
    if (version > FORMAT_VERSION) {
      const message = `${place}: the format is version ${version}, and this myco reads up to ${FORMAT_VERSION}.`;
      throw new MycoError('RolloutUnreadable', message, { hint: 'Upgrade myco.' });
    }
    const body: unknown = blob ? JSON.parse(await readBlob(sessionFolder, blob)) : json;
    return { seq, time, ...entrySchema.parse(body) };
  } catch (error) {
    if (error instanceof MycoError) throw error;
    const reason = error instanceof z.ZodError ? describeIssues(error) : messageOf(error);
    throw new MycoError('RolloutUnreadable', `${place}: this record is damaged: ${reason}`, { cause: error });
  }
}

import { createReadStream } from 'node:fs';
import { basename, join } from 'node:path';
import * as z from 'zod';
import { describeIssues, errnoOf, isBug, messageOf, MycoError } from '../core/errors.ts';
import { parseJson } from '../core/json.ts';
import { LineSplitter } from '../core/ndjson.ts';
import { readBlob } from './blobs.ts';
import { entrySchema, FORMAT_VERSION, stampSchema, type RolloutRecord } from './records.ts';

/** Where a record's line is in the file. */
export interface RecordPosition {
  seq: number;
  offset: number;
  length: number;
}

type RecordWithPosition = [RolloutRecord, RecordPosition];

const CHUNK_BYTES = 1024 * 1024;

export function rolloutFile(sessionFolder: string): string {
  return join(sessionFolder, 'rollout.jsonl');
}

const lineSchema = stampSchema.extend({
  blob: z
    .string()
    .regex(/^[0-9a-f]{64}$/)
    .optional(),
});

/**
 * Streams a session's records. A last line that has no end, or is not JSON, was torn by a crash and never acknowledged,
 * so it is skipped. At the end of the file, reading continues if `mayGrow` resolves with true.
 */
export async function* replay(
  sessionFolder: string,
  mayGrow?: () => Promise<boolean>,
): AsyncGenerator<RecordWithPosition> {
  for await (const batch of replayInBatches(sessionFolder, mayGrow)) yield* batch;
}

/** Like `replay`, but faster, since there is no `await` for each record. Read each batch to its end before taking the next. */
export async function* replayInBatches(
  sessionFolder: string,
  mayGrow?: () => Promise<boolean>,
): AsyncGenerator<Iterable<RecordWithPosition>> {
  const lines = new LineSplitter();
  let [seq, offset, start] = [0, 0, 0];
  let torn: MycoError | undefined;
  function* recordsIn(chunk: Buffer): Generator<RecordWithPosition> {
    for (const line of lines.push(chunk)) {
      if (torn) throw torn;
      const position = { seq: ++seq, offset, length: line.length + 1 };
      offset += position.length;
      const json = parsed(line);
      if (json === undefined) torn = damaged(sessionFolder, seq, 'it is not JSON.');
      else yield [decodeRecord(sessionFolder, json, seq), position];
    }
    if (torn && lines.pendingBytes > 0) throw torn;
  }
  do {
    for await (const chunk of chunksOf(sessionFolder, start)) {
      start += chunk.length;
      yield recordsIn(chunk);
    }
  } while (await mayGrow?.());
}

/** Parses a line as JSON. Undefined if the line is not JSON. */
export function parsed(line: Buffer): unknown {
  return parseJson(line.toString(), z.unknown());
}

/** Turns a line's JSON into a record. Throws if the record is damaged, or if its `seq` is not `number`, the number of its line. */
export function decodeRecord(sessionFolder: string, json: unknown, number: number): RolloutRecord {
  if (number === 1) refuseNewerFormat(sessionFolder, json);
  try {
    const { seq, time, origin, blob } = lineSchema.parse(json);
    if (seq !== number) throw new Error(`it is record ${seq}, so a line is missing or repeated.`);
    const body: unknown = blob ? JSON.parse(readBlob(sessionFolder, blob)) : json;
    return { seq, time, ...(origin && { origin }), ...entrySchema.parse(body) };
  } catch (error) {
    if (isBug(error)) throw error;
    throw damaged(sessionFolder, number, error instanceof z.ZodError ? describeIssues(error) : messageOf(error));
  }
}

export function damaged(sessionFolder: string, number: number, reason: string): MycoError {
  const rescue = `\`myco fork ${basename(sessionFolder)} --at ${number - 1}\` makes a session of all that comes before it.`;
  const message = `${rolloutFile(sessionFolder)}:${number}: this record is damaged: ${reason}`;
  return new MycoError('RolloutUnreadable', message, { hint: number > 1 ? rescue : undefined });
}

/** Throws if a newer myco wrote the rollout. Reads only the header's version, because the rest of a newer format may not parse. */
function refuseNewerFormat(sessionFolder: string, header: unknown): void {
  const version = z.object({ version: z.number() }).safeParse(header).data?.version ?? FORMAT_VERSION;
  if (version <= FORMAT_VERSION) return;
  const message = `${rolloutFile(sessionFolder)} was written by a newer myco: its format is version ${version}, and this one reads up to ${FORMAT_VERSION}.`;
  throw new MycoError('RolloutUnreadable', message, { hint: 'Upgrade myco.' });
}

async function* chunksOf(sessionFolder: string, start: number): AsyncGenerator<Buffer> {
  try {
    yield* createReadStream(rolloutFile(sessionFolder), { start, highWaterMark: CHUNK_BYTES }) as AsyncIterable<Buffer>;
  } catch (error) {
    if (!errnoOf(error)) throw error;
    throw new MycoError('RolloutUnreadable', `Cannot read ${rolloutFile(sessionFolder)}: ${messageOf(error)}`);
  }
}

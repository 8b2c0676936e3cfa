import { createReadStream, createWriteStream } from 'node:fs';
import { rename } from 'node:fs/promises';
import { pipeline } from 'node:stream/promises';
import { syncFolder } from './blobs.ts';
import { FORMAT_VERSION } from './records.ts';
import { replay, rolloutFile } from './replay.ts';

/**
 * Replaces a rollout with a copy whose first line has this myco's format version. An older myco looks for the version only in that
 * line, so without this it would call the newer records damaged. A crash leaves either the old file or the new one.
 */
export async function raiseVersion(sessionFolder: string): Promise<void> {
  const file = rolloutFile(sessionFolder);
  const copy = `${file}.partial`;
  for await (const [header, { length }] of replay(sessionFolder)) {
    const output = createWriteStream(copy, { mode: 0o600, flush: true });
    output.write(`${JSON.stringify({ ...header, version: FORMAT_VERSION })}\n`);
    await pipeline(createReadStream(file, { start: length }), output);
    break;
  }
  await rename(copy, file);
  await syncFolder(sessionFolder);
}

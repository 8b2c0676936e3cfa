import { createHash } from 'node:crypto';
import { mkdir, open, readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { errnoOf } from '../core/errors.ts';

/** Payloads too large for a line of the rollout: files beside it, each named by its SHA-256. */
const FOLDER = 'blobs';

export function blobName(content: string): string {
  return createHash('sha256').update(content).digest('hex');
}

/** Resolves once the blob is durable, so that no line ever names a file that a crash could lose. */
export async function writeBlob(sessionFolder: string, name: string, content: string): Promise<void> {
  const folder = join(sessionFolder, FOLDER);
  if (await mkdir(folder, { recursive: true, mode: 0o700 })) await syncFolder(sessionFolder);
  let file;
  try {
    file = await open(join(folder, name), 'wx', 0o600);
    await file.writeFile(content);
    await file.datasync();
  } catch (error) {
    if (errnoOf(error) !== 'EEXIST') throw error;
  } finally {
    await file?.close();
  }
  await syncFolder(folder);
}

export function readBlob(sessionFolder: string, name: string): Promise<string> {
  return readFile(join(sessionFolder, FOLDER, name), 'utf8');
}

/** A new file is not durable until the folder that names it is. */
export async function syncFolder(folder: string): Promise<void> {
  const handle = await open(folder, 'r');
  await handle.sync().finally(() => handle.close());
}

/* Payloads too large for a line of the rollout are stored in files beside it, each named by its SHA-256. */
import { createHash } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { mkdir, open, rename } from 'node:fs/promises';
import { join } from 'node:path';

const FOLDER = 'blobs';

export function blobName(content: string): string {
  return createHash('sha256').update(content).digest('hex');
}

/** Writes a blob, and resolves once it is durable, so that no line of the rollout names a file that a crash could lose. */
export async function writeBlob(sessionFolder: string, name: string, content: string): Promise<void> {
  const folder = join(sessionFolder, FOLDER);
  if (await mkdir(folder, { recursive: true, mode: 0o700 })) await syncFolder(sessionFolder);
  // Renaming makes the blob appear whole or not at all.
  const partial = join(folder, 'partial');
  await writeDurably(partial, content);
  await rename(partial, join(folder, name));
  await syncFolder(folder);
}

export function readBlob(sessionFolder: string, name: string): string {
  return readFileSync(join(sessionFolder, FOLDER, name), 'utf8');
}

export async function writeDurably(path: string, content: string | Buffer): Promise<void> {
  const file = await open(path, 'w', 0o600);
  try {
    await file.writeFile(content);
    await file.datasync();
  } finally {
    await file.close();
  }
}

/** Syncs a folder to disk. A new file is not durable until its entry in the folder is. */
export async function syncFolder(folder: string): Promise<void> {
  const handle = await open(folder, 'r');
  await handle.sync().finally(() => handle.close());
}

import { randomUUID } from 'node:crypto';
import { MAX_OUTPUT_BYTES, type Shell } from './shell.ts';

export const MAX_READ_BYTES = 512 * 1024;
const FILES_PER_BATCH = MAX_OUTPUT_BYTES / MAX_READ_BYTES;

const READ_SCRIPT = `end=$1; shift; for file; do [ -f "$file" ] && head -c ${MAX_READ_BYTES} "$file"; printf %s "$end"; done`;

export interface FileText {
  path: string;
  text: string;
}

/** Reads files by absolute path, in batches. A file that the shell may not read comes back empty. */
export async function* readFiles(shell: Shell, paths: string[]): AsyncGenerator<FileText[]> {
  const end = randomUUID();
  for (let start = 0; start < paths.length; start += FILES_PER_BATCH) {
    const batch = paths.slice(start, start + FILES_PER_BATCH);
    const texts = (await shell({ script: READ_SCRIPT, args: [end, ...batch], cwd: '/' })).stdout.split(end);
    yield batch.map((path, index) => ({ path, text: texts[index] ?? '' }));
  }
}

import { randomUUID } from 'node:crypto';
import { MOST_BYTES, type Shell } from './shell.ts';

export const LARGEST_READ_BYTES = 512 * 1024;
const BATCH = MOST_BYTES / LARGEST_READ_BYTES;

const READ = `end=$1; shift; for file; do [ -f "$file" ] && head -c ${LARGEST_READ_BYTES} "$file"; printf %s "$end"; done`;

export interface FileText {
  path: string;
  text: string;
}

/** Reads files by their absolute paths, a batch at a time. One that the shell may not read comes back empty. */
export async function* readFiles(shell: Shell, paths: string[]): AsyncGenerator<FileText[]> {
  const end = randomUUID();
  for (let start = 0; start < paths.length; start += BATCH) {
    const batch = paths.slice(start, start + BATCH);
    const texts = (await shell({ script: READ, args: [end, ...batch], cwd: '/' })).stdout.split(end);
    yield batch.map((path, index) => ({ path, text: texts[index] ?? '' }));
  }
}

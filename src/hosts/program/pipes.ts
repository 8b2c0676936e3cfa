import { execFileSync } from 'node:child_process';
import { constants, mkdtempSync, openSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { errnoOf } from '../../core/errors.ts';

/** Each batch of pipes is twice as large as the last, up to this size. */
const LARGEST_BATCH = 128;

export interface Pipe {
  readFd: number;
  writeFd: number;
}

const spare: Pipe[] = [];
let batch = 8;

/**
 * A real pipe, where one is needed and can be made. Node gives its children sockets, and on Linux a socket cannot be
 * opened again, so `echo oops > /dev/stderr` would fail. Node has no pipe(2) either, hence FIFOs, a batch at a time.
 */
export function takePipe(): Pipe | undefined {
  if (process.platform !== 'linux') return undefined;
  try {
    if (spare.length === 0) refill();
  } catch (error) {
    // With no mkfifo or no temporary folder, sockets are used, which work for nearly every command.
    const hasMkfifoFailed = error instanceof Error && 'status' in error;
    if (!hasMkfifoFailed && errnoOf(error) === undefined) throw error;
  }
  return spare.pop();
}

function refill(): void {
  const folder = mkdtempSync(join(tmpdir(), 'myco-pipes-'));
  batch = Math.min(2 * batch, LARGEST_BATCH);
  try {
    const paths = Array.from({ length: batch }, (_, index) => join(folder, String(index)));
    execFileSync('mkfifo', paths, { stdio: 'ignore' });
    for (const path of paths) {
      const readFd = openSync(path, constants.O_RDONLY | constants.O_NONBLOCK);
      spare.push({ readFd, writeFd: openSync(path, constants.O_WRONLY) });
    }
  } finally {
    rmSync(folder, { recursive: true });
  }
}

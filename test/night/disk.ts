import { spawnSync } from 'node:child_process';
import { appendFileSync, mkdtempSync, realpathSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

const DISK_BYTES = 256 * 2 ** 20;
const BLOCK = Buffer.alloc(2 ** 20);
const TOP_UP_MS = 20;

/** Runs `program` with a small disk that only it can see, whose path it gets as `--disk`. Returns its exit code. */
export function runWithSmallDisk(program: string, args: string[]): number {
  const disk = realpathSync(mkdtempSync(join(tmpdir(), 'myco-disk-')));
  const mounts = ['--dev-bind', '/', '/', '--size', String(DISK_BYTES), '--tmpfs', disk];
  const command = [process.execPath, program, ...args, '--disk', disk];
  const { status, error } = spawnSync('bwrap', [...mounts, '--die-with-parent', ...command], { stdio: 'inherit' });
  rmSync(disk, { recursive: true });
  if (error) throw new Error(`The small disk is mounted with bubblewrap, which did not start: ${error.message}`);
  return status ?? 1;
}

/** Fills the disk of `folder`, and takes whatever room is freed on it, until the returned function is called. */
export function fillDisk(folder: string): () => void {
  const filler = join(folder, 'filler');
  const topUp = (): void => {
    try {
      for (;;) appendFileSync(filler, BLOCK);
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code !== 'ENOSPC') throw error;
    }
  };
  topUp();
  const timer = setInterval(topUp, TOP_UP_MS);
  return () => {
    clearInterval(timer);
    rmSync(filler);
  };
}

import { spawnSync } from 'node:child_process';
import { existsSync, readFileSync } from 'node:fs';
import { vi, type TestContext } from 'vitest';

/** Whether a process is alive. One that has died but not been reaped does not count, since in a container nothing may ever reap it. */
export function isRunning(pid: number): boolean {
  if (process.platform !== 'linux')
    return /^[^Z]/.test(spawnSync('ps', ['-o', 'stat=', '-p', String(pid)]).stdout.toString());
  try {
    return !/\) [ZX] /.test(readFileSync(`/proc/${pid}/stat`, 'utf8'));
  } catch {
    return false;
  }
}

/** The process id that a command outside the sandbox writes to `file`, once it has. For one inside, see marks.ts. */
export function pidIn(file: string): Promise<number> {
  const read = () =>
    existsSync(file) && /^\d+\n/.test(readFileSync(file, 'utf8')) && Number.parseInt(readFileSync(file, 'utf8'));
  return vi.waitUntil(read, { timeout: 60_000, interval: 20 });
}

const ONLY_ON_LINUX = ['bwrap', 'setsid'];

/** Skips the test without `program`, except in CI, where it must be there if the system can have it. */
export function needs(program: string, context: TestContext): void {
  if (ONLY_ON_LINUX.includes(program)) needsLinux(program, context);
  if (spawnSync('sh', ['-c', 'command -v "$0"', program]).status === 0) return;
  if (process.env.CI) throw new Error(`${program} is not installed`);
  context.skip(`${program} is not installed`);
}

/** Skips the test on any other system. `feature` is what it needs of Linux. */
export function needsLinux(feature: string, { skip }: TestContext): void {
  skip(process.platform !== 'linux', `only Linux has ${feature}`);
}

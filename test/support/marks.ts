import { spawnSync } from 'node:child_process';
import { readdirSync, statSync } from 'node:fs';
import { vi } from 'vitest';

/*
 * A command in the sandbox has process ids of its own, which mean other processes outside it. So a command marks itself by
 * holding a file open, and a test finds it, and all that it started, by that file.
 */

const MARK_DESCRIPTOR = 7;

/** A shell command that marks its shell with `$OUT/name`. */
export function mark(name: string): string {
  return `exec ${MARK_DESCRIPTOR}>"$OUT/${name}"; echo >&${MARK_DESCRIPTOR}`;
}

export class Marked {
  private constructor(private readonly file: string) {}

  /** Resolves once a command has marked itself with `file`. */
  static async by(file: string): Promise<Marked> {
    // The file exists a moment before the shell holds it by `MARK_DESCRIPTOR`, so the line in it is the sign.
    await vi.waitUntil(() => statSync(file, { throwIfNoEntry: false })?.size, { timeout: 60_000, interval: 20 });
    return new Marked(file);
  }

  isRunning(): boolean {
    return this.#pids().length > 0;
  }

  /** The process id of the host program that runs the command. */
  host(): number {
    // Any of the marked processes may end meanwhile, as each `sleep` of a loop does, so all are tried.
    for (let pid of this.#pids())
      while (pid > 1) {
        const row = spawnSync('ps', ['-o', 'ppid=', '-o', 'args=', '-p', String(pid)], { encoding: 'utf8' }).stdout;
        if (/^\s*\d+\s+myco host/.test(row)) return pid;
        pid = Number.parseInt(row);
      }
    throw new Error(`No host runs a command that is marked with ${this.file}.`);
  }

  #pids(): number[] {
    if (process.platform !== 'linux')
      return spawnSync('lsof', ['-t', this.file], { encoding: 'utf8' }).stdout.split('\n').filter(Boolean).map(Number);
    const { dev, ino } = statSync(this.file);
    const holdsFile = (pid: number) => {
      try {
        const held = statSync(`/proc/${pid}/fd/${MARK_DESCRIPTOR}`);
        return held.dev === dev && held.ino === ino;
      } catch {
        // It has ended, has no such descriptor, or is another user's.
        return false;
      }
    };
    return readdirSync('/proc').map(Number).filter(Number.isInteger).filter(holdsFile);
  }
}

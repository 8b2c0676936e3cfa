import { existsSync, mkdtempSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import type { Git } from './git.ts';
import { runShell } from './shell.ts';

export interface Trial {
  outcome: 'passes' | 'fails' | 'does not install' | 'hangs';
  tail: string;
  ms: number;
}

/** Installs and tests a branch as a newcomer would, each time in a new clone, so that nothing stale can answer for it. */
export class FreshClones {
  constructor(
    private readonly scratch: string,
    private readonly commands: { install: string; verify: string },
    private readonly env: NodeJS.ProcessEnv,
  ) {}

  async test(source: Git, branch: string, timeoutMs?: number): Promise<Trial> {
    const start = Date.now();
    const folder = mkdtempSync(join(this.scratch, 'fresh-'));
    const [cwd, installed] = [source.clone(branch, join(folder, 'clone')).folder, join(folder, 'installed')];
    const { code, tail } = await runShell(
      'eval "$1" && touch "$2" && eval "$3"',
      [this.commands.install, installed, this.commands.verify],
      { cwd, env: this.env, timeoutMs },
    );
    const failure = code === null ? 'hangs' : existsSync(installed) ? 'fails' : 'does not install';
    rmSync(folder, { recursive: true, force: true });
    return { outcome: code === 0 ? 'passes' : failure, tail, ms: Date.now() - start };
  }
}

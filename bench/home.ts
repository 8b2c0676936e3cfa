import { execFileSync } from 'node:child_process';
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join, resolve } from 'node:path';
import type { Launch } from './measure.ts';

/** The plain `rg` of a script or a peer is the one that myco has. */
const PATH = `${resolve('node_modules/@vscode/ripgrep-linux-x64/bin')}:${process.env.PATH}`;

/** A throwaway home, with a repository in it. It has no key, and no variable of the user's. */
export class Home {
  readonly folder = mkdtempSync(join(tmpdir(), 'myco-bench-'));
  readonly cwd = join(this.folder, 'project');
  readonly env = { PATH, HOME: this.folder, TMPDIR: join(this.folder, 'tmp'), SHELL: '/bin/bash' };

  constructor(files: Record<string, string> = {}) {
    for (const [name, content] of Object.entries({ 'README.md': '', ...files }))
      this.write(join('project', name), content);
    mkdirSync(this.env.TMPDIR);
    this.write('.gitconfig', '[user]\nname = myco\nemail = myco@myco.invalid\n');
    execFileSync(
      'sh',
      ['-c', 'git init -qb main && git add . && git -c maintenance.auto=false commit -qm Start && git gc -q'],
      {
        cwd: this.cwd,
        env: this.env,
      },
    );
  }

  write(name: string, content: string | object): void {
    mkdirSync(dirname(join(this.folder, name)), { recursive: true });
    writeFileSync(join(this.folder, name), typeof content === 'string' ? content : JSON.stringify(content));
  }

  read(name: string): string {
    return readFileSync(join(this.folder, name), 'utf8');
  }

  launch(argv: string[], env: NodeJS.ProcessEnv = {}): Launch {
    return { argv, cwd: this.cwd, env: { ...this.env, ...env } };
  }

  remove(): void {
    rmSync(this.folder, { recursive: true, force: true, maxRetries: 20 });
  }
}

export async function withHome<Result>(
  files: Record<string, string>,
  work: (home: Home) => Promise<Result>,
): Promise<Result> {
  const home = new Home(files);
  return work(home).finally(() => home.remove());
}

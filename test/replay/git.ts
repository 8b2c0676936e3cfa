import { spawnSync } from 'node:child_process';
import { CannotReplay } from './options.ts';

/** Runs git in one folder. */
export class Git {
  constructor(
    readonly folder: string,
    private readonly env: NodeJS.ProcessEnv,
  ) {}

  bytes(args: string[], input?: Buffer): Buffer {
    const { error, status, stdout, stderr } = spawnSync('git', ['-C', this.folder, ...args], {
      env: this.env,
      input,
      maxBuffer: Infinity,
    });
    if (error) throw error;
    if (status !== 0) throw new CannotReplay(`git ${args[0]} failed in ${this.folder}: ${stderr.toString().trim()}`);
    return stdout;
  }

  text(...args: string[]): string {
    return this.bytes(args).toString().trimEnd();
  }

  files(commit: string): string[] {
    return this.text('ls-tree', '-r', '-z', '--name-only', commit).split('\0').filter(Boolean);
  }

  tree(commit: string): string {
    return this.text('rev-parse', `${commit}^{tree}`);
  }

  /** What `git apply` needs to make `to` out of `from`, with binary files and modes. */
  patch(from: string, to: string): Buffer {
    return this.bytes(['diff-tree', '-r', '--patch', '--binary', '--find-renames', from, to]);
  }

  clone(branch: string, into: string): Git {
    this.text('clone', '--quiet', '--single-branch', '--branch', branch, '.', into);
    const clone = new Git(into, this.env);
    clone.text('config', 'user.name', 'Replay');
    clone.text('config', 'user.email', 'replay@myco.invalid');
    return clone;
  }
}

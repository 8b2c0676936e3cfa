import { MycoError } from '../core/errors.ts';
import type { HostApi } from '../hosts/protocol.ts';

const TIMEOUT_SECONDS = 1800;

export interface GitOptions {
  stdin?: string;
  signal?: AbortSignal;
}

export interface GitResult {
  ok: boolean;
  exitCode: number;
  stdout: string;
  /** Both streams, for a person to read. */
  output: string;
}

export interface Identity {
  name: string;
  email: string;
}

/** git in one folder of a host. Arguments never pass through a shell. */
export class Git {
  constructor(
    readonly api: HostApi,
    readonly folder: string,
    readonly env: Record<string, string> = {},
  ) {}

  /** The same git, with more variables. */
  with(env: Record<string, string>): Git {
    return new Git(this.api, this.folder, { ...this.env, ...env });
  }

  /** For a command whose failure is an answer. */
  attempt(args: string[], options?: GitOptions): Promise<GitResult> {
    // Without optional locks, looking at the user's checkout never gets in the way of the user's own git.
    return this.#exec(['git', '--no-optional-locks', ...args], options);
  }

  /** Runs a fixed script beside git, in its folder and environment. `args` are its `$1` and onwards, and so stay text. */
  shell(script: string, args: string[] = [], options?: GitOptions): Promise<GitResult> {
    return this.#exec(['sh', '-c', script, 'sh', ...args], options);
  }

  async #exec(argv: [string, ...string[]], { stdin, signal }: GitOptions = {}): Promise<GitResult> {
    const launch = { argv, cwd: this.folder, env: this.env, stdin, timeoutSeconds: TIMEOUT_SECONDS };
    const { exitCode, stdout, stderr } = await this.api.exec(launch, signal);
    signal?.throwIfAborted();
    return { ok: exitCode === 0, exitCode, stdout, output: `${stdout}${stderr}`.trim() };
  }

  async run(args: string[], options?: GitOptions): Promise<string> {
    const result = await this.attempt(args, options);
    if (!result.ok) throw this.failure(args, result);
    return result.stdout.replace(/\n$/, '');
  }

  /** The output of a command, or undefined if it fails. */
  async query(args: string[]): Promise<string | undefined> {
    const { ok, stdout } = await this.attempt(args);
    return ok ? stdout.trim() : undefined;
  }

  /** For a command that was given `-z`. */
  async list(args: string[]): Promise<string[]> {
    return (await this.run(args)).split('\0').filter(Boolean);
  }

  async succeeds(args: string[]): Promise<boolean> {
    return (await this.attempt(args)).ok;
  }

  /** The paths that differ from HEAD, untracked files too. */
  async uncommitted(): Promise<string[]> {
    const entries = await this.list(['status', '--porcelain', '-z', '--no-renames', '--untracked-files=all']);
    return entries.map((entry) => entry.slice('XY '.length));
  }

  async identity(role: 'author' | 'committer'): Promise<Identity> {
    const [, name = '', email = ''] =
      /^(.*) <(.*)> /.exec(await this.run(['var', `GIT_${role.toUpperCase()}_IDENT`])) ?? [];
    return { name, email };
  }

  /** The tree of `commit`, with these paths as they are in the folder. It overwrites the index, so it is for a git with one of its own. */
  async treeWith(commit: string, paths: string[]): Promise<string> {
    await this.run(['read-tree', commit]);
    await this.run(['update-index', '--add', '--remove', '--replace', '-z', '--stdin'], { stdin: paths.join('\0') });
    return this.run(['write-tree']);
  }

  failure(args: string[], { output }: GitResult): MycoError {
    return new MycoError('GitFailed', `\`git ${args[0]}\` failed in ${this.folder}.`, { output });
  }
}

/** A pathspec for exactly this path, whatever characters it holds. */
export function literal(path: string): string {
  return `:(literal)${path}`;
}

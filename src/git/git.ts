import { posix } from 'node:path';
import { MycoError } from '../core/errors.ts';
import { saysDiskIsFull } from '../core/full-disk.ts';
import { hasRoom } from '../hosts/disk-room.ts';
import type { HostApi } from '../hosts/protocol.ts';

const TIMEOUT_SECONDS = 1800;
/** Matches an error line from git itself or its sandbox, as opposed to the output of a hook. */
const GIT_ERROR = /^(fatal|error|cp|sh|bwrap): |^\S*\.git\b/;
/** Git's errors for a file that it has created but cannot write. They name no cause, and are taken to mean a full disk. */
const UNWRITTEN_FILE = /: (couldn't write '.*\.lock'$|unable to write file |failed to write new configuration file )/;
/** Git's other failures to write. A lock or a signature may cause these too, so the disk is tested for room. */
const UNWRITTEN = /\b(unable to|could not|couldn't|cannot|failed to) write\b/i;

const NO_HOOKS = ['-c', 'core.hooksPath=/dev/null', '-c', 'core.fsmonitor=false'];
/** Stops git from discovering bare repositories: a sandboxed agent can make any folder look like one, whose config git would obey. */
const NO_BARE = ['-c', 'safe.bareRepository=explicit'];
/** Git commands that run no hook, and must report the user's real settings. */
const READS_SETTINGS = ['config', 'rev-parse'];
/** Frequent git commands that start no hook, filter or signer, and so leave no process. The host can start these more cheaply. */
const LEAVES_NO_PROCESS = new Set(
  `cat-file config count-objects diff-tree for-each-ref init log ls-tree merge-base mktree pack-objects rev-list rev-parse
  show-ref unpack-objects var version`.split(/\s+/),
);

type Argv = [string, ...string[]];

export interface GitOptions {
  stdin?: string;
  /** Lets the host keep this git running for the next `stdin`. See `exec` in the host protocol. */
  answerEnd?: string;
  signal?: AbortSignal;
}

export interface GitResult {
  ok: boolean;
  exitCode: number;
  stdout: string;
  /** stdout and stderr together, for a person to read. */
  output: string;
}

export interface Identity {
  name: string;
  email: string;
}

/** Runs git in one folder of a host. No shell expands its arguments. */
export class Git {
  constructor(
    readonly api: HostApi,
    readonly folder: string,
    readonly env: Record<string, string> = {},
    private readonly runsHooks = true,
  ) {}

  /** A copy of this runner with more environment variables. */
  with(env: Record<string, string>): Git {
    return new Git(this.api, this.folder, { ...this.env, ...env }, this.runsHooks);
  }

  /** A copy of this runner for a checkout whose hooks may run what a confined agent has written. */
  withoutHooks(): Git {
    return new Git(this.api, this.folder, this.env, false);
  }

  /** Runs git and resolves with the result even if git fails, whereas `run` throws. */
  attempt(args: string[], options?: GitOptions): Promise<GitResult> {
    return this.#exec(this.#argvOf(args), options, LEAVES_NO_PROCESS.has(verbOf(args)));
  }

  /** Runs git with a file on its host as its input or output. This is for binary data such as a pack, since `run` carries only text. */
  async runWithFile(args: string[], redirection: '<' | '>', file: string, options?: GitOptions): Promise<void> {
    const script = `file=$1; shift; exec "$@" ${redirection} "$file"`;
    const argv: Argv = ['sh', '-c', script, 'sh', file, ...this.#argvOf(args)];
    const result = await this.#exec(argv, options, LEAVES_NO_PROCESS.has(verbOf(args)));
    if (!result.ok) throw this.failure(args, result);
  }

  #argvOf(args: string[]): Argv {
    const settings = this.runsHooks ? [] : [...NO_BARE, ...(READS_SETTINGS.includes(args[0] ?? '') ? [] : NO_HOOKS)];
    // Without optional locks, reading the user's checkout never blocks the user's own git commands.
    return ['git', '--no-optional-locks', ...settings, ...args];
  }

  /** Runs a fixed shell script in git's folder and environment. `args` become `$1` and onwards, so they are never parsed as code. */
  shell(script: string, args: string[] = [], options?: GitOptions): Promise<GitResult> {
    return this.#exec(['sh', '-c', script, 'sh', ...args], options);
  }

  async #exec(argv: Argv, { signal, ...input }: GitOptions = {}, leavesNoProcess = false): Promise<GitResult> {
    const spec = { argv, cwd: this.folder, env: this.env, ...input, leavesNoProcess, timeoutSeconds: TIMEOUT_SECONDS };
    const { exitCode, stdout, stderr } = await this.api.exec(spec, signal);
    signal?.throwIfAborted();
    if (exitCode !== 0 && (await this.#lacksRoom(stderr)))
      throw new MycoError('DiskFull', `git has no room on the disk of ${this.folder}.`, { output: stderr });
    // A git that is kept running (see `answerEnd`) prints only acknowledgements on stdout, which would clutter an error.
    const output = input.answerEnd ? stderr : `${stdout}${stderr}`;
    return { ok: exitCode === 0, exitCode, stdout, output: output.trim() };
  }

  async #lacksRoom(stderr: string): Promise<boolean> {
    const errors = stderr.split('\n').filter((line) => GIT_ERROR.test(line));
    if (errors.some((line) => saysDiskIsFull(line) || UNWRITTEN_FILE.test(line))) return true;
    return errors.some((line) => UNWRITTEN.test(line)) && !(await hasRoom(this.api, this.folder));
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

  /** The NUL-separated entries that a command given `-z` prints. */
  async list(args: string[]): Promise<string[]> {
    return (await this.run(args)).split('\0').filter(Boolean);
  }

  async lines(args: string[]): Promise<string[]> {
    return (await this.run(args)).split('\n').filter(Boolean);
  }

  /** Whether a file or folder exists on git's host. `path` is absolute, or relative to git's folder. */
  async exists(path: string): Promise<boolean> {
    return (await this.api.changedAt({ path: posix.resolve(this.folder, path) })) !== null;
  }

  async succeeds(args: string[]): Promise<boolean> {
    return (await this.attempt(args)).ok;
  }

  /** The paths that differ from HEAD, including untracked files. */
  async uncommitted(): Promise<string[]> {
    // Where hooks are off, do not look inside a nested repository, since git would obey its config.
    const nested = this.runsHooks ? [] : ['--ignore-submodules=dirty'];
    const entries = await this.list([
      'status',
      '--porcelain',
      '-z',
      '--no-renames',
      '--untracked-files=all',
      ...nested,
    ]);
    return entries.map((entry) => entry.slice('XY '.length));
  }

  /** The commit of each branch whose name is under `prefix`, by the branch's name. */
  async branchesUnder(prefix: string): Promise<Map<string, string>> {
    const format = '--format=%(refname:lstrip=2) %(objectname)';
    const rows = await this.lines(['for-each-ref', format, `refs/heads/${prefix}`]);
    return new Map(rows.map((row) => row.split(' ') as [string, string]));
  }

  async identity(role: 'author' | 'committer'): Promise<Identity> {
    const [, name = '', email = ''] =
      /^(.*) <(.*)> /.exec(await this.run(['var', `GIT_${role.toUpperCase()}_IDENT`])) ?? [];
    return { name, email };
  }

  /** Writes the tree of `commit` with `paths` as they are on disk. This overwrites the index, so set GIT_INDEX_FILE first. */
  async treeWith(commit: string, paths: string[]): Promise<string> {
    await this.run(['read-tree', commit]);
    await this.run(['update-index', '--add', '--remove', '--replace', '-z', '--stdin'], { stdin: paths.join('\0') });
    return this.run(['write-tree']);
  }

  /** Merges two commits without touching any file. Exit code 1 means conflicts, and `tree` then has their markers. */
  async mergeTree(ours: string, theirs: string): Promise<GitResult & { tree?: string; conflicts: string[] }> {
    const args = ['merge-tree', '--write-tree', '--name-only', '--no-messages', '-z', ours, theirs];
    const result = await this.attempt(args);
    const [tree, ...conflicts] = result.stdout.split('\0').filter(Boolean);
    return { ...result, tree, conflicts };
  }

  failure(args: string[], { output }: GitResult): MycoError {
    return new MycoError('GitFailed', `\`git ${verbOf(args)}\` failed in ${this.folder}.`, { output });
  }
}

/** The git command in `args`, which may follow settings. */
function verbOf(args: string[]): string {
  return args.find((arg, index) => arg !== '-c' && args[index - 1] !== '-c') ?? '';
}

/** A pathspec that matches exactly this path, whatever characters are in it. */
export function literal(path: string): string {
  return `:(literal)${path}`;
}

import { randomUUID } from 'node:crypto';
import { readFile, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import * as z from 'zod';
import { describeIssues, MycoError } from '../../core/errors.ts';
import { Semaphore } from '../../core/semaphore.ts';
import { Git, type Identity } from '../../git/git.ts';
import { presentIn } from '../../git/transfer.ts';
import type { RunRef } from '../protocol.ts';

const ENTRY_FILE = 'page.json';
const READ_SECONDS = 600;
/** Matches the git settings that the project needs in order to reach its remotes. */
const REMOTE_SETTINGS = String.raw`^(credential\.|http\.|url\.|core\.sshcommand$)`;

export const QUIET_FETCH = [
  'fetch',
  '--quiet',
  '--no-tags',
  '--no-write-fetch-head',
  '--no-auto-maintenance',
  '--no-recurse-submodules',
];

/**
 * A bare repository through which a run fetches from and pushes to its remote. It borrows the project's objects, and keeps transcripts
 * out of the project, where agents could read them. Its methods take ref names without the prefix `refs/myco/RUN/`.
 */
export class StagingRepo {
  readonly #fetches = new Semaphore();

  private constructor(
    readonly git: Git,
    private readonly project: Git,
    private readonly run: Pick<RunRef, 'id' | 'remote'>,
  ) {}

  /** Creates the repository in `folder`, or reopens it. */
  static async open(folder: string, project: Git, run: Pick<RunRef, 'id' | 'remote'>): Promise<StagingRepo> {
    const paths = ['--path-format=absolute', '--git-path', 'objects', '--git-path', 'shallow'];
    const [[format, objects, shallow = ''], { stdout: remoteSettings }] = await Promise.all([
      project.lines(['rev-parse', '--show-object-format', ...paths]),
      project.attempt(['config', '--local', '--includes', '-z', '--get-regexp', REMOTE_SETTINGS]),
    ]);
    await project.run(['init', '--quiet', '--bare', '--template=', `--object-format=${format}`, folder]);
    await writeFile(join(folder, 'objects/info/alternates'), `${objects}\n`);
    const shallowCommits = await project.api.readFile({ path: shallow });
    if (shallowCommits) await writeFile(join(folder, 'shallow'), shallowCommits);
    const settings = remoteSettings.split('\0').flatMap((entry) => (entry ? [entry.split(/\n(.*)/s)] : []));
    const config = settings.flatMap(([key = '', value = 'true'], index): [string, string][] => [
      [`GIT_CONFIG_KEY_${index}`, key],
      [`GIT_CONFIG_VALUE_${index}`, value],
    ]);
    const env = {
      GIT_DIR: folder,
      GIT_TERMINAL_PROMPT: '0',
      ...(settings.length > 0 && { GIT_CONFIG_COUNT: String(settings.length), ...Object.fromEntries(config) }),
    };
    return new StagingRepo(new Git(project.api, folder, env), project, run);
  }

  /** Fetches the refs under each of `folders`, and resolves with their commits by ref name. */
  fetch(...folders: string[]): Promise<Map<string, string>> {
    const prefixes = folders.map((folder) => this.#ref(folder));
    return this.#fetches.run(async () => {
      const refspecs = prefixes.map((prefix) => `+${prefix}/*:${prefix}/*`);
      await this.#runOnRemote([...QUIET_FETCH, this.run.remote, ...refspecs]);
      const rows = await this.git.lines(['for-each-ref', '--format=%(refname:lstrip=3) %(objectname)', ...prefixes]);
      return new Map(rows.map((row) => row.split(' ') as [string, string]));
    });
  }

  async fetchCommits(commits: string[]): Promise<void> {
    if (commits.length > 0) await this.#runOnRemote([...QUIET_FETCH, '--stdin', this.run.remote], commits.join('\n'));
  }

  /** Pushes all the refs or none. Resolves with false if the `expected` ref is not at its `commit` or, with no `commit`, exists. */
  async push(refs: Record<string, string>, expected?: { name: string; commit?: string }): Promise<boolean> {
    const lease = expected ? [`--force-with-lease=${this.#ref(expected.name)}:${expected.commit ?? ''}`] : [];
    const updates = Object.entries(refs).map(
      ([name, commit]) => `${name === expected?.name ? '' : '+'}${commit}:${this.#ref(name)}`,
    );
    const atomic = updates.length > 1 ? ['--atomic'] : [];
    const flags = ['--porcelain', '--no-verify', '--no-follow-tags', ...atomic, ...lease];
    const { ok, stdout, output } = await this.git.attempt(['push', ...flags, this.run.remote, ...updates]);
    if (ok || stdout.includes('(stale info)')) return ok;
    throw remoteUnreachable(this.run.remote, output);
  }

  /** Makes a commit that holds `entry` as JSON. Its `parents` stay reachable, and so are pushed with it. */
  async write(entry: unknown, parents: string[], { name, email }: Identity): Promise<string> {
    const blob = await this.#withFile(async (file) => {
      await writeFile(file, JSON.stringify(entry));
      return this.git.run(['hash-object', '-w', '--no-filters', file]);
    });
    const tree = await this.git.run(['mktree'], { stdin: `100644 blob ${blob}\t${ENTRY_FILE}\n` });
    const author = { GIT_AUTHOR_NAME: name, GIT_AUTHOR_EMAIL: email };
    const git = this.git.with({ ...author, GIT_COMMITTER_NAME: name, GIT_COMMITTER_EMAIL: email });
    const parentArgs = [...new Set(parents)].flatMap((parent) => ['-p', parent]);
    return git.run(['commit-tree', tree, ...parentArgs, '-m', `myco run ${this.run.id}`]);
  }

  /** Reads the entry of each commit. The entries can exceed a host's limit on output, so they go through a file. */
  async read<Entry>(commits: string[], schema: z.ZodType<Entry>): Promise<Entry[]> {
    if (commits.length === 0) return [];
    const { api, folder: cwd, env } = this.git;
    const lines = await this.#withFile(async (file) => {
      const stdin = commits.map((commit) => `${commit}:${ENTRY_FILE}\n`).join('');
      const argv: [string, ...string[]] = ['sh', '-c', 'git cat-file --batch= > "$0"', file];
      await api.exec({ argv, cwd, env, stdin, leavesNoProcess: true, timeoutSeconds: READ_SECONDS });
      return (await readFile(file, 'utf8')).split('\n').filter((line) => line.startsWith('{'));
    });
    const values = lines.map((line): unknown => JSON.parse(line));
    const entries = z.array(schema).length(commits.length).safeParse(values);
    if (entries.success) return entries.data;
    const message = `This myco cannot read run ${this.run.id}: ${describeIssues(entries.error)}.`;
    const hint = 'Install the same version of myco on every machine of the fleet.';
    throw new MycoError('FleetUnavailable', message, { hint });
  }

  /** The first-parent commits after `since` up to `tip`, oldest first. */
  async between(since: string, tip: string): Promise<string[]> {
    if (since === tip) return [];
    return this.git.lines(['rev-list', '--first-parent', '--reverse', tip, `^${since}`, '--']);
  }

  /** Filters `commits` down to those that this repository has. */
  present(commits: string[]): Promise<string[]> {
    return presentIn(this.git, commits);
  }

  /** Copies commits of code, with their history, into the project's repository. */
  async copyToProject(commits: string[]): Promise<void> {
    if (commits.length === 0) return;
    const anyCommit = '--upload-pack=git -c uploadpack.allowAnySHA1InWant=true upload-pack';
    await this.project.run([...QUIET_FETCH, anyCommit, '--stdin', this.git.folder], { stdin: commits.join('\n') });
  }

  #ref(name: string): string {
    return refOf(this.run.id, name);
  }

  async #runOnRemote(args: string[], stdin?: string): Promise<void> {
    const { ok, output } = await this.git.attempt(args, { stdin });
    if (!ok) throw remoteUnreachable(this.run.remote, output);
  }

  #withFile<T>(use: (file: string) => Promise<T>): Promise<T> {
    const file = join(this.git.folder, `page-${randomUUID()}`);
    return use(file).finally(() => rm(file, { force: true }));
  }
}

export function refOf(run: string, name: string): string {
  return `refs/myco/${run}/${name}`;
}

export function remoteUnreachable(remote: string, output: string): MycoError {
  const hint = 'Each machine of a fleet must be able to fetch from it and push to it, with no prompt.';
  return new MycoError('FleetUnavailable', `git cannot use the remote ${remote}.`, { hint, output });
}

import { randomUUID } from 'node:crypto';
import { readFile, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import * as z from 'zod';
import { describeIssues, MycoError } from '../../core/errors.ts';
import { Semaphore } from '../../core/semaphore.ts';
import { Git, type Identity } from '../../git/git.ts';
import type { RunRef } from '../protocol.ts';

const PAGE = 'page.json';
const READ_SECONDS = 600;
/** How the project reaches its remotes. */
const OF_REMOTES = String.raw`^(credential\.|http\.|url\.|core\.sshcommand$)`;

export const QUIET_FETCH = [
  'fetch',
  '--quiet',
  '--no-tags',
  '--no-write-fetch-head',
  '--no-auto-maintenance',
  '--no-recurse-submodules',
];

/** A ref must still be where it was seen. With no commit, it must not be there. */
export interface Expectation {
  name: string;
  commit: string | undefined;
}

/**
 * A bare repository through which all of a run's traffic with its remote goes. It borrows the project's objects, and keeps
 * transcripts out of the project, where agents could read them. Refs are named without the `refs/myco/RUN/` that they all start with.
 */
export class StagingRepo {
  readonly #fetches = new Semaphore();

  private constructor(
    readonly git: Git,
    private readonly project: Git,
    private readonly run: Pick<RunRef, 'id' | 'remote'>,
  ) {}

  /** It may be there already. */
  static async open(folder: string, project: Git, run: Pick<RunRef, 'id' | 'remote'>): Promise<StagingRepo> {
    const [located, { stdout: ofRemotes }] = await Promise.all([
      project.run([
        'rev-parse',
        '--show-object-format',
        '--path-format=absolute',
        '--git-path',
        'objects',
        '--git-path',
        'shallow',
      ]),
      project.attempt(['config', '--local', '--includes', '-z', '--get-regexp', OF_REMOTES]),
    ]);
    const [format, objects, shallow = ''] = located.split('\n');
    await project.run(['init', '--quiet', '--bare', '--template=', `--object-format=${format}`, folder]);
    await writeFile(join(folder, 'objects/info/alternates'), `${objects}\n`);
    const edge = await project.api.readFile({ path: shallow });
    if (edge) await writeFile(join(folder, 'shallow'), edge);
    const settings = ofRemotes.split('\0').flatMap((entry) => (entry ? [entry.split(/\n(.*)/s)] : []));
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

  /** Brings up to date the refs below each of `folders`, and gives their commits. */
  fetch(...folders: string[]): Promise<Map<string, string>> {
    const tops = folders.map((folder) => this.#ref(folder));
    return this.#fetches.run(async () => {
      await this.#reach([...QUIET_FETCH, this.run.remote, ...tops.map((top) => `+${top}/*:${top}/*`)]);
      const listed = await this.git.run(['for-each-ref', '--format=%(refname:lstrip=3) %(objectname)', ...tops]);
      return new Map(listed.split('\n').flatMap((line) => (line ? [line.split(' ') as [string, string]] : [])));
    });
  }

  async obtain(commits: string[]): Promise<void> {
    if (commits.length > 0) await this.#reach([...QUIET_FETCH, '--stdin', this.run.remote], commits.join('\n'));
  }

  /** All or none. Resolves with false if `expected` does not hold. */
  async push(refs: Record<string, string>, expected?: Expectation): Promise<boolean> {
    const lease = expected ? [`--force-with-lease=${this.#ref(expected.name)}:${expected.commit ?? ''}`] : [];
    const updates = Object.entries(refs).map(
      ([name, commit]) => `${name === expected?.name ? '' : '+'}${commit}:${this.#ref(name)}`,
    );
    const atomic = updates.length > 1 ? ['--atomic'] : [];
    const args = [
      'push',
      '--porcelain',
      '--no-verify',
      '--no-follow-tags',
      ...atomic,
      ...lease,
      this.run.remote,
      ...updates,
    ];
    const { ok, stdout, output } = await this.git.attempt(args);
    if (ok || stdout.includes('(stale info)')) return ok;
    throw remoteUnreachable(this.run.remote, output);
  }

  /** Makes a commit that holds `page`, and keeps its parents alive. */
  async write(page: unknown, parents: string[], { name, email }: Identity): Promise<string> {
    const blob = await this.#withFile(async (file) => {
      await writeFile(file, JSON.stringify(page));
      return this.git.run(['hash-object', '-w', '--no-filters', file]);
    });
    const tree = await this.git.run(['mktree'], { stdin: `100644 blob ${blob}\t${PAGE}\n` });
    const signature = {
      GIT_AUTHOR_NAME: name,
      GIT_AUTHOR_EMAIL: email,
      GIT_COMMITTER_NAME: name,
      GIT_COMMITTER_EMAIL: email,
    };
    const git = new Git(this.git.api, this.git.folder, { ...this.git.env, ...signature });
    return git.run([
      'commit-tree',
      tree,
      ...[...new Set(parents)].flatMap((parent) => ['-p', parent]),
      '-m',
      `myco run ${this.run.id}`,
    ]);
  }

  /** The page of each commit. They can be more than a host will print, so they go through a file. */
  async read<Page>(commits: string[], schema: z.ZodType<Page>): Promise<Page[]> {
    if (commits.length === 0) return [];
    const { api, folder: cwd, env } = this.git;
    const lines = await this.#withFile(async (file) => {
      const stdin = commits.map((commit) => `${commit}:${PAGE}\n`).join('');
      await api.exec({
        argv: ['sh', '-c', 'git cat-file --batch= > "$0"', file],
        cwd,
        env,
        stdin,
        timeoutSeconds: READ_SECONDS,
      });
      return (await readFile(file, 'utf8')).split('\n').filter((line) => line.startsWith('{'));
    });
    const pages = z
      .array(schema)
      .length(commits.length)
      .safeParse(lines.map((line): unknown => JSON.parse(line)));
    if (pages.success) return pages.data;
    throw new MycoError(
      'FleetUnavailable',
      `This myco cannot read run ${this.run.id}: ${describeIssues(pages.error)}.`,
      {
        hint: 'Install the same version of myco on every machine of the fleet.',
      },
    );
  }

  /** From the one after `since` to `tip`, by first parents. */
  async between(since: string, tip: string): Promise<string[]> {
    if (since === tip) return [];
    return (await this.git.run(['rev-list', '--first-parent', '--reverse', tip, `^${since}`, '--']))
      .split('\n')
      .filter(Boolean);
  }

  /** Those of `commits` that it has. */
  async having(commits: string[]): Promise<string[]> {
    if (commits.length === 0) return [];
    const listed = await this.git.run(['cat-file', '--batch-check=%(objectname)'], {
      stdin: `${commits.join('\n')}\n`,
    });
    return listed.split('\n').filter((line) => /^[0-9a-f]+$/.test(line));
  }

  /** Gives the project commits of code, with their history. */
  async handOver(commits: string[]): Promise<void> {
    if (commits.length === 0) return;
    const anyCommit = '--upload-pack=git -c uploadpack.allowAnySHA1InWant=true upload-pack';
    await this.project.run([...QUIET_FETCH, anyCommit, '--stdin', this.git.folder], { stdin: commits.join('\n') });
  }

  #ref(name: string): string {
    return refOf(this.run.id, name);
  }

  async #reach(args: string[], stdin?: string): Promise<void> {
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

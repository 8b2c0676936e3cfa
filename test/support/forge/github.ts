import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { GitHubServer, tokenOf } from './github-server.ts';
import { SITE, StoredRepository } from './github-state.ts';
import {
  runGit,
  type CheckResult,
  type TestForge,
  type TestRepository,
  type User,
  type Verdict,
} from './test-forge.ts';

const STATES = {
  approve: 'APPROVED',
  'request-changes': 'CHANGES_REQUESTED',
  dismissed: 'DISMISSED',
  pending: 'PENDING',
};

export async function startGitHub(): Promise<TestForge> {
  const [server, root] = [new GitHubServer(), mkdtempSync(join(tmpdir(), 'myco-github-'))];
  await server.listen();
  return {
    async repository() {
      const name = `owner/project-${server.repositories.size + 1}`;
      const stored = new StoredRepository(name, join(root, `${name}.git`), ['owner', 'dev', 'colleague']);
      await runGit(root, ['init', '--bare', '--initial-branch=main', stored.folder]);
      return new GitHubRepository(server, root, stored);
    },
    async stop() {
      server.stop();
      rmSync(root, { recursive: true, force: true, maxRetries: 5 });
      if (server.violations.length > 0) throw new Error(`GitHub would refuse:\n${server.violations.join('\n')}`);
    },
  };
}

export class GitHubRepository implements TestRepository {
  readonly config = '';
  readonly tokenVariable = 'GH_TOKEN';
  readonly name: string;
  readonly folder: string;

  constructor(
    readonly server: GitHubServer,
    private readonly root: string,
    readonly stored: StoredRepository,
  ) {
    ({ name: this.name, folder: this.folder } = stored);
    server.repositories.set(stored.name, stored);
  }

  env(user: string = 'dev') {
    const quiet = { GH_CONFIG_DIR: join(this.root, 'gh'), GH_TELEMETRY: 'false', DO_NOT_TRACK: '1' };
    const proxy = { HTTP_PROXY: this.server.url, http_proxy: this.server.url, NO_PROXY: '', no_proxy: '' };
    return { ...quiet, ...proxy, GH_HOST: 'github.localhost', GH_TOKEN: tokenOf(user) };
  }

  /** The remote has GitHub's address, which git rewrites to the bare repository's. */
  async connect(checkout: string, remote = 'origin') {
    await runGit(checkout, ['remote', 'add', remote, `${SITE}/${this.name}.git`]);
    await runGit(checkout, ['config', `url.${this.root}/.insteadOf`, `${SITE}/`]);
  }

  async push(checkout: string, from: string, branch = from) {
    await runGit(checkout, ['push', this.folder, `${from}:refs/heads/${branch}`]);
  }

  async fork(user: User) {
    const name = this.name.replace(/^[^/]+/, user);
    const fork = new StoredRepository(name, join(this.root, `${name}.git`), [user], this.stored);
    await runGit(this.root, ['clone', '--bare', this.folder, fork.folder]);
    this.stored.forks.push(fork);
    return new GitHubRepository(this.server, this.root, fork);
  }

  async pullRequests() {
    return this.stored.pulls.map(({ number, html_url, title, body, draft, state, merged_at, head, base }) => ({
      number,
      url: html_url,
      title,
      body: body ?? '',
      isDraft: draft,
      state: merged_at ? ('merged' as const) : state,
      head: head.label,
      base: base.ref,
    }));
  }

  async comments(number: number) {
    const { lineComments, comments } = this.#discussion(number);
    return [
      ...lineComments.map(({ user, body, path, line }) => ({
        author: user.login,
        text: body,
        path,
        line: line ?? undefined,
      })),
      ...comments.map(({ user, body }) => ({ author: user.login, text: body })),
    ];
  }

  async setCheck(sha: string, { name, state, description, log }: CheckResult) {
    const { statuses, checkRuns, logs } = this.stored;
    const id = this.stored.nextId();
    if (!log)
      return void statuses.push({ id, sha, context: name, state, description: description ?? null, target_url: null });
    logs.set(id, log.replace(/^/gm, `${new Date().toISOString()} `));
    checkRuns.push({
      id,
      head_sha: sha,
      name,
      status: state === 'pending' ? 'in_progress' : 'completed',
      conclusion: state === 'pending' ? null : state,
      html_url: `${SITE}/${this.name}/actions/runs/1/job/${id}`,
      output: { title: description ?? null, summary: null, text: null },
      app: { slug: 'github-actions' },
    });
  }

  async comment(number: number, user: User, text: string) {
    this.#discussion(number).comments.push(this.stored.remark(number, user, text));
  }

  async commentOnLine(number: number, user: User, { path, line, text }: { path: string; line: number; text: string }) {
    return this.stored.addLineComment(number, user, text, { path, line }).id;
  }

  async resolve(number: number, commentId: number) {
    this.#discussion(number).resolved.add(commentId);
  }

  async review(number: number, user: User, { verdict, text, path }: { verdict: Verdict; text: string; path?: string }) {
    const { reviews } = this.#discussion(number);
    if (path) this.stored.addLineComment(number, user, text, { path, line: 1 }, STATES[verdict]);
    else reviews.push({ ...this.stored.remark(number, user, ''), state: STATES[verdict] });
    reviews.at(-1)!.body = text;
  }

  async merge(number: number) {
    const pull = this.stored.pulls[number - 1]!;
    const git = (...args: string[]) => runGit(this.folder, args);
    await git('fetch', this.stored.sourceOf(pull.head.label)!.folder, pull.head.ref);
    const tree = await git('merge-tree', '--write-tree', pull.base.ref, 'FETCH_HEAD');
    const commit = await git('commit-tree', tree, '-p', pull.base.ref, '-p', 'FETCH_HEAD', '-m', 'Merge');
    await git('update-ref', `refs/heads/${pull.base.ref}`, commit);
    Object.assign(pull, { state: 'closed', merged_at: new Date().toISOString() });
  }

  async close(number: number) {
    this.stored.pulls[number - 1]!.state = 'closed';
  }

  #discussion(number: number) {
    return this.stored.discussions.get(number)!;
  }
}

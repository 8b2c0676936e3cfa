import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { vi } from 'vitest';
import { GiteaServer } from './gitea-server.ts';
import {
  runGit,
  type CheckResult,
  type TestForge,
  type TestRepository,
  type User,
  type Verdict,
} from './test-forge.ts';

const PATIENTLY = { timeout: 60_000, interval: 100 };
/** Git signs in with the token in the environment, so a push shows whether it was given one. */
const CREDENTIAL_HELPER = '!f() { echo username=token; echo "password=$GITEA_TOKEN"; }; f';
const EVENTS = {
  approve: 'APPROVED',
  'request-changes': 'REQUEST_CHANGES',
  dismissed: 'REQUEST_CHANGES',
  pending: 'PENDING',
};

interface Pull {
  number: number;
  html_url: string;
  title: string;
  body: string;
  draft: boolean;
  state: 'open' | 'closed';
  merged: boolean;
  head: { label: string; repo: { owner: { login: string } } };
  base: { ref: string };
}

interface Comment {
  id: number;
  user: { login: string };
  body: string;
  path?: string;
  position?: number;
}

export async function startGitea(): Promise<TestForge> {
  const server = await GiteaServer.start();
  let count = 0;
  return {
    stop: server.stop,
    async repository() {
      const name = `project-${++count}`;
      await server.api('owner', 'POST user/repos', { name, default_branch: 'main' });
      for (const user of ['dev', 'colleague'])
        await server.api('owner', `PUT repos/owner/${name}/collaborators/${user}`, { permission: 'write' });
      return new GiteaRepository(server, `owner/${name}`, 'owner');
    },
  };
}

export class GiteaRepository implements TestRepository {
  readonly config = '[forge]\nkind = "gitea"\n';
  readonly tokenVariable = 'GITEA_TOKEN';
  readonly folder: string;
  readonly #url: string;

  constructor(
    readonly server: GiteaServer,
    readonly name: string,
    private readonly owner: User,
  ) {
    this.folder = join(server.folder, 'data/gitea-repositories', `${name}.git`);
    this.#url = `${server.site}/${name}.git`;
    // This hook starts Gitea once more for each push, only to guard `refs/pull`, where myco never pushes.
    rmSync(join(this.folder, 'hooks/update'));
  }

  env(user: User = 'dev') {
    return { GITEA_TOKEN: this.server.tokens.get(user)! };
  }

  async connect(checkout: string, remote = 'origin') {
    await runGit(checkout, ['remote', 'add', remote, this.#url]);
    await runGit(checkout, ['config', 'credential.helper', CREDENTIAL_HELPER]);
  }

  async push(checkout: string, from: string, branch = from) {
    const args = ['-c', `credential.helper=${CREDENTIAL_HELPER}`, 'push', this.#url, `${from}:refs/heads/${branch}`];
    await runGit(checkout, args, this.env(this.owner));
    await vi.waitFor(() => this.#api(this.owner, `GET branches/${branch}`), PATIENTLY);
    await vi.waitUntil(async () => !(await this.#api<{ empty: boolean }>(this.owner, 'GET ')).empty, PATIENTLY);
  }

  async fork(user: User) {
    const { full_name } = await this.#api<{ full_name: string }>(user, 'POST forks', {});
    return new GiteaRepository(this.server, full_name, user);
  }

  async pullRequests() {
    const pulls = await this.server.list<Pull>(`repos/${this.name}/pulls?state=all&sort=oldest`);
    return pulls.map(({ number, html_url, title, body, draft, state, merged, head, base }) => ({
      number,
      url: html_url,
      title: title.replace(/^WIP: /, ''),
      body,
      isDraft: draft,
      state: merged ? ('merged' as const) : state,
      head: `${head.repo.owner.login}:${head.label}`,
      base: base.ref,
    }));
  }

  async comments(number: number) {
    const reviews = await this.server.list<{ id: number }>(`repos/${this.name}/pulls/${number}/reviews`);
    const onLines = await Promise.all(reviews.map(({ id }) => this.#commentsOfReview(number, id)));
    const onWhole = await this.#api<Comment[]>('owner', `GET issues/${number}/comments`);
    return [...onLines.flat().sort((a, b) => a.id - b.id), ...onWhole].map(({ user, body, path, position }) => ({
      author: user.login,
      text: body,
      ...(path && { path, line: position }),
    }));
  }

  async setCheck(commit: string, { name, state, description, log }: CheckResult) {
    if (log && (await runGit(this.folder, ['ls-tree', commit, '.gitea'])))
      return this.server.runJob(this.name, commit, state === 'failure', log);
    await this.#api('owner', `POST statuses/${commit}`, { context: name, state, description });
  }

  async comment(number: number, user: User, text: string) {
    await this.#api(user, `POST issues/${number}/comments`, { body: text });
  }

  async commentOnLine(number: number, user: User, { path, line, text }: { path: string; line: number; text: string }) {
    const review = { event: 'COMMENT', comments: [{ path, new_position: line, body: text }] };
    const { id } = await this.#api<{ id: number }>(user, `POST pulls/${number}/reviews`, review);
    return (await this.#commentsOfReview(number, id))[0]!.id;
  }

  resolve(_number: number, commentId: number) {
    const form = { origin: 'timeline', action: 'Resolve', comment_id: String(commentId) };
    return this.server.submit('owner', `${this.name}/issues/resolve_conversation`, form);
  }

  async review(number: number, user: User, { verdict, text, path }: { verdict: Verdict; text: string; path?: string }) {
    const comments = path ? [{ path, new_position: 1, body: text }] : [];
    const review = { event: EVENTS[verdict], body: text, comments };
    const { id } = await this.#api<{ id: number }>(user, `POST pulls/${number}/reviews`, review);
    if (verdict === 'dismissed') await this.#api('owner', `POST pulls/${number}/reviews/${id}/dismissals`, {});
  }

  /** Gitea refuses until it has found that the branches merge. */
  async merge(number: number) {
    await vi.waitFor(() => this.#api('owner', `POST pulls/${number}/merge`, { Do: 'merge' }), PATIENTLY);
  }

  async close(number: number) {
    await this.#api('owner', `PATCH pulls/${number}`, { state: 'closed' });
  }

  #commentsOfReview(number: number, id: number) {
    return this.#api<Comment[]>('owner', `GET pulls/${number}/reviews/${id}/comments`);
  }

  #api<T>(user: User, route: string, body?: object) {
    return this.server.api<T>(user, route.replace(' ', ` repos/${this.name}/`).replace(/\/$/, ''), body);
  }
}

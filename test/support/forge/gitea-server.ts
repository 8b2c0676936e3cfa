/* A real Gitea on loopback, with its data in a temporary folder. */
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { vi } from 'vitest';
import { freePort } from '../ports.ts';
import { writeFiles } from '../scratch.ts';
import { USERS, type User } from './test-forge.ts';

const PASSWORD = 'not-a-password';

// Passwords are hashed cheaply, queues do not wait for a batch, and pages are short so that lists have several.
const settings = (port: number) => `I_AM_BEING_UNSAFE_RUNNING_AS_ROOT = true
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = ${port}
ROOT_URL = http://127.0.0.1:${port}/
DISABLE_SSH = true
OFFLINE_MODE = true
[database]
DB_TYPE = sqlite3
SQLITE_JOURNAL_MODE = WAL
SQLITE_TIMEOUT = 60000
[security]
INSTALL_LOCK = true
PASSWORD_HASH_ALGO = pbkdf2$2$8
[service]
ENABLE_REVERSE_PROXY_AUTHENTICATION = true
[api]
MAX_RESPONSE_ITEMS = 3
[queue]
TYPE = channel
BATCH_LENGTH = 1
[indexer]
ISSUE_INDEXER_TYPE = db
[cron.update_checker]
ENABLED = false
[log]
LEVEL = Error
`;

export class GiteaServer {
  readonly tokens = new Map<User, string>();

  private constructor(
    readonly site: string,
    readonly folder: string,
    readonly stop: () => Promise<void>,
  ) {}

  static async start(): Promise<GiteaServer> {
    const [folder, port] = [mkdtempSync(join(tmpdir(), 'myco-gitea-')), await freePort()];
    writeFiles(folder, { 'custom/conf/app.ini': settings(port) });
    const env = { PATH: process.env.PATH, HOME: folder, GITEA_WORK_DIR: folder };
    const child = spawn('gitea', ['web'], { cwd: folder, env, stdio: ['ignore', 'pipe', 'pipe'] });
    let printed = '';
    for (const stream of [child.stdout, child.stderr])
      stream.on('data', (chunk: Buffer) => (printed = `${printed}${chunk.toString()}`.slice(-2000)));
    const server = new GiteaServer(`http://127.0.0.1:${port}`, folder, async () => {
      if (child.kill('SIGKILL')) await once(child, 'exit');
      rmSync(folder, { recursive: true, force: true, maxRetries: 10 });
    });
    const isUp = () => {
      if (child.exitCode !== null) throw new Error(`Gitea has not started: ${printed}`);
      return fetch(`${server.site}/api/healthz`).then(Boolean, () => false);
    };
    try {
      await vi.waitUntil(isUp, { timeout: 100_000, interval: 100 });
      // The first to sign up becomes the site's admin, which none of the users may be.
      await server.#signUp('root');
      for (const user of USERS) server.tokens.set(user, await server.#signUp(user));
    } catch (error) {
      await server.stop();
      throw error;
    }
    return server;
  }

  async #signUp(name: string): Promise<string> {
    const form = { user_name: name, email: `${name}@example.invalid`, password: PASSWORD, retype: PASSWORD };
    await textOf(fetch(`${this.site}/user/sign_up`, { method: 'POST', body: new URLSearchParams(form) }));
    return this.newToken(name, ['write:repository', 'write:issue', 'read:user', 'write:user', 'write:organization']);
  }

  async newToken(user: string, scopes: string[]): Promise<string> {
    const headers = { authorization: `Basic ${btoa(`${user}:${PASSWORD}`)}`, 'content-type': 'application/json' };
    const body = JSON.stringify({ name: scopes.join(), scopes });
    const text = await textOf(fetch(`${this.site}/api/v1/users/${user}/tokens`, { method: 'POST', headers, body }));
    return (JSON.parse(text) as { sha1: string }).sha1;
  }

  /** `route` is a method and a path, such as `GET user`. */
  async api<T>(user: User, route: string, body?: object): Promise<T> {
    const [method, path] = route.split(' ');
    const headers = { authorization: `token ${this.tokens.get(user)}`, 'content-type': 'application/json' };
    const text = await textOf(fetch(`${this.site}/api/v1/${path}`, { method, headers, body: JSON.stringify(body) }));
    return (/^[[{]/.test(text) ? JSON.parse(text) : text) as T;
  }

  async list<T>(path: string): Promise<T[]> {
    const items: T[] = [];
    for (let page = 1; ; page++) {
      const more = await this.api<T[]>('owner', `GET ${path}${path.includes('?') ? '&' : '?'}page=${page}&limit=3`);
      if (more.length === 0) return items;
      items.push(...more);
    }
  }

  /** Sends a form as a user's browser would, for what the API cannot do. */
  async submit(user: User, path: string, form: Record<string, string>): Promise<void> {
    const signedIn = { 'x-webauth-user': user };
    const page = await fetch(`${this.site}/user/settings`, { headers: signedIn });
    const cookies = new Map(page.headers.getSetCookie().map((line) => [line.split('=')[0], line.split(';')[0]]));
    const _csrf = /csrfToken: '([^']+)'/.exec(await page.text())?.[1] ?? '';
    const headers = { ...signedIn, cookie: [...cookies.values()].join('; ') };
    const body = new URLSearchParams({ ...form, _csrf });
    await textOf(fetch(`${this.site}/${path}`, { method: 'POST', headers, body }));
  }

  /** Acts as a runner of Gitea Actions: takes the job of a commit, and ends it with this log. */
  async runJob(repository: string, commit: string, hasFailed: boolean, log: string): Promise<void> {
    const headers: Record<string, string> = { 'content-type': 'application/json' };
    const call = async <T>(method: string, body: object) => {
      const url = `${this.site}/api/actions/runner.v1.RunnerService/${method}`;
      return JSON.parse(await textOf(fetch(url, { method: 'POST', headers, body: JSON.stringify(body) }))) as T;
    };
    const route = `POST repos/${repository}/actions/runners/registration-token`;
    const { token } = await this.api<{ token: string }>('owner', route);
    const { runner } = await call<{ runner: { uuid: string; token: string } }>('Register', {
      name: 'test',
      token,
      labels: ['any'],
    });
    Object.assign(headers, { 'x-runner-uuid': runner.uuid, 'x-runner-token': runner.token });
    const take = async () => {
      const { task } = await call<{ task?: { id: string; context: { sha: string } } }>('FetchTask', {});
      return task?.context.sha === commit && task.id;
    };
    const id = await vi.waitUntil(take, { timeout: 60_000, interval: 100 });
    const time = new Date().toISOString();
    const rows = log.split('\n').map((content) => ({ time, content }));
    await call('UpdateLog', { taskId: id, index: 0, rows, noMore: true });
    await call('UpdateTask', {
      state: { id, result: hasFailed ? 'RESULT_FAILURE' : 'RESULT_SUCCESS', stoppedAt: time },
    });
  }
}

async function textOf(request: Promise<Response>): Promise<string> {
  const response = await request;
  const text = await response.text();
  if (!response.ok) throw new Error(`Gitea answered ${response.url} with ${response.status}: ${text.slice(0, 500)}`);
  return text;
}

/*
 * A strict stand-in for GitHub's API. The real `gh` takes it for the proxy to `api.github.localhost`. It forwards
 * nothing.
 */
import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { createServer, type IncomingMessage } from 'node:http';
import type { AddressInfo } from 'node:net';
import { text } from 'node:stream/consumers';
import * as z from 'zod';
import { answerGraphql } from './github-graphql.ts';
import { answerRest } from './github-rest.ts';
import { Refusal, type StoredRepository } from './github-state.ts';

const TOKEN_PREFIX = 'stand-in-token-of-';

interface Reply {
  status: number;
  headers?: Record<string, string>;
  body?: unknown;
}

/** An answer to give once, in place of the true one. */
interface Fault extends Reply {
  /** Matches `METHOD /path`. */
  route: RegExp;
  /** Whether the request takes effect all the same. */
  isCarriedOut?: boolean;
}

export const tokenOf = (login: string) => `${TOKEN_PREFIX}${login}`;

export class GitHubServer {
  readonly repositories = new Map<string, StoredRepository>();
  readonly faults: Fault[] = [];
  /** Each request so far, as `METHOD /path STATUS`. */
  readonly requests: string[] = [];
  /** The requests that GitHub's description does not allow. */
  readonly violations: string[] = [];
  /** The longest page, whatever a request asks for. */
  pageSize = 100;
  readonly #downloads: string[] = [];
  readonly #server = createServer((request, response) => {
    void this.#reply(request).then(({ status, headers, body }) => {
      this.requests.push(`${request.method} ${new URL(request.url!).pathname} ${status}`);
      const isText = typeof body === 'string';
      const type = isText ? 'text/plain' : 'application/json; charset=utf-8';
      response.writeHead(status, { 'content-type': type, ...headers }).end(isText ? body : JSON.stringify(body));
    });
  });

  async listen(): Promise<void> {
    await once(this.#server.listen(0, '127.0.0.1'), 'listening');
  }

  get url(): string {
    return `http://127.0.0.1:${(this.#server.address() as AddressInfo).port}`;
  }

  stop(): void {
    this.#server.close().closeAllConnections();
  }

  async #reply(request: IncomingMessage): Promise<Reply> {
    const [url, sent] = [new URL(request.url!), await text(request)];
    const route = `${request.method} ${url.pathname}`;
    const index = this.faults.findIndex((fault) => fault.route.test(route));
    const [fault] = index < 0 ? [] : this.faults.splice(index, 1);
    if (fault && !fault.isCarriedOut) return fault;
    try {
      const reply = this.#answer(request, url, sent ? JSON.parse(sent) : undefined);
      if (fault || request.method !== 'GET' || reply.status !== 200) return fault ?? reply;
      const etag = `W/"${createHash('sha1').update(JSON.stringify(reply.body)).digest('hex')}"`;
      if (request.headers['if-none-match'] === etag) return { status: 304, headers: { etag } };
      return { ...reply, headers: { ...reply.headers, etag } };
    } catch (error) {
      if (error instanceof Refusal) {
        const { status, message, detail } = error;
        return { status, body: { message, ...(detail && { errors: [{ code: 'custom', message: detail }] }) } };
      }
      this.violations.push(`${route}: ${String(error)}`);
      return { status: error instanceof z.ZodError ? 422 : 400, body: { message: String(error) } };
    }
  }

  #answer({ method = '', headers }: IncomingMessage, url: URL, body: unknown): Reply {
    if (url.host === 'logs.localhost') {
      if (headers.authorization) throw new Error('The token was sent to another host.');
      return { status: 200, body: this.#downloads[Number(url.pathname.slice(1))] };
    }
    if (url.host !== 'api.github.localhost') throw new Error(`There is no host ${url.host}.`);
    const login = headers.authorization?.split(TOKEN_PREFIX)[1];
    if (!login) throw new Refusal(401, 'Bad credentials');
    if (method === 'POST' && url.pathname === '/graphql') {
      const answer = answerGraphql(body, login, this.repositories, this.pageSize);
      if (!answer) throw new Error(`Unknown document: ${JSON.stringify(body)}`);
      return { status: 200, body: answer };
    }
    const [, name, path = ''] = /^\/repos\/([^/]+\/[^/]+)(.*)$/.exec(url.pathname) ?? [];
    if (!name) throw new Error('Unknown route.');
    const repository = this.repositories.get(name);
    if (!repository) throw new Refusal(404, 'Not Found');
    const { page = '1', per_page = '30', ...query } = Object.fromEntries(url.searchParams);
    const answer = answerRest(method, path, { repository, login, query, body });
    if (!answer) throw new Error('Unknown route.');
    if ('json' in answer) return { status: method === 'POST' ? 201 : 200, body: answer.json };
    if ('download' in answer)
      return {
        status: 302,
        headers: { location: `http://logs.localhost/${this.#downloads.push(answer.download) - 1}` },
      };

    const size = Math.min(Number(per_page), this.pageSize);
    const end = Number(page) * size;
    const items = answer.items.slice(end - size, end);
    url.searchParams.set('page', String(Number(page) + 1));
    return {
      status: 200,
      headers: end < answer.items.length ? { link: `<${url.href}>; rel="next"` } : {},
      body: answer.key ? { total_count: answer.items.length, [answer.key]: items } : items,
    };
  }
}

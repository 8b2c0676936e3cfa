/* An MCP server over HTTP that answers with whatever a test gives it, valid or not, and an authorization server for it. */
import { createHash, randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { createServer, type IncomingMessage } from 'node:http';
import type { AddressInfo } from 'node:net';
import { text } from 'node:stream/consumers';
import { onTestFinished } from 'vitest';
import { configSchema } from '../../src/config/schema.ts';
import { McpServers } from '../../src/mcp/servers.ts';
import { scratch } from './scratch.ts';

type Params = Record<string, unknown>;
type Answer = [status: number, body?: unknown, headers?: Record<string, string>];

async function serve(answer: (request: IncomingMessage, body: string, origin: string) => Answer): Promise<string> {
  const server = createServer((request, response) => {
    void text(request).then((sent) => {
      const [status, body, headers] = answer(request, sent, origin);
      response.writeHead(status, { 'content-type': 'application/json', ...headers }).end(JSON.stringify(body));
    });
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  const origin = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  return origin;
}

export interface McpServerOptions {
  /** The result of each method. Any other method is answered with an error. */
  methods: Record<string, (params: Params, token: string) => object>;
  instructions?: string;
  /** With this, the server wants one of its tokens. */
  authority?: Authority;
}

export async function startMcpServer({ methods, instructions, authority }: McpServerOptions) {
  const received: { method: string; params: Params }[] = [];
  const capabilities = { tools: {}, ...('prompts/list' in methods && { prompts: {} }) };
  const all: McpServerOptions['methods'] = {
    initialize: ({ protocolVersion }) => ({
      protocolVersion,
      capabilities,
      instructions,
      serverInfo: { name: 't', version: '1' },
    }),
    ping: () => ({}),
    ...methods,
  };
  const origin = await serve((request, body, self) => {
    if (authority && request.url === '/about')
      return [200, { resource: `${self}/mcp`, authorization_servers: [authority.origin] }];
    if (request.url !== '/mcp') return [404];
    const token = request.headers.authorization?.replace('Bearer ', '') ?? '';
    if (authority && !authority.accessTokens.has(token))
      return [401, {}, { 'www-authenticate': `Bearer resource_metadata="${self}/about", scope="read"` }];
    if (request.method !== 'POST') return [405];
    const { id, method, params = {} } = JSON.parse(body) as { id?: number; method: string; params?: Params };
    if (id === undefined) return [202];
    if (authority && params.name === 'write' && !authority.accessTokens.get(token)!.includes('write'))
      return [403, {}, { 'www-authenticate': 'Bearer error="insufficient_scope", scope="write"' }];
    received.push({ method, params });
    const result = all[method]?.(params, token);
    return [200, { jsonrpc: '2.0', id, ...(result ? { result } : { error: { code: -32_601, message: 'No.' } }) }];
  });
  return { url: `${origin}/mcp`, received };
}

/** Approves every sign-in, checks PKCE, and takes each code and refresh token only once. */
export class Authority {
  origin = '';
  /** The scope of each token that is good. */
  readonly accessTokens = new Map<string, string>();
  readonly refreshTokens = new Map<string, string>();
  readonly issued: string[] = [];
  readonly requests: { path: string; form: URLSearchParams; headers: IncomingMessage['headers'] }[] = [];
  /** Changes to what it says of itself, to the query that it sends a browser back with, and to its tokens. */
  readonly changes: { metadata?: object; answer?: Record<string, string>; tokens?: object } = {};
  isDown = false;
  readonly #codes = new Map<string, URLSearchParams>();

  static async start(): Promise<Authority> {
    const authority = new Authority();
    authority.origin = await serve((request, body) => authority.#answer(request, body));
    return authority;
  }

  get renewals(): number {
    return this.requests.filter(({ form }) => form.get('grant_type') === 'refresh_token').length;
  }

  #answer({ url = '', headers }: IncomingMessage, body: string): Answer {
    const { origin } = this;
    const { pathname: path, searchParams: query } = new URL(url, origin);
    const form = new URLSearchParams(body);
    this.requests.push({ path, form, headers });
    if (this.isDown) return [503, `Could not handle ${body}`];
    switch (path) {
      case '/.well-known/oauth-authorization-server': {
        const names = ['authorization', 'token', 'registration', 'revocation'];
        const endpoints = Object.fromEntries(names.map((name) => [`${name}_endpoint`, `${origin}/${name}`]));
        return [200, { issuer: origin, response_types_supported: ['code'], ...endpoints, ...this.changes.metadata }];
      }
      case '/registration':
        return [201, { ...(JSON.parse(body) as object), client_id: 'registered' }];
      case '/authorization': {
        const code = randomUUID();
        this.#codes.set(code, query);
        const answer = new URLSearchParams({ code, state: query.get('state')!, iss: origin, ...this.changes.answer });
        return [302, {}, { location: `${query.get('redirect_uri')}?${answer.toString()}` }];
      }
      case '/token':
        return this.#grant(form);
      case '/revocation':
        return [this.refreshTokens.delete(form.get('token')!) ? 200 : 400];
      default:
        return [404];
    }
  }

  #grant(form: URLSearchParams): Answer {
    const [code, old] = [form.get('code') ?? '', form.get('refresh_token') ?? ''];
    const asked = this.#codes.get(code);
    const challenge = createHash('sha256')
      .update(form.get('code_verifier') ?? '')
      .digest('base64url');
    const scope = asked?.get('code_challenge') === challenge ? asked.get('scope') : this.refreshTokens.get(old);
    this.#codes.delete(code);
    this.refreshTokens.delete(old);
    if (!scope || !form.get('resource')?.endsWith('/mcp')) return [400, { error: 'invalid_grant' }];
    const [access_token, refresh_token] = [randomUUID(), randomUUID()];
    this.accessTokens.set(access_token, scope);
    this.refreshTokens.set(refresh_token, scope);
    this.issued.push(access_token, refresh_token);
    return [200, { access_token, refresh_token, token_type: 'Bearer', expires_in: 3600, ...this.changes.tokens }];
  }
}

/** myco's client for one server, named `s`. */
export async function connect(settings: object, home = scratch()) {
  const warnings: string[] = [];
  const { mcp } = configSchema.parse({ mcp: { s: settings } });
  const servers = new McpServers(mcp, { cwd: home, env: {}, home, secrets: [] }, (warning) => warnings.push(warning));
  onTestFinished(() => servers.close());
  await servers.open();
  return { servers, warnings, call: (tool: string, input = {}) => servers.call(`mcp__s__${tool}`, input, 1000) };
}

import { once } from 'node:events';
import { createServer, STATUS_CODES, type IncomingMessage, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { buffer } from 'node:stream/consumers';
import { checkAccount } from './account-rules.ts';
import { inPlainForm } from './agent-dialects.ts';
import { completeReply } from './answer.ts';
import { chatEndpoint } from './chat/endpoint.ts';
import type { Endpoint } from './endpoint.ts';
import { sendStream } from './event-stream.ts';
import { isJsonObject, type JsonObject } from './json.ts';
import { createMessagesEndpoint } from './messages/endpoint.ts';
import { PromptCache } from './prompt-cache.ts';
import { Rejection } from './rejection.ts';
import { RequestLog } from './request-log.ts';
import { responsesEndpoint } from './responses/endpoint.ts';
import { routeOf } from './services.ts';
import { promptTokens, summarize } from './transcript.ts';
import type { ModelServer, ModelServerOptions, Reply } from './types.ts';

const DEFAULT_MAX_BODY_BYTES = 32_000_000;

interface Exchange extends NonNullable<ReturnType<typeof routeOf>> {
  url: URL;
  endpoint: Endpoint;
  request: IncomingMessage;
  response: ServerResponse;
}

/** Starts a scripted model service on loopback that refuses whatever the real services refuse. */
export async function startModelServer(options: ModelServerOptions): Promise<ModelServer> {
  const log = new RequestLog();
  const rejections: string[] = [];
  const cache = new PromptCache();
  const endpoints = { messages: createMessagesEndpoint(), responses: responsesEndpoint, chat: chatEndpoint };

  const server = createServer((request, response) => {
    const url = new URL(request.url ?? '', 'http://server');
    const route = request.method === 'POST' ? routeOf(url.pathname) : undefined;
    const endpoint = endpoints[route?.protocol ?? 'chat'];
    const reject = (error: unknown, model?: unknown) => {
      const rejection = error instanceof Rejection ? error : new Rejection(String(error));
      rejections.push(`${request.method} ${url.pathname}: ${rejection.status} ${rejection.message}`);
      sendHttp(response, { status: rejection.status, body: endpoint.errorBody(rejection, model) });
    };
    if (!route) return reject(new Rejection('No such endpoint', { status: 404 }));
    const exchange: Exchange = { ...route, url, endpoint, request, response };
    serve(exchange, options, log, cache).catch((error: unknown) => reject(error, exchange.model));
  });
  // Closing idle connections would race with a client that reuses one, and cause retries that no test scripted.
  server.keepAliveTimeout = 0;
  await once(server.listen(0, '127.0.0.1'), 'listening');

  return {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
    requests: log.requests,
    rejections,
    seen: (match) => log.seen(match),
    close: () =>
      new Promise((resolve) => {
        server.close(() => resolve());
        server.closeAllConnections();
      }),
  };
}

async function serve(
  exchange: Exchange,
  options: ModelServerOptions,
  log: RequestLog,
  cache: PromptCache,
): Promise<void> {
  const { service, url, endpoint, request, response } = exchange;
  const { headers } = request;
  const closed = new Promise<void>((resolve) => response.once('close', resolve));
  // A client that goes away while uploading has been cancelled, and has broken no rule.
  const raw = await buffer(request).catch(() => undefined);
  if (!raw) return;

  const key = service.keyOf ? service.keyOf(request) : /^Bearer (.*)/.exec(headers.authorization ?? '')?.[1];
  if (options.apiKey !== undefined && key !== options.apiKey) {
    throw new Rejection('Invalid API key', { status: 401 });
  }
  if (raw.length > (options.maxBodyBytes ?? DEFAULT_MAX_BODY_BYTES)) {
    throw new Rejection('Request exceeds the maximum size', { status: 413 });
  }
  const sent = parseBody(raw);
  service.check?.(sent, url);
  // The clouds take the model and the streaming from the path, and the version from the body.
  const { anthropic_version: version, ...rest } = sent;
  const body: JsonObject = exchange.model ? { ...rest, model: exchange.model, stream: true } : sent;
  const versioned = exchange.model ? { 'anthropic-version': String(version) } : headers;
  exchange.model = String(body.model);
  const accepted = endpoint.accept(options.servesAgents ? inPlainForm(body, endpoint.protocol) : body, versioned);
  checkAccount(body, accepted.transcript, options);
  const tokens = promptTokens(accepted.transcript, raw.length);
  const window = options.contextWindow ?? accepted.window;
  if (tokens > window) throw accepted.overflow(tokens, window);
  if (body.stream !== true) throw new Rejection('stream: this server only streams');

  const seen = log.record({
    protocol: endpoint.protocol,
    model: accepted.model,
    url: url.pathname + url.search,
    headers,
    body,
    bytes: raw.length,
    agent: decodeURI(String(headers['x-myco-agent'] ?? '')),
    purpose: String(headers['x-myco-purpose'] ?? ''),
    ...summarize(accepted.transcript),
    closed,
  });
  // Unless a session is named, OpenRouter keeps only conversations that open alike at the same upstream provider.
  const upstream = () => headers['x-session-id'] ?? JSON.stringify(((body.messages ?? body.input) as unknown[])[0]);
  const scope = () => JSON.stringify([body.model, body.prompt_cache_key, service.name === 'openrouter' && upstream()]);
  const cached = options.caches ? cache.lookUp(scope(), accepted.cacheBlocks()) : undefined;
  const reply = await options.respond(seen);
  if (reply.http) {
    const { status } = reply.http;
    const error = new Rejection(STATUS_CODES[status] ?? 'Overloaded', { status });
    sendHttp(response, { ...reply.http, body: reply.http.body ?? endpoint.errorBody(error, body.model) });
  } else {
    cached?.store();
    const answer = completeReply(reply, endpoint.protocol, cached?.usage ?? { input: tokens });
    await sendStream(response, accepted.stream(answer), reply, service.encode);
  }
}

function parseBody(raw: Buffer): JsonObject {
  const body: unknown = JSON.parse(new TextDecoder('utf-8', { fatal: true }).decode(raw));
  if (!isJsonObject(body)) throw new Rejection('The request body must be a JSON object');
  return body;
}

function sendHttp(response: ServerResponse, { status, headers, body }: NonNullable<Reply['http']>): void {
  const isHtml = typeof body === 'string';
  response.writeHead(status, { 'content-type': isHtml ? 'text/html' : 'application/json', ...headers });
  response.end(isHtml ? body : JSON.stringify(body));
}

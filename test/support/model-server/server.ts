import { once } from 'node:events';
import { createServer, STATUS_CODES, type IncomingMessage, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { buffer } from 'node:stream/consumers';
import { completeReply } from './answer.ts';
import { chatEndpoint } from './chat/endpoint.ts';
import type { Endpoint } from './endpoint.ts';
import { sendStream } from './event-stream.ts';
import { isJsonObject, type JsonObject } from './json.ts';
import { createMessagesEndpoint } from './messages/endpoint.ts';
import { Rejection } from './rejection.ts';
import { RequestLog } from './request-log.ts';
import { responsesEndpoint } from './responses/endpoint.ts';
import { promptTokens, summarize } from './transcript.ts';
import type { ModelServer, ModelServerOptions, Reply } from './types.ts';

const DEFAULT_MAX_BODY_BYTES = 32_000_000;

/** Starts a scripted model service on loopback that refuses whatever the real services refuse. */
export async function startModelServer(options: ModelServerOptions): Promise<ModelServer> {
  const log = new RequestLog();
  const rejections: string[] = [];
  const endpoints = new Map([
    ['POST /v1/messages', createMessagesEndpoint()],
    ['POST /v1/responses', responsesEndpoint],
    ['POST /v1/chat/completions', chatEndpoint],
  ]);

  const server = createServer((request, response) => {
    const route = `${request.method} ${request.url?.split('?')[0]}`;
    const endpoint = endpoints.get(route);
    const reject = (error: unknown) => {
      const rejection = error instanceof Rejection ? error : new Rejection(String(error));
      rejections.push(`${route}: ${rejection.status} ${rejection.message}`);
      sendHttp(response, { status: rejection.status, body: (endpoint ?? chatEndpoint).errorBody(rejection) });
    };
    if (endpoint) serve(endpoint, request, response, options, log).catch(reject);
    else reject(new Rejection('No such endpoint', { status: 404 }));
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
  endpoint: Endpoint,
  request: IncomingMessage,
  response: ServerResponse,
  options: ModelServerOptions,
  log: RequestLog,
): Promise<void> {
  const { headers } = request;
  const closed = new Promise<void>((resolve) => response.once('close', resolve));
  // A client that goes away while uploading has been cancelled, and has broken no rule.
  const raw = await buffer(request).catch(() => undefined);
  if (!raw) return;

  if (options.apiKey !== undefined && headers.authorization !== `Bearer ${options.apiKey}`) {
    throw new Rejection('Invalid API key', { status: 401 });
  }
  if (raw.length > (options.maxBodyBytes ?? DEFAULT_MAX_BODY_BYTES)) {
    throw new Rejection('Request exceeds the maximum size', { status: 413 });
  }
  const body = parseBody(raw);
  const accepted = endpoint.accept(body, headers);
  const tokens = promptTokens(accepted.transcript, raw.length);
  const window = options.contextWindow ?? accepted.window;
  if (tokens > window) throw accepted.overflow(tokens, window);
  if (body.stream !== true) throw new Rejection('stream: this server only streams');

  const seen = log.record({
    protocol: endpoint.protocol,
    model: accepted.model,
    headers,
    body,
    bytes: raw.length,
    agent: decodeURI(String(headers['x-myco-agent'] ?? '')),
    purpose: String(headers['x-myco-purpose'] ?? ''),
    ...summarize(accepted.transcript),
    closed,
  });
  const reply = await options.respond(seen);
  if (reply.http) {
    const { status } = reply.http;
    const error = new Rejection(STATUS_CODES[status] ?? 'Overloaded', { status });
    sendHttp(response, { ...reply.http, body: reply.http.body ?? endpoint.errorBody(error) });
  } else {
    await sendStream(response, accepted.stream(completeReply(reply, endpoint.protocol, tokens)), reply);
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

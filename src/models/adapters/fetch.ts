import { Agent, request, type IncomingMessage } from 'node:http';
import type { Socket } from 'node:net';
import { text } from 'node:stream/consumers';
import { onAbort } from '../../core/abort.ts';
import { ConnectionError } from '../../core/connection-error.ts';
import { proxyFor } from '../../core/proxy.ts';
import { WakingTimer } from '../../core/waking-timer.ts';
import { HeaderMap } from './header-map.ts';

/*
 * The fetch that the SDKs are given. Without a proxy it uses node:http, because a real fetch's web streams take more
 * CPU than the rest of a turn. It follows no redirect, which would send the key to a host that the user did not name.
 */

/** Idle connections are dropped after 4 s: servers close them soon after, and a request on a closing one fails. */
const POOL = { keepAlive: true, timeout: 4000, maxFreeSockets: 1024 };

const CONNECT_MS = 10_000;

/** What a request may pass to `modelFetch`, through the SDKs' `fetchOptions`. */
export interface FetchExtras {
  /** Called for each piece of the response. The SDKs hide pings and comments, which show that a server is at work. */
  onBytes?: () => void;
  /** Called with the type of the response, which the SDKs do not check. */
  onContentType?: (type: string) => void;
}

type Fetch = (
  url: string,
  init: { method: string; headers: Headers; body: string; signal?: AbortSignal } & FetchExtras,
) => Promise<unknown>;

let httpAgent: Agent | undefined;
let httpsAgent: Agent | undefined;

export const modelFetch = (async (url, init) => {
  if (!proxyFor(new URL(url), process.env)) return fetchDirect(url, init);
  const { webFetch } = await import('../../core/web-fetch.ts');
  const response = await webFetch(url, { ...init, headers: [...init.headers], redirect: 'manual' }).catch(
    (error: unknown) => {
      // The SDKs replace any error that mentions a timeout with their own, which would not name the proxy. They do not
      // look inside an AggregateError.
      throw error instanceof ConnectionError ? new AggregateError([error]) : error;
    },
  );
  init.onContentType?.(response.headers.get('content-type') ?? '');
  const watched = new TransformStream<Uint8Array, Uint8Array>({
    transform(bytes, output) {
      init.onBytes?.();
      output.enqueue(bytes);
    },
  });
  return new Response(response.body?.pipeThrough(watched), response);
}) satisfies Fetch as unknown as typeof fetch;

const fetchDirect: Fetch = async (url, { method, headers, body, signal, onBytes, onContentType }) => {
  const certificates = url.startsWith('https:') ? await import('../../core/certificates.ts') : undefined;
  const agent = certificates
    ? (httpsAgent ??= new (await import('node:https')).Agent({ ...POOL, secureContext: certificates.secureContext() }))
    : (httpAgent ??= new Agent(POOL));
  return new Promise((resolve, reject) => {
    const sent = request(url, { agent, method, headers: Object.fromEntries(headers) }, (response) => {
      // A paused stream emits `data` only as its reader takes it, so this listener takes nothing from the SDK.
      if (onBytes) response.pause().on('data', onBytes);
      onContentType?.(response.headers['content-type'] ?? '');
      resolve(asResponse(response));
    });
    const unhook = onAbort(signal, () => sent.destroy(signal?.reason as Error));
    sent.on('socket', (socket) => socket.connecting && limitConnecting(socket, agent === httpsAgent));
    sent.on('error', (error) => reject(certificates?.certificateError(error) ?? error));
    sent.on('close', unhook).end(body);
  });
};

/** Times out a connection attempt. The kernel's own timeout takes two minutes if the server drops packets. */
function limitConnecting(socket: Socket, isSecure: boolean): void {
  const giveUp = (): void =>
    void socket.destroy(Object.assign(new Error('the connection timed out'), { syscall: 'connect' }));
  const timer = new WakingTimer(CONNECT_MS, giveUp);
  for (const event of [isSecure ? 'secureConnect' : 'connect', 'close']) socket.once(event, () => timer.clear());
}

/** The part of a `Response` that the SDKs use. Both accept any async iterable as its body. */
function asResponse(response: IncomingMessage): object {
  const { statusCode: status = 0, headers } = response;
  return {
    status,
    ok: status >= 200 && status < 300,
    headers: new HeaderMap(Object.entries(headers).map(([name, value]) => [name, String(value)])),
    body: response,
    text: () => text(response),
  };
}

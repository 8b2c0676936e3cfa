import { Agent, request, type IncomingMessage } from 'node:http';
import type { Socket } from 'node:net';
import { text } from 'node:stream/consumers';
import { onAbort } from '../../core/abort.ts';
import { ConnectionError } from '../../core/connection-error.ts';
import { proxyFor } from '../../core/proxy.ts';

/*
 * The fetch that the SDKs are given. With no proxy it uses node:http, because the web streams of a real fetch take more CPU than all
 * the rest of a turn. It follows no redirect, which would take a key to a host that the user did not name.
 */

/** Servers close idle connections after a few seconds, and a request on one that is closing fails. */
const POOL = { keepAlive: true, timeout: 4000, maxFreeSockets: 1024 };

const CONNECT_MS = 10_000;

type Fetch = (
  url: string,
  init: { method: string; headers: Headers; body: string; signal?: AbortSignal },
) => Promise<unknown>;

let plain: Agent | undefined;
let secure: Agent | undefined;

export const modelFetch = (async (url, init) => {
  if (!proxyFor(new URL(url), process.env)) return direct(url, init);
  const { webFetch } = await import('../../core/web-fetch.ts');
  return webFetch(url, { ...init, headers: [...init.headers], redirect: 'manual' }).catch((error: unknown) => {
    // The SDKs replace an error that speaks of a timeout with one of their own, which would not name the proxy. They look no deeper.
    throw error instanceof ConnectionError ? new AggregateError([error]) : error;
  });
}) satisfies Fetch as unknown as typeof fetch;

const direct: Fetch = async (url, { method, headers, body, signal }) => {
  const certificates = url.startsWith('https:') ? await import('../../core/certificates.ts') : undefined;
  const agent = certificates
    ? (secure ??= new (await import('node:https')).Agent({ ...POOL, secureContext: certificates.secureContext() }))
    : (plain ??= new Agent(POOL));
  return new Promise((resolve, reject) => {
    const sent = request(url, { agent, method, headers: Object.fromEntries(headers) }, (answer) =>
      resolve(asResponse(answer)),
    );
    const unhook = onAbort(signal, () => sent.destroy(signal?.reason as Error));
    sent.on('socket', (socket) => socket.connecting && limitConnecting(socket, agent === secure));
    sent.on('error', (error) => reject(certificates?.certificateError(error) ?? error));
    sent.on('close', unhook).end(body);
  });
};

/** Left to the kernel, a host that drops packets would take two minutes for each try. */
function limitConnecting(socket: Socket, isSecure: boolean): void {
  const giveUp = (): void =>
    void socket.destroy(Object.assign(new Error('the connection timed out'), { syscall: 'connect' }));
  const timer = setTimeout(giveUp, CONNECT_MS);
  for (const event of [isSecure ? 'secureConnect' : 'connect', 'close']) socket.once(event, () => clearTimeout(timer));
}

/** As much of a `Response` as the SDKs read. Both take any async iterable for a body. */
function asResponse(answer: IncomingMessage): object {
  const { statusCode: status = 0, headers } = answer;
  return {
    status,
    ok: status >= 200 && status < 300,
    headers: new Headers(Object.entries(headers).map(([name, value]) => [name, String(value)])),
    body: answer,
    text: () => text(answer),
  };
}

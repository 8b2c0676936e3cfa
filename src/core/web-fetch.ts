import { Agent, Dispatcher, fetch, ProxyAgent, type RequestInit as UndiciInit } from 'undici';
import { certificateError, secureContext } from './certificates.ts';
import { ConnectionError } from './connection-error.ts';
import { codeOf, isBug, messageOf, rootCause } from './errors.ts';
import { proxyFor, type ProxyServer } from './proxy.ts';

/** Matches undici's message for a proxy's refusal, the only place where undici gives the HTTP status. */
const REFUSAL = /^Proxy (?:response|Authentication Required) \((\d+)\)/;
const SOCKS_LOGIN_REFUSED = /^UND_ERR_SOCKS5_AUTH_(FAILED|REJECTED)$/;
const NO_CONNECTION = /^(ECONNREFUSED|ENOTFOUND|EAI_AGAIN|E(HOST|NET)UNREACH|UND_ERR_CONNECT_TIMEOUT)$/;

/** One pool of connections for each proxy, and one for no proxy. */
const sharedAgents = new Map<string | undefined, Dispatcher>();
/** The same, for the requests that have a `lifetime`. */
const ownAgents = new WeakMap<AbortSignal, typeof sharedAgents>();

/**
 * `fetch` with the user's proxies and certificate authorities, which Node's `fetch` ignores. A request that gets no answer
 * throws a `ConnectionError`. `silenceMs` is the longest wait for the next bytes; by default there is no limit.
 * `lifetime` ends the request's connections. `init.signal` does not end one that is still being made, which keeps Node running.
 */
export async function webFetch(
  url: string | URL,
  init: RequestInit,
  silenceMs = 0,
  lifetime?: AbortSignal,
): Promise<Response> {
  const dispatcher = new Router(silenceMs, lifetime);
  try {
    return (await fetch(url, { ...(init as UndiciInit), dispatcher })) as unknown as Response;
  } catch (error) {
    if (init.signal?.aborted || isBug(error)) throw error;
    throw toConnectionError(rootCause(error), dispatcher.proxy);
  }
}

/** Chooses the proxy afresh at each redirect. */
class Router extends Dispatcher {
  /** The proxy of the latest request, for error messages. */
  proxy: ProxyServer | undefined;

  constructor(
    private readonly silenceMs: number,
    private readonly lifetime: AbortSignal | undefined,
  ) {
    super();
  }

  override dispatch(options: Dispatcher.DispatchOptions, handler: Dispatcher.DispatchHandler): boolean {
    this.proxy = proxyFor(new URL(String(options.origin)), process.env);
    const key = JSON.stringify(this.proxy);
    const { lifetime } = this;
    const agents = lifetime ? (ownAgents.get(lifetime) ?? new Map<string | undefined, Dispatcher>()) : sharedAgents;
    if (lifetime) ownAgents.set(lifetime, agents);
    const agent = agents.get(key) ?? agentFor(this.proxy, lifetime);
    agents.set(key, agent);
    return agent.dispatch({ ...options, headersTimeout: this.silenceMs, bodyTimeout: this.silenceMs }, handler);
  }
}

function agentFor(proxy: ProxyServer | undefined, signal: AbortSignal | undefined): Dispatcher {
  const tls = { secureContext: secureContext(), signal };
  if (!proxy) return new Agent({ connect: tls });
  const { address, credentials } = proxy;
  if (address.startsWith('socks5:')) return new ProxyAgent({ uri: address, ...credentials, requestTls: tls });
  const token =
    credentials && `Basic ${Buffer.from(`${credentials.username}:${credentials.password}`).toString('base64')}`;
  // Many proxies allow a tunnel only to port 443, so plain HTTP is sent without one.
  return new ProxyAgent({ uri: address, token, proxyTunnel: false, requestTls: tls, proxyTls: tls });
}

function toConnectionError(cause: unknown, proxy: ProxyServer | undefined): ConnectionError {
  if (cause instanceof ConnectionError) return cause;
  const untrusted = certificateError(cause);
  if (untrusted) return untrusted;
  const message = messageOf(cause).trim();
  const code = codeOf(cause) ?? '';
  if (!proxy) return new ConnectionError(message, { mayHaveArrived: !NO_CONNECTION.test(code) });

  const subject = `the proxy ${proxy.address}, from ${proxy.variable},`;
  const fix = `Check ${proxy.variable}, or list the host in NO_PROXY to go without the proxy`;
  if (NO_CONNECTION.test(code)) return new ConnectionError(`${subject} cannot be reached (${code})`, { fix });
  const status = SOCKS_LOGIN_REFUSED.test(code) ? '407' : REFUSAL.exec(message)?.[1];
  if (!status)
    return new ConnectionError(`the request through ${subject} failed: ${message}`, { fix, mayHaveArrived: true });
  if (status !== '407')
    return new ConnectionError(`${subject} answered ${status}`, { fix, isLasting: status === '403' });
  return new ConnectionError(`${subject} ${proxy.credentials ? 'rejects the' : 'wants a'} user name and password`, {
    fix: `Set ${proxy.variable} to ${proxy.address.replace('://', '://USER:PASSWORD@')}`,
    isLasting: true,
  });
}

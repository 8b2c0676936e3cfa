/* The client and request options that the Anthropic and OpenAI SDKs share. */
import type { Provider } from '../../config/providers.ts';
import { getOrCreate } from '../../core/maps.ts';
import { LONGEST_DELAY_MS } from '../../core/waking-timer.ts';
import type { AdapterCall } from '../model.ts';
import { modelFetch, type FetchExtras } from './fetch.ts';

const JWT = /^eyJ[\w-]+\./;

interface ClientOptions {
  apiKey: string;
  fetch: typeof fetch;
  maxRetries: number;
  timeout: number;
  logLevel: 'off';
  defaultHeaders: Record<string, null>;
  defaultQuery: Record<string, string>;
}

/**
 * Options that turn off the SDK's own retries, timeout and logs. Each SDK also sends credentials from the environment
 * to whatever host it is pointed at, so those of `vendor` are withheld from every other provider.
 */
export function clientOptions(provider: Provider, vendor: 'anthropic' | 'openai'): ClientOptions {
  const ambient = provider.name === vendor ? '' : (process.env[`${vendor.toUpperCase()}_CUSTOM_HEADERS`] ?? '');
  const withheld = ambient.split('\n').flatMap((line) => /^\s*([^:]+?)\s*:/.exec(line)?.[1] ?? []);
  return {
    apiKey: provider.apiKey ?? 'unused',
    fetch: modelFetch,
    maxRetries: 0,
    // Turns the SDKs' timeout off in effect, because `complete` applies its own idle timeout.
    timeout: LONGEST_DELAY_MS,
    logLevel: 'off',
    defaultHeaders: Object.fromEntries(withheld.map((name) => [name, null])),
    defaultQuery: provider.query,
  };
}

export function requestOptions({ provider, request, signal, onBytes, onContentType }: AdapterCall): {
  signal: AbortSignal;
  headers: Record<string, string | null>;
  fetchOptions: object;
} {
  const { cacheRoutingHeader } = provider.quirks;
  const headers = {
    authorization: null,
    ...keyHeaderOf(provider),
    ...(cacheRoutingHeader && { [cacheRoutingHeader]: request.cacheKey }),
    'x-myco-agent': encodeURI(request.agent),
    'x-myco-purpose': request.purpose ?? 'turn',
    ...provider.headers,
  };
  return { signal, headers, fetchOptions: { onBytes, onContentType } satisfies FetchExtras };
}

function keyHeaderOf({ apiKey, quirks: { keyHeader } }: Provider): Record<string, string> {
  if (!apiKey) return {};
  // A token from a sign-in, such as Microsoft Entra's, is a bearer token everywhere.
  return keyHeader && !JWT.test(apiKey) ? { [keyHeader]: apiKey } : { authorization: `Bearer ${apiKey}` };
}

/** Wraps `create` so that each provider's client is built once, on first use. */
export function clientCache<Client>(create: (provider: Provider) => Client): {
  get: (provider: Provider) => Client;
  forget: (provider: Provider) => void;
} {
  const clients = new Map<string, Client>();
  return {
    get: (provider) => getOrCreate(clients, JSON.stringify(provider), () => create(provider)),
    forget: (provider) => void clients.delete(JSON.stringify(provider)),
  };
}

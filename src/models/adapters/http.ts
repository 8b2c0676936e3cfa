import type { Provider } from '../../config/providers.ts';
import type { Exchange } from '../model.ts';
import { modelFetch } from './fetch.ts';

/** The idle limit is myco's to set. */
const LONGEST_TIMER_MS = 2 ** 31 - 1;

interface ClientOptions {
  apiKey: string;
  fetch: typeof fetch;
  maxRetries: number;
  timeout: number;
  logLevel: 'off';
  defaultHeaders: Record<string, null>;
}

/**
 * What both SDKs need in order to do nothing on their own. Left alone, each looks for credentials in the environment
 * and sends them to whatever host it is pointed at, so all that belongs to `vendor` is withheld from other providers.
 */
export function clientOptions(provider: Provider, vendor: 'anthropic' | 'openai'): ClientOptions {
  const ambient = provider.name === vendor ? '' : (process.env[`${vendor.toUpperCase()}_CUSTOM_HEADERS`] ?? '');
  const withheld = ambient.split('\n').flatMap((line) => /^\s*([^:]+?)\s*:/.exec(line)?.[1] ?? []);
  return {
    apiKey: provider.apiKey ?? 'unused',
    fetch: modelFetch,
    maxRetries: 0,
    timeout: LONGEST_TIMER_MS,
    logLevel: 'off',
    defaultHeaders: Object.fromEntries(withheld.map((name) => [name, null])),
  };
}

export function requestOptions({ provider, request, signal }: Exchange): {
  signal: AbortSignal;
  headers: Record<string, string | null>;
} {
  return {
    signal,
    headers: {
      Authorization: provider.apiKey ? `Bearer ${provider.apiKey}` : null,
      'X-Myco-Agent': encodeURI(request.agent),
      'X-Myco-Purpose': request.purpose ?? 'turn',
    },
  };
}

/** Builds one client a provider, on first use. */
export function clientCache<Client>(create: (provider: Provider) => Client): (provider: Provider) => Client {
  const clients = new Map<string, Client>();
  return (provider) => {
    const key = JSON.stringify(provider);
    const client = clients.get(key) ?? create(provider);
    clients.set(key, client);
    return client;
  };
}

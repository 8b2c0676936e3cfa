/* The client and request options that the Anthropic and OpenAI SDKs share. */
import type { Provider } from '../../config/providers.ts';
import { getOrCreate } from '../../core/maps.ts';
import { LONGEST_DELAY_MS } from '../../core/waking-timer.ts';
import type { AdapterCall } from '../model.ts';
import { modelFetch } from './fetch.ts';

interface ClientOptions {
  apiKey: string;
  fetch: typeof fetch;
  maxRetries: number;
  timeout: number;
  logLevel: 'off';
  defaultHeaders: Record<string, null>;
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
  };
}

export function requestOptions({ provider, request, signal }: AdapterCall): {
  signal: AbortSignal;
  headers: Record<string, string | null>;
} {
  const headers = {
    Authorization: provider.apiKey ? `Bearer ${provider.apiKey}` : null,
    'X-Myco-Agent': encodeURI(request.agent),
    'X-Myco-Purpose': request.purpose ?? 'turn',
  };
  return { signal, headers };
}

/** Wraps `create` so that each provider's client is built once, on first use. */
export function clientCache<Client>(create: (provider: Provider) => Client): (provider: Provider) => Client {
  const clients = new Map<string, Client>();
  return (provider) => getOrCreate(clients, JSON.stringify(provider), () => create(provider));
}

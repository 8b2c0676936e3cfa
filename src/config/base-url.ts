import type { Protocol } from './schema.ts';

/** How the URL of each protocol's endpoint ends. People paste the whole URL that a provider's console shows. */
const ENDPOINTS: [suffix: string, Protocol][] = [
  ['/chat/completions', 'chat'],
  ['/responses', 'responses'],
  ['/v1/messages', 'messages'],
];
const HAS_VERSION = /\/v\d\w*(\/|$)/;
/** Azure's older API is versioned by a date in `api-version`, and has no `/v1`. */
const DATED = /^\d{4}-/;

export interface ProviderAddress {
  /** Ends in the API version, as in `https://host/v1`, unless `query` names the version. */
  baseUrl: string;
  /** The parameters that every request's URL ends with. */
  query: Record<string, string>;
  /** The protocol that the URL was for, if it shows. */
  protocol: Protocol | undefined;
}

/** Reads a provider's URL, with or without its version, endpoint and query. `basePath` is for a URL with no path. */
export function providerAddress(written: string, basePath = ''): ProviderAddress {
  const url = new URL(written);
  const query = Object.fromEntries(url.searchParams);
  const whole = url.pathname.replace(/\/+$/, '');
  const [suffix = '', named] = ENDPOINTS.find(([ending]) => whole.endsWith(ending)) ?? [];
  const path = whole.slice(0, whole.length - suffix.length) || basePath;
  // The full URL of an OpenAI-style endpoint gets no `/v1` added, even if it has no version.
  const isWhole = named !== undefined && named !== 'messages';
  const isVersioned = isWhole || HAS_VERSION.test(path) || DATED.test(query['api-version'] ?? '');
  Object.assign(url, { pathname: isVersioned ? path : `${path}/v1`, search: '', hash: '' });
  // Azure serves only Chat Completions under a deployment's own path.
  const protocol = named ?? (path.includes('/openai/deployments/') ? 'chat' : undefined);
  return { baseUrl: url.href.replace(/\/$/, ''), query, protocol };
}

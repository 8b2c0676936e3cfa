import type { Provider } from '../../config/providers.ts';
import { withTimeLimit } from '../../core/abort.ts';
import { codeOf, fallBackTo, isNotBug } from '../../core/errors.ts';
import { parseJson } from '../../core/json.ts';
import { modelFetch } from '../adapters/fetch.ts';
import { HeaderMap } from '../adapters/header-map.ts';
import type { Model } from '../model.ts';
import { SERVERS, type ServerApi, type ServerReport } from './servers.ts';

const ANSWER_MS = 15_000;
/** The status of a server that is starting, or of a gateway in front of one. */
const NOT_READY = [502, 503, 504];

/**
 * Asks a local model's server about it. `down` means that no answer came, and the request that follows will tell the
 * user why. `unknown` means a server of none of the kinds that myco can ask.
 */
export async function askServer(model: Model, signal: AbortSignal): Promise<ServerReport | 'down' | 'unknown'> {
  const { id, provider, local } = model;
  if (!provider || !local) return 'unknown';
  const api = serverApi(provider, local.idleSeconds * 1000, signal);
  for (const kind of local.report ? [local.report.kind] : local.kinds) {
    const answer = await SERVERS[kind].ask(api, id).catch(fallBackTo('down' as const, isNotBug));
    if (answer) return answer === 'down' ? answer : { kind, ...answer };
  }
  return 'unknown';
}

export function serverApi(provider: Provider, loadingMs: number, parent: AbortSignal): ServerApi {
  const { baseUrl, apiKey } = provider;
  const root = baseUrl.replace(/\/v\d\w*$/, '');
  const headers = new HeaderMap({
    'content-type': 'application/json',
    ...(apiKey && { authorization: `Bearer ${apiKey}` }),
    ...provider.headers,
  });
  const send = (path: string, limitMs: number, init: RequestInit): Promise<string> =>
    withTimeLimit(
      limitMs,
      async (signal) => {
        const response = await modelFetch(root + path, { ...init, headers: [...headers], signal });
        const answer = await response.text();
        if (NOT_READY.includes(response.status)) throw new Error(`The server answered ${response.status}.`);
        return response.ok ? answer : '';
      },
      parent,
    );
  return {
    async get(path, schema) {
      const ask = (): Promise<string> => send(path, ANSWER_MS, { method: 'GET' });
      // Retry once after a reset: llama-server closes a connection after a reply, and this request may have just reused it.
      const wasReset = (error: unknown): boolean => codeOf(error) === 'ECONNRESET';
      return parseJson((await ask().catch(fallBackTo(undefined, wasReset))) ?? (await ask()), schema);
    },
    post: (path, body) => send(path, loadingMs, { method: 'POST', body: JSON.stringify(body) }),
  };
}

/* Reaches the API of Gitea or Forgejo over HTTP, with a token that goes to no other origin. */
import { ConnectionError } from '../core/connection-error.ts';
import { messageOf, MycoError } from '../core/errors.ts';
import type { ApiRequest, ApiResponse, ApiTransport } from './api.ts';

const SILENCE_MS = 120_000;
const MOST_REDIRECTS = 3;

/** `variables` are those of `env` that may hold the token. The first that is set wins. */
export function giteaTransport(
  site: string,
  apiUrl: string,
  variables: string[],
  env: NodeJS.ProcessEnv,
): ApiTransport {
  const variable = variables.find((name) => env[name]?.trim());
  const token = env[variable ?? '']?.trim() ?? '';
  const scopes = 'write:repository, write:issue, read:user and read:organization';
  const page = `${site}/user/settings/applications`;
  const signInHint = `Set ${variable ?? variables[0]} to a token from ${page}, with ${scopes}.`;
  const root = new URL(apiUrl.replace(/\/?$/, '/'));

  async function send({ method, path, body }: ApiRequest, signal?: AbortSignal): Promise<ApiResponse> {
    if (!/^[!-~]+$/.test(token))
      throw new MycoError('ForgeRefused', `There is no token for ${site}.`, { hint: signInHint });
    const { webFetch } = await import('../core/web-fetch.ts');
    const headers = { authorization: `token ${token}`, 'content-type': 'application/json' };
    // On Node 20, `fetch` refuses the signal of a `sharedController`.
    const own = signal && AbortSignal.any([signal]);
    const init: RequestInit = { method, headers, body: body && JSON.stringify(body), redirect: 'manual', signal: own };
    let url = new URL(path, root);
    for (let redirects = 0; ; redirects++) {
      const response = await webFetch(url, init, SILENCE_MS);
      const text = await response.text().catch((error: unknown) => {
        if (signal?.aborted) throw error;
        throw new ConnectionError(messageOf(error), { mayHaveArrived: true });
      });
      const location = response.status >= 300 && response.status < 400 && response.headers.get('location');
      // A repository that was renamed redirects to its new name.
      const next = location && redirects < MOST_REDIRECTS ? URL.parse(location, url.href) : null;
      if (!next) return { status: response.status, headers: response.headers, text };
      if (next.origin !== root.origin) {
        const message = `${root.origin} redirects to ${next.origin}, where myco does not send the token.`;
        throw new MycoError('ForgeRefused', message, { hint: 'If the forge is there, set `api_url` under [forge].' });
      }
      url = next;
    }
  }
  return { site, signInHint, send };
}

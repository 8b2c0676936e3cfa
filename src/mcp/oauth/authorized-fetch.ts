/*
 * Sends a stored sign-in with a session's requests, and renews it. A session never starts a sign-in. The SDK's transport can
 * renew tokens too, but does so once for each refused request, and a refresh token may be good for only one use.
 */
import { extractWWWAuthenticateParams, refreshAuthorization } from '@modelcontextprotocol/sdk/client/auth.js';
import { OAuthError } from '@modelcontextprotocol/sdk/server/auth/errors.js';
import type { FetchLike } from '@modelcontextprotocol/sdk/shared/transport.js';
import { fallBackTo, isBug, messageOf } from '../../core/errors.ts';
import { shellWord } from '../../core/shell-word.ts';
import { secureFetch } from './secure-fetch.ts';
import type { SignIn, SignInStore } from './store.ts';

/** A token is renewed once this much of its life has passed. */
const RENEWED_AFTER = 0.9;
/** The errors with which an authorization server says that a refresh token will never work again. */
const FINAL_ERRORS = ['invalid_grant', 'invalid_client', 'unauthorized_client', 'invalid_token', 'access_denied'];

/** The server has not acted on a request, for want of a token that it takes. */
export class NotAuthorized extends Error {}

export function authorizedFetch(server: string, store: SignInStore, send: FetchLike): FetchLike {
  const command = `myco mcp login ${shellWord(server)}`;
  let renewal: Promise<SignIn | undefined> | undefined;
  const renewOnce = (stale: SignIn): Promise<SignIn | undefined> =>
    (renewal ??= store
      .exclusively(() => renew(store, stale))
      .catch((error: unknown) => {
        if (isBug(error)) throw error;
        // The text of such an error is the server's, and may quote a token.
        const why = error instanceof OAuthError ? error.errorCode : messageOf(error);
        throw new NotAuthorized(`its sign-in could not be renewed (${why}). If that lasts, run \`${command}\`.`);
      })
      .finally(() => (renewal = undefined)));

  return async (url, init) => {
    const sendWith = (signIn: SignIn | undefined): Promise<Response> => {
      const headers = new Headers(init?.headers);
      if (signIn) headers.set('authorization', `Bearer ${signIn.tokens.access_token}`);
      return send(url, { ...init, headers: Object.fromEntries(headers) });
    };
    const stored = store.read();
    // If an early renewal fails, the old token may still do.
    const keepStored = fallBackTo(stored, (error) => error instanceof NotAuthorized);
    const signIn = stored && isDue(stored) ? await renewOnce(stored).catch(keepStored) : stored;
    let response = await sendWith(signIn);
    const renewed = response.status === 401 && signIn && (await discard(response).then(() => renewOnce(signIn)));
    if (renewed) response = await sendWith(renewed);

    const refusal = refusalIn(response, renewed || stored, command);
    if (!refusal) return response;
    await discard(response);
    throw new NotAuthorized(refusal);
  };
}

/** Why the server has refused a request's authorization, if it has, and what the user can do. */
function refusalIn(response: Response, signIn: SignIn | undefined, command: string): string | undefined {
  const { error, scope } = extractWWWAuthenticateParams(response);
  if (response.status === 403 && error === 'insufficient_scope') {
    const scopes = new Set(`${signIn?.tokens.scope ?? ''} ${scope ?? ''}`.split(' ').filter(Boolean));
    const flag = scope ? ` --scope ${shellWord([...scopes].join(' '))}` : '';
    return `its sign-in does not allow that. Run \`${command}${flag}\`.`;
  }
  if (response.status !== 401) return undefined;
  if (signIn) return `its sign-in has ended. Run \`${command}\`.`;
  if (response.headers.has('www-authenticate')) return `it wants a sign-in. Run \`${command}\`.`;
  return `it answered 401. Check its \`headers\`, or if it uses OAuth, run \`${command}\`.`;
}

/** A sign-in with newer tokens than `stale`, or undefined if only the user can get one. */
async function renew(store: SignInStore, stale: SignIn): Promise<SignIn | undefined> {
  const signIn = store.read();
  if (signIn?.tokens.access_token !== stale.tokens.access_token) return signIn;
  const { issuer, metadata, resource, client: clientInformation, tokens: old } = signIn;
  if (!old.refresh_token) return undefined;
  const request = { metadata, resource, clientInformation, refreshToken: old.refresh_token, fetchFn: secureFetch };
  const isFinal = (error: unknown): boolean => error instanceof OAuthError && FINAL_ERRORS.includes(error.errorCode);
  const tokens = await refreshAuthorization(issuer, request).catch(fallBackTo(undefined, isFinal));
  const renewed = tokens && { ...signIn, tokens: { scope: old.scope, ...tokens }, issuedAt: Date.now() };
  store.write(renewed ?? { ...signIn, tokens: { ...old, refresh_token: undefined } });
  return renewed;
}

function isDue({ tokens, issuedAt }: SignIn): boolean {
  const lifeMs = (tokens.expires_in || Infinity) * 1000;
  return tokens.refresh_token !== undefined && Date.now() > issuedAt + lifeMs * RENEWED_AFTER;
}

/** Frees the connection of a response that will not be read. */
async function discard(response: Response): Promise<void> {
  await response.body?.cancel();
}

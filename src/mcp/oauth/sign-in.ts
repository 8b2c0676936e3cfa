/* Signs the user in to an MCP server, and out. The SDK finds the authorization server, registers myco and does PKCE. */
import {
  auth,
  extractWWWAuthenticateParams,
  selectClientAuthMethod,
  type OAuthClientProvider,
  type OAuthDiscoveryState,
} from '@modelcontextprotocol/sdk/client/auth.js';
import type { OAuthClientMetadata, OAuthTokens } from '@modelcontextprotocol/sdk/shared/auth.js';
import { fallBackTo, isNotBug } from '../../core/errors.ts';
import type { Callback } from './callback.ts';
import { requireSecure, secureFetch } from './secure-fetch.ts';
import type { SignIn } from './store.ts';

export interface SignInRequest {
  url: URL;
  /** The headers of the server's config. Only the MCP server is sent them. */
  headers: Record<string, string>;
  /** A client that is already registered. Without one, myco registers itself. */
  client: SignIn['client'] | undefined;
  /** Without this, myco asks for the scopes that the server names. */
  scope: string | undefined;
  callback: Callback;
  /** Sends the user to the authorization server's page, and resolves with the answer that comes back. */
  visit(page: URL): Promise<URLSearchParams>;
}

export async function obtainSignIn(request: SignInRequest): Promise<SignIn> {
  const { url: serverUrl, callback } = request;
  const { isDemanded, resourceMetadataUrl, scope } = await challengeOf(request);
  const attempt = new Attempt(callback, request.client, isDemanded);
  const options = { serverUrl, resourceMetadataUrl, scope: request.scope ?? scope, fetchFn: secureFetch };
  await auth(attempt, options);
  const { page, discovery } = attempt;
  if (!page || !discovery) throw new Error('the server named no page to sign in on');

  const answer = await request.visit(page);
  const { authorizationServerUrl: issuer, authorizationServerMetadata: metadata, resourceMetadata } = discovery;
  const [authorizationCode, answeredBy] = [answer.get('code'), answer.get('iss')];
  if (answeredBy && metadata && answeredBy !== metadata.issuer)
    throw new Error(`the answer is not from ${metadata.issuer}`);
  if (!authorizationCode)
    throw new Error(`the answer was "${answer.get('error_description') ?? answer.get('error') ?? ''}"`);
  await auth(attempt, { ...options, authorizationCode });
  const { client, issued } = attempt;
  if (!client || !issued) throw new Error('the server gave no token');
  const tokens = { scope: page.searchParams.get('scope') ?? undefined, ...issued };
  return { issuer, metadata, resource: resourceMetadata?.resource, client, tokens, issuedAt: Date.now() };
}

/** Asks the authorization server to end a sign-in, and says whether it has. The SDK has no call for this. */
export async function revokeSignIn({ metadata, client, tokens }: SignIn): Promise<boolean> {
  if (!metadata?.revocation_endpoint) return false;
  const { client_id: id, client_secret: secret = '' } = client;
  const method = selectClientAuthMethod(client, metadata.token_endpoint_auth_methods_supported ?? []);
  const body = new URLSearchParams({ token: tokens.refresh_token ?? tokens.access_token, client_id: id });
  if (method === 'client_secret_post') body.set('client_secret', secret);
  const basic = `Basic ${Buffer.from(`${id}:${secret}`).toString('base64')}`;
  const headers = method === 'client_secret_basic' ? { authorization: basic } : undefined;
  const response = await secureFetch(metadata.revocation_endpoint, { method: 'POST', headers, body }).catch(
    fallBackTo(undefined, isNotBug),
  );
  await response?.body?.cancel();
  return response?.ok ?? false;
}

/** What the server says to a request with no token. */
async function challengeOf({
  url,
  headers,
}: SignInRequest): Promise<{ isDemanded: boolean; resourceMetadataUrl?: URL; scope?: string }> {
  const response = await secureFetch(url, {
    method: 'POST',
    headers: { ...headers, 'content-type': 'application/json', accept: 'application/json, text/event-stream' },
    body: JSON.stringify({ jsonrpc: '2.0', id: 0, method: 'ping' }),
  });
  await response.body?.cancel();
  return { isDemanded: response.status === 401, ...extractWWWAuthenticateParams(response) };
}

/** What the SDK keeps between the steps of one sign-in. It is only in memory, so a failure leaves an earlier sign-in alone. */
class Attempt implements OAuthClientProvider {
  readonly redirectUrl: string;
  readonly clientMetadata: OAuthClientMetadata;
  discovery: OAuthDiscoveryState | undefined;
  page: URL | undefined;
  issued: OAuthTokens | undefined;
  #verifier = '';

  constructor(
    private readonly callback: Callback,
    public client: SignIn['client'] | undefined,
    private readonly isDemanded: boolean,
  ) {
    this.redirectUrl = callback.url;
    this.clientMetadata = {
      client_name: 'myco',
      redirect_uris: [callback.url],
      grant_types: ['authorization_code', 'refresh_token'],
      response_types: ['code'],
      token_endpoint_auth_method: 'none',
    };
  }

  state = (): string => this.callback.state;
  tokens = (): undefined => undefined;
  saveTokens = (tokens: OAuthTokens): void => void (this.issued = tokens);
  codeVerifier = (): string => this.#verifier;
  saveCodeVerifier = (verifier: string): void => void (this.#verifier = verifier);
  clientInformation = (): SignIn['client'] | undefined => this.client;
  saveClientInformation = (client: SignIn['client']): void => void (this.client = client);
  discoveryState = (): OAuthDiscoveryState | undefined => this.discovery;

  saveDiscoveryState(discovery: OAuthDiscoveryState): void {
    const metadata = discovery.authorizationServerMetadata;
    if (!metadata && !this.isDemanded) throw new Error('it asks for no sign-in, and names no authorization server');
    if (metadata && !metadata.registration_endpoint && !this.client)
      throw new Error(
        'its authorization server registers no clients itself. Register one there, and set `oauth.client_id`',
      );
    this.discovery = discovery;
  }

  redirectToAuthorization(page: URL): void {
    requireSecure(page);
    this.page = page;
  }
}

/* `myco mcp login` and `myco mcp logout`. */
import { loadConfig } from '../config/config.ts';
import { locate } from '../config/locations.ts';
import type { McpSettings } from '../config/schema.ts';
import { waitAtMost } from '../core/abort.ts';
import { isBug, messageOf, MycoError } from '../core/errors.ts';
import { clipped } from '../core/messages.ts';
import { redactor } from '../core/secrets.ts';
import { someOf } from '../core/text.ts';
import { listenForCallback } from '../mcp/oauth/callback.ts';
import { obtainSignIn, revokeSignIn } from '../mcp/oauth/sign-in.ts';
import { SignInStore, type SignIn } from '../mcp/oauth/store.ts';
import { expandTable, expandVariables, hasOwnAuthorization } from '../mcp/server-environment.ts';
import type { Surroundings } from '../session/options.ts';

const WAIT_MINUTES = 5;
const LONGEST_REASON = 500;

export interface McpLoginOptions extends Surroundings {
  /** Scopes, with spaces between them, in place of those of the config or the server. */
  scope?: string;
  /** Sends the user to `page`. If their browser is on another machine, `paste` takes the address at which it ends up. */
  onPage: (page: string, paste: (address: string) => boolean) => void;
}

interface Server {
  settings: McpSettings;
  url: URL;
  store: SignInStore;
  env: NodeJS.ProcessEnv;
  secrets: string[];
}

export function signInToMcp(name: string, { scope, onPage, ...surroundings }: McpLoginOptions): Promise<void> {
  return withServer(name, 'sign in to', surroundings, async (server) => {
    const { settings, url, store, env } = server;
    if (hasOwnAuthorization(settings)) throw new Error('its config has an Authorization header, which is used instead');
    const request = { url, headers: expandTable(settings.headers, env), client: registeredClient(server) };
    const callback = await listenForCallback(settings.oauth?.callback_port);
    const visit = async (page: URL): Promise<URLSearchParams> => {
      let answer: URLSearchParams | undefined;
      onPage(page.href, callback.receive);
      await waitAtMost(
        WAIT_MINUTES * 60_000,
        callback.answer.then((query) => (answer = query)),
      );
      if (!answer) throw new Error(`no answer came in ${WAIT_MINUTES} minutes`);
      return answer;
    };
    const wanted = scope ?? settings.oauth?.scopes?.join(' ');
    const signIn = await obtainSignIn({ ...request, scope: wanted, callback, visit }).finally(callback.close);
    await store.exclusively(() => store.write(signIn));
  });
}

/** Deletes the sign-in. `isRevoked` says whether the authorization server has ended it too. */
export function signOutOfMcp(
  name: string,
  surroundings: Surroundings = {},
): Promise<{ wasSignedIn: boolean; isRevoked: boolean }> {
  return withServer(name, 'sign out of', surroundings, ({ store }) =>
    store.exclusively(async () => {
      const signIn = store.read();
      store.remove();
      return { wasSignedIn: signIn !== undefined, isRevoked: signIn !== undefined && (await revokeSignIn(signIn)) };
    }),
  );
}

async function withServer<T>(
  name: string,
  verb: string,
  { cwd = process.cwd(), env: userEnv = process.env }: Surroundings,
  use: (server: Server) => Promise<T>,
): Promise<T> {
  const locations = locate(cwd, userEnv);
  const { settings: all, toolEnv: env, secrets, isTrusted } = loadConfig(locations, userEnv, {});
  const remote = new Map(Object.entries(all.mcp).filter(([, { url }]) => url));
  const settings = remote.get(name);
  if (!settings?.url) {
    const known =
      remote.size > 0 ? `These have one: ${someOf([...remote.keys()])}.` : 'Add it under `[mcp]` in the config.';
    const hint = isTrusted ? known : `${known} The project's own servers count only after \`myco trust\`.`;
    throw new MycoError('UsageInvalid', `There is no MCP server "${name}" with a \`url\`.`, { hint });
  }
  try {
    const url = new URL(expandVariables(settings.url, env));
    return await use({ settings, url, env, secrets, store: new SignInStore(url, { home: locations.home, secrets }) });
  } catch (error) {
    if (isBug(error)) throw error;
    const why = clipped(redactor(secrets)(messageOf(error) || String(error)), LONGEST_REASON);
    throw new MycoError('AuthenticationFailed', `Could not ${verb} the MCP server "${name}": ${why}.`, {
      hint: "Check the server's `url` and `oauth` in the config, then try again.",
    });
  }
}

function registeredClient({ settings: { oauth }, env, secrets }: Server): SignIn['client'] | undefined {
  if (!oauth?.client_id) return undefined;
  const secret = oauth.client_secret_env && expandVariables(`\${${oauth.client_secret_env}}`, env);
  if (secret) secrets.push(secret);
  return { client_id: expandVariables(oauth.client_id, env), client_secret: secret };
}

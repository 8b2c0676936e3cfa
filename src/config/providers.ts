/* Works out how to reach each provider, from the built-in list, the config and the environment. */
import { MycoError } from '../core/errors.ts';
import { providerAddress } from './base-url.ts';
import { BUILT_IN_PROVIDERS, type BuiltInProvider, type Quirks } from './built-in-providers.ts';
import type { Cloud } from './clouds.ts';
import { resolveHeaders, type ProviderHeaders } from './provider-headers.ts';
import type { Problem } from './provider-problem.ts';
import { baseUrlSchema, type Protocol, type Settings } from './schema.ts';

export interface Provider {
  name: string;
  protocol: Protocol;
  /** Ends in the API version, as in `https://host/v1`. */
  baseUrl: string;
  /** The environment variable that overrode `baseUrl`, if any. */
  baseUrlVariable?: string;
  query: Record<string, string>;
  headers: Record<string, string>;
  credentialHeaders: ProviderHeaders['credentialHeaders'];
  keyVariable?: string;
  apiKey?: string;
  /** The variables, besides the key's, that hold its credentials. */
  secretVariables: string[];
  /** The value of each of its credentials. */
  secrets: string[];
  /** The credentials that tools keep for as long as the session does not use this provider. */
  shared: { variables: string[]; secrets: string[] };
  quirks: Quirks;
  cloud?: Cloud;
  problem?: Problem;
}

/** Credentials that myco does not read itself but its SDKs would, so they are withheld from tools like any key. */
const OTHER_CREDENTIALS = [
  'ANTHROPIC_IDENTITY_TOKEN',
  'ANTHROPIC_CUSTOM_HEADERS',
  'OPENAI_ADMIN_KEY',
  'OPENAI_CUSTOM_HEADERS',
  'TEMPORAL_API_KEY',
  'TEMPORAL_TLS_CLIENT_KEY_DATA',
  'TEMPORAL_CODEC_AUTH',
];

const NO_ADDRESS: ReturnType<typeof providerAddress> = { baseUrl: '', query: {}, protocol: undefined };

export function resolveProviders(settings: Settings, env: NodeJS.ProcessEnv): Map<string, Provider> {
  const names = new Set([...BUILT_IN_PROVIDERS.keys(), ...Object.keys(settings.providers)]);
  return new Map([...names].map((name) => [name, resolveProvider(name, settings, env)]));
}

/** The name of every variable with a model credential that is withheld from tools, whichever provider is used. */
export function keyVariables(providers: Map<string, Provider>): string[] {
  const builtIn = [...BUILT_IN_PROVIDERS.values()].flatMap(({ keyVariables: names = [], sharesKey }) =>
    sharesKey ? [] : names,
  );
  const named = [...providers.values()].flatMap(({ keyVariable, secretVariables, shared }) =>
    keyVariable && !shared.variables.includes(keyVariable) ? [...secretVariables, keyVariable] : secretVariables,
  );
  return [...new Set([...builtIn, ...named, ...OTHER_CREDENTIALS])];
}

/** The provider as it serves one model. A gateway may serve each vendor's models best in another protocol. */
export function providerServing(id: string, provider: Provider): Provider {
  const [, protocol = provider.protocol] =
    Object.entries(provider.quirks.protocolByPrefix ?? {}).find(([prefix]) => id.startsWith(prefix)) ?? [];
  return { ...provider, protocol };
}

function resolveProvider(name: string, settings: Settings, env: NodeJS.ProcessEnv): Provider {
  const configured = settings.providers[name] ?? {};
  const valueOf = (variable = ''): string | undefined => env[variable]?.trim() || undefined;
  // Under a built-in name, the user may have described a server of their own.
  const isOwnServer = Boolean(configured.protocol && configured.base_url);
  const named = BUILT_IN_PROVIDERS.get(name);
  const builtIn = isOwnServer && named?.yieldsName ? undefined : named;
  const access = builtIn?.cloudAccess?.(env);

  const urlVariables = builtIn ? [`${name.toUpperCase()}_BASE_URL`, ...(builtIn.baseUrlVariables ?? [])] : [];
  const baseUrlVariable = urlVariables.find(valueOf);
  const url = valueOf(baseUrlVariable) ?? configured.base_url ?? access?.baseUrl ?? builtIn?.baseUrl;
  const address = url && baseUrlSchema.safeParse(url).success ? providerAddress(url, builtIn?.basePath) : NO_ADDRESS;
  const protocol = configured.protocol ?? address.protocol ?? builtIn?.protocol;
  if (!protocol || !(url ?? builtIn)) {
    throw new MycoError('ConfigInvalid', `[providers.${name}] has no ${protocol ? 'base_url' : 'protocol'}.`, {
      hint: 'A provider needs `protocol` ("messages", "responses" or "chat") and `base_url`.',
    });
  }

  const { headers, credentialHeaders, variables, secrets, problem } = resolveHeaders(
    name,
    configured.headers ?? {},
    env,
  );
  const quirks = (builtIn ?? builtInAt(address.baseUrl))?.quirks ?? {};
  const candidates = configured.api_key_env ? [configured.api_key_env] : (builtIn?.keyVariables ?? []);
  const signsInOtherwise = Boolean(access ?? headers[quirks.keyHeader ?? ''] ?? headers.authorization);
  const needsKey = configured.api_key_env ?? !(isOwnServer || signsInOtherwise);
  const keyVariable = candidates.find(valueOf) ?? (needsKey ? candidates[0] : undefined);
  const valuesOf = (names: (string | undefined)[]): string[] => names.flatMap((variable) => valueOf(variable) ?? []);
  const sharedKeys = builtIn?.sharesKey && !configured.api_key_env ? candidates : [];
  const credentials = [...sharedKeys, ...(access?.credentialVariables ?? [])];
  return {
    name,
    ...address,
    protocol,
    baseUrlVariable,
    headers,
    credentialHeaders,
    keyVariable,
    apiKey: valueOf(keyVariable),
    secretVariables: variables,
    secrets: [...secrets, ...valuesOf([keyVariable, ...variables])],
    shared: { variables: [...credentials, ...(access?.pointerVariables ?? [])], secrets: valuesOf(credentials) },
    quirks: (configured.protocol ?? address.protocol) ? { ...quirks, protocolByPrefix: undefined } : quirks,
    cloud: access?.cloud,
    problem: access?.problem ?? (address.baseUrl ? problem : addressProblem(name, baseUrlVariable, urlVariables)),
  };
}

/** The hosted provider at this URL, whose quirks hold whatever name the user gives it. */
function builtInAt(url: string): BuiltInProvider | undefined {
  return [...BUILT_IN_PROVIDERS.values()].find(
    ({ baseUrl, keyVariables: keys }) => keys && baseUrl && url.startsWith(`${new URL(baseUrl).origin}/`),
  );
}

function addressProblem(name: string, variable: string | undefined, variables: string[]): Problem {
  if (variable) return { message: `${variable} is not a URL.`, hint: 'Start it with http:// or https://.' };
  const hint = `Set ${variables.at(-1)}, or \`base_url\` under [providers.${name}].`;
  return { message: `The provider "${name}" needs the address of your resource.`, hint };
}

import { MycoError } from '../core/errors.ts';
import { baseUrlSchema, type Protocol, type Settings } from './schema.ts';

export interface Provider {
  name: string;
  protocol: Protocol;
  /** Ends in the API version, as in `https://host/v1`. */
  baseUrl: string;
  /** The environment variable that overrode `baseUrl`, if any. */
  baseUrlVariable?: string;
  keyVariable?: string;
  apiKey?: string;
}

const BUILT_IN: Record<string, Pick<Provider, 'protocol' | 'baseUrl' | 'keyVariable'>> = {
  anthropic: { protocol: 'messages', baseUrl: 'https://api.anthropic.com', keyVariable: 'ANTHROPIC_API_KEY' },
  openai: { protocol: 'responses', baseUrl: 'https://api.openai.com', keyVariable: 'OPENAI_API_KEY' },
  xai: { protocol: 'responses', baseUrl: 'https://api.x.ai', keyVariable: 'XAI_API_KEY' },
  openrouter: { protocol: 'responses', baseUrl: 'https://openrouter.ai/api', keyVariable: 'OPENROUTER_API_KEY' },
  ollama: { protocol: 'chat', baseUrl: 'http://127.0.0.1:11434' },
  llamacpp: { protocol: 'chat', baseUrl: 'http://127.0.0.1:8080' },
  lmstudio: { protocol: 'chat', baseUrl: 'http://127.0.0.1:1234' },
  vllm: { protocol: 'chat', baseUrl: 'http://127.0.0.1:8000' },
};

/** Credentials that myco does not read itself but its SDKs would, so they are withheld from tools like any key. */
const OTHER_CREDENTIALS = [
  'ANTHROPIC_AUTH_TOKEN',
  'ANTHROPIC_IDENTITY_TOKEN',
  'ANTHROPIC_CUSTOM_HEADERS',
  'OPENAI_ADMIN_KEY',
  'OPENAI_CUSTOM_HEADERS',
  'TEMPORAL_API_KEY',
  'TEMPORAL_TLS_CLIENT_KEY_DATA',
  'TEMPORAL_CODEC_AUTH',
];

export function resolveProviders(settings: Settings, env: NodeJS.ProcessEnv): Map<string, Provider> {
  const names = new Set([...Object.keys(BUILT_IN), ...Object.keys(settings.providers)]);
  return new Map([...names].map((name) => [name, resolveProvider(name, settings, env)]));
}

/** The name of every variable that holds a model credential. */
export function keyVariables(providers: Map<string, Provider>): string[] {
  const all = [...Object.values(BUILT_IN), ...providers.values()];
  return [...new Set([...all.flatMap(({ keyVariable }) => keyVariable ?? []), ...OTHER_CREDENTIALS])];
}

function resolveProvider(name: string, settings: Settings, env: NodeJS.ProcessEnv): Provider {
  const builtIn = Object.hasOwn(BUILT_IN, name) ? BUILT_IN[name] : undefined;
  const configured = settings.providers[name];
  const protocol = configured?.protocol ?? builtIn?.protocol;
  const variable = `${name.toUpperCase()}_BASE_URL`;
  const moved = builtIn && baseUrlFromEnv(variable, env);
  const baseUrl = moved ?? configured?.base_url ?? builtIn?.baseUrl;
  if (!protocol || !baseUrl) {
    throw new MycoError('ConfigInvalid', `[providers.${name}] has no ${protocol ? 'base_url' : 'protocol'}.`, {
      hint: 'A provider needs `protocol` ("messages", "responses" or "chat") and `base_url`.',
    });
  }
  const keyVariable = configured?.api_key_env ?? builtIn?.keyVariable;
  const apiKey = (keyVariable && env[keyVariable]?.trim()) || undefined;
  return { name, protocol, baseUrl: withVersion(baseUrl), baseUrlVariable: moved && variable, keyVariable, apiKey };
}

function baseUrlFromEnv(variable: string, env: NodeJS.ProcessEnv): string | undefined {
  const url = env[variable];
  if (!url || baseUrlSchema.safeParse(url).success) return url || undefined;
  throw new MycoError('ConfigInvalid', `${variable} is not a URL.`, { hint: 'Start it with http:// or https://.' });
}

function withVersion(url: string): string {
  const bare = url.replace(/\/+$/, '');
  return /\/v\d\w*(\/|$)/.test(new URL(bare).pathname) ? bare : `${bare}/v1`;
}

/* What a user who has chosen no model could start with on this machine. */
import { join } from 'node:path';
import * as z from 'zod';
import { BUILT_IN_PROVIDERS } from '../config/built-in-providers.ts';
import { loadConfig, type Config } from '../config/config.ts';
import { presenceHere } from '../config/installed-agents.ts';
import { locate } from '../config/locations.ts';
import type { Provider } from '../config/providers.ts';
import { fallBackTo, isNotBug } from '../core/errors.ts';
import { serverApi } from '../models/local/ask-server.ts';
import { localModelOf } from '../models/local/local-model.ts';
import { SERVERS } from '../models/local/servers.ts';

/** The time limit on listing a server's models. Only a server that accepts the connection and then stays silent takes this long. */
const LISTING_MS = 3000;

/** Ollama's list is null until it has a model. */
const listingSchema = z.object({ data: z.array(z.object({ id: z.string() })).nullable() });

export interface WaysToStart {
  /** The external agents that the user has. `missing` is the command that installs an adapter which one still needs. */
  agents: { name: string; title: string; missing?: string }[];
  /** The local servers that answered, each with its models as `PROVIDER/ID`. */
  servers: { title: string; host: string; models: string[] }[];
  /** The providers for which a key is enough. */
  keys: { provider: string; variable: string }[];
  configFile: string;
  /** The agent that the config already names for plans. */
  planAgent: string | undefined;
}

export async function findWaysToStart(): Promise<WaysToStart> {
  const locations = locate(process.cwd(), process.env);
  const config = loadConfig(locations, process.env, {});
  const providers = [...config.providers.values()].filter(({ problem }) => !problem);
  return {
    agents: [...config.agents.values()].flatMap((profile) => {
      const { name, title, install } = profile;
      const presence = presenceHere(profile, config);
      if (presence === 'installed') return { name, title };
      return presence === 'no-adapter' && install ? { name, title, missing: install } : [];
    }),
    servers: (await Promise.all(providers.map((provider) => serverOf(provider, config)))).flat(),
    keys: providers.flatMap(({ name, keyVariable }) =>
      keyVariable && BUILT_IN_PROVIDERS.get(name)?.defaultModel ? { provider: name, variable: keyVariable } : [],
    ),
    configFile: join(locations.home, 'config.toml'),
    planAgent: config.settings.orchestrate.agent,
  };
}

/** Empty unless the provider is a local server that lists its models. Another program may have its port. */
async function serverOf(provider: Provider, config: Config): Promise<WaysToStart['servers']> {
  const local = localModelOf(provider, '', false, config);
  if (!local || (provider.keyVariable && !provider.apiKey)) return [];
  const api = serverApi(provider, LISTING_MS, AbortSignal.timeout(LISTING_MS));
  const listing = await api.get('/v1/models', listingSchema).catch(fallBackTo(undefined, isNotBug));
  if (!listing) return [];
  const kind = local.kinds.find((each) => each === provider.name);
  // A model that only makes embeddings cannot hold a conversation.
  const ids = (listing.data ?? []).map(({ id }) => id).filter((id) => id && !/embed|\p{C}/iu.test(id));
  const title = kind ? SERVERS[kind].title : provider.name;
  return [{ title, host: new URL(provider.baseUrl).host, models: ids.map((id) => `${provider.name}/${id}`) }];
}

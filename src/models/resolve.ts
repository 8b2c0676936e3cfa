/* Turns a name such as `anthropic/claude-…` into a `Model`, from the config and the catalogue. */
import { resolve } from 'node:path';
import { BUILT_IN_PROVIDERS } from '../config/built-in-providers.ts';
import { withholdCredentialsOf, type Config } from '../config/config.ts';
import { providerServing, type Provider } from '../config/providers.ts';
import { repositoryAround } from '../config/repository.ts';
import type { ModelSettings } from '../config/schema.ts';
import { MycoError, NoKey } from '../core/errors.ts';
import { EFFORTS } from '../core/messages.ts';
import { requireInstalled } from '../core/optional-packages.ts';
import { rootFor } from '../core/project-file.ts';
import { traitsOf } from './catalogue.ts';
import { resolveExternalAgent } from './external-agent.ts';
import { localModelOf } from './local/local-model.ts';
import type { Feature, Model, Thinking } from './model.ts';
import { noModelError } from './no-model-error.ts';
import { FREE, lookUpListPrice, type Pricing } from './pricing.ts';
import { readModelScript } from './scripted-model.ts';

const RUNS_LOCALLY = new Set(['ollama', 'llamacpp', 'lmstudio', 'vllm']);

/** Picks the default model of the first provider whose key is set, for when the user has chosen none. */
export function pickModel(config: Config): { name: string; because: string } {
  const candidates = [...BUILT_IN_PROVIDERS].filter(([, { defaultModel }]) => defaultModel);
  const signedIn = candidates.flatMap(([provider, { defaultModel: id }]) => {
    const { apiKey, keyVariable } = config.providers.get(provider) ?? {};
    return apiKey ? { name: `${provider}/${id}`, keyVariable } : [];
  });
  // `ANTHROPIC_AUTH_TOKEN` is often meant for another program's gateway, so any other key comes first.
  const picked = signedIn.find(({ keyVariable }) => keyVariable !== 'ANTHROPIC_AUTH_TOKEN') ?? signedIn[0];
  if (picked) return { name: picked.name, because: `${picked.keyVariable} is set` };
  const variables = candidates.flatMap(([provider]) => config.providers.get(provider)?.keyVariable ?? []);
  throw noModelError(config, variables);
}

/** Builds the `Model` for `provider/id`, and checks its provider and key as far as is possible without a request. */
export async function resolveModel(name: string, config: Config, cwd: string): Promise<Model> {
  const externalAgent = resolveExternalAgent(name, config);
  if (externalAgent) {
    withholdCredentialsOf(externalAgent.name, config);
    return externalAgent;
  }
  const [, providerName, id] = /^([^/]+)\/(.+)$/.exec(name) ?? [];
  if (!providerName || !id) {
    const hint = `Write it as PROVIDER/ID, such as anthropic/${BUILT_IN_PROVIDERS.get('anthropic')?.defaultModel}.`;
    throw new MycoError('ConfigInvalid', `The model "${name}" names no provider.`, { hint });
  }
  if (providerName === 'script') return scriptModel(name, resolve(cwd, id), repositoryAround(cwd) ?? cwd);

  const provider = providerServing(id, usableProvider(providerName, config));
  // Every request needs a `Model`, so withholding here ensures that tools lose a credential before myco first uses it.
  withholdCredentialsOf(name, config);
  const known = traitsOf(id);
  const configured = config.settings.models[name] ?? {};
  const listed = async (): Promise<Pricing | undefined> =>
    RUNS_LOCALLY.has(providerName) ? FREE : (known.pricing ?? lookUpListPrice(providerName, id));
  return {
    name,
    id,
    provider,
    contextWindow: configured.context_window ?? known.contextWindow,
    maxOutputTokens: configured.max_output_tokens ?? defaultOutputLimit(known.maxOutputTokens, provider),
    thinking: thinkingOf(configured, known.thinking, config.settings.effort !== undefined),
    pricing: configuredPricing(configured) ?? (await listed()),
    local: localModelOf(provider, id, known.contextWindow !== undefined || known.pricing !== undefined, config),
    lacks: lackedFeatures(configured, known.lacks),
  };
}

function defaultOutputLimit(most: number | undefined, { quirks: { outputLimit } }: Provider): number | undefined {
  return most && outputLimit ? Math.min(most, outputLimit) : most;
}

function lackedFeatures({ images }: ModelSettings, known: readonly Feature[] = []): readonly Feature[] {
  if (images === undefined) return known;
  return images ? known.filter((feature) => feature !== 'images') : [...known, 'images'];
}

function usableProvider(name: string, config: Config): Provider {
  const provider = config.providers.get(name);
  if (!provider) {
    const hint = `Use one of ${[...config.providers.keys(), 'script'].join(', ')}; or add [providers.${name}] to the config.`;
    throw new MycoError('ConfigInvalid', `There is no provider called "${name}".`, { hint });
  }
  const { keyVariable, apiKey, problem, cloud } = provider;
  if (problem) throw new MycoError('ConfigInvalid', problem.message, problem);
  if (cloud) requireInstalled([cloud.sdk], `The provider "${name}" needs ${cloud.sdk}, which is not installed.`);
  if (keyVariable && !apiKey) {
    const hint = `Set ${keyVariable}, or choose another \`--model\`.`;
    const message = `The provider "${name}" needs a key, and ${keyVariable} is not set.`;
    throw new NoKey('ConfigInvalid', message, { hint });
  }
  if (apiKey && !/^[!-~]+$/.test(apiKey)) {
    const hint = 'Copy the key again: it may have picked up a space, a quote or a line break.';
    throw new MycoError('ConfigInvalid', `${keyVariable} holds a character that no key has.`, { hint });
  }
  return provider;
}

/**
 * How a model's reasoning is controlled. An unknown model may reject a thinking parameter, so it gets none unless the
 * user sets `effort` or `thinking`.
 */
function thinkingOf(configured: ModelSettings, known: Thinking | undefined, effortWasAsked: boolean): Thinking {
  const by = configured.thinking ?? known?.by ?? (effortWasAsked ? 'effort' : 'none');
  if (by === known?.by) return known;
  return by === 'effort' ? { by, levels: EFFORTS } : { by };
}

function configuredPricing({ price }: ModelSettings): Pricing | undefined {
  if (!price) return undefined;
  const { input, output, cache_read = input, cache_write = input } = price;
  return { input, output, cacheRead: cache_read, cacheWrite: cache_write };
}

function scriptModel(name: string, file: string, project: string): Model {
  readModelScript(file, rootFor(file, project));
  const limits = { contextWindow: undefined, maxOutputTokens: undefined };
  return { name, id: file, provider: null, ...limits, thinking: { by: 'none' }, pricing: FREE };
}

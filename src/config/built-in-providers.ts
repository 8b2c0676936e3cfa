/*
 * Everything that is particular to a built-in provider, each fact with its source. "pi-ai" is the source code of
 * @earendil-works/pi-ai 1.11.0. What providers say when they refuse a request is in models/adapters/error-wordings.ts.
 */
import { bedrockAccess, vertexAccess, type CloudAccess } from './clouds.ts';
import type { Protocol } from './schema.ts';

/** How a provider departs from its protocol. */
export interface Quirks {
  /** The protocol for models whose id has this prefix, in place of the provider's usual one. */
  protocolByPrefix?: Record<string, Protocol>;
  /** The header that carries the key, in place of `Authorization`. */
  keyHeader?: string;
  /** Requests with the same value in this header are routed to the same prompt cache. */
  cacheRoutingHeader?: string;
  /** The output limit for a model that could write more, unless the user sets one. */
  outputLimit?: number;

  // The rest concern Chat Completions only.
  /** The name of the output limit, in place of `max_tokens`. */
  outputLimitField?: 'max_completion_tokens';
  /** The id of a tool call must be exactly this many letters and digits. */
  callIdLength?: number;
  /** A user's message may not follow a tool result directly. */
  needsReplyAfterResults?: boolean;
  /** Usage comes unasked, and `stream_options` is refused. */
  refusesStreamOptions?: boolean;
  /** Reasoning is turned on and off by `thinking.type`, and every reply in the history needs `reasoning_content`. */
  hasThinkingSwitch?: boolean;
  /** The provider needs a reasoning signature on the first call of each reply. This one is sent if another model wrote the call. */
  standInSignature?: string;
}

export interface BuiltInProvider {
  protocol: Protocol;
  /** Absent if each user has an address of their own. */
  baseUrl?: string;
  /** Variables that set the address, besides `NAME_BASE_URL`. */
  baseUrlVariables?: string[];
  /** What goes before `/v1` in an address that names only a host. */
  basePath?: string;
  /** The variables that may hold the key. The first that is set wins. */
  keyVariables?: string[];
  /** When no model is chosen, the first provider with a key and a default model is used. */
  defaultModel?: string;
  /** How the ids of its own models start. */
  family?: string;
  /** The provider's id in @pydantic/genai-prices. */
  priceList?: string;
  /** Set for a cloud, which has credentials of its own and so needs no key. */
  cloudAccess?: (env: NodeJS.ProcessEnv) => CloudAccess;
  quirks?: Quirks;
  /** If set, a config that gives this name a `protocol` and a `base_url` means the user's own server, and gets none of the above. */
  yieldsName?: boolean;
  /** If set, tools and gates keep the provider's key unless the session uses the provider. A project's own tests may need the key. */
  sharesKey?: boolean;
}

export const BUILT_IN_PROVIDERS = new Map<string, BuiltInProvider>(
  Object.entries({
    anthropic: {
      protocol: 'messages',
      baseUrl: 'https://api.anthropic.com',
      // In the same order as in @anthropic-ai/sdk, which sends either one as a bearer token.
      keyVariables: ['ANTHROPIC_API_KEY', 'ANTHROPIC_AUTH_TOKEN'],
      defaultModel: 'claude-sonnet-5-6',
      family: 'claude-',
      priceList: 'anthropic',
    },
    openai: {
      protocol: 'responses',
      baseUrl: 'https://api.openai.com',
      keyVariables: ['OPENAI_API_KEY'],
      defaultModel: 'gpt-6.2-sol',
      family: 'gpt-',
      priceList: 'openai',
      // Reasoning models refuse `max_tokens`: the openai package, ChatCompletionCreateParams.
      quirks: { outputLimitField: 'max_completion_tokens' },
    },
    xai: {
      protocol: 'responses',
      baseUrl: 'https://api.x.ai',
      keyVariables: ['XAI_API_KEY'],
      defaultModel: 'grok-4.7',
      family: 'grok-',
      priceList: 'x-ai',
    },
    openrouter: {
      protocol: 'responses',
      baseUrl: 'https://openrouter.ai/api',
      keyVariables: ['OPENROUTER_API_KEY'],
      defaultModel: 'openai/gpt-6.2-sol',
      priceList: 'openrouter',
      quirks: {
        // Claude is cached only at `cache_control` markers: openrouter.ai/docs/guides/best-practices/prompt-caching.
        // Gemini's signatures travel in `reasoning_details`: pi-ai, openai-completions-reasoning.js.
        protocolByPrefix: { 'anthropic/': 'messages', 'google/': 'chat' },
        // pi-ai, anthropic-messages.js.
        cacheRoutingHeader: 'x-session-id',
        // OpenRouter refuses a request unless the balance covers the whole output limit: github.com/anomalyco/opencode/issues/12219.
        outputLimit: 32_000,
      },
    },
    gemini: {
      yieldsName: true,
      sharesKey: true,
      protocol: 'chat',
      baseUrl: 'https://generativelanguage.googleapis.com/v1beta/openai',
      keyVariables: ['GEMINI_API_KEY'],
      defaultModel: 'gemini-4-argon',
      family: 'gemini-',
      priceList: 'google',
      // The rule: github.com/openai/openai-agents-python/issues/2137. The value: pi-ai, google-interactions.js.
      quirks: { standInSignature: 'skip_thought_signature_validator' },
    },
    deepseek: {
      yieldsName: true,
      sharesKey: true,
      protocol: 'chat',
      baseUrl: 'https://api.deepseek.com',
      keyVariables: ['DEEPSEEK_API_KEY'],
      defaultModel: 'deepseek-v4-pro',
      family: 'deepseek-',
      priceList: 'deepseek',
      // pi-ai, openai-completions.js.
      quirks: { hasThinkingSwitch: true },
    },
    mistral: {
      yieldsName: true,
      sharesKey: true,
      protocol: 'chat',
      baseUrl: 'https://api.mistral.ai',
      keyVariables: ['MISTRAL_API_KEY'],
      defaultModel: 'mistral-large-latest',
      family: 'mistral-',
      priceList: 'mistral',
      quirks: {
        // github.com/karthink/gptel/issues/1203.
        callIdLength: 9,
        // github.com/datapizza-labs/datapizza-ai/issues/98.
        needsReplyAfterResults: true,
        // pi-ai, mistral-conversations.js, sends this header and no `stream_options`.
        cacheRoutingHeader: 'x-affinity',
        refusesStreamOptions: true,
      },
    },
    azure: {
      yieldsName: true,
      sharesKey: true,
      protocol: 'responses',
      // The openai package, azure.ts, and pi-ai, azure-openai-config.js.
      baseUrlVariables: ['AZURE_OPENAI_BASE_URL', 'AZURE_OPENAI_ENDPOINT'],
      basePath: '/openai',
      keyVariables: ['AZURE_OPENAI_API_KEY'],
      priceList: 'azure',
      quirks: { keyHeader: 'api-key', outputLimitField: 'max_completion_tokens' },
    },
    bedrock: {
      yieldsName: true,
      sharesKey: true,
      protocol: 'messages',
      cloudAccess: bedrockAccess,
      baseUrlVariables: ['ANTHROPIC_BEDROCK_BASE_URL'],
      keyVariables: ['AWS_BEARER_TOKEN_BEDROCK'],
      priceList: 'aws',
    },
    vertex: {
      yieldsName: true,
      sharesKey: true,
      protocol: 'messages',
      cloudAccess: vertexAccess,
      baseUrlVariables: ['ANTHROPIC_VERTEX_BASE_URL'],
      keyVariables: ['VERTEX_ACCESS_TOKEN'],
      priceList: 'google',
    },
    ollama: { protocol: 'chat', baseUrl: 'http://127.0.0.1:11434' },
    llamacpp: { protocol: 'chat', baseUrl: 'http://127.0.0.1:8080' },
    lmstudio: { protocol: 'chat', baseUrl: 'http://127.0.0.1:1234' },
    vllm: { protocol: 'chat', baseUrl: 'http://127.0.0.1:8000' },
  } satisfies Record<string, BuiltInProvider>),
);

import { onTestFinished, vi } from 'vitest';
import { loadConfig } from '../../src/config/config.ts';
import type { Layer } from '../../src/config/layer.ts';
import { locate } from '../../src/config/locations.ts';
import { callsOf, text, type Effort, type Message } from '../../src/core/messages.ts';
import { complete } from '../../src/models/complete.ts';
import { effortFor } from '../../src/models/effort.ts';
import { resolveModel } from '../../src/models/resolve.ts';
import { toolsNamed } from '../../src/tools/toolbox.ts';
import { startModelServer, type ModelServerOptions, type Reply } from '../support/model-server/index.ts';
import { scratch } from '../support/scratch.ts';

export const KEYS = {
  ANTHROPIC_API_KEY: 'key-of-anthropic',
  OPENAI_API_KEY: 'key-of-openai-1',
  XAI_API_KEY: 'key-of-xai-12345',
  OPENROUTER_API_KEY: 'key-of-openrouter',
  GEMINI_API_KEY: 'key-of-gemini-1',
  DEEPSEEK_API_KEY: 'key-of-deepseek',
  MISTRAL_API_KEY: 'key-of-mistral-1',
  AZURE_OPENAI_API_KEY: 'key-of-azure-123',
};

/** The path of each built-in provider on the strict server. */
const PATHS = { OPENROUTER: '/api', GEMINI: '/v1beta/openai' } as Record<string, string>;
const PROVIDERS = 'ANTHROPIC OPENAI XAI OPENROUTER GEMINI DEEPSEEK MISTRAL AZURE BEDROCK VERTEX OLLAMA'.split(' ');

const tools = toolsNamed(['bash', 'str_replace_based_edit_tool', 'report']).map((tool) => tool.spec());

export function configWith(env: NodeJS.ProcessEnv, flags: Layer = {}) {
  return loadConfig(locate(scratch(), { MYCO_HOME: scratch() }), env, flags);
}

interface Options extends Partial<ModelServerOptions> {
  retries?: number;
  idleSeconds?: number;
  /** Changes the environment, given the server's URL. */
  env?: (url: string) => NodeJS.ProcessEnv;
  settings?: Layer;
}

/** A conversation with the strict server, which every built-in provider is pointed at. */
export async function converse(
  replies: Reply[],
  { retries = 0, idleSeconds = 60, env, settings, ...rest }: Options = {},
) {
  const server = await startModelServer({ respond: ({ index }) => replies[index] ?? { text: 'End.' }, ...rest });
  onTestFinished(() => server.close());
  const urls = PROVIDERS.map((name) => [`${name}_BASE_URL`, server.url + (PATHS[name] ?? '')]);
  const config = configWith({ ...KEYS, ...Object.fromEntries(urls), ...env?.(server.url) }, settings);
  const messages: Message[] = [{ role: 'user', content: text('Go.') }];
  const [onRetry, warn] = [vi.fn(), vi.fn()];

  /** Gets one reply, and answers it as an agent would. */
  async function turn(name: string, effort?: Effort) {
    const model = await resolveModel(name, config, '/');
    const request = {
      agent: '/任务',
      system: 'Be brief.',
      tools,
      messages,
      effort: effortFor(model, effort),
      cacheKey: 'k',
    };
    const answer = await complete(model, request, {
      retries,
      idleSeconds,
      longestWaitMs: 600_000,
      signal: new AbortController().signal,
      onRetry,
      warn,
      rateLimiter: { enter: async () => ({}), report: () => undefined, keepsTrying: async () => false },
    });
    // Through JSON, as a resume reads it from the rollout.
    messages.push(JSON.parse(JSON.stringify({ role: 'assistant', ...answer.reply })) as Message);
    for (const { id } of callsOf(answer.reply))
      messages.push({ role: 'tool', callId: id, content: text('ok'), isError: false });
    if (callsOf(answer.reply).length === 0) messages.push({ role: 'user', content: text('More.') });
    return {
      ...answer,
      commands: callsOf(answer.reply).map((call) => call.arguments),
      body: server.requests.at(-1)!.body,
    };
  }
  return { server, config, messages, turn, onRetry, warn };
}

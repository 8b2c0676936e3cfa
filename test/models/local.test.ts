import { describe, expect, test } from 'vitest';
import { loadConfig } from '../../src/config/config.ts';
import { locate } from '../../src/config/locations.ts';
import { text, type Message } from '../../src/core/messages.ts';
import { NO_USAGE } from '../../src/core/usage.ts';
import { LocalServer } from '../../src/limits/local-server.ts';
import { RateLimiter } from '../../src/limits/rate-limiter.ts';
import { askServer } from '../../src/models/local/ask-server.ts';
import { localServerHint } from '../../src/models/local/hints.ts';
import { adoptReport, foreseenOverflow, windowProblem } from '../../src/models/local/window.ts';
import type { Model, ModelRequest } from '../../src/models/model.ts';
import { resolveModel } from '../../src/models/resolve.ts';
import { truncationWarning } from '../../src/models/truncation.ts';
import { ollamaRoutes, startLocalServer, type Routes } from '../support/local-server.ts';
import { scratch } from '../support/scratch.ts';

const { signal } = new AbortController();

function modelAt(url: string, name = 'box/coder', settings: object = {}, provider: object = {}): Promise<Model> {
  const providers = { [name.split('/')[0]!]: { protocol: 'chat', base_url: url, ...provider } } as const;
  const config = loadConfig(locate(scratch(), { MYCO_HOME: scratch() }), { KEY: 'sesame' }, { providers, ...settings });
  return resolveModel(name, config, '/');
}

const requestOf = (...messages: Message[]) => ({ system: '', tools: [], messages }) as unknown as ModelRequest;
const says = (words: string): Message => ({ role: 'user', content: text(words) });

const props = (n_ctx: number, total_slots?: number) => ({
  'GET /props?model=coder': { default_generation_settings: { n_ctx }, total_slots },
});
const lmStudio = (...loaded_instances: object[]) => ({
  // LM Studio answers any path that it lacks with a 200.
  'GET /api/ps': { error: 'Unexpected endpoint or method.' },
  'GET /api/v1/models': { models: [{ key: 'coder', max_context_length: 262_144, loaded_instances }] },
});
const VLLM = {
  'GET /v1/models': {
    data: [
      { id: 'other', max_model_len: 1 },
      { id: 'coder', max_model_len: 65_536 },
    ],
  },
};

// These only resolve a name, and connect to nothing.
test.each<[string, string, boolean, object?]>([
  ['ollama/qwen3-coder', 'https://gpu.example.com', true],
  ['LM-Studio_2/coder', 'https://gpu.example.com', true, { api_key_env: 'KEY' }],
  ['box/coder', 'http://localhost:9000/v1', true],
  ['box/coder', 'http://[::1]:9000', true],
  ['box/coder', 'http://192.168.1.7', true],
  ['box/coder', 'http://gpu.local', true],
  ['box/coder', 'http://192.0.2.7', false],
  ['box/coder', 'https://gpu.example.com', false],
  ['box/coder', 'http://localhost:4000', false, { api_key_env: 'KEY' }],
  ['box/claude-sonnet-5-6', 'http://localhost:4000', false, { protocol: 'messages' }],
  ['box/claude-sonnet-5-6', 'http://localhost:4000', true],
  ['ollama/qwen3-coder:480b-cloud', 'http://localhost:11434', false],
])('%s at %s is local: %s', async (name, url, isLocal, provider) => {
  expect((await modelAt(url, name, {}, provider)).local !== undefined).toBe(isLocal);
});

test('a local model may be silent for half an hour, unless the user has set the limit', async () => {
  const idleOf = async (settings: object) =>
    (await modelAt('http://localhost', undefined, settings)).local?.idleSeconds;
  expect([await idleOf({}), await idleOf({ limits: { stream_idle_seconds: 180 } })]).toEqual([1800, 180]);
});

describe('asking a server', () => {
  test.each<[string, Routes, unknown]>([
    ['Ollama, which must load the model first', ollamaRoutes(() => 4096), { kind: 'ollama', window: 4096 }],
    ['Ollama, with another spelling', ollamaRoutes(() => 4096, 'Coder:latest'), { kind: 'ollama', window: 4096 }],
    ['Ollama, with only another tag', ollamaRoutes(() => 4096, 'coder:7b'), { kind: 'ollama' }],
    ['llama-server', props(16_384, 4), { kind: 'llamacpp', window: 16_384, slots: 4 }],
    ['llama-server, before it has a window', props(0), { kind: 'llamacpp' }],
    [
      'LM Studio',
      lmStudio({ id: 'coder:2', config: { context_length: 8192, parallel: 2 } }),
      { kind: 'lmstudio', window: 8192, slots: 2 },
    ],
    ['LM Studio, with nothing loaded', lmStudio(), { kind: 'lmstudio' }],
    [
      'LM Studio 0.3',
      { 'GET /api/v0/models': { data: [{ id: 'coder', max_context_length: 262_144, loaded_context_length: 4096 }] } },
      { kind: 'lmstudio', window: 4096 },
    ],
    ['vLLM', VLLM, { kind: 'vllm', window: 65_536 }],
    ['any other', { 'GET /v1/models': { data: [{ id: 'coder' }] } }, 'unknown'],
    ['one that is starting', { 'GET /props?model=coder': 503 }, 'down'],
  ])('%s', async (_, routes, expected) => {
    const { url } = await startLocalServer(routes);
    expect(await askServer(await modelAt(`${url}/v1`), signal)).toEqual(expected);
  });

  test('a server that hangs up is asked once more', async () => {
    const answers = [undefined, VLLM['GET /v1/models']];
    const model = await modelAt((await startLocalServer({ 'GET /v1/models': () => answers.shift() })).url);
    expect([await askServer(model, signal), await askServer(model, signal)]).toEqual([
      { kind: 'vllm', window: 65_536 },
      'down',
    ]);
  });

  test('a provider that is named for its server is asked only as that kind, with its key', async () => {
    const { url, seen } = await startLocalServer(VLLM);
    await askServer(await modelAt(url, 'vllm/coder', {}, { api_key_env: 'KEY' }), signal);
    expect([seen.routes, [...seen.keys]]).toEqual([['GET /v1/models'], ['Bearer sesame']]);
  });
});

test("a provider's own headers go with each question", async () => {
  const { url, seen } = await startLocalServer(ollamaRoutes(() => 4096));
  await askServer(await modelAt(url, 'box/coder', {}, { headers: { Authorization: 'Basic abc' } }), signal);
  expect([...seen.keys]).toEqual(['Basic abc']);
});

describe('the queue', () => {
  const jobs = (concurrency: number) => ({ limits: { concurrency } });

  test.each<[string, Routes, object, number]>([
    ['Ollama', ollamaRoutes(() => 32_768), {}, 1],
    ['Ollama and --jobs 3', ollamaRoutes(() => 32_768), jobs(3), 3],
    ['two slots', props(32_768, 2), {}, 2],
    ['two slots and --jobs 3', props(32_768, 2), jobs(3), 2],
    ['vLLM', VLLM, {}, 5],
    ['an unknown server', {}, {}, 5],
  ])('with %s', async (_, routes, settings, atOnce) => {
    const model = await modelAt((await startLocalServer(routes)).url, undefined, settings);
    const limiter = new RateLimiter();
    const server = new LocalServer(limiter);
    let admitted = 0;
    const entries = ['/a', '/b', '/c', '/d', '/e'].map((agent) =>
      server.enter(
        model,
        () =>
          limiter.enter(agent, 0, undefined).then(() => {
            admitted++;
          }),
        signal,
      ),
    );
    await Promise.all(entries.slice(0, atOnce));
    expect(admitted).toBe(atOnce);
  });

  test('a server that was down is asked again, and one of no known kind is not', async () => {
    const routes: Routes = { 'GET /api/ps': 503 };
    const { url, seen } = await startLocalServer(routes);
    const [model, other] = await Promise.all([modelAt(url), modelAt(url, 'box/other')]);
    const server = new LocalServer(new RateLimiter());
    const enter = (which: Model) => server.enter(which, async () => undefined, signal);
    await enter(model);
    Object.assign(routes, { 'GET /api/ps': 404 }, props(16_384));
    await enter(model);
    expect(model.contextWindow).toBe(16_384);

    await enter(other);
    const asked = seen.routes.length;
    await enter(other);
    expect(seen.routes).toHaveLength(asked);
  });
});

describe('the window', () => {
  async function modelWith(kind: 'ollama' | 'vllm', window: number, context_window?: number) {
    const model = await modelAt('http://localhost', 'box/coder', { models: { 'box/coder': { context_window } } });
    adoptReport(model, { kind, window });
    return model;
  }

  test.each<[number, number | undefined, RegExp]>([
    [4096, undefined, /Ollama gives box\/coder a window of 4,096 tokens, which is too small.*OLLAMA_CONTEXT_LENGTH/],
    [8192, undefined, /^$/],
    [4096, 4096, /^$/],
    [32_768, 16_000, /^$/],
    [4096, 32_768, /silently drops.*`context_window` is 32,768/],
  ])('of %i, configured as %s', async (window, configured, problem) => {
    const model = await modelWith('ollama', window, configured);
    expect(model.contextWindow).toBe(configured ?? window);
    expect(Object.values(windowProblem(model) ?? {}).join(' ')).toMatch(problem);
  });

  test.each([
    [4096, 4096],
    [128_000, undefined],
  ])('of 32,768 leaves an output limit of %i as %s', async (limit, sent) => {
    const model = { ...(await modelAt('http://localhost')), maxOutputTokens: limit };
    adoptReport(model, { kind: 'vllm', window: 32_768 });
    expect(model.maxOutputTokens).toBe(sent);
  });

  test.each<['ollama' | 'vllm', string, number, boolean]>([
    ['ollama', 'word ', 3000, false],
    ['ollama', 'word ', 4000, true],
    ['ollama', '123456789 ', 400, true],
    ['vllm', 'word ', 5000, false],
  ])('of 4,096 on %s, with %j %i times, is foreseen to overflow: %s', async (kind, word, times, overflows) => {
    const error = await foreseenOverflow(await modelWith(kind, 4096), requestOf(says(word.repeat(times))), undefined);
    expect(error?.code).toBe(overflows ? 'ContextWindowExceeded' : undefined);
  });

  test.each<[string, 'text' | 'reasoning', number, boolean]>([
    ['stays the same', 'text', 4096, true],
    ['grows', 'text', 4500, false],
    ['falls, with reasoning that a template may leave out', 'reasoning', 4000, false],
  ])('that is unknown shows when the count %s', async (_, type, inputTokens, warns) => {
    const reply: Message = { role: 'assistant', model: 'box/coder', parts: [{ type, text: 'Hm.' }], stop: 'complete' };
    const request = requestOf(says('Go.'), reply, says('word '.repeat(400)));
    const [model, usage] = [await modelAt('http://localhost'), { ...NO_USAGE, inputTokens }];
    expect(truncationWarning(model, request, usage, { messages: 2, tokens: 4096 }) !== undefined).toBe(warns);
  });
});

test.each([
  ['ollama/coder', 'ProviderUnavailable', false, '', /`ollama serve`/],
  ['lmstudio/coder', 'ProviderUnavailable', false, '', /`lms server start`/],
  ['ollama/coder', 'ModelNotFound', true, '', /`ollama pull coder`/],
  ['box/coder', 'RequestRejected', true, 'library/coder:latest does not support tools', /can call tools/],
  ['box/coder', 'ProviderUnavailable', false, '', /^$/],
  ['ollama/coder', 'ProviderUnavailable', true, '', /^$/],
] as const)('the hint for %s after %s', async (name, code, wasReached, words, hint) => {
  expect(localServerHint(await modelAt('http://localhost', name), { code, wasReached, words }) ?? '').toMatch(hint);
});

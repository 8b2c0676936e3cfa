import { describe, expect, test } from 'vitest';
import { providerAddress } from '../../src/config/base-url.ts';
import { EFFORTS, text, textOf } from '../../src/core/messages.ts';
import { pickModel, resolveModel } from '../../src/models/resolve.ts';
import type { Quirk } from '../support/model-server/index.ts';
import { bash, PIXEL } from '../support/replies.ts';
import { configWith, converse, KEYS } from './conversation.ts';

const IMAGE = { type: 'image', mediaType: 'image/png', base64: PIXEL.toString('base64') } as const;
const THINKS = { thinking: 'Pondering.', text: 'So.', calls: [bash('a'), bash('b')] };

describe.each([
  ['gemini/gemini-4-argon', /"thought_signature":"eyJ/],
  ['deepseek/deepseek-v4-pro', /"reasoning_content":"Pondering\."/],
  ['mistral/mistral-large-latest', /"thinking":\[{"type":"text","text":"Pondering\."}\]/],
  ['azure/gpt-6.2-sol', /"encrypted_content":"eyJ/],
  ['openrouter/anthropic/claude-sonnet-5.6', /"thinking":"Pondering\.","signature":"eyJ/],
  ['openrouter/google/gemini-4-argon', /"text":"Pondering\.","signature":"eyJ/],
])('%s', (model, attached) => {
  test('gets back what it attached, and takes mail, an image and the turns of other models at every effort', async () => {
    const { turn, messages, server } = await converse(Array(4).fill(THINKS));
    const { reply, commands } = await turn(model);
    expect([textOf(reply.parts), commands]).toEqual(['So.', ['{"command":"a"}', '{"command":"b"}']]);
    messages.push({ role: 'user', content: [...text('Mail.'), IMAGE] });
    expect(JSON.stringify((await turn(model)).body)).toMatch(attached);
    await turn('anthropic/claude-opus-5');
    await turn('ollama/coder');
    for (const effort of EFFORTS) await turn(model, effort);
    expect(server.rejections).toEqual([]);
  });

  test('counts cached input and all output, at a known price', async () => {
    const { turn } = await converse([{ text: 'Hi', usage: { input: 1000, output: 100, cacheRead: 10_000 } }]);
    const { usage } = await turn(model);
    expect(usage).toMatchObject({ inputTokens: 1000, outputTokens: 100, cacheReadTokens: 10_000 });
    expect(usage.costUsd).toBeGreaterThan(0);
  });

  test('is quoted when it refuses a request, with no hint that may be false', async () => {
    const { turn } = await converse([{ http: { status: 400 } }]);
    await expect(turn(model)).rejects.toMatchObject({ message: expect.stringMatching(/400: Bad Request$/), hint: '' });
  });
});

test.each<[Quirk, string]>([
  ['late-ciphertext', 'encrypted_content'],
  ['signed-reasoning', 'signature'],
])('with %s, reasoning and its phase still go back', async (quirk, field) => {
  const { turn } = await converse([{ ...THINKS, quirks: [quirk] }]);
  await turn('azure/gpt-6.2-sol');
  const { body } = await turn('azure/gpt-6.2-sol');
  expect(body).toHaveProperty(['input', 1, field]);
  expect(body).toHaveProperty(['input', 2, 'phase']);
});

test('a session goes on when its model is reached by another protocol', async () => {
  const model = 'openrouter/anthropic/claude-sonnet-5.6';
  const earlier = [];
  for (const protocol of ['responses', 'messages', 'chat', 'responses'] as const) {
    const { turn, messages, server } = await converse([THINKS], {
      settings: { providers: { openrouter: { protocol } } },
    });
    messages.push(...earlier.splice(0));
    await turn(model);
    expect(server.requests[0]?.protocol).toBe(protocol);
    earlier.push(...messages.slice(1));
  }
});

test('DeepSeek can be told not to think, and Mistral is told which cache to use', async () => {
  const { turn, server } = await converse([]);
  expect((await turn('deepseek/deepseek-flash', 'none')).body.thinking).toEqual({ type: 'disabled' });
  await turn('mistral/mistral-small-latest');
  expect(server.requests[1]?.headers['x-affinity']).toBe('k');
});

test('a model that has no encrypted reasoning is no longer asked for it', async () => {
  const body = { error: { message: 'Encrypted content is not supported with this model.' } };
  const { turn } = await converse([{ http: { status: 400, body } }]);
  expect((await turn('azure/gpt-4.1')).body).not.toHaveProperty('include');
});

test('Claude is asked to stream the arguments of every tool as it writes them', async () => {
  const { body } = await (await converse([])).turn('anthropic/claude-sonnet-5-6');
  expect(body.tools).toMatchObject(Array(3).fill({ eager_input_streaming: true }));
});

test.each(['gpt-6.3-astra', 'gpt-6.2-sol', 'gpt-6.1-terra', 'gpt-6-luna'])(
  '%s compacts before its price doubles',
  async (id) => {
    const { contextWindow, pricing } = await resolveModel(`openai/${id}`, configWith(KEYS), '/');
    expect([contextWindow, pricing?.long?.above]).toEqual([272_000, 272_000]);
  },
);

test('OpenRouter is asked for no more output than the balance covers, until that is too little to work with', async () => {
  const ask = async (affordableTokens: number) => {
    const { turn, server } = await converse([], { affordableTokens });
    return [(await turn('openrouter/openai/gpt-6.2-sol')).body.max_output_tokens, server.rejections.length];
  };
  expect([await ask(50_000), await ask(10_000)]).toEqual([
    [32_000, 0],
    [9000, 1],
  ]);
  await expect(ask(900)).rejects.toMatchObject({ code: 'CreditExhausted' });
});

test.each([
  ['anthropic/claude-sonnet-5-6', { unknownFields: ['eager_input_streaming'] }, 0],
  ['openai/gpt-6.2-sol', { unknownFields: ['prompt_cache_breakpoint'] }, 0],
  ['xai/grok-4.7', { unknownFields: ['prompt_cache_key'] }, 0],
  ['ollama/coder', { unknownFields: ['stream_options'] }, 0],
  ['openai/gpt-6.2-sol', { isUnverified: true }, 1],
  ['openrouter/z-ai/glm', { isTextOnly: true }, 1],
])('%s with %j is refused once, and then goes without', async (model, refusals, warnings) => {
  const { turn, server, messages, warn } = await converse([], refusals);
  messages[0] = { role: 'user', content: [{ type: 'text', text: 'Shared.', shared: true }, IMAGE] };
  await turn(model);
  await turn(model);
  expect([server.rejections.length, warn.mock.calls.length]).toEqual([1, warnings]);
  expect(server.requests[1]?.text.includes('you cannot see images')).toBe('isTextOnly' in refusals);
});

test('`images` overrides what is known of a model', async () => {
  const settings = { models: { 'ollama/coder': { images: false }, 'deepseek/deepseek-v4-pro': { images: true } } };
  const { turn, server, messages } = await converse([], { settings });
  messages.push({ role: 'user', content: [IMAGE] });
  await turn('ollama/coder');
  await turn('deepseek/deepseek-v4-pro');
  expect([server.requests[0]?.images, server.rejections]).toEqual([0, [expect.stringContaining('image_url')]]);
});

test.each([
  ['', '/openai/v1/responses'],
  ['/openai/v1/?api-version=preview', '/openai/v1/responses?api-version=preview'],
  ['/?api-version=2025-04-01-preview', '/openai/responses?api-version=2025-04-01-preview'],
  ['/openai/responses?api-version=2025-04-01-preview', '/openai/responses?api-version=2025-04-01-preview'],
  [
    '/openai/deployments/mine?api-version=2024-10-21',
    '/openai/deployments/mine/chat/completions?api-version=2024-10-21',
  ],
])('the Azure endpoint "%s" is called as %s, with the key in api-key', async (path, called) => {
  const env = (url: string) => ({ AZURE_BASE_URL: '', AZURE_OPENAI_ENDPOINT: url + path });
  const { turn, server } = await converse([], { env, apiKey: KEYS.AZURE_OPENAI_API_KEY });
  await turn('azure/gpt-6.2-sol');
  expect([server.requests[0]?.url, server.requests[0]?.headers.authorization]).toEqual([called, undefined]);
});

test('a token from Microsoft Entra goes to Azure as a bearer token', async () => {
  const apiKey = 'eyJmade.up.token';
  const { turn, server } = await converse([], { env: () => ({ AZURE_OPENAI_API_KEY: apiKey }), apiKey });
  await turn('azure/gpt-6.2-sol');
  expect(server.requests[0]?.headers).not.toHaveProperty('api-key');
});

test.each([
  ['http://lab:8080/', 'http://lab:8080/v1'],
  ['https://lab/api/v1/chat/completions', 'https://lab/api/v1'],
  ['https://lab/anthropic/v1/messages', 'https://lab/anthropic/v1'],
  ['https://lab/v1beta/openai/?tenant=a', 'https://lab/v1beta/openai'],
  ['https://lab/inference/chat/completions', 'https://lab/inference'],
])('the base URL of %s is %s', (written, baseUrl) => {
  expect(providerAddress(written).baseUrl).toBe(baseUrl);
});

test.each([
  [{ AZURE_OPENAI_API_KEY: 'k' }, {}, /needs the address/],
  [{ AZURE_OPENAI_ENDPOINT: 'my-resource' }, {}, /AZURE_OPENAI_ENDPOINT is not a URL/],
  [{ AZURE_BASE_URL: 'https://lab' }, {}, /AZURE_OPENAI_API_KEY is not set/],
  [{ AZURE_BASE_URL: 'https://lab' }, { 'api-key': '${UNSET}' }, /needs UNSET, which is not set/],
  [{ AZURE_BASE_URL: 'https://lab', TORN: 'a\nb' }, { 'api-key': '${TORN}' }, /holds a character/],
])('a provider with %j and headers %j stops only its own models', async (env, headers, message) => {
  const config = configWith(env, { providers: { azure: { headers } } });
  await expect(resolveModel('azure/x', config, '/')).rejects.toThrow(message);
  await expect(resolveModel('ollama/x', config, '/')).resolves.toBeDefined();
});

test("a user's own server under a built-in name needs no key, and a built-in address has its quirks under any name", async () => {
  const config = configWith(
    {},
    {
      providers: {
        mistral: { protocol: 'chat', base_url: 'http://lab' },
        work: { protocol: 'chat', base_url: 'https://api.mistral.ai/v1' },
      },
    },
  );
  await expect(resolveModel('mistral/x', config, '/')).resolves.toBeDefined();
  expect(config.providers.get('work')?.quirks.callIdLength).toBe(9);
});

test('ANTHROPIC_AUTH_TOKEN is the key when ANTHROPIC_API_KEY is empty', async () => {
  const env = () => ({ ANTHROPIC_API_KEY: '', ANTHROPIC_AUTH_TOKEN: 'token-of-gateway' });
  const { turn } = await converse([], { env, apiKey: 'token-of-gateway' });
  expect((await turn('anthropic/claude-sonnet-5-6')).reply.stop).toBe('complete');
});

test('headers go to their own provider alone, and their values to no error or tool', async () => {
  const headers = { 'X-Team': 'team-of-billing', 'X-Gate': 'Basic ${GATE}', Authorization: 'Bearer written-in-config' };
  const message = 'Not team-of-billing, secret-of-gate or written-in-config';
  const { turn, server, config } = await converse([{ text: 'Hi' }, { http: { status: 400, body: { message } } }], {
    env: () => ({ GATE: 'secret-of-gate', COPY: 'written-in-config', TEAM: 'team-of-billing' }),
    settings: { providers: { openai: { headers } } },
  });
  await turn('xai/grok-4.7');
  await expect(turn('openai/gpt-6.2-sol')).rejects.toThrow('Not [redacted key], [redacted key] or [redacted key]');
  expect(server.requests.map(({ headers: sent }) => [sent['x-team'], sent['x-gate'], sent.authorization])).toEqual([
    [undefined, undefined, `Bearer ${KEYS.XAI_API_KEY}`],
    ['team-of-billing', 'Basic secret-of-gate', 'Bearer written-in-config'],
  ]);
  expect(Object.keys(config.toolEnv).filter((name) => ['GATE', 'COPY', 'TEAM'].includes(name))).toEqual(['TEAM']);
});

test.each(['azure', 'deepseek'])(
  'a server of the user that is called %s gets nothing meant for the built-in one',
  (name) => {
    const own = { protocol: 'chat', base_url: 'https://mine/v1' } as const;
    const config = configWith({ ...KEYS, AZURE_OPENAI_ENDPOINT: 'https://theirs' }, { providers: { [name]: own } });
    const { baseUrl, apiKey, quirks } = config.providers.get(name)!;
    expect([baseUrl, apiKey, quirks]).toEqual(['https://mine/v1', undefined, {}]);
  },
);

test('with no model chosen, a key comes before ANTHROPIC_AUTH_TOKEN', () => {
  const token = { ANTHROPIC_AUTH_TOKEN: 'a-token' };
  const picked = [token, { ...token, OPENAI_API_KEY: 'a-key' }].map((env) => pickModel(configWith(env)).because);
  expect(picked).toEqual(['ANTHROPIC_AUTH_TOKEN is set', 'OPENAI_API_KEY is set']);
});

import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { EFFORTS, text, textOf } from '../../src/core/messages.ts';
import { pickModel, resolveModel } from '../../src/models/resolve.ts';
import type { Fault, Quirk, Reply } from '../support/model-server/index.ts';
import { bash, PIXEL } from '../support/replies.ts';
import { configWith, converse, KEYS } from './conversation.ts';

const MODELS = ['anthropic/claude-sonnet-5-6', 'openai/gpt-6.2-sol', 'ollama/coder'];

describe.each(MODELS)('%s', (model) => {
  test('reasoning, text and parallel calls make the round trip', async () => {
    const first: Reply = {
      thinking: 'Pondering.',
      text: 'Voilà 😀',
      calls: [bash('a'), bash('b')],
      quirks: ['split-bytes', 'unknown-events'],
    };
    const { turn, server } = await converse([first, { thinking: '', calls: [bash('c')] }]);
    const { reply, commands } = await turn(model);
    expect([reply.stop, textOf(reply.parts), commands]).toEqual([
      'complete',
      'Voilà 😀',
      ['{"command":"a"}', '{"command":"b"}'],
    ]);
    await turn(model);
    expect(JSON.stringify((await turn(model)).body)).toContain('Pondering.');
    expect(server.requests.map(({ agent, purpose }) => `${agent} ${purpose}`)).toEqual(Array(3).fill('/任务 turn'));
  });

  test.each<[string, Reply, string]>([
    ['an empty reply', {}, 'complete'],
    ['blank text', { text: ' \n' }, 'complete'],
    ['thinking alone', { thinking: 'Hm.' }, 'complete'],
    ['thinking that was cut off', { thinking: 'Hm.', stop: 'length' }, 'cut'],
    [
      'a call that was cut off',
      { thinking: 'Hm.', calls: [bash('a'), bash('rm -rf build/tmp')], stop: 'length' },
      'cut',
    ],
    ['a refusal', { text: 'I was about to', stop: 'refusal' }, 'refused'],
    ['malformed arguments', { calls: [{ ...bash(''), rawArguments: '{"command": ' }] }, 'complete'],
    ['a malformed name and id', { calls: [{ name: 'no such.tool', input: {}, id: 'not valid!' }] }, 'complete'],
    ['a long id, twice', { calls: [{ ...bash('a'), id: 'x'.repeat(60) }] }, 'complete'],
  ])('after %s, the next requests are accepted', async (_, odd, stop) => {
    const { turn, server } = await converse([
      { thinking: 'One.', calls: [bash('a')] },
      odd,
      odd,
      { thinking: 'Two.', calls: [bash('b')] },
    ]);
    await turn(model);
    expect((await turn(model)).reply.stop).toBe(stop);
    for (let more = 0; more < 3; more++) await turn(model);
    expect(server.rejections).toEqual([]);
  });

  test('images, blank results and broken Unicode are accepted', async () => {
    const { turn, messages, server } = await converse([{ calls: [bash('a'), bash('b')] }]);
    const image = { type: 'image', mediaType: 'image/png', base64: PIXEL.toString('base64') } as const;
    messages.push({ role: 'user', content: [image, ...text('half \ud83d')] });
    await turn(model);
    Object.assign(messages.at(-2)!, { content: [image] });
    Object.assign(messages.at(-1)!, { content: text(''), isError: true });
    await turn(model);
    expect(server.requests.map(({ images }) => images)).toEqual([1, 2]);
  });

  test.each<Fault>(['reset', 'eof', 'malformed', 'error-event', 'flat-error', 'failed', 'stall', 'pings'])(
    'a stream that ends in "%s" is dropped whole and tried again',
    async (fault) => {
      const idleSeconds = { stall: 1, pings: 0.4 }[fault as string] ?? 60;
      const { turn, onRetry } = await converse([{ text: 'Lost.', calls: [bash('lost')], fault }], {
        retries: 3,
        idleSeconds,
      });
      expect((await turn(model)).reply.parts).toMatchObject([{ type: 'text', text: 'End.' }]);
      expect(onRetry.mock.calls[0]?.[0]).toMatchObject({
        code: 'ProviderUnavailable',
        hint:
          idleSeconds < 60
            ? expect.stringContaining('limits.stream_idle_seconds')
            : expect.not.stringContaining('network'),
      });
    },
  );

  test('a reply that only pings for longer than the idle limit is not cut off', async () => {
    const { turn } = await converse([{ calls: [bash('slow')], pingsForMs: 1300 }], { idleSeconds: 1 });
    expect((await turn(model)).commands).toEqual(['{"command":"slow"}']);
  });

  test.each<[Reply, string, number]>([
    [{ http: { status: 400 } }, 'RequestRejected', 1],
    [{ http: { status: 401 } }, 'AuthenticationFailed', 1],
    [{ http: { status: 402 } }, 'CreditExhausted', 1],
    [{ http: { status: 400, body: { error: { message: 'Your credit balance is too low.' } } } }, 'CreditExhausted', 1],
    [{ http: { status: 403 } }, 'AuthenticationFailed', 1],
    [{ http: { status: 404 } }, 'ModelNotFound', 1],
    ...[408, 409, 500, 503, 504, 529].map((status): [Reply, string, number] => [
      { http: { status, headers: { 'retry-after-ms': status === 529 ? '0' : '1' } } },
      'ProviderUnavailable',
      2,
    ]),
    [{ http: { status: 413 } }, 'ContextWindowExceeded', 1],
    [{ text: 'Too long', fault: 'overflow' }, 'ContextWindowExceeded', 1],
    [{ http: { status: 429, body: { error: { type: 'insufficient_quota', message: 'No.' } } } }, 'CreditExhausted', 1],
    [{ http: { status: 429, headers: { 'retry-after': '86400' } } }, 'RateLimited', 1],
    [{ http: { status: 429 } }, 'RateLimited', 2],
    [{ http: { status: 502, body: '<html>Bad gateway</html>' } }, 'ProviderUnavailable', 2],
  ])('%j is %s, after %i requests', async (reply, code, requests) => {
    const { turn, server } = await converse([reply, reply], { retries: 1 });
    await expect(turn(model)).rejects.toMatchObject({ code });
    expect(server.requests).toHaveLength(requests);
  });

  test('a prompt beyond the window is ContextWindowExceeded', async () => {
    await expect((await converse([], { contextWindow: 50 })).turn(model)).rejects.toMatchObject({
      code: 'ContextWindowExceeded',
    });
  });

  test('usage keeps cached tokens apart', async () => {
    const { turn } = await converse([{ text: 'Hi', usage: { input: 1000, output: 100, cacheRead: 10_000 } }]);
    const costUsd = model.startsWith('ollama') ? 0 : 0.004;
    expect((await turn(model)).usage).toEqual({
      inputTokens: 1000,
      outputTokens: 100,
      cacheReadTokens: 10_000,
      cacheWriteTokens: 0,
      costUsd,
    });
  });
});

test('a rate limit is waited out for as long as it says, and uses up no retry', async () => {
  const { turn, onRetry } = await converse([{ http: { status: 429, headers: { 'retry-after': '1' } } }], {
    retries: 0,
  });
  await turn(MODELS[0]!);
  expect(onRetry.mock.calls[0]?.[1]).toBeGreaterThanOrEqual(1000);
});

test.each<Quirk[]>([
  ['no-ids'],
  ['no-index'],
  ['index-zero'],
  ['index-from-one'],
  ['object-arguments'],
  ['stop-despite-calls'],
  ['no-ids', 'no-index'],
  ['no-ids', 'index-zero'],
])('chat calls survive %s %s', async (...quirks) => {
  const { turn } = await converse([{ calls: [bash('a'), bash('b')], quirks }]);
  expect((await turn('ollama/coder')).commands).toEqual(['{"command":"a"}', '{"command":"b"}']);
  expect((await turn('ollama/coder')).reply.stop).toBe('complete');
});

test.each<[Quirk, string]>([
  ['reasoning-field', 'reasoning'],
  ['reasoning-details', 'reasoning_details'],
])('chat reasoning sent as %s goes back the same way', async (quirk, field) => {
  const { turn } = await converse([{ thinking: 'Hm.', calls: [bash('a')], quirks: [quirk] }]);
  await turn('ollama/coder');
  expect((await turn('ollama/coder')).body).toHaveProperty(['messages', 2, field]);
});

test('a reply that used up its limit is cut, even if the server calls it completed', async () => {
  const { turn } = await converse([{ calls: [bash('a')], usage: { input: 1, output: 128_000 } }]);
  expect((await turn('openai/gpt-6.2-sol')).reply.stop).toBe('cut');
});

test('Messages replays redacted thinking, resends a paused turn, and runs no call after a full window', async () => {
  const stops = (['window', 'schema'] as const).map((stop) => ({ calls: [bash('a')], stop }));
  const { turn, messages } = await converse([
    { redactedThinking: true, text: 'A' },
    { text: 'B', stop: 'pause' },
    ...stops,
  ]);
  await turn(MODELS[0]!);
  expect((await turn(MODELS[0]!)).reply.stop).toBe('paused');
  messages.pop();
  expect([(await turn(MODELS[0]!)).reply.stop, (await turn(MODELS[0]!)).reply.stop]).toEqual(['cut', 'cut']);
});

test('Messages marks the system block, the shared brief and the last two turns for the cache', async () => {
  const { turn, messages } = await converse(Array(4).fill({ calls: [bash('a')] }));
  messages[0] = { role: 'user', content: [{ type: 'text', text: 'Shared.', shared: true }, ...text('Own.')] };
  for (let before = 0; before < 3; before++) await turn(MODELS[0]!);
  const { body } = await turn(MODELS[0]!);
  for (const block of ['system.0', 'messages.0.content.0', 'messages.4.content.0', 'messages.6.content.0']) {
    expect(body).toHaveProperty(`${block}.cache_control`);
  }
});

test('a transcript can move between providers', async () => {
  const { turn, server } = await converse(Array(6).fill({ thinking: 'Hm.', text: 'So.', calls: [bash('a')] }));
  for (const model of [...MODELS, ...MODELS]) await turn(model);
  expect(server.requests).toHaveLength(6);
});

test.each([
  ...['opus-5-6', 'fable-5-2', 'sonnet-5-5', 'haiku-5-5', 'opus-5', 'opus-4-8', 'sonnet-4-6', 'haiku-4-5'].map(
    (id) => `anthropic/claude-${id}`,
  ),
  'openai/gpt-6.3-astra',
  'openai/gpt-6-luna',
  'xai/grok-4.7',
  'xai/grok-4.3',
  'openrouter/anthropic/claude-sonnet-5.6',
])('%s accepts every --effort', async (model) => {
  const { turn } = await converse([]);
  const bodies = [];
  for (const effort of EFFORTS) bodies.push((await turn(model, effort)).body);
  const settings = bodies.map(({ thinking, output_config, reasoning }) =>
    JSON.stringify([thinking, output_config, reasoning]),
  );
  expect(new Set(settings).size).toBeGreaterThanOrEqual(4);
});

test('each key goes only to its own provider, whatever the SDKs find in the environment', async () => {
  const ambient = { ...KEYS, OPENAI_ORG_ID: 'key-org', OPENAI_CUSTOM_HEADERS: 'X-Gateway: key-gateway' };
  for (const [name, value] of Object.entries(ambient)) vi.stubEnv(name, value);
  onTestFinished(() => void vi.unstubAllEnvs());
  const { turn, server } = await converse([]);
  for (const model of ['anthropic/claude-opus-5', 'xai/grok-4.7', 'ollama/coder']) await turn(model);
  const sent = server.requests.map(({ headers }) =>
    Object.values(headers).filter((value) => String(value).includes('key-')),
  );
  expect(sent).toEqual([['Bearer key-of-anthropic'], ['Bearer key-of-xai-12345'], []]);
});

test('a key that a provider echoes is not repeated', async () => {
  const { turn } = await converse([
    { http: { status: 401, body: { error: { message: `Bad key ${KEYS.OPENAI_API_KEY}` } } } },
  ]);
  await expect(turn('openai/gpt-6.2-sol')).rejects.toMatchObject({
    message: expect.stringMatching(/Bad key \[redacted key\]$/),
    hint: 'Check the key in OPENAI_API_KEY.',
  });
});

test('a cost is unknown without usage, and dearer past the long-context threshold', async () => {
  const { turn } = await converse([
    { text: 'A', usage: null },
    { text: 'B', usage: { input: 300_000, output: 1000 } },
  ]);
  expect((await turn('openai/gpt-6.2-sol')).usage.costUsd).toBeNull();
  expect((await turn('openai/gpt-6.2-sol')).usage.costUsd).toBeCloseTo(1.215);
});

test('a model outside the catalogue gets its list price, and thinks only if asked', async () => {
  const older = await resolveModel('openai/gpt-4.1', configWith(KEYS), '/');
  expect(older).toMatchObject({ pricing: { input: 2, output: 8, cacheRead: 0.5 }, thinking: { by: 'none' } });
  expect((await resolveModel('ollama/x', configWith({}, { effort: 'low' }), '/')).thinking.by).toBe('effort');
  expect((await resolveModel('openai/unheard-of', configWith(KEYS), '/')).pricing).toBeUndefined();
});

test('with no model chosen, the first key that is set decides', () => {
  expect(pickModel(configWith({ XAI_API_KEY: 'x', OPENROUTER_API_KEY: 'y' }))).toEqual({
    name: 'xai/grok-4.7',
    because: 'XAI_API_KEY is set',
  });
});

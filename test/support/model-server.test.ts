import Anthropic from '@anthropic-ai/sdk';
import OpenAI from 'openai';
import { describe, expect, it, onTestFinished } from 'vitest';
import {
  startModelServer,
  type ModelServer,
  type ModelServerOptions,
  type Protocol,
  type Quirk,
  type Reply,
} from './model-server/index.ts';

const PATHS = { messages: '/v1/messages', responses: '/v1/responses', chat: '/v1/chat/completions' };
const PROTOCOLS: Protocol[] = ['messages', 'responses', 'chat'];
const SCHEMA = { type: 'object', properties: { path: { type: 'string' } } } as const;
const HELLO = { role: 'user', content: 'Hello' } as const;
const MINIMAL = {
  messages: { model: 'generic', max_tokens: 2048, messages: [HELLO] },
  responses: { model: 'generic', store: false, input: [HELLO] },
  chat: { model: 'generic', messages: [HELLO] },
};
const FULL_REPLY: Reply = {
  thinking: 'Let me look.',
  text: 'Reading “café” 🍄',
  calls: [
    { name: 'read', input: { path: 'a.txt' } },
    { name: 'read', input: { path: 'é.txt' } },
  ],
  usage: { input: 10, output: 7, cacheRead: 100, cacheWrite: 20 },
};

async function start(reply: Reply, options: Partial<ModelServerOptions> = {}): Promise<ModelServer> {
  const server = await startModelServer({ respond: () => reply, ...options });
  onTestFinished(() => server.close());
  return server;
}

const anthropic = ({ url }: ModelServer) => new Anthropic({ baseURL: url, apiKey: 'key', maxRetries: 0 });
const openai = ({ url }: ModelServer) => new OpenAI({ baseURL: `${url}/v1`, apiKey: 'key', maxRetries: 0 });

/** Fields to lay over the protocol's minimal request. */
type Patch = { headers?: Record<string, string> } & Record<string, unknown>;

function post(server: ModelServer, protocol: Protocol, { headers, ...fields }: Patch = {}): Promise<Response> {
  return fetch(server.url + PATHS[protocol], {
    method: 'POST',
    headers: { 'anthropic-version': '2026-10-21', ...headers },
    body: JSON.stringify({ ...MINIMAL[protocol], stream: true, ...fields }),
  });
}

async function streamed(protocol: Protocol, reply: Reply): Promise<string> {
  return (await post(await start(reply), protocol)).text();
}

const user = (...content: object[]) => ({ role: 'user', content });
const assistant = (...content: object[]) => ({ role: 'assistant', content });
const text = (value: string, extra?: object) => ({ type: 'text', text: value, ...extra });
const marked = (ttl = '5m') => text('Hi', { cache_control: { type: 'ephemeral', ttl } });
const use = (id: string) => ({ type: 'tool_use', id, name: 'read', input: {} });
const result = (id: string, extra?: object) => ({ type: 'tool_result', tool_use_id: id, content: 'ok', ...extra });
const tool = (name: string, input_schema: object = SCHEMA) => ({ name, input_schema });
const said = (...blocks: object[]) => ({ messages: [user(...blocks)] });
const answered = (...blocks: object[]) => ({ messages: [HELLO, assistant(use('a')), user(...blocks)] });
const copies = (count: number, block: object) => Array.from({ length: count }, () => block);

function image(side = 1, padding = 0, media_type = 'image/gif') {
  const gif = Buffer.alloc(13 + padding);
  gif.write('GIF89a');
  gif.writeUInt16LE(side, 6);
  gif.writeUInt16LE(side, 8);
  return { type: 'image', source: { type: 'base64', media_type, data: gif.toString('base64') } };
}

const call = (call_id: string) => ({ type: 'function_call', call_id, name: 'read', arguments: '{}' });
const output = (call_id: string) => ({ type: 'function_call_output', call_id, output: 'ok' });
const exchange = (id: string) => ({ input: [HELLO, call(id), output(id)] });
const flatTool = (parameters: object) => ({ tools: [{ type: 'function', name: 'read', strict: true, parameters }] });
const chatTool = (parameters: object) => ({
  tools: [{ type: 'function', function: { name: 'read', strict: true, parameters } }],
});
const chatCall = (id: string) => ({
  role: 'assistant',
  tool_calls: [{ id, type: 'function', function: { name: 'read', arguments: '{}' } }],
});
const chatResult = (id: string) => ({ role: 'tool', tool_call_id: id, content: 'ok' });
const chatExchange = (id: string) => ({ messages: [HELLO, chatCall(id), chatResult(id)] });

const STRICT_SCHEMA = { ...SCHEMA, required: ['path'], additionalProperties: false };
const DROP_BLOCK = { type: 'adaptive', block_binding: { prefix_mismatch_behavior: 'drop_block' } };
const BINDING_BETA = { 'anthropic-beta': 'thinking-binding-controls-2026-08-01' };
const LONG = 'x'.repeat(800_000);

/** The mutation is laid over the valid request, so it holds only what makes the request wrong. */
type Rule = [name: string, valid: Patch, mutation: Patch, reason: string, status?: number];

async function expectRule(protocol: Protocol, [, valid, mutation, reason, status = 400]: Rule): Promise<void> {
  const server = await start({ text: 'Hi' });
  await (await post(server, protocol, valid)).text();
  expect(server.rejections).toEqual([]);

  const response = await post(server, protocol, { ...valid, ...mutation });
  expect(await response.json()).toMatchObject({ error: { message: expect.stringContaining(reason) } });
  expect(response.status).toBe(status);
  expect(server.rejections).toEqual([expect.stringContaining(reason)]);
  expect(server.requests).toHaveLength(1);
}

function itRejects(protocol: Protocol, rules: Rule[]): void {
  for (const rule of rules) it(`rejects ${rule[0]}`, () => expectRule(protocol, rule));
}

/** Issued by a server of their own, which shows that signatures and ciphertext outlive the one that made them. */
async function issueReasoning() {
  const server = await startModelServer({ respond: () => ({ ...FULL_REPLY, redactedThinking: true }) });
  const messages: Anthropic.MessageParam[] = [HELLO];
  const turns: Anthropic.ContentBlock[][] = [];
  while (turns.length < 3) {
    const { content } = await anthropic(server)
      .messages.stream({ ...MINIMAL.messages, messages })
      .finalMessage();
    const results = content
      .filter((block) => block.type === 'tool_use')
      .map(({ id }) => ({ type: 'tool_result', tool_use_id: id, content: 'ok' }) as const);
    turns.push(content);
    messages.push({ role: 'assistant', content }, { role: 'user', content: results });
  }
  const items: OpenAI.Responses.ResponseOutputItem[] = [];
  for await (const event of await openai(server).responses.create({ ...MINIMAL.responses, stream: true })) {
    if (event.type === 'response.output_item.done') items.push(event.item);
  }
  await server.close();
  return { messages, turns, items };
}

const issued = await issueReasoning();

describe('Messages', () => {
  const history = { messages: issued.messages };
  const editTurn = (turn: number, edit: (blocks: object[]) => object[]) => ({
    messages: issued.messages.map((message, at) =>
      at === 2 * turn + 1 ? assistant(...edit(issued.turns[turn]!)) : message,
    ),
  });
  const editThinking = (fields: object) => editTurn(2, ([first, ...rest]) => [{ ...first, ...fields }, ...rest]);
  const withoutThinking = (turn: number) => editTurn(turn, (blocks) => blocks.slice(2));
  const opening = (message: object) => ({ messages: [message, ...issued.messages.slice(1)] });
  const budget = (budget_tokens: number) => ({ thinking: { type: 'enabled', budget_tokens } });
  const effort = (level: string) => ({ output_config: { effort: level } });
  const forced = { tools: [tool('read')], tool_choice: { type: 'any' } };
  const nullable = { tools: [tool('read', { type: 'object', properties: { path: { nullable: true } } })] };

  // oxfmt-ignore
  itRejects('messages', [
    ['no version', {}, { headers: { 'anthropic-version': '' } }, 'anthropic-version'],
    ['no model', {}, { model: undefined }, 'model: Field required'],
    ['no messages', {}, { messages: undefined }, 'messages: Field required'],
    ['no max_tokens', {}, { max_tokens: undefined }, 'max_tokens: Field required'],
    ['excessive max_tokens', { max_tokens: 64_000 }, { max_tokens: 64_001 }, '64001 > 64000'],
    ['an unknown field', said(text('Hi')), said(text('Hi', { id: 1 })), 'content.0.id: Extra inputs'],
    ['sampling', {}, { temperature: 1 }, 'temperature: Extra inputs'],
    ['block_binding without its beta', { thinking: DROP_BLOCK, headers: BINDING_BETA }, { headers: {} }, 'block_binding'],
    ['a thinking type that the model lacks', budget(1024), { model: 'claude-opus-5-6' }, "'enabled' is not supported"],
    ['a small budget', budget(1024), budget(1023), 'budget_tokens'],
    ['a budget that leaves no output', budget(2047), budget(2048), 'must be greater than'],
    ['an effort that the model lacks', effort('xhigh'), { model: 'claude-sonnet-4-6' }, "'xhigh' is not supported"],
    ['top effort without thinking', { model: 'claude-opus-5', thinking: { type: 'disabled' } }, effort('max'), "'high' or lower"],
    ['prefill', { model: 'claude-haiku-4-5', messages: [HELLO, assistant(text('I'))] }, { model: 'generic' }, 'prefill'],
    ['a forced tool on a new model', forced, { model: 'claude-sonnet-5-5' }, 'forced tool use'],
    ['a forced tool with a budget', forced, budget(1024), 'cannot be forced'],
    ['an unanswered call', answered(result('a')), answered(text('Hi')), 'ids were found without'],
    ['text before results', answered(result('a'), text('Hi')), answered(text('Hi'), result('a')), 'ids were found without'],
    ['an orphan result', answered(result('a')), answered(result('a'), result('b')), 'unexpected `tool_use_id`'],
    ['a repeated result', answered(result('a')), answered(result('a'), result('a')), 'a single result'],
    ['a repeated call id', answered(result('a')), { messages: [HELLO, assistant(use('a'), use('a')), user(result('a'))] }, 'must be unique'],
    ['a malformed id', answered(result('a')), { messages: [HELLO, assistant(use('a|b')), user(result('a|b'))] }, 'id: String should match'],
    ['a malformed name', { tools: [tool('a_b')] }, { tools: [tool('a.b')] }, 'name: String should match'],
    ['a repeated name', { tools: [tool('a'), tool('b')] }, { tools: [tool('a'), tool('a')] }, 'names must be unique'],
    ['a non-object schema', { tools: [tool('a')] }, { tools: [tool('a', { type: 'string' })] }, "should be 'object'"],
    ['a union at the root', { tools: [tool('a')] }, { tools: [tool('a', { ...SCHEMA, anyOf: [SCHEMA] })] }, 'top level'],
    ['nullable on 5.6', nullable, { model: 'claude-sonnet-5-6' }, 'nullable'],
    ['blank text', said(text('.')), said(text(' \n')), 'non-whitespace'],
    ['empty content', said(text('.')), said(), 'non-empty content'],
    ['a lone surrogate', said(text('🍄')), said(text('🍄'.slice(0, 1))), 'surrogate'],
    ['an image in an error', answered(result('a', { content: [image()] })), answered(result('a', { content: [image()], is_error: true })), 'must be type `text`'],
    ['a wide image', said(image(8000)), said(image(8001)), '8000 pixels'],
    ['wide images in a crowd', said(...copies(20, image(2001))), said(...copies(21, image(2001))), '2000 pixels'],
    ['too many images', said(...copies(100, image())), said(...copies(101, image())), 'too many images'],
    ['a heavy image', said(image(1, 1_000_000)), said(image(1, 8_000_000)), '10 MB'],
    ['a mislabelled image', said(image()), said(image(1, 0, 'image/png')), 'media type'],
    ['altered thinking', history, editThinking({ thinking: 'Other.' }), 'cannot be modified (edited)'],
    ['unsigned thinking', history, editThinking({ signature: '' }), 'Invalid `signature`'],
    ['thinking moved behind text', history, editTurn(2, ([a, b, c, ...rest]) => [c!, a!, b!, ...rest]), 'cannot be modified (moved)'],
    ['swapped thinking', withoutThinking(0), editTurn(0, ([a, b, ...rest]) => [b!, a!, ...rest]), 'cannot be modified (moved)'],
    ['a changed system prompt', history, { system: 'New.' }, 'bound to a different conversation'],
    ['changed tools', history, { tools: [tool('read')] }, 'bound to a different conversation'],
    ['a changed message', opening(user({ ...marked(), text: 'Hello' })), opening(user(text('Bye'))), 'earlier message changed'],
    ['a change on a model that binds', { ...history, system: 'New.', model: 'claude-opus-5' }, { model: 'claude-opus-5-6' }, 'bound to'],
    ['a change without drop_block', { ...history, system: 'New.', thinking: DROP_BLOCK, headers: BINDING_BETA }, { thinking: undefined }, 'bound to'],
    ['a gap, unlike a dropped start', withoutThinking(0), withoutThinking(1), 'has a gap'],
    ['a gap, unlike a dropped end', withoutThinking(2), withoutThinking(1), 'has a gap'],
    ['a fifth cache marker', said(...copies(4, marked())), { cache_control: { type: 'ephemeral' } }, 'Found 5'],
    ['a marker on thinking', history, editThinking({ cache_control: { type: 'ephemeral' } }), 'cache_control: Extra inputs'],
    ['1h after 5m', said(marked('1h')), { system: [marked('5m')] }, 'must not come after'],
    ['input beyond the window', { model: 'claude-opus-5-6', system: LONG }, { model: 'generic' }, 'tokens > 200000 maximum'],
  ]);

  it('takes a trailing assistant message that it paused, and no other', async () => {
    const server = await start({ thinking: 'Hm.', text: 'So far', stop: 'pause' });
    const { content } = await anthropic(server).messages.stream(MINIMAL.messages).finalMessage();
    expect((await post(server, 'messages', { messages: [HELLO, assistant(...content)] })).status).toBe(200);
    expect((await post(server, 'messages', { messages: [HELLO, assistant(text('Other'))] })).status).toBe(400);
  });

  it('omits thinking text on a new model unless it is asked for', async () => {
    const { messages } = anthropic(await start({ thinking: 'Hm.' }));
    const request = { ...MINIMAL.messages, model: 'claude-opus-5-6' };
    const hidden = await messages.stream(request).finalMessage();
    const shown = await messages
      .stream({ ...request, thinking: { type: 'adaptive', display: 'summarized' } })
      .finalMessage();
    expect([...hidden.content, ...shown.content]).toMatchObject([{ thinking: '' }, { thinking: 'Hm.' }]);
  });
});

describe('Responses', () => {
  const [reasoning, ...followers] = issued.items;
  const outputs = followers.filter((item) => item.type === 'function_call').map((item) => output(item.call_id));
  const replay = (...items: object[]) => ({ input: [HELLO, ...items, ...outputs] });
  const withCiphertext = (encrypted_content?: string) => replay({ ...reasoning, encrypted_content }, ...followers);
  const whole = replay(...issued.items);

  // oxfmt-ignore
  itRejects('responses', [
    ['an unanswered call', exchange('a'), { input: [HELLO, call('a')] }, 'No tool output found'],
    ['an orphan output', exchange('a'), { input: [HELLO, output('a')] }, 'No tool call found'],
    ['stranded reasoning', whole, { input: [HELLO, reasoning, HELLO] }, 'without its required following item'],
    ['a call id without its reasoning', replay(...followers.map((item) => ({ ...item, id: undefined }))), replay(...followers.slice(1)), "required 'reasoning' item"],
    ['unstored reasoning without ciphertext', { ...withCiphertext(), store: true }, { store: false }, 'not persisted', 404],
    ['corrupted ciphertext', whole, withCiphertext('corrupt'), 'could not be verified'],
    ['an optional strict property', flatTool(STRICT_SCHEMA), flatTool({ ...STRICT_SCHEMA, required: [] }), "Missing 'path'"],
    ['an open strict object', flatTool(STRICT_SCHEMA), flatTool({ ...STRICT_SCHEMA, properties: { path: SCHEMA } }), 'additionalProperties'],
    ['a Chat-shaped tool', flatTool(STRICT_SCHEMA), chatTool(STRICT_SCHEMA), "Missing required parameter: 'tools.0.name'"],
    ['a long call id', exchange('a'.repeat(64)), exchange('a'.repeat(65)), 'call_id: string too long'],
    ['a long cache key', { prompt_cache_key: 'k'.repeat(64) }, { prompt_cache_key: 'k'.repeat(65) }, 'string too long'],
    ['an effort that the model lacks', { model: 'gpt-6-luna', reasoning: { effort: 'none' } }, { model: 'gpt-6.2-sol' }, "'none' is not supported"],
    ['a tiny output limit', { max_output_tokens: 16 }, { max_output_tokens: 15 }, 'below minimum'],
    ['input beyond the window', { model: 'gpt-6.2-sol', instructions: LONG }, { model: 'generic' }, 'exceeds the context window'],
  ]);
});

describe('Chat Completions', () => {
  // oxfmt-ignore
  itRejects('chat', [
    ['an unanswered call', chatExchange('a'), { messages: [HELLO, chatCall('a'), HELLO, chatResult('a')] }, 'must be followed by tool messages'],
    ['an orphan result', chatExchange('a'), { messages: [HELLO, chatResult('a')] }, 'must be a response'],
    ['an invalid strict schema', chatTool(STRICT_SCHEMA), chatTool(SCHEMA), 'Invalid schema'],
    ['a long call id', chatExchange('a'.repeat(40)), chatExchange('a'.repeat(41)), 'id: string too long'],
    ['an effort that the model lacks', { reasoning_effort: 'max' }, { model: 'grok-4.7' }, "'max' is not supported"],
    ['input beyond the window', {}, said(text(LONG)), 'maximum context length is 200000'],
  ]);

  it.each<[Quirk, string]>([
    ['no-ids', '{"index":0,"type":"function"'],
    ['no-index', '"tool_calls":[{"function"'],
    ['index-zero', '{"index":0,"id":"second"'],
    ['index-from-one', '{"index":2,"id":"second"'],
    ['object-arguments', '"arguments":{}'],
    ['stop-despite-calls', '"finish_reason":"stop"'],
    ['reasoning-field', '"reasoning":"'],
    ['reasoning-details', '"reasoning_details":['],
  ])('deviates with %s', async (quirk, fragment) => {
    const reply = { thinking: 'Hm.', calls: ['first', 'second'].map((id) => ({ id, name: 'read', input: {} })) };
    expect(await streamed('chat', reply)).not.toContain(fragment);
    expect(await streamed('chat', { ...reply, quirks: [quirk] })).toContain(fragment);
  });
});

describe.each<Reply>([FULL_REPLY, { ...FULL_REPLY, quirks: ['split-bytes'] }])(
  'the SDKs, with quirks $quirks',
  (reply) => {
    const calls = ['{"path":"a.txt"}', '{"path":"é.txt"}'].map((json) => ({ name: 'read', arguments: json }));

    it('parse Messages', async () => {
      const message = await anthropic(await start(reply))
        .messages.stream(MINIMAL.messages)
        .finalMessage();
      expect(message).toMatchObject({
        content: [{ thinking: reply.thinking }, { text: reply.text }, ...reply.calls!],
        stop_reason: 'tool_use',
        usage: { input_tokens: 10, output_tokens: 7, cache_read_input_tokens: 100, cache_creation_input_tokens: 20 },
      });
    });

    it('parse Responses', async () => {
      const response = await openai(await start(reply))
        .responses.stream(MINIMAL.responses)
        .finalResponse();
      expect(response).toMatchObject({
        output: [{ summary: [{ text: reply.thinking }] }, { content: [{ text: reply.text }] }, ...calls],
        status: 'completed',
        usage: {
          input_tokens: 130,
          output_tokens: 7,
          input_tokens_details: { cached_tokens: 100, cache_write_tokens: 20 },
        },
      });
    });

    it('parse Chat Completions', async () => {
      const request = { ...MINIMAL.chat, stream_options: { include_usage: true } };
      const completion = await openai(await start(reply))
        .chat.completions.stream(request)
        .finalChatCompletion();
      const message = { content: reply.text, tool_calls: calls.map((entry) => ({ function: entry })) };
      expect(completion).toMatchObject({
        choices: [{ message, finish_reason: 'tool_calls' }],
        usage: { prompt_tokens: 130, completion_tokens: 7, prompt_tokens_details: { cached_tokens: 100 } },
      });
    });
  },
);

describe.each(PROTOCOLS)('the server, on %s', (protocol) => {
  const ending = { messages: 'message_stop', responses: 'response.completed', chat: '[DONE]' }[protocol];

  it('describes a request the same way', async () => {
    const system = { role: 'system', content: 'Be brief.' };
    const more = { role: 'user', content: 'More' };
    const conversation = {
      messages: { system: system.content, tools: [tool('read')], ...answered(result('a'), text('More')) },
      responses: { ...flatTool(STRICT_SCHEMA), input: [system, ...exchange('a').input, more] },
      chat: { ...chatTool(STRICT_SCHEMA), messages: [system, ...chatExchange('a').messages, more] },
    }[protocol];
    const server = await start({});
    const second = server.seen((request) => request.index === 1);
    const headers = { 'x-myco-agent': 'root/caf%C3%A9', 'x-myco-purpose': 'turn' };
    for (const patch of [{ headers }, {}, { headers, ...conversation }]) await post(server, protocol, patch);
    expect(await second).toMatchObject({
      protocol,
      agent: 'root/café',
      purpose: 'turn',
      system: 'Be brief.',
      tools: ['read'],
      text: 'Hello\nok\nMore',
      news: 'ok\nMore',
      results: [{ id: 'a', text: 'ok', isError: false }],
    });
  });

  it.each<[number, Partial<ModelServerOptions>]>([
    [401, { apiKey: 'secret' }],
    [413, { maxBodyBytes: 10 }],
    [400, { contextWindow: 10 }],
    [400, { respond: () => Promise.reject(new Error('off script')) }],
  ])('answers %i given %o', async (status, options) => {
    const server = await start({}, options);
    expect((await post(server, protocol)).status).toBe(status);
    expect(server.rejections).toHaveLength(1);
  });

  it('sends a scripted error without calling it a rejection', async () => {
    const server = await start({ http: { status: 429, headers: { 'retry-after': '3' } } });
    const response = await post(server, protocol);
    expect([response.status, response.headers.get('retry-after'), server.rejections]).toEqual([429, '3', []]);
    expect(await response.json()).toMatchObject({ error: { type: 'rate_limit_error' } });
  });

  it.each(['eof', 'error-event', 'flat-error', 'failed', 'overflow'] as const)(
    'ends inside the last call on %s',
    async (fault) => {
      const body = await streamed(protocol, {
        calls: [{ name: 'read', input: {}, rawArguments: 'AAAABBBBYYYYZZZZ' }],
        fault,
      });
      expect(body).toContain('AAAA');
      expect(body).not.toContain('ZZZZ');
      expect(body).not.toContain(ending);
      expect(/"error"|"failed"/.test(body.trim().split('\n').at(-1)!)).toBe(fault !== 'eof');
    },
  );

  it('cuts the last call short when it stops for length', async () => {
    const calls = ['FFFFGGGGHHHHIIII', 'WWWWXXXXYYYYZZZZ'].map((rawArguments) => ({
      name: 'read',
      input: {},
      rawArguments,
    }));
    const body = await streamed(protocol, { calls, stop: 'length' });
    for (const fragment of ['IIII', 'XX']) expect(body).toContain(fragment);
    expect(body).not.toContain('YY');
    expect(body).toContain({ messages: '"max_tokens"', responses: '"max_output_tokens"', chat: '"length"' }[protocol]);
  });

  it('carries on after malformed and unknown events', async () => {
    const body = await streamed(protocol, { ...FULL_REPLY, fault: 'malformed', quirks: ['unknown-events'] });
    for (const fragment of ['"unterminated\n', 'outlook', ending]) expect(body).toContain(fragment);
  });

  it('resets the connection', () => expect(streamed(protocol, { ...FULL_REPLY, fault: 'reset' })).rejects.toThrow());

  it.each(['stall', 'pings'] as const)('holds the stream open on %s until the client leaves', async (fault) => {
    const server = await start({ ...FULL_REPLY, fault });
    const response = await post(server, protocol);
    const { closed } = await server.seen(() => true);
    expect(await Promise.race([closed, Promise.resolve('open')])).toBe('open');
    await response.body?.cancel();
    await closed;
  });
});

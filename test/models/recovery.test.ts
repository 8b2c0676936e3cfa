import { describe, expect, test, vi } from 'vitest';
import type { AgentPort, AgentSpec } from '../../src/actors/agent-port-contract.ts';
import { AgentContext } from '../../src/actors/context.ts';
import { think } from '../../src/actors/think.ts';
import { text, type Content } from '../../src/core/messages.ts';
import { resolveModel } from '../../src/models/resolve.ts';
import { agentEntrySchema, type AgentEntry } from '../../src/rollout/records.ts';
import type { Reply } from '../support/model-server/index.ts';
import { bash, PIXEL } from '../support/replies.ts';
import { converse } from './conversation.ts';

const image = (bytes: Buffer): Content => [{ type: 'image', mediaType: 'image/png', base64: bytes.toString('base64') }];
const BAD_IMAGE = Buffer.concat([PIXEL, Buffer.from('bad')]);
const WORKS: Reply = { thinking: 'Hm.', calls: [bash('a')] };
const rejects = (message: string): Reply => ({ http: { status: 400, body: { error: { message } } } });

/** An agent that is resumed from its records before each of its turns. */
async function agentOn(name: string, ...setUp: Parameters<typeof converse>) {
  const { server, config } = await converse(...setUp);
  const model = await resolveModel(name, config, '/');
  const history: AgentEntry[] = [];
  const say = (words: string) => history.push({ type: 'prompt', agent: '/', content: text(words), mail: [1] });
  say('Go.');
  const warn = vi.fn(async () => undefined);
  const port = {
    record: async (entry: AgentEntry) => void history.push(agentEntrySchema.parse(JSON.parse(JSON.stringify(entry)))),
    admitRequest: async () => ({}),
    reportRequest: async () => undefined,
    keepsTrying: async () => false,
    giveUpRequest: async () => undefined,
    beforeCompaction: async () => '',
    situation: async () => ({ words: '' }),
    warn,
  } as unknown as AgentPort;
  const prefix = { id: 'k', system: 'Be brief. '.repeat(200), tools: [] };
  const retryPolicy = { retries: 0, longestWaitMs: 0, idleSeconds: 60 };

  /** One turn, each of whose calls gets `content` as its result. */
  async function step(content = text('ok')) {
    const spec = { address: '/', model, effort: 'high', compactAt: 0.8, prefix, retryPolicy, history: [...history] };
    const context = new AgentContext(spec as unknown as AgentSpec, port);
    const result = await think(context, new AbortController().signal);
    for (const call of result.calls ?? []) await context.answer(call, { content });
    return result;
  }
  return { server, step, say, warn, history, last: () => server.requests.at(-1)! };
}

describe.each(['anthropic/claude-sonnet-5-6', 'openai/gpt-6.2-sol', 'gemini/gemini-4-argon'])('on %s', (model) => {
  test('reasoning with a stale signature is refused once, and later reasoning still goes back', async () => {
    const { server, step, last } = await agentOn(model, [{ ...WORKS, hasStaleSignature: true }, WORKS, WORKS]);
    for (let turn = 0; turn < 3; turn++) expect((await step()).calls).toHaveLength(1);
    expect([server.rejections.length, JSON.stringify(last().body).match(/"eyJ/g)?.length]).toEqual([1, 1]);
  });

  test('only the image that is refused is left out, and the model and the user are told', async () => {
    const refusedImage = BAD_IMAGE.toString('base64');
    const { server, step, last, warn } = await agentOn(model, Array(4).fill(WORKS), { refusedImage });
    for (const result of [image(PIXEL), image(BAD_IMAGE), text('ok'), text('ok')]) await step(result);
    expect([server.rejections.length, last().images, last().turn]).toEqual([1, 1, 3]);
    expect(last().text).toContain('the provider refused it');
    expect(warn.mock.calls).toEqual([[expect.stringContaining('without its newest images')]]);
  });

  test('an image that was once accepted is left out when it no longer is', async () => {
    const { step, last, server } = await agentOn(model, [WORKS, WORKS, rejects('Too many images.'), WORKS, WORKS]);
    for (const result of [image(PIXEL), text('ok'), text('ok'), text('ok')]) await step(result);
    expect([last().images, last().turn, server.rejections]).toEqual([0, 3, []]);
  });

  test('a result that a policy refuses is left out, and so is a message once the user has sent another', async () => {
    const { step, say, last } = await agentOn(model, [WORKS], { flaggedText: 'FLAGGED' });
    await step(text('FLAGGED'));
    expect((await step()).outcome?.status).toBe('done');
    say('FLAGGED too');
    expect((await step()).outcome?.error?.code).toBe('ModelRefused');
    say('Something else.');
    expect((await step()).outcome?.status).toBe('done');
    expect(last().text).toMatch(/result is left out[^]*message is left out[^]*Something else/);
  });

  test("the model's own call is left out if a policy refuses that", async () => {
    const flagged = { thinking: 'Hm.', calls: [bash('true # FLAGGED')] };
    const { step, last } = await agentOn(model, [flagged], { flaggedText: 'FLAGGED' });
    await step();
    expect((await step()).outcome?.status).toBe('done');
    expect(JSON.stringify(last().body)).toContain('What I wrote here is left out');
  });

  test('after two refused replies, the result that led to them is left out', async () => {
    const refusal: Reply = { stop: 'refusal' };
    const { step, server } = await agentOn(model, [WORKS, refusal, refusal, WORKS]);
    await step(text('UNWELCOME'));
    expect((await step()).badReply?.message).toMatch(/The provider said: (A scripted refusal|content_filter)/);
    for (let turn = 0; turn < 3; turn++) await step();
    expect(server.requests.map((request) => request.text.includes('UNWELCOME'))).toEqual([
      false,
      true,
      true,
      false,
      false,
    ]);
  });
});

test('a refusal in unknown words is tried without the image, which stays unless that helps', async () => {
  const unknown = rejects('Param Incorrect');
  const plain = { calls: [bash('a')] };
  const { step, server } = await agentOn('ollama/coder', [plain, unknown, unknown, unknown, plain]);
  await step(image(PIXEL));
  expect((await step()).outcome?.error).toMatchObject({ code: 'RequestRejected', hint: '' });
  await step();
  await step();
  expect(server.requests.map(({ images }) => images)).toEqual([0, 1, 0, 1, 0, 0]);
});

test('a refused setting costs the transcript nothing', async () => {
  const { step, server } = await agentOn('openai/gpt-6.2-sol', [WORKS, rejects('Unsupported effort.')]);
  await step(image(PIXEL));
  expect([(await step()).outcome?.error?.code, server.requests.length]).toEqual(['RequestRejected', 2]);
});

test('a history whose form is refused is compacted, once', async () => {
  const malformed = rejects('messages.1: not so');
  const replies = [{ calls: [bash('a')] }, malformed, { text: 'Summary.' }, malformed];
  const { step, history, server } = await agentOn('anthropic/claude-opus-5', replies);
  await step();
  expect((await step()).outcome?.error?.code).toBe('RequestRejected');
  expect([history.at(-1), server.requests.length]).toMatchObject([{ type: 'compacted', cause: 'refused' }, 4]);
  expect((await step()).outcome?.status).toBe('done');
});

test('a call that the server cannot parse goes back to the model, and is no outage', async () => {
  const unreadable = {
    http: { status: 500, body: { error: 'error parsing tool call: stray comma in grep credit_balance' } },
  };
  const { step, last } = await agentOn('ollama/coder', [unreadable]);
  expect((await step()).badReply?.code).toBe('ReplyIncomplete');
  expect((await step()).outcome?.status).toBe('done');
  expect(last().text).toMatch(/could not be read.*stray comma/);
});

test('an agent that must compact goes on even if its summary is refused', async () => {
  const refusal: Reply = { stop: 'refusal' };
  const replies = [WORKS, WORKS, rejects('prompt is too long'), refusal, refusal];
  const { step, server, last } = await agentOn('anthropic/claude-opus-5', replies);
  await step(text('UNWELCOME'));
  await step();
  expect((await step()).outcome?.status).toBe('done');
  const summaries = server.requests.filter(({ purpose }) => purpose === 'compact');
  expect(summaries.map((request) => request.text.includes('UNWELCOME'))).toEqual([true, false]);
  expect(last().text).toMatch(/Go\.[^]*No summary could be written/);
});

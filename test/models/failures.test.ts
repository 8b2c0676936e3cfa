import { expect, test } from 'vitest';
import { providerError } from '../../src/models/adapters/failures.ts';
import { resolveModel } from '../../src/models/resolve.ts';
import { configWith, converse, KEYS } from './conversation.ts';

const OVERFLOW = { code: 'ContextWindowExceeded' };
const hint = (words: string) => ({ hint: expect.stringContaining(words) });

test('each refusal is read for its true cause', async () => {
  const model = await resolveModel('anthropic/claude-opus-5', configWith(KEYS), '/');
  // A missing status means an error inside a stream.
  const cases: [number | undefined, unknown, object][] = [
    [400, 'The input token count (1196265) exceeds the maximum number of tokens allowed (1048575).', OVERFLOW],
    [400, 'Input is too long for requested model.', OVERFLOW],
    [400, "The input (9 tokens) is longer than the model's context length (8 tokens).", OVERFLOW],
    [400, 'Your request exceeded model token limit: 262144', OVERFLOW],
    [400, 'invalid params, context window exceeds limit', OVERFLOW],
    [400, 'Range of input length should be [1, 129024]', OVERFLOW],
    [400, 'Prompt too long', OVERFLOW],
    [500, 'the input length exceeds the context length', OVERFLOW],
    [429, 'Request too large for gpt on tokens per min (TPM): Limit 2, Requested 3', OVERFLOW],
    [
      400,
      'You have reached your specified workspace API usage limits.',
      { code: 'CreditExhausted', ...hint('spend limit') },
    ],
    [402, { code: 'in_flight_budget_exhausted' }, { code: 'RateLimited' }],
    [undefined, { code: 402, message: 'Insufficient credits' }, { code: 'CreditExhausted' }],
    [undefined, { code: 'rate_limit_exceeded', message: 'Please try again in 34.5s.' }, { retryAfterMs: 34_500 }],
    [429, [{ error: { message: 'You exceeded your quota. Please retry in 7s.' } }], { retryAfterMs: 7000 }],
    [429, 'Rate limit is exceeded. Please retry after 6 seconds.', { retryAfterMs: 6000 }],
    [undefined, { code: 'bio_policy' }, { code: 'ModelRefused', transient: false }],
    [undefined, { code: 'misalignment_policy_violation' }, { code: 'ModelRefused' }],
    [400, { code: 'content_filter' }, { code: 'ModelRefused' }],
    [undefined, { code: 'image_content_policy_violation' }, { objection: 'image', transient: false }],
    [undefined, { code: 'data_residency_mismatch' }, { transient: false, ...hint('region') }],
    [500, 'image input is not supported - hint: you may need to provide the mmproj', { lacks: 'images' }],
    [404, 'Items are not persisted when `store` is set to false.', { code: 'RequestRejected', objection: 'reasoning' }],
    [400, 'anthropic-workspace-id is required', { code: 'AuthenticationFailed', ...hint('[providers.anthropic]') }],
    [
      400,
      [{ error: { message: 'API key not valid.' } }],
      { code: 'AuthenticationFailed', ...hint('ANTHROPIC_API_KEY') },
    ],
    [404, { code: 'DeploymentNotFound' }, { code: 'ModelNotFound', ...hint('deployment') }],
    [400, { object: 'error', message: 'Invalid model: x', type: 'invalid_model' }, { code: 'ModelNotFound' }],
    [400, "Unsupported value: effort 'max'", hint('--effort')],
    [400, 'max_tokens: 9 > 8', hint('[models."anthropic/claude-opus-5"]')],
    [400, 'tools.3.input_schema: no', hint('definition of a tool')],
    [422, { message: { detail: [{ loc: ['body', 'x'], msg: 'No.' }] } }, { quote: 'body.x: No.', hint: '' }],
    [400, { message: 'Provider returned error', metadata: { raw: 'The real cause' } }, { quote: 'The real cause' }],
    [500, 'Oops', { code: 'ProviderUnavailable', hint: '' }],
  ];
  for (const [status, error, meaning] of cases)
    expect.soft(providerError(model, model.provider!, { status, error }), JSON.stringify(error)).toMatchObject(meaning);
});

test('a refused connection names the setting that gave the address', async () => {
  const { turn, server } = await converse([]);
  await server.close();
  await expect(turn('xai/grok-4.7')).rejects.toMatchObject(hint('Start the server, or change XAI_BASE_URL'));
});

test.each([
  ['anthropic/claude-opus-5', 'A scripted refusal.'],
  ['openai/gpt-6.2-sol', 'content_filter'],
  ['gemini/gemini-4-argon', 'content_filter'],
])('a refusal by %s keeps its reason', async (model, reason) => {
  const { turn } = await converse([{ text: 'I was about to', stop: 'refusal' }]);
  expect((await turn(model)).reply).toMatchObject({ stop: 'refused', reason });
});

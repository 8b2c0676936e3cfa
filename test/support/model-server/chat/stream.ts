import { asIssued, newId, type Answer, type Call } from '../answer.ts';
import { deltasOf, type EventStream, type Frame } from '../event-stream.ts';
import { errorBody, SERVER_ERROR } from '../openai/errors.ts';
import type { OpenAiModel } from '../openai/models.ts';
import type { AnnouncedFault } from '../types.ts';
import { overflow } from './errors.ts';
import type { ChatRequest } from './request.ts';
import { signThought, vendorOf, type Vendor } from './vendors.ts';

export function streamCompletion(answer: Answer, request: ChatRequest, model: OpenAiModel): EventStream {
  const envelope = {
    id: newId('chatcmpl'),
    object: 'chat.completion.chunk',
    created: Math.floor(Date.now() / 1000),
    model: request.model,
  };
  const chunk = (delta: object, carries?: Frame['carries']): Frame => ({
    data: { ...envelope, choices: [{ index: 0, delta, finish_reason: null }] },
    carries,
  });
  const finish = (finish_reason: string) => ({ ...envelope, choices: [{ index: 0, delta: {}, finish_reason }] });
  const vendor = vendorOf(request.model);
  const sendsUsage = answer.reportsUsage && (request.stream_options?.include_usage ?? vendor === 'mistral');

  const failure = (fault: AnnouncedFault): object => {
    const { message } = SERVER_ERROR;
    switch (fault) {
      case 'error-event':
        return errorBody(SERVER_ERROR);
      case 'flat-error':
        return { object: 'error', message, type: 'InternalServerError', code: 500 };
      case 'failed':
        return finish('error');
      case 'overflow':
        return errorBody(overflow(model.window + 1, model.window));
    }
  };

  return {
    frames: [
      chunk({ role: 'assistant', content: '' }),
      ...reasoningDeltas(answer, vendor).map((delta) => chunk(delta)),
      ...deltasOf(answer.text ?? '').map((content) => chunk({ content }, 'text')),
      ...answer.calls.flatMap((call, position) =>
        callDeltas(call, position, answer, vendor).map((delta) =>
          chunk({ tool_calls: [delta] }, call.isLast ? 'last-call' : undefined),
        ),
      ),
      { data: finish(finishReason(answer)) },
      ...(sendsUsage ? [{ data: { ...envelope, choices: [], usage: usageOf(answer, vendor) } }] : []),
      { data: '[DONE]' },
    ],
    // Chunks have no types, so the nearest thing to an unknown event is one that holds only unknown fields.
    unknown: { data: { ...envelope, choices: [], outlook: 'fair' } },
    failure: (fault) => ({ data: failure(fault) }),
  };
}

function reasoningDeltas(answer: Answer, vendor: Vendor | undefined): object[] {
  const { thinking = '', quirks } = answer;
  if (vendor === 'gemini' || !thinking) return [];
  if (vendor === 'mistral')
    return deltasOf(thinking).map((text) => ({ content: [{ type: 'thinking', thinking: [{ type: 'text', text }] }] }));
  if (vendor === 'openrouter') {
    const pieces = [
      ...deltasOf(thinking).map((text) => ({ text })),
      { signature: asIssued(signThought(thinking), answer) },
    ];
    return pieces.map((piece) => ({ reasoning_details: [{ type: 'reasoning.text', index: 0, ...piece }] }));
  }
  return deltasOf(thinking).map((text) => {
    // OpenRouter sends the same text twice: once to read and once to replay.
    if (quirks.has('reasoning-details')) {
      return { reasoning: text, reasoning_details: [{ type: 'reasoning.text', text, index: 0 }] };
    }
    return quirks.has('reasoning-field') ? { reasoning: text } : { reasoning_content: text };
  });
}

function callDeltas({ id, name, json }: Call, position: number, answer: Answer, vendor: Vendor | undefined): object[] {
  const { quirks, thinking = '' } = answer;
  if (vendor === 'gemini') {
    // Calls come whole and with no index, and only the first is signed.
    const signed = { extra_content: { google: { thought_signature: asIssued(signThought(thinking), answer) } } };
    return [{ id, type: 'function', function: { name, arguments: json }, ...(position === 0 && signed) }];
  }
  const index = indexOf(position, quirks);
  const opening = { index, id: quirks.has('no-ids') ? undefined : id, type: 'function' };
  const whole = quirks.has('object-arguments') ? parseIfValid(json) : undefined;
  if (whole !== undefined) return [{ ...opening, function: { name, arguments: whole } }];
  return [
    { ...opening, function: { name, arguments: '' } },
    ...deltasOf(json).map((delta) => ({ index, function: { arguments: delta } })),
  ];
}

function indexOf(position: number, quirks: Answer['quirks']): number | undefined {
  if (quirks.has('no-index')) return undefined;
  if (quirks.has('index-zero')) return 0;
  return quirks.has('index-from-one') ? position + 1 : position;
}

/** Arguments that are cut off or malformed can only travel as a string. */
function parseIfValid(json: string): unknown {
  try {
    return JSON.parse(json);
  } catch {
    return undefined;
  }
}

function finishReason({ stop, calls, quirks }: Answer): string {
  if (stop) return stop === 'length' ? 'length' : 'content_filter';
  return calls.length > 0 && !quirks.has('stop-despite-calls') ? 'tool_calls' : 'stop';
}

function usageOf({ usage }: Answer, vendor: Vendor | undefined): object {
  const prompt = usage.input + usage.cacheRead + usage.cacheWrite;
  const details = { cached_tokens: usage.cacheRead, cache_write_tokens: usage.cacheWrite };
  return {
    prompt_tokens: prompt,
    ...(vendor === 'deepseek' ? { prompt_cache_hit_tokens: usage.cacheRead } : { prompt_tokens_details: details }),
    // Gemini leaves its thinking out of this count.
    completion_tokens: vendor === 'gemini' ? usage.output >> 1 : usage.output,
    total_tokens: prompt + usage.output,
  };
}

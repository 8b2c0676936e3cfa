import { asIssued, newId, type Answer, type Call } from '../answer.ts';
import { deltasOf, type EventStream, type Frame } from '../event-stream.ts';
import { Rejection } from '../rejection.ts';
import type { AnnouncedFault } from '../types.ts';
import { errorBody, overflow } from './errors.ts';
import type { ClaudeModel } from './models.ts';
import { thinkingOptionsOf, type MessagesRequest } from './request.ts';
import type { ThinkingChain } from './thinking.ts';

interface StreamedBlock {
  start: object;
  deltas: object[];
  carries?: Frame['carries'];
}

const STOP_REASONS = {
  length: 'max_tokens',
  refusal: 'refusal',
  pause: 'pause_turn',
  window: 'model_context_window_exceeded',
  schema: 'schema_enforcement_failed',
};

export function streamMessage(
  answer: Answer,
  request: MessagesRequest,
  model: ClaudeModel,
  chain: ThinkingChain,
): EventStream {
  const showsThinking = (thinkingOptionsOf(request)?.display ?? model.defaultDisplay) === 'summarized';
  const blocks: StreamedBlock[] = [];
  if (answer.thinking !== undefined) blocks.push(thinkingBlock(showsThinking ? answer.thinking : '', chain, answer));
  if (answer.redactedThinking) blocks.push({ start: { type: 'redacted_thinking', data: chain.sign() }, deltas: [] });
  if (answer.text !== undefined) blocks.push(textBlock(answer.text));
  blocks.push(...answer.calls.map(toolUseBlock));

  return {
    frames: [
      messageStart(answer, request.model),
      ...blocks.flatMap(blockFrames),
      messageDelta(answer),
      event('message_stop'),
    ],
    ping: event('ping'),
    unknown: event('message_forecast', { outlook: 'fair' }),
    failure: (fault) => ({ event: 'error', data: errorBody(failureFor(fault, model)) }),
  };
}

function event(type: string, fields: object = {}): Frame {
  return { event: type, data: { type, ...fields } };
}

function thinkingBlock(text: string, chain: ThinkingChain, answer: Answer): StreamedBlock {
  return {
    start: { type: 'thinking', thinking: '', signature: '' },
    deltas: [
      ...deltasOf(text).map((thinking) => ({ type: 'thinking_delta', thinking })),
      { type: 'signature_delta', signature: asIssued(chain.sign(text), answer) },
    ],
  };
}

function textBlock(text: string): StreamedBlock {
  return {
    start: { type: 'text', text: '' },
    deltas: deltasOf(text).map((delta) => ({ type: 'text_delta', text: delta })),
    carries: 'text',
  };
}

function toolUseBlock({ id, name, json, isLast }: Call): StreamedBlock {
  return {
    start: { type: 'tool_use', id, name, input: {}, caller: { type: 'direct' } },
    // The real service also opens with an empty delta.
    deltas: ['', ...deltasOf(json)].map((partial_json) => ({ type: 'input_json_delta', partial_json })),
    carries: isLast ? 'last-call' : undefined,
  };
}

function blockFrames({ start, deltas, carries }: StreamedBlock, index: number): Frame[] {
  return [
    event('content_block_start', { index, content_block: start }),
    event('ping'),
    ...deltas.map((delta) => ({ ...event('content_block_delta', { index, delta }), carries })),
    event('content_block_stop', { index }),
  ];
}

function messageStart({ usage }: Answer, model: string): Frame {
  return event('message_start', {
    message: {
      id: newId('msg'),
      type: 'message',
      role: 'assistant',
      model,
      content: [],
      stop_reason: null,
      stop_sequence: null,
      stop_details: null,
      usage: {
        input_tokens: usage.input,
        cache_read_input_tokens: usage.cacheRead,
        cache_creation_input_tokens: usage.cacheWrite,
        output_tokens: Math.min(1, usage.output),
      },
    },
  });
}

function messageDelta({ stop, calls, usage }: Answer): Frame {
  const naturalStop = calls.length > 0 ? 'tool_use' : 'end_turn';
  return event('message_delta', {
    delta: {
      stop_reason: stop ? STOP_REASONS[stop] : naturalStop,
      stop_sequence: null,
      stop_details: stop === 'refusal' ? { type: 'refusal', category: null, explanation: 'A scripted refusal.' } : null,
    },
    // The nulls are legal, and catch a client that lets this usage overwrite the first.
    usage: {
      input_tokens: null,
      cache_read_input_tokens: null,
      cache_creation_input_tokens: null,
      output_tokens: usage.output,
    },
  });
}

/** Messages has one shape of error event, so the faults differ only in the error inside. */
function failureFor(fault: AnnouncedFault, { window }: ClaudeModel): Rejection {
  if (fault === 'overflow') return overflow(window + 1, window);
  if (fault === 'error-event') return new Rejection('Overloaded', { status: 529 });
  return new Rejection('Internal server error', { status: 500 });
}

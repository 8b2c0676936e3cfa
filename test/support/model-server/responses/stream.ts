import { asIssued, newId, type Answer, type Call } from '../answer.ts';
import { deltasOf, type EventStream, type Frame } from '../event-stream.ts';
import { errorBody, SERVER_ERROR } from '../openai/errors.ts';
import type { OpenAiModel } from '../openai/models.ts';
import type { AnnouncedFault } from '../types.ts';
import { overflow } from './errors.ts';
import { encryptReasoning, newItemId } from './reasoning.ts';
import type { ResponsesRequest } from './request.ts';

/** An event that has yet to be given its sequence number. */
interface StreamEvent {
  type: string;
  fields: object;
  carries?: Frame['carries'];
}

interface StreamedItem {
  id: string;
  added: object;
  events: StreamEvent[];
  done: object;
  /** Fields that only the closing event has. */
  late?: object;
}

export function streamResponse(answer: Answer, request: ResponsesRequest, model: OpenAiModel): EventStream {
  const items = itemsOf(answer, !model.isGrok || Boolean(request.include?.includes('reasoning.encrypted_content')));
  const pending = {
    id: newId('resp'),
    object: 'response',
    created_at: Math.floor(Date.now() / 1000),
    model: request.model,
    status: 'in_progress',
    output: [],
    error: null,
    incomplete_details: null,
    usage: null,
  };
  const finished = {
    ...pending,
    status: answer.stop ? 'incomplete' : 'completed',
    output: items.map((item) => ({ ...item.done, ...item.late })),
    incomplete_details: answer.stop
      ? { reason: answer.stop === 'length' ? 'max_output_tokens' : 'content_filter' }
      : null,
    usage: answer.reportsUsage ? usageOf(answer) : null,
  };
  const events = [
    event('created', { response: pending }),
    event('in_progress', { response: pending }),
    ...items.flatMap(itemEvents),
    event(finished.status, { response: finished }),
  ];
  return {
    frames: events.map(toFrame),
    unknown: { event: 'response.forecast', data: { type: 'response.forecast', outlook: 'fair' } },
    failure: (fault, sent) => toFrame(failureEvent(fault, pending, model), sent),
  };
}

function event(name: string, fields: object, carries?: Frame['carries']): StreamEvent {
  return { type: `response.${name}`, fields, carries };
}

function toFrame({ type, fields, carries }: StreamEvent, sequence_number: number): Frame {
  return { event: type, data: { type, sequence_number, ...fields }, carries };
}

function itemsOf(answer: Answer, sendsCiphertext: boolean): StreamedItem[] {
  const { thinking, text, calls, stop } = answer;
  const reasoning = thinking === undefined ? undefined : reasoningItem(thinking, sendsCiphertext, answer);
  const statusOf = (isLast: boolean) => (stop && isLast ? 'incomplete' : 'completed');
  const items = reasoning ? [reasoning] : [];
  if (text !== undefined) {
    const isLast = calls.length === 0;
    items.push(
      messageItem(newItemId('msg', reasoning?.id), text, isLast ? 'final_answer' : 'commentary', statusOf(isLast)),
    );
  }
  return [...items, ...calls.map((call) => callItem(newItemId('fc', reasoning?.id), call, statusOf(call.isLast)))];
}

function reasoningItem(text: string, sendsCiphertext: boolean, answer: Answer): StreamedItem {
  const id = newId('rs');
  const ciphertext = sendsCiphertext ? asIssued(encryptReasoning(id), answer) : undefined;
  // Azure may hold the ciphertext back until the end. OpenRouter passes on another vendor's signature in its place.
  const proof = { [answer.quirks.has('signed-reasoning') ? 'signature' : 'encrypted_content']: ciphertext };
  const part = { type: 'summary_text', text };
  const at = { summary_index: 0 };
  const summaryEvents = [
    event('reasoning_summary_part.added', { ...at, part: { ...part, text: '' } }),
    ...deltasOf(text).map((delta) => event('reasoning_summary_text.delta', { ...at, delta })),
    event('reasoning_summary_text.done', { ...at, text }),
    event('reasoning_summary_part.done', { ...at, part }),
  ];
  return {
    id,
    // The ciphertext is incomplete until the item is done, so a client that keeps this one is caught on replay.
    added: { id, type: 'reasoning', summary: [], encrypted_content: ciphertext?.slice(0, 16) },
    events: text ? summaryEvents : [],
    done: { id, type: 'reasoning', summary: text ? [part] : [], ...(!answer.quirks.has('late-ciphertext') && proof) },
    late: proof,
  };
}

function messageItem(id: string, text: string, phase: string, status: string): StreamedItem {
  const item = { id, type: 'message', role: 'assistant', phase };
  const part = { type: 'output_text', text, annotations: [], logprobs: [] };
  const at = { content_index: 0 };
  return {
    id,
    added: { ...item, status: 'in_progress', content: [] },
    events: [
      event('content_part.added', { ...at, part: { ...part, text: '' } }),
      ...deltasOf(text).map((delta) => event('output_text.delta', { ...at, delta, logprobs: [] }, 'text')),
      event('output_text.done', { ...at, text, logprobs: [] }),
      event('content_part.done', { ...at, part }),
    ],
    done: { ...item, status, content: [part] },
  };
}

function callItem(id: string, call: Call, status: string): StreamedItem {
  const item = { id, type: 'function_call', call_id: call.id, name: call.name, namespace: call.namespace };
  const carries = call.isLast ? 'last-call' : undefined;
  return {
    id,
    added: { ...item, status: 'in_progress', arguments: '' },
    events: [
      ...deltasOf(call.json).map((delta) => event('function_call_arguments.delta', { delta }, carries)),
      event('function_call_arguments.done', { name: call.name, arguments: call.json }),
    ],
    done: { ...item, status, arguments: call.json },
  };
}

function itemEvents({ id, added, events, done }: StreamedItem, output_index: number): StreamEvent[] {
  return [
    event('output_item.added', { output_index, item: added }),
    ...events.map((inner) => ({ ...inner, fields: { item_id: id, output_index, ...inner.fields } })),
    event('output_item.done', { output_index, item: done }),
  ];
}

function usageOf({ usage }: Answer): object {
  const input = usage.input + usage.cacheRead + usage.cacheWrite;
  return {
    input_tokens: input,
    input_tokens_details: { cached_tokens: usage.cacheRead, cache_write_tokens: usage.cacheWrite },
    output_tokens: usage.output,
    output_tokens_details: { reasoning_tokens: 0 },
    total_tokens: input + usage.output,
  };
}

function failureEvent(fault: AnnouncedFault, pending: object, model: OpenAiModel): StreamEvent {
  const { error } = errorBody(fault === 'overflow' ? overflow(model, model.window + 1, model.window) : SERVER_ERROR);
  const { code, message } = error;
  if (fault === 'error-event') return { type: 'error', fields: { error } };
  if (fault === 'flat-error') return { type: 'error', fields: { code, message, param: null } };
  return event('failed', { response: { ...pending, status: 'failed', error: { code, message } } });
}

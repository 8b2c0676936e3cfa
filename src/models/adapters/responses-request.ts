import type { Responses } from 'openai/resources';
import { textOf, type Content, type Message, type Reply, type ReplyPart } from '../../core/messages.ts';
import type { Model, ModelRequest } from '../model.ts';
import { dataUrl, endOfShared, isBlank, supports, wireArguments, wireContent, wireName } from './wire.ts';

const MIN_OUTPUT_LIMIT = 16;
const ITEM_TYPES: unknown[] = ['message', 'reasoning', 'function_call'];
const BREAKPOINT = { prompt_cache_breakpoint: { mode: 'explicit' } } as const;

type Item = Responses.ResponseInputItem;

export function responsesRequest(model: Model, request: ModelRequest): Responses.ResponseCreateParamsStreaming {
  const { effort } = request;
  const summary = effort !== 'none' && supports(model, 'reasoning summaries') && ({ summary: 'auto' } as const);
  const hasBreakpoints = supports(model, 'prompt_cache_breakpoint');
  return {
    model: model.id,
    stream: true,
    // Nothing is stored at the provider, so ask for reasoning in encrypted form, to send back in later requests.
    store: false,
    ...(supports(model, 'encrypted reasoning') && { include: ['reasoning.encrypted_content'] }),
    instructions: request.system,
    // `strict` defaults to true, which makes the model fill in every optional argument.
    tools: request.tools.map((tool) => ({ type: 'function', ...tool, strict: false })),
    input: request.messages.flatMap((message, index) => itemsOf(message, model, hasBreakpoints && index === 0)),
    ...(supports(model, 'prompt_cache_key') && { prompt_cache_key: request.cacheKey }),
    ...(model.maxOutputTokens && { max_output_tokens: Math.max(model.maxOutputTokens, MIN_OUTPUT_LIMIT) }),
    ...(model.thinking.by !== 'none' && { reasoning: { effort, ...summary } }),
  };
}

function itemsOf(message: Message, model: Model, marksShared: boolean): Item[] {
  switch (message.role) {
    case 'user':
      return [{ type: 'message', role: 'user', content: inputParts(message.content, marksShared) }];
    case 'tool': {
      const content = wireContent(message.content);
      const output = content.some((part) => part.type === 'image') ? inputParts(content, false) : textOf(content);
      return [{ type: 'function_call_output', call_id: message.callId, output }];
    }
    case 'assistant':
      return replyItems(message, model);
  }
}

/**
 * Converts content. With `marksShared`, adds a cache breakpoint after the part that sibling agents share: the
 * cache matches only at breakpoints, and the provider's own is at the end of a message.
 */
function inputParts(
  content: Content,
  marksShared: boolean,
): (Responses.ResponseInputText | Responses.ResponseInputImage)[] {
  const parts = wireContent(content);
  const lastShared = marksShared ? endOfShared(parts) : -1;
  return parts.map((part, index) =>
    part.type === 'text'
      ? { type: 'input_text', text: part.text, ...(index === lastShared && BREAKPOINT) }
      : { type: 'input_image', image_url: dataUrl(part), detail: 'auto' },
  );
}

/** Converts a reply to input items. An item's id refers to the reasoning before it, so a reply goes back whole, or without reasoning and ids. */
function replyItems(reply: Reply, model: Model): Item[] {
  // Drop trailing reasoning: the provider rejects a reasoning item that no other item follows.
  const parts = reply.parts.slice(0, reply.parts.findLastIndex((part) => part.type !== 'reasoning') + 1);
  const whole = reply.model === model.name && parts.every((part) => ITEM_TYPES.includes(part.native?.type));
  return parts.flatMap((part) =>
    whole ? [{ ...part.native, ...(part.type === 'call' && callItem(part)) } as Item] : plainItems(part),
  );
}

function plainItems(part: ReplyPart): Item[] {
  if (part.type === 'call') return [callItem(part)];
  if (part.type === 'reasoning' || isBlank(part.text)) return [];
  return [{ type: 'message', role: 'assistant', content: part.text.toWellFormed() }];
}

function callItem(call: Extract<ReplyPart, { type: 'call' }>): Responses.ResponseFunctionToolCall {
  return { type: 'function_call', call_id: call.id, name: wireName(call), arguments: wireArguments(call) };
}

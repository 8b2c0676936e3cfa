import { createHash } from 'node:crypto';
import type OpenAI from 'openai';
import type { Quirks } from '../../config/built-in-providers.ts';
import {
  callsOf,
  text,
  textOf,
  type Content,
  type Effort,
  type Message,
  type Reply,
  type ReplyPart,
} from '../../core/messages.ts';
import type { Model, ModelRequest } from '../model.ts';
import { dataUrl, isBlank, supports, wireArguments, wireContent, wireName } from './wire.ts';

const MAX_ID_LENGTH = 40;
/** Goes between a tool result and a user's message, for a provider that needs a reply there. */
const FILLER_REPLY = 'I have the results.';

type ChatMessage = OpenAI.ChatCompletionMessageParam;

export function chatRequest(model: Model, request: ModelRequest): OpenAI.ChatCompletionCreateParamsStreaming {
  const quirks = model.provider?.quirks ?? {};
  const asksForUsage = !quirks.refusesStreamOptions && supports(model, 'stream_options');
  return {
    model: model.id,
    stream: true,
    ...(asksForUsage && { stream_options: { include_usage: true } }),
    messages: [{ role: 'system', content: request.system }, ...messagesOf(request.messages, model, quirks)],
    // OpenAI refuses an empty list.
    ...(request.tools.length > 0 && { tools: request.tools.map((tool) => ({ type: 'function', function: tool })) }),
    ...(model.maxOutputTokens && { [quirks.outputLimitField ?? 'max_tokens']: model.maxOutputTokens }),
    ...(model.thinking.by !== 'none' && effortFields(request.effort, quirks)),
  };
}

function effortFields(effort: Effort, { hasThinkingSwitch }: Quirks): object {
  if (!hasThinkingSwitch) return { reasoning_effort: effort };
  if (effort === 'none') return { thinking: { type: 'disabled' } };
  return { thinking: { type: 'enabled' }, reasoning_effort: effort };
}

/**
 * Converts a transcript. A tool message cannot hold an image, and many chat templates refuse two user messages in a row.
 * So images and mail are gathered into one user message, just before the next reply.
 */
function messagesOf(messages: readonly Message[], model: Model, quirks: Quirks): ChatMessage[] {
  const sent: ChatMessage[] = [];
  let gathered: Content = [];
  const flush = (): void => {
    if (gathered.length === 0) return;
    if (quirks.needsReplyAfterResults && sent.at(-1)?.role === 'tool')
      sent.push({ role: 'assistant', content: FILLER_REPLY });
    sent.push(userMessage(wireContent(gathered)));
    gathered = [];
  };
  for (const message of messages) {
    if (message.role === 'user') {
      gathered.push(...message.content);
    } else if (message.role === 'tool') {
      const images = message.content.filter((part) => part.type === 'image');
      sent.push({
        role: 'tool',
        tool_call_id: wireId(message.callId, quirks),
        content: textOf(wireContent(message.content)),
      });
      if (images.length > 0) gathered.push(...text('From the tool result above:'), ...images);
    } else if (callsOf(message).length > 0 || !isBlank(textOf(message.parts))) {
      flush();
      sent.push(assistantMessage(message, message.model === model.name, quirks));
    }
  }
  flush();
  return sent;
}

function userMessage(content: Content): ChatMessage {
  if (content.every((part) => part.type === 'text')) return { role: 'user', content: textOf(content) };
  const parts = content.map((part): OpenAI.ChatCompletionContentPart =>
    part.type === 'text' ? { type: 'text', text: part.text } : { type: 'image_url', image_url: { url: dataUrl(part) } },
  );
  return { role: 'user', content: parts };
}

/** Converts a reply. Data that the server attached to it goes back in the same place: on the message, in the content or on a call. */
function assistantMessage(reply: Reply, isOwn: boolean, quirks: Quirks): ChatMessage {
  // Skip native data with a `type`. It comes from another protocol, by which the same model may have been reached before a resume.
  const attachedTo = (part: ReplyPart | undefined): Record<string, unknown> =>
    isOwn && part?.native && !part.native.type ? part.native : {};
  const { thinking, ...reasoning } = attachedTo(reply.parts.find((part) => part.type === 'reasoning'));
  const words = textOf(reply.parts).toWellFormed();
  const chunks = [{ type: 'thinking', thinking: [{ type: 'text', text: thinking }] }, ...(words ? text(words) : [])];
  const standIn = quirks.standInSignature && {
    extra_content: { google: { thought_signature: quirks.standInSignature } },
  };
  const calls = callsOf(reply).map((call, index) => ({
    ...(index === 0 && standIn),
    ...attachedTo(call),
    id: wireId(call.id, quirks),
    type: 'function' as const,
    function: { name: wireName(call), arguments: wireArguments(call) },
  }));
  return {
    role: 'assistant',
    content: thinking ? (chunks as OpenAI.ChatCompletionContentPartText[]) : words || null,
    ...(quirks.hasThinkingSwitch && { reasoning_content: '' }),
    ...reasoning,
    ...(calls.length > 0 && { tool_calls: calls }),
  };
}

/** The id itself if the provider takes it, or else a hash of it. */
function wireId(id: string, { callIdLength }: Quirks): string {
  const isTaken = callIdLength ? id.length === callIdLength && /^[a-z\d]+$/i.test(id) : id.length <= MAX_ID_LENGTH;
  return isTaken
    ? id
    : createHash('sha256')
        .update(id)
        .digest('hex')
        .slice(0, callIdLength ?? MAX_ID_LENGTH);
}

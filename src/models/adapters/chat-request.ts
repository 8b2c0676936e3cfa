import { createHash } from 'node:crypto';
import type OpenAI from 'openai';
import { callsOf, text, textOf, type Content, type Message, type Reply } from '../../core/messages.ts';
import type { Model, ModelRequest } from '../model.ts';
import { dataUrl, isBlank, wireArguments, wireContent, wireName } from './wire.ts';

const MAX_ID_LENGTH = 40;

type ChatMessage = OpenAI.ChatCompletionMessageParam;

export function chatRequest(model: Model, request: ModelRequest): OpenAI.ChatCompletionCreateParamsStreaming {
  // Local servers accept only `max_tokens`, and OpenAI's reasoning models only `max_completion_tokens`.
  const limit = model.provider?.name === 'openai' ? 'max_completion_tokens' : 'max_tokens';
  return {
    model: model.id,
    stream: true,
    stream_options: { include_usage: true },
    messages: [{ role: 'system', content: request.system }, ...messagesOf(request.messages, model)],
    // OpenAI refuses an empty list.
    ...(request.tools.length > 0 && { tools: request.tools.map((tool) => ({ type: 'function', function: tool })) }),
    ...(model.maxOutputTokens && { [limit]: model.maxOutputTokens }),
    ...(model.thinking.by !== 'none' && { reasoning_effort: request.effort }),
  };
}

/**
 * Converts a transcript. A tool message cannot hold an image, and many chat templates refuse two user messages in a row.
 * So images and mail are gathered into one user message, just before the next reply.
 */
function messagesOf(messages: readonly Message[], model: Model): ChatMessage[] {
  const sent: ChatMessage[] = [];
  let gathered: Content = [];
  const flush = (): void => {
    if (gathered.length > 0) sent.push(userMessage(wireContent(gathered)));
    gathered = [];
  };
  for (const message of messages) {
    if (message.role === 'user') {
      gathered.push(...message.content);
    } else if (message.role === 'tool') {
      const images = message.content.filter((part) => part.type === 'image');
      sent.push({ role: 'tool', tool_call_id: wireId(message.callId), content: textOf(wireContent(message.content)) });
      if (images.length > 0) gathered.push(...text('From the tool result above:'), ...images);
    } else if (callsOf(message).length > 0 || !isBlank(textOf(message.parts))) {
      flush();
      sent.push(assistantMessage(message, model));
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

function assistantMessage(reply: Reply, model: Model): ChatMessage {
  const calls = callsOf(reply).map((call) => ({
    id: wireId(call.id),
    type: 'function' as const,
    function: { name: wireName(call), arguments: wireArguments(call) },
  }));
  const reasoning = reply.model === model.name ? reply.parts.find((part) => part.type === 'reasoning') : undefined;
  return {
    role: 'assistant',
    content: textOf(reply.parts).toWellFormed() || null,
    ...reasoning?.native,
    ...(calls.length > 0 && { tool_calls: calls }),
  };
}

function wireId(id: string): string {
  return id.length > MAX_ID_LENGTH ? createHash('sha256').update(id).digest('hex').slice(0, MAX_ID_LENGTH) : id;
}

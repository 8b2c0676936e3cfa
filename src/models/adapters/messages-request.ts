import type Anthropic from '@anthropic-ai/sdk';
import type { Content, Effort, Message, ReplyPart } from '../../core/messages.ts';
import type { Model, ModelRequest } from '../model.ts';
import { isBlank, wireArguments, wireContent, wireName } from './wire.ts';

const UNKNOWN_OUTPUT_LIMIT = 8192;
const SMALLEST_BUDGET = 1024;
const THINKING_BUDGETS = { low: 2048, medium: 8192, high: 16_384, xhigh: 24_576, max: 32_768 };
const CACHE = { type: 'ephemeral' } as const;

type UserBlock = Anthropic.TextBlockParam | Anthropic.ImageBlockParam | Anthropic.ToolResultBlockParam;
type Turn = { role: 'user'; content: UserBlock[] } | { role: 'assistant'; content: Anthropic.ContentBlockParam[] };

export function messagesRequest(model: Model, request: ModelRequest): Anthropic.MessageCreateParamsStreaming {
  const maxTokens = model.maxOutputTokens ?? UNKNOWN_OUTPUT_LIMIT;
  return {
    model: model.id,
    max_tokens: maxTokens,
    stream: true,
    system: [{ type: 'text', text: request.system, cache_control: CACHE }],
    tools: request.tools.map(({ name, description, parameters }) => ({
      name,
      description,
      input_schema: { type: 'object', ...parameters },
    })),
    messages: withCacheMarkers(turnsOf(request.messages, model)),
    ...thinkingFor(model, request.effort, maxTokens),
  };
}

function thinkingFor(
  model: Model,
  effort: Effort,
  maxTokens: number,
): Pick<Anthropic.MessageCreateParams, 'thinking' | 'output_config'> {
  if (model.thinking.by === 'none') return {};
  if (effort === 'none') return { thinking: { type: 'disabled' } };
  // Newer models say in their thinking what they are doing, and leave it out unless a summary is asked for.
  if (model.thinking.by === 'effort')
    return { thinking: { type: 'adaptive', display: 'summarized' }, output_config: { effort } };
  const budget = Math.min(THINKING_BUDGETS[effort], Math.floor(maxTokens / 2));
  return budget < SMALLEST_BUDGET ? {} : { thinking: { type: 'enabled', budget_tokens: budget } };
}

/** Tool results and the mail after them make one user turn. An empty reply makes no turn at all. */
function turnsOf(messages: readonly Message[], model: Model): Turn[] {
  const turns: Turn[] = [];
  for (const [index, message] of messages.entries()) {
    const last = turns.at(-1);
    if (message.role === 'assistant') {
      const content = message.parts.flatMap((part) => assistantBlocks(part, message.model === model.name));
      if (content.some(({ type }) => type === 'text' || type === 'tool_use'))
        turns.push({ role: 'assistant', content });
      continue;
    }
    const content = message.role === 'user' ? userBlocks(message.content, index === 0) : [resultBlock(message)];
    if (last?.role === 'user') last.content.push(...content);
    else turns.push({ role: 'user', content });
  }
  return turns;
}

function assistantBlocks(part: ReplyPart, ownModel: boolean): Anthropic.ContentBlockParam[] {
  switch (part.type) {
    case 'text':
      return isBlank(part.text) ? [] : [{ type: 'text', text: part.text.toWellFormed() }];
    case 'reasoning':
      return ownModel && part.native ? [part.native as unknown as Anthropic.ThinkingBlockParam] : [];
    case 'call':
      return [
        { type: 'tool_use', id: part.id, name: wireName(part), input: JSON.parse(wireArguments(part)) as unknown },
      ];
  }
}

function userBlocks(
  content: Content,
  opensTranscript: boolean,
): (Anthropic.TextBlockParam | Anthropic.ImageBlockParam)[] {
  const parts = wireContent(content);
  const lastShared = opensTranscript ? parts.findLastIndex((part) => part.type === 'text' && part.shared) : -1;
  return parts.map((part, index) =>
    part.type === 'text'
      ? { type: 'text', text: part.text, ...(index === lastShared && { cache_control: CACHE }) }
      : { type: 'image', source: { type: 'base64', media_type: part.mediaType, data: part.base64 } },
  );
}

function resultBlock({ callId, content, isError }: Extract<Message, { role: 'tool' }>): UserBlock {
  const allowed = isError ? content.filter((part) => part.type === 'text') : content;
  return {
    type: 'tool_result',
    tool_use_id: callId,
    content: userBlocks(allowed, false),
    ...(isError && { is_error: true }),
  };
}

/**
 * Four markers are allowed. The system block and the shared brief take two. The newest turn writes the cache, and the
 * one before it reads what the last request wrote, even when that lies beyond the service's look-back of 20 blocks.
 */
function withCacheMarkers(turns: Turn[]): Turn[] {
  for (const turn of turns.filter((candidate) => candidate.role === 'user').slice(-2)) {
    const last = turn.content.at(-1);
    if (last) last.cache_control = CACHE;
  }
  return turns;
}

import type Anthropic from '@anthropic-ai/sdk';
import type { Content, Effort, Message, ReplyPart } from '../../core/messages.ts';
import type { Model, ModelRequest } from '../model.ts';
import { endOfShared, isBlank, supports, wireArguments, wireContent, wireName } from './wire.ts';

const UNKNOWN_OUTPUT_LIMIT = 8192;
const MIN_THINKING_BUDGET = 1024;
const THINKING_BUDGETS = { low: 2048, medium: 8192, high: 16_384, xhigh: 24_576, max: 32_768 };
const THINKING_TYPES: unknown[] = ['thinking', 'redacted_thinking'];
const CACHE = { type: 'ephemeral' } as const;

type TextOrImage = Anthropic.TextBlockParam | Anthropic.ImageBlockParam;
type UserBlock = TextOrImage | Anthropic.ToolResultBlockParam;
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
      // Without this, an argument is held back until it is whole, and a long file comes after minutes of silence.
      ...(supports(model, 'eager_input_streaming') && { eager_input_streaming: true }),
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
  // Newer models describe their progress in their thinking, and omit that text unless a summary is requested.
  const summary = supports(model, 'reasoning summaries') && ({ display: 'summarized' } as const);
  if (model.thinking.by === 'effort') return { thinking: { type: 'adaptive', ...summary }, output_config: { effort } };
  const budget = Math.min(THINKING_BUDGETS[effort], Math.floor(maxTokens / 2));
  return budget < MIN_THINKING_BUDGET ? {} : { thinking: { type: 'enabled', budget_tokens: budget } };
}

/** Converts messages to turns. Tool results and the mail after them form one user turn; an empty reply is left out. */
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
      // Check the block's type too, since the same model may have been reached by another protocol before a resume.
      return ownModel && THINKING_TYPES.includes(part.native?.type)
        ? [part.native as unknown as Anthropic.ThinkingBlockParam]
        : [];
    case 'call':
      return [{ type: 'tool_use', id: part.id, name: wireName(part), input: JSON.parse(wireArguments(part)) }];
  }
}

function userBlocks(content: Content, opensTranscript: boolean): TextOrImage[] {
  const parts = wireContent(content);
  const lastShared = opensTranscript ? endOfShared(parts) : -1;
  return parts.map((part, index) =>
    part.type === 'text'
      ? { type: 'text', text: part.text, ...(index === lastShared && { cache_control: CACHE }) }
      : { type: 'image', source: { type: 'base64', media_type: part.mediaType, data: part.base64 } },
  );
}

function resultBlock({ callId, content, isError }: Extract<Message, { role: 'tool' }>): UserBlock {
  const blocks = userBlocks(isError ? content.filter((part) => part.type === 'text') : content, false);
  return { type: 'tool_result', tool_use_id: callId, content: blocks, ...(isError && { is_error: true }) };
}

/**
 * Puts cache markers on the last two user turns. Anthropic allows four markers, and the system block and shared prompt take two.
 * The last marker writes the cache. The earlier marker reads the previous request's entry, even beyond the 20-block look-back.
 */
function withCacheMarkers(turns: Turn[]): Turn[] {
  for (const turn of turns.filter((candidate) => candidate.role === 'user').slice(-2)) {
    const last = turn.content.at(-1);
    if (last) last.cache_control = CACHE;
  }
  return turns;
}

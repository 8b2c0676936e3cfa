import * as z from 'zod';
import type { Reply, ReplyPart } from '../../core/messages.ts';
import type { TokenCounts } from '../../core/usage.ts';
import type { Adapter } from '../model.ts';
import { endedEarly } from './failures.ts';
import { openMessageStream } from './messages-client.ts';
import { knownEvents } from './wire.ts';

const STOPS: Record<string, Reply['stop']> = {
  max_tokens: 'cut',
  model_context_window_exceeded: 'cut',
  schema_enforcement_failed: 'cut',
  refusal: 'refused',
  pause_turn: 'paused',
};

const textField = z.string().default('');

const usageSchema = z.object({
  input_tokens: z.number().nullish(),
  output_tokens: z.number().nullish(),
  cache_read_input_tokens: z.number().nullish(),
  cache_creation_input_tokens: z.number().nullish(),
});
type WireUsage = z.infer<typeof usageSchema>;

/** The text fields of a content block that streamed deltas append to. */
const streamedFields = { text: textField, thinking: textField, signature: textField, partial_json: textField };
const blockSchema = z.object({
  type: z.string(),
  ...streamedFields,
  data: textField,
  id: textField,
  name: textField,
  input: z.unknown().optional(),
});
type Block = z.infer<typeof blockSchema>;

const stopDetailsSchema = z
  .object({ category: z.string().nullish(), explanation: z.string().nullish() })
  .nullish()
  .catch(null);

const readEvent = knownEvents(
  z.discriminatedUnion('type', [
    z.object({ type: z.literal('message_start'), message: z.object({ usage: usageSchema.nullish() }) }),
    z.object({ type: z.literal('content_block_start'), index: z.number(), content_block: blockSchema }),
    z.object({ type: z.literal('content_block_delta'), index: z.number(), delta: z.object(streamedFields) }),
    z.object({
      type: z.literal('message_delta'),
      delta: z.object({ stop_reason: z.string().nullish(), stop_details: stopDetailsSchema }),
      usage: usageSchema.nullish(),
    }),
    z.object({ type: z.literal('message_stop') }),
  ]),
);

/** The adapter for Anthropic's Messages protocol. */
export const messagesAdapter: Adapter = async (call) => {
  const { onProgress, onWords } = call;
  const stream = await openMessageStream(call);
  const blocks = new Map<number, Block>();
  let tokens: TokenCounts | undefined;
  let stop: Reply['stop'] = 'complete';
  let reason: string | undefined;
  let ended = false;

  for await (const raw of stream) {
    const event = readEvent(raw);
    if (!event) continue;
    onProgress();
    switch (event.type) {
      case 'message_start':
        tokens = withUsage(tokens, event.message.usage);
        break;
      case 'content_block_start':
        blocks.set(event.index, event.content_block);
        break;
      case 'content_block_delta':
        appendDelta(blocks.get(event.index), event.delta);
        onWords('reasoning', event.delta.thinking);
        onWords('text', event.delta.text);
        break;
      case 'message_delta':
        tokens = withUsage(tokens, event.usage);
        stop = STOPS[event.delta.stop_reason ?? ''] ?? stop;
        reason ??= reasonOf(event.delta.stop_details);
        break;
      case 'message_stop':
        ended = true;
    }
  }
  if (!ended) throw endedEarly();
  return { parts: [...blocks.values()].flatMap(partsOf), stop, reason, tokens };
};

function reasonOf(details: z.infer<typeof stopDetailsSchema>): string | undefined {
  return [details?.category, details?.explanation].filter(Boolean).join(': ') || undefined;
}

function appendDelta(block: Block | undefined, delta: Pick<Block, keyof typeof streamedFields>): void {
  if (!block) throw new Error('it sent a delta for a block that it never started');
  block.text += delta.text;
  block.thinking += delta.thinking;
  block.signature += delta.signature;
  block.partial_json += delta.partial_json;
}

function partsOf({ type, text, thinking, signature, data, id, name, input, partial_json }: Block): ReplyPart[] {
  switch (type) {
    case 'text':
      return [{ type: 'text', text }];
    case 'thinking':
      // The signature comes last, so a block that was cut off has none, and must not be sent back.
      return [{ type: 'reasoning', text: thinking, native: signature ? { type, thinking, signature } : undefined }];
    case 'redacted_thinking':
      return [{ type: 'reasoning', text: '', native: { type, data } }];
    case 'tool_use':
      return [{ type: 'call', id, name, arguments: partial_json || JSON.stringify(input ?? {}) }];
    default:
      return [];
  }
}

/** Updates the token counts. Each event gives running totals, and may omit some of them. */
function withUsage(known: TokenCounts | undefined, usage?: WireUsage | null): TokenCounts | undefined {
  if (!usage) return known;
  return {
    inputTokens: usage.input_tokens ?? known?.inputTokens ?? 0,
    outputTokens: usage.output_tokens ?? known?.outputTokens ?? 0,
    cacheReadTokens: usage.cache_read_input_tokens ?? known?.cacheReadTokens ?? 0,
    cacheWriteTokens: usage.cache_creation_input_tokens ?? known?.cacheWriteTokens ?? 0,
  };
}

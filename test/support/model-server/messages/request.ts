import { z } from 'zod';
import { parseOrReject, Rejection } from '../rejection.ts';

/** A string is short for one text block. Expanding it here means that no rule sees two spellings. */
function blocksOf<Block extends z.ZodType>(block: Block) {
  const expand = (text: string) => (text === '' ? [] : [{ type: 'text', text }]);
  return z.preprocess((value) => (typeof value === 'string' ? expand(value) : value), z.array(block));
}

const identifier = z.string().regex(/^[a-zA-Z0-9_-]{1,64}$/, "String should match pattern '^[a-zA-Z0-9_-]{1,64}$'");
const jsonObject = z.record(z.string(), z.unknown(), 'Input should be a valid dictionary');
const cacheMarker = z.strictObject({ type: z.literal('ephemeral'), ttl: z.enum(['5m', '1h']).optional() });
const cacheable = { cache_control: cacheMarker.nullish() };

const text = z.strictObject({
  type: z.literal('text'),
  text: z.string(),
  citations: z.null().optional(),
  ...cacheable,
});
const image = z.strictObject({
  type: z.literal('image'),
  source: z.strictObject({
    type: z.literal('base64'),
    media_type: z.enum(['image/jpeg', 'image/png', 'image/gif', 'image/webp']),
    data: z.string(),
  }),
  ...cacheable,
});
const toolUse = z.strictObject({
  type: z.literal('tool_use'),
  id: identifier,
  name: identifier,
  input: jsonObject,
  caller: jsonObject.optional(),
  ...cacheable,
});
const toolResult = z.strictObject({
  type: z.literal('tool_result'),
  tool_use_id: identifier,
  content: blocksOf(z.discriminatedUnion('type', [text, image])).default([]),
  is_error: z.boolean().default(false),
  ...cacheable,
});
const thinking = z.strictObject({ type: z.literal('thinking'), thinking: z.string(), signature: z.string() });
const redactedThinking = z.strictObject({ type: z.literal('redacted_thinking'), data: z.string() });

const message = z.discriminatedUnion('role', [
  z.strictObject({
    role: z.literal('user'),
    content: blocksOf(z.discriminatedUnion('type', [text, image, toolResult])),
  }),
  z.strictObject({
    role: z.literal('assistant'),
    content: blocksOf(z.discriminatedUnion('type', [text, toolUse, thinking, redactedThinking])),
  }),
]);

const tool = z.strictObject({
  type: z.literal('custom').nullish(),
  name: identifier,
  description: z.string().optional(),
  input_schema: z.looseObject({ type: z.literal('object', "Input should be 'object'") }),
  input_examples: z.array(jsonObject).optional(),
  strict: z.boolean().optional(),
  eager_input_streaming: z.boolean().nullish(),
  defer_loading: z.boolean().optional(),
  ...cacheable,
});

const parallelism = { disable_parallel_tool_use: z.boolean().optional() };
const toolChoice = z.discriminatedUnion('type', [
  z.strictObject({ type: z.literal('none') }),
  z.strictObject({ type: z.literal(['auto', 'any']), ...parallelism }),
  z.strictObject({ type: z.literal('tool'), name: z.string(), ...parallelism }),
]);

const thinkingOptions = {
  display: z.enum(['summarized', 'omitted']).nullish(),
  block_binding: z.strictObject({ prefix_mismatch_behavior: z.enum(['error', 'drop_block']).nullish() }).nullish(),
};
const thinkingConfig = z.discriminatedUnion('type', [
  z.strictObject({ type: z.literal(['disabled', 'between_tools']) }),
  z.strictObject({ type: z.literal('adaptive'), ...thinkingOptions }),
  z.strictObject({ type: z.literal('enabled'), budget_tokens: z.int().min(1024), ...thinkingOptions }),
]);

// `temperature`, `top_p` and `top_k` are absent on purpose: the current API version refuses them.
const request = z.strictObject({
  model: z.string().min(1),
  max_tokens: z.int().min(1),
  messages: z.array(message).min(1, 'at least one message is required'),
  system: blocksOf(text).default([]),
  tools: z.array(tool).default([]),
  tool_choice: toolChoice.optional(),
  thinking: thinkingConfig.optional(),
  output_config: z.strictObject({ effort: z.string().nullish(), format: jsonObject.nullish() }).optional(),
  metadata: z.strictObject({ user_id: z.string().nullish() }).optional(),
  stop_sequences: z.array(z.string()).optional(),
  service_tier: z.enum(['auto', 'standard_only']).optional(),
  speed: z.enum(['standard', 'fast']).nullish(),
  inference_geo: z.string().nullish(),
  stream: z.boolean().optional(),
  ...cacheable,
});

export type MessagesRequest = z.infer<typeof request>;
export type Block = MessagesRequest['messages'][number]['content'][number];
export type ImageBlock = z.infer<typeof image>;
export type ThinkingBlock = z.infer<typeof thinking | typeof redactedThinking>;

/** A run of messages with the same role, which the service reads as one. */
export interface Turn {
  role: 'user' | 'assistant';
  /** Where the turn starts, as error messages spell it. */
  path: string;
  blocks: Block[];
}

export function parseRequest(body: unknown): MessagesRequest {
  return parseOrReject(request, body, {
    missing: (path) => new Rejection(`${path}: Field required`),
    unknown: (path) => new Rejection(`${path}: Extra inputs are not permitted`),
  });
}

export function turnsOf({ messages }: MessagesRequest): Turn[] {
  const turns: Turn[] = [];
  for (const [index, { role, content }] of messages.entries()) {
    const last = turns.at(-1);
    if (last?.role === role) last.blocks.push(...content);
    else turns.push({ role, path: `messages.${index}`, blocks: [...content] });
  }
  return turns;
}

/** Every block in prompt order, including those inside tool results. */
export function blocksIn({ system, messages }: MessagesRequest): Block[] {
  const outer = [...system, ...messages.flatMap<Block>((message) => message.content)];
  return outer.flatMap<Block>((block) => (block.type === 'tool_result' ? [...block.content, block] : [block]));
}

export function thinkingOptionsOf({ thinking }: MessagesRequest) {
  return thinking?.type === 'adaptive' || thinking?.type === 'enabled' ? thinking : undefined;
}

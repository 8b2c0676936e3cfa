import { z } from 'zod';
import { FIELD_WORDING } from '../openai/errors.ts';
import { boundedString, functionDefinition, functionName, partsOf } from '../openai/rules.ts';
import { parseOrReject } from '../rejection.ts';

// Every server that speaks this protocol adds fields of its own, so unknown ones pass.

const callId = boundedString(40);
const text = z.object({ type: z.literal('text'), text: z.string() });
const image = z.object({ type: z.literal('image_url'), image_url: z.object({ url: z.string() }) });
const thinking = z.object({ type: z.literal('thinking'), thinking: z.array(text) });
const textParts = partsOf('text', text);

const toolCall = z.object({
  id: callId,
  type: z.literal('function'),
  function: z.object({ name: functionName, arguments: z.string() }),
  extra_content: z.object({ google: z.object({ thought_signature: z.string() }) }).optional(),
});

const message = z.discriminatedUnion('role', [
  z.object({ role: z.literal(['system', 'developer']), content: textParts }),
  z.object({ role: z.literal('user'), content: partsOf('text', z.discriminatedUnion('type', [text, image])) }),
  z
    .object({
      role: z.literal('assistant'),
      content: partsOf('text', z.discriminatedUnion('type', [text, thinking])).nullish(),
      reasoning_content: z.string().optional(),
      reasoning_details: z
        .array(z.object({ text: z.string().optional(), signature: z.string().optional() }))
        .optional(),
      tool_calls: z.array(toolCall).min(1).optional(),
    })
    .refine(({ content, tool_calls }) => content ?? tool_calls, "an assistant message needs 'content' or 'tool_calls'"),
  z.object({ role: z.literal('tool'), tool_call_id: callId, content: textParts }),
]);

const request = z.object({
  model: z.string().min(1),
  messages: z.array(message).min(1),
  tools: z.array(z.object({ type: z.literal('function'), function: functionDefinition })).default([]),
  max_tokens: z.int().min(1).nullish(),
  max_completion_tokens: z.int().min(1).nullish(),
  reasoning_effort: z.string().nullish(),
  thinking: z.object({ type: z.enum(['enabled', 'disabled']) }).optional(),
  prompt_cache_key: boundedString(64).nullish(),
  stream_options: z.object({ include_usage: z.boolean().optional() }).nullish(),
});

export type ChatRequest = z.infer<typeof request>;
export type Message = z.infer<typeof message>;

export function parseRequest(body: unknown): ChatRequest {
  return parseOrReject(request, body, FIELD_WORDING);
}

import { z } from 'zod';
import { isJsonObject } from '../json.ts';
import { FIELD_WORDING } from '../openai/errors.ts';
import { boundedString, functionDefinition, functionName, partsOf } from '../openai/rules.ts';
import { parseOrReject } from '../rejection.ts';

const jsonObject = z.record(z.string(), z.unknown());
const callId = boundedString(64);
const itemFields = {
  id: boundedString(64).nullish(),
  status: z.enum(['in_progress', 'completed', 'incomplete']).nullish(),
};
const cacheable = {
  prompt_cache_breakpoint: z.strictObject({ mode: z.literal('explicit'), ttl: z.string().optional() }).nullish(),
};

const inputParts = partsOf(
  'input_text',
  z.discriminatedUnion('type', [
    z.strictObject({ type: z.literal('input_text'), text: z.string(), ...cacheable }),
    z.strictObject({
      type: z.literal('input_image'),
      image_url: z.string(),
      detail: z.string().nullish(),
      ...cacheable,
    }),
  ]),
);
const outputParts = partsOf(
  'output_text',
  z.discriminatedUnion('type', [
    z.strictObject({
      type: z.literal('output_text'),
      text: z.string(),
      annotations: z.array(jsonObject).optional(),
      logprobs: z.array(jsonObject).optional(),
    }),
    z.strictObject({ type: z.literal('refusal'), refusal: z.string() }),
  ]),
);

const messageFields = { type: z.literal('message'), ...itemFields };
const item = z.discriminatedUnion('type', [
  z.discriminatedUnion('role', [
    z.strictObject({ ...messageFields, role: z.literal(['user', 'system', 'developer']), content: inputParts }),
    z.strictObject({
      ...messageFields,
      role: z.literal('assistant'),
      content: outputParts,
      phase: z.enum(['commentary', 'final_answer']).nullish(),
    }),
  ]),
  z.strictObject({
    type: z.literal('reasoning'),
    ...itemFields,
    summary: z.array(z.strictObject({ type: z.literal('summary_text'), text: z.string() })),
    content: z.array(jsonObject).nullish(),
    encrypted_content: z.string().nullish(),
    signature: z.string().optional(),
  }),
  z.strictObject({
    type: z.literal('function_call'),
    ...itemFields,
    call_id: callId,
    name: functionName,
    arguments: z.string(),
  }),
  z.strictObject({ type: z.literal('function_call_output'), ...itemFields, call_id: callId, output: inputParts }),
]);

/** A string is short for one user message, and a message may leave out its type. */
function expandInput(input: unknown): unknown {
  if (typeof input === 'string') return [{ type: 'message', role: 'user', content: input }];
  if (!Array.isArray(input)) return input;
  return input.map((entry: unknown) => (isJsonObject(entry) ? { type: 'message', ...entry } : entry));
}

// Nothing is stored here, so `previous_response_id` and `conversation` are refused as unknown.
const request = z.strictObject({
  model: z.string().min(1),
  input: z.preprocess(expandInput, z.array(item).min(1)),
  instructions: z.string().nullish(),
  tools: z.array(functionDefinition.extend({ type: z.literal('function') })).default([]),
  tool_choice: z.union([z.enum(['none', 'auto', 'required']), jsonObject]).optional(),
  parallel_tool_calls: z.boolean().nullish(),
  max_output_tokens: z.int().min(16, 'integer below minimum value 16').nullish(),
  reasoning: z
    .looseObject({ effort: z.string().nullish(), summary: z.enum(['auto', 'concise', 'detailed']).nullish() })
    .nullish(),
  include: z.array(z.string()).nullish(),
  store: z.boolean().nullish(),
  prompt_cache_key: boundedString(64).nullish(),
  prompt_cache_options: jsonObject.optional(),
  prompt_cache_retention: z.enum(['in_memory', '24h']).nullish(),
  text: jsonObject.optional(),
  truncation: z.enum(['auto', 'disabled']).nullish(),
  temperature: z.number().nullish(),
  top_p: z.number().nullish(),
  metadata: z.record(z.string(), z.string()).nullish(),
  safety_identifier: z.string().nullish(),
  user: z.string().optional(),
  service_tier: z.string().nullish(),
  stream: z.boolean().nullish(),
  stream_options: z.strictObject({ include_obfuscation: z.boolean().optional() }).nullish(),
});

export type ResponsesRequest = z.infer<typeof request>;
export type Item = z.infer<typeof item>;
export type InputPart = z.infer<typeof inputParts>[number];

export function parseRequest(body: unknown): ResponsesRequest {
  return parseOrReject(request, body, FIELD_WORDING);
}

export function isFromModel(entry: Item): boolean {
  return entry.type === 'message' ? entry.role === 'assistant' : entry.type !== 'function_call_output';
}

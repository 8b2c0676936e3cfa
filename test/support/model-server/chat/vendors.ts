import { z } from 'zod';
import type { JsonObject } from '../json.ts';
import { errorBody } from '../openai/errors.ts';
import { Rejection } from '../rejection.ts';
import { seal, unseal } from '../seal.ts';
import type { ChatRequest } from './request.ts';

/** The hosted services whose Chat Completions differ from OpenAI's. They are told apart by the model's id. */
export type Vendor = 'gemini' | 'deepseek' | 'mistral' | 'openrouter';

const VENDORS: [RegExp, Vendor][] = [
  [/^gemini-/, 'gemini'],
  [/^deepseek-(v4|flash)/, 'deepseek'],
  [/^mistral-.*-latest/, 'mistral'],
  [/^google\/gemini-/, 'openrouter'],
];

export function vendorOf(model: unknown): Vendor | undefined {
  return VENDORS.find(([id]) => id.test(String(model)))?.[1];
}

export function vendorErrorBody(rejection: Rejection, vendor: Vendor | undefined): unknown {
  const { status, message, code = null } = rejection;
  if (vendor === 'gemini') return [{ error: { code: status, message, status: 'INVALID_ARGUMENT' } }];
  if (vendor === 'mistral') return { object: 'error', message, type: 'invalid_request_error', param: null, code };
  return errorBody(rejection);
}

export function signThought(text: string): string {
  return seal({ thought: text });
}

const signedText = (signature: unknown) =>
  z.object({ thought: z.string() }).safeParse(unseal(String(signature))).data?.thought;

function repliesOf({ messages }: ChatRequest) {
  return messages.filter((message) => message.role === 'assistant');
}

/** Each throws a `Rejection` for a request that its vendor would refuse. `body` still has the unknown fields. */
export const VENDOR_RULES: Record<Vendor, (request: ChatRequest, body: JsonObject) => void> = {
  gemini(request) {
    if (!['low', 'medium', 'high'].includes(request.reasoning_effort ?? 'low'))
      throw new Rejection(`Invalid reasoning_effort: ${request.reasoning_effort}`);
    for (const { tool_calls: [first] = [] } of repliesOf(request)) {
      const signature = first?.extra_content?.google.thought_signature;
      if (first && !signature)
        throw new Rejection('Function call is missing a thought_signature in functionCall parts.');
      if (signature && signature !== 'skip_thought_signature_validator' && signedText(signature) === undefined)
        throw new Rejection('Corrupted thought signature.');
    }
  },

  deepseek(request) {
    if (!['low', 'high', 'max'].includes(request.reasoning_effort ?? 'low'))
      throw new Rejection(`reasoning_effort: unknown variant \`${request.reasoning_effort}\``);
    const isImage = ({ type }: { type: string }) => type === 'image_url';
    if (request.model === 'deepseek-v4-pro' && request.messages.some(({ content }) => content?.some(isImage)))
      throw new Rejection('Failed to deserialize the JSON body: unknown variant `image_url`, expected `text`');
    if (
      request.thinking?.type !== 'disabled' &&
      repliesOf(request).some((reply) => reply.reasoning_content === undefined)
    )
      throw new Rejection('The `reasoning_content` in the thinking mode must be passed back to the API.');
  },

  mistral({ messages }, body) {
    const sent = [body, ...(body.messages as JsonObject[])].flatMap(Object.keys);
    const extra = ['stream_options', 'max_completion_tokens', 'reasoning_content', 'thinking'].find((field) =>
      sent.includes(field),
    );
    if (extra) throw new Rejection(`${extra}: Extra inputs are not permitted`, { status: 422 });
    for (const [at, message] of messages.entries()) {
      if (message.role === 'tool' && !/^[a-zA-Z0-9]{9}$/.test(message.tool_call_id))
        throw new Rejection(`Tool call id was ${message.tool_call_id} but must be a-z, A-Z, 0-9, with a length of 9.`);
      if (message.role === 'user' && messages[at - 1]?.role === 'tool')
        throw new Rejection("Unexpected role 'user' after role 'tool'");
    }
  },

  openrouter(request) {
    for (const { text, signature } of repliesOf(request).flatMap((reply) => reply.reasoning_details ?? []))
      if (signedText(signature) !== text) throw new Rejection('Thought signature is not valid.');
  },
};

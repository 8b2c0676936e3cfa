import * as z from 'zod';
import type { Reply } from '../../core/messages.ts';
import type { TokenCounts } from '../../core/usage.ts';
import type { Adapter } from '../model.ts';
import { chatDeltaSchema, ChatReplyBuilder } from './chat-reply.ts';
import { chatRequest } from './chat-request.ts';
import { endedEarly, StreamFailure } from './failures.ts';
import { requestOptions } from './http.ts';
import { cacheDetailsSchema, openAiClientFor, tokenCounts } from './openai-client.ts';
import { tokenCountSchema } from './wire.ts';

/** Maps finish reasons by their prefix, since Gemini appends a cause, as in `content_filter: RECITATION`. */
const STOPS: [start: string, Reply['stop']][] = [
  ['length', 'cut'],
  ['model_length', 'cut'],
  ['model_context_window_exceeded', 'cut'],
  ['content_filter', 'refused'],
  ['sensitive', 'refused'],
];
/** The finish reasons of a server that has failed. The last two are DeepSeek's and z.ai's. */
const FAILURES = ['error', 'insufficient_system_resource', 'network_error'];
const MALFORMED_CALL = /malformed_function_call/i;

const usageSchema = z.object({
  prompt_tokens: tokenCountSchema,
  completion_tokens: tokenCountSchema,
  total_tokens: tokenCountSchema,
  prompt_tokens_details: cacheDetailsSchema,
  /** DeepSeek's name for `cached_tokens`. */
  prompt_cache_hit_tokens: tokenCountSchema,
});

const chunkSchema = z.object({
  choices: z
    .array(
      z.object({
        delta: chatDeltaSchema.nullish(),
        finish_reason: z.string().nullish(),
        error: z.unknown().optional(),
      }),
    )
    .nullish(),
  usage: usageSchema.nullish(),
});

/** The adapter for OpenAI's Chat Completions protocol, which Gemini, DeepSeek, Mistral and local servers serve. */
export const chatAdapter: Adapter = async (call) => {
  const { model, provider, request, onProgress, onWords } = call;
  const body = chatRequest(model, request);
  const stream = await openAiClientFor(provider).chat.completions.create(body, requestOptions(call));
  const reply = new ChatReplyBuilder();
  let finish = '';
  let tokens: TokenCounts | undefined;

  for await (const raw of stream) {
    const { choices, usage } = chunkSchema.parse(raw);
    const [choice] = choices ?? [];
    finish = choice?.finish_reason || finish;
    if (FAILURES.includes(finish)) throw new StreamFailure(choice?.error ?? `the reply ended with "${finish}"`);
    if (usage) tokens = tokensOf(usage);
    if (!choice?.delta) continue;
    if (Object.values(choice.delta).some(Boolean)) onProgress();
    const words = reply.add(choice.delta);
    onWords('reasoning', words.reasoning);
    onWords('text', words.text);
  }
  if (!finish) throw endedEarly();
  if (MALFORMED_CALL.test(finish)) return { parts: [], stop: 'complete', reason: finish, tokens };
  const stop = reply.refusal ? 'refused' : (STOPS.find(([start]) => finish.startsWith(start))?.[1] ?? 'complete');
  return { parts: reply.parts(), stop, reason: stop === 'refused' ? reply.refusal || finish : undefined, tokens };
};

function tokensOf(usage: z.infer<typeof usageSchema>): TokenCounts {
  // Gemini counts thinking, which is billed as output, only in the total.
  const output = Math.max(usage.completion_tokens, usage.total_tokens - usage.prompt_tokens);
  const cache = usage.prompt_tokens_details ?? { cached_tokens: usage.prompt_cache_hit_tokens, cache_write_tokens: 0 };
  return tokenCounts(usage.prompt_tokens, output, cache);
}

/* The OpenAI client and token counts that the Responses and Chat Completions adapters share. */
import OpenAI, { type APIError } from 'openai';
import * as z from 'zod';
import type { TokenCounts } from '../../core/usage.ts';
import { clientCache, clientOptions } from './http.ts';
import { tokenCountSchema } from './wire.ts';

const wrappedErrorSchema = z.object({ error: z.union([z.string(), z.looseObject({})]) });

/** The SDK keeps only the `error` field of a refusal's body, and Gemini, Mistral and vLLM send bodies that have none. */
class CompatibleClient extends OpenAI {
  protected override makeStatusError(
    status: number,
    body: object,
    message: string | undefined,
    headers: Headers,
  ): APIError {
    const isWrapped = wrappedErrorSchema.safeParse(body).success;
    return super.makeStatusError(status, isWrapped ? body : { error: body }, message, headers);
  }
}

export const openAiClientFor = clientCache(
  (provider) =>
    new CompatibleClient({
      ...clientOptions(provider, 'openai'),
      baseURL: provider.baseUrl,
      adminAPIKey: null,
      ...(provider.name !== 'openai' && { organization: null, project: null }),
    }),
).get;

export const cacheDetailsSchema = z
  .object({ cached_tokens: tokenCountSchema, cache_write_tokens: tokenCountSchema })
  .nullish();

/** Converts OpenAI's counts, in which `input` includes cached tokens, to myco's, in which it does not. */
export function tokenCounts(input: number, output: number, cache: z.infer<typeof cacheDetailsSchema>): TokenCounts {
  const { cached_tokens: read = 0, cache_write_tokens: written = 0 } = cache ?? {};
  const inputTokens = Math.max(0, input - read - written);
  return { inputTokens, outputTokens: output, cacheReadTokens: read, cacheWriteTokens: written };
}

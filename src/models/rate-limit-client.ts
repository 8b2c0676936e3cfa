import { createHash } from 'node:crypto';
import * as z from 'zod';
import { errorInfoSchema } from '../core/errors.ts';
import type { Model, ModelRequest } from './model.ts';

/** In characters, about 4,000 tokens. Caching a shorter prefix saves too little to make sibling agents wait for it. */
const MIN_SHARED_PREFIX = 16_000;

/** What happened to a request that the rate limiter let through. Every kind but `started` ends the request. */
export const requestStatusSchema = z.discriminatedUnion('kind', [
  z.object({ kind: z.enum(['started', 'succeeded']) }),
  /** `mayHaveCost` is false if the request was never sent, or was rejected before the provider did any work. */
  z.object({ kind: z.literal('failed'), mayHaveCost: z.boolean() }),
  z.object({ kind: z.literal('throttled'), mayHaveCost: z.boolean(), waitMs: z.number() }),
]);
export type RequestStatus = z.infer<typeof requestStatusSchema>;

/** A request that has used up its retries, or that no retry can help. */
export const givenUpSchema = z.object({
  error: errorInfoSchema,
  /** How long the provider asks to wait. */
  resetMs: z.number(),
  /** Whether the request got as far as a server. */
  wasReached: z.boolean(),
});
export type GivenUp = z.infer<typeof givenUpSchema>;

/** An agent's handle on the rate limiter, which paces all agents' requests to a provider. */
export interface RateLimitClient {
  /** Resolves when the request may be sent, or the caller's signal aborts. A budget may lower `maxOutputTokens`. */
  enter(sharedPrefix: string | undefined): Promise<{ maxOutputTokens?: number }>;
  report(status: RequestStatus): void;
  /** Whether a request that has been given up starts its retries again, since its session waits out the fault. */
  keepsTrying(givenUp: GivenUp): Promise<boolean>;
}

/** A hash of the long prefix that an agent's first request shares with its siblings' requests, if there is one. */
export function sharedPrefixOf(model: Model, { messages, cacheKey }: ModelRequest): string | undefined {
  const [first] = messages;
  if (first?.role !== 'user' || messages.some(({ role }) => role === 'assistant')) return undefined;
  const shared = first.content.map((part) => (part.type === 'text' && part.shared ? part.text : '')).join('');
  if (shared.length < MIN_SHARED_PREFIX) return undefined;
  return createHash('sha256').update(`${model.name}\0${cacheKey}\0${shared}`).digest('hex');
}

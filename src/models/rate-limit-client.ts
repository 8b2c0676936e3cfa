import { createHash } from 'node:crypto';
import * as z from 'zod';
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

/** An agent's handle on the rate limiter, which paces all agents' requests to a provider. */
export interface RateLimitClient {
  /** Resolves when the request may be sent, or the caller's signal aborts. A budget may lower `maxOutputTokens`. */
  enter(sharedPrefix: string | undefined): Promise<{ maxOutputTokens?: number }>;
  report(status: RequestStatus): void;
}

/** A hash of the long prefix that an agent's first request shares with its siblings' requests, if there is one. */
export function sharedPrefixOf(model: Model, { messages, cacheKey }: ModelRequest): string | undefined {
  const [first] = messages;
  if (first?.role !== 'user' || messages.some(({ role }) => role === 'assistant')) return undefined;
  const shared = first.content.map((part) => (part.type === 'text' && part.shared ? part.text : '')).join('');
  if (shared.length < MIN_SHARED_PREFIX) return undefined;
  return createHash('sha256').update(`${model.name}\0${cacheKey}\0${shared}`).digest('hex');
}

import { createHash } from 'node:crypto';
import * as z from 'zod';
import type { Model, ModelRequest } from './model.ts';

/** About 4,000 tokens. Below that, what the cache saves is not worth a sibling's wait. */
const LONG_PREFIX = 16_000;

/** What becomes of a request that was admitted. All but `started` end it. */
export const requestStatusSchema = z.discriminatedUnion('kind', [
  z.object({ kind: z.enum(['started', 'succeeded']) }),
  /** One that was turned away, or never sent, is known to have cost nothing. */
  z.object({ kind: z.literal('failed'), mayHaveCost: z.boolean() }),
  z.object({ kind: z.literal('throttled'), mayHaveCost: z.boolean(), waitMs: z.number() }),
]);
export type RequestStatus = z.infer<typeof requestStatusSchema>;

/** Whoever paces the requests of all agents to a provider. */
export interface RateLimitClient {
  /** Resolves when this request may be sent, or the caller's signal aborts. A budget may limit its output. */
  enter(sharedPrefix: string | undefined): Promise<{ maxOutputTokens?: number }>;
  tell(news: RequestStatus): void;
}

/** Names the long start that an agent's first request has in common with its siblings', if it has one. */
export function sharedPrefixOf(model: Model, { messages, cacheKey }: ModelRequest): string | undefined {
  const [first] = messages;
  if (first?.role !== 'user' || messages.some(({ role }) => role === 'assistant')) return undefined;
  const shared = first.content.map((part) => (part.type === 'text' && part.shared ? part.text : '')).join('');
  return shared.length < LONG_PREFIX
    ? undefined
    : createHash('sha256').update(`${model.name}\0${cacheKey}\0${shared}`).digest('hex');
}

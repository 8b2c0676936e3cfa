import { ROOT } from '../core/address.ts';
import { fallBackTo } from '../core/errors.ts';
import { text } from '../core/messages.ts';
import { ProviderError } from './adapters/failures.ts';
import { complete } from './complete.ts';
import type { Model, ModelRequest } from './model.ts';
import { effortFor } from './effort.ts';

const TIMEOUT_SECONDS = 60;
/** The lowest output limit that every provider takes. */
const OUTPUT_TOKENS = 16;

/** Whether a provider is up: it answers, or rejects, the smallest possible request. If it is down, that costs nothing. */
export async function isProviderUp(model: Model, signal: AbortSignal): Promise<boolean> {
  const request: ModelRequest = {
    agent: ROOT,
    purpose: 'probe',
    system: 'Answer with one word.',
    tools: [],
    messages: [{ role: 'user', content: text('Ready?') }],
    effort: effortFor(model, 'none'),
    cacheKey: 'probe',
  };
  const rateLimiter = {
    enter: async () => ({ maxOutputTokens: OUTPUT_TOKENS }),
    report: () => undefined,
    keepsTrying: async () => false,
  };
  const options = {
    retries: 0,
    longestWaitMs: 0,
    idleSeconds: TIMEOUT_SECONDS,
    signal,
    rateLimiter,
    onRetry: () => undefined,
  };
  return complete(model, request, options).then(
    () => true,
    (error: unknown) => (error instanceof ProviderError ? error.code === 'RequestRejected' : fallBackTo(false)(error)),
  );
}

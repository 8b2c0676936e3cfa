/* Sends one request to a model, with retries, rate limiting and an idle timeout, and prices the reply. */
import { setTimeout as sleep } from 'node:timers/promises';
import { nanoid } from 'nanoid';
import type { Protocol } from '../config/schema.ts';
import { withController } from '../core/abort.ts';
import { isBug, type MycoError, type Warn } from '../core/errors.ts';
import { callsOf, type Message, type Reply, type ReplyPart } from '../core/messages.ts';
import { NO_USAGE, type Usage } from '../core/usage.ts';
import { ProviderError, providerError } from './adapters/failures.ts';
import { reduceRequest, withKnownLacks, withoutUnseenImages } from './reduced-requests.ts';
import { IdleWatch } from './idle-watch.ts';
import type { Adapter, AdapterCall, Completion, Model, ModelRequest } from './model.ts';
import { costOf } from './pricing.ts';
import { sharedPrefixOf, type RateLimitClient, type RequestStatus } from './rate-limit-client.ts';
import { scriptedReply } from './scripted-model.ts';

const FIRST_BACKOFF_MS = 500;
const MAX_BACKOFF_MS = 30_000;

/** Adapters load on first use, because each provider's SDK is slow to load. */
const ADAPTERS: Record<Protocol, () => Promise<Adapter>> = {
  messages: async () => (await import('./adapters/messages.ts')).messagesAdapter,
  responses: async () => (await import('./adapters/responses.ts')).responsesAdapter,
  chat: async () => (await import('./adapters/chat.ts')).chatAdapter,
};

export interface RetryPolicy {
  retries: number;
  /** The longest total wait for a provider's Retry-After. A request that would wait longer is given up. */
  longestWaitMs: number;
  /** How long a stream may be silent before the try fails. */
  idleSeconds: number;
}

export interface CompleteOptions extends RetryPolicy {
  signal: AbortSignal;
  rateLimiter: RateLimitClient;
  onRetry: (error: MycoError, waitMs: number) => void;
  onWords?: AdapterCall['onWords'];
  warn?: Warn;
}

/** Gets one whole reply. A failed try is discarded entirely, so a retry cannot duplicate text or tool calls. */
export async function complete(
  model: Model,
  request: ModelRequest,
  options: CompleteOptions,
): Promise<{ reply: Reply; usage: Usage }> {
  const { parts, stop, reason, tokens } = await withRetries(model, request, options);
  const costUsd = tokens && model.pricing ? costOf(tokens, model.pricing) : null;
  return {
    // Drop the parts of a refused reply, so that none of its tool calls is run.
    reply: {
      model: model.name,
      parts: stop === 'refused' ? [] : withValidCallIds(parts, request.messages),
      stop,
      ...(reason && { reason }),
    },
    usage: { ...NO_USAGE, ...tokens, costUsd },
  };
}

async function withRetries(model: Model, request: ModelRequest, options: CompleteOptions): Promise<Completion> {
  const { rateLimiter, signal } = options;
  const sharedPrefix = sharedPrefixOf(model, request);
  let failures = 0;
  let waitedMs = 0;
  let affordable = Infinity;
  for (;;) {
    const { maxOutputTokens = model.maxOutputTokens } = await rateLimiter.enter(sharedPrefix);
    const isSent = !signal.aborted;
    const limit = affordable < (maxOutputTokens ?? Infinity) ? affordable : maxOutputTokens;
    const asked = withKnownLacks({ ...model, maxOutputTokens: limit });
    try {
      signal.throwIfAborted();
      const completion = await tryOnce(asked, withoutUnseenImages(request, asked), options);
      rateLimiter.report({ kind: 'succeeded' });
      return completion;
    } catch (error) {
      const transient = !signal.aborted && error instanceof ProviderError && error.transient ? error : undefined;
      const mayHaveCost = isSent && !(error instanceof ProviderError && error.wasRejected);
      const reduction = !signal.aborted && error instanceof ProviderError && reduceRequest(asked, request, error);
      if (reduction) {
        rateLimiter.report({ kind: 'failed', mayHaveCost });
        affordable = reduction.maxOutputTokens ?? affordable;
        if (reduction.warning) options.warn?.(reduction.warning);
        continue;
      }
      const retryAfterMs = transient?.retryAfterMs ?? 0;
      const backoffMs = Math.min(FIRST_BACKOFF_MS * 2 ** failures, MAX_BACKOFF_MS);
      // A rate limit that says how long to wait does not use up a retry.
      if (!transient?.throttled || retryAfterMs === 0) failures++;
      const endOfTry = (waitMs: number): RequestStatus =>
        transient?.throttled ? { kind: 'throttled', mayHaveCost, waitMs } : { kind: 'failed', mayHaveCost };
      const isWaitTooLong = retryAfterMs > 0 && waitedMs + retryAfterMs > options.longestWaitMs;
      if (!transient || failures > options.retries || isWaitTooLong) {
        rateLimiter.report(endOfTry(0));
        if (signal.aborted || !(error instanceof ProviderError)) throw error;
        const givenUp = { error: error.toJSON(), resetMs: error.retryAfterMs, wasReached: error.wasReached };
        if (!(await rateLimiter.keepsTrying(givenUp))) throw error;
        [failures, waitedMs] = [0, 0];
        options.onRetry(error, 0);
        continue;
      }
      const leastMs = retryAfterMs || backoffMs / 2;
      rateLimiter.report(endOfTry(leastMs));
      const waitMs = Math.round(leastMs + (Math.random() * backoffMs) / 2);
      waitedMs += waitMs;
      options.onRetry(transient, waitMs);
      await sleep(waitMs, undefined, { signal });
    }
  }
}

async function tryOnce(model: Model, request: ModelRequest, options: CompleteOptions): Promise<Completion> {
  const { provider } = model;
  if (!provider) return scriptedReply(model.id, request, options.signal);
  const adapter = await ADAPTERS[provider.protocol]();
  const { onWords = () => undefined } = options;
  return withController(options.signal, async (controller) => {
    const { signal } = controller;
    const watch = new IdleWatch(options.idleSeconds, (error) => controller.abort(error));
    let hasStarted = false;
    const onProgress = (): void => {
      watch.noteProgress();
      if (!hasStarted) options.rateLimiter.report({ kind: 'started' });
      hasStarted = true;
    };
    let contentType = '';
    const onContentType = (type: string): void => void (contentType = type);
    const onBytes = (): void => watch.noteBytes();
    try {
      return await adapter({ model, provider, request, signal, onProgress, onBytes, onContentType, onWords });
    } catch (error) {
      if (!signal.aborted && isBug(error)) throw error;
      // Once part of a reply has streamed, the response's content type cannot be the cause of the failure, so it is left out.
      const failure = providerError(
        model,
        provider,
        signal.aborted ? signal.reason : error,
        hasStarted ? '' : contentType,
      );
      if (failure.objection !== 'tool-call') throw failure;
      // The model is at fault, not the request. It gets an empty reply in its transcript, and is told why.
      return { parts: [], stop: 'complete', reason: failure.quote, tokens: undefined };
    } finally {
      watch.clear();
    }
  });
}

/** Replaces missing, malformed or repeated call ids. Some servers send those, and providers reject them in history. */
function withValidCallIds(parts: ReplyPart[], history: readonly Message[]): ReplyPart[] {
  const earlier = history.flatMap((message) => (message.role === 'assistant' ? callsOf(message) : []));
  const used = new Set(earlier.map((call) => call.id));
  return parts.map((part) => {
    if (part.type !== 'call') return part;
    const id = /^[\w-]{1,64}$/.test(part.id) && !used.has(part.id) ? part.id : `call_${nanoid()}`;
    used.add(id);
    return { ...part, id };
  });
}

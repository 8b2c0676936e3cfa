import { setTimeout as sleep } from 'node:timers/promises';
import { nanoid } from 'nanoid';
import type { Protocol } from '../config/schema.ts';
import { withController } from '../core/abort.ts';
import { isBug, type MycoError } from '../core/errors.ts';
import { callsOf, type Message, type Reply, type ReplyPart } from '../core/messages.ts';
import { NO_USAGE, type Usage } from '../core/usage.ts';
import { ProviderError, providerError } from './adapters/failures.ts';
import type { Adapter, Completion, Exchange, Model, ModelRequest } from './model.ts';
import { costOf } from './pricing.ts';
import { scriptedReply } from './script.ts';
import { sharedPrefixOf, type RateLimitClient } from './rate-limit-client.ts';

const FIRST_BACKOFF_MS = 500;
const LONGEST_BACKOFF_MS = 30_000;
/** How long one request waits out a provider that says when to come back. Longer than that, it is as good as down. */
const LONGEST_THROTTLE_MS = 900_000;

/** Each SDK takes a while to load, so only the one in use is. */
const ADAPTERS: Record<Protocol, () => Promise<{ adapter: Adapter }>> = {
  messages: () => import('./adapters/messages.ts'),
  responses: () => import('./adapters/responses.ts'),
  chat: () => import('./adapters/chat.ts'),
};

export interface RetryPolicy {
  retries: number;
  /** How long a stream may go without progress. */
  idleSeconds: number;
}

export interface CompleteOptions extends RetryPolicy {
  signal: AbortSignal;
  traffic: RateLimitClient;
  onRetry: (error: MycoError, waitMs: number) => void;
  onWords?: Exchange['onWords'];
}

/** One whole reply. Nothing of a failed try is kept, so a retry cannot repeat text or a call. */
export async function complete(
  model: Model,
  request: ModelRequest,
  options: CompleteOptions,
): Promise<{ reply: Reply; usage: Usage }> {
  const { parts, stop, tokens } = await withRetries(model, request, options);
  const costUsd = tokens && model.pricing ? costOf(tokens, model.pricing) : null;
  return {
    // What came before a refusal is not to be acted on.
    reply: { model: model.name, parts: stop === 'refused' ? [] : withSoundIds(parts, request.messages), stop },
    usage: { ...NO_USAGE, ...tokens, costUsd },
  };
}

async function withRetries(model: Model, request: ModelRequest, options: CompleteOptions): Promise<Completion> {
  const { traffic, signal } = options;
  const sharedPrefix = sharedPrefixOf(model, request);
  let failures = 0;
  let waitedMs = 0;
  for (;;) {
    const { maxOutputTokens = model.maxOutputTokens } = await traffic.enter(sharedPrefix);
    const isSent = !signal.aborted;
    try {
      signal.throwIfAborted();
      const completion = await tryOnce({ ...model, maxOutputTokens }, request, options);
      traffic.tell({ kind: 'succeeded' });
      return completion;
    } catch (error) {
      const transient = !signal.aborted && error instanceof ProviderError && error.transient ? error : undefined;
      const mayHaveCost = isSent && !(error instanceof ProviderError && error.wasTurnedAway);
      const toldMs = transient?.retryAfterMs ?? 0;
      const backoffMs = Math.min(FIRST_BACKOFF_MS * 2 ** failures, LONGEST_BACKOFF_MS);
      // Waiting as long as a rate limit says is not a failure.
      if (!transient?.throttled || toldMs === 0) failures++;
      if (!transient || failures > options.retries || waitedMs + toldMs > LONGEST_THROTTLE_MS) {
        traffic.tell(
          transient?.throttled ? { kind: 'throttled', mayHaveCost, waitMs: 0 } : { kind: 'failed', mayHaveCost },
        );
        throw error;
      }
      const leastMs = toldMs || backoffMs / 2;
      traffic.tell(
        transient.throttled ? { kind: 'throttled', mayHaveCost, waitMs: leastMs } : { kind: 'failed', mayHaveCost },
      );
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
  const { adapter } = await ADAPTERS[provider.protocol]();
  return withController(options.signal, async (controller) => {
    const { signal } = controller;
    const stalled = (): void => controller.abort(new Error(`it sent nothing for ${options.idleSeconds} s`));
    const timer = setTimeout(stalled, options.idleSeconds * 1000);
    let hasStarted = false;
    const onProgress = (): void => {
      timer.refresh();
      if (!hasStarted) options.traffic.tell({ kind: 'started' });
      hasStarted = true;
    };
    try {
      return await adapter({
        model,
        provider,
        request,
        signal,
        onProgress,
        onWords: options.onWords ?? (() => undefined),
      });
    } catch (error) {
      if (!signal.aborted && isBug(error)) throw error;
      throw providerError(model, provider, signal.aborted ? signal.reason : error);
    } finally {
      clearTimeout(timer);
    }
  });
}

/** Some servers send no call ids, or the same ones every turn, and then no service would accept the transcript. */
function withSoundIds(parts: ReplyPart[], history: readonly Message[]): ReplyPart[] {
  const earlier = history.flatMap((message) => (message.role === 'assistant' ? callsOf(message) : []));
  const used = new Set(earlier.map((call) => call.id));
  return parts.map((part) => {
    if (part.type !== 'call') return part;
    const id = /^[\w-]{1,64}$/.test(part.id) && !used.has(part.id) ? part.id : `call_${nanoid()}`;
    used.add(id);
    return { ...part, id };
  });
}

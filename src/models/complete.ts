import { setTimeout as sleep } from 'node:timers/promises';
import { nanoid } from 'nanoid';
import type { Protocol } from '../config/schema.ts';
import { withController } from '../core/abort.ts';
import type { MycoError } from '../core/errors.ts';
import { callsOf, type Message, type Reply, type ReplyPart } from '../core/messages.ts';
import { NO_USAGE, type Usage } from '../core/usage.ts';
import { ProviderError, providerError } from './adapters/failures.ts';
import type { Adapter, Completion, Model, ModelRequest } from './model.ts';
import { costOf } from './pricing.ts';
import { scriptedReply } from './script.ts';

const FIRST_BACKOFF_MS = 500;
const LONGEST_BACKOFF_MS = 30_000;
/** A service that asks for a longer wait than this is as good as down. */
const LONGEST_RETRY_AFTER_MS = 300_000;

/** Each SDK takes a while to load, so only the one in use is. */
const ADAPTERS: Record<Protocol, () => Promise<{ adapter: Adapter }>> = {
  messages: () => import('./adapters/messages.ts'),
  responses: () => import('./adapters/responses.ts'),
  chat: () => import('./adapters/chat.ts'),
};

export interface Patience {
  retries: number;
  /** How long a stream may go without progress. */
  idleSeconds: number;
}

export interface CompleteOptions extends Patience {
  signal: AbortSignal;
  onRetry: (error: MycoError, waitMs: number) => void;
}

/** One whole reply. Nothing of a failed try is kept, so a retry cannot repeat text or a call. */
export async function complete(
  model: Model,
  request: ModelRequest,
  options: CompleteOptions,
): Promise<{ reply: Reply; usage: Usage }> {
  const { parts, stop, tokens } = await withRetries(() => tryOnce(model, request, options), options);
  const costUsd = tokens && model.pricing ? costOf(tokens, model.pricing) : null;
  return {
    // What came before a refusal is not to be acted on.
    reply: { model: model.name, parts: stop === 'refused' ? [] : withSoundIds(parts, request.messages), stop },
    usage: { ...NO_USAGE, ...tokens, costUsd },
  };
}

async function withRetries(attempt: () => Promise<Completion>, options: CompleteOptions): Promise<Completion> {
  for (let retry = 0; ; retry++) {
    try {
      return await attempt();
    } catch (error) {
      if (options.signal.aborted || !(error instanceof ProviderError) || !error.transient) throw error;
      if (retry >= options.retries || error.retryAfterMs > LONGEST_RETRY_AFTER_MS) throw error;
      const backoff = Math.min(FIRST_BACKOFF_MS * 2 ** retry, LONGEST_BACKOFF_MS);
      const waitMs = Math.round(Math.max(error.retryAfterMs, backoff / 2) + (Math.random() * backoff) / 2);
      options.onRetry(error, waitMs);
      await sleep(waitMs, undefined, { signal: options.signal });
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
    try {
      return await adapter({ model, provider, request, signal, onProgress: () => void timer.refresh() });
    } catch (error) {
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

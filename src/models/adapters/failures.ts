/* Turns provider failures into `ProviderError`s. Many have no code, so this file, and no other, reads their text. */
import * as z from 'zod';
import type { Provider } from '../../config/providers.ts';
import { ConnectionError } from '../../core/connection-error.ts';
import { startOf } from '../../core/cuts.ts';
import {
  describeIssues,
  messageOf,
  MycoError,
  rootCause,
  type ErrorCode,
  type ErrorDetails,
} from '../../core/errors.ts';
import { redactor } from '../../core/secrets.ts';
import { localServerHint } from '../local/hints.ts';
import type { Model } from '../model.ts';

const OVERFLOW =
  /context_length_exceeded|exceed_context_size|request_too_large|prompt is too long|maximum (context|prompt) length|(longer|greater) than the context length|exceeds? (the )?(available )?context (size|window|limit)/i;
/** OpenAI's 429 for a request that no wait would let through, and that only a shorter conversation can. */
const LARGER_THAN_RATE_LIMIT = /request too large .{0,200}tokens per min/i;
const NO_CREDIT =
  /insufficient_quota|billing_error|spend_limit|credit[ _]balance|specified (workspace )?API usage limits|budget_exceeded/i;
/** OpenRouter's 402 for too many requests at once, which passes by itself. */
const TOO_MUCH_IN_FLIGHT = /in_flight_budget_exhausted/;
/** A wait that is stated in the body, such as "try again in 1m34.5s". */
const TRY_AGAIN_IN = /try again in ((?:[\d.]+ ?(?:h|ms|m|s)[a-z]* ?)+)/i;
const RESETS_IN = /"resets_in_seconds":(\d+)/;
const MS_IN: Record<string, number> = { h: 3_600_000, m: 60_000, s: 1000, ms: 1 };
const RATE_LIMITED = /rate_limit|usage_limit|slow_down/i;
const INVALID = /invalid_request_error|invalid_prompt/i;
const OVERLOADED = 529;
const OVERLOADED_IN_WORDS = /overloaded/i;
const MAX_QUOTE_LENGTH = 600;

interface FailureDetails {
  overloaded?: boolean;
  wasRejected: boolean;
  wasReached: boolean;
  retryAfterMs?: number;
  /** Set if only the user can fix the cause, so that the request is not retried whatever its error code. */
  isLasting?: boolean;
}

export class ProviderError extends MycoError {
  /** Whether the same request may succeed later. */
  readonly transient: boolean;
  /** Whether the provider is rate limiting or overloaded, so that all agents should slow down. */
  readonly throttled: boolean;
  readonly retryAfterMs: number;
  /** Whether the request got an HTTP error status or reached no server. Such a request costs nothing. */
  readonly wasRejected: boolean;
  /** Whether the request got as far as a server. */
  readonly wasReached: boolean;

  constructor(code: ErrorCode, message: string, details: ErrorDetails & FailureDetails) {
    super(code, message, details);
    this.transient = !details.isLasting && (code === 'ProviderUnavailable' || code === 'RateLimited');
    this.throttled = code === 'RateLimited' || details.overloaded === true;
    this.retryAfterMs = details.retryAfterMs ?? 0;
    this.wasRejected = details.wasRejected;
    this.wasReached = details.wasReached;
  }
}

/** An error that a stream reported after its HTTP 200. The body is in `error`, as in the SDKs' own errors. */
export class StreamFailure extends Error {
  constructor(readonly error: unknown) {
    super('the stream reported a failure');
  }
}

export function endedEarly(): Error {
  return new Error('the stream ended before the reply did');
}

const sdkErrorSchema = z.object({
  status: z.number().optional(),
  headers: z.custom<Headers>((value) => typeof value === 'object' && value !== null && 'get' in value).optional(),
  error: z.unknown().optional(),
});

/** Matches Node's errors for a failure to connect: DNS, TCP or a TLS certificate. */
const connectFailureSchema = z.union([
  z.object({ syscall: z.enum(['connect', 'getaddrinfo']) }),
  z.object({ code: z.string().regex(/CERT/) }),
]);

const errorTextSchema: z.ZodType<string> = z.union([
  z.string(),
  z.object({ message: z.string() }).transform(({ message }) => message),
  z.object({ error: z.lazy(() => errorTextSchema) }).transform(({ error }) => error),
]);

export function providerError(model: Model, provider: Provider, thrown: unknown): ProviderError {
  const { status, headers, error: body } = sdkErrorSchema.safeParse(thrown).data ?? {};
  const cause = rootCause(thrown);
  const source = `${model.name} at ${new URL(provider.baseUrl).host}`;
  if (cause instanceof ConnectionError) {
    const { fix, isLasting, mayHaveArrived } = cause.advice;
    const details = {
      hint: fix && `${fix}.`,
      isLasting,
      wasRejected: !mayHaveArrived,
      wasReached: Boolean(mayHaveArrived),
    };
    return new ProviderError('ProviderUnavailable', `${source} failed: ${cause.reason}`, details);
  }
  const errorText = errorTextSchema.safeParse(body).data ?? describeCause(cause);
  const evidence = `${JSON.stringify(body ?? '')} ${errorText}`;
  const code = classify(status, evidence);
  const retryAfterMs = retryAfter(headers) || (code === 'RateLimited' ? waitStatedIn(evidence) : 0);

  const quote = startOf(redactor([provider.apiKey ?? ''])(errorText).replace(/\s+/g, ' '), MAX_QUOTE_LENGTH);
  const wait = retryAfterMs ? ` (it asks to wait ${Math.ceil(retryAfterMs / 1000)} s)` : '';
  const message = `${source} ${status ? `answered ${status}` : 'failed'}: ${quote}${wait}`;
  const keyHint = provider.keyVariable
    ? `Check the key in ${provider.keyVariable}.`
    : `Set \`api_key_env\` under [providers.${provider.name}] to the variable that holds its key.`;
  const overloaded = status === OVERLOADED || OVERLOADED_IN_WORDS.test(evidence);
  const hint =
    code === 'AuthenticationFailed' ? keyHint : overloaded ? 'Wait until the provider is less busy.' : undefined;
  const wasReached = !connectFailureSchema.safeParse(cause).success;
  const localHint = localServerHint(model, { code, wasReached, words: errorText });
  const wasRejected = status !== undefined || !wasReached;
  return new ProviderError(code, message, {
    hint: localHint ?? hint,
    overloaded,
    wasRejected,
    wasReached,
    retryAfterMs,
  });
}

function classify(status: number | undefined, evidence: string): ErrorCode {
  if (TOO_MUCH_IN_FLIGHT.test(evidence)) return 'RateLimited';
  if (LARGER_THAN_RATE_LIMIT.test(evidence)) return 'ContextWindowExceeded';
  if (status === 402 || NO_CREDIT.test(evidence)) return 'CreditExhausted';
  if (status === 429) return 'RateLimited';
  if (status === 413 || OVERFLOW.test(evidence)) return 'ContextWindowExceeded';
  if (status === 401 || status === 403) return 'AuthenticationFailed';
  if (status === 404) return 'ModelNotFound';
  if (status !== undefined)
    return status >= 500 || status === 408 || status === 409 ? 'ProviderUnavailable' : 'RequestRejected';
  if (RATE_LIMITED.test(evidence)) return 'RateLimited';
  return INVALID.test(evidence) ? 'RequestRejected' : 'ProviderUnavailable';
}

function describeCause(cause: unknown): string {
  return cause instanceof z.ZodError
    ? `it sent an event that myco cannot read: ${describeIssues(cause)}`
    : messageOf(cause);
}

function retryAfter(headers: Headers | undefined): number {
  const value = headers?.get('retry-after') ?? '';
  const ms = Number(headers?.get('retry-after-ms')) || Number(value) * 1000 || Date.parse(value) - Date.now();
  return ms > 0 ? ms : 0;
}

function waitStatedIn(evidence: string): number {
  const parts = [...(TRY_AGAIN_IN.exec(evidence)?.[1] ?? '').toLowerCase().matchAll(/([\d.]+) ?(h|ms|m|s)/g)];
  const ms = parts.reduce((sum, [, amount, unit = '']) => sum + Number(amount) * (MS_IN[unit] ?? 0), 0);
  return ms || Number(RESETS_IN.exec(evidence)?.[1] ?? 0) * 1000;
}

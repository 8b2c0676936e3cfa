/* Turns provider failures into `ProviderError`s. Only this file reads their text, by error-wordings.ts. */
import * as z from 'zod';
import type { Provider } from '../../config/providers.ts';
import { lengthOfWait } from '../../core/clock-time.ts';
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
import type { Feature, Model } from '../model.ts';
import {
  CAN_AFFORD,
  FIELD_WORDINGS,
  LIMIT_WORDINGS,
  NO_CLOUD_CREDENTIALS,
  REFUSAL_WORDINGS,
  RESETS_IN,
  STATUS_IN_WORDS,
  TRY_AGAIN_IN,
  UNPARSED_CALL,
  type Meaning,
  type Objection,
} from './error-wordings.ts';
import { connectionHint, hintOfMeaning, wrongAnswerHint } from './provider-hints.ts';

const MS_IN: Record<string, number> = { h: 3_600_000, m: 60_000, s: 1000, ms: 1 };
const OVERLOADED = 529;
const OVERLOADED_IN_WORDS = /overloaded/i;
const MAX_QUOTE_LENGTH = 600;
/** Some servers go on to quote the whole request, whose words say nothing of the fault. */
const MAX_EVIDENCE_LENGTH = 2000;

const CODE_OF_STATUS: Record<number, ErrorCode> = {
  401: 'AuthenticationFailed',
  402: 'CreditExhausted',
  403: 'AuthenticationFailed',
  404: 'ModelNotFound',
  408: 'ProviderUnavailable',
  409: 'ProviderUnavailable',
  413: 'ContextWindowExceeded',
  429: 'RateLimited',
};

interface FailureDetails extends Pick<Meaning, 'lacks' | 'objection'> {
  quote?: string;
  affordableTokens?: number;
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
  /** The provider's own words. */
  readonly quote: string;
  readonly lacks: Feature | undefined;
  readonly objection: Objection | undefined;
  /** The output limit that the user's balance would cover, if the provider says. */
  readonly affordableTokens: number | undefined;

  constructor(code: ErrorCode, message: string, details: ErrorDetails & FailureDetails) {
    super(code, message, details);
    this.transient = !details.isLasting && (code === 'ProviderUnavailable' || code === 'RateLimited');
    this.throttled = code === 'RateLimited' || details.overloaded === true;
    this.retryAfterMs = details.retryAfterMs ?? 0;
    this.wasRejected = details.wasRejected;
    this.wasReached = details.wasReached;
    this.quote = details.quote ?? '';
    this.lacks = details.lacks;
    this.objection = details.objection;
    this.affordableTokens = details.affordableTokens;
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

const errorTextSchema: z.ZodType<string> = z.lazy(() =>
  z.union([
    z.string(),
    // OpenRouter's own message is only "Provider returned error".
    z.object({ metadata: z.object({ raw: z.string() }) }).transform(({ metadata }) => metadata.raw),
    z.object({ message: errorTextSchema }).transform(({ message }) => message),
    z.object({ error: errorTextSchema }).transform(({ error }) => error),
    // Gemini wraps its error in a list. Mistral and vLLM list the fields that fail validation.
    z.array(errorTextSchema).transform((errors) => errors.join('; ')),
    z.object({ detail: errorTextSchema }).transform(({ detail }) => detail),
    z.object({ loc: z.array(z.unknown()), msg: z.string() }).transform(({ loc, msg }) => `${loc.join('.')}: ${msg}`),
  ]),
);

/** OpenRouter and llama.cpp give the status of an error inside a stream as its code. */
const statusAsCodeSchema = z.object({ code: z.int().min(400).max(599) });

export function providerError(model: Model, provider: Provider, thrown: unknown, contentType = ''): ProviderError {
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
  const evidence = [JSON.stringify(body ?? ''), errorText].map((text) => startOf(text, MAX_EVIDENCE_LENGTH)).join(' ');
  const isSignedOut = NO_CLOUD_CREDENTIALS.test(messageOf(thrown));
  const meaning = meaningOf(isSignedOut ? 401 : (status ?? statusInStream(body, evidence)), evidence);
  const { code } = meaning;
  const retryAfterMs = retryAfter(headers) || (code === 'RateLimited' ? waitStatedIn(evidence) : 0);

  const quote = startOf(redactor(secretsOf(provider))(errorText).replace(/\s+/g, ' '), MAX_QUOTE_LENGTH);
  const wait = retryAfterMs ? ` (it asks to wait ${lengthOfWait(retryAfterMs)})` : '';
  const message = `${source} ${status ? `answered ${status}` : 'failed'}: ${quote}${wait}`;
  const overloaded = status === OVERLOADED || OVERLOADED_IN_WORDS.test(evidence);
  const wasReached = !connectFailureSchema.safeParse(cause).success;
  const wasRejected = status !== undefined || !wasReached || isSignedOut;
  const affordableTokens = Number(CAN_AFFORD.exec(evidence)?.[1]?.replaceAll(',', '')) || undefined;
  const hint =
    localServerHint(model, { code, wasReached, words: errorText }) ??
    hintOfMeaning(meaning, model, provider, status) ??
    (overloaded ? 'Wait until the provider is less busy.' : undefined) ??
    (wasReached ? wrongAnswerHint(provider, status, contentType) : connectionHint(provider, cause));
  const details = { overloaded, wasRejected, wasReached, retryAfterMs, quote, affordableTokens };
  return new ProviderError(code, message, { ...meaning, ...details, hint });
}

/** Every secret that a server might echo in an error. AWS quotes a request's session token when it finds the signature wrong. */
function secretsOf({ secrets, headers, cloud }: Provider): string[] {
  const cloudKeys = cloud?.name === 'bedrock' ? Object.values(cloud.keys ?? {}) : [];
  return [...secrets, ...Object.values(headers), ...cloudKeys.filter(Boolean)];
}

function meaningOf(status: number, evidence: string): Meaning {
  const isSaid = ({ says }: { says: RegExp[] }): boolean => says.some((words) => words.test(evidence));
  const code = CODE_OF_STATUS[status] ?? (status >= 500 ? 'ProviderUnavailable' : 'RequestRejected');
  const isLimit = code === 'CreditExhausted' || code === 'RateLimited';
  return (
    [UNPARSED_CALL, ...LIMIT_WORDINGS].find(isSaid) ??
    (isLimit ? undefined : REFUSAL_WORDINGS.find(isSaid)) ??
    (code === 'RequestRejected' ? FIELD_WORDINGS.find(isSaid) : undefined) ?? { code }
  );
}

/** Guesses an HTTP status for an error that came inside a stream, and so has none. */
function statusInStream(body: unknown, evidence: string): number {
  const inWords = STATUS_IN_WORDS.find(([words]) => words.test(evidence))?.[1];
  return statusAsCodeSchema.safeParse(body).data?.code ?? inWords ?? 500;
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

/* Tells the failures of an external agent apart: a spent allowance, a provider that is down, a mistake in its set-up, or a crash. */
import { RequestError, type UsageUpdate } from '@agentclientprotocol/sdk/unstable';
import * as z from 'zod';
import { NO_RENEWAL_URL } from '../../config/agent-profiles.ts';
import { failure, MycoError, type ErrorCode } from '../../core/errors.ts';
import { clipped } from '../../core/messages.ts';
import type { ChannelEnd } from '../../hosts/protocol.ts';
import type { AgentFault } from '../../limits/external-agent-limits.ts';
import type { AcpContext } from './context.ts';
import { resetInProse } from './reset-time.ts';
import { Silence } from './silence-watch.ts';

const LONGEST_QUOTE = 500;
/** As a shell gives it, the exit code of a process that a signal has ended is above this. */
const SIGNALLED = 128;

/** How agents word a spent allowance. These are narrow, since they are also tried on a short answer that may be real. */
const LIMIT_WORDING =
  /hit your [\w -]{0,30}limit|usage limit (has been |was )?(reached|exceeded)|quota (exceeded|exhausted)|exceeded your [\w ]{0,20}quota|rate_limit_error|^Retrying \(attempt/im;

/** Each kind of fault, by the error's code, by the names that Claude Code and Codex give it, and by its words. The first match wins. */
const KINDS: { code: ErrorCode; pattern: RegExp }[] = [
  { code: 'ContextWindowExceeded', pattern: /prompt is too long|ran out of room|context_?window_?exceeded/i },
  { code: 'CreditExhausted', pattern: /billing_error|insufficient_quota|credit balance/i },
  { code: 'RateLimited', pattern: new RegExp(`${LIMIT_WORDING.source}|rate.?limit|usageLimitExceeded|\\b429\\b`, 'i') },
  { code: 'AuthenticationFailed', pattern: /^-32000 |authentication|unauthorized|not logged in|\b401\b/i },
  { code: 'ModelNotFound', pattern: /model_not_found/ },
  {
    code: 'ProviderUnavailable',
    pattern:
      /overloaded|server_?error|ConnectionFailed|StreamDisconnected|TooManyFailedAttempts|connection (error|refused)|unable to connect|stream disconnected|high demand|at capacity|fetch failed|\b5\d\d\b/i,
  },
];

const limitSchema = z.object({
  '_claude/rateLimit': z.object({ status: z.literal('rejected'), resetsAt: z.number() }),
});
const detailSchema = z.object({ message: z.string().optional(), details: z.string().optional() });

/** What a turn has shown, before it failed. */
export interface TurnSigns {
  wasPrompted?: boolean;
  hasWorked: boolean;
  /** When the agent's allowance is renewed, in milliseconds since the epoch. */
  resetAt?: number;
  ignoresCancel?: boolean;
}

/** A failure with an outside cause, such as a usage limit, an outage or bad settings. It is waited out or shown to the user. */
export class CannotWork extends MycoError {
  constructor(readonly fault: AgentFault) {
    super(fault.error.code, fault.error.message, fault.error);
  }
}

export class AgentExit extends MycoError {
  /** Set if the process exited by itself, not by a signal, before its first prompt. */
  readonly failedToStart: boolean;

  constructor({ exitCode, stderr }: ChannelEnd, wasPrompted: boolean) {
    const lastLines = stderr.trim().split('\n').slice(-5).join('\n');
    super('AgentCrashed', `Its process ended with code ${exitCode}.${lastLines && ` It printed: ${lastLines}`}`);
    this.failedToStart = !wasPrompted && exitCode <= SIGNALLED;
  }
}

export function resetTimeIn({ _meta }: UsageUpdate): number | undefined {
  const limit = limitSchema.safeParse(_meta).data;
  return limit && limit['_claude/rateLimit'].resetsAt * 1000;
}

/** The `CannotWork` that a turn's error amounts to. Any other error is a crash, after which the agent is restarted. */
export function toFault(error: unknown, signs: TurnSigns, context: AcpContext): unknown {
  const { title } = context.profile;
  if (error instanceof CannotWork) return error;
  if (error instanceof RequestError) return faultOfRefusal(error, signs, context);
  if (!(error instanceof MycoError)) return error;
  const message = error.message.startsWith(title) ? error.message : `${title}: ${error.message}`;
  if (error.code === 'ConfigInvalid' || error.code === 'ModelNotFound')
    return new CannotWork({ error: { ...error.toJSON(), message } });

  // A hang or a failure to start counts as a crash at first, and as `CannotWork` only if a restart has not cured it.
  if (!context.isRestarted || signs.hasWorked) return error;
  const hint = `Check that ${title} works when you run it yourself.`;
  if (error instanceof Silence)
    return new CannotWork({ error: failure('ProviderUnavailable', message, { hint }), triedMs: error.ms });
  if (error instanceof AgentExit && error.failedToStart)
    return new CannotWork({ error: failure('ConfigInvalid', message, { hint }) });
  return error;
}

/**
 * The fault behind a turn that ended normally, if any: some agents end a turn that way when their provider refuses them.
 * `words` is what the agent said after its last tool call.
 */
export function faultOfEndedTurn(words: string, signs: TurnSigns, context: AcpContext): CannotWork | undefined {
  // A summary of real work may mention limits too, so after real work only text that begins with the limit message counts.
  const beginsWithLimit = words.replace(/^(you've|you have|you|error:) /i, '').search(LIMIT_WORDING) === 0;
  if (signs.hasWorked) return beginsWithLimit ? faultOf('RateLimited', words, signs, context) : undefined;
  if (words === '')
    return faultOf('ProviderUnavailable', 'It ended its turn with no word and no call.', signs, context);
  const isLimit = signs.resetAt !== undefined || (words.length <= LONGEST_QUOTE && LIMIT_WORDING.test(words));
  return isLimit ? faultOf('RateLimited', words, signs, context) : undefined;
}

function faultOfRefusal(error: RequestError, signs: TurnSigns, context: AcpContext): MycoError {
  const { message, details = message } = detailSchema.safeParse(error.data).data ?? {};
  const words = details ?? error.message.replace(/^Internal error: /, '');
  if (words.includes(NO_RENEWAL_URL))
    return faultOf(
      'AuthenticationFailed',
      'Its sign-in was refused, and it cannot renew it under myco.',
      signs,
      context,
    );
  const evidence = `${error.code} ${error.message} ${JSON.stringify(error.data ?? '')}`;
  const code = KINDS.find(({ pattern }) => pattern.test(evidence))?.code;
  if (code) return faultOf(code, words, signs, context);
  // An error that comes before any prompt, and even after a restart, is blamed on the agent's settings and not on the task.
  if (context.isRestarted && !signs.wasPrompted) return faultOf('ConfigInvalid', words, signs, context);
  return new MycoError('AgentCrashed', `${context.profile.title}: ${clipped(words, LONGEST_QUOTE)}`);
}

function faultOf(code: ErrorCode, words: string, { resetAt }: TurnSigns, { profile, spec }: AcpContext): CannotWork {
  const { title, program } = profile;
  const { host } = spec.workFolder;
  const otherwise = 'or go on with another `--agent` or `--model`.';
  const hints: Partial<Record<ErrorCode, string>> = {
    RateLimited: `Wait until its allowance is renewed, ${otherwise}`,
    CreditExhausted: `Add credit to the account that it uses, ${otherwise}`,
    AuthenticationFailed: `Sign in to ${title}${host ? ` on ${host}` : ''}${program ? `, by running \`${program}\`` : ''}. myco does not do that for you.`,
    ContextWindowExceeded: 'Split the work into smaller tasks, or choose a model with a larger window.',
    ProviderUnavailable: `Check the network and its provider, and that ${title} works when you run it yourself.`,
  };
  const hint = hints[code] ?? `Check that ${title} works when you run it yourself.`;
  // A time of day is in the zone of the agent's host, which is known only for this machine.
  const renewedAt = resetAt ?? resetInProse(words, new Date(), host === undefined);
  return new CannotWork({
    error: failure(code, `${title}: ${clipped(words, LONGEST_QUOTE)}`, { hint }),
    resetMs: code === 'RateLimited' && renewedAt ? Math.max(0, renewedAt - Date.now()) : undefined,
  });
}

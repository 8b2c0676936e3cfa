/* The `think` step of the agent machine: one turn of the model. */
import { MYCO } from '../core/address.ts';
import { failure, MycoError, type ErrorInfo } from '../core/errors.ts';
import {
  callsOf,
  clipped,
  text,
  textOf,
  type Message,
  type Omission,
  type Reply,
  type ToolCall,
} from '../core/messages.ts';
import { endedBy } from '../core/outcome.ts';
import { NO_USAGE } from '../core/usage.ts';
import { withServerFix } from '../models/local/window.ts';
import { ProviderError } from '../models/adapters/failures.ts';
import { truncationWarning } from '../models/truncation.ts';
import { approvalRequests } from './act.ts';
import { breakLoop } from './break-loop.ts';
import { requestReply, nextRequest } from './model-request.ts';
import { compact, isNearlyFull, isOverflow } from './compact.ts';
import { describeOmissions, nextOmission, omissionsAfterRefusals, withOmissions } from './omissions.ts';
import type { ThinkResult } from './machine.ts';
import type { AgentContext } from './context.ts';

/** How often the transcript is compacted for one request that the provider finds too long. */
const MOST_COMPACTIONS = 2;
const LONGEST_REASON = 600;

interface BadReply {
  /** What the model is told. */
  nudge: string;
  /** The error that the agent fails with after too many bad replies in a row. */
  error: ErrorInfo;
}

const BAD_REPLIES = {
  refused: {
    nudge: 'Your reply was refused, and discarded. Carry on another way, or say plainly why you cannot.',
    error: failure('ModelRefused', 'The model kept refusing to answer.'),
  },
  cut: {
    nudge: 'Your reply was cut off at the output limit. Go on from where it stopped, in smaller pieces.',
    error: failure('ReplyIncomplete', 'The replies of the model kept being cut off at the output limit.'),
  },
  empty: {
    nudge: 'Your reply was empty. Carry on with the work, or say how it ended.',
    error: failure('ReplyIncomplete', 'The model kept sending empty replies.', { hint: 'Choose another `--model`.' }),
  },
  malformed: {
    nudge: 'Your tool call could not be read, so your reply was discarded. Send it again, with valid JSON arguments.',
    error: failure('ReplyIncomplete', 'The model kept writing tool calls that its server could not read.', {
      hint: 'Choose another `--model`.',
    }),
  },
} satisfies Record<string, BadReply>;

const NOT_RUN = 'Not run: your reply was cut off, so this call may be incomplete. Send it again, smaller.';

/** Asks the model, records the reply, and says what it amounts to. */
export async function think(context: AgentContext, signal: AbortSignal): Promise<ThinkResult> {
  // A crash can come between a bad reply and its nudge, and providers refuse a conversation that ends with a reply.
  const last = context.transcript.messages.at(-1);
  const awaitsNudge = last?.role === 'assistant' && badReplyOf(last);
  if (awaitsNudge) return recordNudge(context, awaitsNudge);
  const outcome = await breakLoop(context);
  if (outcome) return { outcome };

  let reply;
  try {
    reply = await replyWithinWindow(context, signal);
  } catch (error) {
    if (signal.aborted) return await recordInterruptedReply(context);
    if (!(error instanceof MycoError) || error.code === 'RolloutUnwritable') throw error;
    const cause = withServerFix(context.spec.model, error.toJSON());
    await context.port.giveUpRequest(cause, signal);
    return signal.aborted ? {} : { outcome: endedBy(cause) };
  } finally {
    context.draft = undefined;
  }
  return interpret(context, reply);
}

/** Keeps the text that had arrived, since whoever interrupted may refer to it. Unfinished reasoning cannot be sent back. */
async function recordInterruptedReply(context: AgentContext): Promise<ThinkResult> {
  const { draft, spec } = context;
  if (!draft?.text.trim() || draft.isCompacting) return {};
  const parts = [{ type: 'text' as const, text: draft.text.trimEnd().toWellFormed() }];
  const reply: Reply = { model: spec.model.name, parts, stop: 'interrupted' };
  await context.record({ type: 'reply', agent: spec.address, ...reply, usage: NO_USAGE }).catch((error: unknown) => {
    // A session that is stopping takes no more records, and asks for the reply again when it is resumed.
    if (!(error instanceof MycoError && error.code === 'Cancelled')) throw error;
  });
  return {};
}

/** Compacts first if that is due, and again, a limited number of times, if the provider finds the request too long or malformed. */
async function replyWithinWindow(context: AgentContext, signal: AbortSignal): Promise<Reply> {
  const wanted = context.compactionWanted;
  context.compactionWanted = undefined;
  if (wanted) await compact(context, 'asked', signal, wanted.focus);
  else if (await isNearlyFull(context)) await compact(context, 'threshold', signal);

  for (let compactions = 0; ; compactions++) {
    try {
      return await replyDespiteRefusals(context, signal);
    } catch (error) {
      const { messages, compaction } = context.transcript;
      // A summary is plain text, so it has none of the calls and results whose form the provider objects to.
      const isHistoryRefused = error instanceof ProviderError && error.objection === 'history';
      if (isHistoryRefused && messages.some(({ role }) => role === 'assistant')) {
        await compact(context, 'refused', signal);
        continue;
      }
      // A first message that is too long has no history to compact.
      if (!isOverflow(error) || (messages.length === 1 && !compaction)) throw error;
      if (compactions >= MOST_COMPACTIONS) {
        const message = `The conversation still does not fit after ${compactions} compactions. ${error.message}`;
        const hint = 'Check the `context_window` of the model, or choose one with a larger one.';
        throw new MycoError(error.code, message, { hint });
      }
      await compact(context, 'overflow', signal);
    }
  }
}

/** Retries with more and more left out of the request, until the provider replies. Omissions last only if the request succeeds. */
async function replyDespiteRefusals(context: AgentContext, signal: AbortSignal): Promise<Reply> {
  const { messages } = context.transcript;
  const leftOut = omissionsAfterRefusals(messages);
  for (;;) {
    try {
      return await recordedReply(context, leftOut, signal);
    } catch (error) {
      const omission = nextOmission(withOmissions(messages, leftOut), error);
      if (!omission) throw error;
      leftOut.push(omission);
    }
  }
}

async function recordedReply(context: AgentContext, leftOut: Omission[], signal: AbortSignal): Promise<Reply> {
  const { address: agent, model } = context.spec;
  const { counted, messages } = context.transcript;
  const request = { ...nextRequest(context), messages: withOmissions(messages, leftOut) };
  const countedByThisModel = counted?.model === model.name ? counted : undefined;
  const { reply, usage } = await requestReply(context, request, countedByThisModel, signal);
  const warning = truncationWarning(model, request, usage, countedByThisModel);
  if (warning) await context.port.warn(warning);
  const hasHelped = leftOut.length > 0 && reply.stop !== 'refused';
  if (hasHelped)
    await context.port.warn(
      `${model.name} refused a request of ${agent}, which goes on without ${describeOmissions(leftOut)}.`,
    );
  await context.record({ type: 'reply', agent, ...reply, usage, ...(hasHelped && { leftOut }) });
  return reply;
}

async function interpret(context: AgentContext, reply: Reply): Promise<ThinkResult> {
  const calls = callsOf(reply);
  const badReply = badReplyOf(reply);
  if (badReply) {
    await Promise.all(calls.map((call) => context.refuse(call, NOT_RUN)));
    return recordNudge(context, badReply);
  }
  if (calls.length > 0) return withApprovalNeed(context, calls);
  return reply.stop === 'paused' ? {} : finalAnswer(context.transcript.messages);
}

function badReplyOf(reply: Reply): BadReply | undefined {
  const { stop, reason } = reply;
  if (stop === 'cut' || stop === 'refused') return withReason(BAD_REPLIES[stop], reason);
  const isEmpty = stop === 'complete' && callsOf(reply).length === 0 && !textOf(reply.parts).trim();
  return isEmpty ? withReason(BAD_REPLIES[reason ? 'malformed' : 'empty'], reason) : undefined;
}

function withReason({ nudge, error }: BadReply, reason: string | undefined): BadReply {
  const said = reason ? ` The provider said: ${clipped(reason, LONGEST_REASON)}` : '';
  return { nudge: nudge + said, error: { ...error, message: error.message + said } };
}

async function recordNudge(context: AgentContext, { nudge, error }: BadReply): Promise<ThinkResult> {
  const sources = [{ from: MYCO, kind: 'notice' as const }];
  await context.record({ type: 'prompt', agent: context.spec.address, content: text(nudge), mail: [], sources });
  return { badReply: error };
}

/** Finds what the agent's last reply before a crash still asks for, so that the reply is not requested again. */
export function recoverStep(context: AgentContext): ThinkResult {
  const { messages, outcome } = context.transcript;
  const last = messages.findLast((message) => message.role !== 'tool');
  const hasReplied = context.spec.history.slice(context.spec.resumesFrom).some(({ type }) => type === 'reply');
  if (!hasReplied || last?.role !== 'assistant' || last.stop === 'cut' || last.stop === 'refused') return {};
  if (callsOf(last).length > 0) return { ...withApprovalNeed(context, context.transcript.unanswered()), outcome };
  return last.stop === 'complete' && textOf(last.parts).trim() ? finalAnswer(messages) : {};
}

function withApprovalNeed(context: AgentContext, calls: ToolCall[]): ThinkResult {
  return { calls, needsApproval: approvalRequests(context, calls).length > 0 };
}

/** Ends the assignment with the last reply, joined to any earlier pieces of it that the output limit cut off. */
function finalAnswer(messages: readonly Message[]): ThinkResult {
  const replies = messages.filter((message) => message.role === 'assistant');
  const isPiece = (reply: Reply): boolean => reply.stop === 'cut' && callsOf(reply).length === 0;
  const first = replies.slice(0, -1).findLastIndex((reply) => !isPiece(reply)) + 1;
  const pieces = replies.slice(first).map((reply) => textOf(reply.parts));
  return { outcome: { status: 'done', summary: pieces.join('').trim(), reported: false } };
}

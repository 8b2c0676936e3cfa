/* The `think` step of the agent machine: one turn of the model. */
import { MYCO } from '../core/address.ts';
import { failure, MycoError, type ErrorInfo } from '../core/errors.ts';
import { callsOf, text, textOf, type Message, type Reply } from '../core/messages.ts';
import { endedBy } from '../core/outcome.ts';
import { truncationWarning } from '../models/truncation.ts';
import { approvalRequests } from './act.ts';
import { requestReply, nextRequest } from './model-request.ts';
import { compact, isNearlyFull, isOverflow } from './compact.ts';
import type { ThinkResult } from './machine.ts';
import type { AgentContext } from './context.ts';

/** How often the transcript is compacted for one request that the provider finds too long. */
const MOST_COMPACTIONS = 2;

interface BadReply {
  /** What the model is told. */
  nudge: string;
  /** What the user is told if such replies keep coming. */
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
} satisfies Record<string, BadReply>;

const NOT_RUN = 'Not run: your reply was cut off, so this call may be incomplete. Send it again, smaller.';

/** Asks the model, records the reply, and says what it amounts to. */
export async function think(self: AgentContext, signal: AbortSignal): Promise<ThinkResult> {
  // A crash can come between a bad reply and its nudge, and providers refuse a conversation that ends with a reply.
  const last = self.transcript.messages.at(-1);
  const awaitsNudge = last?.role === 'assistant' && badReplyOf(last);
  if (awaitsNudge) return recordNudge(self, awaitsNudge);

  let reply;
  try {
    reply = await replyWithinWindow(self, signal);
  } catch (error) {
    if (signal.aborted) return {};
    if (!(error instanceof MycoError) || error.code === 'RolloutUnwritable') throw error;
    await self.port.giveUpRequest(error.toJSON(), signal);
    return signal.aborted ? {} : { outcome: endedBy(error.toJSON()) };
  } finally {
    self.draft = undefined;
  }
  return interpret(self, reply);
}

/** Compacts first if that is due, and again, a limited number of times, if the provider finds the request too long. */
async function replyWithinWindow(self: AgentContext, signal: AbortSignal): Promise<Reply> {
  const wanted = self.compactionWanted;
  self.compactionWanted = undefined;
  if (wanted) await compact(self, 'asked', signal, wanted.focus);
  else if (await isNearlyFull(self)) await compact(self, 'threshold', signal);

  for (let compactions = 0; ; compactions++) {
    try {
      return await recordedReply(self, signal);
    } catch (error) {
      const { messages, compaction } = self.transcript;
      const isImage = ({ type }: { type: string }): boolean => type === 'image';
      const hasImage = messages.some((message) => message.role !== 'assistant' && message.content.some(isImage));
      if (hasImage && error instanceof MycoError && error.code === 'RequestRejected')
        throw new MycoError(error.code, error.message, {
          hint: `${error.hint} If it takes no images, \`/compact\` in a chat takes them out.`,
        });
      // A first message that is too long has no history to compact.
      if (!isOverflow(error) || (messages.length === 1 && !compaction)) throw error;
      if (compactions === MOST_COMPACTIONS) {
        const message = `The conversation still does not fit after ${compactions} compactions. ${error.message}`;
        throw new MycoError(error.code, message, {
          hint: 'Check the `context_window` of the model, or choose one with a larger one.',
        });
      }
      await compact(self, 'overflow', signal);
    }
  }
}

async function recordedReply(self: AgentContext, signal: AbortSignal): Promise<Reply> {
  const { address: agent, model } = self.spec;
  const { counted } = self.transcript;
  const request = nextRequest(self);
  const { reply, usage } = await requestReply(
    self,
    request,
    counted?.model === model.name ? counted : undefined,
    signal,
  );
  const warning = truncationWarning(model, request, usage);
  if (warning) await self.port.warn(warning);
  await self.record({ type: 'reply', agent, ...reply, usage });
  return reply;
}

async function interpret(self: AgentContext, reply: Reply): Promise<ThinkResult> {
  const calls = callsOf(reply);
  const badReply = badReplyOf(reply);
  if (badReply) {
    await Promise.all(calls.map((call) => self.refuse(call, NOT_RUN)));
    return recordNudge(self, badReply);
  }
  if (calls.length > 0) return { calls, needsApproval: approvalRequests(self, calls).length > 0 };
  if (reply.stop === 'paused') return {};
  return { outcome: { status: 'done', summary: wholeAnswer(self.transcript.messages), reported: false } };
}

function badReplyOf(reply: Reply): BadReply | undefined {
  if (reply.stop === 'cut' || reply.stop === 'refused') return BAD_REPLIES[reply.stop];
  return reply.stop === 'complete' && callsOf(reply).length === 0 && !textOf(reply.parts).trim()
    ? BAD_REPLIES.empty
    : undefined;
}

async function recordNudge(self: AgentContext, { nudge, error }: BadReply): Promise<ThinkResult> {
  await self.record({
    type: 'prompt',
    agent: self.spec.address,
    content: text(nudge),
    mail: [],
    sources: [{ from: MYCO, kind: 'notice' }],
  });
  return { badReply: error };
}

/** The last reply, after any pieces of it that the output limit cut off. */
export function wholeAnswer(messages: readonly Message[]): string {
  const replies = messages.filter((message) => message.role === 'assistant');
  const isPiece = (reply: Reply): boolean => reply.stop === 'cut' && callsOf(reply).length === 0;
  const first = replies.slice(0, -1).findLastIndex((reply) => !isPiece(reply)) + 1;
  return replies
    .slice(first)
    .map((reply) => textOf(reply.parts))
    .join('')
    .trim();
}

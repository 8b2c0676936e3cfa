import { failure, MycoError, type ErrorInfo } from '../core/errors.ts';
import { callsOf, text, textOf, type Message, type Reply } from '../core/messages.ts';
import { endedBy } from '../core/outcome.ts';
import { complete } from '../models/complete.ts';
import type { Traffic } from '../models/traffic.ts';
import { truncationWarning } from '../models/truncation.ts';
import { mostInputTokens } from '../models/worst-case.ts';
import { approvalRequests } from './act.ts';
import type { Thought } from './machine.ts';
import type { Self } from './self.ts';

interface Stumble {
  /** What the model is told. */
  nudge: string;
  /** What the user is told if it keeps happening. */
  error: ErrorInfo;
}

const STUMBLES = {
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
} satisfies Record<string, Stumble>;

const NOT_RUN = 'Not run: your reply was cut off, so this call may be incomplete. Send it again, smaller.';

/** Asks the model, records the reply, and says what it amounts to. */
export async function think(self: Self, signal: AbortSignal): Promise<Thought> {
  const { address: agent, model, effort, purpose, prefix, patience } = self.spec;
  const { messages, counted } = self.transcript;
  // A crash can come between a reply that was no use and the nudge, without which no provider would go on.
  const last = messages.at(-1);
  const unmentioned = last?.role === 'assistant' && stumbleOf(last);
  if (unmentioned) return stumble(self, unmentioned);

  const { system, tools, id: cacheKey } = prefix;
  const request = { agent, purpose, system, tools, messages, effort, cacheKey };
  const inputTokens = mostInputTokens(request, counted?.model === model.name ? counted : undefined);
  const onRetry = (error: MycoError, waitMs: number): void =>
    self.note({ type: 'agent.retry', agent, error: error.toJSON(), waitMs });

  const traffic: Traffic = {
    enter: (sharedPrefix) => self.port.admitRequest({ sharedPrefix, inputTokens }, signal),
    tell: (news) => void self.port.tellOfRequest(news).catch(() => undefined),
  };

  let answer;
  try {
    answer = await complete(model, request, { ...patience, signal, traffic, onRetry });
  } catch (error) {
    if (signal.aborted) return {};
    if (!(error instanceof MycoError)) throw error;
    await self.port.giveUpRequest(error.toJSON(), signal);
    return signal.aborted ? {} : { outcome: endedBy(error.toJSON()) };
  }
  const warning = truncationWarning(model, request, answer.usage);
  if (warning) await self.port.warn(warning);
  await self.record({ type: 'reply', agent, ...answer.reply, usage: answer.usage });
  return judge(self, answer.reply);
}

async function judge(self: Self, reply: Reply): Promise<Thought> {
  const calls = callsOf(reply);
  const misstep = stumbleOf(reply);
  if (misstep) {
    await Promise.all(calls.map((call) => self.refuse(call, NOT_RUN)));
    return stumble(self, misstep);
  }
  if (calls.length > 0) return { calls, needsApproval: approvalRequests(self, calls).length > 0 };
  if (reply.stop === 'paused') return {};
  return { outcome: { status: 'done', summary: wholeAnswer(self.transcript.messages), reported: false } };
}

function stumbleOf(reply: Reply): Stumble | undefined {
  if (reply.stop === 'cut' || reply.stop === 'refused') return STUMBLES[reply.stop];
  return reply.stop === 'complete' && callsOf(reply).length === 0 && !textOf(reply.parts).trim()
    ? STUMBLES.empty
    : undefined;
}

async function stumble(self: Self, { nudge, error }: Stumble): Promise<Thought> {
  await self.record({ type: 'prompt', agent: self.spec.address, content: text(nudge), mail: [] });
  return { stumble: error };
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

/* Compaction: replacing a long transcript with a summary. Sizes are in characters, at three a token. */
import {
  summaryRequest,
  carriedOver,
  compactedOpening,
  fitInstructions,
  messageAsText,
  SUMMARISER,
} from '../context/compaction.ts';
import { MycoError } from '../core/errors.ts';
import { text, textOf, type Message } from '../core/messages.ts';
import { paragraphs, shortened } from '../core/text.ts';
import type { ModelRequest } from '../models/model.ts';
import { effortFor } from '../models/effort.ts';
import { estimateTokens } from '../models/tokens.ts';
import { maxInputTokens } from '../models/worst-case.ts';
import type { EntryOf } from '../rollout/records.ts';
import { requestReply, nextRequest } from './model-request.ts';
import type { AgentContext } from './context.ts';

const CHARACTERS_A_TOKEN = 3;
/** The share of the context window that each part of a compaction may fill. */
const SHARES = { history: 0.55, directives: 0.2, summary: 0.12, unseen: 0.2 };
const LONGEST_SUMMARY = 24_000;
const DETAIL = { words: 8000, tools: 1200 };
/** The detail for a second try at a summary. It leaves out tool output, the likeliest cause of a provider's refusal. */
const WORDS_ONLY = { words: 8000, tools: 0 };
const NO_SUMMARY = 'No summary could be written of your latest work. Look at the files to see how far it got.';
/** The window assumed for a model whose window is not known, until a request overflows. */
const ASSUMED_WINDOW = 128_000;
/** A transcript that has grown by less than this share since it was opened is not worth compacting again. */
const LEAST_GROWTH = 0.1;
/** How many pieces of a history are summarised. Any earlier pieces are dropped. */
const MOST_PIECES = 8;
/** How often the size of a piece may be halved, for a provider that finds it too long. */
const MOST_HALVINGS = 4;

type Cause = EntryOf<'compacted'>['cause'];

export function isOverflow(error: unknown): error is MycoError {
  return error instanceof MycoError && error.code === 'ContextWindowExceeded';
}

/** Whether the next request would pass the agent's share of its window. */
export async function isNearlyFull(context: AgentContext): Promise<boolean> {
  const { model, compactAt } = context.spec;
  const { counted, compaction, messages } = context.transcript;
  if (!model.contextWindow || !messages.some(({ role }) => role === 'assistant')) return false;
  const grown = (compaction?.tokens ?? 0) + LEAST_GROWTH * model.contextWindow;
  const limit = Math.max(compactAt * model.contextWindow, grown);
  const request = nextRequest(context);
  return maxInputTokens(request, counted) > limit && (await estimateTokens(request, counted)) > limit;
}

/** Opens a new transcript from a summary of this one. Nothing changes until the `compacted` record is written. */
export async function compact(context: AgentContext, cause: Cause, signal: AbortSignal, focus?: string): Promise<void> {
  const { address: agent, model } = context.spec;
  const { directives: allDirectives, counted } = context.transcript;
  const request = nextRequest(context);
  const tokensBefore = await estimateTokens(request, counted);
  // A request that overflowed bounds the real window, whatever the catalogue says.
  const window = Math.min(model.contextWindow ?? ASSUMED_WINDOW, cause === 'overflow' ? tokensBefore : Infinity);
  const room = (part: keyof typeof SHARES): number => Math.floor(window * SHARES[part] * CHARACTERS_A_TOKEN);

  const fromHooks = await context.port.beforeCompaction({ isAsked: cause === 'asked', focus: focus ?? '' }, signal);
  const { past, unseen } = splitOffUnseen(context);
  // Images are kept only at the threshold, since after an overflow an image may be what the provider refused.
  const carried = carriedOver(unseen, room('unseen'), cause === 'threshold');
  const sizes = { history: room('history'), summary: Math.min(room('summary'), LONGEST_SUMMARY) };
  const summary =
    (await summarise(context, past, { ...sizes, detail: DETAIL }, focus, signal)) ??
    (await summarise(context, past, { ...sizes, detail: WORDS_ONLY }, focus, signal)) ??
    (await withoutSummary(context, cause));
  const waiting = textOf(carried);
  for (const part of unseen.flatMap((message) => (message.role === 'user' ? message.content : [])))
    if (part.type === 'text' && part.attachment && !waiting.includes(part.text))
      await context.port.warn(
        `${part.attachment} is too long for the window of ${agent}, which gets only its start and end.`,
      );
  const directivesRoom = Math.floor((model.contextWindow ?? window) * SHARES.directives * CHARACTERS_A_TOKEN);
  const directives = fitInstructions(allDirectives, directivesRoom);
  const earlier = directives.filter((directive, index) => index === 0 || !waiting.includes(directive));
  const { words: situation, heard } = await context.port.situation();
  const words = compactedOpening(
    earlier,
    directives.length < allDirectives.length,
    summary,
    paragraphs(situation, fromHooks),
  );
  const content = [...text(words), ...carried];
  const tokens = await estimateTokens({ ...request, messages: [{ role: 'user', content }] }, undefined);
  const counts = { tokensBefore, tokens, loopCount: context.transcript.loopWatch.count };
  await context.record({ type: 'compacted', agent, cause, content, orders: directives, summary, heard, ...counts });
}

/**
 * The text to use when the model wrote no summary. Compaction must go ahead, or the agent would fail at the same place on
 * every resume. If the user asked for the compaction, this throws instead.
 */
async function withoutSummary({ spec, transcript, port }: AgentContext, cause: Cause): Promise<string> {
  if (cause === 'asked')
    throw new MycoError('ReplyIncomplete', 'The model wrote no summary, so the conversation was not compacted.');
  await port.warn(`${spec.model.name} wrote no summary for ${spec.address}, which is compacted without one.`);
  return paragraphs(transcript.compaction?.summary, NO_SUMMARY);
}

/** Splits off the messages after the last reply, which the model has yet to see. Tool results take that reply with them. */
function splitOffUnseen({ transcript: { messages, calls } }: AgentContext): { past: Message[]; unseen: Message[] } {
  const reply = messages.findLastIndex(({ role }) => role === 'assistant');
  const first = Math.max(1, reply + 1);
  return { past: messages.slice(0, first), unseen: messages.slice(calls.length > 0 ? reply : first) };
}

/**
 * Reads the history a piece at a time, carrying the notes forward, so that even a history that is too long to send is summarised.
 * Resolves with undefined if the model refuses, or writes nothing.
 */
async function summarise(
  context: AgentContext,
  past: Message[],
  room: { history: number; summary: number; detail: typeof DETAIL },
  focus: string | undefined,
  signal: AbortSignal,
): Promise<string | undefined> {
  const { address: agent, model } = context.spec;
  const { compaction } = context.transcript;
  // An earlier summary becomes the first notes. The directives and messages that were kept beside it are summarised as history.
  const carried: Message[] = compaction
    ? [{ role: 'user', content: [...text(compaction.orders.join('\n\n')), ...compaction.content.slice(1)] }]
    : [];
  const history = [...carried, ...past.slice(carried.length)];
  let passages = history.map((message) => messageAsText(message, room.detail)).filter(Boolean);
  let notes = compaction?.summary ?? '';
  const effort = effortFor(model, 'low');
  const common = { agent, purpose: 'compact', system: SUMMARISER, effort, cacheKey: 'compact' } as const;

  for (let halvings = 0; passages.length > 0;) {
    const [piece = [], ...rest] = piecesOf(passages, Math.floor(room.history / 2 ** halvings)).slice(-MOST_PIECES);
    const content = text(summaryRequest(notes, piece.join('\n\n'), room.summary, focus));
    const request: ModelRequest = { ...common, tools: [], messages: [{ role: 'user', content }] };
    try {
      const { reply, usage } = await requestReply(context, request, undefined, signal);
      await context.record({ type: 'summarised', agent, usage });
      const written = textOf(reply.parts).trim();
      if (!written) return undefined;
      notes = shortened(written, room.summary);
      passages = rest.flat();
    } catch (error) {
      if (error instanceof MycoError && error.code === 'ModelRefused') return undefined;
      if (!isOverflow(error) || ++halvings > MOST_HALVINGS) throw error;
    }
  }
  return notes;
}

function piecesOf(passages: string[], size: number): string[][] {
  const pieces: string[][] = [];
  let left = 0;
  for (const passage of passages.map((whole) => shortened(whole, size))) {
    if (passage.length > left) {
      pieces.push([]);
      left = size;
    }
    pieces.at(-1)?.push(passage);
    left -= passage.length;
  }
  return pieces;
}

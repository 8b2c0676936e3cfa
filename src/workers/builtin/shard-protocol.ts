import type { MessagePort } from 'node:worker_threads';
import * as z from 'zod';
import type { AgentSpec } from '../../actors/agent-port-contract.ts';
import { replyDraftSchema } from '../../core/messages.ts';
import { outcomeSchema } from '../../core/outcome.ts';
import { Peer, type Call, type Frame } from '../../core/rpc.ts';

/** What the main thread asks of a shard. `key` names one start of one agent. */
export const shardContract = {
  thread: { params: z.void(), result: z.number() },
  /** Sends a system prompt and tool list, once for all agents that share them. Prefixes and specs are not validated, since myco built them. */
  prefix: { params: z.custom<AgentSpec['prefix']>(), result: z.void() },
  run: {
    params: z.object({ key: z.number(), prefix: z.string(), spec: z.custom<Omit<AgentSpec, 'prefix'>>() }),
    result: outcomeSchema,
  },
  peek: { params: z.object({ key: z.number() }), result: replyDraftSchema.optional() },
  setStreaming: { params: z.object({ key: z.number(), isStreaming: z.boolean() }), result: z.void() },
  compactSoon: { params: z.object({ key: z.number(), focus: z.string().optional() }), result: z.void() },
  event: {
    params: z.object({ key: z.number(), type: z.enum(['cancel', 'interrupt', 'pause', 'unpause']) }),
    result: z.void(),
  },
};

/** What a shard asks of the main thread: one call on the port of one of its agents. */
export const portCallSchema = z.object({ key: z.number(), params: z.unknown().optional(), isCancellable: z.boolean() });

/** Port methods that a shard sends without waiting for an answer. */
export const UNANSWERED = ['setState', 'pushDraft', 'reportRequest', 'giveUpSlot'];

/** Sends all the frames of one turn of the event loop as one message. */
export function peerOver(port: MessagePort, handle: Call): Peer {
  const unsent: Frame[] = [];
  const peer = new Peer(
    (frame) => unsent.push(frame) === 1 && setImmediate(() => port.postMessage(unsent.splice(0))),
    handle,
  );
  port.on('message', (frames: Frame[]) => frames.forEach((frame) => peer.receive(frame)));
  return peer;
}

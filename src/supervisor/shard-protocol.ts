import type { MessagePort } from 'node:worker_threads';
import * as z from 'zod';
import type { AgentSpec } from '../actors/port.ts';
import { draftSchema } from '../core/messages.ts';
import { outcomeSchema } from '../core/outcome.ts';
import { Peer, type Call, type Frame } from '../core/rpc.ts';

/** What the main thread asks of a shard. */
export const shardContract = {
  thread: { params: z.void(), result: z.number() },
  /** The spec was built from checked parts by this same program, so it is taken as it is. */
  run: { params: z.object({ key: z.number(), spec: z.custom<AgentSpec>() }), result: outcomeSchema },
  peek: { params: z.object({ key: z.number() }), result: draftSchema.optional() },
  compactSoon: { params: z.object({ key: z.number(), focus: z.string().optional() }), result: z.void() },
  event: {
    params: z.object({ key: z.number(), type: z.enum(['cancel', 'interrupt', 'pause', 'unpause']) }),
    result: z.void(),
  },
};

/** What a shard asks of the main thread: one call on the port of one of its agents. */
export const portCallSchema = z.object({ key: z.number(), params: z.unknown().optional() });

export function peerOver(port: MessagePort, handle: Call): Peer {
  const peer = new Peer((frame) => port.postMessage(frame), handle);
  port.on('message', (frame: Frame) => peer.receive(frame));
  return peer;
}

import * as z from 'zod';
import type { Address } from '../core/address.ts';
import { contentSchema, type Effort, type ToolSpec } from '../core/messages.ts';
import type { Api } from '../core/rpc.ts';
import { toolContract } from '../hosts/protocol.ts';
import type { Patience } from '../models/complete.ts';
import type { Model } from '../models/model.ts';
import { agentEntrySchema } from '../rollout/records.ts';
import type { Place, ToolLimits } from '../tools/tool.ts';

/** All that an agent is told when it starts. It is plain data, so it can be sent to a shard. */
export interface AgentSpec {
  address: Address;
  model: Model;
  effort: Effort;
  prefix: { id: string; system: string; tools: ToolSpec[] };
  place: Place;
  maxTurns: number;
  patience: Patience;
  toolLimits: ToolLimits;
}

/** All that an agent can do besides calling its model: direct calls on the main thread, messages on a shard. */
export const portContract = {
  /** The agent's transcript so far. */
  history: { params: z.void(), result: z.array(agentEntrySchema) },
  /** Resolves once the entry is durable, with the entry as it was recorded. */
  record: { params: agentEntrySchema, result: agentEntrySchema },
  /** Resolves when the agent may work, or when the call is cancelled. */
  takeSlot: { params: z.void(), result: z.void() },
  /** Takes the unread mail, which is by then on record as a prompt. */
  readMail: { params: z.void(), result: contentSchema.nullable() },
  ...toolContract,
};

export type AgentPort = Api<typeof portContract>;

import * as z from 'zod';
import { contextUpdateSchema, seenStampsSchema } from '../context/context-update.ts';
import type { Address } from '../core/address.ts';
import { errorInfoSchema } from '../core/errors.ts';
import type { Effort, ToolSpec } from '../core/messages.ts';
import type { Api } from '../core/rpc.ts';
import type { RetryPolicy } from '../models/complete.ts';
import type { Model, ModelRequest } from '../models/model.ts';
import { requestStatusSchema } from '../models/rate-limit-client.ts';
import { agentEntrySchema, approvalRequestSchema, type TranscriptEntry } from '../rollout/records.ts';
import type { ApprovalPolicy } from '../tools/approval-policy.ts';
import { hostToolContract, type ToolLimits } from '../tools/host-tool-contract.ts';
import { extensionContract } from '../tools/extension-contract.ts';
import { delegationContract } from '../tools/delegation-contract.ts';
import type { WorkFolder } from '../tools/tool.ts';

/** All that an agent is told when it starts. It is plain data, so it can be sent to a shard. */
export interface AgentSpec {
  address: Address;
  model: Model;
  effort: Effort;
  purpose: ModelRequest['purpose'];
  prefix: { id: string; system: string; tools: ToolSpec[] };
  /** Every start is a replay. A new agent is one whose history is empty. */
  history: TranscriptEntry[];
  /** Set after a crash: where in the history the assignment began that it is in the middle of. */
  resumesFrom: number | undefined;
  place: WorkFolder;
  /** The tools that it may use only to read. */
  readOnly: string[];
  paused: boolean;
  patience: RetryPolicy;
  /** The share of its window at which it compacts. */
  compactAt: number;
  toolLimits: ToolLimits;
  approvals: ApprovalPolicy;
  /** Patterns for the tools that have hooks. */
  hooked: string[];
}

/** All that an agent can do besides calling its model: direct calls on the main thread, messages on a shard. */
export const portContract = {
  /** Resolves once it is safe to act on the entry, with null, or if a key was taken out of it, with what was recorded. */
  record: { params: agentEntrySchema, result: agentEntrySchema.nullable() },
  /** For an entry that nothing waits on. If it cannot be recorded, neither can the next one that matters. */
  note: { params: agentEntrySchema, result: z.void() },
  /** Resolves when the agent may work, or when the call is cancelled. */
  takeSlot: { params: z.void(), result: z.void() },
  giveUpSlot: { params: z.void(), result: z.void() },
  /** Resolves when a request of up to that many tokens may be sent to the agent's model, or when the call is cancelled. */
  admitRequest: {
    params: z.object({ sharedPrefix: z.string().optional(), inputTokens: z.number() }),
    result: z.object({ maxOutputTokens: z.number().optional() }),
  },
  tellOfRequest: { params: requestStatusSchema, result: z.void() },
  /** Resolves at once if the failure is the agent's own. If it is the whole session's, only a cancel ends the call. */
  giveUpRequest: { params: errorInfoSchema, result: z.void() },
  /** Tells the user, unless another agent already has. */
  warn: { params: z.string(), result: z.void() },
  /** Takes the unread mail and what is new in its briefing, which are by then on record as prompts. */
  readMail: {
    params: z.object({ finishing: z.boolean(), heard: seenStampsSchema, touched: z.array(z.string()) }),
    result: z.object({
      prompts: z.array(agentEntrySchema),
      isAwaitingChildren: z.boolean(),
      hasTurnsLeft: z.boolean(),
    }),
  },
  /** Resolves when there is mail worth a turn, or no one below is at work any more. */
  awaitNews: { params: z.void(), result: z.void() },
  /** What a summary cannot be trusted to keep: its whole briefing, its live children and jobs, and its scratchpad. */
  situation: { params: z.void(), result: contextUpdateSchema },
  /** Resolves with null if the call may run, and otherwise with what to tell the model. */
  approve: { params: approvalRequestSchema, result: z.string().nullable() },
  ...hostToolContract,
  ...delegationContract,
  ...extensionContract,
};

export type AgentPort = Api<typeof portContract>;

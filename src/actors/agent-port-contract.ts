import * as z from 'zod';
import { contextUpdateSchema, seenStampsSchema } from '../context/context-update.ts';
import { errorInfoSchema } from '../core/errors.ts';
import { replyDraftSchema, type Effort, type ToolSpec } from '../core/messages.ts';
import { agentStateSchema } from '../core/outcome.ts';
import type { Api } from '../core/rpc.ts';
import type { RetryPolicy } from '../models/complete.ts';
import { serverReportSchema } from '../models/local/servers.ts';
import type { Model, ModelRequest } from '../models/model.ts';
import { givenUpSchema, requestStatusSchema } from '../models/rate-limit-client.ts';
import { agentEntrySchema, approvalRequestSchema } from '../rollout/records.ts';
import type { ApprovalPolicy } from '../tools/approval-policy.ts';
import { hostToolContract, type ToolLimits } from '../tools/host-tool-contract.ts';
import { extensionContract } from '../tools/extension-contract.ts';
import { delegationContract } from '../tools/delegation-contract.ts';
import type { WorkerSpec } from '../workers/worker.ts';

/** All that the built-in worker is told when it starts. It is plain data, so that it can be sent to a shard. */
export interface AgentSpec extends WorkerSpec {
  model: Model;
  effort: Effort;
  purpose: ModelRequest['purpose'];
  prefix: { id: string; system: string; tools: ToolSpec[] };
  retryPolicy: RetryPolicy;
  /** The share of the context window at which the agent compacts. */
  compactAt: number;
  toolLimits: ToolLimits;
  approvals: ApprovalPolicy;
  /** Patterns for the tools that have hooks. */
  hookedTools: string[];
}

/** All that the built-in worker can do besides calling its model: direct calls on the main thread, messages on a shard. */
export const portContract = {
  // `WorkerPort` documents the methods from `record` to `approve`.
  record: { params: agentEntrySchema, result: agentEntrySchema.nullable() },
  setState: { params: agentStateSchema, result: z.void() },
  pushDraft: { params: replyDraftSchema, result: z.void() },
  takeSlot: { params: z.void(), result: z.void() },
  giveUpSlot: { params: z.void(), result: z.void() },
  awaitMail: { params: z.void(), result: z.void() },
  approve: { params: approvalRequestSchema, result: z.string().nullable() },

  /** Like `WorkerPort.readMail`, with a context update as the preface. `touched` lists the paths of the last tool calls. */
  readMail: {
    params: z.object({ finishing: z.boolean(), heard: seenStampsSchema, touched: z.array(z.string()) }),
    result: z.object({
      prompts: z.array(agentEntrySchema),
      hasWorkUnderWay: z.boolean(),
      hasTurnsLeft: z.boolean(),
    }),
  },
  /** Resolves when a request of up to `inputTokens` may be sent to the agent's model, or when the call is cancelled. */
  admitRequest: {
    params: z.object({ sharedPrefix: z.string().optional(), inputTokens: z.number() }),
    result: z.object({ maxOutputTokens: z.number().optional(), server: serverReportSchema.optional() }),
  },
  reportRequest: { params: requestStatusSchema, result: z.void() },
  /** Whether a request that has used up its retries goes on. `admitRequest` then holds it back until its turn. */
  keepsTrying: { params: givenUpSchema, result: z.boolean() },
  /** Gives up on a request. Resolves at once if only this agent fails. If the failure pauses the session, waits for a cancel. */
  giveUpRequest: { params: errorInfoSchema, result: z.void() },
  /** Warns the user, unless another agent has given the same warning. */
  warn: { params: z.string(), result: z.void() },
  /** What a summary cannot be trusted to keep: instructions, notes, working children, jobs and the scratchpad. */
  situation: { params: z.void(), result: contextUpdateSchema },
  ...hostToolContract,
  ...delegationContract,
  ...extensionContract,
};

export type AgentPort = Api<typeof portContract>;

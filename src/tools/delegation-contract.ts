/* The inputs of the tools that start, message, wait for and stop other agents, and the supervisor's API for them. */
import * as z from 'zod';
import type { Api } from '../core/rpc.ts';

const LONGEST_MAIL = 64_000;
const LONGEST_SCRATCHPAD = 8000;
const LONGEST_WAIT_SECONDS = 14 * 24 * 3600;

const words = z.string().trim().min(1).max(LONGEST_MAIL);

export const spawnInput = z.object({
  name: z.string(),
  task: words.describe('All that it needs to know.'),
  role: z.string().optional(),
  model: z.string().optional().describe('PROVIDER/ID'),
  host: z.string().optional(),
  budget_usd: z.number().positive().optional().describe('Out of yours.'),
  isolation: z.enum(['none', 'worktree']).optional().describe('A worktree is gated and merged into yours.'),
  fork: z.boolean().optional().describe('Give it your conversation.'),
});
export type SpawnRequest = z.infer<typeof spawnInput>;

export const sendInput = z.object({
  to: z.string(),
  message: words,
  interrupt: z.boolean().optional(),
});

export const waitInput = z.object({
  agents: z.array(z.string()).optional(),
  until: z.enum(['all', 'any']).optional(),
  timeout_seconds: z.number().nonnegative().max(LONGEST_WAIT_SECONDS).optional(),
});
export type WaitRequest = z.infer<typeof waitInput>;

export const stopInput = z.object({ agent: z.string() });
export const orchestrateInput = z.object({ plan: z.string().min(1).describe('A path.') });

const links = z.array(z.string().max(500)).max(50).optional();

export const metaInput = z.object({
  action: z.enum(['get', 'set', 'list', 'read']),
  title: z.string().trim().min(1).max(200).optional(),
  pull_requests: links,
  worktrees: links,
  scratchpad: z.string().max(LONGEST_SCRATCHPAD).optional(),
  session: z.string().optional(),
  agent: z.string().optional(),
  query: z.string().optional().describe('Filters read.'),
  from: z.int().optional().describe('read: the first record.'),
});
const metaSchema = metaInput.extend({ outputBytes: z.number() });
export type MetaRequest = z.infer<typeof metaSchema>;

/** The tool call's id. It is recorded with the call's effect, so that a call repeated after a crash does nothing twice. */
const withCallId = { callId: z.string() };

/** What an agent may ask of the supervisor about other agents. Each answer is text for the model. */
export const delegationContract = {
  spawn: { params: spawnInput.extend(withCallId), result: z.string() },
  send: { params: sendInput.extend(withCallId), result: z.string() },
  wait: { params: waitInput, result: z.string() },
  agents: { params: z.void(), result: z.string() },
  stop: { params: stopInput, result: z.string() },
  meta: { params: metaSchema, result: z.string() },
  orchestrate: { params: orchestrateInput.extend(withCallId), result: z.string() },
};
export type DelegationApi = Api<typeof delegationContract>;

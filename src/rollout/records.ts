import * as z from 'zod';
import { sandboxModeSchema } from '../config/schema.ts';
import { errorInfoSchema } from '../core/errors.ts';
import { contentSchema, EFFORTS, replySchema, toolResultSchema, toolSpecSchema } from '../core/messages.ts';
import { agentStateSchema, outcomeSchema } from '../core/outcome.ts';
import { usageSchema } from '../core/usage.ts';
import { entry } from './entry.ts';
import { planEntries } from './plan-records.ts';

/** Goes up by one with any change to the schemas of the records. docs/rollout.md has the rule. */
export const FORMAT_VERSION = 1;

const agent = z.string();

/** What a session was started with, and keeps when it is resumed unless the user says otherwise. */
export const sessionSettingsSchema = z.object({
  model: z.string().optional(),
  effort: z.enum(EFFORTS).optional(),
  jobs: z.number().optional(),
  budgetUsd: z.number().optional(),
  sandbox: sandboxModeSchema.optional(),
});
export type SessionSettings = z.infer<typeof sessionSettingsSchema>;

export const metaSchema = z.object({
  title: z.string(),
  pullRequests: z.array(z.string()),
  worktrees: z.array(z.string()),
});
export type Meta = z.infer<typeof metaSchema>;

const sessionEntry = entry('session', {
  version: z.number(),
  id: z.string(),
  project: z.string(),
  cwd: z.string(),
  /** The start of its prompt, or the name of its plan. A chat has none until a `meta` record gives it one. */
  title: z.string(),
  /** The file of its plan. */
  plan: z.string().optional(),
  /** Set if it drafts a plan: the file that it starts from, and the one to create. */
  draft: z.object({ source: z.string().optional(), output: z.string().optional() }).optional(),
  terms: sessionSettingsSchema,
  forkOf: z.object({ session: z.string(), seq: z.number() }).optional(),
  /** Set if its plan runs on a fleet: where its workflow is, the URL of its git remote, and the commit there that says what to run. */
  fleet: z
    .object({
      address: z.string(),
      namespace: z.string(),
      taskQueue: z.string(),
      remote: z.string(),
      charter: z.string(),
    })
    .optional(),
});

/** A system prompt and a tool list, written once however many agents share them. */
const prefixEntry = entry('prefix', { id: z.string(), system: z.string(), tools: z.array(toolSpecSchema) });

const spawnedEntry = entry('agent.spawned', {
  agent,
  role: z.string(),
  /** Null for an agent in whose name myco runs a plan or a command. */
  model: z.string().nullable(),
  effort: z.enum(EFFORTS).optional(),
  prefix: z.string().optional(),
  /** The tools that it may use only to read. */
  readOnly: z.array(z.string()),
  /** Its transcript starts as that agent's is now, less the reply that asked for the fork. */
  forkOf: agent.optional(),
  /** Its rank in every queue. The root, which always goes first, has none. */
  priority: z.number().optional(),
  /** Whether it works in a place of its own, as a task does. */
  ownPlace: z.boolean().optional(),
  /** The hosts that it is granted, besides the one that it works on. */
  hosts: z.array(z.string()).optional(),
  /** Set if it was spawned onto another host, with no worktree. */
  place: z.object({ host: z.string(), folder: z.string() }).optional(),
  /** For it and all below it. */
  budgetUsd: z.number().optional(),
  /** The `orchestrate` call of its parent that this record carries out. */
  callId: z.string().optional(),
});

const mailEntry = entry('mail', {
  to: agent,
  /** `user`, `myco`, or the address of an agent. */
  from: z.string(),
  /** A notice is read with the next mail, and wakes no one. */
  kind: z.enum(['assignment', 'message', 'outcome', 'notice']),
  /** Whether it is to cut into what its reader is doing. */
  interrupt: z.boolean().optional(),
  /** Of an outcome. */
  status: z.enum(['done', 'failed', 'cancelled']).optional(),
  content: contentSchema,
  /** The `spawn` or `send` call of the sender that this record carries out. */
  callId: z.string().optional(),
});

export const approvalRequestSchema = z.object({
  /** Absent for a command of a plan. */
  callId: z.string().optional(),
  tool: z.string(),
  input: z.unknown(),
  action: z.string(),
  /** Why it needs approval. */
  reason: z.string(),
});
export type ApprovalRequest = z.infer<typeof approvalRequestSchema>;

const approvalEntries = [
  /** `waits` is false when policy denies it at once. */
  entry('approval.requested', { id: z.string(), agent, ...approvalRequestSchema.shape, waits: z.boolean() }),
  entry('approval.decided', {
    id: z.string(),
    agent,
    allowed: z.boolean(),
    by: z.enum(['user', 'policy', 'timeout', 'interrupt']),
    reason: z.string().optional(),
  }),
] as const;

/** Where a message opens with a briefing: a stamp for each topic that the agent has then been told of. */
const heard = z.record(z.string(), z.string()).optional();

/** What a transcript is made of. */
const transcriptEntries = [
  entry('prompt', {
    agent,
    content: contentSchema,
    /** The `seq` of each piece of mail that it delivers. */
    mail: z.array(z.number()),
    /** Of each part of the content. */
    sources: z.array(z.object({ from: z.string(), kind: mailEntry.shape.kind })).optional(),
    heard,
  }),
  /** Opens a new transcript, whose first message is `content`. */
  entry('compacted', {
    agent,
    cause: z.enum(['asked', 'threshold', 'overflow']),
    content: contentSchema,
    /** What the agent was assigned and told, which `content` holds word for word. */
    orders: z.array(z.string()),
    summary: z.string(),
    heard,
    /** The size of a request, before and after, as estimated. */
    tokensBefore: z.number(),
    tokens: z.number(),
  }),
  entry('reply', { agent, ...replySchema.shape, usage: usageSchema }),
  entry('tool.intent', { agent, callId: z.string(), tool: z.string(), action: z.string() }),
  entry('tool.result', {
    agent,
    ...toolResultSchema.shape,
    /** The state of the file that the call showed to the agent. */
    seen: z.object({ path: z.string(), stamp: z.string() }).optional(),
    /** Set when the call was denied, interrupted or lost, which voids a report of success in the same reply. */
    cutShort: z.boolean().optional(),
    /** Set when the call ends the assignment. */
    outcome: outcomeSchema.optional(),
  }),
] as const;

/** What an agent may record about itself. */
export const agentEntrySchema = z.discriminatedUnion('type', [
  ...transcriptEntries,
  entry('agent.state', { agent, state: agentStateSchema }),
  /** The usage of a request for a summary. */
  entry('summarised', { agent, usage: usageSchema }),
  entry('agent.retry', { agent, error: errorInfoSchema, waitMs: z.number() }),
]);
export type AgentEntry = z.infer<typeof agentEntrySchema>;

const endedEntry = entry('session.ended', {
  status: z.enum(['done', 'failed', 'paused', 'cancelled']),
  text: z.string(),
  landed: z.boolean(),
  /** The branch that holds work which has passed and not landed. */
  branch: z.string().optional(),
  /** Whether `myco resume` has anything left to do. */
  resumable: z.boolean(),
  error: errorInfoSchema.optional(),
});

export const entrySchema = z.discriminatedUnion('type', [
  sessionEntry,
  entry('session.resumed', { terms: sessionSettingsSchema }),
  /** The root, and whatever is started from now on, has another model or effort. */
  entry('session.retuned', { terms: sessionSettingsSchema }),
  /** Replaces each field that it has. The scratchpad is that agent's own. */
  entry('meta', { agent, ...metaSchema.partial().shape, scratchpad: z.string().optional() }),
  prefixEntry,
  spawnedEntry,
  entry('agent.started', { agent, thread: z.number(), folder: z.string(), host: z.string().optional() }),
  ...agentEntrySchema.options,
  entry('agent.restarted', { agent, incarnation: z.number(), reason: z.string() }),
  entry('host.restarted', { host: z.string(), incarnation: z.number(), reason: z.string() }),
  /** Of a remote host: down for this reason, or with none, up. */
  entry('host.status', { host: z.string(), error: errorInfoSchema.optional() }),
  /** Of a background job or a named shell. */
  entry('job.started', {
    agent,
    id: z.string(),
    host: z.string(),
    kind: z.enum(['job', 'shell']),
    command: z.string().optional(),
  }),
  entry('job.ended', { agent, id: z.string() }),
  /** If it `tellsParent`, mail with the outcome follows. */
  entry('agent.ended', { agent, outcome: outcomeSchema, tellsParent: z.boolean() }),
  /** The most that the agent's next request can cost. It stays charged until a `reply` with a cost, or a release. */
  entry('request.reserved', { agent, usd: z.number() }),
  entry('request.released', { agent }),
  /** Of the agent and all below it. */
  entry('agent.paused', { agent, paused: z.boolean() }),
  mailEntry,
  ...approvalEntries,
  ...planEntries,
  entry('notice', { level: z.enum(['info', 'warning']), message: z.string() }),
  endedEntry,
]);

/** Something that happened, before the writer has numbered it. */
export type Entry = z.infer<typeof entrySchema>;
export type EntryOf<Type extends Entry['type']> = Extract<Entry, { type: Type }>;

export const stampSchema = z.object({
  /** The number of the record, which is also its line. */
  seq: z.int(),
  /** Milliseconds since the epoch. */
  time: z.number(),
  /** Of a record that was copied from a fleet: the journal that it is in, and its number there. */
  origin: z.tuple([z.string(), z.int()]).optional(),
});

export const recordSchema = z.intersection(entrySchema, stampSchema);
export type RolloutRecord = Entry & z.infer<typeof stampSchema>;
export type RecordOf<Type extends Entry['type']> = Extract<RolloutRecord, { type: Type }>;

export type TranscriptEntry = z.infer<(typeof transcriptEntries)[number]>;

export type Ending = Omit<EntryOf<'session.ended'>, 'type'>;

const TRANSCRIPT_TYPES = new Set<string>(transcriptEntries.map(({ shape }) => shape.type.value));

export function isTranscriptEntry<E extends Entry>(candidate: E): candidate is E & TranscriptEntry {
  return TRANSCRIPT_TYPES.has(candidate.type);
}

import * as z from 'zod';
import { sandboxModeSchema } from '../config/sandbox-mode.ts';
import { errorInfoSchema } from '../core/errors.ts';
import { fileDiffSchema } from '../core/file-diff.ts';
import {
  contentSchema,
  EFFORTS,
  omissionSchema,
  replySchema,
  toolResultSchema,
  toolSpecSchema,
} from '../core/messages.ts';
import { agentStateSchema, outcomeSchema } from '../core/outcome.ts';
import { usageSchema } from '../core/usage.ts';
import { entry } from './entry.ts';
import { planEntries } from './plan-records.ts';
import { pullRequestEntries } from './pull-request-records.ts';

/** Goes up by one with any change to the schemas of the records. docs/rollout.md has the rule. */
export const FORMAT_VERSION = 2;

const agent = z.string();

/** What a session was started with, and keeps when it is resumed unless the user says otherwise. Stored as `terms`. */
export const sessionSettingsSchema = z.object({
  model: z.string().optional(),
  effort: z.enum(EFFORTS).optional(),
  jobs: z.number().optional(),
  budgetUsd: z.number().optional(),
  sandbox: sandboxModeSchema.optional(),
  overnight: z.boolean().optional(),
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
  /** The start of the prompt, or the name of the plan. Empty for a chat, whose title comes in a `meta` record. */
  title: z.string(),
  /** Path of the plan file. */
  plan: z.string().optional(),
  /** Set if the session drafts a plan: the file to start from, and the file to create. */
  draft: z.object({ source: z.string().optional(), output: z.string().optional() }).optional(),
  terms: sessionSettingsSchema,
  forkOf: z.object({ session: z.string(), seq: z.number() }).optional(),
  /** Set if the plan runs on a fleet: where its workflow is, the URL of its git remote, and the commit of its manifest (`charter`). */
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
const prefixEntry = entry('prefix', {
  id: z.string(),
  system: z.string(),
  tools: z.array(toolSpecSchema),
  /** The role's own part of `system`, which is all of it that an external agent is given. */
  rolePrompt: z.string().optional(),
});

const spawnedEntry = entry('agent.spawned', {
  agent,
  role: z.string(),
  /** Null for an agent in whose name myco runs a plan or a command. */
  model: z.string().nullable(),
  effort: z.enum(EFFORTS).optional(),
  prefix: z.string().optional(),
  /** Tools that the agent may use only to read. */
  readOnly: z.array(z.string()),
  /** The agent whose transcript this agent starts with, without the reply that asked for the fork. */
  forkOf: agent.optional(),
  /** A higher priority goes first in every queue. The root has none, and always goes first. */
  priority: z.number().optional(),
  /** Whether the agent works in a folder of its own, as a task does. */
  ownPlace: z.boolean().optional(),
  /** Hosts that the agent may use besides the one that it works on. */
  hosts: z.array(z.string()).optional(),
  /** The folder of an agent that was spawned onto another host, with no worktree. */
  place: z.object({ host: z.string(), folder: z.string() }).optional(),
  /** The most that the agent and all below it may spend. */
  budgetUsd: z.number().optional(),
  /** Set if myco has spawned the agent to review the work of its parent: a task, or a whole plan. */
  isReviewer: z.boolean().optional(),
  /** The `orchestrate` call of the parent that this record carries out. */
  callId: z.string().optional(),
});

const mailEntry = entry('mail', {
  to: agent,
  /** `user`, `myco`, or the address of an agent. */
  from: z.string(),
  /** A notice is read with the next mail, and wakes no one. */
  kind: z.enum(['assignment', 'message', 'outcome', 'notice']),
  /** Whether the mail interrupts what its reader is doing. */
  interrupt: z.boolean().optional(),
  /** Set for mail of the kind `outcome`. */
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
  /** Why the call needs approval. */
  reason: z.string(),
  /** For an edit on the local host, where its paths start from. */
  folder: z.string().optional(),
  /** The command prefix that the user may allow to run outside the sandbox for good. */
  always: z.string().optional(),
  /** If set, the user is asked only if there is uncommitted work at these paths. */
  atRisk: z.array(z.string()).optional(),
});
export type ApprovalRequest = z.infer<typeof approvalRequestSchema>;

const approvalEntries = [
  /** `waits` is false when no one can be asked, and the request is denied at once. */
  entry('approval.requested', { id: z.string(), agent, ...approvalRequestSchema.shape, waits: z.boolean() }),
  entry('approval.decided', {
    id: z.string(),
    agent,
    allowed: z.boolean(),
    by: z.enum(['user', 'policy', 'timeout', 'interrupt']),
    reason: z.string().optional(),
  }),
] as const;

/** Set if a message opens with a context update: the stamp of each topic that the agent has then seen. */
const heard = z.record(z.string(), z.string()).optional();

/** What is tracked to notice that an agent keeps repeating the same turns. */
const loopCountSchema = z.object({
  /** The last few turns, each with a digest of its calls and of what came back. */
  recent: z.array(z.object({ calls: z.string(), results: z.string(), pace: z.enum(['tight', 'sleeping', 'waiting']) })),
  /** How many turns in a row have repeated a recent one. */
  repeats: z.number(),
  /** What `repeats` was when the agent was warned. */
  warnedAt: z.number().optional(),
});
export type LoopCount = z.infer<typeof loopCountSchema>;

/** What a transcript is made of. */
const transcriptEntries = [
  entry('prompt', {
    agent,
    content: contentSchema,
    /** The `seq` of each mail that the prompt delivers. */
    mail: z.array(z.number()),
    /** Where each part of `content` came from. */
    sources: z.array(z.object({ from: z.string(), kind: mailEntry.shape.kind })).optional(),
    heard,
    /** Set if the prompt tells the agent that it is in a loop. */
    isLoopWarning: z.boolean().optional(),
  }),
  /** Opens a new transcript, whose first message is `content`. */
  entry('compacted', {
    agent,
    cause: z.enum(['asked', 'threshold', 'overflow', 'refused']),
    content: contentSchema,
    /** The agent's directives: its assignments, and messages from the user or its parent. `content` quotes them in full. */
    orders: z.array(z.string()),
    summary: z.string(),
    heard,
    loopCount: loopCountSchema.optional(),
    /** Estimated tokens in a request before and after the compaction. */
    tokensBefore: z.number(),
    tokens: z.number(),
  }),
  entry('reply', {
    agent,
    ...replySchema.shape,
    usage: usageSchema,
    /** What was left out of the transcript to get this reply. It stays out. */
    leftOut: z.array(omissionSchema).optional(),
  }),
  entry('tool.intent', { agent, callId: z.string(), tool: z.string(), action: z.string() }),
  entry('tool.result', {
    agent,
    ...toolResultSchema.shape,
    /** The state of the file that the call showed to the agent. */
    seen: z.object({ path: z.string(), stamp: z.string() }).optional(),
    /** The same for each file of a patch. */
    seenFiles: z.array(z.object({ path: z.string(), stamp: z.string() })).optional(),
    /** What the call changed in files. It is for the screen, and no model is sent it. */
    diffs: z.array(fileDiffSchema).optional(),
    /** Set when the call was denied, interrupted or lost, which voids a report of success in the same reply. */
    cutShort: z.boolean().optional(),
    /** Set when the call ends the assignment. */
    outcome: outcomeSchema.optional(),
  }),
] as const;

/** What a worker may record about its own agent. */
export const agentEntrySchema = z.discriminatedUnion('type', [
  ...transcriptEntries,
  /** The usage of a request for a summary. */
  entry('summarised', { agent, usage: usageSchema }),
  /** The session in which an external agent keeps its conversation, and where. `profile` is the name of that agent. */
  entry('external.session', {
    agent,
    profile: z.string(),
    id: z.string(),
    folder: z.string(),
    host: z.string().optional(),
  }),
  /** What an external agent has used since its last such record. `totalUsd` is its own running total. */
  entry('external.usage', {
    agent,
    usage: usageSchema,
    totalUsd: z.number().optional(),
    contextTokens: z.number().optional(),
  }),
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
  /** Every task on the fleet has ended. Whatever is added or retried after this runs on the user's machine. */
  entry('fleet.ended', {}),
  /** Changes the model or effort of the root, and of agents that start later. */
  entry('session.retuned', { terms: sessionSettingsSchema }),
  /** What a chat's `/plan` used, in the session of its `draft`. It counts as the root's. */
  entry('session.drafted', { draft: z.string(), usage: usageSchema }),
  /** Replaces each field that the record has. The scratchpad belongs to `agent`, and the rest to the session. */
  entry('meta', { agent, ...metaSchema.partial().shape, scratchpad: z.string().optional() }),
  prefixEntry,
  spawnedEntry,
  entry('agent.started', { agent, thread: z.number(), folder: z.string(), host: z.string().optional() }),
  ...agentEntrySchema.options,
  entry('agent.state', { agent, state: agentStateSchema }),
  entry('agent.restarted', { agent, incarnation: z.number(), reason: z.string() }),
  entry('host.restarted', { host: z.string(), incarnation: z.number(), reason: z.string() }),
  /** A remote host went down with this error, or, with no error, came up. */
  entry('host.status', { host: z.string(), error: errorInfoSchema.optional() }),
  /** A background job or a named shell started. */
  entry('job.started', {
    agent,
    id: z.string(),
    host: z.string(),
    kind: z.enum(['job', 'shell']),
    command: z.string().optional(),
  }),
  entry('job.ended', { agent, id: z.string() }),
  /** If `tellsParent` is set, mail with the outcome follows. */
  entry('agent.ended', { agent, outcome: outcomeSchema, tellsParent: z.boolean() }),
  /** The most that the agent's next request can cost. It stays charged until a `reply` with a cost, or a release. */
  entry('request.reserved', { agent, usd: z.number() }),
  entry('request.released', { agent }),
  /** Pauses or unpauses the agent and all below it. */
  entry('agent.paused', { agent, paused: z.boolean() }),
  mailEntry,
  /** The user took back a message before `agent` had read it. `mail` is the message's `seq`. */
  entry('mail.withdrawn', { agent, mail: z.number() }),
  ...approvalEntries,
  ...planEntries,
  ...pullRequestEntries,
  /** The session waits for `subject`, such as a model, a host or a disk, and pauses if `error` still holds at the time `until`. */
  entry('outage.began', { subject: z.string(), error: errorInfoSchema, until: z.number() }),
  entry('outage.ended', { subject: z.string() }),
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
  /** Set for a record that was copied from a fleet: its journal, and its number there. */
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

import * as z from 'zod';
import { errorInfoSchema } from '../core/errors.ts';
import { contentSchema, EFFORTS, replySchema, toolResultSchema, toolSpecSchema } from '../core/messages.ts';
import { agentStateSchema, outcomeSchema } from '../core/outcome.ts';
import { usageSchema } from '../core/usage.ts';

export const FORMAT_VERSION = 1;

function entry<Type extends string, Shape extends z.ZodRawShape>(
  type: Type,
  shape: Shape,
): z.ZodObject<{ type: z.ZodLiteral<Type> } & Shape> {
  return z.object({ type: z.literal(type), ...shape });
}

const agent = z.string();

const sessionEntry = entry('session', {
  version: z.number(),
  id: z.string(),
  project: z.string(),
  cwd: z.string(),
  /** The start of its prompt, or the name of its plan. */
  title: z.string(),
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

/** What a transcript is made of. */
const transcriptEntries = [
  entry('prompt', {
    agent,
    content: contentSchema,
    /** The `seq` of each piece of mail that it delivers. */
    mail: z.array(z.number()),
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
  entry('agent.retry', { agent, error: errorInfoSchema, waitMs: z.number() }),
]);
export type AgentEntry = z.infer<typeof agentEntrySchema>;

const taskStatusSchema = z.enum(['done', 'failed', 'skipped', 'cancelled', 'pending']);
export type TaskStatus = z.infer<typeof taskStatusSchema>;

/** A task is known by its address, which is also its worker's if it has one. */
const task = z.string();

const planEntries = [
  entry('plan.started', {
    /** The agent that the tasks are children of. */
    agent,
    /** Null for the one task of a child that was spawned into a worktree. */
    file: z.string().nullable(),
    /** The integration branch and the commit that it starts from. Null when tasks share the folder. */
    branch: z.string().nullable(),
    base: z.string().nullable(),
    options: z.object({
      setup: z.string().optional(),
      verify: z.string().optional(),
      copy: z.array(z.string()),
      protect: z.array(z.string()),
      attempts: z.number(),
      merge: z.boolean(),
    }),
    tasks: z.array(
      z.object({
        task,
        id: z.string(),
        title: z.string(),
        after: z.array(z.string()),
        /** `done` if its box was already ticked, `excluded` if it was not asked for. */
        state: z.enum(['open', 'done', 'excluded']),
      }),
    ),
  }),
  entry('task.started', { task, folder: z.string(), branch: z.string().nullable() }),
  entry('task.phase', { task, phase: z.enum(['setup', 'work', 'gate', 'merge']), attempt: z.number() }),
  entry('task.returned', { task, error: errorInfoSchema }),
  entry('task.ended', {
    task,
    status: taskStatusSchema,
    summary: z.string().optional(),
    /** The commit that marks it on the integration branch. */
    commit: z.string().optional(),
    /** It was accepted with no change to any file. */
    empty: z.boolean().optional(),
    /** The branch that keeps work which did not merge. */
    branch: z.string().optional(),
    error: errorInfoSchema.optional(),
  }),
  entry('check', {
    /** Absent for a check of the base, or of the result before it lands. */
    task: task.optional(),
    stage: z.enum(['base', 'task', 'merged', 'landing']),
    kind: z.enum(['setup', 'gate', 'run']),
    command: z.string(),
    passed: z.boolean(),
    seconds: z.number(),
    output: z.string(),
  }),
  entry('plan.ended', { agent, landed: z.boolean(), text: z.string(), error: errorInfoSchema.optional() }),
] as const;

const endedEntry = entry('session.ended', {
  status: z.enum(['done', 'failed', 'paused', 'cancelled']),
  text: z.string(),
  landed: z.boolean(),
  error: errorInfoSchema.optional(),
});

export const entrySchema = z.discriminatedUnion('type', [
  sessionEntry,
  prefixEntry,
  spawnedEntry,
  entry('agent.started', { agent, thread: z.number(), folder: z.string() }),
  ...agentEntrySchema.options,
  entry('agent.restarted', { agent, incarnation: z.number(), reason: z.string() }),
  entry('host.restarted', { host: z.string(), incarnation: z.number(), reason: z.string() }),
  entry('agent.ended', { agent, outcome: outcomeSchema }),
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
});

export type RolloutRecord = Entry & z.infer<typeof stampSchema>;
export type RecordOf<Type extends Entry['type']> = Extract<RolloutRecord, { type: Type }>;

export type TranscriptEntry = z.infer<(typeof transcriptEntries)[number]>;

export function isTranscriptEntry<E extends Entry>(candidate: E): candidate is E & TranscriptEntry {
  return transcriptEntries.some(({ shape }) => shape.type.value === candidate.type);
}

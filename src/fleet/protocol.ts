/*
 * The payloads that pass through Temporal. Plans, steering and transcripts go through git, and only their commit ids come here. The keys
 * are wire names: `charter` is the manifest, `terms` are settings, `orders` are user commands, and `bill` is spend.
 */
import * as z from 'zod';
import { errorInfoSchema } from '../core/errors.ts';
import { sessionSettingsSchema } from '../rollout/records.ts';

export const commitSchema = z.string().regex(/^([0-9a-f]{40}|[0-9a-f]{64})$/);

const runRefSchema = z.object({
  /** The id of the run's session. */
  id: z.string().regex(/^[a-z0-9]+$/),
  /** The URL of the run's git remote. */
  remote: z.string().regex(/^[^-]/),
  /** The commit on that remote which holds the run's manifest. */
  charter: commitSchema,
});
export type RunRef = z.infer<typeof runRefSchema>;

/** The settings of a run that a resume may change. */
const fleetSettingsSchema = sessionSettingsSchema.extend({ attended: z.boolean() });
export type FleetSettings = z.infer<typeof fleetSettingsSchema>;

/** Points to a user command, whose content is in `commit` on the remote. With no `task`, the command is for every task. */
export const commandRefSchema = z.object({
  /** A later command has a higher number. */
  number: z.number(),
  task: z.string().optional(),
  commit: commitSchema,
  /** A steer is kept after its task has ended, because the tasks that depend on that task are told of it. */
  isSteering: z.boolean(),
});
export type CommandRef = z.infer<typeof commandRefSchema>;
export type NewCommand = Omit<CommandRef, 'number'>;

/** A plan's task graph, packed small. A task's `after` is an index into `lists`, and each list holds indexes into `tasks`. */
export interface PackedGraph {
  tasks: {
    id: string;
    after: number;
    files?: string[];
    run?: true;
    ended?: 'done' | 'failed' | 'cancelled' | 'skipped';
  }[];
  lists: number[][];
}

/** Points to the plan as the user has last changed it, which is in `commit` on the remote. */
export interface RevisionRef {
  commit: string;
  /** How often the user has retried each task. A count that has risen opens its task again. */
  retries: [id: string, count: number][];
}

export interface PlanChange {
  revision: RevisionRef;
  graph: PackedGraph;
}

export interface RunInput {
  run: RunRef;
  terms: FleetSettings;
  graph: PackedGraph;
  revision?: RevisionRef;
  /** How many waiting tasks may be merged at once. */
  batch: number;
  heartbeatSeconds: number;
  /** How long the merge queue waits for a full disk. Absent if an older myco started the run. */
  outageMinutes?: number;
  /** `spentUsd` and `orders` are carried over from earlier executions of the workflow. */
  spentUsd: number;
  orders: CommandRef[];
}

const pauseSchema = errorInfoSchema.pick({ code: true, message: true });
export type Pause = z.infer<typeof pauseSchema>;

export const runOutcomeSchema = z.object({
  status: z.enum(['finished', 'paused', 'cancelled']),
  pause: pauseSchema.optional(),
  spentUsd: z.number(),
  orders: z.array(commandRefSchema),
});
export type RunOutcome = z.infer<typeof runOutcomeSchema>;

/** The merge queue's wait for a full disk. */
const roomWaitSchema = z.object({ message: z.string(), until: z.number() });
export type RoomWait = z.infer<typeof roomWaitSchema>;

/** The workflow's memo, with the cancelled tasks and any wait. A client can read it with no fleet worker running. */
export const memoSchema = z.object({ cancelled: z.array(z.string()).default([]), roomWait: roomWaitSchema.nullish() });

export const taskRequestSchema = z.object({
  run: runRefSchema,
  terms: fleetSettingsSchema,
  revision: commitSchema.optional(),
  task: z.string(),
});
export type TaskRequest = z.infer<typeof taskRequestSchema>;

/** What one attempt at an activity has cost. `epoch` is the time the attempt was scheduled, so a later attempt has a higher epoch. */
export interface Spend {
  epoch: number;
  usd: number;
}

export type TaskResult = { bill?: Spend } & (
  | { status: 'done' | 'failed' | 'cancelled' | 'stopped' }
  | { status: 'paused'; pause: Pause }
  /** The task waits for the answer to its question, in a user command after `lastOrder`, or for the tasks that it `needs`. */
  | { status: 'asking'; lastOrder: number }
  | { status: 'requeued'; needs: string[] }
  | { status: 'submitted'; checkpoint: string; lastOrder: number }
);

export const mergeRequestSchema = z.object({
  run: runRefSchema,
  terms: fleetSettingsSchema,
  revision: commitSchema.optional(),
  submissions: z.array(z.object({ task: z.string(), checkpoint: commitSchema })),
});
export type MergeRequest = z.infer<typeof mergeRequestSchema>;

export const baseRequestSchema = mergeRequestSchema.omit({ submissions: true });
export type BaseRequest = z.infer<typeof baseRequestSchema>;

export interface Activities {
  /** Runs the base check. Resolves with true if the base fails and no task has fixed it yet. */
  checkBase: (request: BaseRequest) => Promise<boolean>;
  /** Runs a task from its last checkpoint until it is ready for the merge queue. */
  runTask: (request: TaskRequest) => Promise<TaskResult>;
  /** Resolves with the tasks that have merged. Why the others were rejected is in the merge journal. */
  merge: (request: MergeRequest) => Promise<string[]>;
}

/** An attempt's request for more of the budget. `usd` is what the attempt has committed so far; the rest of its grant is given back. */
export interface BudgetRequest extends Spend {
  task: string;
  /** Numbers the requests of one attempt, so that a repeated or late request can be ignored. */
  serial: number;
  neededUsd: number;
}

/** The answer to a `BudgetRequest`. `usd` is the total that the attempt may now spend. */
export const grantSchema = z.object({ epoch: z.number(), serial: z.number(), usd: z.number() });
export type Grant = z.infer<typeof grantSchema>;

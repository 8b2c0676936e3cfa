import * as z from 'zod';
import { errorInfoSchema } from '../core/errors.ts';
import { sessionSettingsSchema } from '../rollout/records.ts';

/* All that passes through Temporal. The text of a plan, steering and transcripts go through git, and only the ids of their commits come here. */

export const commitSchema = z.string().regex(/^([0-9a-f]{40}|[0-9a-f]{64})$/);

const runRefSchema = z.object({
  /** That of its session. */
  id: z.string().regex(/^[a-z0-9]+$/),
  /** The URL of its git remote. */
  remote: z.string().regex(/^[^-]/),
  /** The commit there that says what to run. */
  charter: commitSchema,
});
export type RunRef = z.infer<typeof runRefSchema>;

/** What a resume may change. */
const fleetSettingsSchema = sessionSettingsSchema.extend({ attended: z.boolean() });
export type FleetSettings = z.infer<typeof fleetSettingsSchema>;

/** It stands for something that the user has said, to one task or to all. */
export const commandRefSchema = z.object({
  /** Later orders have higher ones. */
  number: z.number(),
  task: z.string().optional(),
  commit: commitSchema,
  /** Steering bears on the tasks that follow too. */
  isSteering: z.boolean(),
});
export type CommandRef = z.infer<typeof commandRefSchema>;

/** A plan's tasks. Many wait for the very same others, so each such list is there once. */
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

export interface RunInput {
  run: RunRef;
  terms: FleetSettings;
  graph: PackedGraph;
  /** How many waiting tasks may be merged at once. */
  batch: number;
  heartbeatSeconds: number;
  /** These two are carried over from earlier executions. */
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

/** The server can give it with no worker's help. */
export const memoSchema = z.object({ cancelled: z.array(z.string()).default([]) });

export const taskRequestSchema = z.object({ run: runRefSchema, terms: fleetSettingsSchema, task: z.string() });
export type TaskRequest = z.infer<typeof taskRequestSchema>;

/** What one attempt at an activity has cost. `epoch` is when it was scheduled, so a later attempt has a higher one. */
export interface Spend {
  epoch: number;
  usd: number;
}

export type TaskResult = { bill?: Spend } & (
  | { status: 'done' | 'failed' | 'cancelled' | 'stopped' }
  | { status: 'paused'; pause: Pause }
  | { status: 'submitted'; checkpoint: string; lastOrder: number }
);

export const mergeRequestSchema = z.object({
  run: runRefSchema,
  terms: fleetSettingsSchema,
  submissions: z.array(z.object({ task: z.string(), checkpoint: commitSchema })),
});
export type MergeRequest = z.infer<typeof mergeRequestSchema>;

export const baseRequestSchema = mergeRequestSchema.omit({ submissions: true });
export type BaseRequest = z.infer<typeof baseRequestSchema>;

export interface Activities {
  /** Resolves with whether the base is red, and has yet to be mended. */
  checkBase: (request: BaseRequest) => Promise<boolean>;
  /** Takes a task from its last checkpoint as far as the merge queue. */
  runTask: (request: TaskRequest) => Promise<TaskResult>;
  /** Resolves with the tasks that have merged. The others have a reason waiting for them. */
  merge: (request: MergeRequest) => Promise<string[]>;
}

/** For a part of the budget. `usd` is what the attempt has committed so far, and it gives up whatever else it holds. */
export interface BudgetRequest extends Spend {
  task: string;
  /** It counts the asks of one attempt. */
  serial: number;
  neededUsd: number;
}

/** The answer to an ask: all that its attempt may now spend. */
export const grantSchema = z.object({ epoch: z.number(), serial: z.number(), usd: z.number() });
export type Grant = z.infer<typeof grantSchema>;

/* The schemas of what a fleet run stores on its git remote, besides its manifest. The keys are stored names. docs/fleet.md lists the refs. */
import * as z from 'zod';
import { errorInfoSchema } from '../../core/errors.ts';
import { entrySchema } from '../../rollout/records.ts';
import { commitSchema } from '../protocol.ts';
import type { StagingRepo } from './staging-repo.ts';
import { Journal } from './journal.ts';

/** The folder of refs that holds each task's journal. */
export const TASKS = 'tasks';
/** The ref of the integration branch. */
export const MAIN = 'main';

/** A rollout record without its `seq`, which is implied by its position in the journal. */
const timedRecordSchema = z.object({ time: z.number(), entry: entrySchema });
export type TimedRecord = z.infer<typeof timedRecordSchema>;

const submissionSchema = z.object({
  head: commitSchema,
  message: z.string(),
  summary: z.string(),
  assumptions: z.array(z.string()).optional(),
  isEmpty: z.boolean(),
  /** Whether the task's gates passed without relying on any ignored file. */
  isHermetic: z.boolean(),
  /** The task commits of the nested tasks that this work includes. */
  marks: z.array(commitSchema),
});
export type StoredSubmission = z.infer<typeof submissionSchema>;

/** A checkpoint: the new records of a task's session. With these and the `kept` commits, any fleet worker can continue the task. */
const taskEntrySchema = z.object({
  worker: z.string(),
  /** Path of the session's work folder on that fleet worker, which the paths in the records start with. */
  folder: z.string(),
  records: z.array(timedRecordSchema),
  kept: z.array(commitSchema),
  /** The number of the last user command that the records reflect. */
  lastOrder: z.number(),
  /** Set if the task has stopped to wait for its merge. */
  submission: submissionSchema.optional(),
});
export type TaskEntry = z.infer<typeof taskEntrySchema>;

const verdictSchema = z.object({
  task: z.string(),
  /** The commit of the task's journal entry that submitted the work. */
  checkpoint: commitSchema,
  /** The result of the merge: the task commit, the conflicts, or the error of a gate or hook. */
  admission: z.union([
    z.object({ commit: commitSchema }),
    z.object({ tip: commitSchema, conflicts: z.array(z.string()) }),
    z.object({ tip: commitSchema, error: errorInfoSchema }),
  ]),
  /** What the worker of a merged task assumed, for the tasks that come after it. */
  assumptions: z.array(z.string()).optional(),
});
export type MergeVerdict = z.infer<typeof verdictSchema>;

/** What one batch of the merge queue did, or what the base check did. */
const mergeEntrySchema = z.object({ records: z.array(timedRecordSchema), verdicts: z.array(verdictSchema) });
export type MergeEntry = z.infer<typeof mergeEntrySchema>;

/** The content of a user command. Temporal carries only a `CommandRef` to it. */
export const userCommandSchema = z.discriminatedUnion('type', [
  z.object({ type: z.literal('steer'), agent: z.string(), text: z.string(), interrupt: z.boolean() }),
  z.object({ type: z.literal('pause'), agent: z.string(), paused: z.boolean() }),
  z.object({ type: z.literal('cancel'), agent: z.string() }),
  z.object({
    type: z.literal('answer'),
    agent: z.string(),
    id: z.string(),
    allowed: z.boolean(),
    reason: z.string().optional(),
  }),
]);
export type UserCommand = z.infer<typeof userCommandSchema>;

export function taskJournal(staging: StagingRepo, manifestCommit: string, task: string): Journal<TaskEntry> {
  return new Journal(staging, manifestCommit, `${TASKS}/${task}`, taskEntrySchema);
}

export function mergeJournal(staging: StagingRepo, manifestCommit: string): Journal<MergeEntry> {
  return new Journal(staging, manifestCommit, 'merges', mergeEntrySchema);
}

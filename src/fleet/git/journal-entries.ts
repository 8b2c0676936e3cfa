import * as z from 'zod';
import { errorInfoSchema } from '../../core/errors.ts';
import { entrySchema } from '../../rollout/records.ts';
import { commitSchema } from '../protocol.ts';
import type { StagingRepo } from './staging-repo.ts';
import { Journal } from './journal.ts';

/* What a run keeps on its remote, besides its charter. docs/fleet.md lists the refs. */

export const TASKS = 'tasks';
/** The integration branch. */
export const MAIN = 'main';

/** A record, whose number is its place in the journal. */
const timedSchema = z.object({ time: z.number(), entry: entrySchema });
export type Timed = z.infer<typeof timedSchema>;

const submissionSchema = z.object({
  head: commitSchema,
  message: z.string(),
  summary: z.string(),
  isEmpty: z.boolean(),
  /** Whether its gates could have leant on no ignored file. */
  isHermetic: z.boolean(),
  /** The commits in it that mark tasks below its own. */
  marks: z.array(commitSchema),
});
export type SubmittedWork = z.infer<typeof submissionSchema>;

/** A checkpoint: what is new in the rollout of a task's session. With the commits that it keeps, any worker can go on from here. */
const taskPageSchema = z.object({
  worker: z.string(),
  /** The start of the paths of the session's worktrees on that worker. */
  folder: z.string(),
  records: z.array(timedSchema),
  kept: z.array(commitSchema),
  /** The last of the user's orders that the records show. */
  lastOrder: z.number(),
  /** Set if the task has stopped to wait for its merge. */
  submission: submissionSchema.optional(),
});
export type TaskEntry = z.infer<typeof taskPageSchema>;

const verdictSchema = z.object({
  task: z.string(),
  /** The page that submitted it. */
  checkpoint: commitSchema,
  admission: z.union([
    z.object({ commit: commitSchema }),
    z.object({ tip: commitSchema, conflicts: z.array(z.string()) }),
    z.object({ tip: commitSchema, error: errorInfoSchema }),
  ]),
});
export type MergeVerdict = z.infer<typeof verdictSchema>;

/** One turn of the merge queue, or the check of the base. */
const mergePageSchema = z.object({ records: z.array(timedSchema), verdicts: z.array(verdictSchema) });
export type MergeEntry = z.infer<typeof mergePageSchema>;

/** What an order says. */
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

export function taskJournal(staging: StagingRepo, charter: string, task: string): Journal<TaskEntry> {
  return new Journal(staging, charter, `${TASKS}/${task}`, taskPageSchema);
}

export function mergeJournal(staging: StagingRepo, charter: string): Journal<MergeEntry> {
  return new Journal(staging, charter, 'merges', mergePageSchema);
}

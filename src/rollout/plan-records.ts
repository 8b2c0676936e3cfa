/* The schemas of the rollout's records about plans and tasks. Their keys are stored, and so cannot be renamed. */
import * as z from 'zod';
import { errorInfoSchema } from '../core/errors.ts';
import { evidenceSchema, failFirstSchema } from '../core/evidence.ts';
import { EFFORTS } from '../core/messages.ts';
import { entry } from './entry.ts';
import { feedbackSchema, pullRequestSpecSchema } from './pull-request-records.ts';

/** A task is identified by its address, which is also the address of its worker, if it has one. */
const task = z.string();
/** A plan is identified by the address of the agent that it runs for. */
const plan = z.string();

/** A host's name. Absent for the local host. */
const host = z.string().optional();

const taskStatusSchema = z.enum(['done', 'failed', 'skipped', 'cancelled', 'pending']);
export type TaskStatus = z.infer<typeof taskStatusSchema>;

/** The kinds of challenge: a doubt for which a task's work goes back to its worker, without using an attempt. */
const challengeSchema = z.enum([
  'no-report',
  'no-change',
  'tests-kept',
  'gate-files',
  'stray-files',
  'barred-files',
  'kept-others-work',
  'fail-first',
  'needs',
]);
export type Challenge = z.infer<typeof challengeSchema>;

/** Who tries a task afresh: a model, and an effort if that is to differ from the session's. */
const successorSchema = z.object({ model: z.string(), effort: z.enum(EFFORTS).optional() });

const rulesSchema = z.object({
  setup: z.string().optional(),
  verify: z.string().optional(),
  copy: z.array(z.string()),
  protect: z.array(z.string()),
  strict: z.boolean().optional(),
});

const listingSchema = z.object({
  id: z.string(),
  title: z.string(),
  after: z.array(z.string()),
  /** `done` if the task's box was already ticked, `excluded` if the task was not selected to run. */
  state: z.enum(['open', 'done', 'excluded']),
  /** Whether the task's work must pass any gate. If absent, this is whether the plan has a gate. */
  gated: z.boolean().optional(),
});

const taskSpecSchema = z.object({
  id: z.string(),
  title: z.string(),
  body: z.string(),
  /** Identifies the task in git's history, by its Myco-Task-Key trailer. Older sessions have none. */
  key: z.string().optional(),
  /** The task's dependencies, limited to the tasks that are being run. */
  after: z.array(z.string()),
  files: z.array(z.string()),
  /** The paths that the plan lists in this task's `files:` field. Absent if those are all of `files`. */
  statedFiles: z.array(z.string()).optional(),
  verify: z.string().optional(),
  run: z.string().optional(),
  timeoutSeconds: z.number().optional(),
  budgetUsd: z.number().optional(),
  /** The hosts that the task may run on. If absent, the task runs on the host where its work lands. */
  hosts: z.array(z.string()).optional(),
  /** The role and model of the task's worker. A `run` task has neither, and a subplan of only `run` tasks has no model. */
  role: z.string().optional(),
  model: z.string().optional(),
  /** The model that reviews the task's work. Absent if none does. */
  reviewModel: z.string().optional(),
  /** The task's `fail_first` setting. A session stored by a myco that had no fail-first check lacks it, and skips that check. */
  failFirst: failFirstSchema.optional(),
  /** Who tries the task afresh, in turn, when it has failed. */
  escalate: z.array(successorSchema).optional(),
  /** Set if `myco follow` has added the task. */
  feedback: feedbackSchema.optional(),
  get subplan() {
    return resolvedPlanSchema.optional();
  },
});
/** A task as it is to be run. */
export type TaskSpec = z.infer<typeof taskSpecSchema>;

const planTasksSchema = z.object({
  name: z.string(),
  path: z.string(),
  tasks: z.array(z.object({ id: z.string(), title: z.string() })),
});
/** Some tasks of one plan file. */
export type PlanTasks = z.infer<typeof planTasksSchema>;

export const resolvedPlanSchema = z.object({
  /** The plan's file: `name` as the user gave it, and `path` absolute with symlinks resolved. */
  name: z.string(),
  path: z.string(),
  context: z.string(),
  /** The folder that the plan was started in, relative to the repository's root. Absent for the root itself. */
  startedIn: z.string().optional(),
  /** Every task in the file. `tasks` has only those that are to be run. */
  listed: z.array(listingSchema),
  get tasks() {
    return z.array(taskSpecSchema);
  },
  rules: rulesSchema,
  /** The gate of the merged whole, which no worker is shown. */
  accept: z.string().optional(),
  /** The model that reviews the merged whole. Absent if none does. */
  reviewModel: z.string().optional(),
  /** The plan's `agent`, `fail_first`, `review` and `escalate` settings, kept for tasks that are added while the plan runs. */
  agent: z.string().optional(),
  failFirst: failFirstSchema.optional(),
  review: z.union([z.boolean(), z.string()]).optional(),
  escalate: z.array(z.string()).optional(),
  /** The reports of tasks that were done before this run. */
  earlierReports: z.array(z.object({ id: z.string(), report: z.string() })).optional(),
  attempts: z.number(),
  /** The pool of hosts for the tasks that name none, and for the gates that belong to no task. */
  hosts: z.array(z.string()).optional(),
  /** False leaves the work on the integration branch. */
  merge: z.boolean(),
  /** Set if the work goes to a pull request, and not to the user's checkout. */
  pullRequest: pullRequestSpecSchema.optional(),
  /** How the plan's file was read: the flags that chose and ordered its tasks, and its `stamp` then. Absent in older sessions. */
  asked: z
    .object({
      only: z.array(z.string()).optional(),
      order: z.enum(['declared', 'sequential']).optional(),
      review: z.union([z.boolean(), z.string()]).optional(),
      lastEffort: z.enum(EFFORTS).optional(),
      checkedOrder: z
        .array(z.object({ id: z.string(), after: z.array(z.string()), files: z.array(z.string()) }))
        .optional(),
      stamp: z.string(),
    })
    .optional(),
  /** Whether tasks that have landed before are repeated. */
  again: z.boolean().optional(),
  /** The tasks that landed in an earlier run. They are not run again, but their boxes are ticked. */
  landedBefore: z.array(planTasksSchema).optional(),
});
/** A plan that has been read and checked, with all the plans that it includes, and how to run it. */
export type ResolvedPlan = z.infer<typeof resolvedPlanSchema>;

const pendingMergeSchema = z.object({
  /** The commit of the task's work before the merge. */
  ours: z.string(),
  paths: z.array(z.string()),
  /** The conflicted `paths` that have no conflict markers, such as binary or deleted files. */
  unmarked: z.array(z.string()),
});

/** The task starts again, in a new worktree on the latest work. A task that was only skipped is opened by this record too. */
export const retriedEntry = entry('task.retried', {
  task,
  /** Why the task starts again: it is escalated, the user asked for it, or its worker `needs` other tasks to merge first. */
  cause: z.enum(['escalate', 'user', 'needs']),
  needs: z.array(z.string()).optional(),
  ...successorSchema.partial().shape,
  /** Tells the new worker what was tried, and how it failed. */
  account: z.string().optional(),
  /** `earlier` is the commit with the work so far, and `keepsWork` is whether the task continues from it. */
  earlier: z.string().optional(),
  keepsWork: z.boolean().optional(),
  /** Set if the worker keeps its conversation, as after a question. Otherwise its transcript is new. */
  keepsTranscript: z.boolean().optional(),
  /** Set if the task's nested plan goes on after a question: the paths of the tasks to retry, or none for all. */
  nested: z.array(z.string()).optional(),
});

export const planEntries = [
  /** Stores the resolved plan, as `commission`. A resumed session runs this copy, even if the plan's file has changed. */
  entry('plan.commissioned', { plan, commission: resolvedPlanSchema, isolated: z.boolean() }),
  entry('plan.started', {
    plan,
    /** The plan's file. Null for a child agent in a worktree, which is recorded as a plan with that child as its only task. */
    file: z.string().nullable(),
    /** The integration branch and the commit that it starts from. Null when tasks share the folder. */
    branch: z.string().nullable(),
    base: z.string().nullable(),
    /** The branch that the work is to land on. Null in a shared folder, and for a detached HEAD. */
    onto: z.string().nullable(),
    options: rulesSchema.extend({ attempts: z.number(), merge: z.boolean() }),
    tasks: z.array(listingSchema.extend({ task })),
  }),
  entry('plan.checked', {
    plan,
    /** The failure of the base check, if it failed. */
    error: errorInfoSchema.optional(),
    /** Set if no worker could fix the failure, so that no task runs. */
    stops: z.boolean().optional(),
    /** Set if the inferred `setup` is not to be used, because it fails or the gate passes only without it. */
    skipsSetup: z.boolean().optional(),
  }),
  /** Written just before the integration branch moves. With a `task`, this record is what makes that task merged. */
  entry('plan.advanced', {
    plan,
    commit: z.string(),
    task: task.optional(),
    /** Set if no gate has run on this exact commit, because it is in the middle of a batch or has been rebased. */
    unproven: z.boolean().optional(),
    /** Set if `setup` and the gates have passed on this commit in a fresh checkout. */
    fresh: z.boolean().optional(),
    /** The user's commit that the new tip merges in. */
    merges: z.string().optional(),
    /** The user's commit that the work has been rebased onto. */
    rebasedOnto: z.string().optional(),
    /** Maps the old id of each rewritten task commit to its new id. */
    renamed: z.record(z.string(), z.string()).optional(),
    /** The tasks that this record reopens: those whose work is taken off the branch, and those that were postponed. */
    takenBack: z.array(task).optional(),
  }),
  /** Adds a task to a plan that is running. `spec.id` is new to the plan. */
  entry('plan.extended', { plan, spec: taskSpecSchema, listing: listingSchema.extend({ task }) }),
  /** The user has edited the plan's file. `put` has each task that is new or changed, and `removed` the ids of those that are gone. */
  entry('plan.changed', {
    plan,
    put: z.array(z.object({ spec: taskSpecSchema, listing: listingSchema.extend({ task }) })),
    removed: z.array(z.string()),
  }),
  /** A plan that had ended goes on. If it has no work that is yet to land, it starts from a new `base`, on the branch `onto`. */
  entry('plan.reopened', { plan, base: z.string().optional(), onto: z.string().nullable().optional() }),
  /** What `accept` or a review found about the merged whole. It holds until the next task merges. `output` is that of `accept`. */
  entry('plan.evidence', { plan, evidence: evidenceSchema, output: z.string().optional() }),
  entry('plan.ended', {
    plan,
    status: z.enum(['done', 'failed', 'cancelled']),
    landed: z.boolean(),
    text: z.string(),
    error: errorInfoSchema.optional(),
  }),

  /** `base` is the commit that the task starts from, or the fingerprint of a shared folder. */
  entry('task.started', { task, folder: z.string(), branch: z.string().nullable(), base: z.string(), host }),
  /** The task's host stayed down, so the task has a new worktree on another host. */
  entry('task.moved', { task, folder: z.string(), host, from: z.string() }),
  entry('task.phase', {
    task,
    phase: z.enum(['setup', 'work', 'gate', 'merge']),
    attempt: z.number(),
    /** The worker's summary of its work. Set for the `gate` phase. */
    summary: z.string().optional(),
  }),
  /** What the worker said when it handed its work in, or gave up. `isPlain` is set if it did not call `report`. */
  entry('task.reported', { task, summary: z.string(), isPlain: z.boolean().optional() }),
  /** The worker has a question for the user, and the task waits for a steer. */
  entry('task.asked', { task, question: z.string() }),
  retriedEntry,
  /** What checks found about the work. It holds until the worker hands in new work. */
  entry('task.evidence', { task, evidence: z.array(evidenceSchema) }),
  /** The task's branch now holds its work: as `submitted` to the gate, or else as it was when the task stopped. */
  entry('task.saved', { task, commit: z.string(), submitted: z.boolean() }),
  /** Held work: the task has `verify: none` and fails the plan's gate, so its task commit waits on its branch for a task that fixes it. */
  entry('task.held', { task, commit: z.string() }),
  /** A rejection: the task's work goes back to its worker. */
  entry('task.returned', {
    task,
    /** The number of the attempt that begins now. */
    attempt: z.number(),
    error: errorInfoSchema,
    /** Tells the worker what to do about the error. */
    advice: z.string(),
    /** Set if the worker may keep the work as it is, and say why. */
    challenges: z.array(challengeSchema).optional(),
    /** The files that the challenges are about. */
    paths: z.array(z.string()).optional(),
    /** The commit of the integration branch that the work conflicts with. */
    clashedWith: z.string().optional(),
    /** Set if a merge has stopped on conflicts in the task's worktree. */
    pendingMerge: pendingMergeSchema.optional(),
  }),
  entry('task.ended', {
    task,
    status: taskStatusSchema,
    summary: z.string().optional(),
    /** The task commit on the integration branch. */
    commit: z.string().optional(),
    /** Set if the task was accepted without changing any file. */
    empty: z.boolean().optional(),
    /** Set if the task is `pending` because the commit that it was built on fails. The task is reopened once that is fixed. */
    postponed: z.boolean().optional(),
    /** The branch that keeps work which did not merge, and the folder too if the branch cannot hold all of it. */
    branch: z.string().optional(),
    folder: z.string().optional(),
    error: errorInfoSchema.optional(),
  }),
  entry('check', {
    /** Absent if the command ran for no single task: on the base, on the result that is to land, or for a batch of `tasks`. */
    task: task.optional(),
    tasks: z.array(task).optional(),
    /** At `fail-first` the gate runs on a task's tests without its code, and is meant to fail. `ahead` is for a task that has yet to start. */
    stage: z.enum(['base', 'task', 'merged', 'landing', 'fail-first', 'accept', 'ahead']),
    kind: z.enum(['setup', 'gate', 'run']),
    command: z.string(),
    host,
    passed: z.boolean(),
    /** Set if this gate failed while other gates were running, and this is its rerun alone. */
    isRerun: z.boolean().optional(),
    seconds: z.number(),
    output: z.string(),
  }),
] as const;

export type PlanEntry = z.infer<(typeof planEntries)[number]>;
export type Conflict = z.infer<typeof pendingMergeSchema>;

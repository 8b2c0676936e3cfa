import * as z from 'zod';
import { errorInfoSchema } from '../core/errors.ts';
import { entry } from './entry.ts';

/** A task is known by its address, which is also its worker's if it has one. */
const task = z.string();
/** A plan is known by the address of the agent that it runs for. */
const plan = z.string();

/** Absent for this machine. */
const host = z.string().optional();

const taskStatusSchema = z.enum(['done', 'failed', 'skipped', 'cancelled', 'pending']);
export type TaskStatus = z.infer<typeof taskStatusSchema>;

const rulesSchema = z.object({
  setup: z.string().optional(),
  verify: z.string().optional(),
  copy: z.array(z.string()),
  protect: z.array(z.string()),
});

const listingSchema = z.object({
  id: z.string(),
  title: z.string(),
  after: z.array(z.string()),
  /** `done` if its box was already ticked, `excluded` if it was not asked for. */
  state: z.enum(['open', 'done', 'excluded']),
  /** Whether its work has to pass any gate. The default is whether the plan has one. */
  gated: z.boolean().optional(),
});

const taskSpecSchema = z.object({
  id: z.string(),
  title: z.string(),
  body: z.string(),
  /** Names its work in git's history. Older sessions have none. */
  key: z.string().optional(),
  /** Only the tasks that are being run. */
  after: z.array(z.string()),
  files: z.array(z.string()),
  verify: z.string().optional(),
  run: z.string().optional(),
  timeoutSeconds: z.number().optional(),
  budgetUsd: z.number().optional(),
  /** The hosts that it may run on. With none, it runs where its work is to land. */
  hosts: z.array(z.string()).optional(),
  /** Of its worker. A command has neither, and a plan of commands has no model. */
  role: z.string().optional(),
  model: z.string().optional(),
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
  /** The plan's file: as the user named it, and absolute with links resolved. */
  name: z.string(),
  path: z.string(),
  context: z.string(),
  /** The folder that it was started in, from the root of the repository. Absent for the root. */
  startedIn: z.string().optional(),
  /** Every task of the file, and those of them that are to be run. */
  listed: z.array(listingSchema),
  get tasks() {
    return z.array(taskSpecSchema);
  },
  rules: rulesSchema,
  attempts: z.number(),
  /** The pool of hosts for the tasks that name none, and for the gates that belong to no task. */
  hosts: z.array(z.string()).optional(),
  /** False leaves the work on the integration branch. */
  merge: z.boolean(),
  /** Whether tasks that have landed before are repeated. */
  again: z.boolean().optional(),
  /** The tasks that are skipped because they have landed before, and are only to be ticked. */
  landedBefore: z.array(planTasksSchema).optional(),
});
/** A plan that has been read and checked, with all the plans that it includes, and how to run it. */
export type ResolvedPlan = z.infer<typeof resolvedPlanSchema>;

const pendingMergeSchema = z.object({
  /** The work as it was before the merge. */
  ours: z.string(),
  paths: z.array(z.string()),
  /** Those of the paths that show no sign of their conflict. */
  unmarked: z.array(z.string()),
});

export const planEntries = [
  /** A resumed session runs this, whatever has become of the file. */
  entry('plan.commissioned', { plan, commission: resolvedPlanSchema, isolated: z.boolean() }),
  entry('plan.started', {
    plan,
    /** Null for a child that was spawned into a worktree, which is a plan whose one task is itself. */
    file: z.string().nullable(),
    /** The integration branch and the commit that it starts from. Null when tasks share the folder. */
    branch: z.string().nullable(),
    base: z.string().nullable(),
    /** The branch that it is to land on. Null also for a detached HEAD. */
    onto: z.string().nullable(),
    options: rulesSchema.extend({ attempts: z.number(), merge: z.boolean() }),
    tasks: z.array(listingSchema.extend({ task })),
  }),
  entry('plan.checked', {
    plan,
    /** How the base fails its checks, if it does. */
    error: errorInfoSchema.optional(),
    /** The failure is not one that a worker could mend, so no task runs. */
    stops: z.boolean().optional(),
    /** The inferred `setup` failed, and the gate passes without it. */
    skipsSetup: z.boolean().optional(),
  }),
  /** The integration branch is about to move. With a `task`, this record is what merges it. */
  entry('plan.advanced', {
    plan,
    commit: z.string(),
    task: task.optional(),
    /** It is in the middle of a batch, so no gate has run on this very commit. */
    unproven: z.boolean().optional(),
    /** `setup` and the gates have passed on this commit in a fresh checkout. */
    fresh: z.boolean().optional(),
    /** The commit of the user's that it merges in. */
    merges: z.string().optional(),
    /** The commit of the user's that the work has been rebased onto. */
    rebasedOnto: z.string().optional(),
    /** The new id of each task's commit that had to be made again, by its old id. */
    renamed: z.record(z.string(), z.string()).optional(),
    /** The tasks that it opens again: those whose work it takes off the branch, and those that were postponed. */
    takenBack: z.array(task).optional(),
  }),
  entry('plan.ended', {
    plan,
    status: z.enum(['done', 'failed', 'cancelled']),
    landed: z.boolean(),
    text: z.string(),
    error: errorInfoSchema.optional(),
  }),

  /** `base` is the commit that it starts from, or the fingerprint of a shared folder. */
  entry('task.started', { task, folder: z.string(), branch: z.string().nullable(), base: z.string(), host }),
  /** Its host stayed down, and it has a new worktree on another. */
  entry('task.moved', { task, folder: z.string(), host, from: z.string() }),
  entry('task.phase', {
    task,
    phase: z.enum(['setup', 'work', 'gate', 'merge']),
    attempt: z.number(),
    /** At the gate: what its worker said of the work. */
    summary: z.string().optional(),
  }),
  /** Its branch holds its work: as it was `submitted` to the gate, or else as it was when it stopped. */
  entry('task.saved', { task, commit: z.string(), submitted: z.boolean() }),
  /** It has `verify: none` and is red, so the commit that marks it waits on its branch for a task that mends it. */
  entry('task.held', { task, commit: z.string() }),
  entry('task.returned', {
    task,
    /** The one that begins now. */
    attempt: z.number(),
    error: errorInfoSchema,
    /** What the worker should know and do about it. */
    advice: z.string(),
    /** The commit of the integration branch that it conflicts with. */
    clashedWith: z.string().optional(),
    /** A merge that has stopped on conflicts in its worktree. */
    pendingMerge: pendingMergeSchema.optional(),
  }),
  entry('task.ended', {
    task,
    status: taskStatusSchema,
    summary: z.string().optional(),
    /** The commit that marks it on the integration branch. */
    commit: z.string().optional(),
    /** It was accepted with no change to any file. */
    empty: z.boolean().optional(),
    /** It is `pending`, because what it was built on fails. It is opened again once that has been put right. */
    postponed: z.boolean().optional(),
    /** The branch that keeps work which did not merge, and the folder too if the branch cannot hold all of it. */
    branch: z.string().optional(),
    folder: z.string().optional(),
    error: errorInfoSchema.optional(),
  }),
  entry('check', {
    /** Absent for a check of the base, or of the result before it lands. */
    task: task.optional(),
    tasks: z.array(task).optional(),
    stage: z.enum(['base', 'task', 'merged', 'landing']),
    kind: z.enum(['setup', 'gate', 'run']),
    command: z.string(),
    host,
    passed: z.boolean(),
    /** A gate that failed beside others, and has been run again alone. */
    isRerun: z.boolean().optional(),
    seconds: z.number(),
    output: z.string(),
  }),
] as const;

export type PlanEntry = z.infer<(typeof planEntries)[number]>;
export type Conflict = z.infer<typeof pendingMergeSchema>;

/* What the driver, the steps and the checks of a task share. */

import { childOf, type Address } from '../core/address.ts';
import type { Git } from '../git/git.ts';
import type { Host } from '../hosts/host.ts';
import type { HostPool } from '../hosts/host-pool.ts';
import type { HostFaults } from '../limits/host-faults.ts';
import type { Mailboxes } from '../mailbox/mailboxes.ts';
import type { Model } from '../models/model.ts';
import type { TaskFacts } from '../rollout/plan-facts.ts';
import type { ResolvedPlan, TaskSpec } from '../rollout/plan-records.ts';
import type { EntryOf } from '../rollout/records.ts';
import type { Rollout } from '../rollout/rollout.ts';
import type { LiveAgent } from '../supervisor/registry.ts';
import type { TreeRestorer } from '../supervisor/restore.ts';
import type { Supervisor } from '../supervisor/supervisor.ts';
import type { PlanCommands } from '../workspace/plan-commands.ts';
import type { TaskCheckout, Workspace } from '../workspace/workspace.ts';
import { TaskWorktree } from '../workspace/worktree/task-worktree.ts';
import type { ChangedFile } from './change.ts';
import type { ConflictWatcher } from './conflict-watcher.ts';
import type { Placement } from './placement.ts';
import type { PlanContext, UpstreamContext } from './prompt.ts';
import type { TaskRecorder } from './records.ts';

/** What all the tasks of one plan share. */
export interface TaskDeps {
  session: string;
  rollout: Rollout;
  mailboxes: Mailboxes;
  supervisor: Supervisor;
  restorer: TreeRestorer;
  hostPool: HostPool;
  hostFaults: HostFaults;
  placement: Placement;
  workspace: Workspace;
  commands: PlanCommands;
  conflictWatcher: ConflictWatcher;
  /** git in the user's checkout. */
  userGit: Git;
  /** The host on which the work will land. A task that names no host runs there. */
  landingHost: Host;
  planContext: PlanContext;
  maxAttempts: number;
  /** Whether the plan can run the fail-first check after a task has merged. Only a plan that this session schedules can. */
  triesAfterMerge: boolean;
  /** Resolves a model as a resolved plan names it. */
  modelNamed: (name: string) => Promise<Model>;
  /** Runs the plan that a task includes, in that task's checkout. Resolves with a summary, or throws why it failed. */
  runSubplan: (subplan: ResolvedPlan, owner: LiveAgent, signal: AbortSignal) => Promise<string>;
  /** Called with a bug in myco itself, so that its stack is not lost. */
  onFault: (error: unknown) => void;
}

export interface LiveTask {
  spec: TaskSpec;
  /** The task's node in the tree of agents, which is also its worker if it has one. */
  agent: LiveAgent;
  /** The task as the rollout shows it. It changes with each record. */
  facts: Readonly<TaskFacts>;
  deps: TaskDeps;
}

/** What a running task may ask of whoever schedules it. */
export interface Schedule {
  /** Gives the context on earlier tasks for this task's prompt. Called only when the task's checkout is opened, so that it is up to date. */
  upstream: () => UpstreamContext;
  /** Called each time that the task's work begins, so that the scheduler can prepare upcoming tasks while the worker is busy. */
  onWork?: () => void;
  /** Why the task cannot wait for these other tasks, if it cannot. */
  whyNotWaitFor: (ids: string[]) => string | undefined;
  /** Called when the task has its slots. Resolves with false if the user has edited or removed it meanwhile. */
  begin?: () => Promise<boolean>;
}

/** A task whose checkout is open. */
export interface OpenTask<Checkout extends TaskCheckout = TaskCheckout> extends LiveTask {
  checkout: Checkout;
  upstream: UpstreamContext;
  /** The records that a step or a check may write. The driver writes those that move the task on. */
  records: Pick<TaskRecorder, 'reported' | 'found'>;
  /** Aborts when the task is cancelled, runs out of time or loses its host. */
  signal: AbortSignal;
}

/** A task whose work is committed. */
export interface CommittedTask extends OpenTask<TaskWorktree> {
  /** The commit that the task's own work is built on, and what the work changes there. */
  from: string;
  change: ChangedFile[];
}

/** Judges a task's work. Resolves with a rejection to send the work back, and throws to fail the task at once. */
export type TaskCheck<Task extends OpenTask = OpenTask> = (task: Task) => Promise<Rejection | undefined>;

/** Why work goes back to its worker: an `error` for the user, and `advice` for the worker. */
export interface Rejection extends Omit<EntryOf<'task.returned'>, 'type' | 'task' | 'attempt'> {
  /** Set if trying again uses no attempt: other work merged first, or the work is only challenged. */
  isFreeRetry?: boolean;
}

export type TaskEnding = Omit<EntryOf<'task.ended'>, 'type' | 'task'>;

export type AcceptedWork = Pick<TaskEnding, 'summary' | 'commit' | 'empty'>;

/** Work that has passed its checks, for a merge queue in another process. */
export interface SubmittedWork {
  head: string;
  /** The message for the task's commit. */
  message: string;
  summary: string;
  assumptions: string[];
  isEmpty: boolean;
  /** Whether the gates passed with no ignored file that a fresh checkout would lack. */
  isHermetic: boolean;
}

/** False for a task that works in a shared folder, where nothing is committed or merged. */
export function hasWorktree(task: OpenTask): task is OpenTask<TaskWorktree> {
  return task.checkout instanceof TaskWorktree;
}

/** Whether all the work is that of the plan which the task includes, and so has been checked task by task. */
export function isOnlySubplanWork({ spec, facts }: LiveTask): boolean {
  return spec.subplan !== undefined && !facts.hasPrompt;
}

/** The address of another task of the same plan. */
export function siblingOf({ parent }: LiveAgent, id: string): Address {
  return childOf(parent?.address ?? '', id);
}

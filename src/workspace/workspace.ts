/* The interface to where a plan's tasks work. `GitWorkspace` gives each task a worktree, and `SharedFolder` has them all in one folder. */

import type { Address } from '../core/address.ts';
import type { ErrorInfo } from '../core/errors.ts';
import type { Semaphore } from '../core/semaphore.ts';
import type { RewrittenIds } from '../git/rewrite.ts';
import type { HostPool } from '../hosts/host-pool.ts';
import type { Host } from '../hosts/host.ts';
import type { SandboxedFolder, Sandbox } from '../hosts/sandbox/sandbox.ts';
import { NO_GATE } from '../plan/plan.ts';
import type { TaskSpec } from '../rollout/plan-records.ts';
import type { EntryOf } from '../rollout/records.ts';
import type { Rollout } from '../rollout/rollout.ts';
import type { PlanCommands } from './plan-commands.ts';

/** How the work of a plan is prepared and judged. */
export interface Rules {
  setup?: string;
  verify?: string;
  /** Ignored files that a worktree needs. */
  copy: string[];
  /** Globs of what no task may change. */
  protect: string[];
  /** Whether work that would only be flagged fails instead. */
  strict?: boolean;
}

export interface WorkspaceOptions {
  /** The agent that the plan runs for. If the rollout already has that plan, the workspace opens as it was left. */
  owner: Address;
  rollout: Rollout;
  hostPool: HostPool;
  sandbox: Sandbox;
  /** The hosts that may run the gates which belong to no task. With none, those run where the work lands. */
  hosts: string[] | undefined;
  commands: PlanCommands;
  rules: Rules;
  /** The tasks that the plan began with. The rollout has those that were added since. */
  tasks: TaskSpec[];
  session: string;
  /** The root of the user's checkout. */
  userCheckout: string;
  planFile: string | undefined;
  /** The command that the plan's merged work must pass as a whole. */
  accept?: string;
  /** Rewords the message of each commit that merges. */
  reword?: (message: string) => string;
  /** The paths of the session's plans that have an `accept`, which workers must not read. */
  plansWithAccept: string[];
  /** The prefix of the names of the workspace's branches. */
  branches: string;
  /** `$MYCO_HOME`, which may be inside a shared folder. */
  home: string;
  /** How many waiting tasks the merge queue may gate at once. */
  batch: number;
  reusesWorktrees: boolean;
  /** The workspace's subfolder of the session's work folder, on each host. */
  scope: string;
  /** Variables for the commands that belong to no task. */
  env: Record<string, string>;
  /** Set if the integration branch is kept by another process. */
  startPoint?: StartPoint;
}

/** What a new task starts from: the tip of the integration branch, and the commits of any held work that the task is `after`. */
export interface StartPoint {
  tip: string;
  held: string[];
}

/** A checkout that finished work lands in: the user's, or the worktree of a task that has a subplan or a child. */
export interface Destination extends Pick<SandboxedFolder, 'host' | 'folder' | 'api'> {
  /** Allows one landing at a time in this checkout. */
  landings: Semaphore;
  /** Commits a worktree's uncommitted files, if it can. Absent for the user's checkout, where myco never does that. */
  checkpoint?: () => Promise<void>;
}

/** What a workspace needs to know of a task. */
export interface TaskRef {
  address: Address;
  id: string;
  title: string;
  /** Goes into the task's commit, so that a later run of the plan knows that the task has landed. */
  key?: string;
  host: Host;
  /** The tasks that this one builds on. */
  after: Address[];
  verify?: string;
  env: Record<string, string>;
}

/** The commands that a task's work must pass. */
export function gatesOf(rules: Rules, { verify }: Pick<TaskRef, 'verify'>): string[] {
  return verify === NO_GATE ? [] : [...new Set([rules.verify, verify])].filter((command) => command !== undefined);
}

/** The tasks of a workspace's plan, including those that were added on the way. */
export function tasksIn({ owner, tasks, rollout }: WorkspaceOptions): TaskSpec[] {
  return rollout.state.specsOf(owner, tasks);
}

/** Where the work of a task that did not merge is kept. */
export interface SavedWork {
  branch?: string;
  /** Set if the branch cannot hold all of the work, so that the worktree is kept too. */
  folder?: string;
}

/** Where one task is worked on: its own `TaskWorktree`, or a shared folder. */
export interface TaskCheckout {
  folder: string;
  sandboxed: SandboxedFolder;
  /** The task's branch. Null in a shared folder. */
  branch: string | null;
  /** What `hasChanges` compares with: a commit, or the fingerprint of a shared folder. */
  base: string;
  /** False if an earlier run of the task left this checkout, which is then already set up. */
  isNew: boolean;
  /** Variables for every command that runs in the checkout. */
  env: Record<string, string>;
  /** Where the work of the task's subplan and children lands. Absent in a shared folder. */
  destination?: Destination;
  /** The `setup` that has run in the checkout, if this process knows of one. */
  readonly setupCommand?: string;
  /** Runs `setup`, and resolves with its failure if it has one. */
  setUp(signal: AbortSignal): Promise<ErrorInfo | undefined>;
  hasChanges(): Promise<boolean>;
  /** Runs the task's gates, and resolves with the first failure. */
  runGates(signal: AbortSignal): Promise<ErrorInfo | undefined>;
  /** Makes the checkout ready for the worker again, after its work has been checked. */
  returnToWorker(): Promise<void>;
  /** Notes that the work is accepted. Resolves with the task's commit, and whether it changed no file. */
  accept(): Promise<{ commit?: string; empty: boolean }>;
}

/** The result of the base check, which tries `setup`, the gate and the hooks before any task runs. */
export type BaseResult = Omit<EntryOf<'plan.checked'>, 'type' | 'plan'>;

/** The integration branch without the work that fails in a fresh checkout. */
export interface FreshCheckResult {
  tip: string;
  renamed: RewrittenIds;
  /** The tasks to run again: those taken off the branch, and any that were postponed. */
  takenBack: Address[];
  /** The `takenBack` tasks that caused a failure. The others depended on them, or were still waiting to run. */
  culprits: { task: Address; error: ErrorInfo }[];
}

/** Where the tasks of one plan are worked on and brought together. */
export interface Workspace {
  /** The integration branch, its first commit and the branch that it is to land on. All null in a shared folder. */
  origin: Pick<EntryOf<'plan.started'>, 'branch' | 'base' | 'onto'>;
  /** The plan and the documents beside it, by the paths at which a worker can read them. */
  documents: string[];
  /** Warnings for whoever asked for the plan, to be shown before it starts. */
  warnings: string[];
  /** Runs `setup` and the plan's gate on the base, before any task starts. */
  checkBase(signal: AbortSignal): Promise<BaseResult>;
  /** A more thorough `checkBase`, for `--check`. Resolves with each failure. */
  rehearse(signal: AbortSignal): Promise<BaseResult[]>;
  /** Makes a host ready for the plan's tasks. Throws if it cannot take them. */
  prepare(host: Host): Promise<void>;
  /** Has `count` worktrees made for the tasks that will start next, without waiting for them. */
  prepareWorktrees(count: number): void;
  /** Opens the task's checkout, as it was left if the task has been started on that host before. */
  open(task: TaskRef, signal: AbortSignal): Promise<TaskCheckout>;
  /** Frees the worktree and branches that a task no longer needs. Its `task.ended` record must be on disk. */
  clear(task: Address): Promise<void>;
  /** Tries to merge held work, once no task is left that could fix it. Resolves with the failure if it is still red. */
  settleHeldWork(task: Address, signal: AbortSignal): Promise<ErrorInfo | undefined>;
  /** Runs the fresh check on work that is for the user. If some tasks must run again, resolves with the branch without them. */
  checkFresh(signal: AbortSignal): Promise<FreshCheckResult | undefined>;
  /** Moves the integration branch to `remainder`. The rollout shows its tasks as open again before this method first awaits. */
  takeBack(remainder: FreshCheckResult): Promise<void>;
  /** Lands the merged work, and resolves with a sentence that says where. Throws `LandingBlocked` if that is not safe. */
  land(signal: AbortSignal): Promise<string>;
  close(): Promise<void>;
}

import type { Address } from '../core/address.ts';
import type { ErrorInfo } from '../core/errors.ts';
import type { Semaphore } from '../core/semaphore.ts';
import type { HostPool } from '../hosts/host-pool.ts';
import type { Host } from '../hosts/host.ts';
import type { SandboxedFolder, Sandbox } from '../hosts/sandbox/sandbox.ts';
import { NO_GATE } from '../plan/plan.ts';
import type { TaskSpec } from '../rollout/plan-records.ts';
import type { EntryOf } from '../rollout/records.ts';
import type { Rollout } from '../rollout/rollout.ts';
import type { PlanCommands } from './plan-commands.ts';
import type { Remainder } from './merge/fresh-check.ts';
import type { WorkInProgress } from './worktree/work-in-progress.ts';

/** How the work of a plan is prepared and judged. */
export interface Rules {
  setup?: string;
  verify?: string;
  /** Ignored files that a worktree needs. */
  copy: string[];
  /** Globs of what no task may change. */
  protect: string[];
}

export interface WorkspaceOptions {
  /** The agent that the work is for. If the rollout has its plan, the workspace opens as that was left. */
  owner: Address;
  rollout: Rollout;
  hostPool: HostPool;
  sandbox: Sandbox;
  /** The hosts that may run the gates which belong to no task. With none, those run where the work lands. */
  hosts: string[] | undefined;
  commands: PlanCommands;
  rules: Rules;
  /** The tasks of the plan that the workspace is for. */
  tasks: TaskSpec[];
  session: string;
  /** The root of the user's checkout, from which files are lent. */
  checkout: string;
  planFile: string | undefined;
  /** The start of the names of its branches. */
  branches: string;
  /** `$MYCO_HOME`, which may be inside the folder. */
  home: string;
  /** How many waiting tasks the merge queue may gate at once. */
  batch: number;
  reusesWorktrees: boolean;
  /** Its folder under the session's `work`, on each machine. */
  scope: string;
  /** For the commands that run on behalf of no task. */
  env: Record<string, string>;
}

/** A checkout that finished work lands in: the user's, or the worktree of a task that handed work on. */
export interface Destination extends Pick<SandboxedFolder, 'host' | 'folder' | 'api'> {
  /** One at a time. */
  landings: Semaphore;
  /** Commits what is lying there, if it can. The user's files are never committed for them. */
  checkpoint?: () => Promise<void>;
}

/** What a workspace needs to know of a task. */
export interface TaskRef {
  address: Address;
  id: string;
  title: string;
  /** Goes into its commit, so that a later run of the plan knows that it has landed. */
  key?: string;
  /** Where it is to be worked on. */
  host: Host;
  /** The tasks that it builds on. */
  after: Address[];
  verify?: string;
  env: Record<string, string>;
}

/** The commands that a task's work must pass. */
export function gatesOf(rules: Rules, { verify }: Pick<TaskRef, 'verify'>): string[] {
  return verify === NO_GATE ? [] : [...new Set([rules.verify, verify])].filter((command) => command !== undefined);
}

/** Why work was not accepted, and so goes back to its worker. */
export interface Rejection extends Omit<EntryOf<'task.returned'>, 'type' | 'task' | 'attempt'> {
  /** It came of other work landing first, so it does not use up an attempt. */
  isFreeRetry?: boolean;
}

/** Work that is not accepted and has no setback was taken back before the merge. */
export type SubmitResult =
  { accepted: true; commit?: string; empty?: boolean } | { accepted: false; rejection?: Rejection };

/** What is left of a task that did not merge. */
export interface SavedWork {
  branch?: string;
  /** Set when the work could not be put on a branch, so its folder is kept. */
  folder?: string;
}

/** Where one task is worked on. */
export interface TaskCheckout {
  folder: string;
  sandboxed: SandboxedFolder;
  /** Null in a shared folder. */
  branch: string | null;
  /** What `hasChanges` compares with. */
  base: string;
  /** False if it is as an earlier run of the task left it. */
  isFresh: boolean;
  /** For every command that runs in it. */
  env: Record<string, string>;
  /** For work that is done for this task by others. Absent in a shared folder. */
  destination?: Destination;
  /** Runs `setup`, and resolves with its failure if it has one. From then on it is worth opening again. */
  setUp(signal: AbortSignal): Promise<ErrorInfo | undefined>;
  hasChanges(): Promise<boolean>;
  /** Its work in progress. Absent in a shared folder. */
  wip?: WorkInProgress;
  /** Commits what is there, gates it and merges it, if `mayMerge` still says so once it has passed on its own. */
  submit(summary: string, mayMerge: () => Promise<boolean>, signal: AbortSignal): Promise<SubmitResult>;
  /** Whether what the task is built on fails in that way without it. If so, its work is made one commit, to be taken back later. */
  inheritsFailure?(error: ErrorInfo, signal: AbortSignal): Promise<boolean>;
  /** Brings its files home as they are, while the work goes on. Resolves with their commit, unless it has none to add. */
  backUp?(): Promise<string | undefined>;
  /** Puts what has not been accepted where it will outlast the bench. The task could still go on afterwards. */
  save(): Promise<SavedWork>;
}

/** What has come of trying `setup`, the gate and the hooks before any task has run. */
export type BaseResult = Omit<EntryOf<'plan.checked'>, 'type' | 'plan'>;

/** Where the tasks of one plan are worked on and brought together. */
export interface Workspace {
  /** The integration branch, its first commit and the branch that it is to land on. All null in a shared folder. */
  origin: Pick<EntryOf<'plan.started'>, 'branch' | 'base' | 'onto'>;
  /** The plan and the documents beside it, by the paths at which a worker can read them. */
  documents: string[];
  /** What whoever asked for the work should know before it starts. */
  cautions: string[];
  /** Runs `setup` and the plan's gate before any task has. */
  checkBase(signal: AbortSignal): Promise<BaseResult>;
  /** The same in place of a run, and more thoroughly. Resolves with each failure. */
  rehearse(signal: AbortSignal): Promise<BaseResult[]>;
  /** Makes a machine ready for its tasks. Throws if it cannot take them. */
  prepare(host: Host): Promise<void>;
  /** Opens it as it was left, if the task has been started on that machine before. */
  open(job: TaskRef): Promise<TaskCheckout>;
  /** Removes what is no longer needed of a task whose end is on disk. */
  clear(task: Address): Promise<void>;
  /** For a task that was red on purpose, once no other is left to mend it. Resolves with the failure if it still is. */
  settleHeldWork(task: Address, signal: AbortSignal): Promise<ErrorInfo | undefined>;
  /** Gates all that has merged in a fresh checkout, if it is to go to the user. Resolves with what is left, if some task must run again. */
  checkFresh(signal: AbortSignal): Promise<Remainder | undefined>;
  /** Makes that the integration branch. The tasks that were taken off it are open again before this first waits. */
  takeBack(remainder: Remainder): Promise<void>;
  /** Hands what was accepted to the user, and says where it is. Throws `LandingBlocked` if that is not safe. */
  land(signal: AbortSignal): Promise<string>;
  close(): Promise<void>;
}

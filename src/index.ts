/* The library. Each function loads its modules when it is called, so that a caller pays only for what it uses. */
import type { Report } from './report/report.ts';
import type { SessionSummary } from './session/store.ts';
import type { Fork } from './session/fork.ts';
import type { ListQuery, SessionHandle, RemoteControl } from './session/control/handle.ts';
import type {
  FollowOptions,
  ForkOptions,
  PlanOptions,
  PlanQuery,
  PromptOptions,
  ResumeOptions,
  RetryOptions,
  SessionQuery,
  Surroundings,
} from './session/options.ts';
import type { PlanPreview } from './commands/preview-plan.ts';
import type { Run } from './session/run.ts';

export { type ErrorCode, type ErrorInfo, MycoError } from './core/errors.ts';
export type { Evidence } from './core/evidence.ts';
export type { Attention } from './session/control/attention.ts';
export type { Effort } from './core/messages.ts';
export type { Usage } from './core/usage.ts';
export type { Report } from './report/report.ts';
export type { SessionSummary } from './session/store.ts';
export type { SessionEvent, Subscriber } from './session/control/events.ts';
export type { Fork } from './session/fork.ts';
export type { ListQuery, SessionHandle } from './session/control/handle.ts';
export type {
  FollowOptions,
  ForkOptions,
  PlanOptions,
  PlanQuery,
  PromptOptions,
  ResumeOptions,
  RetryOptions,
  SessionOptions,
  SessionQuery,
  Surroundings,
} from './session/options.ts';
export type { PlanPreview } from './commands/preview-plan.ts';
export type { Run } from './session/run.ts';
export type { DraftDelta } from './supervisor/run-and-restart.ts';
export type { AgentView, ApprovalView, Result, TaskView, Tree } from './session/control/views.ts';

/** Starts a plan. Rejects with a `MycoError`, having started nothing, if the plan, the config or the repository is unfit. */
export async function startPlan(options: PlanOptions): Promise<Run> {
  if (options.check) return (await import('./session/plan-rehearsal.ts')).startCheck(options);
  const prepared = options.overnight ? await (await import('./session/overnight.ts')).prepareNight(options) : options;
  if (options.engine === 'temporal') return (await import('./fleet/entry.ts')).submitPlan(prepared);
  return (await import('./session/plan.ts')).startPlan(prepared);
}

/** Starts one agent on a prompt, in the working folder. */
export async function startPrompt(options: PromptOptions): Promise<Run> {
  return (await import('./session/prompt.ts')).startPrompt(options);
}

/** Goes on with a session that was stopped or killed, or gives it a further prompt. A finished session only reports its result. */
export async function resumeSession(options: ResumeOptions = {}): Promise<Run> {
  const fleetRun = await (await import('./fleet/entry.ts')).reattach(options);
  return fleetRun ?? (await import('./session/resume.ts')).resumeSession(options);
}

/** Goes on with a session that is not running, with its failed tasks open again. For a live session, use its handle's `retry`. */
export async function retrySession(options: RetryOptions = {}): Promise<Run> {
  const fleetRun = await (await import('./fleet/entry.ts')).retryOnFleet(options);
  return fleetRun ?? (await import('./session/retry.ts')).retrySession(options);
}

/** Goes on with a session that has opened a pull request: its failed checks and review comments become tasks, and are pushed. */
export async function followPullRequest(options: FollowOptions = {}): Promise<Run> {
  return (await import('./session/pull-request/follow.ts')).followPullRequest(options);
}

/** Makes an independent session from any point of another. `resumeSession` runs it. */
export async function forkSession(options: ForkOptions = {}): Promise<Fork> {
  return (await import('./session/fork.ts')).forkSession(options);
}

/** Reads a plan without running it. With `overnight`, it also says what a run with these options would do. */
export async function previewPlan(query: PlanQuery | PlanOptions): Promise<PlanPreview> {
  return (await import('./commands/preview-plan.ts')).previewPlan(query);
}

/** Finds a session of any process, live or ended. The handle can read it, and steer it while it is live. */
export async function findSession(query?: SessionQuery): Promise<SessionHandle> {
  return (await import('./session/control/handle.ts')).findHandle(query, fleetControl(query));
}

/** This project's sessions, the newest first. */
export async function listSessions(query?: ListQuery): Promise<SessionSummary[]> {
  return (await import('./session/control/handle.ts')).listSessions(query);
}

/** What a session has done so far, and what that took. It only reads, so the session may be live. */
export async function reportSession(query?: SessionQuery): Promise<Report> {
  return (await import('./report/report.ts')).reportSession(query, fleetControl(query));
}

function fleetControl({ env = process.env }: Surroundings = {}): RemoteControl {
  return async (ref, use) => (await import('./fleet/entry.ts')).withFleetControls(ref, env, use);
}

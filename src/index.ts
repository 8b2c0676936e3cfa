import type { SessionSummary } from './session/directory.ts';
import type { ListQuery, SessionHandle, SessionQuery } from './session/handle.ts';
import type { PlanOptions, PlanQuery, PromptOptions } from './session/options.ts';
import type { PlanPreview } from './session/preview.ts';
import type { Run } from './session/session.ts';

/* Each function loads what it needs when it is called, so that a command pays only for its own work. */

export { MycoError, type ErrorCode, type ErrorInfo } from './core/errors.ts';
export { EFFORTS, textOf, type Effort } from './core/messages.ts';
export type { Usage } from './core/usage.ts';
export type { SessionEvent, SessionOptions } from './session/options.ts';
export type { AgentView, ApprovalView, Result, TaskView, Tree } from './session/views.ts';
export type {
  PlanOptions,
  PlanPreview,
  PlanQuery,
  PromptOptions,
  Run,
  SessionHandle,
  SessionQuery,
  ListQuery,
  SessionSummary,
};

/** Starts a plan. Rejects with a `MycoError`, having started nothing, if the plan, the config or the repository is unfit. */
export async function startPlan(options: PlanOptions): Promise<Run> {
  return (await import('./session/plan.ts')).startPlan(options);
}

/** Starts one agent on a prompt, in the working folder. */
export async function startPrompt(options: PromptOptions): Promise<Run> {
  return (await import('./session/prompt.ts')).startPrompt(options);
}

/** Reads a plan without running it. */
export async function previewPlan(query: PlanQuery): Promise<PlanPreview> {
  return (await import('./session/preview.ts')).previewPlan(query);
}

/** A session of this or another process, live or ended: to look at, and while it is live to steer. */
export async function findSession(query?: SessionQuery): Promise<SessionHandle> {
  return (await import('./session/handle.ts')).findHandle(query);
}

/** This project's sessions, the newest first. */
export async function listSessions(query?: ListQuery): Promise<SessionSummary[]> {
  return (await import('./session/handle.ts')).listSessions(query);
}

/** Turns this process into a host: it serves the host protocol on stdio, and exits when that closes. */
export async function serveHost(): Promise<never> {
  return (await import('./hosts/program/serve.ts')).serveHost();
}

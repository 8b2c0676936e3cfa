/* The fleet's entry points. Temporal is an optional install, so each checks for Temporal's packages before it imports the real code. */
import { chosenModel } from '../config/agent-choice.ts';
import { locate } from '../config/locations.ts';
import { ROOT } from '../core/address.ts';
import { requireInstalled } from '../core/optional-packages.ts';
import { readEnding, readHeader } from '../rollout/header-and-ending.ts';
import { readHistory } from '../rollout/history.ts';
import type { Control } from '../session/control/socket.ts';
import type { SessionRef } from '../rollout/session-folder.ts';
import { findSessionRef } from '../session/store.ts';
import type { PlanOptions, ResumeOptions, RetryOptions } from '../session/options.ts';
import type { Run } from '../session/run.ts';
import type { WorkerOptions } from './worker/options.ts';

export async function submitPlan(options: PlanOptions): Promise<Run> {
  requireTemporal('client', 'envconfig');
  return (await import('./client/submit.ts')).submitPlan(options);
}

/** Resumes a fleet run. Resolves with undefined if the session is not a fleet run, or has ended for good. */
export async function reattach(options: ResumeOptions): Promise<Run | undefined> {
  const { cwd = process.cwd(), env = process.env, session } = options;
  const ref = await findSessionRef(locate(cwd, env), session);
  if (!readHeader(ref.folder)?.fleet || readEnding(ref.folder)?.resumable === false) return undefined;
  requireTemporal('client', 'envconfig');
  return (await import('./client/reattach.ts')).reattach(ref, options);
}

/** `myco retry` for a fleet run. Resolves with undefined if the session is not a fleet run, or has come back to this machine to land. */
export async function retryOnFleet({
  tasks,
  prompt,
  agent,
  model,
  effort,
  fresh,
  ...options
}: RetryOptions): Promise<Run | undefined> {
  const { cwd = process.cwd(), env = process.env, session } = options;
  const ref = await findSessionRef(locate(cwd, env), session);
  if (!readHeader(ref.folder)?.fleet) return undefined;
  const { state } = await readHistory(ref.folder);
  if (state.fleetEnd || state.plans.get(ROOT)?.ending) return undefined;
  requireTemporal('client', 'envconfig');
  return (await import('./client/reattach.ts')).reattach(ref, options, {
    retry: { tasks, prompt, model: chosenModel({ agent, model }), effort, fresh },
  });
}

/** Calls `use` with the controls of a fleet run. Resolves with undefined if the run has ended. */
export async function withFleetControls<T>(
  ref: SessionRef,
  env: NodeJS.ProcessEnv,
  use: (control: Control) => Promise<T>,
): Promise<T | undefined> {
  if (readEnding(ref.folder)) return undefined;
  requireTemporal('client', 'envconfig');
  return (await import('./client/reattach.ts')).withFleetControls(ref, env, use);
}

export async function runWorker(options: WorkerOptions): Promise<void> {
  requireTemporal('client', 'envconfig', 'worker', 'workflow', 'activity');
  return (await import('./worker/worker.ts')).runWorker(options);
}

function requireTemporal(...parts: string[]): void {
  const names = parts.map((part) => `@temporalio/${part}`);
  requireInstalled(names, "A fleet needs Temporal's packages, which are not installed.");
}

/* The worktrees in which a planner, and then myco, try the commands of a draft plan. */
import { resolve } from 'node:path';
import { ROOT } from '../core/address.ts';
import { MycoError, type ErrorInfo } from '../core/errors.ts';
import { resolvePlan } from '../orchestrator/resolve-plan.ts';
import type { Orchestrator } from '../orchestrator/orchestrator.ts';
import type { Plan } from '../plan/plan.ts';
import { contextWithoutModels } from './plan.ts';
import { failureOf } from './plan-rehearsal.ts';
import type { Session } from './session.ts';

type Scratch = Awaited<ReturnType<Orchestrator['scratch']>>;

/** Opens a worktree for the planner to try commands in. Undefined outside git or before the first commit; the planner then only reads. */
export async function openScratch({ preflight, orchestrator }: Session): Promise<Scratch | undefined> {
  if (!preflight.locations.inGit) return undefined;
  try {
    return await (await orchestrator()).scratch();
  } catch (error) {
    if (!(error instanceof MycoError) || error.code !== 'RepositoryUnfit') throw error;
    preflight.warn(`The plan's commands will not be tried. ${error.message}`);
    return undefined;
  }
}

/** Rehearses a draft plan, and resolves with what `--check` would find wrong. Throws `PlanInvalid` for an unknown role or host. */
export async function rehearse(
  plan: Plan,
  output: string | undefined,
  session: Session,
): Promise<ErrorInfo | undefined> {
  const { preflight, rollout, stopped } = session;
  const file = { path: resolve(preflight.locations.cwd, output ?? 'plan.md'), plan, included: new Map(), stamp: '' };
  const context = { ...(await contextWithoutModels(preflight)), warn: () => undefined };
  const resolvedPlan = await resolvePlan(file, {}, preflight.config.settings.orchestrate, context);
  const orchestrator = await session.orchestrator();
  // A `run` command is not rehearsed, and so needs no approval yet.
  const tasks = resolvedPlan.tasks.map((task) => ({ ...task, run: undefined }));
  const refusal = await orchestrator.seekApproval(ROOT, { ...resolvedPlan, tasks }, stopped);
  if (!refusal) return failureOf(await orchestrator.rehearse(resolvedPlan, true, stopped));
  rollout.warn(`The plan's commands have not been tried. ${refusal}`);
  return undefined;
}

/* The checks that can refuse a resume. They run before anything is recorded, so a refusal leaves the session unchanged. */
import { existsSync } from 'node:fs';
import { childOf, ROOT, type Address } from '../core/address.ts';
import { MycoError } from '../core/errors.ts';
import { someOf } from '../core/text.ts';
import { requireCountableCost } from '../models/worst-case.ts';
import type { History } from '../rollout/history.ts';
import type { ResolvedPlan, TaskSpec } from '../rollout/plan-records.ts';
import type { SessionState } from '../rollout/state.ts';
import { sessionsOfPlan } from './store.ts';
import type { Preflight } from './preflight.ts';

export function refuseIfNotResumable({ header: { id, cwd, plan }, state }: History, prompt: string | undefined): void {
  if (!existsSync(cwd)) {
    const hint = 'Put the folder back, or make a link to it there.';
    throw new MycoError('RepositoryUnfit', `Session ${id} works in ${cwd}, which is gone.`, { hint });
  }
  const hasWork =
    plan === undefined ? prompt !== undefined || state.agents.get(ROOT)?.isAssigned : state.resolvedPlans.has(ROOT);
  if (!hasWork) {
    const hint = plan === undefined ? 'Give it one with `-p PROMPT`.' : 'Run the plan again.';
    const what = plan === undefined ? 'prompt' : 'plan';
    const message = `Session ${id} ends before its ${what} is on record, so nothing was done.`;
    throw new MycoError('UsageInvalid', message, { hint });
  }
  if (prompt !== undefined && plan !== undefined && state.plans.get(ROOT)?.ending) {
    const hint = 'Leave out -p, or start a new session with `myco -p PROMPT`.';
    throw new MycoError('UsageInvalid', `Session ${id} ran a plan, and has no worker left to read a prompt.`, { hint });
  }
}

/** Throws for a missing key, price or role, which would otherwise fail the agents one by one. */
export async function checkModelsAndRoles(state: SessionState, preflight: Preflight): Promise<void> {
  if (state.header?.fleet) return;
  const { model: own, budgetUsd } = preflight.sessionSettings;
  const unspawned = (owner: Address, { tasks }: ResolvedPlan): TaskSpec[] =>
    tasks.flatMap((task) => {
      const address = childOf(owner, task.id);
      if (state.tasks.get(address)?.ending) return [];
      return [...(state.agents.has(address) ? [] : [task]), ...(task.subplan ? unspawned(address, task.subplan) : [])];
    });
  const tasks = [...state.resolvedPlans].flatMap(([owner, { commission }]) => unspawned(owner, commission));
  const agents = [...state.agents.values()];
  for (const { role } of tasks) if (role) (await preflight.roles()).named(role);
  for (const name of new Set([...agents, ...tasks].map(({ model }) => model)))
    if (name) await preflight.model(state.modelInPlaceOf(name, own));
  if (own !== state.terms.model && agents.some(({ spawned }) => spawned.budgetUsd !== undefined))
    requireCountableCost(await preflight.model());
  if (budgetUsd !== undefined && state.terms.budgetUsd === undefined && state.usage.costUsd === null)
    preflight.warn('Some earlier requests have no known cost, so the budget cannot count them.');
}

/** Throws if another run has landed the plan's tasks, which would then merge twice. A fork only gets a warning. */
export async function checkNotOvertaken({ header, state }: History, preflight: Preflight): Promise<void> {
  const { locations, config } = preflight;
  const resolvedPlan = state.resolvedPlans.get(ROOT)?.commission;
  if (!resolvedPlan?.merge || state.plans.get(ROOT)?.ending?.landed) return;
  if (!header.forkOf) {
    const { refuseIfOvertaken } = await import('../orchestrator/land-once/landed-tasks.ts');
    await refuseIfOvertaken(header.id, ROOT, resolvedPlan, { locations, env: config.toolEnv });
  }
  // Work in a shared folder leaves no commit, so ticked boxes are the only sign that it landed.
  const rival = (await sessionsOfPlan(locations, resolvedPlan.path)).find(({ landed }) => landed);
  if (!rival || (rival.startedAt < header.time && !header.forkOf)) return;
  const ticked = (await import('../orchestrator/plan-file.ts')).tickedNow(resolvedPlan).map(({ id }) => id);
  if (ticked.length === 0) return;
  const message = `Session ${rival.id} has landed this plan, and ${someOf(ticked, 10)} of ${resolvedPlan.name} are ticked.`;
  if (header.forkOf || rival.forkOf)
    return preflight.warn(`${message} This session will merge its own work on them too.`);
  const hint = 'Run the plan again for what is still open. To resume this session all the same, clear those boxes.';
  throw new MycoError('UsageInvalid', `${message} Resuming ${header.id} would do them twice.`, { hint });
}

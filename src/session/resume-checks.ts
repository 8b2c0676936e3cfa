import { existsSync } from 'node:fs';
import { childOf, ROOT, type Address } from '../core/address.ts';
import { MycoError } from '../core/errors.ts';
import { someOf } from '../core/text.ts';
import { pricingFor } from '../models/worst-case.ts';
import type { History } from '../rollout/history.ts';
import type { ResolvedPlan, TaskSpec } from '../rollout/plan-records.ts';
import type { SessionState } from '../rollout/state.ts';
import { sessionsOfPlan } from './store.ts';
import type { Preflight } from './preflight.ts';

/* All that can refuse a resume. It comes before anything is recorded, so that the session is none the worse for it. */

export function refuseIfUnfit({ header: { id, cwd, plan }, state }: History, prompt: string | undefined): void {
  if (!existsSync(cwd)) {
    const hint = 'Put the folder back, or make a link to it there.';
    throw new MycoError('RepositoryUnfit', `Session ${id} works in ${cwd}, which is gone.`, { hint });
  }
  const hasWork =
    plan === undefined ? prompt !== undefined || state.agents.get(ROOT)?.isAssigned : state.resolvedPlans.has(ROOT);
  if (!hasWork) {
    const hint = plan === undefined ? 'Give it one with `-p PROMPT`.' : 'Run the plan again.';
    const what = plan === undefined ? 'prompt' : 'plan';
    throw new MycoError('UsageInvalid', `Session ${id} ends before its ${what} is on record, so nothing was done.`, {
      hint,
    });
  }
  if (prompt !== undefined && plan !== undefined && state.plans.get(ROOT)?.ending) {
    const hint = 'Leave out -p, or start a new session with `myco -p PROMPT`.';
    throw new MycoError('UsageInvalid', `Session ${id} ran a plan, and has no worker left to read a prompt.`, { hint });
  }
}

/** A missing key, price or role would otherwise fail the agents one by one. */
export async function checkModelsAndRoles(state: SessionState, preflight: Preflight): Promise<void> {
  if (state.header?.fleet) return;
  const { model: own, budgetUsd } = preflight.terms;
  const unspawned = (owner: Address, { tasks }: ResolvedPlan): TaskSpec[] =>
    tasks.flatMap((task) => {
      const address = childOf(owner, task.id);
      if (state.tasks.get(address)?.ending) return [];
      return [...(state.agents.has(address) ? [] : [task]), ...(task.subplan ? unspawned(address, task.subplan) : [])];
    });
  const tasks = [...state.resolvedPlans].flatMap(([owner, { commission: resolvedPlan }]) =>
    unspawned(owner, resolvedPlan),
  );
  const agents = [...state.agents.values()];
  for (const { role } of tasks) if (role) (await preflight.roles()).named(role);
  for (const name of new Set([...agents, ...tasks].map(({ model }) => model)))
    if (name) await preflight.model(state.modelInPlaceOf(name, own));
  if (own !== state.terms.model && agents.some(({ spawned }) => spawned.budgetUsd !== undefined))
    pricingFor(await preflight.model());
  if (budgetUsd !== undefined && state.terms.budgetUsd === undefined && state.usage.costUsd === null)
    preflight.warn('Some earlier requests have no known cost, so the budget cannot count them.');
}

/** A plan that has been run again meanwhile would have its tasks merged twice. Between forks, that may be the point. */
export async function checkNotOvertaken({ header, state }: History, preflight: Preflight): Promise<void> {
  const resolvedPlan = state.resolvedPlans.get(ROOT)?.commission;
  if (!resolvedPlan?.merge || state.plans.get(ROOT)?.ending?.landed) return;
  if (!header.forkOf) {
    const checkout = { locations: preflight.locations, env: preflight.config.toolEnv };
    await (
      await import('../orchestrator/land-once/landed-tasks.ts')
    ).refuseIfOvertaken(header.id, ROOT, resolvedPlan, checkout);
  }
  // Work in a shared folder leaves no commit, so its ticks are the only sign of it.
  const rival = (await sessionsOfPlan(preflight.locations, resolvedPlan.path)).find(({ landed }) => landed);
  if (!rival || (rival.startedAt < header.time && !header.forkOf)) return;
  const ticked = (await import('../orchestrator/plan-file.ts')).tickedNow(resolvedPlan).map(({ id }) => id);
  if (ticked.length === 0) return;
  const news = `Session ${rival.id} has landed this plan, and ${someOf(ticked, 10)} of ${resolvedPlan.name} are ticked.`;
  if (header.forkOf || rival.forkOf) return preflight.warn(`${news} This session will merge its own work on them too.`);
  const hint = 'Run the plan again for what is still open. To resume this session all the same, clear those boxes.';
  throw new MycoError('UsageInvalid', `${news} Resuming ${header.id} would do them twice.`, { hint });
}

/* Writes the `plan.*` records, apart from `plan.advanced`, which is the merge queue's. */

import { childOf, type Address } from '../core/address.ts';
import type { ResolvedPlan, TaskSpec } from '../rollout/plan-records.ts';
import type { EntryOf } from '../rollout/records.ts';
import type { Rollout } from '../rollout/rollout.ts';
import { gatesOf, type BaseResult, type Workspace } from '../workspace/workspace.ts';

export type PlanOutcome = Omit<EntryOf<'plan.ended'>, 'type' | 'plan'>;

/** Records the resolved plan. A resumed session runs the plan from this record, even if the plan's file has changed. */
export function recordResolvedPlan(owner: Address, plan: ResolvedPlan, isolated: boolean, rollout: Rollout): void {
  rollout.appendNoWait({ type: 'plan.commissioned', plan: owner, commission: plan, isolated });
}

/** Writes `plan.started`, unless the plan has started before. */
export function recordPlan(owner: Address, plan: ResolvedPlan, origin: Workspace['origin'], rollout: Rollout): void {
  const { path, rules, attempts, merge, listed } = plan;
  const tasks = listed.map((listing) => ({ task: childOf(owner, listing.id), ...listing }));
  if (!rollout.state.plans.has(owner))
    recordPlanStart({ plan: owner, file: path, ...origin, options: { ...rules, attempts, merge }, tasks }, rollout);
}

export function recordPlanStart(fields: Omit<EntryOf<'plan.started'>, 'type'>, rollout: Rollout): void {
  rollout.appendNoWait({ type: 'plan.started', ...fields });
}

export function recordBaseCheck(owner: Address, result: BaseResult, rollout: Rollout): void {
  const { error, stops } = result;
  rollout.appendNoWait({ type: 'plan.checked', plan: owner, ...result });
  if (error && !stops)
    rollout.warn(
      `The base is red before any task has run. ${error.message} One task runs alone to fix it; if it cannot, the run stops.`,
    );
}

export function recordAddedTask(owner: Address, spec: TaskSpec, plan: ResolvedPlan, rollout: Rollout): void {
  rollout.appendNoWait({ type: 'plan.extended', plan: owner, ...withListing(owner, spec, plan) });
}

export function recordPlanChange(
  owner: Address,
  specs: TaskSpec[],
  removed: string[],
  plan: ResolvedPlan,
  rollout: Rollout,
): void {
  const put = specs.map((spec) => withListing(owner, spec, plan));
  rollout.appendNoWait({ type: 'plan.changed', plan: owner, put, removed });
}

export function recordReopening(fields: Omit<EntryOf<'plan.reopened'>, 'type'>, rollout: Rollout): void {
  rollout.appendNoWait({ type: 'plan.reopened', ...fields });
}

function withListing(
  owner: Address,
  spec: TaskSpec,
  { rules }: ResolvedPlan,
): Pick<EntryOf<'plan.extended'>, 'spec' | 'listing'> {
  const { id, title, after } = spec;
  return {
    spec,
    listing: { task: childOf(owner, id), id, title, after, state: 'open', gated: gatesOf(rules, spec).length > 0 },
  };
}

export async function recordPlanEvidence(
  owner: Address,
  fields: Omit<EntryOf<'plan.evidence'>, 'type' | 'plan'>,
  rollout: Rollout,
): Promise<void> {
  await rollout.append({ type: 'plan.evidence', plan: owner, ...fields });
}

export async function recordPlanEnd(owner: Address, outcome: PlanOutcome, rollout: Rollout): Promise<void> {
  await rollout.append({ type: 'plan.ended', plan: owner, ...outcome });
}

import { childOf, type Address } from '../core/address.ts';
import type { PlanFacts } from '../rollout/plan-facts.ts';
import type { ResolvedPlan, TaskSpec } from '../rollout/plan-records.ts';
import type { EntryOf } from '../rollout/records.ts';
import type { SessionState } from '../rollout/state.ts';

/** What a task was asked to do, and by which plan. A child in a worktree has no order: its parent briefed it. */
export interface Charge {
  plan: PlanFacts;
  order: TaskSpec | undefined;
}

export function chargesOf({ resolvedPlans: commissions, plans }: SessionState): Map<Address, Charge> {
  const orders = new Map(
    [...commissions].flatMap(([owner, { commission: resolvedPlan }]) => ordersIn(owner, resolvedPlan)),
  );
  return new Map(
    [...plans.values()].flatMap((plan) =>
      plan.started.tasks.map(({ task }) => [task, { plan, order: orders.get(task) }] as const),
    ),
  );
}

export function tasksCheckedBy({ task, tasks = [] }: EntryOf<'check'>): Address[] {
  return task === undefined || tasks.includes(task) ? tasks : [task, ...tasks];
}

function ordersIn(owner: Address, { tasks }: ResolvedPlan): [Address, TaskSpec][] {
  return tasks.flatMap((order): [Address, TaskSpec][] => {
    const address = childOf(owner, order.id);
    return [[address, order], ...(order.subplan ? ordersIn(address, order.subplan) : [])];
  });
}

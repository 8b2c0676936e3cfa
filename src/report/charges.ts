import { childOf, type Address } from '../core/address.ts';
import type { PlanFacts } from '../rollout/plan-facts.ts';
import type { Commission, TaskOrder } from '../rollout/plan-records.ts';
import type { EntryOf } from '../rollout/records.ts';
import type { SessionState } from '../rollout/state.ts';

/** What a task was asked to do, and by which plan. A child in a worktree has no order: its parent briefed it. */
export interface Charge {
  plan: PlanFacts;
  order: TaskOrder | undefined;
}

export function chargesOf({ commissions, plans }: SessionState): Map<Address, Charge> {
  const orders = new Map([...commissions].flatMap(([owner, { commission }]) => ordersIn(owner, commission)));
  return new Map(
    [...plans.values()].flatMap((plan) =>
      plan.started.tasks.map(({ task }) => [task, { plan, order: orders.get(task) }] as const),
    ),
  );
}

export function tasksCheckedBy({ task, tasks = [] }: EntryOf<'check'>): Address[] {
  return task === undefined || tasks.includes(task) ? tasks : [task, ...tasks];
}

function ordersIn(owner: Address, { tasks }: Commission): [Address, TaskOrder][] {
  return tasks.flatMap((order): [Address, TaskOrder][] => {
    const address = childOf(owner, order.id);
    return [[address, order], ...(order.subplan ? ordersIn(address, order.subplan) : [])];
  });
}

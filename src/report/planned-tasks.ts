import { childOf, type Address } from '../core/address.ts';
import type { PlanFacts } from '../rollout/plan-facts.ts';
import type { TaskSpec } from '../rollout/plan-records.ts';
import type { EntryOf } from '../rollout/records.ts';
import type { SessionState } from '../rollout/state.ts';

/** A task's plan and spec. A child that was spawned into a worktree has no spec, because its parent wrote its prompt. */
export interface PlannedTask {
  plan: PlanFacts;
  spec: TaskSpec | undefined;
}

export function plannedTasksOf({ resolvedPlans, plans }: SessionState): Map<Address, PlannedTask> {
  const specs = new Map([
    ...[...resolvedPlans].flatMap(([owner, { commission }]) => specsIn(owner, commission.tasks)),
    ...[...plans].flatMap(([owner, { changed }]) => specsIn(owner, [...changed.values()])),
  ]);
  return new Map(
    [...plans.values()].flatMap((plan) =>
      plan.started.tasks.map(({ task }) => [task, { plan, spec: specs.get(task) }] as const),
    ),
  );
}

export function tasksCheckedBy({ task, tasks = [] }: EntryOf<'check'>): Address[] {
  return task === undefined || tasks.includes(task) ? tasks : [task, ...tasks];
}

function specsIn(owner: Address, tasks: TaskSpec[]): [Address, TaskSpec][] {
  return tasks.flatMap((spec): [Address, TaskSpec][] => {
    const address = childOf(owner, spec.id);
    return [[address, spec], ...(spec.subplan ? specsIn(address, spec.subplan.tasks) : [])];
  });
}

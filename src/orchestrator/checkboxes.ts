import { childOf, type Address } from '../core/address.ts';
import { errnoOf, messageOf, MycoError } from '../core/errors.ts';
import type { ResolvedPlan, PlanTasks, TaskSpec } from '../rollout/plan-records.ts';
import type { Rollout } from '../rollout/rollout.ts';
import { markTasks } from './plan-file.ts';

export interface Settlement {
  /** Whether the work that passed has reached the user. */
  landed: boolean;
  /** In a shared folder, a worker can reach the plan, and tick a box that it has not earned. */
  shared: boolean;
}

/** Makes the boxes of a plan, and of the plans that it includes, say what has landed. */
export function syncCheckboxes(
  owner: Address,
  resolvedPlan: ResolvedPlan,
  settlement: Settlement,
  rollout: Rollout,
): void {
  const { name, path, tasks, landedBefore = [] } = resolvedPlan;
  const hasLanded = ({ id }: TaskSpec): boolean =>
    settlement.landed && rollout.state.tasks.get(childOf(owner, id))?.status === 'done';

  for (const earlier of landedBefore) mark(earlier, true, rollout);
  mark({ name, path, tasks: tasks.filter(hasLanded) }, true, rollout);
  if (settlement.shared) mark({ name, path, tasks: tasks.filter((task) => !hasLanded(task)) }, false, rollout);

  for (const task of tasks) {
    const { subplan } = task;
    // What a subplan did reaches the user only with the task that includes it, unless it was done in their own folder.
    const landed = hasLanded(task) || (settlement.shared && settlement.landed);
    if (subplan) syncCheckboxes(childOf(owner, task.id), subplan, { ...settlement, landed }, rollout);
  }
}

/** The run is over by now, so a plan that cannot be read or written is a warning. */
function mark(which: PlanTasks, ticked: boolean, rollout: Rollout): void {
  if (which.tasks.length === 0) return;
  const advise = (left: PlanTasks['tasks'], reason: string): void =>
    rollout.warn(
      `${ticked ? 'Tick' : 'Clear'} ${left.map(({ id }) => id).join(', ')} in ${which.name} yourself: ${reason}`,
    );
  try {
    const missing = markTasks(which, ticked);
    if (ticked && missing.length > 0) advise(missing, 'the plan changed during the run.');
  } catch (error) {
    if (!(error instanceof MycoError) && !errnoOf(error)) throw error;
    advise(which.tasks, messageOf(error));
  }
}

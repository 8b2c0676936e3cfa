import { childOf, type Address } from '../core/address.ts';
import { errnoOf, messageOf, MycoError } from '../core/errors.ts';
import { hasKeptItsWork } from '../rollout/plan-facts.ts';
import type { ResolvedPlan, PlanTasks, TaskSpec } from '../rollout/plan-records.ts';
import type { Rollout } from '../rollout/rollout.ts';
import { writeCheckboxes } from './plan-file.ts';

export interface LandingResult {
  /** Whether the work that passed has reached the user. */
  landed: boolean;
  /** Whether tasks shared the user's folder, where a worker can tick the box of a task that is not done. */
  shared: boolean;
}

/** Updates the checkboxes of a plan, and of the plans that it includes, to show which tasks have landed. */
export function syncCheckboxes(owner: Address, plan: ResolvedPlan, outcome: LandingResult, rollout: Rollout): void {
  for (const [planTasks, ticked] of checkboxesOf(owner, plan, outcome, rollout))
    writeOrWarn(planTasks, ticked, rollout);
}

/** The tasks of a plan, and of the plans that it includes, whose boxes are to be set, each with whether to tick or to clear. */
export function* checkboxesOf(
  owner: Address,
  plan: ResolvedPlan,
  outcome: LandingResult,
  rollout: Rollout,
): Generator<[PlanTasks, boolean]> {
  const { name, path, landedBefore = [] } = plan;
  const { fixTasks = [] } = rollout.state.plans.get(owner) ?? {};
  const tasks = rollout.state.specsOf(owner, plan.tasks).filter(({ id }) => !fixTasks.includes(id));
  const hasLanded = ({ id }: TaskSpec): boolean =>
    outcome.landed && rollout.state.tasks.get(childOf(owner, id))?.status === 'done';

  for (const earlier of landedBefore) yield [earlier, true];
  yield [{ name, path, tasks: tasks.filter(hasLanded) }, true];
  if (outcome.shared) yield [{ name, path, tasks: tasks.filter((task) => !hasLanded(task)) }, false];

  for (const task of tasks) {
    const { subplan } = task;
    // A subplan's work reaches the user only with the task that includes it, unless the work was done in the user's own folder.
    const landed =
      (hasLanded(task) && hasKeptItsWork(rollout.state.task(childOf(owner, task.id)))) ||
      (outcome.shared && outcome.landed);
    if (subplan) yield* checkboxesOf(childOf(owner, task.id), subplan, { ...outcome, landed }, rollout);
  }
}

/** Ticks or clears the tasks' boxes in the plan file. Only warns if the file cannot be read or written, because the run is over. */
function writeOrWarn(planTasks: PlanTasks, ticked: boolean, rollout: Rollout): void {
  if (planTasks.tasks.length === 0) return;
  const advise = (left: PlanTasks['tasks'], reason: string): void =>
    rollout.warn(
      `${ticked ? 'Tick' : 'Clear'} ${left.map(({ id }) => id).join(', ')} in ${planTasks.name} yourself: ${reason}`,
    );
  try {
    const missing = writeCheckboxes(planTasks, ticked);
    if (ticked && missing.length > 0) advise(missing, 'the plan changed during the run.');
  } catch (error) {
    if (!(error instanceof MycoError) && !errnoOf(error)) throw error;
    advise(planTasks.tasks, messageOf(error));
  }
}

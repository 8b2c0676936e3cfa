import type { ResolvedPlan, TaskSpec } from '../rollout/plan-records.ts';

/** A task that myco adds to a plan that has the tasks `others`. Its id is `prefix` with the first number that is free. */
export function addedTask(
  prefix: string,
  own: Pick<TaskSpec, 'title' | 'body' | 'model' | 'verify' | 'feedback'>,
  { listed, hosts, reviewModel, failFirst }: ResolvedPlan,
  others: TaskSpec[],
): TaskSpec {
  const taken = new Set([...listed, ...others].map(({ id }) => id.toLowerCase()));
  let count = 1;
  while (taken.has(`${prefix}-${count}`)) count++;
  return { id: `${prefix}-${count}`, ...own, after: [], files: [], role: 'worker', reviewModel, failFirst, hosts };
}

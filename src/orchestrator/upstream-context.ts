import type { ErrorInfo } from '../core/errors.ts';
import type { TaskSpec } from '../rollout/plan-records.ts';
import type { UpstreamContext } from '../task/prompt.ts';
import type { PlanState } from './plan-state.ts';

/** What has happened so far in a plan. The embedded engine reads it from the rollout, and a fleet worker from the run's journals. */
export interface PlanHistory {
  summaryOf: (id: string) => string | undefined;
  assumptionsOf: (id: string) => Iterable<string>;
  /** What the user has said, and to which `agent`. `task` is the id of the task that the agent belongs to, or undefined for the whole plan. */
  steering: { task: string | undefined; agent: string; text: string }[];
  redBase: ErrorInfo | undefined;
}

/** Picks what a task's worker is told of the tasks before it. */
export function upstreamContext(task: TaskSpec, plan: PlanState<TaskSpec>, history: PlanHistory): UpstreamContext {
  const titles = new Map(plan.tasks.map(({ id, title }) => [id, title]));
  const isUpstream = (other: string): boolean => plan.tasksBehind(other).some(({ id }) => id === task.id);
  return {
    reports: task.after.map((id) => ({
      id,
      title: titles.get(id) ?? id,
      summary: history.summaryOf(id) ?? '',
      assumptions: [...history.assumptionsOf(id)],
    })),
    corrections: history.steering.filter((steer) => steer.task === undefined || isUpstream(steer.task)),
    redBase: history.redBase,
  };
}

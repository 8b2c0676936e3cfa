import { childOf, type Address } from '../core/address.ts';
import { failure } from '../core/errors.ts';
import { endedBy, type Outcome } from '../core/outcome.ts';
import type { TaskFacts } from '../rollout/plan-facts.ts';
import type { ResolvedPlan } from '../rollout/plan-records.ts';
import type { Rollout } from '../rollout/rollout.ts';
import type { PlanOutcome } from './records.ts';

const TASKS_IN_A_REPORT = 100;
const LONGEST_TASK_LINE = 300;

/** Words a plan's end as the outcome of the agent that ran it, with a line for each task. Tasks that did not pass come first. */
export function outcomeOfPlan({ status, text, error }: PlanOutcome, tasks: TaskFacts[]): Outcome {
  const lines = [...tasks.filter((task) => task.status !== 'done'), ...tasks.filter((task) => task.status === 'done')]
    .slice(0, TASKS_IN_A_REPORT)
    .map((task) => `- ${task.id} (${task.status}): ${task.ending?.error?.message ?? task.ending?.summary ?? ''}`)
    .map((line) => line.replace(/\s+/g, ' ').slice(0, LONGEST_TASK_LINE));
  if (status === 'done') return { status, summary: [text, ...lines].join('\n'), reported: true };
  const output = lines.join('\n');
  return endedBy(
    error
      ? { ...error, message: `${error.message} ${text}`, output: error.output ?? output }
      : failure('TasksFailed', text, { output }),
  );
}

export function taskFactsOf(owner: Address, { tasks }: ResolvedPlan, rollout: Rollout): TaskFacts[] {
  return tasks.map(({ id }) => rollout.state.task(childOf(owner, id)));
}

import { childOf, type Address } from '../core/address.ts';
import { startOf } from '../core/cuts.ts';
import { failure } from '../core/errors.ts';
import { endedBy, type Outcome } from '../core/outcome.ts';
import type { TaskFacts } from '../rollout/plan-facts.ts';
import type { ResolvedPlan } from '../rollout/plan-records.ts';
import { flagsOf } from '../rollout/evidence-facts.ts';
import type { Rollout } from '../rollout/rollout.ts';
import type { PlanOutcome } from './records.ts';

const TASKS_IN_A_REPORT = 100;
const LONGEST_TASK_LINE = 300;

/** Words a plan's end as the outcome of the agent that ran it, with a line for each task. Tasks that did not pass come first. */
export function outcomeOfPlan({ status, text, error }: PlanOutcome, tasks: TaskFacts[]): Outcome {
  const lines = [...tasks.filter((task) => task.status !== 'done'), ...tasks.filter((task) => task.status === 'done')]
    .slice(0, TASKS_IN_A_REPORT)
    .map(lineOn)
    .map((line) => startOf(line.replace(/\s+/g, ' '), LONGEST_TASK_LINE));
  if (status === 'done') return { status, summary: [text, ...lines].join('\n'), reported: true };
  const output = lines.join('\n');
  return endedBy(
    error
      ? { ...error, message: `${error.message} ${text}`, output: error.output ?? output }
      : failure('TasksFailed', text, { output }),
  );
}

export function taskFactsOf(owner: Address, plan: ResolvedPlan, { state }: Rollout): TaskFacts[] {
  return state.specsOf(owner, plan.tasks).map(({ id }) => state.task(childOf(owner, id)));
}

function lineOn({ id, status, ending, checks }: TaskFacts): string {
  const flags = flagsOf(checks);
  const state = status === 'done' && flags.length > 0 ? 'done, but flagged' : status;
  return `- ${id} (${state}): ${ending?.error?.message ?? [...flags, ending?.summary ?? ''].join(' ')}`;
}

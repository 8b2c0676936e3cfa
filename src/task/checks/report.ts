/* Checks that a task ends with a report, and that work which is reported done has changed something. */

import { startOf } from '../../core/cuts.ts';
import { failure, MycoError } from '../../core/errors.ts';
import type { OpenTask, Rejection } from '../task.ts';
import { mayNeedNoChange } from './asked-for.ts';
import type { Verdict } from './doubts.ts';

const LONGEST_QUOTE = 500;

const CALL_REPORT =
  'Only a call of the `report` tool ends your task, and no one reads a plain answer. Finish what is left, stating your assumptions.';

/** Asks a worker that has ended with a plain answer for a report, before its work is taken for finished. */
export async function askForReport(task: OpenTask): Promise<Rejection | undefined> {
  const { isPlain, challenges: asked } = task.facts.reports;
  if (!owesReport(task) || !isPlain || asked.has('no-report')) return undefined;
  const hasChanges = await hasWorked(task);
  const message = hasChanges ? 'The worker did not report.' : 'The worker changed nothing and did not report.';
  const challenges = hasChanges ? (['no-report'] as const) : (['no-report', 'no-change'] as const);
  return {
    error: failure('CheckFailed', message),
    advice: CALL_REPORT,
    challenges: [...challenges],
    isFreeRetry: true,
  };
}

export function judgeReport(task: OpenTask, hasChanges: boolean): Verdict {
  const { spec, facts } = task;
  const check = 'report';
  if (!owesReport(task)) return { check, outcome: 'skipped', detail: 'No report was asked for.' };
  if (facts.reports.isPlain) {
    const detail = 'It ended with a plain answer and no report, even when asked for one.';
    return { check, challenge: 'no-report', detail, advice: CALL_REPORT, isAskedFor: false };
  }
  if (hasChanges) return { check, outcome: 'passed', detail: 'Its worker reported it done.' };
  // A task that answers a pull request's comment may change nothing. The commenter is told why, and can judge that.
  if (spec.feedback?.kind === 'thread')
    return { check, outcome: 'passed', detail: 'Its worker found no change to make.' };
  return {
    check,
    challenge: 'no-change',
    detail: 'It is reported done, but changed nothing.',
    advice: 'Check that your changes are in your own folder, and that the task is really done.',
    isAskedFor: mayNeedNoChange(spec),
  };
}

/** Fails a task whose worker, though asked, has neither changed a file nor claimed to be done. */
export function failIfNothingDone(task: OpenTask, hasChanges: boolean): void {
  const { isPlain, last = '' } = task.facts.reports;
  if (hasChanges || !isPlain || !owesReport(task)) return;
  const message = `The worker changed nothing and did not report. It said: ${startOf(last, LONGEST_QUOTE)}`;
  task.records.found({ check: 'report', outcome: 'failed', detail: message });
  throw new MycoError('NothingChanged', message);
}

/** Whether the worker has changed files. It must also have called a tool, since in a shared folder a change may be another task's. */
export async function hasWorked({ spec, agent, checkout, deps }: OpenTask): Promise<boolean> {
  return (spec.subplan !== undefined || deps.rollout.state.agent(agent.address).toolCalls > 0) && checkout.hasChanges();
}

/** Whether the task must end with a report. A command or a subplan need not, nor a spawned child, whose parent judges its answer. */
function owesReport({ facts, deps }: OpenTask): boolean {
  return facts.hasPrompt && deps.planContext.plan !== undefined;
}

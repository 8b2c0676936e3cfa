/* What `--overnight` does before its plan starts, while the user is still there to put things right. */
import { MycoError, NotStarted } from '../core/errors.ts';
import { dollars } from '../core/usage.ts';
import { withCheckedOrder, type CheckedOrder } from '../plan/checked-order.ts';
import { subgraph } from '../plan/graph.ts';
import { parsePlan } from '../plan/parse.ts';
import type { Plan } from '../plan/plan.ts';
import { ONLY_TASKS } from '../plan/agent-names.ts';
import type { Result } from './control/views.ts';
import { startDraft } from './draft.ts';
import type { PlanOptions } from './options.ts';
import { surveyNight } from './overnight-briefing.ts';
import { startCheck } from './plan-rehearsal.ts';
import { openUserPlan, type PreparedOptions } from './plan.ts';

/** A budget must be above zero. This one pays for nothing, so the run pauses at its first request. */
const SPENT_BUDGET_USD = 0.000_001;

/** Rehearses a plan, and has a guessed order checked. Throws, having spent nothing, if the rehearsal fails. */
export async function prepareNight(options: PlanOptions): Promise<PreparedOptions> {
  const { needsOrderCheck } = await surveyNight(options);
  // The caller can control only the run itself, so no one could answer an approval in these preparatory sessions.
  const aside = (step: 'rehearsal' | 'order'): PlanOptions => ({
    ...options,
    onEvent: (event) => options.onPreparing?.(step, event),
    attended: false,
  });
  const { error } = await (await startCheck(aside('rehearsal'))).result;
  if (error) {
    const hint = `${error.hint} --overnight starts only a plan that passes --check, so nothing was spent.`;
    throw new NotStarted(error.code, error.message, { ...error, hint });
  }
  return needsOrderCheck ? { ...options, ...(await checkOrder(aside('order'))) } : options;
}

/** Asks the planner to check the order of the tasks. If the planner fails, the run still starts, with the guessed order. */
async function checkOrder(options: PlanOptions): Promise<Partial<PreparedOptions>> {
  const { plan } = openUserPlan({ ...options, order: undefined }).file;
  const keepGuess = (why: string): PreparedOptions['notices'] => [['warning', `The guessed order stands. ${why}`]];
  let result: Result;
  try {
    result = await (await startDraft({ ...options, goal: options.plan }, 'order')).result;
  } catch (error) {
    if (!(error instanceof MycoError)) throw error;
    return { notices: keepGuess(`The planner could not start: ${error.message}`) };
  }
  if (result.status === 'cancelled')
    throw new NotStarted('Cancelled', 'The run was stopped before its plan began.', { hint: 'Run it again.' });

  const spentUsd = result.budget?.chargedUsd ?? 0;
  const budget = options.budget && Math.max(options.budget - spentUsd, SPENT_BUDGET_USD);
  if (result.status !== 'done')
    return { budget, notices: keepGuess(`The planner did not finish: ${result.error?.message ?? result.status}`) };
  const checkedOrder = orderIn(result.text, plan);
  if (!withCheckedOrder(plan, checkedOrder))
    return { budget, notices: keepGuess("The planner's order goes against what the plan states.") };
  const left = budget ? ` That leaves ${dollars(budget)} of the budget.` : '';
  const notice = `The planner has checked the order, in session ${result.session}.${left}`;
  return { budget, checkedOrder, notices: [['info', notice]] };
}

/** The order of the `original` plan's tasks in a draft of it. Tasks that the planner made up are left out. */
function orderIn(draft: string, original: Plan): CheckedOrder {
  const ids = new Set(original.tasks.map(({ id }) => id));
  const { tasks } = parsePlan(original.file, Buffer.from(draft), undefined, ONLY_TASKS);
  return subgraph(tasks, ({ id }) => ids.has(id)).map(({ id, after, files }) => ({ id, after, files }));
}

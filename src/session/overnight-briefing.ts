/* Says what an overnight run will do, and the most that it can spend. It needs no key, and starts nothing. */
import { profileNamedBy } from '../config/agent-choice.ts';
import type { AgentProfile } from '../config/agent-profiles.ts';
import type { Config } from '../config/config.ts';
import { plural } from '../core/text.ts';
import { dollars } from '../core/usage.ts';
import { modelsAsNamed } from '../orchestrator/resolve-plan.ts';
import { isGuessWarning } from '../plan/checked-order.ts';
import type { ResolvedPlan, TaskSpec } from '../rollout/plan-records.ts';
import { keepAwakeProgram } from './keep-awake.ts';
import { usesOfPlan } from './model-uses.ts';
import { checkOptions, type PlanOptions } from './options.ts';
import { openUserPlan, resolveUserPlan, usesWorktrees } from './plan.ts';
import type { Preflight } from './preflight.ts';

interface Night {
  preflight: Preflight;
  plan: ResolvedPlan;
  needsOrderCheck: boolean;
}

/** Resolves the plan as the run will, but takes each model's name as it is written. */
export async function surveyNight(options: PlanOptions): Promise<Night> {
  checkOptions(options);
  const { file, preflight } = openUserPlan(options);
  const ownModel = preflight.config.settings.model ?? 'the default model';
  const plan = await resolveUserPlan(file, { ...options, pr: false }, preflight, {
    chooseModel: modelsAsNamed(ownModel),
  });
  return { preflight, plan, needsOrderCheck: plan.tasks.length > 1 && file.plan.warnings.some(isGuessWarning) };
}

/** One sentence for each thing that the run will do, with the user's own settings in place of the preset's. */
export async function briefNight(options: PlanOptions): Promise<string[]> {
  const { preflight, plan, needsOrderCheck } = await surveyNight(options);
  const tasks = tasksIn(plan);
  const withWorkers = tasks.filter(({ model }) => model !== undefined);
  const delivery = options.pr ? 'opens a pull request' : 'lands the work on your branch';
  const destination = !usesWorktrees(options, preflight)
    ? 'in this folder'
    : `and ${plan.merge ? delivery : 'leaves the work on a branch of its own'}`;
  const wait = preflight.config.settings.limits.outage_minutes;
  const agents = agentsOf(plan, preflight.config);
  const program = keepAwakeProgram();
  return [
    'It first tries setup, the gates and the hooks with no model, and stops if they fail.',
    ...(needsOrderCheck ? ['The order of the tasks is only a guess, so a planner checks it.'] : []),
    `It runs ${plural(tasks.length, 'task')} of ${plan.name}${options.engine === 'temporal' ? ' on the fleet' : ''}, ${destination}.`,
    describeReview(withWorkers, plan),
    plan.rules.strict ? 'Work that a check flags is sent back, and fails if that stays.' : 'Flagged work still merges.',
    `A worker gets ${plural(plan.attempts, 'attempt')}. ${describeEscalation(withWorkers)}`,
    `It waits up to ${wait >= 60 && wait % 60 === 0 ? plural(wait / 60, 'hour') : plural(wait, 'minute')} for an outage to end, and then pauses.`,
    program ? `It asks ${program} to keep this machine awake.` : 'It cannot keep this machine awake.',
    ...(agents.length > 0 ? [`It uses ${agents.map(({ title }) => title).join(' and ')}.`] : []),
    describeBudget(options.budget, agents),
  ];
}

function agentsOf(plan: ResolvedPlan, config: Config): AgentProfile[] {
  return [...new Set(usesOfPlan(plan).flatMap(({ model = '' }) => profileNamedBy(model, config) ?? []))];
}

function describeBudget(budget: number | undefined, agents: AgentProfile[]): string {
  const uncounted = agents.find(({ reportsCost }) => reportsCost === false);
  if (uncounted) return `${uncounted.title} reports no cost, so no budget can limit what it spends.`;
  if (budget === undefined)
    return 'There is no budget, so there is no limit to what it can spend. --budget USD sets one.';
  if (agents.length === 0) return `It can spend at most ${dollars(budget)}.`;
  return `It stops once it has spent ${dollars(budget)}. An external agent's cost is counted afterwards, so it can spend more.`;
}

/** A plan's tasks, with the tasks of each subplan in its place. */
function tasksIn({ tasks }: ResolvedPlan): TaskSpec[] {
  return tasks.flatMap((task) => (task.subplan ? tasksIn(task.subplan) : task));
}

function describeReview(tasks: TaskSpec[], { reviewModel }: ResolvedPlan): string {
  const reviewed = tasks.filter((task) => task.reviewModel).length;
  const subjects = [...(reviewed > 0 ? [plural(reviewed, 'task')] : []), ...(reviewModel ? ['the whole'] : [])];
  return subjects.length > 0 ? `A reviewer judges ${subjects.join(', and then ')}.` : 'Nothing is reviewed.';
}

function describeEscalation(tasks: TaskSpec[]): string {
  const successors = tasks.flatMap(({ escalate = [] }) => escalate);
  const ways = new Set(successors.map(({ model, effort }) => (effort ? 'at the highest effort' : `by ${model}`)));
  if (ways.size === 0) return 'A task that fails is not tried again.';
  const helped = tasks.every(({ escalate }) => escalate?.length) ? 'A task that fails is' : 'Some tasks that fail are';
  return `${helped} then tried afresh, ${[...ways].join(', or ')}.`;
}

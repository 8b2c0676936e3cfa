import { chosenModel } from '../config/agent-choice.ts';
import { ROOT } from '../core/address.ts';
import { MycoError } from '../core/errors.ts';
import type { Git } from '../git/git.ts';
import { readTaskCommits } from '../orchestrator/land-once/task-commits.ts';
import { gitWithoutHost } from '../git/in-process-git.ts';
import { recordReopening } from '../orchestrator/records.ts';
import { recordRetries, selectRetries, type RetryRequest } from '../orchestrator/retry-tasks.ts';
import type { History } from '../rollout/history.ts';
import { holdsUnlandedWork, type PlanFacts } from '../rollout/plan-facts.ts';
import type { RecordOf } from '../rollout/records.ts';
import type { SessionState } from '../rollout/state.ts';
import { checkOptions, type RetryOptions } from './options.ts';
import { preparePlan } from './plan.ts';
import { recordFleetEnd } from './records.ts';
import { refuseIfNotResumable } from './resume-checks.ts';
import { reopenSession } from './resume.ts';
import type { Run } from './run.ts';
import type { Session } from './session.ts';

/** Goes on with a session that is not running, with its failed tasks open again. `model` and `effort` are for those tasks alone. */
export async function retrySession(options: RetryOptions): Promise<Run> {
  checkOptions(options);
  const { tasks, prompt, agent, model: named, effort, fresh, ...rest } = options;
  const model = chosenModel({ agent, model: named });
  const request = { tasks, prompt, model, effort, fresh };
  const check = (history: History): void => {
    refuseIfNotResumable(history, undefined);
    selectRetries(ROOT, planOf(history.state).commission, request, history.state);
  };
  const amend = (session: Session): Promise<void> => reopen(session, request);
  return reopenSession(rest, (session) => preparePlan(session, planOf(session.rollout.state)), {
    check,
    amend,
    retried: request,
  });
}

function planOf({ resolvedPlans, header }: SessionState): RecordOf<'plan.commissioned'> {
  const plan = resolvedPlans.get(ROOT);
  if (!plan)
    throw new MycoError(
      'UsageInvalid',
      `Session ${header?.id} was not started on a plan, so it has no tasks to retry.`,
      {
        hint: 'Name the session of a plan with --session; `myco sessions` lists them.',
      },
    );
  return plan;
}

async function reopen(session: Session, request: RetryRequest): Promise<void> {
  const { rollout, preflight } = session;
  const { state } = rollout;
  const plan = state.plans.get(ROOT);
  const model = request.model && (await preflight.model(request.model)).name;
  const start = plan?.ending && (await newStartOf(plan, session));
  const selection = selectRetries(ROOT, planOf(state).commission, request, state);
  // Older sessions lack this record.
  if (state.header?.fleet && !state.fleetEnd) await recordFleetEnd(rollout);
  if (plan?.ending) recordReopening({ plan: ROOT, ...start }, rollout);
  recordRetries(selection, { ...request, model }, rollout);
}

/**
 * Where a retried plan starts. Unless it has work left to land, that is the latest commit of the user's checkout or of the pull
 * request, which may have fixed the cause of the failure.
 */
async function newStartOf(
  plan: Readonly<PlanFacts>,
  session: Session,
): Promise<{ base?: string; onto?: string | null }> {
  const { state } = session.rollout;
  const { locations, config } = session.preflight;
  const { pullRequest } = planOf(state).commission;
  if (pullRequest && state.pullRequest.mayBePushed) {
    const { startOfRetry } = await import('./pull-request/next-round.ts');
    return { base: await startOfRetry(pullRequest, session), onto: plan.started.onto };
  }
  if (plan.started.base === null || holdsUnlandedWork(plan)) return {};
  const git = gitWithoutHost(locations.project, config.toolEnv);
  const onto = (await git.run(['branch', '--show-current'])) || null;
  if (onto !== plan.started.onto) await refuseIfLandedElsewhere(git, state, plan.started.onto);
  return { base: await git.run(['rev-parse', 'HEAD']), onto };
}

/** Throws if the checkout lacks the work that the session has landed, since a retried task would run without its dependencies. */
async function refuseIfLandedElsewhere(
  git: Git,
  { header, tasks }: SessionState,
  branch: string | null,
): Promise<void> {
  if (![...tasks.values()].some(({ ending }) => ending?.commit)) return;
  if ((await readTaskCommits(git, 'HEAD')).some(({ session }) => session === header?.id)) return;
  throw new MycoError('UsageInvalid', `The work that session ${header?.id} has landed is not in this checkout.`, {
    hint: branch ? `Switch to ${branch}, and retry there.` : 'Check out that work, and retry there.',
  });
}

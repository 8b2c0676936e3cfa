import { existsSync } from 'node:fs';
import { locate } from '../config/locations.ts';
import { ROOT } from '../core/address.ts';
import { MycoError } from '../core/errors.ts';
import { terminate } from '../hosts/termination.ts';
import { pricingFor } from '../models/worst-case.ts';
import { endingOf } from '../rollout/ends.ts';
import { readHistory, type History } from '../rollout/history.ts';
import type { Commission } from '../rollout/plan-records.ts';
import type { Ending } from '../rollout/records.ts';
import { Rollout } from '../rollout/rollout.ts';
import type { SessionState } from '../rollout/state.ts';
import { findSession, type SessionRef } from './directory.ts';
import { lockSession } from './lock.ts';
import { checkOptions, type ResumeOptions } from './options.ts';
import { Preflight } from './preflight.ts';
import { preparePrompt } from './prompt.ts';
import { launchSession, processMarkOf, type Launch, type Run, type Session, type Work } from './session.ts';
import { endingOfStop } from './stop.ts';
import { resultOf, tasksOf, treeOf } from './views.ts';

/** Goes on with a session from its rollout. For one that has finished, it only reports the result. */
export async function resumeSession(options: ResumeOptions): Promise<Run> {
  checkOptions(options);
  const { cwd = process.cwd(), env = process.env, prompt } = options;
  const locations = locate(cwd, env);
  const ref = await findSession(locations, options.session);
  const ending = await endingOf(ref.folder);
  if (ending && !ending.resumable && prompt === undefined)
    return finishedRun(ref, await readHistory(ref.folder), ending);

  const unlock = await lockSession(ref);
  let launch: Launch;
  try {
    const history = await readHistory(ref.folder);
    refuseIfUnfit(history, prompt);
    const { model, effort, jobs, budgetUsd } = history.state.terms;
    const preflight = new Preflight({
      sandbox: options.sandbox,
      cwd: history.header.cwd,
      // It may be relative to the folder that the user is in now.
      env: env.MYCO_HOME ? { ...env, MYCO_HOME: locations.home } : env,
      model: options.model ?? model,
      effort: options.effort ?? effort,
      jobs: options.jobs ?? jobs,
      budget: options.budget ?? budgetUsd,
    });
    await checkModels(history.state, preflight);
    // Its host ends them when myco dies, unless both were killed at once.
    await terminate([], processMarkOf(ref.folder));
    const openRollout: Launch['openRollout'] = async (rolloutOptions) => {
      const rollout = await Rollout.reopen(ref.folder, history, rolloutOptions);
      rollout.note({ type: 'session.resumed', terms: preflight.terms });
      return rollout;
    };
    launch = {
      ref,
      preflight,
      options,
      isResumed: true,
      unlock,
      openRollout,
      prepare: (session) => revive(session, prompt),
    };
  } catch (error) {
    await unlock();
    throw error;
  }
  return launchSession(launch);
}

function finishedRun({ id, folder }: SessionRef, { header, state }: History, ending: Ending): Run {
  return {
    id,
    folder,
    kind: header.plan === undefined ? 'prompt' : 'plan',
    tasks: () => tasksOf(state, state.lastTime),
    tree: () => treeOf(id, state, false, state.lastTime),
    result: Promise.resolve(resultOf(id, state, ending)),
  };
}

function refuseIfUnfit({ header: { id, cwd, plan }, state }: History, prompt: string | undefined): void {
  if (!existsSync(cwd)) {
    const hint = 'Put the folder back, or make a link to it there.';
    throw new MycoError('RepositoryUnfit', `Session ${id} works in ${cwd}, which is gone.`, { hint });
  }
  const hasWork =
    plan === undefined ? prompt !== undefined || state.agents.get(ROOT)?.isAssigned : state.commissions.has(ROOT);
  if (!hasWork) {
    const hint = plan === undefined ? 'Give it one with `-p PROMPT`.' : 'Run the plan again.';
    const what = plan === undefined ? 'prompt' : 'plan';
    throw new MycoError('UsageInvalid', `Session ${id} ends before its ${what} is on record, so nothing was done.`, {
      hint,
    });
  }
  if (prompt !== undefined && plan !== undefined && state.plans.get(ROOT)?.ending) {
    const hint = 'Leave out -p, or start a new session with `myco -p PROMPT`.';
    throw new MycoError('UsageInvalid', `Session ${id} ran a plan, and has no worker left to read a prompt.`, { hint });
  }
}

/** A missing key or price must stop the resume, and not fail the agents one by one. */
async function checkModels(state: SessionState, preflight: Preflight): Promise<void> {
  const { model: own, budgetUsd } = preflight.terms;
  const modelsOf = ({ tasks }: Commission): (string | undefined)[] =>
    tasks.flatMap(({ model, subplan }) => [model, ...(subplan ? modelsOf(subplan) : [])]);
  const names = [
    ...[...state.agents.values()].map(({ model }) => model),
    ...[...state.commissions.values()].flatMap(({ commission }) => modelsOf(commission)),
  ];
  for (const name of new Set(names)) if (name) await preflight.model(state.modelInPlaceOf(name, own));
  const hasOwnBudgets = [...state.agents.values()].some(({ spawned }) => spawned.budgetUsd !== undefined);
  if (own !== state.terms.model && hasOwnBudgets) pricingFor(await preflight.model());
  if (budgetUsd !== undefined && state.terms.budgetUsd === undefined && state.usage.costUsd === null)
    preflight.warn('Some earlier requests have no known cost, so the budget cannot count them.');
}

async function revive(session: Session, prompt: string | undefined): Promise<Work> {
  const { id, rollout, revival, orchestrator } = session;
  const { state } = rollout;
  try {
    await revival.restore(orchestrator);
    const paused = [...state.agents.values()].find((agent) => agent.paused && !agent.outcome)?.address;
    if (paused) rollout.warn(`${paused} is still paused. \`myco unpause ${paused}\` lets it go on.`);
    const commissioned = state.commissions.get(ROOT);
    if (!commissioned) return await preparePrompt(session, prompt);
    return await (await import('./plan.ts')).preparePlan(session, commissioned, prompt);
  } catch (error) {
    rollout.note({
      type: 'session.ended',
      ...endingOfStop(id, state, { status: 'failed', error: MycoError.from(error).toJSON() }),
    });
    throw error;
  }
}

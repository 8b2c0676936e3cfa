import { unmanned } from '../context/roles.ts';
import { ROOT } from '../core/address.ts';
import { MycoError } from '../core/errors.ts';
import { commissionOf } from '../orchestrator/commission.ts';
import { readPlanFile } from '../orchestrator/plan-file.ts';
import { factsOf, outcomeOfPlan } from '../orchestrator/plan-run.ts';
import { checkOptions, type PlanOptions } from './options.ts';
import { Preflight } from './preflight.ts';
import { startSession, type Run } from './session.ts';

/** Runs a plan, with its tasks as the children of a root that calls no model. */
export async function startPlan(options: PlanOptions): Promise<Run> {
  checkOptions(options);
  const file = readPlanFile(options.plan, options.cwd ?? process.cwd(), options.order);
  const preflight = new Preflight(options);
  const isolated = usesWorktrees(options, preflight);
  const { locations, config, model, warn } = preflight;
  const { cwd, project } = locations;
  if (isolated && cwd !== project)
    preflight.say('info', 'Workers and gates start at the root of the repository, not in this folder.');
  const resources = { roles: await preflight.roles(), model, depth: config.settings.limits.depth, warn };
  const commission = await commissionOf(file, options, config.settings.orchestrate, resources);

  return startSession(preflight, { ...options, title: options.plan }, async ({ supervisor, orchestrator, rollout }) => {
    const plan = await (await orchestrator()).prepare(ROOT, commission, isolated);
    for (const caution of plan.cautions) warn(caution);
    return async () => {
      const root = supervisor.enlist({ address: ROOT, role: unmanned('plan') });
      root.place = { folder: isolated ? project : cwd };
      const { signal, end } = supervisor.engage(root);
      rollout.note({ type: 'agent.started', agent: ROOT, thread: 0, folder: root.place.folder });
      const ending = await plan.run(root, signal);
      await end(outcomeOfPlan(ending, factsOf(ROOT, commission, rollout)));
      await supervisor.finish();
      return ending;
    };
  });
}

function usesWorktrees({ isolation, merge }: PlanOptions, { locations }: Preflight): boolean {
  const isolated = locations.inGit && isolation !== 'none';
  if (!isolated && (isolation === 'worktree' || merge === false)) {
    const flag = merge === false ? '--no-merge' : '--isolation worktree';
    const why = locations.inGit ? '--isolation none turns them off' : `${locations.cwd} is not in a git repository`;
    throw new MycoError('UsageInvalid', `${flag} needs worktrees, and ${why}.`, { hint: `Leave out ${flag}.` });
  }
  return isolated;
}

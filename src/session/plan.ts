import { modellessRole } from '../context/roles.ts';
import { ROOT } from '../core/address.ts';
import { MycoError } from '../core/errors.ts';
import { endedBy } from '../core/outcome.ts';
import { modelChooser, resolvePlan, type ResolveContext } from '../orchestrator/resolve-plan.ts';
import { withoutLanded } from '../orchestrator/land-once/landed-tasks.ts';
import type { PreparedPlan } from '../orchestrator/orchestrator.ts';
import { readPlanFile, type PlanFile } from '../orchestrator/plan-file.ts';
import { taskFactsOf, outcomeOfPlan } from '../orchestrator/plan-outcome.ts';
import { recordResolvedPlan, type PlanOutcome } from '../orchestrator/records.ts';
import type { CheckedOrder } from '../plan/checked-order.ts';
import type { ResolvedPlan } from '../rollout/plan-records.ts';
import type { Ending, EntryOf } from '../rollout/records.ts';
import type { Notify } from '../rollout/rollout.ts';
import { recordStart } from '../supervisor/agent-records.ts';
import type { LiveAgent } from '../supervisor/registry.ts';
import type { Assignment } from '../supervisor/supervisor.ts';
import { sessionsOfPlan, type SessionSummary } from './store.ts';
import { prepareForAgents } from './external-agent-checks.ts';
import { usesOfPlan } from './model-uses.ts';
import { checkOptions, type PlanOptions } from './options.ts';
import { Preflight } from './preflight.ts';
import type { Run } from './run.ts';
import type { Session, Work } from './session.ts';
import { startSession } from './start.ts';
import { hasLandedHere, unlandedBranch } from './stop.ts';

/** A plan's options, with what was found out before its session began. */
export interface PreparedOptions extends PlanOptions {
  checkedOrder?: CheckedOrder;
  notices?: Parameters<Notify>[];
}

/** Runs a plan, with its tasks as the children of a root that calls no model. */
export async function startPlan(options: PreparedOptions): Promise<Run> {
  checkOptions(options);
  if (options.remote !== undefined && !options.pr)
    throw new MycoError('UsageInvalid', '--remote needs --engine temporal or --pr.');
  const { file, preflight } = openUserPlan(options);
  const isolated = usesWorktrees(options, preflight);
  const { cwd, project } = preflight.locations;
  if (isolated && cwd !== project)
    preflight.notify('info', 'Workers and gates start at the root of the repository, not in this folder.');
  const resolvedPlan = await resolveUserPlan(file, options, preflight, { chooseModel: modelChooser(preflight.model) });
  prepareForAgents(usesOfPlan(resolvedPlan), preflight);

  return startSession(preflight, options, { title: options.plan, plan: file.path }, (session) => {
    recordResolvedPlan(ROOT, resolvedPlan, isolated, session.rollout);
    return preparePlan(session, { commission: resolvedPlan, isolated });
  });
}

/** Reads a plan that the user started. Its `agent` becomes the session's model, so that no part of the run needs an API key. */
export function openUserPlan(options: PlanOptions): { file: PlanFile; preflight: Preflight } {
  const preflight = new Preflight(options);
  const file = readPlanFile(options.plan, preflight.planReader, options.order);
  const { agent, ...settings } = file.plan.settings;
  preflight.adoptAgent(agent);
  return { file: { ...file, plan: { ...file.plan, settings } }, preflight };
}

/** Resolves a plan that the user started, without the tasks that have landed, and warns of earlier sessions of it. */
export async function resolveUserPlan(
  file: PlanFile,
  options: PreparedOptions,
  preflight: Preflight,
  lookups?: Partial<Pick<ResolveContext, 'chooseModel' | 'checkHost'>>,
): Promise<ResolvedPlan> {
  const { locations, config, warn } = preflight;
  for (const notice of options.notices ?? []) preflight.notify(...notice);
  if (options.pr) await (await import('./pull-request/remotes.ts')).keepTokensFromWorkers(preflight);
  const open = options.again ? file : await withoutLanded(file, { locations, env: config.toolEnv });
  const context = { ...(await contextWithoutModels(preflight)), ...lookups, isBudgeted: options.budget !== undefined };
  const overrides = { ...options, lastEffort: options.overnight ? ('max' as const) : undefined };
  // Leave out the config's `agent`, which `openUserPlan` has already taken into account.
  const defaults = { ...config.settings.orchestrate, agent: undefined };
  const resolvedPlan = await resolvePlan(open, overrides, defaults, context);
  const earlier = resolvedPlan.tasks.length > 0 ? await sessionsOfPlan(locations, file.path) : [];
  const reminder = earlier.map(reminderOf).find(Boolean);
  if (reminder) warn(reminder);
  // With `pr`, the forge is asked whether that pull request is still open.
  if (options.pr === undefined && earlier[0]?.pullRequests[0]) warn(reminderOfPullRequest(earlier[0]));
  if (!options.pr || resolvedPlan.tasks.length === 0) return resolvedPlan;
  const { preparePullRequest } = await import('./pull-request/prepare.ts');
  return { ...resolvedPlan, pullRequest: await preparePullRequest(resolvedPlan, options, preflight) };
}

/** A context for `resolvePlan` that takes each model's name as it is written, and so needs no key. */
export async function contextWithoutModels(preflight: Preflight): Promise<ResolveContext> {
  const { locations, config, hosts, warn } = preflight;
  return {
    project: locations.project,
    ...preflight.planReader,
    roles: await preflight.roles(),
    chooseModel: async (name = config.settings.model ?? '') => name,
    depth: config.settings.limits.depth,
    isBudgeted: false,
    warn,
    checkHost: (name) => void hosts.settingsOf(name),
  };
}

/** Registers the modelless root of a plan, and begins its assignment in `folder`. */
export function beginRootAssignment(
  { supervisor, restorer, rollout }: Session,
  folder: string,
): Assignment & { root: LiveAgent } {
  const root = supervisor.register({ address: ROOT, role: modellessRole('plan') });
  supervisor.update(root, { workFolder: { folder } });
  restorer.claim(root);
  const assignment = supervisor.beginAssignment(root);
  recordStart(rollout, { agent: ROOT, thread: 0, folder });
  return { ...assignment, root };
}

/** Opens the plan's workspace. `steer` is a message for each worker that has yet to finish. */
export async function preparePlan(
  session: Session,
  { commission: resolvedPlan, isolated }: Pick<EntryOf<'plan.commissioned'>, 'commission' | 'isolated'>,
  steer?: string,
): Promise<Work> {
  const { controls, rollout, halt } = session;
  const run = await openPlan(session, resolvedPlan, isolated);
  return workOnPlan(session, resolvedPlan, isolated, (root, signal) => {
    const running = run(root, signal);
    if (steer) {
      const undelivered = (error: unknown): void =>
        error instanceof MycoError ? rollout.warn(`The message was not delivered: ${error.message}`) : halt(error);
      controls.steer({ agent: ROOT, text: steer, interrupt: false }).catch(undelivered);
    }
    return running;
  });
}

/** Opens the plan's workspace, and resolves with the function that runs the plan to its landing or its pull request. */
export async function openPlan(session: Session, plan: ResolvedPlan, isolated: boolean): Promise<PreparedPlan['run']> {
  const { pullRequest } = plan;
  const publisher =
    pullRequest && new (await import('./pull-request/publish.ts')).Publisher(session, plan, pullRequest);
  const prepared = await (await session.orchestrator()).prepare(ROOT, plan, isolated, publisher?.publish);
  for (const warning of prepared.warnings) session.rollout.warn(warning);
  return async (root, signal) => {
    const outcome = await prepared.run(root, signal);
    await publisher?.reply(signal);
    return outcome;
  };
}

/** Wraps `run`, which runs the plan, as the session's work and the root's assignment. */
export function workOnPlan(
  session: Session,
  resolvedPlan: ResolvedPlan,
  isolated: boolean,
  run: PreparedPlan['run'],
): Work {
  const { preflight, rollout, halt } = session;
  return async () => {
    const { project, cwd } = preflight.locations;
    const { root, signal, end } = beginRootAssignment(session, isolated ? project : cwd);
    try {
      const outcome = await run(root, signal);
      await end(outcomeOfPlan(outcome, taskFactsOf(ROOT, resolvedPlan, rollout)));
      return endingOf(outcome, session);
    } catch (error) {
      halt(error);
      await end(endedBy(MycoError.from(error).toJSON()));
      throw error;
    }
  };
}

function endingOf(outcome: PlanOutcome, { id, rollout }: Session): Ending {
  const landed = outcome.landed && hasLandedHere(rollout.state);
  const ending = { ...outcome, landed, branch: unlandedBranch(rollout.state), resumable: false };
  if (outcome.error?.code !== 'LandingBlocked') return ending;
  const isForPullRequest = rollout.state.resolvedPlans.get(ROOT)?.commission.pullRequest;
  const again = isForPullRequest ? 'goes on from here' : 'tries to land it again, and ticks the boxes';
  const hint = `${outcome.error.hint} \`myco resume ${id}\` ${again}.`;
  return { ...ending, resumable: true, error: { ...outcome.error, hint } };
}

function reminderOf({ id, status, resumable, branch }: SessionSummary): string | undefined {
  const afresh = 'This run starts afresh, without that work.';
  if (status === 'live' || status === 'detached') return `Session ${id} is running this plan now. ${afresh}`;
  const where = branch ? `, and has work on ${branch} that has not landed` : '';
  if (resumable)
    return `Session ${id} of this plan is unfinished${where}. ${afresh} To go on with it instead: myco resume ${id}`;
  return branch ? `Session ${id} ran this plan${where}. ${afresh} To see it: myco resume ${id}` : undefined;
}

function reminderOfPullRequest({ id, pullRequests: [url] }: SessionSummary): string {
  const ways = `\`myco retry --session ${id}\` and \`myco follow ${id}\` add to it.`;
  return `Session ${id} has opened ${url} for this plan. This run lands on your branch. While that is open, ${ways}`;
}

export function usesWorktrees({ isolation, merge, pr }: PlanOptions, { locations }: Preflight): boolean {
  const isolated = locations.inGit && isolation !== 'none';
  const flag =
    (pr && '--pr') || (merge === false && '--no-merge') || (isolation === 'worktree' && '--isolation worktree');
  if (!isolated && flag) {
    const why = locations.inGit ? '--isolation none turns them off' : `${locations.cwd} is not in a git repository`;
    throw new MycoError('UsageInvalid', `${flag} needs worktrees, and ${why}.`, { hint: `Leave out ${flag}.` });
  }
  return isolated;
}

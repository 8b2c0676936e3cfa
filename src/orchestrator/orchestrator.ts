import { childOf, ROOT, type Address } from '../core/address.ts';
import { MycoError } from '../core/errors.ts';
import type { endedBy, Outcome } from '../core/outcome.ts';
import { inertCommitMessage } from '../forge/inert-text.ts';
import { LOCAL } from '../hosts/host.ts';
import { NO_SETUP } from '../plan/plan.ts';
import type { ResolvedPlan } from '../rollout/plan-records.ts';
import { ancestorsOf, type LiveAgent } from '../supervisor/registry.ts';
import type { PlanService, PreparedChild } from '../supervisor/spawner.ts';
import type { TaskDriver } from '../task/driver.ts';
import { endTaskBeforeResume } from '../task/records-without-driver.ts';
import { hostOf } from '../tool-runtime/caller.ts';
import type { WorkFolder } from '../tools/tool.ts';
import type { GitWorkspace } from '../workspace/git-workspace.ts';
import type { BaseResult, Destination, StartPoint, Workspace } from '../workspace/workspace.ts';
import { resolveAgentPlan, seekPlanApproval } from './agent-plan.ts';
import { syncCheckboxes } from './checkboxes.ts';
import type { OrchestratorDeps } from './orchestrator-deps.ts';
import { describeIfOvertaken } from './land-once/landed-tasks.ts';
import { TaskClaim } from './land-once/task-claims.ts';
import { outcomeOfPlan, taskFactsOf } from './plan-outcome.ts';
import { PlanEdits, type PlanEditsDeps } from './plan-edits.ts';
import type { RetryRequest } from './retry-tasks.ts';
import { PlanRun, type PlanDeps, type Publish } from './plan-run.ts';
import { recordPlan, recordResolvedPlan, type PlanOutcome } from './records.ts';
import { reopenSubplan } from './reopen-subplan.ts';
import { hostsOf } from './resolve-plan.ts';
import { modelNamed, TaskAgents } from './task-agents.ts';
import { TaskDrivers } from './task-drivers.ts';
import { WorkspaceFactory, type WorkspaceSpec } from './workspace-factory.ts';
import { WorktreeChild } from './worktree-child.ts';

/** A made-up owner for the workspace of `--check` or of `aside`, which gives its worktree a folder of its own. No agent has this address. */
const REHEARSAL = childOf(ROOT, 'rehearsal');

/** A plan whose workspace is open, and which is now either run or abandoned. */
export interface PreparedPlan {
  warnings: string[];
  run(owner: LiveAgent, signal: AbortSignal): Promise<PlanOutcome>;
  abandon(): Promise<void>;
}

/** Runs a session's plans, at any depth, and its children that have worktrees. `isolated` says whether tasks get worktrees. */
export class Orchestrator implements PlanService {
  readonly #workspaces: WorkspaceFactory;
  readonly #drivers: TaskDrivers;
  #rootRun: PlanRun | undefined;

  constructor(private readonly deps: OrchestratorDeps) {
    this.#workspaces = new WorkspaceFactory(deps);
    this.#drivers = new TaskDrivers({ ...deps, modelNamed: (name) => modelNamed(name, deps) }, this.#workspaces);
  }

  /** Prepares a plan whose work lands in the user's checkout, and whose boxes are ticked once it has landed, unless it is to be published. */
  async prepare(owner: Address, plan: ResolvedPlan, isolated: boolean, publish?: Publish): Promise<PreparedPlan> {
    const { session, rollout } = this.deps;
    const claim = await TaskClaim.take(owner, plan, this.deps);
    const release = async (): Promise<void> => claim?.release();
    // Before landing, check that no other run has landed these tasks. Not in a shared folder, which has no landing
    // to refuse, nor in a fork, which may be meant to land beside its original.
    const overtaken =
      isolated && !rollout.state.header?.forkOf
        ? () =>
            describeIfOvertaken(session, owner, { ...plan, tasks: rollout.state.specsOf(owner, plan.tasks) }, this.deps)
        : undefined;
    const prepared = await this.#prepare(owner, this.#specOf(plan), plan, isolated, {
      overtaken,
      claim,
      publish,
    }).catch((error: unknown) => release().then(() => Promise.reject(error)));
    const run: PreparedPlan['run'] = async (agent, signal) => {
      const outcome = await prepared.run(agent, signal);
      if (!publish) syncCheckboxes(owner, plan, { landed: outcome.landed, shared: !isolated }, rollout);
      return outcome;
    };
    return {
      ...prepared,
      run: (agent, signal) => run(agent, signal).finally(release),
      abandon: () => prepared.abandon().finally(release),
    };
  }

  /** Tries a plan's `setup`, gates and hooks as a run would, and starts no task. Resolves with each failure. */
  async rehearse(plan: ResolvedPlan, isolated: boolean, signal: AbortSignal): Promise<BaseResult[]> {
    const workspace = await this.#openWorkspace(REHEARSAL, this.#specOf(plan), isolated);
    for (const warning of workspace.warnings) this.deps.rollout.warnOnce(warning);
    const results = await workspace.rehearse(signal).finally(() => workspace.close());
    // An included plan starts from the work of the tasks before it, so only a failure that would stop the run counts here.
    for (const { subplan } of results.some(({ stops }) => stops) ? [] : plan.tasks)
      if (subplan) results.push(...(await this.rehearse(subplan, isolated, signal)).filter(({ stops }) => stops));
    return results;
  }

  /** Lends `use` a workspace with the plan's rules that is no part of its run, in which to make and gate a commit. */
  async aside<T>(plan: ResolvedPlan, use: (workspace: GitWorkspace) => Promise<T>): Promise<T> {
    const { skipsSetup } = this.deps.rollout.state.plans.get(ROOT)?.checked ?? {};
    const rules = skipsSetup ? { ...plan.rules, setup: NO_SETUP } : plan.rules;
    const workspace = await this.#workspaces.worktrees(REHEARSAL, this.#specOf({ ...plan, rules }), 'together');
    return use(workspace).finally(() => workspace.close());
  }

  /** Opens a worktree in which the root may try commands. Nothing that it does there is kept. */
  async scratch(): Promise<{ place: WorkFolder; close: () => Promise<void> }> {
    const workspace = await this.#workspaces.worktrees(ROOT, this.#workspaces.userTarget, 'together');
    const { folder, git } = await workspace.openScratch();
    return { place: { folder, writeRoot: folder, env: git.env }, close: () => workspace.close() };
  }

  /** Opens the workspace of a plan that the caller schedules, and that another session lands. Only with a `startPoint` can it run tasks. */
  async openUnscheduled(
    plan: ResolvedPlan,
    startPoint?: StartPoint,
  ): Promise<Pick<PlanDeps, 'createDriver'> & { workspace: GitWorkspace }> {
    const spec = { ...this.#specOf(plan), startPoint };
    const agents = new TaskAgents(ROOT, this.deps);
    if (startPoint) await agents.prepare(plan.tasks);
    const workspace = await this.#workspaces.worktrees(ROOT, spec, 'elsewhere');
    recordPlan(ROOT, plan, workspace.origin, this.deps.rollout);
    return { workspace, createDriver: this.#driverFactory(spec, plan, { workspace, triesAfterMerge: false }, agents) };
  }

  /** Retries failed tasks of the plan that the session was started on. */
  retry(request: RetryRequest): Promise<string[]> {
    if (this.#rootRun) return this.#rootRun.retry(request);
    const hint = 'Name the session of a plan with --session; `myco sessions` lists them.';
    throw new MycoError('UsageInvalid', 'This session was not started on a plan, so it has no tasks to retry.', {
      hint,
    });
  }

  driverOf(task: Address): TaskDriver | undefined {
    return this.#drivers.get(task);
  }

  seekApproval(agent: Address, plan: ResolvedPlan, signal: AbortSignal): Promise<string | null> {
    return seekPlanApproval(agent, plan, this.deps, signal);
  }

  async plan(parent: LiveAgent, child: Address, name: string, isAskedByModel: boolean): Promise<PreparedChild> {
    const { locations, settings, supervisor, rollout } = this.deps;
    const depth = settings.limits.depth - ancestorsOf(parent).length - 1;
    // A fork of the root has the `orchestrate` tool too. A plan lands in the user's checkout, which would bypass the fork's own worktree.
    if (this.#drivers.targetOf(parent) !== this.#workspaces.userTarget || hostOf(parent) !== LOCAL || depth < 1) {
      const message = 'A plan cannot be run from a worktree or another host, or this deep in the tree.';
      throw new MycoError('PermissionDenied', message);
    }
    const { plan, warnings } = await resolveAgentPlan(parent, name, depth, isAskedByModel, this.deps);
    const prepared = await this.prepare(child, plan, locations.inGit);
    const start: PreparedChild['start'] = (register) => {
      recordResolvedPlan(child, plan, locations.inGit, rollout);
      const agent = register();
      supervisor.runInBackground(agent, (signal) => this.#runOnceApproved(agent, plan, prepared, signal));
    };
    return { ...prepared, warnings: [...warnings, ...prepared.warnings], start };
  }

  async isolate(parent: LiveAgent, address: Address, prompt: string): Promise<PreparedChild> {
    if (!this.deps.locations.inGit)
      throw new MycoError('RepositoryUnfit', 'This is not a git repository, so there can be no worktree.');
    const child = await this.#openChild(parent, address);
    const start: PreparedChild['start'] = (register) => {
      const agent = register();
      child.record(address, prompt);
      child.run(agent).catch(this.deps.onFault);
    };
    return { warnings: child.workspace.warnings, start, abandon: () => child.workspace.close() };
  }

  resume(agent: LiveAgent): void {
    const { rollout, supervisor, restorer, onFault } = this.deps;
    const { address, parent = agent, assignment } = agent;
    const { commission: plan, isolated = false } = rollout.state.resolvedPlans.get(address) ?? {};
    if (plan) {
      restorer.claim(agent);
      return supervisor.runInBackground(agent, async (signal) =>
        this.#runOnceApproved(agent, plan, await this.prepare(address, plan, isolated), signal),
      );
    }
    // Until the child has a driver, the restorer still owns it, and ends it if it is cancelled or cannot be opened.
    this.#openChild(parent, address)
      .then(
        (child) => (assignment?.signal.aborted ? undefined : child.run(agent)),
        (error: unknown) => supervisor.cancel(agent, MycoError.from(error)),
      )
      .catch(onFault);
  }

  endUnclaimedTask(address: Address, outcome: ReturnType<typeof endedBy>): void {
    const task = this.deps.rollout.state.tasks.get(address);
    if (task) endTaskBeforeResume(task, outcome, this.deps.rollout);
  }

  async #runOnceApproved(
    agent: LiveAgent,
    plan: ResolvedPlan,
    prepared: PreparedPlan,
    signal: AbortSignal,
  ): Promise<Outcome> {
    const { address } = agent;
    const { rollout } = this.deps;
    const refusal = rollout.state.plans.has(address) ? null : await this.seekApproval(address, plan, signal);
    if (!refusal) return outcomeOfPlan(await prepared.run(agent, signal), taskFactsOf(address, plan, rollout));
    await prepared.abandon();
    signal.throwIfAborted();
    throw new MycoError('PermissionDenied', `The plan was not started. ${refusal}`);
  }

  async #prepare(
    owner: Address,
    spec: WorkspaceSpec,
    plan: ResolvedPlan,
    isolated: boolean,
    /** Absent for a nested plan, since the outermost plan handles the landing, the claim on the tasks and the edits of the file. */
    outermost?: Pick<PlanDeps, 'overtaken' | 'publish'> & { claim: TaskClaim | undefined },
  ): Promise<PreparedPlan> {
    const { supervisor, restorer, rollout } = this.deps;
    if (!isolated) refuseIfNeedsWorktrees(plan);
    const agents = new TaskAgents(owner, this.deps);
    await agents.prepare(rollout.state.specsOf(owner, plan.tasks));
    const workspace = plan.tasks.length > 0 ? await this.#openWorkspace(owner, spec, isolated) : undefined;

    const run: PreparedPlan['run'] = async (agent, signal) => {
      supervisor.update(agent, { isRunningPlan: true });
      supervisor.recordState(owner, 'waiting');
      if (!workspace) {
        recordPlan(owner, plan, { branch: null, base: null, onto: null }, rollout);
        return { status: 'done', landed: false, text: 'Nothing to do: every task is done or set aside.' };
      }
      restorer.resumeChildren(agent);
      const planRun = new PlanRun({
        ...this.deps,
        agent,
        plan,
        workspace,
        overtaken: outermost?.overtaken,
        publish: outermost?.publish,
        createDriver: this.#driverFactory(spec, plan, { workspace, triesAfterMerge: true }, agents),
        prepareAgent: (task) => agents.prepare([task]),
        modelNamed: (name) => modelNamed(name, this.deps),
        edits:
          outermost &&
          plan.asked &&
          this.#editsOf({
            owner,
            plan,
            agents,
            claim: outermost.claim,
            whyNotFollowed: whyEditsAreNotFollowed(owner, isolated),
          }),
      });
      if (owner === ROOT) this.#rootRun = planRun;
      return planRun.run(signal);
    };
    return { warnings: workspace?.warnings ?? [], run, abandon: async () => workspace?.close() };
  }

  #editsOf(ofPlan: Omit<PlanEditsDeps, 'rollout' | 'context'>): PlanEdits {
    const { locations, settings, roles, agentNames, chooseModel, hostPool, rollout } = this.deps;
    const context = {
      project: locations.project,
      cwd: locations.cwd,
      agents: agentNames,
      roles,
      chooseModel,
      depth: settings.limits.depth,
      isBudgeted: rollout.state.terms.budgetUsd !== undefined,
      checkHost: (name: string): void => void hostPool.config.settingsOf(name),
    };
    return new PlanEdits({ ...ofPlan, rollout, context });
  }

  #driverFactory(
    spec: WorkspaceSpec,
    { rules, context, startedIn, attempts, accept, earlierReports }: ResolvedPlan,
    { workspace, triesAfterMerge }: { workspace: Workspace; triesAfterMerge: boolean },
    agents: TaskAgents,
  ): PlanDeps['createDriver'] {
    const create = this.#drivers.factory(spec, {
      workspace,
      maxAttempts: attempts,
      triesAfterMerge,
      planContext: { rules, accept, plan: { context, startedIn, earlierReports, documents: workspace.documents } },
      runSubplan: (subplan, task, signal) => this.#runSubplan(subplan, workspace.origin.branch !== null, task, signal),
    });
    return (task, priority) => create(task, agents.register(task, priority));
  }

  async #runSubplan(plan: ResolvedPlan, isolated: boolean, owner: LiveAgent, signal: AbortSignal): Promise<string> {
    const { supervisor, rollout } = this.deps;
    await reopenSubplan(owner.address, plan, this.driverOf(owner.address)?.checkout, this.deps);
    const spec = this.#specOf(plan, this.#drivers.targetOf(owner).destination);
    const prepared = await this.#prepare(owner.address, spec, plan, isolated);
    const ended = await prepared.run(owner, signal).finally(() => supervisor.update(owner, { isRunningPlan: false }));
    const outcome = outcomeOfPlan(ended, taskFactsOf(owner.address, plan, rollout));
    if (outcome.status === 'done') return outcome.summary;
    throw MycoError.fromJSON(outcome.error);
  }

  async #openChild(parent: LiveAgent, child: Address): Promise<WorktreeChild> {
    const target = this.#drivers.targetOf(parent);
    const workspace = await this.#workspaces.worktrees(child, target, 'each');
    return new WorktreeChild(this.#drivers, this.deps.rollout, target, workspace);
  }

  async #openWorkspace(owner: Address, spec: WorkspaceSpec, isolated: boolean): Promise<Workspace> {
    return isolated ? this.#workspaces.worktrees(owner, spec, 'together') : this.#workspaces.sharedFolder(owner, spec);
  }

  #specOf(plan: ResolvedPlan, destination: Destination = this.#workspaces.userTarget.destination): WorkspaceSpec {
    const { rules, path, tasks, hosts, accept } = plan;
    this.#workspaces.hideAcceptOf(plan);
    const reword = plan.pullRequest && ((message: string): string => inertCommitMessage(message, textOfPlan(plan)));
    return { destination, rules, planFile: path, tasks, hosts, accept, reword };
  }
}

/** All that the user has written in a plan, and in those that it includes. */
function textOfPlan({ context, tasks }: ResolvedPlan): string {
  const ofTasks = tasks.flatMap(({ title, body, subplan }) => [title, body, subplan ? textOfPlan(subplan) : '']);
  return [context, ...ofTasks].join('\n');
}

function whyEditsAreNotFollowed(owner: Address, isolated: boolean): string | undefined {
  if (!isolated) return 'In a shared folder, an edit may be the work of a worker.';
  return owner === ROOT
    ? undefined
    : 'An agent started this plan, and only the commands that it had then are approved.';
}

function refuseIfNeedsWorktrees({ tasks, accept, reviewModel }: ResolvedPlan): void {
  const remote = tasks.flatMap(hostsOf).find((host) => host !== LOCAL);
  const isReviewed = reviewModel !== undefined || tasks.some((task) => task.reviewModel);
  const problem =
    (remote && `A task can run on ${remote} only in a worktree.`) ||
    (accept &&
      '`accept` needs worktrees: in a shared folder, workers could read it, and failing work could not be held back.') ||
    (isReviewed && "A review needs worktrees: in a shared folder, one task's change cannot be told from another's.");
  const hint = 'Run the plan in a git repository, and without `--isolation none`.';
  if (problem) throw new MycoError('PlanInvalid', problem, { hint });
}

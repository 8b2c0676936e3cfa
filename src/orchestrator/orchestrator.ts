import { existsSync } from 'node:fs';
import { resolve } from 'node:path';
import { BASH, modellessRole, type Roles } from '../context/roles.ts';
import { childOf, ROOT, type Address } from '../core/address.ts';
import { MycoError } from '../core/errors.ts';
import type { endedBy, Outcome } from '../core/outcome.ts';
import { LOCAL } from '../hosts/host.ts';
import type { Model } from '../models/model.ts';
import type { ResolvedPlan, TaskSpec } from '../rollout/plan-records.ts';
import type { Approvals } from '../supervisor/approvals.ts';
import type { Budget } from '../limits/budget.ts';
import { ancestorsOf, type LiveAgent } from '../supervisor/registry.ts';
import { hostOf, refuseIfNotGranted } from '../tool-runtime/caller.ts';
import type { PlanService, PreparedChild } from '../supervisor/spawner.ts';
import { approvalPolicyOf, reasonToAsk } from '../tools/approval-policy.ts';
import type { WorkFolder } from '../tools/tool.ts';
import type { GitWorkspace } from '../workspace/git-workspace.ts';
import type { Queue } from '../workspace/merge/merge-queue.ts';
import type { BaseResult, TaskCheckout, Destination, Workspace } from '../workspace/workspace.ts';
import { syncCheckboxes } from './checkboxes.ts';
import { modelChooser, commandsOf, resolvePlan, hostsOf } from './resolve-plan.ts';
import { IsolatedChild } from './worktree-child.ts';
import { overtaking, withoutLanded } from './land-once/landed-tasks.ts';
import type { RunnerDeps } from './local-runner.ts';
import { readPlanFile, type PlanFile } from './plan-file.ts';
import { factsOf, outcomeOfPlan, PlanRun, recordPlan, type PlanOutcome, type PlanDeps } from './plan-run.ts';
import { reserveTasks } from './land-once/task-claims.ts';
import type { Seat, AssignedTask, TaskRunner } from './task-runner.ts';
import { WorkspaceFactory, type PlanRules, type WorkspaceFactoryDeps } from './workspace-factory.ts';

/** No agent has this address. It gives a rehearsal's worktree a folder of its own. */
const REHEARSAL = childOf(ROOT, 'rehearsal');

export interface OrchestratorDeps extends WorkspaceFactoryDeps {
  roles: Roles;
  resolveModel: (name?: string) => Promise<Model>;
  approvals: Approvals;
  budget: Budget;
  env: NodeJS.ProcessEnv;
}

/** A plan whose workspace is open. */
export interface PreparedPlan {
  cautions: string[];
  run(owner: LiveAgent, signal: AbortSignal): Promise<PlanOutcome>;
  abandon(): Promise<void>;
}

/** A plan that another engine schedules, and of which this session does a part. */
export interface Piecework {
  workspace: GitWorkspace;
  /** For one of its tasks, whose work is to go to `queue`. */
  seat(task: TaskSpec, queue: Queue): Promise<Seat>;
  checkoutOf: (task: Address) => TaskCheckout | undefined;
}

/** Runs a session's plans, at any depth, and its children that have worktrees: all through the same gates and merges. */
export class Orchestrator implements PlanService {
  readonly #workspaces: WorkspaceFactory;

  constructor(private readonly deps: OrchestratorDeps) {
    this.#workspaces = new WorkspaceFactory(deps);
  }

  /** A plan whose work goes to the user, and whose boxes are ticked when it has. */
  async prepare(owner: Address, resolvedPlan: ResolvedPlan, isolated: boolean): Promise<PreparedPlan> {
    const release = await reserveTasks(owner, resolvedPlan, this.deps);
    const destination = isolated ? this.#workspaces.users.destination : undefined;
    const { session, rollout } = this.deps;
    // Work in a shared folder is there already, and a fork may be meant to land beside its original.
    const overtaken =
      isolated && !rollout.state.header?.forkOf ? () => overtaking(session, owner, resolvedPlan, this.deps) : undefined;
    const prepared = await this.#prepare(owner, resolvedPlan, destination, overtaken).catch((error: unknown) =>
      release().then(() => Promise.reject(error)),
    );
    const run: PreparedPlan['run'] = async (agent, signal) => {
      const outcome = await prepared.run(agent, signal);
      syncCheckboxes(owner, resolvedPlan, { landed: outcome.landed, shared: !isolated }, rollout);
      return outcome;
    };
    return {
      ...prepared,
      run: (agent, signal) => run(agent, signal).finally(release),
      abandon: () => prepared.abandon().finally(release),
    };
  }

  /** Tries a plan's `setup`, gates and hooks as a run would, and starts no task. Resolves with each failure. */
  async rehearse(resolvedPlan: ResolvedPlan, isolated: boolean, signal: AbortSignal): Promise<BaseResult[]> {
    const terms = termsOf(resolvedPlan);
    const workspace = isolated
      ? await this.#workspaces.worktrees(
          REHEARSAL,
          terms,
          this.#workspaces.users.destination,
          'together',
          resolvedPlan.hosts,
        )
      : this.#workspaces.sharedFolder(REHEARSAL, terms);
    for (const caution of workspace.cautions) this.deps.rollout.warnOnce(caution);
    const verdicts = await workspace.rehearse(signal).finally(() => workspace.close());
    // An included plan starts from the work of the tasks before it, so its gate may well be red here.
    for (const { subplan } of verdicts.some(({ stops }) => stops) ? [] : resolvedPlan.tasks)
      if (subplan) verdicts.push(...(await this.rehearse(subplan, isolated, signal)).filter(({ stops }) => stops));
    return verdicts;
  }

  /** A worktree in which the root may try commands. Nothing that it does there is kept. */
  async scratch(): Promise<{ place: WorkFolder; close: () => Promise<void> }> {
    const workspace = await this.#workspaces.worktrees(
      ROOT,
      this.#workspaces.users,
      this.#workspaces.users.destination,
      'together',
    );
    const { folder, git } = await workspace.openScratch();
    return { place: { folder, writeRoot: folder, env: git.env }, close: () => workspace.close() };
  }

  async piecework(resolvedPlan: ResolvedPlan): Promise<Piecework> {
    const { destination } = this.#workspaces.users;
    const workspace = await this.#workspaces.worktrees(ROOT, termsOf(resolvedPlan), destination, 'elsewhere');
    recordPlan(ROOT, resolvedPlan, workspace.origin, this.deps.rollout);
    const seat: Piecework['seat'] = async (task, queue) => {
      const address = childOf(ROOT, task.id);
      return this.#runner(resolvedPlan, destination, {
        documents: workspace.documents,
        prepare: (host) => workspace.prepare(host),
        open: (job) => workspace.open(job, queue),
        clear: (ended) => workspace.clear(ended),
      }).enlist(await this.#staff(task, address), address, 0);
    };
    return { workspace, seat, checkoutOf: (task) => this.#workspaces.checkoutOf(task) };
  }

  async plan(parent: LiveAgent, child: Address, name: string): Promise<PreparedChild> {
    const { locations, settings, roles, resolveModel, supervisor, rollout, budget } = this.deps;
    const { users } = this.#workspaces;
    const cautions: string[] = [];
    const depth = settings.limits.depth - ancestorsOf(parent).length - 1;
    // A fork of the root has this tool too, and its work must not go past its own worktree.
    if (this.#workspaces.groundOf(parent) !== users || hostOf(parent) !== LOCAL || depth < 1) {
      throw new MycoError(
        'PermissionDenied',
        'A plan cannot be run from a worktree or another host, or this deep in the tree.',
      );
    }
    const warn = (message: string): void => void cautions.push(message);
    const checkHost = (host: string): void => {
      this.deps.hostPool.config.settingsOf(host);
      refuseIfNotGranted(parent, host);
    };
    const context = {
      project: locations.project,
      cwd: locations.cwd,
      roles,
      chooseModel: modelChooser(resolveModel),
      depth,
      warn,
      checkHost,
      isBudgeted: budget.isBudgeted(parent),
    };
    const file = await withoutLanded(await this.#readFor(parent, name), this.deps);
    const resolvedPlan = await resolvePlan(file, {}, users.rules, context);
    const prepared = await this.prepare(child, resolvedPlan, locations.inGit);
    const start: PreparedChild['start'] = (enlist) => {
      rollout.appendNoWait({
        type: 'plan.commissioned',
        plan: child,
        commission: resolvedPlan,
        isolated: locations.inGit,
      });
      const agent = enlist();
      supervisor.runInBackground(agent, (signal) => this.#runOnceApproved(agent, resolvedPlan, prepared, signal));
    };
    return { ...prepared, cautions: [...cautions, ...prepared.cautions], start };
  }

  async isolate(parent: LiveAgent, child: Address, words: string): Promise<PreparedChild> {
    const { locations, rollout, onFault } = this.deps;
    if (!locations.inGit)
      throw new MycoError('RepositoryUnfit', 'This is not a git repository, so there can be no worktree.');
    const isolated = await IsolatedChild.open(this.#workspaces, rollout, parent, child);
    const start: PreparedChild['start'] = (enlist) => {
      const agent = enlist();
      isolated.record(child, words);
      isolated.run(agent).catch(onFault);
    };
    return { cautions: isolated.workspace.cautions, start, abandon: () => isolated.workspace.close() };
  }

  resume(agent: LiveAgent): void {
    const { rollout, supervisor, restorer, onFault } = this.deps;
    const { address, parent = agent, assignment } = agent;
    const { commission: resolvedPlan, isolated = false } = rollout.state.resolvedPlans.get(address) ?? {};
    if (resolvedPlan) {
      restorer.claim(agent);
      return supervisor.runInBackground(agent, async (signal) =>
        this.#runOnceApproved(agent, resolvedPlan, await this.prepare(address, resolvedPlan, isolated), signal),
      );
    }
    // It stays dormant until it has its seat, and so ends by itself if it is cancelled or cannot be opened.
    IsolatedChild.open(this.#workspaces, rollout, parent, address)
      .then(
        (child) => (assignment?.signal.aborted ? undefined : child.run(agent)),
        (error: unknown) => supervisor.cancel(agent, MycoError.from(error)),
      )
      .catch(onFault);
  }

  endUnclaimedTask(address: Address, outcome: ReturnType<typeof endedBy>): void {
    const { rollout } = this.deps;
    const task = rollout.state.tasks.get(address);
    const folder = task?.started?.branch ? task.started.folder : undefined;
    if (task && !task.ending) rollout.appendNoWait({ type: 'task.ended', task: address, ...outcome, folder });
  }

  /** A model may have written the plan, so its commands need the same approval as the model's own. Resolves with a refusal. */
  async seekApproval(agent: Address, resolvedPlan: ResolvedPlan, signal: AbortSignal): Promise<string | null> {
    const { settings, locations, approvals, rollout } = this.deps;
    const policy = approvalPolicyOf(settings);
    for (const command of new Set(commandsOf(resolvedPlan, this.#workspaces.users.rules))) {
      const reason = reasonToAsk(BASH, { line: command, isInFolder: true }, policy, locations.project);
      if (!reason) continue;
      rollout.appendNoWait({ type: 'agent.state', agent, state: 'await-approval' });
      const refusal = await approvals.request(
        agent,
        { tool: BASH, input: { command }, action: command, reason },
        signal,
      );
      if (refusal) return `\`${command}\`: ${refusal}`;
    }
    return null;
  }

  /** A plan's text goes to its workers, so a confined agent may run only what it could read itself. */
  async #readFor(reader: LiveAgent, name: string): Promise<PlanFile> {
    const { locations, settings, sandbox, hostPool } = this.deps;
    if (!reader.parent && settings.sandbox.mode !== 'on') return readPlanFile(name, locations.cwd);
    const { api } = await sandbox.confine(hostPool.local, {
      folder: locations.cwd,
      writes: false,
      owner: reader.address,
    });
    const refuseIfHidden = async (path: string): Promise<void> => {
      if (!existsSync(path) || (await api.readFile({ path })) !== null) return;
      throw new MycoError(
        'PermissionDenied',
        `The sandbox hides ${path}, so it cannot be run. Put the plan in your folder.`,
      );
    };
    const pathsOf = ({ path, included }: PlanFile): string[] => [path, ...[...included.values()].flatMap(pathsOf)];
    await refuseIfHidden(resolve(locations.cwd, name));
    const file = readPlanFile(name, locations.cwd);
    await Promise.all(pathsOf(file).map(refuseIfHidden));
    return file;
  }

  async #runOnceApproved(
    agent: LiveAgent,
    resolvedPlan: ResolvedPlan,
    prepared: PreparedPlan,
    signal: AbortSignal,
  ): Promise<Outcome> {
    const { address } = agent;
    const { rollout } = this.deps;
    const refusal = rollout.state.plans.has(address) ? null : await this.seekApproval(address, resolvedPlan, signal);
    if (!refusal) return outcomeOfPlan(await prepared.run(agent, signal), factsOf(address, resolvedPlan, rollout));
    await prepared.abandon();
    signal.throwIfAborted();
    throw new MycoError('PermissionDenied', `The plan was not started. ${refusal}`);
  }

  /** With no destination, the tasks share the folder. */
  async #prepare(
    owner: Address,
    resolvedPlan: ResolvedPlan,
    destination: Destination | undefined,
    overtaken?: PlanDeps['overtaken'],
  ): Promise<PreparedPlan> {
    const { supervisor, restorer, rollout } = this.deps;
    const terms = termsOf(resolvedPlan);
    const remote = resolvedPlan.tasks.flatMap(hostsOf).find((host) => host !== LOCAL);
    if (remote && !destination) {
      const hint = 'Run the plan in a git repository, and without `--isolation none`.';
      throw new MycoError('PlanInvalid', `A task can run on ${remote} only in a worktree.`, { hint });
    }
    const tasks = await Promise.all(resolvedPlan.tasks.map((task) => this.#staff(task, childOf(owner, task.id))));
    const open = (): Promise<Workspace> | Workspace =>
      destination
        ? this.#workspaces.worktrees(owner, terms, destination, 'together', resolvedPlan.hosts)
        : this.#workspaces.sharedFolder(owner, terms);
    const workspace = tasks.length > 0 ? await open() : undefined;

    const run: PreparedPlan['run'] = async (agent, signal) => {
      agent.isRunningPlan = true;
      rollout.appendNoWait({ type: 'agent.state', agent: owner, state: 'waiting' });
      if (!workspace) {
        recordPlan(owner, resolvedPlan, { branch: null, base: null, onto: null }, rollout);
        return { status: 'done', landed: false, text: 'Nothing to do: every task is done or set aside.' };
      }
      restorer.restartBelow(agent);
      const runner = this.#runner(resolvedPlan, destination, workspace);
      const unpaused = (until: AbortSignal): Promise<void> => supervisor.unpaused(agent, until);
      // A worker that was woken for a question gets to answer it.
      const atRest = (): Promise<void> => supervisor.registry.until(() => agent.assignedBelow === 0, signal);
      const outcome = await new PlanRun({
        owner,
        resolvedPlan,
        tasks,
        workspace,
        runner,
        rollout,
        unpaused,
        atRest,
        overtaken,
      }).run(signal);
      await atRest();
      await supervisor.stopBelow(agent);
      return outcome;
    };
    return { cautions: workspace?.cautions ?? [], run, abandon: async () => workspace?.close() };
  }

  #runner(
    resolvedPlan: ResolvedPlan,
    destination: Destination | undefined,
    workspace: RunnerDeps['workspace'],
  ): TaskRunner {
    const { rules, context, startedIn, attempts: maxAttempts } = resolvedPlan;
    return this.#workspaces.runner(
      { ...termsOf(resolvedPlan), destination },
      {
        workspace,
        maxAttempts,
        background: { rules, plan: { context, startedIn, documents: workspace.documents } },
        runSubplan: (subplan, task, stop) => this.#runSubplan(subplan, destination !== undefined, task, stop),
      },
    );
  }

  async #staff(task: TaskSpec, address: Address): Promise<AssignedTask> {
    const { roles, resolveModel, rollout, supervisor } = this.deps;
    const revived = supervisor.registry.has(address) && supervisor.registry.get(address);
    if (revived) return { ...task, workerRole: revived.role, workerModel: revived.model };
    // A fleet has run it, perhaps on a model for which there is no key here.
    if (rollout.state.tasks.get(address)?.ending)
      return { ...task, workerRole: modellessRole('command'), workerModel: undefined };
    return {
      ...task,
      workerRole: task.role === undefined ? modellessRole('command') : roles.named(task.role),
      workerModel: task.model === undefined ? undefined : await resolveModel(rollout.state.modelInPlaceOf(task.model)),
    };
  }

  async #runSubplan(
    resolvedPlan: ResolvedPlan,
    isolated: boolean,
    owner: LiveAgent,
    signal: AbortSignal,
  ): Promise<string> {
    const prepared = await this.#prepare(
      owner.address,
      resolvedPlan,
      isolated ? this.#workspaces.groundOf(owner).destination : undefined,
    );
    const outcome = outcomeOfPlan(
      await prepared.run(owner, signal).finally(() => (owner.isRunningPlan = false)),
      factsOf(owner.address, resolvedPlan, this.deps.rollout),
    );
    if (outcome.status === 'done') return outcome.summary;
    throw MycoError.fromJSON(outcome.error);
  }
}

function termsOf({ rules, path, tasks }: ResolvedPlan): PlanRules {
  return { rules, planFile: path, tasks };
}

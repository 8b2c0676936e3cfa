import { existsSync } from 'node:fs';
import { resolve } from 'node:path';
import { BASH, unmanned, type Roles } from '../context/roles.ts';
import { childOf, ROOT, type Address } from '../core/address.ts';
import { MycoError } from '../core/errors.ts';
import type { Outcome } from '../core/outcome.ts';
import { LOCAL } from '../hosts/machine.ts';
import type { Model } from '../models/model.ts';
import type { Commission, TaskOrder } from '../rollout/plan-records.ts';
import type { Approvals } from '../supervisor/approvals.ts';
import type { Ledger } from '../supervisor/ledger.ts';
import { ancestorsOf, hostOf, refuseIfNotGranted, type Member } from '../supervisor/roster.ts';
import type { Delegate, Undertaking } from '../supervisor/spawner.ts';
import { approvalPolicyOf, reasonToAsk } from '../tools/approval-policy.ts';
import type { Place } from '../tools/tool.ts';
import type { GitWorkspace } from '../workspace/git-workspace.ts';
import type { Queue } from '../workspace/merge-queue.ts';
import type { BaseVerdict, Bench, Destination, Workspace } from '../workspace/workspace.ts';
import { settleBoxes } from './boxes.ts';
import { choosingBy, commandsOf, commissionOf, hostsOf } from './commission.ts';
import { IsolatedChild } from './isolated-child.ts';
import { overtaking, withoutLanded } from './landed-tasks.ts';
import type { RunnerParts } from './local-runner.ts';
import { readPlanFile, type PlanFile } from './plan-file.ts';
import { factsOf, outcomeOfPlan, PlanRun, recordPlan, type PlanOutcome, type PlanParts } from './plan-run.ts';
import { reserveTasks } from './task-claims.ts';
import type { Seat, StaffedTask, TaskRunner } from './task-runner.ts';
import { Worksites, type Terms, type WorksiteParts } from './worksites.ts';

/** No agent has this address. It gives a rehearsal's worktree a folder of its own. */
const REHEARSAL = childOf(ROOT, 'rehearsal');

export interface OrchestratorParts extends WorksiteParts {
  roles: Roles;
  resolveModel: (name?: string) => Promise<Model>;
  approvals: Approvals;
  ledger: Ledger;
  env: NodeJS.ProcessEnv;
}

/** A plan whose workspace is open. */
export interface PreparedPlan {
  cautions: string[];
  run(owner: Member, signal: AbortSignal): Promise<PlanOutcome>;
  abandon(): Promise<void>;
}

/** A plan that another engine schedules, and of which this session does a part. */
export interface Piecework {
  workspace: GitWorkspace;
  /** For one of its tasks, whose work is to go to `queue`. */
  seat(task: TaskOrder, queue: Queue): Promise<Seat>;
  benchOf: (task: Address) => Bench | undefined;
}

/** Runs a session's plans, at any depth, and its children that have worktrees: all through the same gates and merges. */
export class Orchestrator implements Delegate {
  readonly #sites: Worksites;

  constructor(private readonly parts: OrchestratorParts) {
    this.#sites = new Worksites(parts);
  }

  /** A plan whose work goes to the user, and whose boxes are ticked when it has. */
  async prepare(owner: Address, commission: Commission, isolated: boolean): Promise<PreparedPlan> {
    const release = await reserveTasks(owner, commission, this.parts);
    const destination = isolated ? this.#sites.users.destination : undefined;
    const { session, rollout } = this.parts;
    // Work in a shared folder is there already, and a fork may be meant to land beside its original.
    const overtaken =
      isolated && !rollout.state.header?.forkOf ? () => overtaking(session, owner, commission, this.parts) : undefined;
    const prepared = await this.#prepare(owner, commission, destination, overtaken).catch((error: unknown) =>
      release().then(() => Promise.reject(error)),
    );
    const run: PreparedPlan['run'] = async (member, signal) => {
      const outcome = await prepared.run(member, signal);
      settleBoxes(owner, commission, { landed: outcome.landed, shared: !isolated }, rollout);
      return outcome;
    };
    return {
      ...prepared,
      run: (member, signal) => run(member, signal).finally(release),
      abandon: () => prepared.abandon().finally(release),
    };
  }

  /** Tries a plan's `setup`, gates and hooks as a run would, and starts no task. Resolves with each failure. */
  async rehearse(commission: Commission, isolated: boolean, signal: AbortSignal): Promise<BaseVerdict[]> {
    const terms = termsOf(commission);
    const workspace = isolated
      ? await this.#sites.worktrees(REHEARSAL, terms, this.#sites.users.destination, 'together', commission.hosts)
      : this.#sites.sharedFolder(REHEARSAL, terms);
    for (const caution of workspace.cautions) this.parts.rollout.warnOnce(caution);
    const verdicts = await workspace.rehearse(signal).finally(() => workspace.close());
    // An included plan starts from the work of the tasks before it, so its gate may well be red here.
    for (const { subplan } of verdicts.some(({ stops }) => stops) ? [] : commission.tasks)
      if (subplan) verdicts.push(...(await this.rehearse(subplan, isolated, signal)).filter(({ stops }) => stops));
    return verdicts;
  }

  /** A worktree in which the root may try commands. Nothing that it does there is kept. */
  async scratch(): Promise<{ place: Place; close: () => Promise<void> }> {
    const workspace = await this.#sites.worktrees(ROOT, this.#sites.users, this.#sites.users.destination, 'together');
    const { folder, git } = await workspace.openScratch();
    return { place: { folder, writeRoot: folder, env: git.env }, close: () => workspace.close() };
  }

  async piecework(commission: Commission): Promise<Piecework> {
    const { destination } = this.#sites.users;
    const workspace = await this.#sites.worktrees(ROOT, termsOf(commission), destination, 'elsewhere');
    recordPlan(ROOT, commission, workspace.origin, this.parts.rollout);
    const seat: Piecework['seat'] = async (task, queue) => {
      const address = childOf(ROOT, task.id);
      return this.#runner(commission, destination, {
        documents: workspace.documents,
        prepare: (machine) => workspace.prepare(machine),
        open: (job) => workspace.open(job, queue),
        clear: (ended) => workspace.clear(ended),
      }).enlist(await this.#staff(task, address), address, 0);
    };
    return { workspace, seat, benchOf: (task) => this.#sites.benchOf(task) };
  }

  async plan(parent: Member, child: Address, name: string): Promise<Undertaking> {
    const { locations, settings, roles, resolveModel, supervisor, rollout, ledger } = this.parts;
    const { users } = this.#sites;
    const cautions: string[] = [];
    const depth = settings.limits.depth - ancestorsOf(parent).length - 1;
    // A fork of the root has this tool too, and its work must not go past its own worktree.
    if (this.#sites.groundOf(parent) !== users || hostOf(parent) !== LOCAL || depth < 1) {
      throw new MycoError(
        'PermissionDenied',
        'A plan cannot be run from a worktree or another host, or this deep in the tree.',
      );
    }
    const warn = (message: string): void => void cautions.push(message);
    const checkHost = (host: string): void => {
      this.parts.machines.directory.settingsOf(host);
      refuseIfNotGranted(parent, host);
    };
    const resources = {
      project: locations.project,
      cwd: locations.cwd,
      roles,
      chooseModel: choosingBy(resolveModel),
      depth,
      warn,
      checkHost,
      isBudgeted: ledger.isBudgeted(parent),
    };
    const file = await withoutLanded(await this.#readFor(parent, name), this.parts);
    const commission = await commissionOf(file, {}, users.rules, resources);
    const prepared = await this.prepare(child, commission, locations.inGit);
    const start: Undertaking['start'] = (enlist) => {
      rollout.note({ type: 'plan.commissioned', plan: child, commission, isolated: locations.inGit });
      const member = enlist();
      supervisor.undertake(member, (signal) => this.#runOnceApproved(member, commission, prepared, signal));
    };
    return { ...prepared, cautions: [...cautions, ...prepared.cautions], start };
  }

  async isolate(parent: Member, child: Address, words: string): Promise<Undertaking> {
    const { locations, rollout, onFault } = this.parts;
    if (!locations.inGit)
      throw new MycoError('RepositoryUnfit', 'This is not a git repository, so there can be no worktree.');
    const isolated = await IsolatedChild.open(this.#sites, rollout, parent, child);
    const start: Undertaking['start'] = (enlist) => {
      const member = enlist();
      isolated.record(child, words);
      isolated.run(member).catch(onFault);
    };
    return { cautions: isolated.workspace.cautions, start, abandon: () => isolated.workspace.close() };
  }

  resume(member: Member): void {
    const { rollout, supervisor, revival, onFault } = this.parts;
    const { address, parent = member, engagement } = member;
    const { commission, isolated = false } = rollout.state.commissions.get(address) ?? {};
    if (commission) {
      revival.adopt(member);
      return supervisor.undertake(member, async (signal) =>
        this.#runOnceApproved(member, commission, await this.prepare(address, commission, isolated), signal),
      );
    }
    // It stays dormant until it has its seat, and so ends by itself if it is cancelled or cannot be opened.
    IsolatedChild.open(this.#sites, rollout, parent, address)
      .then(
        (child) => (engagement?.signal.aborted ? undefined : child.run(member)),
        (error: unknown) => supervisor.cancel(member, MycoError.from(error)),
      )
      .catch(onFault);
  }

  /** A model may have written the plan, so its commands need the same approval as the model's own. Resolves with a refusal. */
  async seekApproval(agent: Address, commission: Commission, signal: AbortSignal): Promise<string | null> {
    const { settings, locations, approvals, rollout } = this.parts;
    const policy = approvalPolicyOf(settings);
    for (const command of new Set(commandsOf(commission, this.#sites.users.rules))) {
      const reason = reasonToAsk(BASH, { line: command, isInFolder: true }, policy, locations.project);
      if (!reason) continue;
      rollout.note({ type: 'agent.state', agent, state: 'await-approval' });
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
  async #readFor(reader: Member, name: string): Promise<PlanFile> {
    const { locations, settings, sandbox, machines } = this.parts;
    if (!reader.parent && settings.sandbox.mode !== 'on') return readPlanFile(name, locations.cwd);
    const { host } = await sandbox.enclose(machines.local, {
      folder: locations.cwd,
      writes: false,
      tenant: reader.address,
    });
    const refuseIfHidden = async (path: string): Promise<void> => {
      if (!existsSync(path) || (await host.readFile({ path })) !== null) return;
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
    member: Member,
    commission: Commission,
    prepared: PreparedPlan,
    signal: AbortSignal,
  ): Promise<Outcome> {
    const { address } = member;
    const { rollout } = this.parts;
    const refusal = rollout.state.plans.has(address) ? null : await this.seekApproval(address, commission, signal);
    if (!refusal) return outcomeOfPlan(await prepared.run(member, signal), factsOf(address, commission, rollout));
    await prepared.abandon();
    signal.throwIfAborted();
    throw new MycoError('PermissionDenied', `The plan was not started. ${refusal}`);
  }

  /** With no destination, the tasks share the folder. */
  async #prepare(
    owner: Address,
    commission: Commission,
    destination: Destination | undefined,
    overtaken?: PlanParts['overtaken'],
  ): Promise<PreparedPlan> {
    const { supervisor, revival, rollout } = this.parts;
    const terms = termsOf(commission);
    const remote = commission.tasks.flatMap(hostsOf).find((host) => host !== LOCAL);
    if (remote && !destination) {
      const hint = 'Run the plan in a git repository, and without `--isolation none`.';
      throw new MycoError('PlanInvalid', `A task can run on ${remote} only in a worktree.`, { hint });
    }
    const tasks = await Promise.all(commission.tasks.map((task) => this.#staff(task, childOf(owner, task.id))));
    const open = (): Promise<Workspace> | Workspace =>
      destination
        ? this.#sites.worktrees(owner, terms, destination, 'together', commission.hosts)
        : this.#sites.sharedFolder(owner, terms);
    const workspace = tasks.length > 0 ? await open() : undefined;

    const run: PreparedPlan['run'] = async (member, signal) => {
      member.isRunningPlan = true;
      rollout.note({ type: 'agent.state', agent: owner, state: 'waiting' });
      if (!workspace) {
        recordPlan(owner, commission, { branch: null, base: null, onto: null }, rollout);
        return { status: 'done', landed: false, text: 'Nothing to do: every task is done or set aside.' };
      }
      revival.rouseBelow(member);
      const runner = this.#runner(commission, destination, workspace);
      const unpaused = (until: AbortSignal): Promise<void> => supervisor.unpaused(member, until);
      // A worker that was woken for a question gets to answer it.
      const atRest = (): Promise<void> => supervisor.roster.until(() => member.engagedBelow === 0, signal);
      const outcome = await new PlanRun({
        owner,
        commission,
        tasks,
        workspace,
        runner,
        rollout,
        unpaused,
        atRest,
        overtaken,
      }).run(signal);
      await atRest();
      await supervisor.stopBelow(member);
      return outcome;
    };
    return { cautions: workspace?.cautions ?? [], run, abandon: async () => workspace?.close() };
  }

  #runner(
    commission: Commission,
    destination: Destination | undefined,
    workspace: RunnerParts['workspace'],
  ): TaskRunner {
    const { rules, context, startedIn, attempts: maxAttempts } = commission;
    return this.#sites.runner(
      { ...termsOf(commission), destination },
      {
        workspace,
        maxAttempts,
        background: { rules, plan: { context, startedIn, documents: workspace.documents } },
        runSubplan: (subplan, task, stop) => this.#runSubplan(subplan, destination !== undefined, task, stop),
      },
    );
  }

  async #staff(task: TaskOrder, address: Address): Promise<StaffedTask> {
    const { roles, resolveModel, rollout, supervisor } = this.parts;
    const revived = supervisor.roster.has(address) && supervisor.roster.get(address);
    if (revived) return { ...task, workerRole: revived.role, workerModel: revived.model };
    // A fleet has run it, perhaps on a model for which there is no key here.
    if (rollout.state.tasks.get(address)?.ending)
      return { ...task, workerRole: unmanned('command'), workerModel: undefined };
    return {
      ...task,
      workerRole: task.role === undefined ? unmanned('command') : roles.named(task.role),
      workerModel: task.model === undefined ? undefined : await resolveModel(rollout.state.modelInPlaceOf(task.model)),
    };
  }

  async #runSubplan(commission: Commission, isolated: boolean, owner: Member, signal: AbortSignal): Promise<string> {
    const prepared = await this.#prepare(
      owner.address,
      commission,
      isolated ? this.#sites.groundOf(owner).destination : undefined,
    );
    const outcome = outcomeOfPlan(
      await prepared.run(owner, signal).finally(() => (owner.isRunningPlan = false)),
      factsOf(owner.address, commission, this.parts.rollout),
    );
    if (outcome.status === 'done') return outcome.summary;
    throw MycoError.fromJSON(outcome.error);
  }
}

function termsOf({ rules, path, tasks }: Commission): Terms {
  return { rules, planFile: path, tasks };
}

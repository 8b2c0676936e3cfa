import { posix } from 'node:path';
import type { Locations } from '../config/locations.ts';
import type { Settings } from '../config/schema.ts';
import { BASH, type Roles } from '../context/roles.ts';
import { ROOT, type Address } from '../core/address.ts';
import { MycoError } from '../core/errors.ts';
import { Serial } from '../core/serial.ts';
import type { Host } from '../hosts/protocol.ts';
import type { Mailboxes } from '../mailbox/mailboxes.ts';
import type { Model } from '../models/model.ts';
import type { Rollout } from '../rollout/rollout.ts';
import type { Approvals } from '../supervisor/approvals.ts';
import { ancestorsOf, type Member } from '../supervisor/roster.ts';
import type { Delegate, Undertaking } from '../supervisor/spawner.ts';
import type { Supervisor } from '../supervisor/supervisor.ts';
import { approvalPolicyOf, reasonToAsk } from '../tools/approval-policy.ts';
import { Checks, type CheckLimits } from '../workspace/checks.ts';
import { GitWorkspace } from '../workspace/git-workspace.ts';
import { SharedFolder } from '../workspace/shared-folder.ts';
import type { Destination, Rules, Workspace, WorkspaceOptions } from '../workspace/workspace.ts';
import { settleBoxes } from './boxes.ts';
import type { Background } from './brief.ts';
import { commandsOf, commissionOf, DEFAULT_ATTEMPTS, type Commission } from './commission.ts';
import { LocalRunner } from './local-runner.ts';
import { readPlanFile } from './plan-file.ts';
import { factsOf, outcomeOfPlan, PlanRun, recordPlan, type PlanOutcome } from './plan-run.ts';
import type { StaffedTask } from './task-runner.ts';

const LONGEST_TITLE = 72;

export interface OrchestratorParts {
  session: string;
  /** Where worktrees go. */
  scratch: string;
  locations: Locations;
  settings: Settings;
  roles: Roles;
  resolveModel: (name?: string) => Promise<Model>;
  outputLimits: Omit<CheckLimits, 'timeoutSeconds'>;
  rollout: Rollout;
  mailboxes: Mailboxes;
  supervisor: Supervisor;
  approvals: Approvals;
  host: Host;
  onFault: (error: unknown) => void;
}

/** Where work that is done for an agent is merged, and by what rules. */
interface Ground {
  destination: Destination;
  rules: Rules;
  planFile?: string;
}

/** A plan whose workspace is open. */
export interface PreparedPlan {
  cautions: string[];
  run(owner: Member, signal: AbortSignal): Promise<PlanOutcome>;
  abandon(): Promise<void>;
}

/** Runs a session's plans, at any depth, and its children that have worktrees: all through the same gates and merges. */
export class Orchestrator implements Delegate {
  readonly #checks: Checks;
  readonly #users: Ground;
  /** Of each task that has a worktree. */
  readonly #grounds = new Map<Address, Ground>();
  readonly #numbersInUse = new Set<number>();
  readonly #marks = new Set<string>();

  constructor(private readonly parts: OrchestratorParts) {
    const { host, rollout, outputLimits, settings, locations } = parts;
    const { gate_seconds: timeoutSeconds, ...rules } = settings.orchestrate;
    this.#checks = new Checks(host, rollout, { ...outputLimits, timeoutSeconds });
    this.#users = { destination: { folder: locations.project, landings: new Serial() }, rules };
  }

  /** A plan whose work goes to the user, and whose boxes are ticked when it has. */
  async prepare(owner: Address, commission: Commission, isolated: boolean): Promise<PreparedPlan> {
    const prepared = await this.#prepare(owner, commission, isolated ? this.#users : undefined);
    const run: PreparedPlan['run'] = async (member, signal) => {
      const outcome = await prepared.run(member, signal);
      settleBoxes(owner, commission, { landed: outcome.landed, shared: !isolated }, this.parts.rollout);
      return outcome;
    };
    return { ...prepared, run };
  }

  async plan(parent: Member, child: Address, name: string): Promise<Undertaking> {
    const { locations, settings, roles, resolveModel, supervisor, rollout } = this.parts;
    const cautions: string[] = [];
    const depth = settings.limits.depth - ancestorsOf(parent).length - 1;
    const resources = {
      roles,
      model: resolveModel,
      depth,
      warn: (message: string) => void cautions.push(message),
    };
    // A fork of the root has this tool too, and its work must not go past its own worktree.
    if (this.#groundOf(parent) !== this.#users || depth < 1) {
      throw new MycoError('PermissionDenied', 'A plan cannot be run from a worktree, or this deep in the tree.');
    }
    const commission = await commissionOf(readPlanFile(name, locations.cwd), {}, this.#users.rules, resources);
    const prepared = await this.prepare(child, commission, locations.inGit);
    const start = (member: Member): void => {
      supervisor.undertake(member, async (signal) => {
        const refusal = await this.#seekApproval(child, commission, signal);
        if (!refusal) return outcomeOfPlan(await prepared.run(member, signal), factsOf(child, commission, rollout));
        await prepared.abandon();
        signal.throwIfAborted();
        throw new MycoError('PermissionDenied', `The plan was not started. ${refusal}`);
      });
    };
    return { ...prepared, cautions: [...cautions, ...prepared.cautions], start };
  }

  /** A child in a worktree is a plan of one task, merged straight into its parent's folder. */
  async isolate(parent: Member, child: Address, words: string): Promise<Undertaking> {
    const { locations, rollout, onFault } = this.parts;
    if (!locations.inGit)
      throw new MycoError('RepositoryUnfit', 'This is not a git repository, so there can be no worktree.');
    const ground = this.#groundOf(parent);
    const { rules, planFile } = ground;
    const workspace = await GitWorkspace.open(this.#options(child, rules, planFile), ground.destination, 'each');
    const runner = this.#runner(workspace, ground, { rules }, DEFAULT_ATTEMPTS, new Map());

    const start = (member: Member): void => {
      const [id, title] = [posix.basename(child), (words.split('\n', 1)[0] ?? '').slice(0, LONGEST_TITLE)];
      const task: StaffedTask = {
        id,
        title,
        line: 0,
        done: false,
        body: '',
        after: [],
        files: [],
        workerRole: member.role,
        workerModel: member.model,
      };
      const options = { ...rules, attempts: DEFAULT_ATTEMPTS, merge: true };
      const tasks = [{ task: child, id, title, after: [], state: 'open' as const }];
      rollout.note({ type: 'plan.started', agent: parent.address, file: null, ...workspace.origin, options, tasks });
      const seat = runner.seat(task, member, { quietly: false });
      const work = async (): Promise<void> => {
        const ending = await seat.run(() => ({ reports: [], corrections: [], redBase: undefined }));
        rollout.note({ type: 'task.ended', task: child, ...ending });
        await workspace.close();
        rollout.note({ type: 'plan.ended', agent: parent.address, landed: ending.status === 'done', text: '' });
        await seat.end(ending);
      };
      work().catch(onFault);
    };
    return { cautions: workspace.cautions, start, abandon: () => workspace.close() };
  }

  /** A model may have written the plan, so its commands need the same approval as the model's own. */
  async #seekApproval(agent: Address, commission: Commission, signal: AbortSignal): Promise<string | null> {
    const { settings, locations, approvals, rollout } = this.parts;
    const policy = approvalPolicyOf(settings);
    for (const command of new Set(commandsOf(commission))) {
      const reason = reasonToAsk(BASH, command, policy, locations.project);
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

  /** With no ground, the tasks share the folder. */
  async #prepare(owner: Address, commission: Commission, ground: Ground | undefined): Promise<PreparedPlan> {
    const { supervisor, rollout, locations } = this.parts;
    const { file, rules, tasks, attempts, subplans } = commission;
    const options = this.#options(owner, rules, file.path);
    const open = (): Promise<Workspace> | Workspace =>
      ground ? GitWorkspace.open(options, ground.destination, 'together') : new SharedFolder(options, locations.cwd);
    const workspace = tasks.length > 0 ? await open() : undefined;

    const run: PreparedPlan['run'] = async (member, signal) => {
      member.isRunningPlan = true;
      rollout.note({ type: 'agent.state', agent: owner, state: 'waiting' });
      if (!workspace) {
        recordPlan(owner, commission, null, rollout);
        return { status: 'done', landed: false, text: 'Nothing to do: every task is already ticked.' };
      }
      const background = { rules, plan: { context: file.plan.context, documents: workspace.documents } };
      const runner = this.#runner(workspace, { rules, planFile: file.path }, background, attempts, subplans);
      const unpaused = (until: AbortSignal): Promise<void> => supervisor.unpaused(member, until);
      const outcome = await new PlanRun({ owner, commission, workspace, runner, rollout, unpaused }).run(signal);
      // A worker that was woken for a question gets to answer it.
      await supervisor.roster.until(() => member.engagedBelow === 0, signal);
      await supervisor.stopBelow(member);
      return outcome;
    };
    return { cautions: workspace?.cautions ?? [], run, abandon: async () => workspace?.close() };
  }

  #runner(
    workspace: Workspace,
    terms: Omit<Ground, 'destination'>,
    background: Background,
    maxAttempts: number,
    subplans: Commission['subplans'],
  ): LocalRunner {
    return new LocalRunner({
      ...this.parts,
      workspace,
      background,
      maxAttempts,
      checks: this.#checks,
      numbersInUse: this.#numbersInUse,
      onBench: (task, { destination = this.#users.destination }) => this.#grounds.set(task, { ...terms, destination }),
      runSubplan: (task, member, signal) =>
        this.#runSubplan(subplans.get(task.id), workspace.origin !== null, member, signal),
    });
  }

  async #runSubplan(
    commission: Commission | undefined,
    isolated: boolean,
    owner: Member,
    signal: AbortSignal,
  ): Promise<string> {
    if (!commission) throw new MycoError('Internal', `The plan of ${owner.address} was not read.`);
    const prepared = await this.#prepare(owner.address, commission, isolated ? this.#groundOf(owner) : undefined);
    const outcome = outcomeOfPlan(
      await prepared.run(owner, signal).finally(() => (owner.isRunningPlan = false)),
      factsOf(owner.address, commission, this.parts.rollout),
    );
    if (outcome.status === 'done') return outcome.summary;
    throw MycoError.fromJSON(outcome.error);
  }

  #groundOf(member: Member): Ground {
    return (
      [member, ...ancestorsOf(member)].map(({ address }) => this.#grounds.get(address)).find(Boolean) ?? this.#users
    );
  }

  #options(owner: Address, rules: Rules, planFile: string | undefined): WorkspaceOptions {
    const { session, scratch, host, locations, rollout } = this.parts;
    // No name holds a plus, so no two workspaces can meet in a ref or a folder.
    const scope = owner === ROOT ? '' : `in${owner.replaceAll('/', '+')}`;
    return {
      host,
      rules,
      session,
      planFile,
      checks: this.#checks,
      marks: this.#marks,
      checkout: locations.project,
      home: locations.home,
      branches: posix.join('myco', session, scope),
      scratch: posix.join(scratch, scope),
      env: { MYCO_SESSION: session, MYCO_SLOT: '0' },
      warn: rollout.warn,
    };
  }
}

import type { Settings } from '../config/schema.ts';
import { HOST_TOOLS, modellessRole, type Role, type Roles } from '../context/roles.ts';
import { childOf, isValidName, NAME_RULE, type Address } from '../core/address.ts';
import { MycoError, toolFailure } from '../core/errors.ts';
import { text } from '../core/messages.ts';
import type { endedBy } from '../core/outcome.ts';
import { paragraphs } from '../core/text.ts';
import { LOCAL } from '../hosts/host.ts';
import { modelOfFamily } from '../models/catalogue.ts';
import type { Model } from '../models/model.ts';
import { requirePricing } from '../models/worst-case.ts';
import type { SessionState } from '../rollout/state.ts';
import type { SpawnRequest } from '../tools/delegation-contract.ts';
import type { WorkFolder } from '../tools/tool.ts';
import type { Budget } from '../limits/budget.ts';
import type { Environments } from '../tool-runtime/environments.ts';
import { ancestorsOf, type LiveAgent } from './registry.ts';
import { hostOf, resolveWorkFolder, refuseIfNotGranted } from '../tool-runtime/caller.ts';
import type { Supervisor } from './supervisor.ts';

/** A plan or a child in a worktree that has passed every check, and has yet to start. */
export interface PreparedChild {
  /** Warnings for the agent that asked. */
  warnings: string[];
  /** Calls `register`, which puts the agent in the tree, once its work is recorded. */
  start(register: () => LiveAgent): void;
  /** Frees what was prepared, for a child that is not started after all. */
  abandon(): Promise<void>;
}

/** Starts and resumes the children that need git and gates: plans, and children in worktrees. The orchestrator implements this. */
export interface PlanService {
  isolate(parent: LiveAgent, child: Address, task: string): Promise<PreparedChild>;
  plan(parent: LiveAgent, child: Address, file: string, isAskedByModel: boolean): Promise<PreparedChild>;
  /** Continues a restored plan or child in a worktree from where its records end. */
  resume(child: LiveAgent): void;
  /** Ends the task at `address`, if there is one: its restored agent was cancelled before its plan took it up. */
  endUnclaimedTask(address: Address, outcome: ReturnType<typeof endedBy>): void;
}

export interface SpawnerDeps {
  state: SessionState;
  budget: Budget;
  environments: Environments;
  limits: Settings['limits'];
  roles: Roles;
  resolveModel: (name: string) => Promise<Model>;
  /** Loads the plan service, on first use. */
  orchestrator: () => Promise<PlanService>;
}

/** Turns an agent's request for a child into a child, within the session's limits. */
export class Spawner {
  constructor(
    private readonly supervisor: Supervisor,
    private readonly deps: SpawnerDeps,
  ) {}

  async spawn(parent: LiveAgent, request: SpawnRequest, callId: string): Promise<string> {
    const { name, task, fork = false, budget_usd: budgetUsd } = request;
    const address = this.#checkLimitsAndName(parent, name);
    const role = fork && !request.role && parent.parent ? parent.role : this.deps.roles.named(request.role);
    const model = await this.#modelFor(parent, request.model ?? (role === parent.role ? undefined : role.model));
    if (model?.externalAgent) throw toolFailure(`${model.name} is an external agent, which only a plan can use.`);
    if (model && (budgetUsd !== undefined || this.deps.budget.isBudgeted(parent))) requirePricing(model);
    const isolated = request.isolation === 'worktree';
    if (isolated) refuseIfReadOnly(parent);
    const { host = hostOf(parent) } = request;
    refuseIfNotGranted(parent, host);
    const workFolder = host === hostOf(parent) ? undefined : await this.deps.environments.folderForChild(host, address);
    // The worktree is made on the one host that the child is granted.
    const where = isolated ? { hosts: workFolder || host !== LOCAL ? [host] : [] } : { workFolder };
    const prepared = isolated ? await (await this.deps.orchestrator()).isolate(parent, address, task) : undefined;

    const content = text(assignmentText(request, address, role, parent, workFolder));
    await this.#startIfStillAllowed(parent, name, prepared, () => {
      const options = { address, role, model, fork, budgetUsd, hasOwnFolder: isolated, ...where };
      // A child in a worktree must have its assignment begun first, or else the mail would wake it outside the worktree.
      if (prepared) prepared.start(() => this.supervisor.register(options));
      else this.supervisor.register(options);
      return this.supervisor.deliver({ to: address, from: parent.address, kind: 'assignment', content, callId });
    });
    return [`Started ${address}.`, ...(prepared?.warnings ?? [])].join(' ');
  }

  /** Starts a fresh reviewer that can only read, whatever the role's file says. Resolves with its address. */
  async reviewer(parent: LiveAgent, task: string): Promise<Address> {
    const role = { ...this.deps.roles.named('reviewer'), readOnly: HOST_TOOLS };
    const named = await this.#modelFor(parent, role.model);
    const address = this.#checkLimitsAndName(parent, freeNameBelow(parent, 'review'));
    this.supervisor.register({ address, role, model: named?.externalAgent ? parent.model : named });
    await this.supervisor.deliver({ to: address, from: parent.address, kind: 'assignment', content: text(task) });
    return address;
  }

  /** Runs a plan under a child that has no worker. */
  async plan(parent: LiveAgent, file: string, callId?: string): Promise<string> {
    const name = freeNameBelow(parent, 'plan');
    const address = this.#checkLimitsAndName(parent, name);
    refuseIfReadOnly(parent);
    const prepared = await (await this.deps.orchestrator()).plan(parent, address, file, callId !== undefined);
    await this.#startIfStillAllowed(parent, name, prepared, async () =>
      prepared.start(() => this.supervisor.register({ address, role: modellessRole('plan'), callId })),
    );
    return [`Started ${address}, whose children are the tasks.`, ...prepared.warnings].join(' ');
  }

  /** Checks the limits again and calls `start`. Other spawns, or a cancel, may have come in while the child was being prepared. */
  async #startIfStillAllowed(
    parent: LiveAgent,
    name: string,
    prepared: PreparedChild | undefined,
    start: () => Promise<unknown>,
  ): Promise<void> {
    try {
      parent.assignment?.signal.throwIfAborted();
      this.#checkLimitsAndName(parent, name);
    } catch (error) {
      await prepared?.abandon();
      throw error;
    }
    await start();
  }

  #checkLimitsAndName(parent: LiveAgent, name: string): Address {
    const { depth, agents } = this.deps.limits;
    const address = childOf(parent.address, name);
    const overLimit = (why: string): MycoError =>
      new MycoError('LimitReached', `Refused: ${why}. Do the work yourself.`);
    if (ancestorsOf(parent).length >= depth)
      throw overLimit(`agents may be at most ${depth} levels deep (limits.depth)`);
    if (this.deps.state.spawnCount >= agents)
      throw overLimit(`the session has spawned its ${agents} agents (limits.agents)`);
    if (!isValidName(name)) throw toolFailure(`"${name}" cannot be a name. Use ${NAME_RULE}.`);
    if (this.supervisor.registry.isTaken(address))
      throw toolFailure(`${address} already exists. Choose another name, or send it mail.`);
    return address;
  }

  async #modelFor(parent: LiveAgent, wanted: string | undefined): Promise<Model | undefined> {
    const name = wanted && modelOfFamily(wanted, parent.model?.name);
    return name ? this.deps.resolveModel(name) : parent.model;
  }
}

/** Throws if `parent` may only read. A worktree or a plan needs write access, since merging, setup and gates all write. */
function refuseIfReadOnly(parent: LiveAgent): void {
  if (parent.readOnly.length === 0 && !resolveWorkFolder(parent).isReadOnly) return;
  throw new MycoError('PermissionDenied', 'You have read-only access, so no work can be merged for you.');
}

function assignmentText(
  { task, fork, isolation }: SpawnRequest,
  address: Address,
  role: Role,
  parent: LiveAgent,
  otherHostFolder: WorkFolder | undefined,
): string {
  const who = fork
    ? `You are now ${address}, a fork of ${parent.address}, which goes on with its own work. Do only what follows, in the folder named here, and finish by calling \`report\`.`
    : `You are ${address}.`;
  const folder = otherHostFolder
    ? ` You work on the host ${otherHostFolder.host}, in ${otherHostFolder.folder}.`
    : ` Your folder is ${resolveWorkFolder(parent).workFolder.folder}, which you share with me.`;
  const where = isolation === 'worktree' ? '' : folder;
  // A fork keeps its parent's system prompt, so its role has to be told here.
  return paragraphs(who + where, fork && role !== parent.role && role.prompt, task);
}

function freeNameBelow(parent: LiveAgent, stem: string): string {
  const taken = new Set(parent.children.map(({ address }) => address));
  let name = stem;
  for (let count = 2; taken.has(childOf(parent.address, name)); count++) name = `${stem}-${count}`;
  return name;
}

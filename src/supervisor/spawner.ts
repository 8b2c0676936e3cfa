import type { Settings } from '../config/schema.ts';
import { modellessRole, type Role, type Roles } from '../context/roles.ts';
import { childOf, isValidName, NAME_RULE, type Address } from '../core/address.ts';
import { MycoError } from '../core/errors.ts';
import { text } from '../core/messages.ts';
import type { endedBy } from '../core/outcome.ts';
import { paragraphs } from '../core/text.ts';
import { LOCAL } from '../hosts/host.ts';
import { modelOfFamily } from '../models/catalogue.ts';
import type { Model } from '../models/model.ts';
import { pricingFor } from '../models/worst-case.ts';
import type { SessionState } from '../rollout/state.ts';
import type { SpawnRequest } from '../tools/delegation-contract.ts';
import type { WorkFolder } from '../tools/tool.ts';
import type { Budget } from '../limits/budget.ts';
import type { Environments } from '../tool-runtime/environments.ts';
import { ancestorsOf, type LiveAgent } from './registry.ts';
import { hostOf, placeOf, refuseIfNotGranted } from '../tool-runtime/caller.ts';
import type { Supervisor } from './supervisor.ts';

/** Work that myco drives in an agent's name, once all that could refuse it has been checked. */
export interface PreparedChild {
  /** What the agent that asked should know. */
  cautions: string[];
  /** `enlist` puts the agent in the tree, once what it is to do is on record. */
  start(enlist: () => LiveAgent): void;
  /** If it is not started after all. */
  abandon(): Promise<void>;
}

/** What takes git and gates, and so is the orchestrator's to do. */
export interface PlanService {
  isolate(parent: LiveAgent, child: Address, task: string): Promise<PreparedChild>;
  plan(parent: LiveAgent, child: Address, file: string): Promise<PreparedChild>;
  /** Picks up either of those from where the rollout leaves it. */
  resume(child: LiveAgent): void;
  /** Ends the task at `address`, if there is one: its restored agent was cancelled before its plan took it up. */
  endUnclaimedTask(address: Address, outcome: ReturnType<typeof endedBy>): void;
}

export interface SpawnerDeps {
  state: SessionState;
  budget: Budget;
  places: Environments;
  settings: Settings;
  roles: Roles;
  resolveModel: (name: string) => Promise<Model>;
  /** Loaded on first use. */
  delegate: () => Promise<PlanService>;
}

/** Turns an agent's request for a child into a child, within the session's limits. */
export class Spawner {
  constructor(
    private readonly supervisor: Supervisor,
    private readonly deps: SpawnerDeps,
  ) {}

  async spawn(parent: LiveAgent, request: SpawnRequest, callId: string): Promise<string> {
    const { name, task, fork = false, budget_usd: budgetUsd } = request;
    const address = this.#admit(parent, name);
    const role = fork && !request.role && parent.parent ? parent.role : this.deps.roles.named(request.role);
    const model = await this.#modelFor(parent, request.model ?? (role === parent.role ? undefined : role.model));
    if (model && (budgetUsd !== undefined || this.deps.budget.isBudgeted(parent))) pricingFor(model);
    const isolated = request.isolation === 'worktree';
    if (isolated) refuseIfReadOnly(parent);
    const { host = hostOf(parent) } = request;
    refuseIfNotGranted(parent, host);
    const away = host === hostOf(parent) ? undefined : await this.deps.places.placeOn(host, address);
    // A worktree is made on the one host that its child is granted.
    const where = isolated ? { hosts: away || host !== LOCAL ? [host] : [] } : { place: away };
    const undertaking = isolated ? await (await this.deps.delegate()).isolate(parent, address, task) : undefined;

    const content = text(assignment(request, address, role, parent, away));
    await this.#confirmed(parent, name, undertaking, () => {
      const enlist = (): LiveAgent =>
        this.supervisor.register({ address, role, model, fork, budgetUsd, hasOwnPlace: isolated, ...where });
      // The undertaking engages the child first, or else the mail would wake it.
      if (undertaking) undertaking.start(enlist);
      else enlist();
      return this.supervisor.deliver({ to: address, from: parent.address, kind: 'assignment', content, callId });
    });
    return [`Started ${address}.`, ...(undertaking?.cautions ?? [])].join(' ');
  }

  /** Runs a plan under a child that has no model. */
  async plan(parent: LiveAgent, file: string, callId?: string): Promise<string> {
    const taken = new Set(parent.children.map(({ address }) => address));
    let name = 'plan';
    for (let count = 2; taken.has(childOf(parent.address, name)); count++) name = `plan-${count}`;
    const address = this.#admit(parent, name);
    refuseIfReadOnly(parent);
    const undertaking = await (await this.deps.delegate()).plan(parent, address, file);
    await this.#confirmed(parent, name, undertaking, async () =>
      undertaking.start(() => this.supervisor.register({ address, role: modellessRole('plan'), callId })),
    );
    return [`Started ${address}, whose children are the tasks.`, ...undertaking.cautions].join(' ');
  }

  /** Other spawns, or a cancel, may have come in while this one was being prepared. */
  async #confirmed(
    parent: LiveAgent,
    name: string,
    undertaking: PreparedChild | undefined,
    start: () => Promise<unknown>,
  ): Promise<void> {
    try {
      parent.assignment?.signal.throwIfAborted();
      this.#admit(parent, name);
    } catch (error) {
      await undertaking?.abandon();
      throw error;
    }
    await start();
  }

  #admit(parent: LiveAgent, name: string): Address {
    const { depth, agents } = this.deps.settings.limits;
    const address = childOf(parent.address, name);
    if (ancestorsOf(parent).length >= depth) {
      throw new MycoError(
        'LimitReached',
        `Refused: agents may be at most ${depth} levels deep (limits.depth). Do the work yourself.`,
      );
    }
    if (this.deps.state.spawnCount >= agents) {
      throw new MycoError(
        'LimitReached',
        `Refused: the session has spawned its ${agents} agents (limits.agents). Do the work yourself.`,
      );
    }
    if (!isValidName(name)) throw new MycoError('ToolExecutionFailed', `"${name}" cannot be a name. Use ${NAME_RULE}.`);
    if (this.supervisor.registry.isTaken(address)) {
      throw new MycoError('ToolExecutionFailed', `${address} already exists. Choose another name, or send it mail.`);
    }
    return address;
  }

  async #modelFor(parent: LiveAgent, wanted: string | undefined): Promise<Model | undefined> {
    const name = wanted && modelOfFamily(wanted, parent.model?.name);
    return name ? this.deps.resolveModel(name) : parent.model;
  }
}

/** Merging, setup and gates all write. */
function refuseIfReadOnly(parent: LiveAgent): void {
  if (parent.readOnly.length === 0 && !placeOf(parent).isReadOnly) return;
  throw new MycoError('PermissionDenied', 'You have read-only access, so no work can be merged for you.');
}

function assignment(
  { task, fork, isolation }: SpawnRequest,
  address: Address,
  role: Role,
  parent: LiveAgent,
  away: WorkFolder | undefined,
): string {
  const who = fork
    ? `You are now ${address}, a fork of ${parent.address}, which goes on with its own work. Do only what follows, in the folder named here, and finish by calling \`report\`.`
    : `You are ${address}.`;
  const folder = away
    ? ` You work on the host ${away.host}, in ${away.folder}.`
    : ` Your folder is ${placeOf(parent).place.folder}, which you share with me.`;
  const where = isolation === 'worktree' ? '' : folder;
  // A fork keeps its parent's system prompt, so its role has to be told here.
  return paragraphs(who + where, fork && role !== parent.role && role.prompt, task);
}

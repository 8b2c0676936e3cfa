import type { Settings } from '../config/schema.ts';
import { unmanned, type Role, type Roles } from '../context/roles.ts';
import { childOf, isValidName, NAME_RULE, type Address } from '../core/address.ts';
import { MycoError } from '../core/errors.ts';
import { text } from '../core/messages.ts';
import { paragraphs } from '../core/prose.ts';
import { LOCAL } from '../hosts/machine.ts';
import { modelOfFamily } from '../models/catalogue.ts';
import type { Model } from '../models/model.ts';
import { pricingFor } from '../models/worst-case.ts';
import type { SessionState } from '../rollout/state.ts';
import type { SpawnRequest } from '../tools/team-contract.ts';
import type { Place } from '../tools/tool.ts';
import type { Ledger } from './ledger.ts';
import type { Places } from './places.ts';
import { ancestorsOf, hostOf, placeOf, refuseIfNotGranted, type Member } from './roster.ts';
import type { Supervisor } from './supervisor.ts';

/** Work that myco drives in an agent's name, once all that could refuse it has been checked. */
export interface Undertaking {
  /** What the agent that asked should know. */
  cautions: string[];
  /** `enlist` puts the agent in the tree, once what it is to do is on record. */
  start(enlist: () => Member): void;
  /** If it is not started after all. */
  abandon(): Promise<void>;
}

/** What takes git and gates, and so is the orchestrator's to do. */
export interface Delegate {
  isolate(parent: Member, child: Address, task: string): Promise<Undertaking>;
  plan(parent: Member, child: Address, file: string): Promise<Undertaking>;
  /** Picks up either of those from where the rollout leaves it. */
  resume(child: Member): void;
}

export interface SpawnerParts {
  state: SessionState;
  ledger: Ledger;
  places: Places;
  settings: Settings;
  roles: Roles;
  resolveModel: (name: string) => Promise<Model>;
  /** Loaded on first use. */
  delegate: () => Promise<Delegate>;
}

/** Turns an agent's request for a child into a child, within the session's limits. */
export class Spawner {
  constructor(
    private readonly supervisor: Supervisor,
    private readonly parts: SpawnerParts,
  ) {}

  async spawn(parent: Member, request: SpawnRequest, callId: string): Promise<string> {
    const { name, task, fork = false, budget_usd: budgetUsd } = request;
    const address = this.#admit(parent, name);
    const role = fork && !request.role && parent.parent ? parent.role : this.parts.roles.named(request.role);
    const model = await this.#modelFor(parent, request.model ?? (role === parent.role ? undefined : role.model));
    if (model && (budgetUsd !== undefined || this.parts.ledger.isBudgeted(parent))) pricingFor(model);
    const isolated = request.isolation === 'worktree';
    if (isolated) refuseIfReadOnly(parent);
    const { host = hostOf(parent) } = request;
    refuseIfNotGranted(parent, host);
    const away = host === hostOf(parent) ? undefined : await this.parts.places.placeOn(host, address);
    // A worktree is made on the one host that its child is granted.
    const where = isolated ? { hosts: away || host !== LOCAL ? [host] : [] } : { place: away };
    const undertaking = isolated ? await (await this.parts.delegate()).isolate(parent, address, task) : undefined;

    const content = text(assignment(request, address, role, parent, away));
    await this.#confirmed(parent, name, undertaking, () => {
      const enlist = (): Member =>
        this.supervisor.enlist({ address, role, model, fork, budgetUsd, hasOwnPlace: isolated, ...where });
      // The undertaking engages the child first, or else the mail would wake it.
      if (undertaking) undertaking.start(enlist);
      else enlist();
      return this.supervisor.deliver({ to: address, from: parent.address, kind: 'assignment', content, callId });
    });
    return [`Started ${address}.`, ...(undertaking?.cautions ?? [])].join(' ');
  }

  /** Runs a plan under a child that has no model. */
  async plan(parent: Member, file: string, callId?: string): Promise<string> {
    const taken = new Set(parent.children.map(({ address }) => address));
    let name = 'plan';
    for (let count = 2; taken.has(childOf(parent.address, name)); count++) name = `plan-${count}`;
    const address = this.#admit(parent, name);
    refuseIfReadOnly(parent);
    const undertaking = await (await this.parts.delegate()).plan(parent, address, file);
    await this.#confirmed(parent, name, undertaking, async () =>
      undertaking.start(() => this.supervisor.enlist({ address, role: unmanned('plan'), callId })),
    );
    return [`Started ${address}, whose children are the tasks.`, ...undertaking.cautions].join(' ');
  }

  /** Other spawns, or a cancel, may have come in while this one was being prepared. */
  async #confirmed(
    parent: Member,
    name: string,
    undertaking: Undertaking | undefined,
    start: () => Promise<unknown>,
  ): Promise<void> {
    try {
      parent.engagement?.signal.throwIfAborted();
      this.#admit(parent, name);
    } catch (error) {
      await undertaking?.abandon();
      throw error;
    }
    await start();
  }

  #admit(parent: Member, name: string): Address {
    const { depth, agents } = this.parts.settings.limits;
    const address = childOf(parent.address, name);
    if (ancestorsOf(parent).length >= depth) {
      throw new MycoError(
        'LimitReached',
        `Refused: agents may be at most ${depth} levels deep (limits.depth). Do the work yourself.`,
      );
    }
    if (this.parts.state.spawnCount >= agents) {
      throw new MycoError(
        'LimitReached',
        `Refused: the session has spawned its ${agents} agents (limits.agents). Do the work yourself.`,
      );
    }
    if (!isValidName(name)) throw new MycoError('ToolExecutionFailed', `"${name}" cannot be a name. Use ${NAME_RULE}.`);
    if (this.supervisor.roster.isTaken(address)) {
      throw new MycoError('ToolExecutionFailed', `${address} already exists. Choose another name, or send it mail.`);
    }
    return address;
  }

  async #modelFor(parent: Member, wanted: string | undefined): Promise<Model | undefined> {
    const name = wanted && modelOfFamily(wanted, parent.model?.name);
    return name ? this.parts.resolveModel(name) : parent.model;
  }
}

/** Merging, setup and gates all write. */
function refuseIfReadOnly(parent: Member): void {
  if (parent.readOnly.length === 0 && !placeOf(parent).isGuest) return;
  throw new MycoError('PermissionDenied', 'You have read-only access, so no work can be merged for you.');
}

function assignment(
  { task, fork, isolation }: SpawnRequest,
  address: Address,
  role: Role,
  parent: Member,
  away: Place | undefined,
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

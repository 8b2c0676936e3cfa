import type { Actor } from '../actors/agent.ts';
import type { Role } from '../context/roles.ts';
import { onAbort } from '../core/abort.ts';
import type { Address } from '../core/address.ts';
import { MycoError } from '../core/errors.ts';
import { resolveAddress } from '../mailbox/addresses.ts';
import type { Model } from '../models/model.ts';
import type { WorkFolder } from '../tools/tool.ts';

/** The live side of an agent: what cannot be put on record. */
export interface LiveAgent {
  readonly address: Address;
  readonly parent: LiveAgent | undefined;
  readonly children: LiveAgent[];
  readonly role: Role;
  /** Undefined for one that only runs a plan or a command. */
  model: Model | undefined;
  /** Its role's limits and those of every agent above it. */
  readonly readOnly: string[];
  /** Its rank when it queues for a slot. */
  readonly priority: number;
  /** Whether it works in a place of its own, which it has only while it is at work there. */
  readonly hasOwnPlace: boolean;
  /** The hosts that it is granted, besides the one that it works on. */
  readonly hosts: string[];
  place?: WorkFolder;
  /** Set from when it is given work until its outcome is on record. Aborting it cancels the work. */
  assignment?: AbortController;
  /** How many agents below it are engaged. */
  assignedBelow: number;
  /** Set while its machine runs. */
  actor?: Omit<Actor, 'outcome'>;
  /** Set while its task has a time limit. The clock stands still for as long as any reason holds it. */
  holdClock?: (reason: string, held: boolean) => void;
  /** The tasks that must end before its own can start. */
  blockedBy: Address[];
  /** True while a plan runs in its name, so that it reads no mail. */
  isRunningPlan: boolean;
  /** Set for the root of a chat, whose children, shells and jobs go on between its turns. */
  isChatRoot?: boolean;
}

/** The tree of a session's agents, and the way to wait for something to become true of it. */
export class AgentRegistry {
  readonly #agents = new Map<Address, LiveAgent>();
  readonly #lowerCased = new Set<string>();
  readonly #watchers = new Set<() => void>();

  add(agent: LiveAgent): void {
    this.#agents.set(agent.address, agent);
    this.#lowerCased.add(agent.address.toLowerCase());
    agent.parent?.children.push(agent);
  }

  has(address: Address): boolean {
    return this.#agents.has(address);
  }

  /** Whatever its case, since addresses become the names of branches and folders. */
  isTaken(address: Address): boolean {
    return this.#lowerCased.has(address.toLowerCase());
  }

  get(address: Address): LiveAgent {
    const agent = this.#agents.get(address);
    if (agent) return agent;
    throw new MycoError('Internal', `There is no agent at ${address}.`);
  }

  /** By whatever a user or an agent (`from`) may call it. */
  find(name: string, from?: Address): LiveAgent {
    return this.get(resolveAddress(name, this.#agents, from));
  }

  /** Resolves once `condition` holds, or `signal` aborts. It is tried again after each `changed`. */
  until(condition: () => boolean, signal?: AbortSignal): Promise<void> {
    if (signal?.aborted || condition()) return Promise.resolve();
    return new Promise((resolve) => {
      const stop = (): void => {
        this.#watchers.delete(watcher);
        unhook();
        resolve();
      };
      const watcher = (): void => (condition() ? stop() : undefined);
      const unhook = onAbort(signal, stop);
      this.#watchers.add(watcher);
    });
  }

  changed(): void {
    for (const watcher of this.#watchers) watcher();
  }
}

export function newLiveAgent(
  traits: Pick<
    LiveAgent,
    'address' | 'parent' | 'role' | 'model' | 'readOnly' | 'priority' | 'hasOwnPlace' | 'hosts' | 'place'
  >,
): LiveAgent {
  return { ...traits, children: [], assignedBelow: 0, blockedBy: [], isRunningPlan: false };
}

/** Whether the agent can be given work and mail. An agent that only runs a plan or a command has no worker. */
export function hasWorker({ model }: LiveAgent): boolean {
  return model !== undefined;
}

export function readsMail(agent: LiveAgent): boolean {
  return hasWorker(agent) && !agent.isRunningPlan;
}

export function descendantsOf(agent: LiveAgent): LiveAgent[] {
  return agent.children.flatMap((child) => [child, ...descendantsOf(child)]);
}

export function ancestorsOf({ parent }: LiveAgent): LiveAgent[] {
  return parent ? [parent, ...ancestorsOf(parent)] : [];
}

import { onAbort } from '../core/abort.ts';
import { parentOf, type Address } from '../core/address.ts';
import { MycoError } from '../core/errors.ts';
import { resolveAddress } from '../mailbox/addresses.ts';
import type { RunningWorker, WorkerAgent } from '../workers/worker.ts';

/** The part of an agent's state that the rollout does not hold. Only `src/supervisor/` changes it. */
export interface LiveAgent extends WorkerAgent {
  readonly parent: LiveAgent | undefined;
  readonly children: readonly LiveAgent[];
  /** The `kind` of the backend that does the agent's work. Undefined for an agent that only runs a plan or a command. */
  readonly workerKind?: string;
  /** Set from when the agent is given work until its outcome is recorded. The signal aborts when the work is cancelled. */
  readonly assignment?: { readonly signal: AbortSignal };
  /** How many agents below this one have an assignment. */
  readonly assignedBelow: number;
  /** Set while the agent's worker runs. */
  readonly runningWorker?: Omit<RunningWorker, 'outcome'>;
  /** Set if the agent's task has a time limit, whose clock stops for as long as any reason holds it. */
  readonly holdClock?: (reason: string, held: boolean) => void;
  /** Tasks that must end before the agent's own can start. The search for deadlocks follows them. */
  readonly blockedBy: readonly Address[];
  /** True while a plan runs in the agent's name. The agent reads no mail meanwhile. */
  readonly isRunningPlan: boolean;
  /** True for the root of a chat, which keeps its children, shells and jobs between its turns. */
  readonly isChatRoot?: boolean;
}

/** The tree of a session's agents, and a way to wait until something is true of it. */
export class AgentRegistry {
  readonly #agents = new Map<Address, LiveAgent>();
  readonly #lowerCased = new Set<string>();
  readonly #watchers = new Set<() => void>();

  add(agent: LiveAgent): void {
    this.#agents.set(agent.address, agent);
    this.#lowerCased.add(agent.address.toLowerCase());
    if (agent.parent) (agent.parent.children as LiveAgent[]).push(agent);
  }

  has(address: Address): boolean {
    return this.#agents.has(address);
  }

  /** Whether an agent has this address, ignoring case, since addresses become the names of branches and folders. */
  isTaken(address: Address): boolean {
    return this.#lowerCased.has(address.toLowerCase());
  }

  get(address: Address): LiveAgent {
    const agent = this.#agents.get(address);
    if (agent) return agent;
    throw new MycoError('Internal', `There is no agent at ${address}.`);
  }

  parentOf(address: Address): LiveAgent | undefined {
    const parent = parentOf(address);
    return parent === null ? undefined : this.get(parent);
  }

  /** Looks an agent up by any name that the user, or the agent at `from`, may use for it. */
  find(name: string, from?: Address): LiveAgent {
    return this.get(resolveAddress(name, this.#agents, from));
  }

  /** Resolves once `condition` holds, or `signal` aborts. The condition is tested again at each call of `changed`. */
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
  traits: Partial<LiveAgent> & Pick<LiveAgent, 'address' | 'parent' | 'role' | 'model' | 'readOnly' | 'priority'>,
): LiveAgent {
  const { hasOwnFolder = false, hosts = [], isRunningPlan = false } = traits;
  return { ...traits, hasOwnFolder, hosts, isRunningPlan, children: [], assignedBelow: 0, blockedBy: [] };
}

/** Lifts `readonly` from an agent's fields. A test allows its use only in `src/supervisor/`. */
export function writable(agent: LiveAgent): { -readonly [Field in keyof LiveAgent]: LiveAgent[Field] } {
  return agent;
}

/** Whether the agent can be given work and mail. */
export function hasWorker({ workerKind }: LiveAgent): boolean {
  return workerKind !== undefined;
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

/** Stops or restarts the clocks of the agent's task and of every task above it, around a wait for a request. */
export function holdClocks(agent: LiveAgent, held: boolean): void {
  for (const each of [agent, ...ancestorsOf(agent)]) each.holdClock?.(`request of ${agent.address}`, held);
}

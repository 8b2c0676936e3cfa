import type { Locations } from '../config/locations.ts';
import type { Address } from '../core/address.ts';
import { Git } from '../git/git.ts';
import type { TaskSpec } from '../rollout/plan-records.ts';
import { ancestorsOf, type LiveAgent } from '../supervisor/registry.ts';
import { ConflictWatcher } from '../task/conflict-watcher.ts';
import { TaskDriver } from '../task/driver.ts';
import { Placement } from '../task/placement.ts';
import type { TaskDeps } from '../task/task.ts';
import type { Destination } from '../workspace/workspace.ts';
import type { MergeTarget, WorkspaceFactory } from './workspace-factory.ts';

export interface TaskDriversDeps extends Pick<
  TaskDeps,
  'session' | 'rollout' | 'mailboxes' | 'supervisor' | 'restorer' | 'hostPool' | 'hostFaults' | 'modelNamed' | 'onFault'
> {
  locations: Locations;
}

/** Creates the driver of every task in a session, and knows where the work of each agent is merged. */
export class TaskDrivers {
  readonly #placement: Placement;
  readonly #tasks = new Map<Address, { driver: TaskDriver; target: MergeTarget }>();
  readonly #conflictWatchers = new WeakMap<Destination, ConflictWatcher>();

  constructor(
    private readonly deps: TaskDriversDeps,
    private readonly workspaces: WorkspaceFactory,
  ) {
    this.#placement = new Placement(deps.hostPool, deps.rollout.warnOnce);
  }

  /** Returns the function that creates the drivers of one plan, whose work is merged into `target`. */
  factory(
    target: MergeTarget,
    ofPlan: Pick<TaskDeps, 'workspace' | 'planContext' | 'maxAttempts' | 'triesAfterMerge' | 'runSubplan'>,
  ): (spec: TaskSpec, agent: LiveAgent) => TaskDriver {
    const { rollout, mailboxes, hostPool, locations, onFault } = this.deps;
    const { destination } = target;
    const conflictWatcher = this.#conflictWatchers.get(destination) ?? new ConflictWatcher(rollout, mailboxes, onFault);
    this.#conflictWatchers.set(destination, conflictWatcher);
    const deps = {
      ...this.deps,
      ...ofPlan,
      conflictWatcher,
      userGit: new Git(hostPool.local.api, locations.project).withoutHooks(),
      landingHost: destination.host,
      placement: this.#placement,
      commands: this.workspaces.commands,
    };
    return (spec, agent) => {
      const driver = new TaskDriver({ spec, agent, facts: rollout.state.task(agent.address), deps });
      this.#tasks.set(agent.address, { driver, target });
      return driver;
    };
  }

  get(task: Address): TaskDriver | undefined {
    return this.#tasks.get(task)?.driver;
  }

  /** Where work that `agent` hands on is merged: the checkout of the nearest task at or above it, or else the user's. */
  targetOf(agent: LiveAgent): MergeTarget {
    const { userTarget } = this.workspaces;
    const tasks = [agent, ...ancestorsOf(agent)].map(({ address }) => this.#tasks.get(address));
    const nearest = tasks.find((task) => task?.driver.checkout);
    if (!nearest) return userTarget;
    const { rules, planFile } = nearest.target;
    return { rules, planFile, destination: nearest.driver.checkout?.destination ?? userTarget.destination };
  }
}

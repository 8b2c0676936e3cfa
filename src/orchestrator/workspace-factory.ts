import { posix } from 'node:path';
import type { Locations } from '../config/locations.ts';
import type { Settings } from '../config/schema.ts';
import { ROOT, type Address } from '../core/address.ts';
import { Semaphore } from '../core/semaphore.ts';
import { retryOnHostLoss } from '../hosts/host-loss.ts';
import type { Sandbox } from '../hosts/sandbox/sandbox.ts';
import type { TaskSpec } from '../rollout/plan-records.ts';
import { ancestorsOf, type LiveAgent } from '../supervisor/registry.ts';
import { PlanCommands } from '../workspace/plan-commands.ts';
import { Git } from '../git/git.ts';
import { GitWorkspace, type Landings } from '../workspace/git-workspace.ts';
import { SharedFolder } from '../workspace/shared-folder.ts';
import type { TaskCheckout, Destination, Rules, Workspace, WorkspaceOptions } from '../workspace/workspace.ts';
import { LocalRunner, type RunnerDeps } from './local-runner.ts';
import { ConflictWatcher } from './conflict-watcher.ts';
import { Placement } from './placement.ts';

export interface WorkspaceFactoryDeps extends Pick<
  RunnerDeps,
  'session' | 'rollout' | 'mailboxes' | 'supervisor' | 'restorer' | 'hostPool' | 'onFault'
> {
  locations: Locations;
  settings: Settings;
  outputBytes: number;
  sandbox: Sandbox;
}

/** By what rules work is judged. */
export interface PlanRules {
  rules: Rules;
  planFile?: string;
  tasks?: TaskSpec[];
}

/** Where work that is done for an agent is merged, and by what rules. */
export interface MergeTarget extends PlanRules {
  destination: Destination;
  /** Of the task whose worktree it is. */
  checkout?: TaskCheckout;
}

/** The workspaces of a session, each standing on the user's checkout or on the worktree of a task. */
export class WorkspaceFactory {
  readonly users: MergeTarget;
  readonly #commands: PlanCommands;
  readonly #placement: Placement;
  /** Of each task that has a worktree. */
  readonly #grounds = new Map<Address, MergeTarget>();
  /** By the folder that the work is bound for. */
  readonly #conflictWatchers = new WeakMap<Destination, ConflictWatcher>();

  constructor(private readonly deps: WorkspaceFactoryDeps) {
    const { hostPool, rollout, outputBytes, settings, locations } = deps;
    const {
      gate_seconds: timeoutSeconds,
      gate_jobs: gateJobs = Infinity,
      setup,
      verify,
      copy,
      protect,
    } = settings.orchestrate;
    const { registry } = deps.supervisor;
    const onWait = (task: Address, isWaiting: boolean): void =>
      registry.has(task) ? registry.get(task).holdClock?.('gate queue', isWaiting) : undefined;
    this.#commands = new PlanCommands(rollout, { outputBytes, timeoutSeconds }, gateJobs, onWait);
    this.#placement = new Placement(hostPool, rollout.warnOnce);
    this.users = {
      destination: {
        host: hostPool.local,
        api: hostPool.local.api,
        folder: locations.project,
        landings: new Semaphore(),
      },
      rules: { setup, verify, copy, protect },
    };
  }

  groundOf(agent: LiveAgent): MergeTarget {
    return [agent, ...ancestorsOf(agent)].map(({ address }) => this.#grounds.get(address)).find(Boolean) ?? this.users;
  }

  checkoutOf(task: Address): TaskCheckout | undefined {
    return this.#grounds.get(task)?.checkout;
  }

  worktrees(
    owner: Address,
    terms: PlanRules,
    destination: Destination,
    landings: Landings,
    hosts?: string[],
  ): Promise<GitWorkspace> {
    return retryOnHostLoss(() => GitWorkspace.open(this.#options(owner, terms, hosts), destination, landings));
  }

  sharedFolder(owner: Address, terms: PlanRules): Workspace {
    return new SharedFolder(this.#options(owner, terms), this.deps.locations.cwd);
  }

  runner(
    { destination = this.users.destination, rules, planFile }: PlanRules & { destination?: Destination },
    own: Pick<RunnerDeps, 'workspace' | 'background' | 'maxAttempts' | 'runSubplan'>,
  ): LocalRunner {
    const { rollout, mailboxes, hostPool, locations, onFault } = this.deps;
    const conflictWatcher = this.#conflictWatchers.get(destination) ?? new ConflictWatcher(rollout, mailboxes, onFault);
    this.#conflictWatchers.set(destination, conflictWatcher);
    return new LocalRunner({
      ...this.deps,
      ...own,
      conflictWatcher,
      checkout: new Git(hostPool.local.api, locations.project),
      home: destination.host,
      placement: this.#placement,
      commands: this.#commands,
      onCheckout: (task, checkout) =>
        this.#grounds.set(task, {
          rules,
          planFile,
          checkout,
          destination: checkout.destination ?? this.users.destination,
        }),
    });
  }

  #options(owner: Address, { rules, planFile, tasks = [] }: PlanRules, hosts?: string[]): WorkspaceOptions {
    const { session, hostPool, sandbox, locations, rollout, settings } = this.deps;
    // No name holds a plus, so no two workspaces can meet in a ref or a folder.
    const scope = owner === ROOT ? '' : `in${owner.replaceAll('/', '+')}`;
    return {
      owner,
      rollout,
      hostPool,
      sandbox,
      hosts,
      rules,
      tasks,
      session,
      planFile,
      commands: this.#commands,
      batch: settings.orchestrate.batch,
      reusesWorktrees: settings.orchestrate.reuse_worktrees,
      checkout: locations.project,
      home: locations.home,
      branches: posix.join('myco', session, scope),
      scope,
      env: { MYCO_SESSION: session, MYCO_SLOT: '0' },
    };
  }
}

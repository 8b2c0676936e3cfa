import { posix } from 'node:path';
import type { Locations } from '../config/locations.ts';
import type { Settings } from '../config/schema.ts';
import { ROOT, type Address } from '../core/address.ts';
import { Semaphore } from '../core/semaphore.ts';
import { retryOnHostLoss } from '../hosts/host-loss.ts';
import type { Sandbox } from '../hosts/sandbox/sandbox.ts';
import type { ResolvedPlan } from '../rollout/plan-records.ts';
import type { TaskDeps } from '../task/task.ts';
import { GitWorkspace, type Landings } from '../workspace/git-workspace.ts';
import { PlanCommands } from '../workspace/plan-commands.ts';
import { SharedFolder } from '../workspace/shared-folder.ts';
import type { Destination, Rules, Workspace, WorkspaceOptions } from '../workspace/workspace.ts';

export interface WorkspaceFactoryDeps extends Pick<TaskDeps, 'session' | 'rollout' | 'supervisor' | 'hostPool'> {
  locations: Locations;
  settings: Settings;
  outputBytes: number;
  sandbox: Sandbox;
}

/** The checkout that work is merged into, and the rules that it must meet. */
export interface MergeTarget {
  destination: Destination;
  rules: Rules;
  planFile?: string;
}

/** What a workspace is opened for. */
export type WorkspaceSpec = MergeTarget &
  Partial<Pick<WorkspaceOptions, 'tasks' | 'hosts' | 'accept' | 'reword' | 'startPoint'>>;

/** Opens the workspaces of a session's plans and spawned children. */
export class WorkspaceFactory {
  /** The user's checkout, with the rules from the config. */
  readonly userTarget: MergeTarget;
  readonly commands: PlanCommands;
  readonly #plansWithAccept = new Set<string>();

  constructor(private readonly deps: WorkspaceFactoryDeps) {
    const { hostPool, rollout, outputBytes, settings, locations } = deps;
    const { gate_seconds: timeoutSeconds, gate_jobs: gateJobs = Infinity } = settings.orchestrate;
    const { setup, verify, copy, protect, strict } = settings.orchestrate;
    const { registry } = deps.supervisor;
    const onWait = (task: Address, isWaiting: boolean): void =>
      registry.has(task) ? registry.get(task).holdClock?.('gate queue', isWaiting) : undefined;
    this.commands = new PlanCommands(rollout, { outputBytes, timeoutSeconds }, gateJobs, onWait);
    const { local } = hostPool;
    this.userTarget = {
      destination: { host: local, api: local.api, folder: locations.project, landings: new Semaphore() },
      rules: { setup, verify, copy, protect, strict },
    };
  }

  /** Keeps the `accept` of a plan, and of the plans that it includes, out of every worktree that is opened from now on. */
  hideAcceptOf({ accept, path, tasks }: ResolvedPlan): void {
    if (accept) this.#plansWithAccept.add(path);
    for (const { subplan } of tasks) if (subplan) this.hideAcceptOf(subplan);
  }

  worktrees(owner: Address, spec: WorkspaceSpec, landings: Landings): Promise<GitWorkspace> {
    return retryOnHostLoss(() => GitWorkspace.open(this.#options(owner, spec), spec.destination, landings));
  }

  sharedFolder(owner: Address, spec: WorkspaceSpec): Workspace {
    return new SharedFolder(this.#options(owner, spec), this.deps.locations.cwd);
  }

  #options(
    owner: Address,
    { rules, planFile, tasks = [], hosts, accept, reword, startPoint }: WorkspaceSpec,
  ): WorkspaceOptions {
    const { session, hostPool, sandbox, locations, rollout, settings } = this.deps;
    // An agent's name cannot hold a plus, so no two workspaces get the same refs or folders.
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
      startPoint,
      accept,
      reword,
      plansWithAccept: [...this.#plansWithAccept],
      commands: this.commands,
      batch: settings.orchestrate.batch,
      reusesWorktrees: settings.orchestrate.reuse_worktrees,
      userCheckout: locations.project,
      home: locations.home,
      branches: posix.join('myco', session, scope),
      scope,
      env: { MYCO_SESSION: session, MYCO_SLOT: '0' },
    };
  }
}

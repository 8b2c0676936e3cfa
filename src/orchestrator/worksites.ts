import { posix } from 'node:path';
import type { Locations } from '../config/locations.ts';
import type { Settings } from '../config/schema.ts';
import { ROOT, type Address } from '../core/address.ts';
import { Serial } from '../core/serial.ts';
import { despiteHostLoss } from '../hosts/loss.ts';
import type { Sandbox } from '../hosts/sandbox/sandbox.ts';
import type { TaskOrder } from '../rollout/plan-records.ts';
import { ancestorsOf, type Member } from '../supervisor/roster.ts';
import { Checks } from '../workspace/checks.ts';
import { Git } from '../workspace/git.ts';
import { GitWorkspace, type Landings } from '../workspace/git-workspace.ts';
import { SharedFolder } from '../workspace/shared-folder.ts';
import type { Bench, Destination, Rules, Workspace, WorkspaceOptions } from '../workspace/workspace.ts';
import { LocalRunner, type RunnerParts } from './local-runner.ts';
import { Lookout } from './lookout.ts';
import { Placement } from './placement.ts';

export interface WorksiteParts extends Pick<
  RunnerParts,
  'session' | 'rollout' | 'mailboxes' | 'supervisor' | 'revival' | 'machines' | 'onFault'
> {
  locations: Locations;
  settings: Settings;
  outputBytes: number;
  sandbox: Sandbox;
}

/** By what rules work is judged. */
export interface Terms {
  rules: Rules;
  planFile?: string;
  tasks?: TaskOrder[];
}

/** Where work that is done for an agent is merged, and by what rules. */
export interface Ground extends Terms {
  destination: Destination;
  /** Of the task whose worktree it is. */
  bench?: Bench;
}

/** The workspaces of a session, each standing on the user's checkout or on the worktree of a task. */
export class Worksites {
  readonly users: Ground;
  readonly #checks: Checks;
  readonly #placement: Placement;
  /** Of each task that has a worktree. */
  readonly #grounds = new Map<Address, Ground>();
  /** By the folder that the work is bound for. */
  readonly #lookouts = new WeakMap<Destination, Lookout>();

  constructor(private readonly parts: WorksiteParts) {
    const { machines, rollout, outputBytes, settings, locations } = parts;
    const {
      gate_seconds: timeoutSeconds,
      gate_jobs: gateJobs = Infinity,
      setup,
      verify,
      copy,
      protect,
    } = settings.orchestrate;
    const { roster } = parts.supervisor;
    const onWait = (task: Address, isWaiting: boolean): void =>
      roster.has(task) ? roster.get(task).holdClock?.('gate queue', isWaiting) : undefined;
    this.#checks = new Checks(rollout, { outputBytes, timeoutSeconds }, gateJobs, onWait);
    this.#placement = new Placement(machines, rollout.warnOnce);
    this.users = {
      destination: {
        machine: machines.local,
        host: machines.local.host,
        folder: locations.project,
        landings: new Serial(),
      },
      rules: { setup, verify, copy, protect },
    };
  }

  groundOf(member: Member): Ground {
    return (
      [member, ...ancestorsOf(member)].map(({ address }) => this.#grounds.get(address)).find(Boolean) ?? this.users
    );
  }

  benchOf(task: Address): Bench | undefined {
    return this.#grounds.get(task)?.bench;
  }

  worktrees(
    owner: Address,
    terms: Terms,
    destination: Destination,
    landings: Landings,
    hosts?: string[],
  ): Promise<GitWorkspace> {
    return despiteHostLoss(() => GitWorkspace.open(this.#options(owner, terms, hosts), destination, landings));
  }

  sharedFolder(owner: Address, terms: Terms): Workspace {
    return new SharedFolder(this.#options(owner, terms), this.parts.locations.cwd);
  }

  runner(
    { destination = this.users.destination, rules, planFile }: Terms & { destination?: Destination },
    own: Pick<RunnerParts, 'workspace' | 'background' | 'maxAttempts' | 'runSubplan'>,
  ): LocalRunner {
    const { rollout, mailboxes, machines, locations, onFault } = this.parts;
    const lookout = this.#lookouts.get(destination) ?? new Lookout(rollout, mailboxes, onFault);
    this.#lookouts.set(destination, lookout);
    return new LocalRunner({
      ...this.parts,
      ...own,
      lookout,
      checkout: new Git(machines.local.host, locations.project),
      home: destination.machine,
      placement: this.#placement,
      checks: this.#checks,
      onBench: (task, bench) =>
        this.#grounds.set(task, { rules, planFile, bench, destination: bench.destination ?? this.users.destination }),
    });
  }

  #options(owner: Address, { rules, planFile, tasks = [] }: Terms, hosts?: string[]): WorkspaceOptions {
    const { session, machines, sandbox, locations, rollout, settings } = this.parts;
    // No name holds a plus, so no two workspaces can meet in a ref or a folder.
    const scope = owner === ROOT ? '' : `in${owner.replaceAll('/', '+')}`;
    return {
      owner,
      rollout,
      machines,
      sandbox,
      hosts,
      rules,
      tasks,
      session,
      planFile,
      checks: this.#checks,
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

import { posix } from 'node:path';
import { isWithin, type Address } from '../core/address.ts';
import type { ErrorInfo } from '../core/errors.ts';
import { someOf } from '../core/prose.ts';
import { despiteHostLoss } from '../hosts/loss.ts';
import { LOCAL, type Machine } from '../hosts/machine.ts';
import { holdsUnlandedWork } from '../rollout/plan-facts.ts';
import type { SessionState } from '../rollout/state.ts';
import { blueprintOf } from './blueprint.ts';
import { Git } from './git.ts';
import { lockCheckout } from './landing-lock.ts';
import { land, nameOf } from './landing.ts';
import { gatherLoans, lentPaths, recallLoans } from './loans.ts';
import { MergeQueue, type Queue } from './merge-queue.ts';
import { Outposts } from './outposts.ts';
import { PROVING_FOLDER } from './proving-ground.ts';
import { Repository, type Head } from './repository.ts';
import { submodulesOf } from './staging.ts';
import type { Bench, Destination, Job, Workspace, WorkspaceOptions } from './workspace.ts';
import { WorktreeBench } from './worktree-bench.ts';
import { WorktreePool } from './worktree-pool.ts';
import type { Project } from './worktree.ts';

/** Whether work lands `together` when its plan ends, or `each` piece as soon as it has passed. */
export type Landings = 'together' | 'each';

/** Each task in a worktree of its own, and an integration branch on which their work comes together. */
export class GitWorkspace implements Workspace {
  readonly origin: { branch: string; base: string; onto: string | null };
  readonly documents: string[];
  readonly queue: MergeQueue;
  readonly #outposts: Outposts;
  readonly #pools = new Map<Machine, WorktreePool>();

  private constructor(
    private readonly options: WorkspaceOptions,
    private readonly destination: Destination,
    private readonly landings: Landings,
    readonly project: Project,
    private readonly start: Head,
    readonly cautions: string[],
  ) {
    const { plan = options.planFile, documents } = project.loans;
    this.documents = [...new Set([...(plan ? [plan] : []), ...documents])];
    this.origin = { branch: `${options.branches}/main`, base: start.commit, onto: start.branch };
    this.#outposts = new Outposts(project, options);
    this.queue = new MergeQueue(project, this.origin.branch, start.commit, this.#outposts, options.batch);
  }

  static async open(options: WorkspaceOptions, destination: Destination, landings: Landings): Promise<GitWorkspace> {
    const { owner, rollout, machines, sandbox, checkout, planFile, rules, checks, scope } = options;
    const { host } = machines.local;
    const scratch = posix.join((await machines.local.layout()).work, scope);
    const { started } = rollout.state.plans.get(owner) ?? {};
    const began = started?.base ? { branch: started.onto, commit: started.base } : undefined;
    const cautions: string[] = [];
    const caution = (message: string): void => void cautions.push(message);
    if (!began) await destination.landings.run(async () => destination.checkpoint?.());
    // A worktree's git can write only in the worktree, and nothing is put in the user's.
    const outbox = destination.checkpoint ? posix.join(destination.folder, '.git') : scratch;
    const repository = await Repository.open(destination, outbox);
    const loansFolder = posix.join(scratch, 'loans');
    const lending = await sandbox.enclose(machines.local, { folder: loansFolder, writes: true, tenant: loansFolder });
    const recalled = began && (await recallLoans(host, loansFolder));
    const [start, blueprint, loans, uncommitted, submodules] = await Promise.all([
      began ?? repository.startingPoint(),
      blueprintOf(repository.git),
      recalled ?? gatherLoans(new Git(host, checkout), planFile, rules.copy, lending, caution),
      began ? [] : repository.git.uncommitted(),
      submodulesOf(repository.git),
    ]);
    const lent = new Set(lentPaths(loans));
    const unseen = uncommitted.filter((path) => !lent.has(path) && !path.startsWith('.myco/'));
    if (unseen.length > 0) caution(`Workers will not see your uncommitted changes to ${someOf(unseen)}.`);
    if (submodules.length > 0)
      caution(`No task can change a submodule, and each is empty unless \`setup\` fills it: ${someOf(submodules)}.`);
    const project = { repository, blueprint, loans, submodules, rules, checks, sandbox, rollout, owner };
    const workspace = new GitWorkspace(options, destination, landings, project, start, cautions);
    if (began) await workspace.queue.restore();
    return workspace;
  }

  async checkBase(signal: AbortSignal): Promise<ErrorInfo | undefined> {
    await this.queue.restore();
    return this.queue.prove(this.start.commit, { stage: 'base', env: this.options.env }, signal);
  }

  async prepare(machine: Machine): Promise<void> {
    await this.#outposts.on(machine);
  }

  /** With `elsewhere`, the work goes to that queue and not to this workspace's own. */
  async open(job: Job, elsewhere?: Queue): Promise<Bench> {
    const pool = await this.#poolOn(job.machine);
    const each = this.landings === 'each';
    const queue = elsewhere ?? (each ? this.#landingQueue() : this.queue);
    const parts = {
      project: pool.project,
      queue,
      pool,
      session: this.options.session,
      marksEmptyWork: !each,
    };
    return WorktreeBench.open(parts, job, `${this.options.branches}/tasks/${job.id}`);
  }

  /** A folder that cannot be removed, such as one that a tool made read-only, is no reason to fail the work. */
  async clear(task: Address): Promise<void> {
    const { repository, rollout } = this.project;
    for (const pool of this.#pools.values()) await tidily(() => pool.release(task));
    if (rollout.state.task(task).ending?.folder) return;
    for (const branch of spentBranches(rollout.state, task)) await tidily(() => repository.deleteBranch(branch));
  }

  async settleHeldWork(task: Address, signal: AbortSignal): Promise<ErrorInfo | undefined> {
    const { mergedAs, started } = this.project.rollout.state.task(task);
    const error = mergedAs
      ? await this.queue.release(mergedAs, { stage: 'merged', task, env: this.options.env }, signal)
      : undefined;
    if (!error && started?.branch) await this.project.repository.deleteBranch(started.branch);
    return error;
  }

  async land(signal: AbortSignal): Promise<string> {
    await this.destination.landings.run(() => this.#land(this.start, signal));
    return `Landed on ${nameOf(this.start)} at ${this.queue.tip.slice(0, 7)}.`;
  }

  async close(): Promise<void> {
    const { repository, rollout, owner } = this.project;
    const { machines } = this.options;
    const { tip } = this.queue;
    const dropBranchIfEmpty = async (): Promise<void> => {
      if (tip === this.start.commit || (await repository.contains('HEAD', tip)))
        await repository.deleteBranch(this.origin.branch);
    };
    // An earlier run of the session may have worked on machines that this one has not. Those of a fleet tidy up by themselves.
    const tasks = rollout.state.header?.fleet ? [] : (rollout.state.plans.get(owner)?.started.tasks ?? []);
    const earlier = tasks.flatMap(({ task }) => rollout.state.task(task).started ?? []).map(({ host = LOCAL }) => host);
    const names = new Set([...this.#outposts.machines.map(({ name }) => name), ...earlier]);
    const used = [...names].map((name) => machines.machine(name));
    await Promise.all([
      tidily(dropBranchIfEmpty),
      ...used.map((machine) => machine.whileUp(tidily(() => this.#clearOut(machine)))),
    ]);
    await tidily(() => machines.local.host.remove({ path: this.project.loans.folder }));
  }

  /** What is on a host that is down stays there, for `myco clean`. */
  async #clearOut(machine: Machine): Promise<void> {
    const pool = await this.#poolOn(machine);
    const { scratch, loans } = pool.project;
    const paths = [posix.join(scratch, PROVING_FOLDER), ...(machine.name === LOCAL ? [] : [loans.folder])];
    await Promise.all([pool.close(), ...paths.map((path) => machine.host.remove({ path }))]);
  }

  async #poolOn(machine: Machine): Promise<WorktreePool> {
    const outpost = await this.#outposts.on(machine);
    const known = this.#pools.get(machine);
    const pool = known?.project === outpost ? known : new WorktreePool(outpost, this.options.reusesWorktrees);
    this.#pools.set(machine, pool);
    return pool;
  }

  /** Merges with the destination as it is at that moment, so that a conflict with it goes back to the worker. */
  #landingQueue(): Queue {
    return {
      tip: this.queue.tip,
      baseFor: async () => this.queue.tip,
      restore: (signal) => this.destination.landings.run(() => this.#land(this.start, signal)),
      submit: (submission) =>
        this.destination.landings.run(async () => {
          await this.destination.checkpoint?.();
          const now = await this.project.repository.head();
          await this.queue.advance(now.commit);
          const admission = await this.queue.submit(submission);
          if ('commit' in admission) await this.#land({ ...now, branch: this.start.branch }, submission.signal);
          return admission;
        }),
    };
  }

  async #land(start: Head, signal: AbortSignal): Promise<void> {
    const site = { stage: 'landing', env: this.options.env } as const;
    // No other session lands in the worktree of a task.
    const isShared = this.destination.folder === this.options.checkout;
    const unlock = isShared ? await lockCheckout(this.options, signal) : undefined;
    await land({ repository: this.project.repository, queue: this.queue, start, site }, signal).finally(unlock);
  }
}

/** Of a task that has ended. Those of the work below it may have been brought home too, by a stop. */
function spentBranches({ plans, tasks }: SessionState, top: Address): string[] {
  const below = [...plans].filter(
    ([owner, { started }]) => isWithin(owner, top) && (owner !== top || started.file !== null),
  );
  const addresses = [top, ...below.flatMap(([, { started }]) => started.tasks.map(({ task }) => task))];
  return [
    ...addresses
      .map((address) => tasks.get(address))
      .map((task) => task?.status === 'done' && (!task.wasHeld || task.address !== top) && task.started?.branch),
    ...below.map(([, plan]) => !holdsUnlandedWork(plan) && plan.started.branch),
  ].filter((branch) => typeof branch === 'string');
}

/** Tidying up must not undo a result, so its failure is passed over. */
function tidily(chore: () => Promise<void>): Promise<void> {
  return despiteHostLoss(chore).catch(() => undefined);
}

import { posix } from 'node:path';
import { childOf, isWithin, type Address } from '../core/address.ts';
import { fallBackTo, type ErrorInfo } from '../core/errors.ts';
import { someOf } from '../core/prose.ts';
import { despiteHostLoss } from '../hosts/loss.ts';
import { LOCAL, type Machine } from '../hosts/machine.ts';
import { holdsUnlandedWork } from '../rollout/plan-facts.ts';
import type { SessionState } from '../rollout/state.ts';
import { BaseCheck } from './base/base-check.ts';
import { blueprintOf } from './blueprint.ts';
import type { Site } from './checks.ts';
import { FreshCheck, mergedTasksOf, type Remainder } from './fresh-check.ts';
import { Git } from './git.ts';
import { hooksOf } from './hooks.ts';
import { lockCheckout } from './landing-lock.ts';
import { land, nameOf } from './landing.ts';
import { gatherLoans, lentPaths, recallLoans } from './loans.ts';
import { MergeQueue, type Queue } from './merge-queue.ts';
import { MessageHook } from './message-hook.ts';
import { Outposts } from './outposts.ts';
import { PROVING_FOLDER, ProvingGround, trialOfPlan } from './proving-ground.ts';
import { Repository, type Head } from './repository.ts';
import { setupChooserFor } from './setup/setup-chooser.ts';
import type { BaseVerdict, Bench, Destination, Job, Workspace, WorkspaceOptions } from './workspace.ts';
import { WorktreeBench } from './worktree-bench.ts';
import { WorktreePool } from './worktree-pool.ts';
import type { Project, Worktree } from './worktree.ts';

/** Whether work lands `together` when its plan ends, `each` piece as soon as it has passed, or `elsewhere`, by another session. */
export type Landings = 'together' | 'each' | 'elsewhere';

/** Each task in a worktree of its own, and an integration branch on which their work comes together. */
export class GitWorkspace implements Workspace {
  readonly origin: { branch: string; base: string; onto: string | null };
  readonly documents: string[];
  readonly queue: MergeQueue;
  readonly #outposts: Outposts;
  readonly #ground: ProvingGround;
  /** False if the work goes into the worktree of a task, which has checks of its own to pass. */
  readonly #isForUser: boolean;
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
    this.#ground = new ProvingGround(project, this.#outposts, this.origin.branch);
    this.#isForUser = destination.folder === options.checkout;
    const hasMessageHook = project.hooks.scripts['commit-msg'] !== undefined;
    this.queue = new MergeQueue({
      project,
      ground: this.#ground,
      messageHook: new MessageHook(hasMessageHook ? (signal) => this.#gitForHooks(signal) : undefined),
      branch: this.origin.branch,
      base: start.commit,
      largestBatch: options.batch,
      freshness: this.#isForUser && landings !== 'together' ? 'fresh' : 'warm',
      endsWithFreshCheck: this.#isForUser && landings === 'together',
    });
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
    const hooks = await hooksOf(repository.git);
    const wanted = { copy: rules.copy, hooksFolder: hooks.projectFolder };
    const [start, blueprint, loans, uncommitted] = await Promise.all([
      began ?? repository.startingPoint(),
      blueprintOf(repository.git, hooks),
      recalled ?? gatherLoans(new Git(host, checkout), planFile, wanted, lending, caution),
      began ? [] : repository.git.uncommitted(),
    ]);
    const lent = new Set(lentPaths(loans));
    const unseen = uncommitted.filter((path) => !lent.has(path) && !path.startsWith('.myco/'));
    if (unseen.length > 0) caution(`Workers will not see your uncommitted changes to ${someOf(unseen)}.`);
    const { declared } = blueprint.submodules;
    if (declared.length > 0) caution(`No task can change a submodule: ${someOf(declared)}.`);
    const setups = setupChooserFor(options, hooks, loans.copies, start.commit);
    const project = { repository, blueprint, loans, hooks, checkout, rules, setups, checks, sandbox, rollout, owner };
    const workspace = new GitWorkspace(options, destination, landings, project, start, cautions);
    if (began) await Promise.all([workspace.queue.restore(), workspace.#keepTakenBackWork()]);
    return workspace;
  }

  async checkBase(signal: AbortSignal, env = this.options.env): Promise<BaseVerdict> {
    const { repository, rules, setups } = this.project;
    const { commit } = this.start;
    const site: Site = { stage: 'base', env };
    await this.queue.restore();
    if (!setups.mayBeNeeded && !rules.verify && !repository.signs) return {};
    const verdict = await this.#onBase(site, signal, (check) => check.run());
    const candidate = { commit, tree: await repository.treeOf(commit) };
    if (!verdict.error) this.#ground.trust(candidate, trialOfPlan(rules, site).gates, 'fresh');
    return verdict;
  }

  rehearse(signal: AbortSignal): Promise<BaseVerdict[]> {
    return this.#onBase({ stage: 'base', env: this.options.env }, signal, (check) => check.rehearse());
  }

  /** A worktree at the base, for an agent to try commands in. Nothing that is done there is kept. */
  async openScratch(): Promise<Worktree> {
    const pool = await this.#poolOn(this.project.repository.machine);
    const worktree = await pool.take(this.project.owner, `${this.options.branches}/scratch`, this.start.commit);
    await worktree.lent.addDocuments();
    return worktree;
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

  async checkFresh(signal: AbortSignal): Promise<Remainder | undefined> {
    const { tip, facts } = this.queue;
    const { owner, tasks, rollout } = this.options;
    // Once the user's later commits are in it, a failure may be theirs, so the landing gates it and blames no task.
    const hasUserCommits = facts?.userCommit !== this.start.commit;
    const all = tasks.map(({ id }) => rollout.state.task(childOf(owner, id)));
    const isAnyPostponed = all.some(({ ending }) => ending?.postponed);
    const isDue = isAnyPostponed || (tip !== this.start.commit && facts?.freshTip !== tip);
    if (!this.#isForUser || hasUserCommits || !isDue) return undefined;

    if (isAnyPostponed) this.#ground.forgetAll();
    const remainder = await this.#freshCheck(signal).run(tip);
    const waiting = isAnyPostponed ? all.filter(({ status }) => status === 'pending') : [];
    const takenBack = [...remainder.takenBack, ...waiting.map(({ address }) => address)];
    if (takenBack.length > 0) return { ...remainder, takenBack };
    await this.queue.advance(tip, { fresh: true });
    return undefined;
  }

  async takeBack({ tip, renamed, takenBack }: Remainder): Promise<void> {
    await this.queue.advance(tip, { fresh: true, renamed, takenBack });
    await this.#keepTakenBackWork();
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

  async #onBase<T>(site: Site, signal: AbortSignal, use: (check: BaseCheck) => Promise<T>): Promise<T> {
    const machine = await this.#outposts.anyMachine(signal);
    return this.#ground.inCheckout(machine, this.start.commit, 'fresh', (worktree) =>
      use(new BaseCheck(worktree, this.options.tasks, site, signal)),
    );
  }

  #freshCheck(signal: AbortSignal): FreshCheck {
    const site: Site = { stage: 'landing', env: this.options.env };
    const base = this.queue.facts?.work.base ?? this.start.commit;
    this.#ground.forgetFailures();
    return new FreshCheck({
      project: this.project,
      ground: this.#ground,
      base,
      tasks: mergedTasksOf(this.options, site),
      site,
      signal,
    });
  }

  /** A hook may need what `setup` installs. */
  #gitForHooks(signal: AbortSignal): Promise<Git> {
    return this.#ground.inCheckout(this.project.repository.machine, this.queue.tip, 'warm', async (worktree) => {
      await worktree.setup.run({ stage: 'merged', env: this.options.env }, signal);
      return worktree.git;
    });
  }

  /** Until a task that was taken back has its work again, only this branch holds that. */
  async #keepTakenBackWork(): Promise<void> {
    const { owner, tasks, rollout, branches } = this.options;
    for (const { id } of tasks) {
      const { takenBackFrom } = rollout.state.tasks.get(childOf(owner, id)) ?? {};
      if (takenBackFrom) await this.project.repository.setBranch(`${branches}/tasks/${id}`, takenBackFrom);
    }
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
          await this.queue.advance(now.commit, { rebasedOnto: now.commit });
          const admission = await this.queue.submit(submission);
          if ('commit' in admission) await this.#land({ ...now, branch: this.start.branch }, submission.signal);
          return admission;
        }),
    };
  }

  async #land(start: Head, signal: AbortSignal): Promise<void> {
    const prove = (commit: string): Promise<ErrorInfo | undefined> =>
      this.#freshCheck(signal).failureOn(commit, this.queue.facts?.freshTip);
    // No other session lands in the worktree of a task.
    const unlock = this.#isForUser ? await lockCheckout(this.options, signal) : undefined;
    await land(
      { repository: this.project.repository, queue: this.queue, start, prove, needsFreshPass: this.#isForUser },
      signal,
    ).finally(unlock);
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
  return despiteHostLoss(chore).catch(fallBackTo(undefined));
}

import { onAbort, withController } from '../core/abort.ts';
import type { ErrorInfo } from '../core/errors.ts';
import { Serial } from '../core/serial.ts';
import type { PlanFacts } from '../rollout/plan-facts.ts';
import { hasHistoryToKeep } from './history.ts';
import { isPerTask, ProvingGround, type Candidate, type Gate } from './proving-ground.ts';
import { gatesOf, NO_GATE, type Job } from './workspace.ts';
import type { Project } from './worktree.ts';

/** Work that has passed its gates in its own worktree. */
export interface Submission {
  job: Job;
  head: string;
  message: string;
  /** Whether that pass could have leant on no ignored file, other than those at these paths. */
  isHermetic: (harmless: string[]) => Promise<boolean>;
  signal: AbortSignal;
}

/** `tip` is what it was merged with. */
export type Admission = { commit: string } | { tip: string; conflicts: string[] } | { tip: string; error: ErrorInfo };

/** What a bench needs of the queue. */
export interface Queue extends Pick<MergeQueue, 'tip' | 'baseFor' | 'submit'> {
  /** Does whatever a crash has left undone of a merge that is on record. */
  restore(signal: AbortSignal): Promise<void>;
}

interface Waiter extends Submission {
  resolve: (admission: Admission) => void;
  reject: (reason: unknown) => void;
}

/** One task's work, merged on top of those before it in its batch. */
type Link = Candidate & { waiter: Waiter };

/**
 * Owns the integration branch. All the work that is waiting is merged and gated at once; a batch that fails is halved until
 * the task that broke it stands alone. The branch moves to a commit that has not passed only by way of `verify: none`.
 */
export class MergeQueue {
  readonly #turns = new Serial();
  readonly #waiting: Waiter[] = [];
  readonly #ground: ProvingGround;

  constructor(
    private readonly project: Project,
    readonly branch: string,
    private readonly base: string,
    folder: string,
    private readonly largestBatch: number,
  ) {
    this.#ground = new ProvingGround(project, folder, branch);
  }

  get tip(): string {
    return this.#facts?.tip ?? this.base;
  }

  get isProven(): boolean {
    return !this.#facts?.unproven;
  }

  get #facts(): PlanFacts | undefined {
    return this.project.rollout.state.plans.get(this.project.owner);
  }

  /** Where a task starts. A test that another task has left failing on purpose is not its concern, unless it follows that task. */
  baseFor({ after }: Job): string {
    const unproven = this.#facts?.unproven;
    return unproven && !unproven.tasks.some((task) => after.includes(task)) ? unproven.since : this.tip;
  }

  submit(submission: Submission): Promise<Admission> {
    return new Promise((resolve, reject) => {
      this.#waiting.push({ ...submission, resolve, reject });
      void this.#turns.run(() => this.#drain());
    });
  }

  /** Holds a commit to the plan's gate, and resolves with the failure if there is one. */
  async prove(commit: string, site: Gate['site'], signal: AbortSignal): Promise<ErrorInfo | undefined> {
    const gates = gatesOf(this.project.rules, {}).map((command) => ({ command, site }));
    const candidate = { commit, tree: await this.project.repository.treeOf(commit) };
    return this.#ground.prove(candidate, gates, site, signal).finally(() => this.#ground.forgetFailures());
  }

  /** The record is what counts: a crash before it leaves no trace, and after it `restore` makes the branch follow. */
  async advance(commit: string): Promise<void> {
    const { rollout, owner, repository } = this.project;
    await rollout.append({ type: 'plan.advanced', plan: owner, commit });
    await repository.setBranch(this.branch, commit);
  }

  /** Puts the branch where the rollout says it is. Commits that someone else has put on it are kept aside. */
  restore(): Promise<void> {
    return this.#turns.run(async () => {
      const { repository, rollout } = this.project;
      const found = await repository.commitOf(this.branch);
      if (found && !(await repository.contains(this.tip, found))) {
        const aside = `${this.branch}-${found.slice(0, 7)}`;
        await repository.setBranch(aside, found);
        rollout.warn(`${this.branch} has commits that this session has no record of. They are kept on ${aside}.`);
      }
      if (found !== this.tip) await repository.setBranch(this.branch, this.tip);
    });
  }

  close(): Promise<void> {
    return this.#ground.remove();
  }

  async #drain(): Promise<void> {
    while (this.#waiting.length > 0) {
      // Work that has no gate goes alone, since it may be red on purpose.
      const ungated = this.#waiting.findIndex(({ job }) => job.verify === NO_GATE);
      const batch = this.#waiting.splice(
        0,
        Math.min(this.largestBatch, ungated === -1 ? Infinity : Math.max(1, ungated)),
      );
      await this.#admit(batch).catch((error: unknown) => {
        for (const waiter of batch.filter((each) => !this.#waiting.includes(each))) waiter.reject(error);
      });
      this.#ground.forgetFailures();
    }
  }

  async #admit(batch: Waiter[]): Promise<void> {
    const chain = await this.#chain(batch);
    const waiters = chain.map(({ waiter }) => waiter);
    const [first] = waiters;
    if (!first) return;
    if (first.job.verify === NO_GATE) return this.#accept(chain, false);

    const error = await this.#gate(chain);
    if (waiters.some(({ signal }) => signal.aborted)) return this.#admit(waiters);
    if (!error) return this.#accept(chain, true);
    if (waiters.length > 1) {
      await this.#admit(waiters.splice(0, Math.ceil(waiters.length / 2)));
      return this.#admit(waiters);
    }
    // On a branch that is red on purpose, nothing can be learnt of it. It has passed alone, and the landing is gated.
    const isRed =
      !this.isProven &&
      (await this.prove(this.tip, { stage: 'base', env: first.job.env }, first.signal).catch(() => undefined));
    if (isRed) return this.#accept(chain, false);
    first.resolve({ tip: this.tip, error });
  }

  /** Merges each on top of the last. Work that is cancelled, or conflicts, drops out. */
  async #chain(batch: Waiter[]): Promise<Link[]> {
    const { repository } = this.project;
    const chain: Link[] = [];
    for (const waiter of batch) {
      const { head, message, signal } = waiter;
      const onto = chain.at(-1)?.commit ?? this.tip;
      const merge = signal.aborted ? undefined : await repository.merge(onto, head);
      if (!merge) waiter.reject(signal.reason);
      else if ('tree' in merge) {
        const parents = (await hasHistoryToKeep(this.project, head, onto)) ? [onto, head] : [onto];
        chain.push({ waiter, tree: merge.tree, commit: await repository.commit(merge.tree, parents, message) });
      }
      // What it conflicts with may yet fail, so it is tried again when that is known.
      else if (chain.length > 0) this.#waiting.unshift(waiter);
      else waiter.resolve({ tip: onto, conflicts: merge.conflicts });
    }
    return chain;
  }

  /** Runs the gates of all on the result of all. It gives up, with no verdict, as soon as one of them is cancelled. */
  async #gate(chain: Link[]): Promise<ErrorInfo | undefined> {
    const { rules, repository } = this.project;
    const last = chain.at(-1);
    if (!last) return undefined;
    const siteOf = ({ address, env }: Job): Gate['site'] => ({ stage: 'merged', task: address, env });
    const jobs = chain.map(({ waiter }) => waiter.job);
    const shared =
      jobs.length > 1
        ? { ...siteOf(last.waiter.job), task: undefined, tasks: jobs.map(({ address }) => address) }
        : siteOf(last.waiter.job);
    const each = jobs.flatMap((job) =>
      gatesOf(rules, job).map((command) => ({
        command,
        site: command === rules.verify && !isPerTask(command) ? shared : siteOf(job),
      })),
    );
    const gates = each.filter(
      (gate, index) => isPerTask(gate.command) || each.findIndex(({ command }) => command === gate.command) === index,
    );

    const isAsTested =
      gates.length > 0 && chain.length === 1 && last.tree === (await repository.treeOf(last.waiter.head));
    if (isAsTested && (await last.waiter.isHermetic(await this.#ground.ignoredPaths())))
      this.#ground.trust(last, gates);
    return withController(undefined, async (stop) => {
      const unhooks = chain.map(({ waiter }) => onAbort(waiter.signal, () => stop.abort()));
      try {
        return await this.#ground.prove(last, gates, shared, stop.signal);
      } catch (error) {
        if (stop.signal.aborted) return undefined;
        throw error;
      } finally {
        for (const unhook of unhooks) unhook();
      }
    });
  }

  async #accept(chain: Link[], passed: boolean): Promise<void> {
    const { rollout, owner: plan, repository } = this.project;
    const recorded = chain.map(({ commit, waiter }, index) => {
      const unproven = !passed || index < chain.length - 1 || undefined;
      return rollout.append({ type: 'plan.advanced', plan, commit, task: waiter.job.address, unproven });
    });
    await Promise.all(recorded);
    await repository.setBranch(this.branch, this.tip);
    for (const { commit, waiter } of chain) waiter.resolve({ commit });
  }
}

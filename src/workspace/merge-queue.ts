import { onAbort, withController } from '../core/abort.ts';
import { failure, type ErrorInfo } from '../core/errors.ts';
import { someOf } from '../core/prose.ts';
import { Serial } from '../core/serial.ts';
import { NO_GATE } from '../plan/plan.ts';
import type { PlanFacts } from '../rollout/plan-facts.ts';
import { checkpointMessage } from './commit-messages.ts';
import { hasHistoryToKeep } from './history.ts';
import type { Outposts } from './outposts.ts';
import { gatesOfBatch, ProvingGround, type Candidate, type Gate } from './proving-ground.ts';
import type { Repository } from './repository.ts';
import { gatesOf, type Job } from './workspace.ts';
import type { Project } from './worktree.ts';

/** Work that has passed its gates, if it has any, in its own worktree. */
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
  /** Whether it has an answer waiting for that commit, which has therefore passed its gates. */
  hasJudged?(head: string): boolean;
}

interface Waiter extends Submission {
  resolve: (admission: Admission) => void;
  reject: (reason: unknown) => void;
}

/** One task's work, merged on top of those before it in its batch. */
type Link = Candidate & { waiter: Waiter };

/**
 * Owns the integration branch, which stays green. A batch of the work that is waiting is merged and gated at once; a batch that fails
 * is halved until the task that broke it stands alone. If that one has `verify: none`, it is held aside and not turned away.
 */
export class MergeQueue {
  readonly #turns = new Serial();
  readonly #waiting: Waiter[] = [];
  readonly #ground: ProvingGround;

  constructor(
    private readonly project: Project,
    readonly branch: string,
    private readonly base: string,
    outposts: Outposts,
    private readonly largestBatch: number,
  ) {
    this.#ground = new ProvingGround(project, outposts, branch);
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

  /** Where a task starts: the tip, with any red work that it follows, and so is to mend. */
  baseFor(job: Job): Promise<string> {
    const { repository, rollout } = this.project;
    const before = job.after.map((task) => rollout.state.task(task));
    const held = before.flatMap(({ wasHeld, mergedAs }) => (wasHeld && mergedAs) || []);
    return withHeldWork(repository, this.tip, held, job);
  }

  submit(submission: Submission): Promise<Admission> {
    return new Promise((resolve, reject) => {
      const waiter = { ...submission, resolve, reject };
      this.#waiting.push(waiter);
      onAbort(submission.signal, () => {
        if (this.#waiting.includes(waiter))
          this.#waiting.splice(this.#waiting.indexOf(waiter), 1)[0]?.reject(submission.signal.reason);
      });
      void this.#turns.run(() => this.#drain());
    });
  }

  /** Merges a commit that was held, unless a task has brought it in since. Resolves with the failure if it is still red. */
  async release(commit: string, site: Gate['site'], signal: AbortSignal): Promise<ErrorInfo | undefined> {
    const { repository } = this.project;
    if (await repository.contains(this.tip, commit)) return undefined;
    const merge = await repository.merge(this.tip, commit);
    if ('conflicts' in merge)
      return failure('MergeConflict', `It conflicts with other tasks in ${someOf(merge.conflicts)}.`);
    const merged = await repository.commit(merge.tree, [this.tip, commit], `Merge commit '${commit.slice(0, 7)}'\n`);
    const error = await this.prove(merged, site, signal);
    if (!error) await this.advance(merged);
    return error;
  }

  /** Holds a commit to the plan's gate, and resolves with the failure if there is one. */
  async prove(commit: string, site: Gate['site'], signal: AbortSignal): Promise<ErrorInfo | undefined> {
    const gates = gatesOf(this.project.rules, {}).map((command) => ({ command, site }));
    this.#ground.forgetFailures();
    return this.#ground.prove({ commit, tree: await this.project.repository.treeOf(commit) }, gates, site, signal);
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

  async #drain(): Promise<void> {
    while (this.#waiting.length > 0) {
      const batch = this.#waiting.splice(0, this.largestBatch);
      this.#ground.forgetFailures();
      await this.#admit(batch).catch((error: unknown) => {
        for (const waiter of batch.filter((each) => !this.#waiting.includes(each))) waiter.reject(error);
      });
    }
  }

  async #admit(batch: Waiter[]): Promise<void> {
    const chain = await this.#chain(batch);
    const waiters = chain.map(({ waiter }) => waiter);
    const [first] = chain;
    if (!first) return;

    const error = await this.#gate(chain);
    if (waiters.some(({ signal }) => signal.aborted)) return this.#admit(waiters);
    if (!error) return this.#accept(chain);
    if (waiters.length > 1) {
      await this.#admit(waiters.splice(0, Math.ceil(waiters.length / 2)));
      return this.#admit(waiters);
    }
    const { waiter, commit } = first;
    if (waiter.job.verify !== NO_GATE) return waiter.resolve({ tip: this.tip, error });
    await this.project.rollout.append({ type: 'task.held', task: waiter.job.address, commit });
    waiter.resolve({ commit });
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
    const { site, gates } = gatesOfBatch(
      rules,
      chain.map(({ waiter }) => waiter.job),
    );
    const { job, head, isHermetic } = last.waiter;
    const wasGatedAlone =
      chain.length === 1 && gatesOf(rules, job).length > 0 && last.tree === (await repository.treeOf(head));
    if (wasGatedAlone && (await isHermetic(await this.#ground.ignoredPaths(job.machine))))
      this.#ground.trust(last, gates);
    return withController(undefined, async (stop) => {
      const unhooks = chain.map(({ waiter }) => onAbort(waiter.signal, () => stop.abort()));
      try {
        return await this.#ground.prove(last, gates, site, stop.signal);
      } catch (error) {
        if (stop.signal.aborted) return undefined;
        throw error;
      } finally {
        for (const unhook of unhooks) unhook();
      }
    });
  }

  async #accept(chain: Link[]): Promise<void> {
    const { rollout, owner: plan, repository } = this.project;
    const recorded = chain.map(({ commit, waiter }, index) => {
      const unproven = index < chain.length - 1 || undefined;
      return rollout.append({ type: 'plan.advanced', plan, commit, task: waiter.job.address, unproven });
    });
    await Promise.all(recorded);
    await repository.setBranch(this.branch, this.tip);
    for (const { commit, waiter } of chain) waiter.resolve({ commit });
  }
}

export async function withHeldWork(repository: Repository, tip: string, held: string[], job: Job): Promise<string> {
  let base = tip;
  for (const commit of held) {
    if (await repository.contains(base, commit)) continue;
    const merge = (await repository.contains(commit, base)) ? undefined : await repository.merge(base, commit);
    // A conflict comes up again when the work is submitted, and then goes to the worker.
    base =
      merge && 'tree' in merge ? await repository.commit(merge.tree, [base, commit], checkpointMessage(job)) : commit;
  }
  return base;
}

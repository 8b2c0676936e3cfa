import { onAbort, withController } from '../../core/abort.ts';
import { failure, isBug, type ErrorInfo } from '../../core/errors.ts';
import { someOf } from '../../core/text.ts';
import { Semaphore } from '../../core/semaphore.ts';
import type { Host } from '../../hosts/host.ts';
import { NO_GATE } from '../../plan/plan.ts';
import type { PlanFacts } from '../../rollout/plan-facts.ts';
import type { EntryOf } from '../../rollout/records.ts';
import type { CommandContext } from '../plan-commands.ts';
import { checkpointMessage } from '../commit-messages.ts';
import { adoptCommits, commitTask } from './task-commit.ts';
import { wordingsOf, type MessageHook } from '../../git/message-hook.ts';
import { gatesOfBatch, gatesOfPlan, type Candidate, type Freshness, type MergeGate } from './merge-gate.ts';
import type { Repository } from '../../git/repository.ts';
import { commitsIn, type Renamed } from '../../git/rewrite.ts';
import { gatesOf, type TaskRef } from '../workspace.ts';
import type { PlanRepo } from '../worktree/worktree.ts';

/** Work that has passed its gates, if it has any, in its own worktree. */
export interface Submission {
  job: TaskRef;
  head: string;
  message: string;
  /** Whether that pass could have leant on no ignored file, other than those at these paths. */
  isHermetic: (harmless: string[]) => Promise<boolean>;
  signal: AbortSignal;
}

/** `tip` is what it was merged with. */
export type MergeResult = { commit: string } | { tip: string; conflicts: string[] } | { tip: string; error: ErrorInfo };

/** What a bench needs of the queue. */
export interface Queue extends Pick<MergeQueue, 'tip' | 'baseFor' | 'submit'> {
  /** Does whatever a crash has left undone of a merge that is on record. */
  restore(signal: AbortSignal): Promise<void>;
  /** Whether it has an answer waiting for that commit, which has therefore passed its gates. */
  hasJudged?(head: string): boolean;
  /** Absent where no task could be run again afterwards. */
  failsAfresh?: MergeQueue['failsAfresh'];
}

interface Waiter extends Submission {
  resolve: (admission: MergeResult) => void;
  reject: (reason: unknown) => void;
}

/** One task's work, merged on top of those before it in its batch. */
type Link = Candidate & { waiter: Waiter; renamed: Renamed };

/** What there is to record of a move of the integration branch, besides where it goes. */
type Move = Omit<EntryOf<'plan.advanced'>, 'type' | 'plan' | 'commit' | 'renamed'> & { renamed?: Renamed };

export interface QueueDeps {
  project: PlanRepo;
  mergeGate: MergeGate;
  messageHook: MessageHook;
  branch: string;
  base: string;
  largestBatch: number;
  /** `fresh` where no check of the whole will come before the work lands. */
  freshness: Freshness;
  /** Whether such a check will come, and can open tasks again. */
  endsWithFreshCheck: boolean;
}

/**
 * Owns the integration branch, which stays green. A batch of the work that is waiting is merged and gated at once; a batch that fails
 * is halved until the task that broke it stands alone. If that one has `verify: none`, it is held aside and not turned away.
 */
export class MergeQueue {
  readonly #turns = new Semaphore();
  readonly #waiting: Waiter[] = [];
  readonly branch: string;
  private readonly project: PlanRepo;
  /** Set once old build output has made a gate fail. */
  #hasSeenStaleFailure = false;

  constructor(private readonly deps: QueueDeps) {
    this.branch = deps.branch;
    this.project = deps.project;
  }

  get tip(): string {
    return this.facts?.tip ?? this.deps.base;
  }

  get facts(): PlanFacts | undefined {
    return this.project.rollout.state.plans.get(this.project.owner);
  }

  /** Once a warm checkout has given a wrong answer, none is used again. */
  get #freshness(): Freshness {
    return this.#hasSeenStaleFailure || this.facts?.hasTakenBack ? 'fresh' : this.deps.freshness;
  }

  /** Where a task starts: the tip, with any red work that it follows, and so is to mend. */
  baseFor(job: TaskRef): Promise<string> {
    const { repository, rollout } = this.project;
    const before = job.after.map((task) => rollout.state.task(task));
    const held = before.flatMap(({ wasHeld, mergedAs }) => (wasHeld && mergedAs) || []);
    return withHeldWork(repository, this.tip, held, job);
  }

  submit(submission: Submission): Promise<MergeResult> {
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
  async release(commit: string, context: CommandContext, signal: AbortSignal): Promise<ErrorInfo | undefined> {
    const { repository } = this.project;
    if (await repository.contains(this.tip, commit)) return undefined;
    const merge = await repository.merge(this.tip, commit);
    if ('conflicts' in merge)
      return failure('MergeConflict', `It conflicts with other tasks in ${someOf(merge.conflicts)}.`);
    const merged = await this.commitMerge(
      merge.tree,
      [this.tip, commit],
      `Merge commit '${commit.slice(0, 7)}'`,
      signal,
    );
    if ('error' in merged) return merged.error;
    const error = await this.verify(merged.commit, context, signal);
    if (!error) await this.advance(merged.commit, { fresh: this.deps.freshness === 'fresh' || undefined });
    return error;
  }

  /** For commits that a fleet has made. Resolves with what the `commit-msg` hook said, if no wording of one would pass. */
  async adoptForeignCommits(signal: AbortSignal): Promise<ErrorInfo | undefined> {
    const { base, messageHook } = this.deps;
    const { tip, facts } = this;
    const adopted = await adoptCommits(this.project, messageHook, `${base}..${tip}`, signal);
    if ('error' in adopted) return adopted.error;
    const { renamed } = adopted;
    const proof = { fresh: facts?.freshTip === tip || undefined, unproven: facts?.unproven };
    await this.advance(renamed.get(tip) ?? tip, { rebasedOnto: base, renamed, ...proof });
    return undefined;
  }

  /** A merge that is no task's. If the `commit-msg` hook refuses its subject, it may take that of a commit which it merges. */
  async commitMerge(
    tree: string,
    parents: string[],
    subject: string,
    signal: AbortSignal,
  ): Promise<{ commit: string } | { error: ErrorInfo }> {
    const { repository } = this.project;
    const merged = await commitsIn(repository, ['--no-walk', ...parents]);
    const examples = merged.map(({ message }) => message.replace(/^Myco-.*\n?/gm, ''));
    const [own, ...conventional] = wordingsOf(`${subject}\n`, []);
    const judged = await this.deps.messageHook.firstAccepted([own, ...conventional, ...examples], signal);
    return 'error' in judged ? judged : { commit: await repository.commit(tree, parents, judged.message) };
  }

  /** Holds a commit to `setup` and the plan's gate in a fresh checkout, and resolves with the failure if there is one. */
  async verify(commit: string, context: CommandContext, signal: AbortSignal): Promise<ErrorInfo | undefined> {
    const { repository, rules } = this.project;
    const candidate = { commit, tree: await repository.treeOf(commit) };
    this.deps.mergeGate.forgetFailures();
    return this.deps.mergeGate.verify(candidate, gatesOfPlan(rules, context), 'fresh', signal);
  }

  /** Whether a commit of the branch fails its `setup`, or the plan's gate, in a fresh checkout. */
  failsAfresh(
    commit: string,
    check: 'setup' | 'gate',
    context: CommandContext & { host: Host },
    signal: AbortSignal,
  ): Promise<boolean> {
    const { mergeGate, base, endsWithFreshCheck } = this.deps;
    const run = async (): Promise<ErrorInfo | undefined> => {
      if (check === 'gate') return commit === base ? undefined : this.verify(commit, context, signal);
      // A setup that passed before may fail now, as in an outage of a registry.
      mergeGate.forgetAll();
      return mergeGate.inCheckout(context.host, commit, 'fresh', (worktree) => worktree.setup.run(context, signal));
    };
    return this.#turns.run(async () => endsWithFreshCheck && (await run()) !== undefined, signal);
  }

  /** The record is what counts: a crash before it leaves no trace, and after it `restore` makes the branch follow. */
  async advance(commit: string, move: Move = {}): Promise<void> {
    await this.#record(commit, move);
    await this.project.repository.setBranch(this.branch, commit);
  }

  /** Of the commits that were made again, only those that mark a task go on record. */
  #record(commit: string, { renamed = new Map<string, string>(), ...move }: Move): Promise<unknown> {
    const { rollout, owner: plan } = this.project;
    const marks = [...renamed].filter(([id]) => rollout.state.taskCommits.has(id));
    const renamedMarks = marks.length > 0 ? Object.fromEntries(marks) : undefined;
    return rollout.append({ type: 'plan.advanced', plan, commit, ...move, renamed: renamedMarks });
  }

  /** Puts the branch where the rollout says it is. Commits that someone else has put on it are kept aside. */
  restore(): Promise<void> {
    return this.#turns.run(async () => {
      const { repository, rollout } = this.project;
      const found = await repository.commitOf(this.branch);
      if (found && !this.facts?.formerTips.includes(found) && !(await repository.contains(this.tip, found))) {
        const aside = `${this.branch}-${found.slice(0, 7)}`;
        await repository.setBranch(aside, found);
        rollout.warn(`${this.branch} has commits that this session has no record of. They are kept on ${aside}.`);
      }
      if (found !== this.tip) await repository.setBranch(this.branch, this.tip);
    });
  }

  async #drain(): Promise<void> {
    while (this.#waiting.length > 0) {
      const batch = this.#waiting.splice(0, this.deps.largestBatch);
      this.deps.mergeGate.forgetFailures();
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

    let error = await this.#gate(chain, this.#freshness);
    if (error && chain.length === 1 && (await this.#mayBeStale(first))) {
      error = await this.#gate(chain, 'fresh');
      this.#hasSeenStaleFailure = !error && !first.waiter.signal.aborted;
    }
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

  /** A worker could do nothing about old build output in the queue's checkout, so it is not blamed until that is ruled out. */
  async #mayBeStale({ waiter }: Link): Promise<boolean> {
    return this.#freshness === 'warm' && (await this.deps.mergeGate.ignoredPaths(waiter.job.host)).length > 0;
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
        const { tree } = merge;
        const work = { head, onto, tree, message, signal };
        const made = await commitTask(this.project, this.deps.messageHook, work).catch((error: unknown) => {
          if (!signal.aborted || isBug(error)) throw error;
        });
        if (!made) waiter.reject(signal.reason);
        else if ('error' in made) waiter.resolve({ tip: this.tip, error: made.error });
        else chain.push({ waiter, tree, ...made });
      }
      // What it conflicts with may yet fail, so it is tried again when that is known.
      else if (chain.length > 0) this.#waiting.unshift(waiter);
      else waiter.resolve({ tip: onto, conflicts: merge.conflicts });
    }
    return chain;
  }

  /** Runs the gates of all on the result of all. It gives up, with no verdict, as soon as one of them is cancelled. */
  async #gate(chain: Link[], freshness: Freshness): Promise<ErrorInfo | undefined> {
    const { rules, repository } = this.project;
    const last = chain.at(-1);
    if (!last) return undefined;
    const { mergeGate } = this.deps;
    const gateSet = gatesOfBatch(
      rules,
      chain.map(({ waiter }) => waiter.job),
    );
    const { job, head, isHermetic } = last.waiter;
    const wasGatedAlone =
      freshness === 'warm' &&
      chain.length === 1 &&
      gatesOf(rules, job).length > 0 &&
      last.tree === (await repository.treeOf(head));
    if (wasGatedAlone && (await isHermetic(await mergeGate.ignoredPaths(job.host))))
      mergeGate.trust(last, gateSet.gates, 'warm');
    return withController(undefined, async (stop) => {
      const unhooks = chain.map(({ waiter }) => onAbort(waiter.signal, () => stop.abort()));
      try {
        return await mergeGate.verify(last, gateSet, freshness, stop.signal);
      } catch (error) {
        if (stop.signal.aborted && !isBug(error)) return undefined;
        throw error;
      } finally {
        for (const unhook of unhooks) unhook();
      }
    });
  }

  async #accept(chain: Link[]): Promise<void> {
    const { repository } = this.project;
    const recorded = chain.map(({ commit, waiter, renamed }, index) => {
      const isLast = index === chain.length - 1;
      const proof = isLast ? { fresh: this.deps.freshness === 'fresh' || undefined } : { unproven: true };
      return this.#record(commit, { task: waiter.job.address, renamed, ...proof });
    });
    await Promise.all(recorded);
    await repository.setBranch(this.branch, this.tip);
    for (const { commit, waiter } of chain) waiter.resolve({ commit });
  }
}

export async function withHeldWork(repository: Repository, tip: string, held: string[], job: TaskRef): Promise<string> {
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

import { onAbort, sharedController } from '../../core/abort.ts';
import { failure, isBug, type ErrorInfo } from '../../core/errors.ts';
import { someOf } from '../../core/text.ts';
import { Semaphore } from '../../core/semaphore.ts';
import type { Host } from '../../hosts/host.ts';
import { NO_GATE } from '../../plan/plan.ts';
import { baseMergedBy, type PlanFacts } from '../../rollout/plan-facts.ts';
import type { EntryOf } from '../../rollout/records.ts';
import type { CommandContext } from '../plan-commands.ts';
import { adoptCommits, commitTask } from './task-commit.ts';
import { messageVariants, type MessageHook } from '../../git/message-hook.ts';
import { gatesOfBatch, gatesOfPlan, type Candidate, type Freshness, type MergeGate } from './merge-gate.ts';
import { commitsIn, type RewrittenIds } from '../../git/rewrite.ts';
import { gatesOf, type TaskRef } from '../workspace.ts';
import type { PlanRepo } from '../plan-repo.ts';

/** Work that has passed its gates, if it has any, in its own worktree. */
export interface Submission {
  task: TaskRef;
  head: string;
  message: string;
  /** Whether those gates passed without relying on any ignored file, other than the `harmless` ones. */
  isHermetic: (harmless?: () => Promise<string[]>) => Promise<boolean>;
  /** Task commits in this work that the session has no record of, because another session made them. */
  taskCommits?: string[];
  signal: AbortSignal;
}

/** Why work did not merge. `tip` is the commit of the integration branch that it was merged with. */
export type MergeFailure = { tip: string; conflicts: string[] } | { tip: string; error: ErrorInfo };

/** `commit` is the task's commit. If it `isHeld`, it fails the gate, and so is not on the integration branch. */
export type MergeResult = { commit: string; isHeld?: boolean } | MergeFailure;

/** What a task needs of the merge queue. */
export interface Queue extends Pick<MergeQueue, 'tip' | 'submit'> {
  /** Finishes a merge that is in the rollout, but that a crash cut short. */
  restore(signal: AbortSignal): Promise<void>;
  /** Absent for a spawned child, which cannot be postponed. */
  failsFresh?: MergeQueue['failsFresh'];
}

interface Pending extends Submission {
  resolve: (result: MergeResult) => void;
  reject: (reason: unknown) => void;
}

/** One task's work, merged on top of those before it in its batch. */
interface Merged extends Candidate {
  pending: Pending;
  renamed: RewrittenIds;
  /** Whether the merge has added nothing to the files that the task submitted. */
  isAsSubmitted: boolean;
}

/** The fields of a `plan.advanced` record, other than the new tip. */
type Move = Omit<EntryOf<'plan.advanced'>, 'type' | 'plan' | 'commit' | 'renamed'> & { renamed?: RewrittenIds };

export interface QueueDeps {
  project: PlanRepo;
  mergeGate: MergeGate;
  messageHook: MessageHook;
  branch: string;
  base: string;
  largestBatch: number;
  /** The kind of checkout in which batches are gated: `fresh` if no fresh check will come before the work lands. */
  freshness: Freshness;
  /** Whether a fresh check will come, which can open tasks again. */
  endsWithFreshCheck: boolean;
}

/**
 * Owns the integration branch, and keeps it green. Waiting work is merged and gated in batches, and a batch that fails is halved
 * until the task that broke it is alone. If that task has `verify: none`, its work is held aside and not rejected.
 */
export class MergeQueue {
  readonly #mutex = new Semaphore();
  readonly #waiting: Pending[] = [];
  readonly branch: string;
  private readonly project: PlanRepo;
  /** Set once a gate has failed only because of old build output. */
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

  /** The kind of checkout that gates run in. Always `fresh` once a reused checkout has given a wrong result. */
  get #freshness(): Freshness {
    return this.#hasSeenStaleFailure || this.facts?.hasTakenBack ? 'fresh' : this.deps.freshness;
  }

  submit(submission: Submission): Promise<MergeResult> {
    return new Promise((resolve, reject) => {
      const pending = { ...submission, resolve, reject };
      this.#waiting.push(pending);
      onAbort(submission.signal, () => {
        const index = this.#waiting.indexOf(pending);
        if (index >= 0) this.#waiting.splice(index, 1)[0]?.reject(submission.signal.reason);
      });
      void this.#mutex.run(() => this.#drain());
    });
  }

  /** Merges a commit that was held, unless a task has brought it in since. Resolves with the failure if it is still red. */
  async mergeHeldWork(commit: string, context: CommandContext, signal: AbortSignal): Promise<ErrorInfo | undefined> {
    const { repository } = this.project;
    if (await repository.contains(this.tip, commit)) return undefined;
    const merge = await repository.merge(this.tip, commit);
    if ('conflicts' in merge)
      return failure('MergeConflict', `It conflicts with other tasks in ${someOf(merge.conflicts)}.`);
    const subject = `Merge commit '${commit.slice(0, 7)}'`;
    const merged = await this.commitMerge(merge.tree, [this.tip, commit], subject, signal);
    if ('error' in merged) return merged.error;
    const error = await this.verify(merged.commit, context, signal);
    if (!error) await this.advance(merged.commit, { fresh: this.deps.freshness === 'fresh' || undefined });
    return error;
  }

  /** Rewrites commits made on other machines, to pass the user's `commit-msg` hook and be signed. Resolves with the hook's refusal, if any. */
  async adoptForeignCommits(signal: AbortSignal): Promise<ErrorInfo | undefined> {
    const { base, messageHook } = this.deps;
    const { tip, facts } = this;
    const adopted = await adoptCommits(this.project, messageHook, `${base}..${tip}`, signal);
    if ('error' in adopted) return adopted.error;
    const { renamed } = adopted;
    const verified = { fresh: facts?.freshTip === tip || undefined, unproven: facts?.unproven };
    await this.advance(renamed.get(tip) ?? tip, { rebasedOnto: base, renamed, ...verified });
    return undefined;
  }

  /** Makes a merge commit that belongs to no task. If the `commit-msg` hook refuses `subject`, a parent's message is tried. */
  async commitMerge(
    tree: string,
    parents: string[],
    subject: string,
    signal: AbortSignal,
  ): Promise<{ commit: string } | { error: ErrorInfo }> {
    const { repository } = this.project;
    const merged = await commitsIn(repository, ['--no-walk', ...parents]);
    const examples = merged.map(({ message }) => message.replace(/^Myco-.*\n?/gm, ''));
    const [own, ...conventional] = messageVariants(`${subject}\n`, []);
    const judged = await this.deps.messageHook.firstAccepted([own, ...conventional, ...examples], signal);
    return 'error' in judged ? judged : { commit: await repository.commit(tree, parents, judged.message) };
  }

  /** Runs `setup` and the plan's gate on a commit in a fresh checkout, and resolves with the failure if there is one. */
  async verify(commit: string, context: CommandContext, signal: AbortSignal): Promise<ErrorInfo | undefined> {
    const { repository, rules } = this.project;
    const candidate = { commit, tree: await repository.treeOf(commit) };
    this.deps.mergeGate.forgetFailures();
    return this.deps.mergeGate.verify(candidate, gatesOfPlan(rules, context), 'fresh', signal);
  }

  /** Whether a commit of the branch fails `setup`, or the plan's gate, in a fresh checkout. Always false if no fresh check will follow. */
  failsFresh(
    commit: string,
    check: 'setup' | 'gate',
    context: CommandContext & { host: Host },
    signal: AbortSignal,
  ): Promise<boolean> {
    const { mergeGate, base, endsWithFreshCheck } = this.deps;
    const run = async (): Promise<ErrorInfo | undefined> => {
      if (check === 'gate') return commit === base ? undefined : this.verify(commit, context, signal);
      // Drop the cached checkouts so that `setup` really runs: a `setup` that passed before may fail now, as in an outage of a registry.
      mergeGate.forgetAll();
      return mergeGate.inCheckout(context.host, commit, 'fresh', (worktree) => worktree.setup.run(context, signal));
    };
    return this.#mutex.run(async () => endsWithFreshCheck && (await run()) !== undefined, signal);
  }

  /** Moves the branch. The record is written first, so that after a crash in between, `restore` can finish the move. */
  async advance(commit: string, move: Move = {}): Promise<void> {
    await this.#record(commit, move);
    await this.project.repository.setBranch(this.branch, commit);
  }

  /** Writes `plan.advanced`. Of the rewritten commits, it lists only task commits: the session's own, and those in `foreign`. */
  #record(commit: string, { renamed, ...move }: Move, foreign: string[] = []): Promise<unknown> {
    const { rollout, owner: plan } = this.project;
    const ofTasks = [...(renamed ?? [])].filter(([id]) => rollout.state.taskCommits.has(id) || foreign.includes(id));
    const newIds = ofTasks.length > 0 ? Object.fromEntries(ofTasks) : undefined;
    return rollout.append({ type: 'plan.advanced', plan, commit, ...move, renamed: newIds });
  }

  /** Puts the branch where the rollout says it is. Commits that someone else has put on it are kept aside. */
  restore(): Promise<void> {
    return this.#mutex.run(async () => {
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
      await this.#mergeBatch(batch).catch((error: unknown) => {
        for (const pending of batch.filter((each) => !this.#waiting.includes(each))) pending.reject(error);
      });
    }
  }

  async #mergeBatch(batch: Pending[]): Promise<void> {
    const stack = await this.#stackBatch(batch);
    const batched = stack.map(({ pending }) => pending);
    const [first] = stack;
    if (!first) return;

    let error = await this.#runGates(stack, this.#freshness);
    if (error && stack.length === 1 && (await this.#mayBeStale(first))) {
      error = await this.#runGates(stack, 'fresh');
      this.#hasSeenStaleFailure = !error && !first.pending.signal.aborted;
    }
    if (batched.some(({ signal }) => signal.aborted)) return this.#mergeBatch(batched);
    if (!error) return this.#accept(stack);
    if (batched.length > 1) {
      await this.#mergeBatch(batched.splice(0, Math.ceil(batched.length / 2)));
      return this.#mergeBatch(batched);
    }
    const { pending, commit } = first;
    pending.resolve(pending.task.verify === NO_GATE ? { commit, isHeld: true } : { tip: this.tip, error });
  }

  /** Whether the queue's checkout has ignored files that could have failed the gate. No worker is blamed until that is ruled out. */
  async #mayBeStale({ pending }: Merged): Promise<boolean> {
    return this.#freshness === 'warm' && (await this.deps.mergeGate.ignoredPaths(pending.task.host)).length > 0;
  }

  /** Merges each task's work on top of the one before, without moving the branch. Work that is cancelled, or conflicts, drops out. */
  async #stackBatch(batch: Pending[]): Promise<Merged[]> {
    const { repository } = this.project;
    const stack: Merged[] = [];
    for (const pending of batch) {
      const { head, message, taskCommits = [], signal } = pending;
      const onto = stack.at(-1)?.commit ?? this.tip;
      const commits = await commitsIn(repository, [head, `^${onto}`]);
      const ownTree = commits.at(-1)?.tree;
      const fastForward = ownTree && commits.some(({ parents }) => parents.includes(onto)) && { tree: ownTree };
      const merge = signal.aborted ? undefined : fastForward || (await repository.merge(onto, head));
      if (!merge) pending.reject(signal.reason);
      else if ('tree' in merge) {
        const { tree } = merge;
        const merges = baseMergedBy(this.facts, pending.task.id);
        const work = { head, onto, tree, commits, message, taskCommits, merges, signal };
        const made = await commitTask(this.project, this.deps.messageHook, work).catch((error: unknown) => {
          if (!signal.aborted || isBug(error)) throw error;
        });
        if (!made) pending.reject(signal.reason);
        else if ('error' in made) pending.resolve({ tip: this.tip, error: made.error });
        else stack.push({ pending, tree, isAsSubmitted: head === onto || tree === ownTree, ...made });
      }
      // The conflict may be with work earlier in this batch, which may yet fail. So this task is tried again in the next batch.
      else if (stack.length > 0) this.#waiting.unshift(pending);
      else pending.resolve({ tip: onto, conflicts: merge.conflicts });
    }
    return stack;
  }

  /** Runs every task's gates on the top of the stack. Resolves with no error as soon as one of the tasks is cancelled. */
  async #runGates(stack: Merged[], freshness: Freshness): Promise<ErrorInfo | undefined> {
    const { rules } = this.project;
    const last = stack.at(-1);
    if (!last) return undefined;
    const { mergeGate } = this.deps;
    const tasks = stack.map(({ pending }) => pending.task);
    const gateSet = gatesOfBatch(rules, tasks);
    const { task, isHermetic } = last.pending;
    const wasGatedAlone =
      freshness === 'warm' && stack.length === 1 && gatesOf(rules, task).length > 0 && last.isAsSubmitted;
    if (wasGatedAlone && (await isHermetic(() => mergeGate.ignoredPaths(task.host))))
      mergeGate.trust(last, gateSet.gates, 'warm');
    const stop = sharedController();
    const unhooks = stack.map(({ pending }) => onAbort(pending.signal, () => stop.abort()));
    try {
      return await mergeGate.verify(last, gateSet, freshness, stop.signal);
    } catch (error) {
      if (stop.signal.aborted && !isBug(error)) return undefined;
      throw error;
    } finally {
      for (const unhook of unhooks) unhook();
    }
  }

  async #accept(stack: Merged[]): Promise<void> {
    const recorded = stack.map(({ commit, pending, renamed }, index) => {
      const isLast = index === stack.length - 1;
      const verified = isLast ? { fresh: this.deps.freshness === 'fresh' || undefined } : { unproven: true };
      return this.#record(commit, { task: pending.task.address, renamed, ...verified }, pending.taskCommits);
    });
    await Promise.all(recorded);
    await this.project.repository.setBranch(this.branch, this.tip);
    for (const { commit, pending } of stack) pending.resolve({ commit });
  }
}

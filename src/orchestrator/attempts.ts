import { LONGEST_TIMER_SECONDS } from '../config/schema.ts';
import { childOf, MYCO } from '../core/address.ts';
import { MycoError, type ErrorInfo } from '../core/errors.ts';
import type { Content } from '../core/messages.ts';
import { unlessLocal } from '../hosts/host.ts';
import type { Mailboxes } from '../mailbox/mailboxes.ts';
import type { TaskFacts } from '../rollout/plan-facts.ts';
import type { ResolvedPlan } from '../rollout/plan-records.ts';
import type { EntryOf } from '../rollout/records.ts';
import type { Rollout } from '../rollout/rollout.ts';
import type { TreeRestorer } from '../supervisor/restore.ts';
import type { LiveAgent } from '../supervisor/registry.ts';
import type { Supervisor } from '../supervisor/supervisor.ts';
import type { PlanCommands } from '../workspace/plan-commands.ts';
import type { Git } from '../git/git.ts';
import type { TaskCheckout, SubmitResult } from '../workspace/workspace.ts';
import {
  ASK_AGAIN,
  taskPrompt,
  folderRebuilt,
  sentBack,
  subplanDone,
  type PlanContext,
  type UpstreamContext,
} from './brief.ts';
import { Deadline } from './deadline.ts';
import type { ConflictWatcher } from './conflict-watcher.ts';
import { strayedFrom } from './strays.ts';
import type { AssignedTask } from './task-runner.ts';

const LONGEST_QUOTE = 500;

export interface AttemptDeps {
  rollout: Rollout;
  mailboxes: Mailboxes;
  supervisor: Supervisor;
  restorer: TreeRestorer;
  commands: PlanCommands;
  conflictWatcher: ConflictWatcher;
  /** The user's own. */
  checkout: Git;
  background: PlanContext;
  maxAttempts: number;
  /** Runs the plan that a task names, in that task's folder. Resolves with a summary, or throws why it failed. */
  runSubplan: (subplan: ResolvedPlan, agent: LiveAgent, signal: AbortSignal) => Promise<string>;
}

export interface AttemptInput {
  task: AssignedTask;
  agent: LiveAgent;
  upstream: UpstreamContext;
  bench: TaskCheckout;
}

/** Thrown when a task fails on what it was built on, and so is to wait, at no cost, until that has been put right. */
export class Postponed extends Error {}

interface Accepted {
  summary: string;
  commit?: string;
  empty?: boolean;
}

/**
 * One task on its bench: work, submit, and work again on what comes back. Throws the reason when it is given up.
 * How far it has got is read from the rollout, so the same code starts a task and picks one up.
 */
export class Attempts {
  readonly #signal: AbortSignal;
  readonly #facts: TaskFacts;
  #deadline: Deadline | undefined;

  constructor(
    private readonly deps: AttemptDeps,
    private readonly assignment: AttemptInput,
    private readonly stop: AbortController,
  ) {
    this.#signal = stop.signal;
    this.#facts = deps.rollout.state.task(assignment.agent.address);
  }

  async run(): Promise<Accepted> {
    const { task, bench } = this.assignment;
    if (task.timeoutSeconds !== undefined) void this.#keepTime(task.timeoutSeconds);
    try {
      if (bench.isFresh && !this.#facts.mergedAs) await this.#setUp();
      return await this.#submitUntilAccepted(this.#facts.submission?.summary ?? (await this.#firstWork()));
    } finally {
      this.stop.abort();
    }
  }

  async #setUp(): Promise<void> {
    const { phase = 'setup', submission, saved, takenBackFrom } = this.#facts;
    if (phase === 'setup') this.#enter('setup');
    else if (!submission?.commit && !takenBackFrom) await this.#ownUpToLoss();
    const error = await this.assignment.bench.setUp(this.#signal);
    if (!error || this.#startsRed()) return;
    if (phase === 'setup' && !saved && !takenBackFrom) await this.#postponeIfInherited(error);
    throw MycoError.fromJSON(error);
  }

  /** On a red base, or on work that was held red, it may be this very task that makes setup possible. */
  #startsRed(): boolean {
    const { task, agent, upstream } = this.assignment;
    const isHeld = (id: string): boolean | undefined =>
      this.deps.rollout.state.tasks.get(childOf(agent.parent?.address ?? '', id))?.wasHeld;
    return upstream.redBase !== undefined || task.after.some(isHeld);
  }

  async #postponeIfInherited(error: ErrorInfo): Promise<void> {
    if (this.#facts.wasPostponed || !(await this.assignment.bench.inheritsFailure?.(error, this.#signal))) return;
    this.deps.rollout.warn(
      `${this.#facts.id} is postponed, at no cost, since what it is built on fails without it too. ${error.message}`,
    );
    throw new Postponed();
  }

  /** Its folder has had to be made again, without the work that was only there. */
  async #ownUpToLoss(): Promise<void> {
    const { task, agent, bench } = this.assignment;
    if (task.run) throw interrupted(task.run);
    this.#enter('work');
    if (!this.#facts.hasPrompt) return;
    await this.deps.supervisor.deliver({
      to: agent.address,
      from: MYCO,
      kind: 'message',
      content: folderRebuilt(bench),
    });
  }

  #firstWork(): Promise<string> {
    const { run, subplan } = this.assignment.task;
    if (run) return this.#runCommand(run);
    return subplan && !this.#facts.hasPrompt && !this.#facts.rejection ? this.#runSubplan(subplan) : this.#work();
  }

  async #submitUntilAccepted(firstSummary: string): Promise<Accepted> {
    const { rollout, maxAttempts } = this.deps;
    const { agent } = this.assignment;
    for (let summary = firstSummary; ; summary = await this.#work()) {
      const verdict = await this.#submit(summary);
      if (verdict.accepted) return { summary, commit: verdict.commit, empty: verdict.empty };
      if (!verdict.rejection) continue;
      const { isFreeRetry, ...rejection } = verdict.rejection;
      await this.#postponeIfInherited(rejection.error);
      const attempt = this.#facts.attempts + (isFreeRetry ? 0 : 1);
      // A command may have effects beyond its folder, so it is never run again.
      if (attempt > maxAttempts || !agent.model) throw MycoError.fromJSON(rejection.error);
      rollout.appendNoWait({ type: 'task.returned', task: agent.address, attempt, ...rejection });
    }
  }

  async #runCommand(command: string): Promise<string> {
    const { task, agent, bench } = this.assignment;
    const { phase, command: ran } = this.#facts;
    if (ran?.passed === false) throw new MycoError('CommandFailed', `The command \`${command}\` failed.`, ran);
    if (phase === 'work' && !ran) throw interrupted(command);
    if (!ran) {
      this.#enter('work');
      this.#show('act');
      await this.deps.rollout.synced();
      const context = { env: bench.env, stage: 'task', task: agent.address } as const;
      // A task's own timeout is kept by its deadline, and replaces the usual limit on a command.
      const limit = task.timeoutSeconds === undefined ? undefined : LONGEST_TIMER_SECONDS;
      const error = await this.deps.commands.run('run', command, context, bench.sandboxed, this.#signal, limit);
      if (error) throw MycoError.fromJSON(error);
    }
    return `Ran \`${command}\`.`;
  }

  async #runSubplan(subplan: ResolvedPlan): Promise<string> {
    const { rollout, supervisor, mailboxes, runSubplan } = this.deps;
    const { agent } = this.assignment;
    this.#enter('work');
    this.#show('waiting');
    // What the user has said to it so far goes into the briefs of its tasks.
    if (!rollout.state.plans.has(agent.address)) await mailboxes.take(agent.address);
    supervisor.slots.release(agent.address);
    return runSubplan(subplan, agent, this.#signal);
  }

  /** Resolves with the worker's summary, once it has either reported or changed something. */
  async #work(): Promise<string> {
    const { background, maxAttempts } = this.deps;
    const { task, agent, bench, upstream } = this.assignment;
    const { hasPrompt: isBriefed, rejection } = this.#facts;
    this.#enter('work');
    const briefing = isBriefed
      ? []
      : [...taskPrompt(background, task, agent.address, bench, upstream), ...subplanDone(task)];
    const news = rejection ? sentBack(rejection, rejection.attempt, maxAttempts) : [];

    for (let content = [...briefing, ...news]; ; content = ASK_AGAIN) {
      const { reported, summary } = await this.#assign(content);
      // A spawned child may have been asked only for an answer. Its parent can judge that.
      if (reported || !background.plan || (await this.#hasWorked())) return summary;
      if (!this.#facts.wasAskedAgain) continue;
      const quote = summary.slice(0, LONGEST_QUOTE);
      throw new MycoError('NothingChanged', `The worker changed nothing and did not report. It said: ${quote}`);
    }
  }

  async #assign(content: Content): Promise<{ summary: string; reported: boolean }> {
    const { supervisor, restorer, conflictWatcher } = this.deps;
    const { agent, bench } = this.assignment;
    const { folder, branch, env } = bench;
    if (content.length > 0) await supervisor.deliver({ to: agent.address, from: MYCO, kind: 'assignment', content });
    agent.place = {
      host: unlessLocal(bench.sandboxed.host.name),
      folder,
      env,
      writeRoot: branch ? folder : undefined,
    };
    restorer.restartBelow(agent);
    const unwatch = bench.wip && conflictWatcher.watch(agent.address, bench.wip);
    const outcome = await supervisor.run(agent, this.#signal).finally(() => {
      agent.place = undefined;
      unwatch?.();
    });
    if (outcome.status === 'done') return outcome;
    throw MycoError.fromJSON(outcome.error);
  }

  /** In a shared folder, a change may be another task's. */
  async #hasWorked(): Promise<boolean> {
    const { task, agent, bench } = this.assignment;
    return (
      (task.subplan !== undefined || this.deps.rollout.state.agent(agent.address).toolCalls > 0) && bench.hasChanges()
    );
  }

  async #submit(summary: string): Promise<SubmitResult> {
    const { supervisor, mailboxes, restorer, checkout, rollout } = this.deps;
    const { agent, bench } = this.assignment;
    restorer.restartBelow(agent);
    // Nothing can take back a merge that is on record, not even a cancel.
    if (!this.#facts.mergedAs) {
      this.#show('idle');
      await supervisor.awaitTurn(agent, this.#signal);
      this.#enter('gate', summary);
      const rejection = await strayedFrom(bench, agent.address, checkout, rollout);
      if (rejection) return { accepted: false, rejection };
    }
    // A correction that came during the gate is still in time.
    const mayMerge = async (): Promise<boolean> => {
      await supervisor.awaitTurn(agent, this.#signal);
      if (mailboxes.hasUnread(agent.address, 'message')) return false;
      this.#enter('merge');
      return true;
    };
    return bench.submit(summary, mayMerge, this.#signal);
  }

  async #keepTime(seconds: number): Promise<void> {
    const { rollout, supervisor } = this.deps;
    const facts = rollout.state.agent(this.assignment.agent.address);
    const expire = (): void => this.stop.abort(new MycoError('TaskTimedOut', `The task timed out after ${seconds} s.`));
    this.#deadline = new Deadline(seconds, expire);
    this.assignment.agent.holdClock = (reason, held) => this.#deadline?.hold(reason, held);
    while (!this.#signal.aborted) {
      const { paused } = facts;
      this.#deadline.hold('paused', paused);
      await supervisor.registry.until(() => facts.paused !== paused, this.#signal);
    }
    this.#deadline.hold('over', true);
  }

  #enter(phase: EntryOf<'task.phase'>['phase'], summary?: string): void {
    this.#signal.throwIfAborted();
    this.#deadline?.hold('merging', phase === 'merge');
    this.deps.rollout.appendNoWait({
      type: 'task.phase',
      task: this.assignment.agent.address,
      phase,
      attempt: Math.max(1, this.#facts.attempts),
      summary,
    });
  }

  /** The state of the task's agent while its machine is not running. */
  #show(state: 'act' | 'waiting' | 'idle'): void {
    this.deps.rollout.appendNoWait({ type: 'agent.state', agent: this.assignment.agent.address, state });
  }
}

function interrupted(command: string): MycoError {
  return new MycoError('Interrupted', `The command \`${command}\` was interrupted, and is not run again unasked.`);
}

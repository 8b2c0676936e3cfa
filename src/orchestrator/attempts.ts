import { LONGEST_TIMER_SECONDS } from '../config/schema.ts';
import { childOf, MYCO } from '../core/address.ts';
import { MycoError, type ErrorInfo } from '../core/errors.ts';
import type { Content } from '../core/messages.ts';
import { unlessLocal } from '../hosts/machine.ts';
import type { Mailboxes } from '../mailbox/mailboxes.ts';
import type { TaskFacts } from '../rollout/plan-facts.ts';
import type { Commission } from '../rollout/plan-records.ts';
import type { EntryOf } from '../rollout/records.ts';
import type { Rollout } from '../rollout/rollout.ts';
import type { Revival } from '../supervisor/revival.ts';
import type { Member } from '../supervisor/roster.ts';
import type { Supervisor } from '../supervisor/supervisor.ts';
import type { Checks } from '../workspace/checks.ts';
import type { Git } from '../workspace/git.ts';
import type { Bench, Verdict } from '../workspace/workspace.ts';
import { ASK_AGAIN, brief, folderRebuilt, sentBack, subplanDone, type Background, type Situation } from './brief.ts';
import { Deadline } from './deadline.ts';
import type { Lookout } from './lookout.ts';
import { strayedFrom } from './strays.ts';
import type { StaffedTask } from './task-runner.ts';

const LONGEST_QUOTE = 500;

export interface AttemptParts {
  rollout: Rollout;
  mailboxes: Mailboxes;
  supervisor: Supervisor;
  revival: Revival;
  checks: Checks;
  lookout: Lookout;
  /** The user's own. */
  checkout: Git;
  background: Background;
  maxAttempts: number;
  /** Runs the plan that a task names, in that task's folder. Resolves with a summary, or throws why it failed. */
  runSubplan: (subplan: Commission, member: Member, signal: AbortSignal) => Promise<string>;
}

export interface Assignment {
  task: StaffedTask;
  member: Member;
  situation: Situation;
  bench: Bench;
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
    private readonly parts: AttemptParts,
    private readonly assignment: Assignment,
    private readonly stop: AbortController,
  ) {
    this.#signal = stop.signal;
    this.#facts = parts.rollout.state.task(assignment.member.address);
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
    const { task, member, situation } = this.assignment;
    const isHeld = (id: string): boolean | undefined =>
      this.parts.rollout.state.tasks.get(childOf(member.parent?.address ?? '', id))?.wasHeld;
    return situation.redBase !== undefined || task.after.some(isHeld);
  }

  async #postponeIfInherited(error: ErrorInfo): Promise<void> {
    if (this.#facts.wasPostponed || !(await this.assignment.bench.inheritsFailure?.(error, this.#signal))) return;
    this.parts.rollout.warn(
      `${this.#facts.id} is postponed, at no cost, since what it is built on fails without it too. ${error.message}`,
    );
    throw new Postponed();
  }

  /** Its folder has had to be made again, without the work that was only there. */
  async #ownUpToLoss(): Promise<void> {
    const { task, member, bench } = this.assignment;
    if (task.run) throw interrupted(task.run);
    this.#enter('work');
    if (!this.#facts.isBriefed) return;
    await this.parts.supervisor.deliver({
      to: member.address,
      from: MYCO,
      kind: 'message',
      content: folderRebuilt(bench),
    });
  }

  #firstWork(): Promise<string> {
    const { run, subplan } = this.assignment.task;
    if (run) return this.#runCommand(run);
    return subplan && !this.#facts.isBriefed && !this.#facts.setback ? this.#runSubplan(subplan) : this.#work();
  }

  async #submitUntilAccepted(firstSummary: string): Promise<Accepted> {
    const { rollout, maxAttempts } = this.parts;
    const { member } = this.assignment;
    for (let summary = firstSummary; ; summary = await this.#work()) {
      const verdict = await this.#submit(summary);
      if (verdict.accepted) return { summary, commit: verdict.commit, empty: verdict.empty };
      if (!verdict.setback) continue;
      const { blameless, ...setback } = verdict.setback;
      await this.#postponeIfInherited(setback.error);
      const attempt = this.#facts.attempts + (blameless ? 0 : 1);
      // A command may have effects beyond its folder, so it is never run again.
      if (attempt > maxAttempts || !member.model) throw MycoError.fromJSON(setback.error);
      rollout.note({ type: 'task.returned', task: member.address, attempt, ...setback });
    }
  }

  async #runCommand(command: string): Promise<string> {
    const { task, member, bench } = this.assignment;
    const { phase, command: ran } = this.#facts;
    if (ran?.passed === false) throw new MycoError('CommandFailed', `The command \`${command}\` failed.`, ran);
    if (phase === 'work' && !ran) throw interrupted(command);
    if (!ran) {
      this.#enter('work');
      this.#show('act');
      await this.parts.rollout.synced();
      const site = { env: bench.env, stage: 'task', task: member.address } as const;
      // A task's own timeout is kept by its deadline, and replaces the usual limit on a command.
      const limit = task.timeoutSeconds === undefined ? undefined : LONGEST_TIMER_SECONDS;
      const error = await this.parts.checks.run('run', command, site, bench.enclosure, this.#signal, limit);
      if (error) throw MycoError.fromJSON(error);
    }
    return `Ran \`${command}\`.`;
  }

  async #runSubplan(subplan: Commission): Promise<string> {
    const { rollout, supervisor, mailboxes, runSubplan } = this.parts;
    const { member } = this.assignment;
    this.#enter('work');
    this.#show('waiting');
    // What the user has said to it so far goes into the briefs of its tasks.
    if (!rollout.state.plans.has(member.address)) await mailboxes.take(member.address);
    supervisor.slots.release(member.address);
    return runSubplan(subplan, member, this.#signal);
  }

  /** Resolves with the worker's summary, once it has either reported or changed something. */
  async #work(): Promise<string> {
    const { background, maxAttempts } = this.parts;
    const { task, member, bench, situation } = this.assignment;
    const { isBriefed, setback } = this.#facts;
    this.#enter('work');
    const briefing = isBriefed
      ? []
      : [...brief(background, task, member.address, bench, situation), ...subplanDone(task)];
    const news = setback ? sentBack(setback, setback.attempt, maxAttempts) : [];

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
    const { supervisor, revival, lookout } = this.parts;
    const { member, bench } = this.assignment;
    const { folder, branch, env } = bench;
    if (content.length > 0) await supervisor.deliver({ to: member.address, from: MYCO, kind: 'assignment', content });
    member.place = {
      host: unlessLocal(bench.enclosure.machine.name),
      folder,
      env,
      writeRoot: branch ? folder : undefined,
    };
    revival.rouseBelow(member);
    const unwatch = bench.sketch && lookout.watch(member.address, bench.sketch);
    const outcome = await supervisor.run(member, this.#signal).finally(() => {
      member.place = undefined;
      unwatch?.();
    });
    if (outcome.status === 'done') return outcome;
    throw MycoError.fromJSON(outcome.error);
  }

  /** In a shared folder, a change may be another task's. */
  async #hasWorked(): Promise<boolean> {
    const { task, member, bench } = this.assignment;
    return (
      (task.subplan !== undefined || this.parts.rollout.state.agent(member.address).toolCalls > 0) && bench.hasChanges()
    );
  }

  async #submit(summary: string): Promise<Verdict> {
    const { supervisor, mailboxes, revival, checkout, rollout } = this.parts;
    const { member, bench } = this.assignment;
    revival.rouseBelow(member);
    // Nothing can take back a merge that is on record, not even a cancel.
    if (!this.#facts.mergedAs) {
      this.#show('idle');
      await supervisor.admit(member, this.#signal);
      this.#enter('gate', summary);
      const setback = await strayedFrom(bench, member.address, checkout, rollout);
      if (setback) return { accepted: false, setback };
    }
    // A correction that came during the gate is still in time.
    const mayMerge = async (): Promise<boolean> => {
      await supervisor.admit(member, this.#signal);
      if (mailboxes.hasUnread(member.address, 'message')) return false;
      this.#enter('merge');
      return true;
    };
    return bench.submit(summary, mayMerge, this.#signal);
  }

  async #keepTime(seconds: number): Promise<void> {
    const { rollout, supervisor } = this.parts;
    const facts = rollout.state.agent(this.assignment.member.address);
    const expire = (): void => this.stop.abort(new MycoError('TaskTimedOut', `The task timed out after ${seconds} s.`));
    this.#deadline = new Deadline(seconds, expire);
    this.assignment.member.holdClock = (reason, held) => this.#deadline?.hold(reason, held);
    while (!this.#signal.aborted) {
      const { paused } = facts;
      this.#deadline.hold('paused', paused);
      await supervisor.roster.until(() => facts.paused !== paused, this.#signal);
    }
    this.#deadline.hold('over', true);
  }

  #enter(phase: EntryOf<'task.phase'>['phase'], summary?: string): void {
    this.#signal.throwIfAborted();
    this.#deadline?.hold('merging', phase === 'merge');
    this.parts.rollout.note({
      type: 'task.phase',
      task: this.assignment.member.address,
      phase,
      attempt: Math.max(1, this.#facts.attempts),
      summary,
    });
  }

  /** The state of the task's agent while its machine is not running. */
  #show(state: 'act' | 'waiting' | 'idle'): void {
    this.parts.rollout.note({ type: 'agent.state', agent: this.assignment.member.address, state });
  }
}

function interrupted(command: string): MycoError {
  return new MycoError('Interrupted', `The command \`${command}\` was interrupted, and is not run again unasked.`);
}

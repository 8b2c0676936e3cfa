import { initialTransition, transition, type StateValueFrom } from 'xstate';
import { onAbort, sharedController } from '../core/abort.ts';
import { MYCO, type Address } from '../core/address.ts';
import { failure, MycoError } from '../core/errors.ts';
import { requireRoom } from '../hosts/disk-room.ts';
import { isHostLoss, retryOnHostLoss } from '../hosts/host-loss.ts';
import { LOCAL, unlessLocal } from '../hosts/host.ts';
import { flagsOf } from '../rollout/evidence-facts.ts';
import type { Fault } from '../limits/outages.ts';
import type { TaskSpec } from '../rollout/plan-records.ts';
import type { EntryOf } from '../rollout/records.ts';
import { hasWorker } from '../supervisor/registry.ts';
import type { Assignment } from '../supervisor/supervisor.ts';
import type { MergeFailure } from '../workspace/merge/merge-queue.ts';
import type { SavedWork, TaskCheckout } from '../workspace/workspace.ts';
import { taskChart, type TaskEvent } from './lifecycle-chart.ts';
import { checkCommittedWork } from './checks/index.ts';
import { startDeadline, type Deadline } from './deadline.ts';
import { agentOutcome, failedEnding, unansweredEnding, withdrawnEnding } from './ending.ts';
import { mayFixSetup, postponeIfInherited } from './inherited-failure.ts';
import {
  lostWorkMessage,
  movedHostMessage,
  newFolderMessage,
  takenBackMessage,
  type UpstreamContext,
} from './prompt.ts';
import { Parking } from './parking.ts';
import { TaskRecorder } from './records.ts';
import { earlierWorkOf, escalationAfter, type Retry } from './retry.ts';
import { takeSlots, type TaskSlots } from './slots.ts';
import { commitWork, rejectionByQueue, submittedWork } from './submission.ts';
import { hasWorktree, siblingOf } from './task.ts';
import type { AcceptedWork, OpenTask, Rejection, Schedule, SubmittedWork, LiveTask, TaskEnding } from './task.ts';
import { doWork, interruptedError } from './do-work.ts';

/** How often a task's checkout is opened again on one host, when that host keeps dying under it. */
const MOST_HOST_RESTARTS = 4;
/** How often a worker may report that it `needs` tasks which it cannot wait for, before doing so uses an attempt. */
const MOST_FREE_REFUSALS = 2;

const AFTER_LOOP = 'That has ended your attempt. Stop repeating those calls, and try another way.';

/** Options for a task whose merge queue is in another process. */
export interface RemoteQueueOptions {
  /** How the queue rejected the commit that the task last submitted. */
  rejected?: { head: string; failure: MergeFailure };
  /** Whether a `run` command that was cut off starts again from clean files. Otherwise the task fails. */
  restartsCommand?: boolean;
}

/** A task that has not ended: it waits for the user's answer, or for its plan to schedule it anew. */
export type Suspension = { status: 'asking'; ending: TaskEnding } | { status: 'requeued' };

export type DriverResult = TaskEnding | Suspension | { status: 'submitted'; work: SubmittedWork };

type State = StateValueFrom<typeof taskChart>;

/** What lasts from when a task's checkout is opened until the task ends or loses its host. */
interface Opened {
  task: OpenTask;
  deadline: Deadline | undefined;
  /** The summary of the work that is being submitted. Undefined until some work has been done. */
  summary: string | undefined;
}

/** Takes one task through `taskChart`, and writes its records. The same code starts a task, resumes it and moves it to another host. */
export class TaskDriver {
  /** Aborts when the task is cancelled. */
  readonly signal: AbortSignal;
  readonly #assignment: Assignment;
  readonly #records: TaskRecorder;
  readonly #parking: Parking;
  #remoteQueue: RemoteQueueOptions | undefined;
  #slots: TaskSlots | undefined;
  #opened: Opened | undefined;
  /** Aborts the steps in the present checkout. */
  #stop = new AbortController();
  #hostRestarts = 0;

  /** Gives the task's agent its assignment, so that the task can be seen, steered and cancelled before it starts. */
  constructor(private readonly task: LiveTask) {
    const { supervisor, restorer, rollout, hostFaults } = task.deps;
    restorer.claim(task.agent);
    this.#assignment = supervisor.beginAssignment(task.agent);
    this.signal = this.#assignment.signal;
    this.#records = new TaskRecorder(rollout, task.agent.address);
    this.#parking = new Parking(hostFaults.outages, task.agent.address);
  }

  get checkout(): TaskCheckout | undefined {
    return this.#opened?.task.checkout;
  }

  /** Runs the task until it ends or is suspended. With `remoteQueue`, the driver stops before the merge, and resolves with the work. */
  run(schedule: Schedule): Promise<TaskEnding | Suspension>;
  run(schedule: Schedule, remoteQueue: RemoteQueueOptions): Promise<DriverResult>;
  async run(schedule: Schedule, remoteQueue?: RemoteQueueOptions): Promise<DriverResult> {
    const steps: Partial<Record<State, (cause: TaskEvent | undefined) => Promise<TaskEvent>>> = {
      queued: () => this.#queue(schedule),
      opening: () => this.#open(schedule.upstream()),
      settingUp: () => this.#setUp(present(this.#opened)),
      working: () => this.#work(present(this.#opened), schedule),
      committing: () => this.#commit(present(this.#opened)),
      checking: () => this.#check(present(this.#opened)),
      merging: () => this.#merge(present(this.#opened)),
      finishingMerge: () => this.#finishMerge(present(this.#opened)),
      parked: (cause) => this.#park(present(cause?.type === 'fault' ? cause.fault : undefined)),
      startingOver: (cause) => this.#startOver(present(cause?.type === 'retry' ? cause.retry : undefined), schedule),
    };
    this.#remoteQueue = remoteQueue;
    if (remoteQueue?.restartsCommand) this.#restartCommand();
    let [state] = initialTransition(taskChart, { facts: this.task.facts, rejectedCommit: remoteQueue?.rejected?.head });
    for (let event: TaskEvent | undefined; ;) {
      event = await present(steps[state.value])(event).catch((error: unknown) => this.#eventFor(error));
      this.#parking.follow(state.value, event);
      [state] = transition(taskChart, state, event);
      if (state.status === 'done') return this.#finish(event).finally(() => this.#leave());
    }
  }

  /** Gives the task the text and the edges that its plan has for it now. */
  revise(spec: TaskSpec): void {
    this.task.spec = spec;
  }

  /** Resolves when the user has steered the task, or `signal` aborts. */
  steered(signal: AbortSignal): Promise<void> {
    const { agent, deps } = this.task;
    return deps.supervisor.registry.until(() => deps.mailboxes.hasUnreadSteering(agent.address), signal);
  }

  /** Shows that the task is waiting for `other`, although it is not `after` it. */
  blockBehind(other: Address): void {
    const { agent, deps } = this.task;
    deps.supervisor.update(agent, { blockedBy: [...new Set([...agent.blockedBy, other])] });
  }

  cancel(reason: MycoError): void {
    void this.task.deps.supervisor.cancel(this.task.agent, reason);
  }

  /** Records how the task ended, whether or not it ever ran. */
  end(ending: TaskEnding): void {
    this.#records.ended(ending);
  }

  /**
   * Clears away an ended task, and ends its agent. That frees the agent's slot, so the tasks that waited for it should be queued first.
   * Unless `quietly`, the parent gets mail with the outcome. A plan's owner is told of all its tasks at once instead.
   */
  async cleanUp(ending: TaskEnding, { quietly = true } = {}): Promise<void> {
    const { agent, facts, deps } = this.task;
    try {
      if (facts.started) await deps.rollout.synced().then(() => deps.workspace.clear(agent.address));
    } finally {
      await this.#assignment.end(agentOutcome(ending, flagsOf(facts.checks)), { quietly });
    }
  }

  /** Commits the task's files to a backup branch while the work goes on. Resolves with a function that records the backup, if it is new. */
  async backUp(): Promise<(() => void) | undefined> {
    const task = this.#opened?.task;
    // Do not back up an unfinished `run` command that would be restarted, or its next run would find the half-done files.
    if (!task || !hasWorktree(task) || (this.#remoteQueue?.restartsCommand && !task.facts.commandResult))
      return undefined;
    const commit = await task.checkout.backUp();
    return commit && commit !== task.facts.savedCommit
      ? () => this.#records.saved({ commit, submitted: false })
      : undefined;
  }

  async #queue({ begin }: Schedule): Promise<TaskEvent> {
    const { agent, facts, deps } = this.task;
    if (facts.question && !deps.mailboxes.hasUnreadSteering(agent.address)) return { type: 'asked' };
    // A task that is moving to another host first frees its slots. Otherwise it could queue behind tasks that wait for those slots.
    this.#freeSlots();
    [this.#opened, this.#hostRestarts] = [undefined, 0];
    deps.supervisor.update(agent, { blockedBy: [] });
    // A cancelled task that was started before a resume goes on, because it has work to save.
    const isWithdrawn = (): boolean => this.signal.aborted && !facts.started;
    try {
      this.#slots = await takeSlots(this.task, this.signal);
    } catch (error) {
      if (!isWithdrawn()) throw error;
    }
    if (isWithdrawn()) return { type: 'withdrawn' };
    return { type: (await begin?.()) === false ? 'edited' : 'placed' };
  }

  async #open(upstream: UpstreamContext): Promise<TaskEvent> {
    const { spec, agent, deps } = this.task;
    const { host, number } = present(this.#slots);
    const stop = (this.#stop = sharedController());
    const unhooks = [onAbort(this.signal, () => stop.abort(this.signal.reason)), host.onGone((why) => stop.abort(why))];
    onAbort(stop.signal, () => unhooks.forEach((unhook) => unhook()));

    const { id, title, key, verify } = spec;
    const env = { MYCO_TASK: id, MYCO_SESSION: deps.session, MYCO_SLOT: String(number) };
    const after = spec.after.map((other) => siblingOf(agent, other));
    const ref = { address: agent.address, id, title, key, verify, host, after, env };
    const checkout = await deps.workspace.open(ref, stop.signal);
    const task = { ...this.task, checkout, upstream, records: this.#records, signal: stop.signal };
    this.#opened = { task, deadline: undefined, summary: task.facts.submission?.summary };
    await this.#recordCheckout(task);
    // Opening a checkout that exists needs no space, and so would not show that a full disk has room again.
    if (this.#parking.isParked) await requireRoom(checkout.sandboxed.api, checkout.folder);
    this.#opened.deadline = startDeadline(task, stop);
    return { type: 'opened', isNew: checkout.isNew };
  }

  async #setUp(opened: Opened): Promise<TaskEvent> {
    const { task } = opened;
    const { spec, agent, checkout, deps } = task;
    const { phase = 'setup', submission, savedCommit, takenBackFrom, hasPrompt } = task.facts;
    const isWorkCommitted = submission?.commit !== undefined || takenBackFrom !== undefined;
    if (phase === 'setup') this.#enter(opened, 'setup');
    else if (!isWorkCommitted) {
      // The task was past its setup, yet its checkout is new. So the old checkout was lost, with any work that had not been saved.
      if (spec.run) throw interruptedError(spec.run);
      this.#enter(opened, 'work');
      opened.summary = undefined;
      const content = lostWorkMessage(checkout);
      if (hasPrompt) await deps.supervisor.deliver({ to: agent.address, from: MYCO, kind: 'message', content });
    }
    const error = await checkout.setUp(task.signal);
    if (!error || mayFixSetup(task)) return { type: 'ready' };
    // With work of its own in the checkout, the task may have broken `setup` itself.
    const hasNoWork = phase === 'setup' && !savedCommit && !takenBackFrom;
    if (hasNoWork && (await postponeIfInherited(task, error))) return { type: 'inheritedFailure' };
    throw MycoError.fromJSON(error);
  }

  async #work(opened: Opened, { whyNotWaitFor, onWork }: Schedule): Promise<TaskEvent> {
    const { task } = opened;
    onWork?.();
    const begin = (): void => this.#enter(opened, 'work');
    const result = await doWork(task, { isFirst: opened.summary === undefined, begin }).catch((error: unknown) => {
      if (!(error instanceof MycoError) || error.code !== 'Looping') throw error;
      return { error: error.toJSON(), advice: AFTER_LOOP };
    });
    if ('error' in result) return this.#reject(task, result);
    if ('summary' in result) {
      opened.summary = result.summary;
      return { type: 'worked' };
    }
    if ('question' in result) {
      this.#records.asked(result.question);
      return { type: 'asked' };
    }
    const { needs } = result;
    const refusal = whyNotWaitFor(needs);
    const account = `You began this task earlier, and reported that ${needs.join(', ')} had to merge first.`;
    if (!refusal) return { type: 'retry', retry: { cause: 'needs', needs, account, keepsWork: true } };
    const isFreeRetry = (task.facts.reports.challenges.get('needs')?.count ?? 0) < MOST_FREE_REFUSALS;
    const error = failure('WorkerGaveUp', `The task cannot wait for ${needs.join(', ')}: ${refusal}.`);
    return this.#reject(task, {
      error,
      advice: 'Do your task without that.',
      isFreeRetry,
      ...(isFreeRetry && { challenges: ['needs'] }),
    });
  }

  async #park(fault: Fault): Promise<TaskEvent> {
    const { agent, deps } = this.task;
    this.#freeSlots();
    deps.supervisor.recordState(agent.address, 'waiting');
    await deps.hostFaults.park(fault, agent.address, this.signal);
    this.signal.throwIfAborted();
    return { type: 'ready' };
  }

  /** Saves the work so far, records the retry, and drops the worktree. */
  async #startOver(retry: Retry, { whyNotWaitFor }: Schedule): Promise<TaskEvent> {
    const { agent, facts, deps } = this.task;
    this.#stop.abort();
    await this.#saveWork();
    await deps.supervisor.stopBelow(agent);
    this.signal.throwIfAborted();
    // Another task may have begun to wait for this one while the work was being saved.
    const refusal = retry.needs && whyNotWaitFor(retry.needs);
    const refused = refusal && { needs: undefined, account: `${retry.account} That is refused: ${refusal}.` };
    this.#records.retried({ ...retry, ...refused, earlier: earlierWorkOf(facts) });
    await deps.rollout.synced();
    await deps.workspace.clear(agent.address);
    this.#opened = undefined;
    return { type: retry.needs ? 'edited' : 'ready' };
  }

  #freeSlots(): void {
    if (this.#slots) this.task.deps.supervisor.slots.release(this.task.agent.address);
    this.#slots?.release();
    this.#slots = undefined;
  }

  /** Frees the task's slot on its host, and takes the task out of any outage. The agent's own slot is freed when the agent ends. */
  #leave(): void {
    this.#slots?.release();
    this.#slots = undefined;
    this.#parking.leave();
  }

  async #commit(opened: Opened): Promise<TaskEvent> {
    const { task } = opened;
    const { supervisor, restorer, rollout } = task.deps;
    restorer.resumeChildren(task.agent);
    supervisor.recordState(task.agent.address, 'idle');
    await supervisor.takeSlotUnlessPaused(task.agent, task.signal);
    this.#enter(opened, 'gate');
    if (!hasWorktree(task)) return { type: 'committed' };
    const result = await commitWork(task);
    if (!result) return { type: 'unchanged', work: await accept(opened) };
    if ('error' in result) return this.#reject(task, result);
    this.#records.saved({ commit: result.commit, submitted: true });
    await rollout.synced();
    return { type: 'committed' };
  }

  async #check({ task }: Opened): Promise<TaskEvent> {
    const rejection = await checkCommittedWork(task);
    return rejection ? this.#reject(task, rejection) : { type: 'passed' };
  }

  async #merge(opened: Opened): Promise<TaskEvent> {
    const { task, summary = '' } = opened;
    const { supervisor, mailboxes, rollout } = task.deps;
    await supervisor.takeSlotUnlessPaused(task.agent, task.signal);
    if (mailboxes.hasUnread(task.agent.address, 'message')) {
      await task.checkout.returnToWorker();
      return { type: 'steered' };
    }
    this.#enter(opened, 'merge');
    if (!hasWorktree(task)) return { type: 'merged', work: await accept(opened) };

    const { rejected } = this.#remoteQueue ?? {};
    const earlierFailure = rejected?.head === task.checkout.submittedCommit ? rejected.failure : undefined;
    if (this.#remoteQueue && !earlierFailure) return { type: 'submitted', work: await submittedWork(task, summary) };
    // Forget the remote queue's rejection once it is used, so that the queue judges the commit again if the worker resubmits it unchanged.
    this.#remoteQueue &&= { ...this.#remoteQueue, rejected: undefined };
    const result =
      earlierFailure ??
      (await task.checkout.queue.submit({ ...task.checkout.submission(summary), signal: task.signal }));
    if (!('commit' in result)) return this.#reject(task, await rejectionByQueue(task, result));
    if (result.isHeld) {
      this.#records.held(result.commit);
      await rollout.synced();
    }
    return { type: 'merged', work: await accept(opened) };
  }

  /** Finishes a merge that was recorded before a crash. Not even a cancel can undo such a merge. */
  async #finishMerge(opened: Opened): Promise<TaskEvent> {
    const { task } = opened;
    task.deps.restorer.resumeChildren(task.agent);
    if (hasWorktree(task)) await task.checkout.queue.restore(task.signal);
    return { type: 'merged', work: await accept(opened) };
  }

  /** Applies the retry policy to a rejection. Throws the rejection's error if the task has no attempt left. */
  async #reject(task: OpenTask, { isFreeRetry, ...rejection }: Rejection): Promise<TaskEvent> {
    await task.checkout.returnToWorker();
    if (await postponeIfInherited(task, rejection.error)) return { type: 'inheritedFailure' };
    const attempt = task.facts.attempts + (isFreeRetry ? 0 : 1);
    // A `run` task has no worker. Its command may have effects beyond its folder, so it is never run again.
    if (attempt > task.deps.maxAttempts || !hasWorker(task.agent)) throw MycoError.fromJSON(rejection.error);
    this.#records.returned({ attempt, ...rejection });
    return { type: 'rejected' };
  }

  /** Decides whether a step that threw has failed the task, has only lost its host or its disk, or leaves the task to another model. */
  #eventFor(thrown: unknown): TaskEvent {
    const { spec, facts, deps } = this.task;
    const host = this.#slots?.host;
    // A step that is aborted because its host is gone may throw something else.
    const error: unknown = host && isHostLoss(this.#stop.signal.reason) ? this.#stop.signal.reason : thrown;
    this.#stop.abort();
    if (host && isHostLoss(error) && this.#hostRestarts++ < MOST_HOST_RESTARTS) return { type: 'hostRestarted' };
    const mayMove = (spec.hosts?.length ?? 0) > 1 || (facts.mergedAs !== undefined && host !== deps.landingHost);
    if (this.signal.aborted) return { type: 'error', error };
    if (host?.isDown && isHostLoss(error) && mayMove) return { type: 'hostDown' };
    const fault = deps.planContext.plan && deps.hostFaults.faultOf(error, spec.hosts ?? [deps.landingHost.name]);
    if (fault) return { type: 'fault', fault };
    if (!(error instanceof MycoError)) deps.onFault(error);
    const retry = escalationAfter(error, this.task);
    return retry ? { type: 'retry', retry } : { type: 'error', error };
  }

  /** Produces the task's result once the chart is in a final state. `last` is the event that took it there. */
  async #finish(last: TaskEvent): Promise<DriverResult> {
    this.#stop.abort();
    if (last.type === 'withdrawn') return withdrawnEnding(this.task.agent, this.signal.reason);
    const saved = last.type === 'edited' ? {} : await this.#saveWork();
    if (last.type === 'edited' || last.type === 'asked') return this.#suspend(saved);
    if (last.type === 'error') return failedEnding(last.error, saved, this.task.facts, this.task.deps.rollout.state);
    if (last.type === 'submitted') return { status: 'submitted', work: last.work };
    return 'work' in last
      ? { status: 'done', ...last.work, ...saved }
      : { status: 'pending', postponed: true, ...saved };
  }

  #suspend(saved: SavedWork): Suspension {
    const { agent, facts, deps } = this.task;
    const { question, savedCommit, started } = facts;
    this.#freeSlots();
    deps.supervisor.recordState(agent.address, question ? 'waiting' : 'queued');
    if (!question) return { status: 'requeued' };
    const kept = savedCommit && started?.branch ? { branch: started.branch } : saved;
    return { status: 'asking', ending: unansweredEnding(question, kept, facts, deps.rollout.state) };
  }

  /** Puts unmerged work on the task's branch. If that fails, the worktree is kept, and so is whatever the branch already has. */
  async #saveWork(): Promise<SavedWork> {
    const { started, savedCommit, mergedAs } = this.task.facts;
    const task = this.#opened?.task;
    if (!started?.branch) return {};
    const unsaved = { folder: started.folder, branch: savedCommit && !mergedAs ? started.branch : undefined };
    if (!task || !hasWorktree(task)) return unsaved;
    const result = await task.checkout.sandboxed.host.whileUp(retryOnHostLoss(() => task.checkout.save()));
    if (result?.commit) this.#records.saved({ commit: result.commit, submitted: false });
    return result?.kept ?? unsaved;
  }

  /** Records that the task has started or has moved, and tells a worker that has already begun where its folder is now. */
  async #recordCheckout({
    agent,
    facts: { started, hasPrompt, takenBackFrom },
    checkout,
    deps,
  }: OpenTask): Promise<void> {
    const { folder, branch, base } = checkout;
    const host = unlessLocal(checkout.sandboxed.host.name);
    if (started && started.host === host) return;
    const from = started?.host ?? LOCAL;
    if (started) this.#records.moved({ folder, host, from });
    else this.#records.started({ folder, branch, base, host });
    // A task with no start on record whose worker has already had its prompt was taken back, or is retried.
    const content = started
      ? movedHostMessage(from, checkout)
      : (takenBackFrom ? takenBackMessage : newFolderMessage)(checkout);
    if (hasPrompt) await deps.mailboxes.put({ to: agent.address, from: MYCO, kind: 'notice', content });
    await deps.rollout.synced();
  }

  /** Takes a `run` task that was cut off back to its setup, and to its base commit if its command had not ended. */
  #restartCommand(): void {
    const { started, submission, commandResult } = this.task.facts;
    if (!started || submission?.commit) return;
    if (!commandResult) this.#records.saved({ commit: started.base, submitted: false });
    this.#records.entered({ phase: 'setup', attempt: 1 });
  }

  #enter({ task, deadline, summary }: Opened, phase: EntryOf<'task.phase'>['phase']): void {
    task.signal.throwIfAborted();
    deadline?.hold('merging', phase === 'merge');
    const attempt = Math.max(1, task.facts.attempts);
    this.#records.entered({ phase, attempt, summary: phase === 'gate' ? summary : undefined });
  }
}

async function accept({ task, summary }: Opened): Promise<AcceptedWork> {
  return { summary, ...(await task.checkout.accept()) };
}

/** Unwraps a value that an earlier state of the chart must have set. */
function present<T>(value: T | undefined): T {
  if (value === undefined) throw new MycoError('Internal', 'A step of a task ran before the step that it needs.');
  return value;
}

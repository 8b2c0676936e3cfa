import { childOf, isWithin, parentOf, ROOT, type Address } from '../../core/address.ts';
import { CANCELLED_BY_USER, failure, fallBackTo } from '../../core/errors.ts';
import { PlanState } from '../../orchestrator/plan-state.ts';
import { recordEnd } from '../../supervisor/agent-records.ts';
import { agentOutcome, REMOVED_ENDING, skippedEnding, unansweredEnding } from '../../task/ending.ts';
import { endRemoteTask, recordRemoteMove } from '../../task/records-without-driver.ts';
import type { TaskLog } from '../../task/records.ts';
import type { TaskEnding } from '../../task/task.ts';
import type { TaskFacts } from '../../rollout/plan-facts.ts';
import type { TaskSpec } from '../../rollout/plan-records.ts';
import type { Entry } from '../../rollout/records.ts';
import { subjectOf } from '../../session/control/events.ts';
import type { Identity } from '../../git/git.ts';
import type { StagingRepo } from '../git/staging-repo.ts';
import type { Journal } from '../git/journal.ts';
import { mergeJournal, taskJournal, TASKS, type MergeEntry, type TaskEntry } from '../git/journal-entries.ts';
import type { LocalRollout } from './local-rollout.ts';

/** A journal, and how many records have been read of it. */
interface Source<Content> {
  journal: Journal<Content>;
  count: number;
}

/** Copies a fleet's journals into one local rollout, as if the run had been embedded, so that `tree`, `report` and the rest work on it. */
export class JournalSync {
  readonly #merges: Source<MergeEntry>;
  readonly #sources = new Map<string, Source<TaskEntry>>();

  constructor(
    private readonly local: LocalRollout,
    private readonly staging: StagingRepo,
    private readonly manifest: string,
    private readonly firstTasks: TaskSpec[],
  ) {
    this.#merges = { journal: mergeJournal(staging, manifest), count: 0 };
  }

  get tasks(): TaskSpec[] {
    return this.local.rollout.state.specsOf(ROOT, this.firstTasks);
  }

  get isOver(): boolean {
    return this.tasks.every(
      ({ id }) => this.local.rollout.state.agent(childOf(ROOT, id)).lastEnd && this.#facts(id).ending,
    );
  }

  /** Whether the user has added or retried a task after `time`, and it is still open. */
  hasOpenedTaskSince(time: number): boolean {
    const { state } = this.local.rollout;
    return this.tasks.some(({ id }) => {
      const { address, started, ending, retries } = this.#facts(id);
      const addition = state.plans.get(ROOT)?.changed.has(id) ? [state.agent(address).spawned] : [];
      const openings = [...addition, ...retries.filter(({ cause }) => cause === 'user')];
      return !started && !ending && openings.some((record) => record.time > time);
    });
  }

  /** Copies what is new: a task's work, then its merge, and only then the tasks that waited for it. */
  async copy(): Promise<void> {
    const merges = this.#merges;
    const fetched = await this.staging.fetch(merges.journal.folder, TASKS);
    for (const { page } of await merges.journal.readTo(merges.journal.tipIn(fetched))) {
      const unended = page.verdicts.filter(({ task }) => !this.#facts(task).ending);
      const checkpoints = unended.map(({ checkpoint }) => checkpoint);
      // A fetch reads the refs one by one, so the merge journal may name a checkpoint that the task's fetched journal lacks.
      if ((await this.staging.present(checkpoints)).length < checkpoints.length)
        await this.staging.fetchCommits(checkpoints);
      for (const { task, checkpoint } of unended) await this.#copyTask(task, () => checkpoint);
      for (const { time, entry } of page.records) this.local.copy([merges.journal.folder, ++merges.count], time, entry);
    }
    for (const { id } of this.tasks)
      if (!this.#facts(id).ending) await this.#copyTask(id, (journal) => journal.tipIn(fetched));
  }

  /** Records the endings that no journal has: cancelled and skipped tasks, and once the run `hasFinished`, those that never ran or got no answer. */
  conclude(cancelled: string[], hasFinished: boolean): void {
    const error = failure('Cancelled', CANCELLED_BY_USER);
    const { tasks } = this;
    for (const id of cancelled) this.#end(id, { status: 'cancelled', error, branch: this.#savedBranch(id) });
    for (const { id } of hasFinished ? tasks : []) {
      const [task, saved] = [this.#facts(id), { branch: this.#savedBranch(id) }];
      if (task.question) this.#end(id, unansweredEnding(task.question, saved, task, this.local.rollout.state));
    }
    this.#skipBehindFailures(tasks);
    for (const { id } of hasFinished ? tasks : []) this.#end(id, { status: 'pending' });
    for (const { id } of tasks) this.#endAgents(id);
    this.#endRemovedAgents();
  }

  /**
   * Locks fleet workers out of the merge journal, so that a frozen worker cannot push a merge after the run has
   * stopped. A failure is ignored, since a resume would find the late merge.
   */
  shutOutMerges(identity: Identity): Promise<void> {
    return this.#merges.journal.lockOutWriters(identity).catch(fallBackTo(undefined));
  }

  async #copyTask(id: string, upTo: (journal: Journal<TaskEntry>) => string): Promise<void> {
    const source = this.#sources.get(id) ?? { journal: taskJournal(this.staging, this.manifest, id), count: 0 };
    this.#sources.set(id, source);
    const task = childOf(ROOT, id);
    for (const { page } of await source.journal.readTo(upTo(source.journal))) {
      const { worker: host, records } = page;
      const { started } = this.#facts(id);
      const isNew = records.length > 0 && !this.local.has([task, source.count + records.length]);
      if (isNew && started?.host && started.host !== host)
        recordRemoteMove(task, { folder: started.folder, host, from: started.host }, this.#logAt(records[0]?.time));
      for (const { time, entry } of records) {
        source.count++;
        if (isAboutTask(task, entry)) this.local.copy([task, source.count], time, this.#renumbered(task, host, entry));
      }
    }
  }

  /** Adapts a task's record to the local rollout: makes mail and approval ids unique across tasks, and adds the fleet worker's name. */
  #renumbered(task: Address, host: string, entry: Entry): Entry {
    switch (entry.type) {
      case 'prompt':
        return { ...entry, mail: entry.mail.flatMap((seq) => this.local.seqOfMail([task, seq]) ?? []) };
      case 'approval.requested':
      case 'approval.decided':
        return { ...entry, id: `${task.slice(1)}.${entry.id}` };
      case 'task.started':
      case 'agent.started':
        return { ...entry, host };
      default:
        return entry;
    }
  }

  #end(id: string, ending: TaskEnding): void {
    if (!this.#facts(id).ending) endRemoteTask(childOf(ROOT, id), ending, this.#logAt());
  }

  #logAt(time?: number): TaskLog {
    return { appendNoWait: (entry) => this.local.write(entry, time) };
  }

  #savedBranch(id: string): string | undefined {
    const { started, savedCommit } = this.#facts(id);
    return (savedCommit && started?.branch) || undefined;
  }

  #skipBehindFailures(tasks: TaskSpec[]): void {
    const plan = new PlanState(tasks, ({ id }) => ({ started: false, ended: this.#facts(id).ending?.status }));
    for (const { id } of plan.tasks) {
      const { status } = this.#facts(id);
      for (const other of plan.skipBehind(id)) this.#end(other.id, skippedEnding(id, status));
    }
  }

  /** Records the end of an ended task's agents. The task's own session stopped before the merge, and so never recorded their end. */
  #endAgents(id: string): void {
    const { state } = this.local.rollout;
    const { address, ending } = this.#facts(id);
    if (!ending || state.agent(address).lastEnd) return;
    const unended = [...state.agents.values()].filter((agent) => isWithin(agent.address, address) && !agent.outcome);
    const log = { append: (entry: Entry): void => this.local.write(entry, ending.time) };
    for (const { address: agent } of unended.reverse())
      recordEnd(log, agent, agentOutcome(agent === address ? ending : { status: 'cancelled' }), false);
    this.#sources.delete(id);
  }

  #endRemovedAgents(): void {
    const { state } = this.local.rollout;
    const log = { append: (entry: Entry): void => this.local.write(entry) };
    for (const { address, open } of state.tasks.values())
      if (!open && parentOf(address) === ROOT && state.agents.has(address) && !state.agent(address).lastEnd)
        recordEnd(log, address, agentOutcome(REMOVED_ENDING), false);
  }

  #facts(id: string): TaskFacts {
    return this.local.rollout.state.task(childOf(ROOT, id));
  }
}

/** False for the records that are about the task's own session on the fleet worker, such as its header and its root agent. */
function isAboutTask(task: Address, entry: Entry): boolean {
  // The user's own retries came from this rollout.
  if (entry.type === 'task.retried' && entry.cause === 'user' && entry.task === task) return false;
  const subject = subjectOf(entry);
  const shared = ['prefix', 'notice', 'check', 'outage.began', 'outage.ended'];
  return subject === undefined ? shared.includes(entry.type) : isWithin(subject, task);
}

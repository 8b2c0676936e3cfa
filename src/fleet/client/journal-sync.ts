import { childOf, isWithin, ROOT, type Address } from '../../core/address.ts';
import { CANCELLED_BY_USER, failure, fallBackTo } from '../../core/errors.ts';
import { skippedFor } from '../../orchestrator/dispatcher.ts';
import { agentOutcome } from '../../orchestrator/local-runner.ts';
import { tasksBehind } from '../../orchestrator/schedule.ts';
import type { TaskEnding } from '../../orchestrator/task-runner.ts';
import { dependentsOf } from '../../plan/graph.ts';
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
interface Source<Page> {
  journal: Journal<Page>;
  count: number;
}

/** Makes one rollout of a fleet's journals, as if the run had been embedded, so that all that reads a session reads this one too. */
export class JournalSync {
  readonly #merges: Source<MergeEntry>;
  readonly #sources = new Map<string, Source<TaskEntry>>();
  readonly #dependents: Map<string, TaskSpec[]>;

  constructor(
    private readonly local: LocalRollout,
    private readonly staging: StagingRepo,
    private readonly charter: string,
    private readonly tasks: TaskSpec[],
  ) {
    this.#merges = { journal: mergeJournal(staging, charter), count: 0 };
    this.#dependents = dependentsOf(tasks);
  }

  get isOver(): boolean {
    return this.tasks.every(
      ({ id }) => this.local.rollout.state.agent(childOf(ROOT, id)).lastEnd && this.#facts(id).ending,
    );
  }

  /** Copies what is new: a task's work, then its merge, and only then the tasks that waited for it. */
  async copy(): Promise<void> {
    const merges = this.#merges;
    const fetched = await this.staging.fetch(merges.journal.folder, TASKS);
    for (const { page } of await merges.journal.readTo(merges.journal.tipIn(fetched))) {
      const unended = page.verdicts.filter(({ task }) => !this.#facts(task).ending);
      const checkpoints = unended.map(({ checkpoint }) => checkpoint);
      // The refs of one fetch are not all of one moment.
      if ((await this.staging.having(checkpoints)).length < checkpoints.length) await this.staging.obtain(checkpoints);
      for (const { task, checkpoint } of unended) await this.#copyTask(task, () => checkpoint);
      for (const { time, entry } of page.records) this.local.copy([merges.journal.folder, ++merges.count], time, entry);
    }
    for (const { id } of this.tasks)
      if (!this.#facts(id).ending) await this.#copyTask(id, (journal) => journal.tipIn(fetched));
  }

  /** Records the ends that no worker has seen. Once the run `hasFinished`, whatever has not ended never will. */
  conclude(cancelled: string[], hasFinished: boolean): void {
    const error = failure('Cancelled', CANCELLED_BY_USER);
    for (const id of cancelled) {
      const { started, saved } = this.#facts(id);
      this.#end(id, { status: 'cancelled', error, branch: (saved && started?.branch) || undefined });
    }
    for (const { id } of this.tasks) this.#followUp(id);
    for (const { id } of hasFinished ? this.tasks : []) this.#end(id, { status: 'pending' });
    for (const { id } of this.tasks) this.#followUp(id);
  }

  /** A worker that froze in a merge has no successor once the run has stopped. If this fails, a resume finds whatever that one merges. */
  shutOutMerges(identity: Identity): Promise<void> {
    return this.#merges.journal.shutOutWriters(identity).catch(fallBackTo(undefined));
  }

  async #copyTask(id: string, upTo: (journal: Journal<TaskEntry>) => string): Promise<void> {
    const source = this.#sources.get(id) ?? { journal: taskJournal(this.staging, this.charter, id), count: 0 };
    this.#sources.set(id, source);
    const task = childOf(ROOT, id);
    for (const { page } of await source.journal.readTo(upTo(source.journal))) {
      const { worker: host, records } = page;
      const { started } = this.#facts(id);
      if (
        started?.host &&
        started.host !== host &&
        !this.local.has([task, source.count + records.length]) &&
        records.length > 0
      )
        this.local.write(
          { type: 'task.moved', task, folder: started.folder, host, from: started.host },
          records[0]?.time,
        );
      for (const { time, entry } of records) {
        source.count++;
        if (isNewsOf(task, entry)) this.local.copy([task, source.count], time, this.#translated(task, host, entry));
      }
    }
  }

  /** The session of each task numbers its own mail and approvals. */
  #translated(task: Address, host: string, entry: Entry): Entry {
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
    if (!this.#facts(id).ending) this.local.write({ type: 'task.ended', task: childOf(ROOT, id), ...ending });
  }

  #followUp(id: string): void {
    const { state } = this.local.rollout;
    const { address, ending } = this.#facts(id);
    if (!ending || (state.agent(address).lastEnd && !this.#hasUnskipped(id))) return;
    const { status } = ending;
    if (status === 'failed' || status === 'cancelled')
      for (const other of tasksBehind(id, this.#dependents)) this.#end(other.id, skippedFor(id, status));
    const unended = [...state.agents.values()].filter((agent) => isWithin(agent.address, address) && !agent.outcome);
    for (const { address: agent } of unended.reverse())
      this.local.write(
        {
          type: 'agent.ended',
          agent,
          outcome: agentOutcome(agent === address ? ending : { status: 'cancelled' }),
          tellsParent: false,
        },
        ending.time,
      );
    this.#sources.delete(id);
  }

  #hasUnskipped(id: string): boolean {
    return (
      this.#facts(id).status !== 'done' &&
      (this.#dependents.get(id) ?? []).some((other) => !this.#facts(other.id).ending)
    );
  }

  #facts(id: string): TaskFacts {
    return this.local.rollout.state.task(childOf(ROOT, id));
  }
}

/** The rest is about the session that the task had to itself. */
function isNewsOf(task: Address, entry: Entry): boolean {
  const subject = subjectOf(entry);
  return subject === undefined ? ['prefix', 'notice', 'check'].includes(entry.type) : isWithin(subject, task);
}

import type { Address } from '../core/address.ts';
import type { Evidence } from '../core/evidence.ts';
import type { Entry, EntryOf } from '../rollout/records.ts';

type TaskRecordType = Extract<Entry['type'], `task.${string}`>;
type Fields<Type extends TaskRecordType> = Omit<EntryOf<Type>, 'type' | 'task'>;

/**
 * Writes the `task.*` records of one task, and is the only code that does. Only the task's driver and its steps use it, unless the
 * task has no driver: see `ending.ts`, `fail-first-after-merge.ts` and `retry-tasks.ts`. A fleet also records merges and moves that
 * happen on other machines. No method waits for the disk: await `rollout.synced()` before an effect that counts on a record.
 */
export class TaskRecorder {
  constructor(
    private readonly log: { appendNoWait(entry: EntryOf<TaskRecordType>): void },
    private readonly task: Address,
  ) {}

  started(fields: Fields<'task.started'>): void {
    this.log.appendNoWait({ type: 'task.started', task: this.task, ...fields });
  }

  moved(fields: Fields<'task.moved'>): void {
    this.log.appendNoWait({ type: 'task.moved', task: this.task, ...fields });
  }

  entered(fields: Fields<'task.phase'>): void {
    this.log.appendNoWait({ type: 'task.phase', task: this.task, ...fields });
  }

  reported(fields: Fields<'task.reported'>): void {
    this.log.appendNoWait({ type: 'task.reported', task: this.task, ...fields });
  }

  asked(question: string): void {
    this.log.appendNoWait({ type: 'task.asked', task: this.task, question });
  }

  retried(fields: Fields<'task.retried'>): void {
    this.log.appendNoWait({ type: 'task.retried', task: this.task, ...fields });
  }

  found(...evidence: Evidence[]): void {
    this.log.appendNoWait({ type: 'task.evidence', task: this.task, evidence });
  }

  saved(fields: Fields<'task.saved'>): void {
    this.log.appendNoWait({ type: 'task.saved', task: this.task, ...fields });
  }

  held(commit: string): void {
    this.log.appendNoWait({ type: 'task.held', task: this.task, commit });
  }

  returned(fields: Fields<'task.returned'>): void {
    this.log.appendNoWait({ type: 'task.returned', task: this.task, ...fields });
  }

  ended(fields: Fields<'task.ended'>): void {
    this.log.appendNoWait({ type: 'task.ended', task: this.task, ...fields });
  }
}

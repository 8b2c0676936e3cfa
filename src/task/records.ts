import type { Address } from '../core/address.ts';
import type { Evidence } from '../core/evidence.ts';
import type { Entry, EntryOf } from '../rollout/records.ts';

type TaskRecordType = Extract<Entry['type'], `task.${string}`>;
export type TaskRecordFields<Type extends TaskRecordType> = Omit<EntryOf<Type>, 'type' | 'task'>;

/** Where task records are written: a rollout, or a fleet's stand-in for one, which delays the records or keeps their original times. */
export interface TaskLog {
  appendNoWait(entry: EntryOf<TaskRecordType>): void;
}

/**
 * Writes the `task.*` records of one task, for its driver and for `records-without-driver.ts`. No method waits for the disk: await
 * `rollout.synced()` before an effect that counts on a record.
 */
export class TaskRecorder {
  constructor(
    private readonly log: TaskLog,
    private readonly task: Address,
  ) {}

  started(fields: TaskRecordFields<'task.started'>): void {
    this.log.appendNoWait({ type: 'task.started', task: this.task, ...fields });
  }

  moved(fields: TaskRecordFields<'task.moved'>): void {
    this.log.appendNoWait({ type: 'task.moved', task: this.task, ...fields });
  }

  entered(fields: TaskRecordFields<'task.phase'>): void {
    this.log.appendNoWait({ type: 'task.phase', task: this.task, ...fields });
  }

  reported(fields: TaskRecordFields<'task.reported'>): void {
    this.log.appendNoWait({ type: 'task.reported', task: this.task, ...fields });
  }

  asked(question: string): void {
    this.log.appendNoWait({ type: 'task.asked', task: this.task, question });
  }

  retried(fields: TaskRecordFields<'task.retried'>): void {
    this.log.appendNoWait({ type: 'task.retried', task: this.task, ...fields });
  }

  found(...evidence: Evidence[]): void {
    this.log.appendNoWait({ type: 'task.evidence', task: this.task, evidence });
  }

  saved(fields: TaskRecordFields<'task.saved'>): void {
    this.log.appendNoWait({ type: 'task.saved', task: this.task, ...fields });
  }

  held(commit: string): void {
    this.log.appendNoWait({ type: 'task.held', task: this.task, commit });
  }

  returned(fields: TaskRecordFields<'task.returned'>): void {
    this.log.appendNoWait({ type: 'task.returned', task: this.task, ...fields });
  }

  ended(fields: TaskRecordFields<'task.ended'>): void {
    this.log.appendNoWait({ type: 'task.ended', task: this.task, ...fields });
  }
}

import type { Address } from '../core/address.ts';
import type { Model } from '../models/model.ts';
import type { Task } from '../plan/plan.ts';
import type { EntryOf } from '../rollout/records.ts';
import type { Situation } from './brief.ts';

/** A task whose turn has come, with all that its runner needs to know. */
export interface ReadyTask extends Situation {
  task: Task;
  address: Address;
  /** Undefined for a task that is a command. */
  model: Model | undefined;
  priority: number;
}

export type TaskEnding = Omit<EntryOf<'task.ended'>, 'type' | 'task'>;

/** Takes one task from ready to merged, or to a failure with its work kept. */
export interface TaskRunner {
  run(ready: ReadyTask, signal: AbortSignal): Promise<TaskEnding>;
  /** Lets the next task have this one's slot. It is called once those that this one held back have been queued. */
  release(ready: ReadyTask): void;
}

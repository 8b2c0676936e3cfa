import type { Role } from '../context/roles.ts';
import type { Address } from '../core/address.ts';
import type { MycoError } from '../core/errors.ts';
import type { Model } from '../models/model.ts';
import type { TaskSpec } from '../rollout/plan-records.ts';
import type { EntryOf } from '../rollout/records.ts';
import type { UpstreamContext } from './brief.ts';

/** A task, and who is to do it. */
export interface AssignedTask extends TaskSpec {
  workerRole: Role;
  /** Undefined if no worker is needed. */
  workerModel: Model | undefined;
}

export type TaskEnding = Omit<EntryOf<'task.ended'>, 'type' | 'task'>;

/** A task that has its place in the tree, where it can be seen, steered and cancelled before it starts. */
export interface Seat {
  /** Aborts when it is cancelled. */
  signal: AbortSignal;
  /** It cannot start until that task has ended, although it is not `after` it. */
  holdBehind(task: Address): void;
  cancel(reason: MycoError): void;
  /** Takes it to merged, or to a failure with its work kept. `situation` is asked when the work really starts. */
  run(upstream: () => UpstreamContext): Promise<TaskEnding>;
  /** Lets another task have its slot, so it is called once its end is noted and those that it held back are queued. */
  end(ending: TaskEnding): Promise<void>;
}

/** Where the tasks of a plan are run. */
export interface TaskRunner {
  enlist(task: AssignedTask, address: Address, priority: number): Seat;
}

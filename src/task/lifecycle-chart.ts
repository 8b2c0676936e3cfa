/* The lifecycle of a task. The chart does no I/O: `driver.ts` runs the step of each state, and sends the event that it ends with. */

import { setup } from 'xstate';
import type { Fault } from '../limits/outages.ts';
import type { TaskFacts } from '../rollout/plan-facts.ts';
import type { Retry } from './retry.ts';
import type { AcceptedWork, SubmittedWork } from './task.ts';

export type TaskEvent =
  | { type: 'placed' }
  /** The task was cancelled before it had ever started. */
  | { type: 'withdrawn' }
  /** `isNew` is false for a checkout that an earlier run of the task left, and that is already set up. */
  | { type: 'opened'; isNew: boolean }
  | { type: 'ready' }
  /** The task's text or its edges have changed, so its plan must schedule it anew. */
  | { type: 'edited' }
  /** The worker has asked the user something, and has no answer yet. */
  | { type: 'asked' }
  | { type: 'worked' }
  | { type: 'committed' }
  /** A spawned child changed no file, so there is nothing to merge. */
  | { type: 'unchanged'; work: AcceptedWork }
  | { type: 'passed' }
  | { type: 'merged'; work: AcceptedWork }
  /** The merge queue is in another process, which takes over from here. */
  | { type: 'submitted'; work: SubmittedWork }
  /** A check or the merge queue rejected the work, and the task has an attempt left. */
  | { type: 'rejected' }
  /** The user or another agent sent the worker a message while its work was being checked. */
  | { type: 'steered' }
  /** The commit that the task is built on fails in the same way without it. */
  | { type: 'inheritedFailure' }
  | { type: 'hostRestarted' }
  /** The host has stayed down, and the task may run on another. */
  | { type: 'hostDown' }
  /** A host or a disk has a fault that is to be waited out. */
  | { type: 'fault'; fault: Fault }
  /** The task has failed and another model is to try, or its worker needs other tasks first. */
  | { type: 'retry'; retry: Retry }
  | { type: 'error'; error: unknown };

interface Context {
  /** The task as the rollout shows it now. The guards read it, so a resumed task goes on from where it stopped. */
  facts: Readonly<TaskFacts>;
  /** A submitted commit that a merge queue in another process has already rejected. */
  rejectedCommit: string | undefined;
}

export const taskChart = setup({
  types: { context: {} as Context, input: {} as Context, events: {} as TaskEvent },
  guards: {
    isMergeOnRecord: ({ context }) => context.facts.mergedAs !== undefined,
    isCheckoutNew: ({ event }) => event.type === 'opened' && event.isNew,
    hasSubmission: ({ context }) => context.facts.submission !== undefined,
    hasMergeResult: ({ context: { facts, rejectedCommit } }) =>
      rejectedCommit !== undefined && rejectedCommit === facts.submission?.commit,
  },
}).createMachine({
  id: 'task',
  context: ({ input }) => input,
  initial: 'queued',
  on: {
    hostRestarted: '.opening',
    hostDown: '.queued',
    inheritedFailure: '.postponed',
    fault: '.parked',
    retry: '.startingOver',
    error: '.failed',
  },
  states: {
    queued: { on: { placed: 'opening', withdrawn: 'withdrawn', edited: 'requeued', asked: 'asking' } },
    opening: {
      on: {
        opened: [
          { guard: 'isMergeOnRecord', target: 'finishingMerge' },
          { guard: 'isCheckoutNew', target: 'settingUp' },
          { target: 'resuming' },
        ],
      },
    },
    settingUp: { on: { ready: 'resuming' } },
    resuming: {
      always: [
        { guard: 'hasMergeResult', target: 'merging' },
        { guard: 'hasSubmission', target: 'committing' },
        { target: 'working' },
      ],
    },
    working: { on: { worked: 'committing', rejected: 'working', asked: 'asking' } },
    committing: { on: { committed: 'checking', rejected: 'working', unchanged: 'done' } },
    checking: { on: { passed: 'merging', rejected: 'working' } },
    merging: { on: { merged: 'done', rejected: 'working', steered: 'working', submitted: 'submitted' } },
    finishingMerge: { on: { merged: 'done' } },
    parked: { on: { ready: 'queued' } },
    startingOver: { on: { ready: 'queued', edited: 'requeued' } },

    done: { type: 'final' },
    failed: { type: 'final' },
    postponed: { type: 'final' },
    withdrawn: { type: 'final' },
    submitted: { type: 'final' },
    asking: { type: 'final' },
    requeued: { type: 'final' },
  },
});

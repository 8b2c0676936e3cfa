import { ActivityCancellationType, proxyActivities, workflowInfo, type ActivityOptions } from '@temporalio/workflow';
import { mergeQueueOf } from '../names.ts';
import type { Activities } from '../protocol.ts';

export interface Proxies extends Activities {
  /** The same, ahead of the tasks that have yet to start. */
  resumeTask: Activities['runTask'];
}

export function activitiesWith(heartbeatSeconds: number): Proxies {
  const options: ActivityOptions = {
    // A task has its own limits. It is the heartbeat that tells when its machine has gone.
    startToCloseTimeout: '365 days',
    heartbeatTimeout: heartbeatSeconds * 1000,
    // About 25 minutes of an outage.
    retry: { maximumAttempts: 30, maximumInterval: '1 minute' },
    cancellationType: ActivityCancellationType.WAIT_CANCELLATION_COMPLETED,
    // Or the worker that runs the workflow would take the tasks ahead of the others.
    allowEagerDispatch: false,
  };
  const tasks = proxyActivities<Activities>(options);
  const urgent = proxyActivities<Activities>({ ...options, priority: { priorityKey: 1 } });
  const merges = proxyActivities<Activities>({ ...options, taskQueue: mergeQueueOf(workflowInfo().taskQueue) });
  return { checkBase: merges.checkBase, merge: merges.merge, runTask: tasks.runTask, resumeTask: urgent.runTask };
}

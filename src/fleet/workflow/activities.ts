import { ActivityCancellationType, proxyActivities, workflowInfo, type ActivityOptions } from '@temporalio/workflow';
import { mergeTaskQueueOf } from '../names.ts';
import type { Activities } from '../protocol.ts';

export interface ActivityProxies extends Activities {
  /** `runTask` at a higher priority, so that a task that has begun goes ahead of the tasks that have not. */
  resumeTask: Activities['runTask'];
}

export function createActivityProxies(heartbeatSeconds: number): ActivityProxies {
  const options: ActivityOptions = {
    // A task enforces its own time limit. A missed heartbeat is what shows that its fleet worker has died.
    startToCloseTimeout: '365 days',
    heartbeatTimeout: heartbeatSeconds * 1000,
    // Retries through an outage of about 25 minutes.
    retry: { maximumAttempts: 30, maximumInterval: '1 minute' },
    cancellationType: ActivityCancellationType.WAIT_CANCELLATION_COMPLETED,
    // With eager dispatch, the fleet worker that runs the workflow would take tasks ahead of all the others.
    allowEagerDispatch: false,
  };
  const tasks = proxyActivities<Activities>(options);
  const urgent = proxyActivities<Activities>({ ...options, priority: { priorityKey: 1 } });
  const merges = proxyActivities<Activities>({ ...options, taskQueue: mergeTaskQueueOf(workflowInfo().taskQueue) });
  return { checkBase: merges.checkBase, merge: merges.merge, runTask: tasks.runTask, resumeTask: urgent.runTask };
}

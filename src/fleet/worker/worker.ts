import { existsSync } from 'node:fs';
import { hostname } from 'node:os';
import { resolve } from 'node:path';
import { DefaultLogger, NativeConnection, Runtime, Worker, makeTelemetryFilterString } from '@temporalio/worker';
import { profileNamedBy } from '../../config/agent-choice.ts';
import { onAbort } from '../../core/abort.ts';
import { MycoError } from '../../core/errors.ts';
import { fitJobs, refuseUnfitAgents } from '../../session/external-agent-checks.ts';
import { Preflight } from '../../session/preflight.ts';
import { mergeTaskQueueOf } from '../names.ts';
import { connect, hasWorkers } from '../temporal.ts';
import { createActivities } from './activities.ts';
import type { WorkerOptions } from './options.ts';
import { RunCache } from './run-cache.ts';
import { bundledWorkflow } from './workflow-bundle.ts';

/** How many runs can be merging on this fleet worker at once. Each run has one merge at a time. */
const MERGE_SLOTS = 4;
/** The longest gap between heartbeats. Temporal delivers a cancellation in its reply to a heartbeat. */
const HEARTBEAT_EVERY_MS = 2000;
/** How long Temporal waits for the fleet worker that has a workflow cached, before it gives the workflow to another. */
const STICKY_MS = 3000;

/** Runs a fleet worker, which takes the tasks and merges of any run on its Temporal task queue until `signal` aborts. */
export async function runWorker(options: WorkerOptions): Promise<void> {
  const { env = process.env, onEvent } = options;
  const preflight = new Preflight({ ...options, onEvent: undefined });
  const { locations, config } = preflight;
  const copyFrom = options.copyFrom === undefined ? undefined : resolve(locations.cwd, options.copyFrom);
  if (copyFrom && !existsSync(copyFrom))
    throw new MycoError('UsageInvalid', `--copy-from names ${copyFrom}, which is not there.`);
  const warn = (message: string): void => onEvent({ type: 'warning', message });
  config.warnings.forEach(warn);
  const { model } = config.settings;
  refuseUnfitAgents([{ model, isLocal: true }], preflight);
  const profile = model && profileNamedBy(model, config);
  const fewerJobs = profile && fitJobs([profile], preflight);
  if (fewerJobs) warn(fewerJobs);

  const temporal = await connect(env);
  try {
    await hasWorkers(temporal);
    const name = `${hostname()}.${process.pid}`;
    const deps = { name, options: { ...options, env, copyFrom }, locations, config, temporal, warn };
    const runs = await RunCache.open(deps);
    await poll(runs).finally(() => runs.close());
  } finally {
    await temporal.client.connection.close();
  }
}

async function poll(runs: RunCache): Promise<void> {
  const { name, options, config, temporal, warn } = runs.deps;
  const { target, connectionOptions } = temporal;
  const jobs = config.settings.limits.concurrency;
  const logger = new DefaultLogger('ERROR', ({ message }) => warn(`Temporal: ${message}`));
  const logging = { filter: makeTelemetryFilterString({ core: 'ERROR', other: 'ERROR' }), forward: {} };
  Runtime.install({ logger, shutdownSignals: [], telemetryOptions: { logging } });

  const { runTask, ...mergeActivities } = createActivities(runs);
  const workflowBundle = await bundledWorkflow(logger);
  const connection = await NativeConnection.connect(connectionOptions);
  const common = {
    connection,
    identity: name,
    namespace: target.namespace,
    maxHeartbeatThrottleInterval: HEARTBEAT_EVERY_MS,
    // Keep as few polls open as Temporal allows: a frozen fleet worker is still handed one task for each, which is stuck until it times out.
    maxConcurrentActivityTaskPolls: 1,
    maxConcurrentWorkflowTaskPolls: 2,
  };
  const workers = await Promise.all([
    Worker.create({
      ...common,
      taskQueue: target.taskQueue,
      workflowBundle,
      stickyQueueScheduleToStartTimeout: STICKY_MS,
      activities: { runTask },
      maxConcurrentActivityTaskExecutions: jobs,
    }),
    Worker.create({
      ...common,
      taskQueue: mergeTaskQueueOf(target.taskQueue),
      activities: mergeActivities,
      maxConcurrentActivityTaskExecutions: MERGE_SLOTS,
    }),
  ]);
  const stop = (): void => workers.forEach((worker) => worker.getState() === 'RUNNING' && worker.shutdown());
  const running = workers.map((worker) => worker.run().finally(stop));
  const unhook = onAbort(options.signal, stop);
  options.onEvent({ type: 'ready', name, jobs, ...target });
  await Promise.allSettled(running);
  unhook();
  await connection.close();
  await Promise.all(running);
}

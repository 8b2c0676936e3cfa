import { setMaxListeners } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { ApplicationFailure, CancelledFailure, Context } from '@temporalio/activity';
import { startOf } from '../../core/cuts.ts';
import { fallBackTo, MycoError } from '../../core/errors.ts';
import { isDiskFull } from '../../core/full-disk.ts';
import { redactor } from '../../core/secrets.ts';
import { baseRequestSchema, mergeRequestSchema, taskRequestSchema, type Activities, type RunRef } from '../protocol.ts';
import { TaskActivity } from './task-activity.ts';
import type { Attempt } from './run-checkout.ts';
import type { OpenRun, RunCache } from './run-cache.ts';

const HEARTBEAT_MS = 500;
const [FIRST_BACKOFF_MS, MAX_BACKOFF_MS] = [250, 60_000];
const LONGEST_GIT_OUTPUT = 400;

/** The fleet worker's Temporal activities. Each is safe to repeat on any fleet worker, even while an earlier attempt is still alive. */
export function createActivities(runs: RunCache): Activities {
  let consecutiveFailures = 0;
  return {
    checkBase(request) {
      const { run, ...terms } = baseRequestSchema.parse(request);
      return runAttempt(runs, run, ({ merger }, attempt) => merger.checkBase(terms, attempt), 'merge queue');
    },
    merge(request) {
      const { run, ...batch } = mergeRequestSchema.parse(request);
      return runAttempt(runs, run, ({ merger }, attempt) => merger.merge(batch, attempt), 'merge queue');
    },
    runTask(request) {
      const { run, terms: settings, revision: commit, task } = taskRequestSchema.parse(request);
      const report = (status: string): void =>
        runs.deps.options.onEvent({ type: 'task', session: run.id, task, status });
      return runAttempt(runs, run, async ({ checkout }, attempt) => {
        report('started');
        const revision = await checkout.revisionAt(commit);
        const result = await new TaskActivity(checkout, revision, task, settings, attempt)
          .run()
          .catch(async (error: unknown) => {
            // Back off: a fleet worker that fails at once always has a free slot, and would use up the retries of every task.
            const backoffMs = Math.min(FIRST_BACKOFF_MS * 2 ** consecutiveFailures++, MAX_BACKOFF_MS);
            await sleep(backoffMs, undefined, { signal: attempt.signal }).catch(fallBackTo(undefined));
            throw error;
          });
        consecutiveFailures = 0;
        report(result.status);
        return result;
      });
    },
  };
}

/** Runs one attempt at an activity, with heartbeats. An error is blamed on this fleet worker and not the task, so Temporal retries it. */
async function runAttempt<T>(
  runs: RunCache,
  run: RunRef,
  work: (open: OpenRun, attempt: Attempt) => Promise<T>,
  subject: 'task' | 'merge queue' = 'task',
): Promise<T> {
  const context = Context.current();
  const { info, cancellationSignal: signal } = context;
  // Every task of a merge batch listens to this signal.
  setMaxListeners(0, signal);
  const heartbeat = setInterval(() => context.heartbeat(), HEARTBEAT_MS);
  try {
    const attempt = { epoch: info.currentAttemptScheduledTimestampMs, isRetry: info.attempt > 1, signal };
    return await runs.withRun(run, (open) => work(open, attempt));
  } catch (thrown) {
    if (context.cancellationDetails?.cancelRequested) throw new CancelledFailure('The run has stopped.');
    const { name, config, warn } = runs.deps;
    const { code, message, hint, output } =
      thrown instanceof CancelledFailure ? cancelledAttemptError(thrown) : MycoError.from(thrown);
    // Only git's output goes to Temporal. The output of other commands belongs in a transcript.
    const gitOutput =
      code === 'FleetUnavailable' || code === 'GitFailed' ? output && startOf(output, LONGEST_GIT_OUTPUT) : undefined;
    const text = redactor(config.secrets)([message, gitOutput, hint].filter(Boolean).join(' '));
    warn(`${run.id}: ${text}`);
    // The workflow itself waits for disk space, since Temporal's retries would ignore the run's `limits.outage_minutes`.
    if (subject === 'merge queue' && isDiskFull(thrown))
      throw ApplicationFailure.nonRetryable(`${name}: ${redactor(config.secrets)(message)}`, 'DiskFull');
    throw ApplicationFailure.retryable(`${name}: ${text}`, code);
  } finally {
    clearInterval(heartbeat);
  }
}

/** The error for an attempt that Temporal has cancelled though the run goes on, as when this fleet worker was frozen or is stopping. */
function cancelledAttemptError({ message }: CancelledFailure): MycoError {
  const hint = 'The next free worker goes on with it.';
  return new MycoError('FleetUnavailable', `Temporal has taken the work back from this worker (${message}).`, { hint });
}

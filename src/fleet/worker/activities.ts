import { setMaxListeners } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { ApplicationFailure, CancelledFailure, Context } from '@temporalio/activity';
import { fallBackTo, MycoError } from '../../core/errors.ts';
import { redactor } from '../../core/secrets.ts';
import { baseRequestSchema, mergeRequestSchema, taskRequestSchema, type Activities, type RunRef } from '../protocol.ts';
import { TaskActivity } from './task-activity.ts';
import type { Attempt, RunCheckout } from './run-checkout.ts';
import type { RunCache } from './run-cache.ts';

const HEARTBEAT_MS = 500;
const [FIRST_REST_MS, LONGEST_REST_MS] = [250, 60_000];
const LONGEST_GIT_OUTPUT = 400;

/** Each is safe to repeat, on any machine, and while an earlier attempt is still alive. */
export function activitiesIn(runs: RunCache): Activities {
  /** Of tasks, in a row. */
  let failures = 0;
  return {
    checkBase(request) {
      const { run, terms } = baseRequestSchema.parse(request);
      return attempt(runs, run, (checkout, now) => checkout.merger.checkBase(terms, now));
    },
    merge(request) {
      const { run, terms, submissions } = mergeRequestSchema.parse(request);
      return attempt(runs, run, (checkout, now) => checkout.merger.merge(submissions, terms, now));
    },
    runTask(request) {
      const { run, terms, task } = taskRequestSchema.parse(request);
      const tell = (status: string): void => runs.deps.options.onEvent({ type: 'task', session: run.id, task, status });
      return attempt(runs, run, async (checkout, now) => {
        tell('started');
        const result = await new TaskActivity(checkout, task, terms, now).run().catch(async (error: unknown) => {
          // A worker that fails at once always has a free slot, and would use up the tries of every task.
          const restMs = Math.min(FIRST_REST_MS * 2 ** failures++, LONGEST_REST_MS);
          await sleep(restMs, undefined, { signal: now.signal }).catch(fallBackTo(undefined));
          throw error;
        });
        failures = 0;
        tell(result.status);
        return result;
      });
    },
  };
}

/** Whatever is thrown is the machine's trouble and not the task's, so Temporal tries again, on whichever worker is free. */
async function attempt<T>(
  runs: RunCache,
  run: RunRef,
  work: (checkout: RunCheckout, attempt: Attempt) => Promise<T>,
): Promise<T> {
  const context = Context.current();
  const { info, cancellationSignal: signal } = context;
  // Each task of a batch listens to it.
  setMaxListeners(0, signal);
  const heart = setInterval(() => context.heartbeat(), HEARTBEAT_MS);
  try {
    const now = { epoch: info.currentAttemptScheduledTimestampMs, isRetry: info.attempt > 1, signal };
    return await runs.atStationOf(run, (checkout) => work(checkout, now));
  } catch (thrown) {
    if (context.cancellationDetails?.cancelRequested) throw new CancelledFailure('The run has stopped.');
    const { name, config, warn } = runs.deps;
    const { code, message, hint, output } = MycoError.from(thrown);
    // What any other command has printed belongs to a transcript.
    const ofGit =
      code === 'FleetUnavailable' || code === 'GitFailed' ? output?.slice(0, LONGEST_GIT_OUTPUT) : undefined;
    const words = redactor(config.secrets)([message, ofGit, hint].filter(Boolean).join(' '));
    warn(`${run.id}: ${words}`);
    throw ApplicationFailure.retryable(`${name}: ${words}`, code);
  } finally {
    clearInterval(heart);
  }
}

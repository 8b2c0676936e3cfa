import { setTimeout as sleep } from 'node:timers/promises';
import { chosenModel } from '../../config/agent-choice.ts';
import { ROOT } from '../../core/address.ts';
import { failure, fallBackTo, MycoError } from '../../core/errors.ts';
import type { RetryRequest } from '../../orchestrator/retry-tasks.ts';
import type { Ending, RolloutRecord } from '../../rollout/records.ts';
import { isLive, serveControl, withControl, type Control } from '../../session/control/socket.ts';
import type { SessionRef } from '../../rollout/session-folder.ts';
import { Events } from '../../session/control/events.ts';
import { RecentEvents } from '../../session/control/view-update.ts';
import { keepAwake } from '../../session/keep-awake.ts';
import { checkOptions, type ResumeOptions } from '../../session/options.ts';
import { recordFleetEnd } from '../../session/records.ts';
import { resumeSession } from '../../session/resume.ts';
import type { Run } from '../../session/run.ts';
import { endingOfStop } from '../../session/stop.ts';
import { resultOf, tasksOf, treeOf, type Result } from '../../session/control/views.ts';
import { Follower } from './follower.ts';
import { fleetControls } from './controls.ts';

const [MIN_DELAY_MS, MAX_DELAY_MS] = [300, 5000];
/** The delay between polls is this many times the duration of a poll, which grows with the plan. */
const DELAY_FACTOR = 4;
const WORKER_CHECK_MS = 30_000;
/** How long to wait for the session's lock, which a one-off command such as `myco steer` holds until it has finished. */
const LOCK_WAIT_MS = 60_000;
const LOCK_RETRY_MS = 100;

interface Beginning {
  /** The records of a run that is new. */
  firstRecords?: RolloutRecord[];
  /** The tasks to open again first. */
  retry?: RetryRequest;
}

/** Follows a fleet run to its end, restarting it if it has stopped, and then lands its work. */
export async function reattach(
  ref: SessionRef,
  options: ResumeOptions,
  { firstRecords, retry }: Beginning = {},
): Promise<Run> {
  checkOptions(options);
  const { id, folder } = ref;
  const { env = process.env, prompt } = options;
  const detach = new AbortController();
  let isLanding = false;
  const events = new Events(options.onEvent, (error) => {
    // A subscriber has thrown. During the landing, rethrowing stops the local session that lands. Before it, only detach from the run.
    if (isLanding) throw error;
    detach.abort(error);
  });
  const recentEvents = new RecentEvents();
  events.subscribe({ onEvent: (event) => recentEvents.add(event) });
  firstRecords?.forEach(events.publish);
  const follower = await whenUnlocked(ref, () => Follower.open(ref, env, events.publish));
  const { state } = follower.rollout;
  const stopAlerts = events.subscribe({ onEvent: (event) => follower.hooks.alertFor(event) });
  const controls = fleetControls(id, follower, recentEvents);
  let stopServing: () => Promise<void>;
  try {
    if (retry) await follower.retry(retry);
    else if (!follower.isOver) await follower.poll();
    if (follower.isOver) await follower.syncBranches(false);
    else await startRun(id, follower, options, firstRecords === undefined);
    if (prompt && !follower.isOver) await controls.steer({ agent: ROOT, text: prompt, interrupt: false });
    stopServing = await serveControl(folder, controls);
  } catch (error) {
    await follower.close();
    throw error;
  }
  // Keep this machine awake for the landing, which happens here. The tasks would go on without it.
  const letSleep = state.terms.overnight ? await keepAwake(follower.toolEnv, follower.rollout.warn) : undefined;
  events.release();

  let landing: Run | undefined;
  /** Follows the run to its result. Resolves with undefined if only the landing is left, whose session runs the end hooks itself. */
  const followToEnd = async (): Promise<Result | undefined> => {
    const signal = AbortSignal.any([detach.signal, ...(options.signal ? [options.signal] : [])]);
    const ending = await follow(id, follower, signal, () => startRun(id, follower, options, true));
    if (state.ending && ending) return follower.hooks.sessionEnded(resultOf(id, state, ending));
    await follower.rollout.synced();
    await follower.hooks.finishAlerts();
    // The user has only detached, so the tasks keep their live status.
    return ending && { ...resultOf(id, state, ending), tasks: tasksOf(state, Date.now()) };
  };
  const followAndLand = async (): Promise<Result> => {
    const result = await followToEnd()
      .finally(letSleep)
      .finally(() => stopServing().then(() => follower.close()));
    if (result) return result;
    stopAlerts();
    isLanding = true;
    const landingOptions = { ...options, session: id, prompt: undefined, onEvent: events.publish };
    landing = await whenUnlocked(ref, () => resumeSession(landingOptions));
    return landing.result;
  };
  return {
    id,
    folder,
    kind: 'plan',
    isOnFleet: true,
    tasks: () => landing?.tasks() ?? tasksOf(state, Date.now()),
    tree: () => landing?.tree() ?? treeOf(id, state, follower.status.isRunning, Date.now()),
    subscribe: events.subscribe,
    result: followAndLand(),
  };
}

/** Calls `use` with the controls of a fleet run, for a one-off command. Resolves with undefined if the run has ended. */
export async function withFleetControls<T>(
  ref: SessionRef,
  env: NodeJS.ProcessEnv,
  use: (control: Control) => Promise<T>,
): Promise<T | undefined> {
  const open = (): Promise<Follower> => Follower.open(ref, env, () => undefined);
  const follower = await whenUnlocked(ref, open).catch(fallBackTo(undefined, isBusy));
  if (!follower) return withControl(ref.folder, use);
  try {
    const mayRun = !follower.rollout.state.ending && !follower.isOver;
    const isRunning = mayRun && (await follower.poll()).isRunning;
    const answer = isRunning ? await use(fleetControls(ref.id, follower, new RecentEvents())) : undefined;
    if (!follower.rollout.state.ending && (follower.isOver || !follower.status.isRunning))
      await follower.recordEnding();
    return answer;
  } finally {
    await follower.close();
  }
}

/** Starts the run's workflow with the settings in `options`, or gives them to the workflow if it is already running. */
async function startRun(id: string, follower: Follower, options: ResumeOptions, isResumed: boolean): Promise<void> {
  if (options.dropBudget)
    throw new MycoError('UsageInvalid', 'A run on a fleet keeps its budget.', { hint: '`--budget` can raise it.' });
  if (!follower.status.isRunning) await follower.followEdits();
  const { terms } = follower.rollout.state;
  const { effort = terms.effort, jobs = terms.jobs, sandbox = terms.sandbox } = options;
  const settings = {
    model: chosenModel(options) ?? terms.model,
    effort,
    jobs,
    budgetUsd: options.budget ?? terms.budgetUsd,
    sandbox,
    overnight: terms.overnight,
  };
  await follower.startOrUpdate(settings, options.attended ?? false, isResumed).catch((error: unknown) => {
    const { code, message, hint } = MycoError.from(error);
    throw new MycoError(code, message, { hint: `${hint} Then \`myco resume ${id}\` goes on from here.` });
  });
}

/** Polls until the run stops or the user detaches. Resolves with undefined if every task has ended and only the landing is left. */
async function follow(
  id: string,
  follower: Follower,
  signal: AbortSignal,
  restart: () => Promise<void>,
): Promise<Ending | undefined> {
  const { rollout } = follower;
  let workersDueAt = 0;
  while (!follower.isOver && follower.status.isRunning && !signal.aborted) {
    const began = Date.now();
    try {
      if (began > workersDueAt) {
        workersDueAt = began + WORKER_CHECK_MS;
        const warning = await (await follower.workflow()).noWorkersWarning();
        if (warning) rollout.warnOnce(warning);
      }
      const status = await follower.poll();
      if (status.isRunning && !follower.isOver) await follower.followEdits();
      for (const reason of status.isRunning ? status.retryReasons : [])
        rollout.warnOnce(`A worker has failed, and its work is being tried again. ${reason}`);
    } catch (error) {
      if (!(error instanceof MycoError) || error.code === 'RolloutUnwritable') throw error;
      rollout.warnOnce(`${error.message} Trying again; the run does not need this machine.`);
    }
    const delayMs = Math.min(Math.max(DELAY_FACTOR * (Date.now() - began), MIN_DELAY_MS), MAX_DELAY_MS);
    if (!follower.isOver) await sleep(delayMs, undefined, { signal }).catch(fallBackTo(undefined));
  }
  if (follower.isOver) {
    await follower.followLastEdits();
    if (!follower.isOver) return restart().then(() => follow(id, follower, signal, restart));
    await follower.syncBranches(false);
    if (!rollout.state.fleetEnd) await recordFleetEnd(rollout);
    return undefined;
  }
  if (!follower.status.isRunning) return follower.recordEnding();
  const hint = `\`myco resume ${id}\` attaches again and lands the work, and \`myco cancel --session ${id}\` stops it.`;
  const error = failure('Cancelled', 'You have left the run, and its fleet carries on with it.', { hint });
  return { ...endingOfStop(id, rollout.state, { status: 'cancelled', error }), error };
}

/** Retries `open` while a one-off command has the session's lock. Does not wait for a process that is following the run. */
async function whenUnlocked<T>({ folder }: SessionRef, open: () => Promise<T>): Promise<T> {
  for (const deadline = Date.now() + LOCK_WAIT_MS; ; await sleep(LOCK_RETRY_MS)) {
    try {
      return await open();
    } catch (error) {
      if (!isBusy(error) || Date.now() > deadline || (await isLive(folder))) throw error;
    }
  }
}

function isBusy(error: unknown): boolean {
  return error instanceof MycoError && error.code === 'SessionBusy';
}

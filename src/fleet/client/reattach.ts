import { setTimeout as sleep } from 'node:timers/promises';
import { ROOT } from '../../core/address.ts';
import { failure, fallBackTo, MycoError } from '../../core/errors.ts';
import type { Ending, RolloutRecord } from '../../rollout/records.ts';
import { isLive, serveControl, withControl, type Control } from '../../session/control/socket.ts';
import type { SessionRef } from '../../rollout/session-folder.ts';
import { Events } from '../../session/control/events.ts';
import { RecentEvents } from '../../session/control/view-update.ts';
import { checkOptions, type ResumeOptions } from '../../session/options.ts';
import { resumeSession } from '../../session/resume.ts';
import type { Run } from '../../session/run.ts';
import { endingOfStop } from '../../session/stop.ts';
import { resultOf, tasksOf, treeOf, type Result } from '../../session/control/views.ts';
import { Follower } from './follower.ts';
import { fleetControls } from './controls.ts';

const [SHORTEST_REST_MS, LONGEST_REST_MS] = [300, 5000];
/** It rests for this many times as long as a look has taken, which grows with the plan. */
const REST_FACTOR = 4;
const WORKER_CHECK_MS = 30_000;
/** A visit has the session's lock only for as long as its command takes. */
const LOCK_PATIENCE_MS = 60_000;
const LOCK_RETRY_MS = 100;

/** Follows a fleet run to its end, starting it again if it has stopped, and then lands its work. `opening` is given if it is new. */
export async function reattach(ref: SessionRef, options: ResumeOptions, opening?: RolloutRecord[]): Promise<Run> {
  checkOptions(options);
  const { id, folder } = ref;
  const { env = process.env, prompt } = options;
  const leaving = new AbortController();
  const events = new Events(options.onEvent, (error) => leaving.abort(error));
  const news = new RecentEvents();
  const onRecord = (record: RolloutRecord): void => {
    news.add(record);
    events.publish(record);
  };
  opening?.forEach(onRecord);
  const follower = await onceFree(ref, () => Follower.open(ref, env, onRecord));
  const { state } = follower.rollout;
  const controls = fleetControls(id, follower, news);
  let stopServing: () => Promise<void>;
  try {
    if (follower.isOver) await follower.settleBranches(false);
    else await takeUp(id, follower, options, opening === undefined);
    if (prompt && !follower.isOver) await controls.steer({ agent: ROOT, text: prompt, interrupt: false });
    stopServing = await serveControl(folder, controls);
  } catch (error) {
    await follower.close();
    throw error;
  }
  events.release();

  let landing: Run | undefined;
  const toTheEnd = async (): Promise<Result> => {
    const signal = AbortSignal.any([leaving.signal, ...(options.signal ? [options.signal] : [])]);
    const ending = await follow(id, follower, signal).finally(() => stopServing().then(() => follower.close()));
    if (state.ending && ending) return resultOf(id, state, ending);
    // It has only been left, so its tasks are as they were.
    if (ending) return { ...resultOf(id, state, ending), tasks: tasksOf(state, Date.now()) };
    landing = await onceFree(ref, () => resumeSession({ ...options, session: id, prompt: undefined }));
    return landing.result;
  };
  return {
    id,
    folder,
    kind: 'plan',
    isOnFleet: true,
    tasks: () => landing?.tasks() ?? tasksOf(state, Date.now()),
    tree: () => landing?.tree() ?? treeOf(id, state, follower.status.isRunning, Date.now()),
    result: toTheEnd(),
  };
}

/** For one command, on a run that no process is following. Resolves with undefined if it has ended. */
export async function visit<T>(
  ref: SessionRef,
  env: NodeJS.ProcessEnv,
  use: (control: Control) => Promise<T>,
): Promise<T | undefined> {
  const follower = await onceFree(ref, () => Follower.open(ref, env, () => undefined)).catch((error: unknown) => {
    if (isBusy(error)) return undefined;
    throw error;
  });
  if (!follower) return withControl(ref.folder, use);
  try {
    const mayRun = !follower.rollout.state.ending && !follower.isOver;
    const isRunning = mayRun && (await follower.look()).isRunning;
    const answer = isRunning ? await use(fleetControls(ref.id, follower, new RecentEvents())) : undefined;
    if (!follower.rollout.state.ending && (follower.isOver || !follower.status.isRunning))
      await follower.recordEnding();
    return answer;
  } finally {
    await follower.close();
  }
}

async function takeUp(id: string, follower: Follower, options: ResumeOptions, isResumed: boolean): Promise<void> {
  await follower.look();
  if (follower.isOver) return;
  const { terms } = follower.rollout.state;
  const {
    model = terms.model,
    effort = terms.effort,
    jobs = terms.jobs,
    budget: budgetUsd = terms.budgetUsd,
    sandbox = terms.sandbox,
  } = options;
  await follower
    .goOn({ model, effort, jobs, budgetUsd, sandbox }, options.attended ?? false, isResumed)
    .catch((error: unknown) => {
      const { code, message, hint } = MycoError.from(error);
      throw new MycoError(code, message, { hint: `${hint} Then \`myco resume ${id}\` goes on from here.` });
    });
}

/** Resolves with undefined once only the landing is left. */
async function follow(id: string, follower: Follower, signal: AbortSignal): Promise<Ending | undefined> {
  const { rollout } = follower;
  let workersDueAt = 0;
  while (!follower.isOver && follower.status.isRunning && !signal.aborted) {
    const began = Date.now();
    try {
      if (began > workersDueAt) {
        workersDueAt = began + WORKER_CHECK_MS;
        const lack = await (await follower.execution()).lackOfWorkers();
        if (lack) rollout.warnOnce(lack);
      }
      const status = await follower.look();
      for (const trouble of status.isRunning ? status.troubles : [])
        rollout.warnOnce(`A worker has failed, and its work is being tried again. ${trouble}`);
    } catch (error) {
      if (!(error instanceof MycoError) || error.code === 'RolloutUnwritable') throw error;
      rollout.warnOnce(`${error.message} Trying again; the run does not need this machine.`);
    }
    const restMs = Math.min(Math.max(REST_FACTOR * (Date.now() - began), SHORTEST_REST_MS), LONGEST_REST_MS);
    if (!follower.isOver) await sleep(restMs, undefined, { signal }).catch(fallBackTo(undefined));
  }
  if (follower.isOver) return follower.settleBranches(false).then(() => undefined);
  if (!follower.status.isRunning) return follower.recordEnding();
  const hint = `\`myco resume ${id}\` attaches again and lands the work, and \`myco cancel --session ${id}\` stops it.`;
  const error = failure('Cancelled', 'You have left the run, and its fleet carries on with it.', { hint });
  return { ...endingOfStop(id, rollout.state, { status: 'cancelled', error }), error };
}

/** Waits for a visit to end, but not for a process that is following the run. */
async function onceFree<T>({ folder }: SessionRef, open: () => Promise<T>): Promise<T> {
  for (const deadline = Date.now() + LOCK_PATIENCE_MS; ; await sleep(LOCK_RETRY_MS)) {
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

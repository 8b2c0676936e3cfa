import { setTimeout as sleep } from 'node:timers/promises';
import { ROOT } from '../../core/address.ts';
import { failure, fallBackTo, MycoError } from '../../core/errors.ts';
import type { Ending, RolloutRecord } from '../../rollout/records.ts';
import { isLive, serveControl, withControl, type Control } from '../../session/control.ts';
import type { SessionRef } from '../../rollout/session-folder.ts';
import { Events } from '../../session/events.ts';
import { News } from '../../session/glance.ts';
import { checkOptions, type ResumeOptions } from '../../session/options.ts';
import { resumeSession } from '../../session/resume.ts';
import type { Run } from '../../session/run.ts';
import { endingOfStop } from '../../session/stop.ts';
import { resultOf, tasksOf, treeOf, type Result } from '../../session/views.ts';
import { Attachment } from './attachment.ts';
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
  const news = new News();
  const onRecord = (record: RolloutRecord): void => {
    news.add(record);
    events.publish(record);
  };
  opening?.forEach(onRecord);
  const attachment = await onceFree(ref, () => Attachment.open(ref, env, onRecord));
  const { state } = attachment.rollout;
  const controls = fleetControls(id, attachment, news);
  let stopServing: () => Promise<void>;
  try {
    if (attachment.isOver) await attachment.settleBranches(false);
    else await takeUp(id, attachment, options, opening === undefined);
    if (prompt && !attachment.isOver) await controls.steer({ agent: ROOT, text: prompt, interrupt: false });
    stopServing = await serveControl(folder, controls);
  } catch (error) {
    await attachment.close();
    throw error;
  }
  events.release();

  let landing: Run | undefined;
  const toTheEnd = async (): Promise<Result> => {
    const signal = AbortSignal.any([leaving.signal, ...(options.signal ? [options.signal] : [])]);
    const ending = await follow(id, attachment, signal).finally(() => stopServing().then(() => attachment.close()));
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
    tree: () => landing?.tree() ?? treeOf(id, state, attachment.standing.isRunning, Date.now()),
    result: toTheEnd(),
  };
}

/** For one command, on a run that no process is following. Resolves with undefined if it has ended. */
export async function visit<T>(
  ref: SessionRef,
  env: NodeJS.ProcessEnv,
  use: (control: Control) => Promise<T>,
): Promise<T | undefined> {
  const attachment = await onceFree(ref, () => Attachment.open(ref, env, () => undefined)).catch((error: unknown) => {
    if (isBusy(error)) return undefined;
    throw error;
  });
  if (!attachment) return withControl(ref.folder, use);
  try {
    const mayRun = !attachment.rollout.state.ending && !attachment.isOver;
    const isRunning = mayRun && (await attachment.look()).isRunning;
    const answer = isRunning ? await use(fleetControls(ref.id, attachment, new News())) : undefined;
    if (!attachment.rollout.state.ending && (attachment.isOver || !attachment.standing.isRunning))
      await attachment.recordEnding();
    return answer;
  } finally {
    await attachment.close();
  }
}

async function takeUp(id: string, attachment: Attachment, options: ResumeOptions, isResumed: boolean): Promise<void> {
  await attachment.look();
  if (attachment.isOver) return;
  const { terms } = attachment.rollout.state;
  const {
    model = terms.model,
    effort = terms.effort,
    jobs = terms.jobs,
    budget: budgetUsd = terms.budgetUsd,
    sandbox = terms.sandbox,
  } = options;
  await attachment
    .goOn({ model, effort, jobs, budgetUsd, sandbox }, options.attended ?? false, isResumed)
    .catch((error: unknown) => {
      const { code, message, hint } = MycoError.from(error);
      throw new MycoError(code, message, { hint: `${hint} Then \`myco resume ${id}\` goes on from here.` });
    });
}

/** Resolves with undefined once only the landing is left. */
async function follow(id: string, attachment: Attachment, signal: AbortSignal): Promise<Ending | undefined> {
  const { rollout } = attachment;
  let workersDueAt = 0;
  while (!attachment.isOver && attachment.standing.isRunning && !signal.aborted) {
    const began = Date.now();
    try {
      if (began > workersDueAt) {
        workersDueAt = began + WORKER_CHECK_MS;
        const lack = await (await attachment.execution()).lackOfWorkers();
        if (lack) rollout.warnOnce(lack);
      }
      const standing = await attachment.look();
      for (const trouble of standing.isRunning ? standing.troubles : [])
        rollout.warnOnce(`A worker has failed, and its work is being tried again. ${trouble}`);
    } catch (error) {
      if (!(error instanceof MycoError) || error.code === 'RolloutUnwritable') throw error;
      rollout.warnOnce(`${error.message} Trying again; the run does not need this machine.`);
    }
    const restMs = Math.min(Math.max(REST_FACTOR * (Date.now() - began), SHORTEST_REST_MS), LONGEST_REST_MS);
    if (!attachment.isOver) await sleep(restMs, undefined, { signal }).catch(fallBackTo(undefined));
  }
  if (attachment.isOver) return attachment.settleBranches(false).then(() => undefined);
  if (!attachment.standing.isRunning) return attachment.recordEnding();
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

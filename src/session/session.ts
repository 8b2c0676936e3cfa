import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { onAbort } from '../core/abort.ts';
import { ROOT } from '../core/address.ts';
import { CANCELLED_BY_USER, fallBackTo, MycoError, orElse } from '../core/errors.ts';
import { runtimeFolder } from '../core/runtime-folder.ts';
import { redactor } from '../core/secrets.ts';
import { Machines } from '../hosts/machines.ts';
import { Sandbox } from '../hosts/sandbox/sandbox.ts';
import type { Ending, RolloutRecord } from '../rollout/records.ts';
import type { Rollout, RolloutOptions } from '../rollout/rollout.ts';
import { Hooks } from '../supervisor/hooks.ts';
import { Shards } from '../supervisor/shards.ts';
import { serveControl, type Control } from './control.ts';
import type { SessionRef } from '../rollout/session-folder.ts';
import { processMarkOf, USED_HOSTS } from './directory.ts';
import { equip } from './equipment.ts';
import { Events } from './events.ts';
import { eyesOf } from './eyes.ts';
import { News } from './glance.ts';
import { openLog } from './log.ts';
import type { SessionOptions } from './options.ts';
import type { Preflight } from './preflight.ts';
import { HOST_PROGRAM, SHARD_PROGRAM } from './programs.ts';
import type { Run } from './run.ts';
import { Brake, endingOfStop, outlastsStop } from './stop.ts';
import { assembleTeam, type Team } from './team.ts';
import { resultOf, tasksOf, treeOf, type Tree } from './views.ts';

/** What the work of a session has to work with. */
export interface Session extends Team {
  id: string;
  preflight: Preflight;
  rollout: Rollout;
  machines: Machines;
  hooks: Hooks;
  /** Stops the session, in a way that can be resumed. */
  halt: (reason: unknown) => void;
  /** Aborts when it is stopped, for whatever reason. */
  stopped: AbortSignal;
  onFault: (error: unknown) => void;
}

/** Before it first waits, it must have enlisted the root and set it to work. */
export type Work = () => Promise<Ending>;

export interface Launch {
  ref: SessionRef;
  preflight: Preflight;
  options: SessionOptions;
  isResumed: boolean;
  /** Lets go of the session's lock. It is called once nothing more will be written, however the launch goes. */
  unlock: () => Promise<void>;
  /** Creates or reopens the rollout, and notes that a run begins. */
  openRollout(options: RolloutOptions): Promise<Rollout>;
  /** If it throws, nothing has started, and no event is sent. */
  prepare(session: Session): Promise<Work>;
}

/** Wires the parts of a session together, runs its work, and takes them apart again. */
export async function launchSession(launch: Launch): Promise<Run> {
  const { id, folder } = launch.ref;
  const brake = new Brake();
  const events = new Events(launch.options.onEvent, brake.halt);
  /** Called last to first, so that each part is closed before those that it was built on. */
  const closers: (() => unknown)[] = [];
  const close = async (): Promise<void> => {
    for (const closer of closers.toReversed()) await closer();
    await launch.unlock();
  };

  try {
    const session = await assemble(launch, brake, events, closers);
    const { rollout, supervisor, controls } = session;
    const work = await launch.prepare(session);
    await session.hooks.sessionStarts(launch.isResumed, launch.options.signal);
    const tree = (): Tree => treeOf(id, rollout.state, true, Date.now());
    const cancel: Control['cancel'] = async (request) => {
      if (supervisor.roster.find(request.agent).address !== ROOT) return controls.cancel(request);
      brake.cancel(CANCELLED_BY_USER);
      await result;
      return ROOT;
    };
    // It answers for as long as the session is seen to be running.
    closers.unshift(await serveControl(folder, { ...controls, cancel, tree: async () => tree() }));
    const ending = runToEnd(session, work, brake, events);
    closers.push(onAbort(launch.options.signal, () => brake.cancel('The run was interrupted.')));
    const result = ending.finally(close).then((end) => resultOf(id, rollout.state, end));
    const kind = rollout.state.header?.plan === undefined ? 'prompt' : 'plan';
    return { id, folder, kind, tree, tasks: () => tasksOf(rollout.state, Date.now()), result };
  } catch (error) {
    await close();
    throw error;
  }
}

async function assemble(
  launch: Launch,
  { halt, pause, signal }: Brake,
  events: Events,
  closers: (() => unknown)[],
): Promise<Session> {
  const { ref, preflight, isResumed } = launch;
  const { secrets, toolEnv, settings } = preflight.config;
  const redact = redactor(secrets);
  const roles = await preflight.roles();
  const news = new News();
  const onRecord = (record: RolloutRecord): void => {
    news.add(record);
    if (record.type === 'task.ended') hooks.taskEnded(record);
    events.publish(record);
  };
  const rollout = await launch.openRollout({ now: Date.now, redact, onRecord, onFailure: halt });
  closers.push(() => rollout.close());
  preflight.sayInto((notice) => rollout.note(notice));
  // It holds compiled code too, from the next start on.
  orElse('', runtimeFolder);
  const log = openLog(ref.folder, redact);
  closers.push(() => log.close());
  const { logger } = log;
  logger.info({ session: ref.id, pid: process.pid, node: process.version, platform: process.platform }, 'started');

  const stallSeconds = settings.limits.stall_seconds;
  const { locations, hosts: directory } = preflight;
  const machines = new Machines({
    directory,
    locations,
    session: ref,
    program: HOST_PROGRAM,
    env: toolEnv,
    mark: processMarkOf(ref.folder),
    stallSeconds,
    log: (message) => logger.info({ host: 'local' }, message),
    onRestart: (host, incarnation, reason) => rollout.note({ type: 'host.restarted', host, incarnation, reason }),
    onStatus(host, error) {
      rollout.note({ type: 'host.status', host, error: error?.toJSON() });
      if (!error) writeFile(join(ref.folder, USED_HOSTS), '').catch(halt);
    },
    onGivenUp: halt,
  });
  closers.push(
    () => machines.close(),
    onAbort(signal, () => machines.windDown()),
  );
  const hooks = new Hooks({
    hooks: settings.hooks,
    session: ref.id,
    project: locations.project,
    host: machines.local.host,
    redact,
    warn: preflight.warn,
  });
  const sandbox = new Sandbox({
    settings,
    locations,
    identityFiles: directory.identityFiles,
    warnOnce: rollout.warnOnce,
  });
  closers.push(
    () => sandbox.close(),
    () => machines.windDown(),
  );
  const equipment = await equip(preflight);
  closers.push(() => equipment.mcp?.close());
  const eyes = eyesOf(preflight);
  closers.push(() => eyes.close());
  const shards = new Shards(SHARD_PROGRAM, stallSeconds);
  closers.push(() => shards.close());

  const onFault = (error: unknown): void => logger.error({ err: error }, 'fault');
  const { attended = false } = launch.options;
  const team = assembleTeam({
    ref,
    preflight,
    roles,
    attended,
    isResumed,
    rollout,
    machines,
    sandbox,
    eyes,
    equipment,
    hooks,
    shards,
    news,
    redact,
    onRecess: pause,
    onFault,
  });
  closers.push(() => team.requests.close());
  return { ...team, id: ref.id, preflight, rollout, machines, hooks, halt, stopped: signal, onFault };
}

async function runToEnd(
  { id, rollout, supervisor, hooks, onFault }: Session,
  work: Work,
  brake: Brake,
  events: Events,
): Promise<Ending> {
  const working = work().catch((error: unknown): Ending => {
    if (!brake.stop) onFault(error);
    brake.halt(error);
    return endingOfStop(id, rollout.state, { status: 'failed', error: MycoError.from(error).toJSON() });
  });
  const unhook = onAbort(brake.signal, () => {
    rollout.seal((entry) => outlastsStop(entry, rollout.state));
    supervisor.stop(new MycoError('Cancelled', 'The session has stopped.'));
  });
  // The first event tells the user that the session exists, so what it is to do must be on disk by then.
  await rollout.synced().catch(fallBackTo(undefined));
  events.release();
  const own = await working;
  await supervisor.finish();
  await rollout.synced().then(() => hooks.settled(), fallBackTo(undefined));
  unhook();
  return recordEnding(id, rollout, brake.stop ? endingOfStop(id, rollout.state, brake.stop) : own);
}

/** It is the last record, and if it cannot be written, the session has not ended but stopped. */
function recordEnding(session: string, rollout: Rollout, ending: Ending): Promise<Ending> {
  const recorded = rollout.append({ type: 'session.ended', ...ending });
  rollout.seal(() => false);
  return recorded.catch((error: unknown) =>
    endingOfStop(session, rollout.state, { status: 'failed', error: MycoError.from(error).toJSON() }),
  );
}

import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { onAbort } from '../core/abort.ts';
import { ROOT } from '../core/address.ts';
import { CANCELLED_BY_USER, fallBackTo, MycoError, orElse } from '../core/errors.ts';
import { runtimeFolder } from '../core/runtime-folder.ts';
import { redactor } from '../core/secrets.ts';
import { HostPool } from '../hosts/host-pool.ts';
import { Sandbox } from '../hosts/sandbox/sandbox.ts';
import type { OtherSessions } from '../limits/provider-outages.ts';
import type { Ending } from '../rollout/records.ts';
import { rolloutFile } from '../rollout/replay.ts';
import type { Rollout, RolloutOptions } from '../rollout/rollout.ts';
import type { Extensions } from '../tool-runtime/extensions.ts';
import { Hooks } from '../tool-runtime/hooks.ts';
import { Shards } from '../workers/builtin/shards.ts';
import { serveControl, type Control } from './control/socket.ts';
import type { SessionRef } from '../rollout/session-folder.ts';
import { processTagOf, USED_HOSTS } from './store.ts';
import { loadExtensions } from './load-extensions.ts';
import { Events } from './control/events.ts';
import { redactedText } from './control/streamed-text.ts';
import { RecentEvents } from './control/view-update.ts';
import { ActivityLog } from './activity-log.ts';
import { trimCachesAfter } from './caches.ts';
import { isDiskFull } from '../core/full-disk.ts';
import { RoomForRollout } from './room-for-rollout.ts';
import { keepAwake } from './keep-awake.ts';
import { openLog } from './log.ts';
import type { SessionOptions } from './options.ts';
import type { Preflight } from './preflight.ts';
import { HOST_PROGRAM, SHARD_PROGRAM } from './program-paths.ts';
import type { Run } from './run.ts';
import { StopController, endingOfFailure, endingOfStop, outlastsStop } from './stop.ts';
import { wireAgents, type AgentServices } from './wire-agents.ts';
import { resultOf, tasksOf, treeOf, type Tree } from './control/views.ts';
import { recordSessionEnd } from './records.ts';

/** The parts of a running session. */
export interface Session extends AgentServices {
  id: string;
  preflight: Preflight;
  rollout: Rollout;
  hostPool: HostPool;
  hooks: Hooks;
  extensions: Extensions;
  /** Stops the session, in a way that can be resumed. */
  halt: (reason: unknown) => void;
  /** Aborts when the session is stopped, for whatever reason. */
  stopped: AbortSignal;
  onFault: (error: unknown) => void;
}

/** What a session runs. Before its first `await`, the function must have registered the root and given it an assignment. */
export type Work = () => Promise<Ending>;

export interface SessionLaunch {
  ref: SessionRef;
  preflight: Preflight;
  options: SessionOptions & { isChat?: boolean };
  isResumed: boolean;
  otherSessions?: OtherSessions;
  /** Set if the records are copied to another session, which exports their spans. */
  isTracedElsewhere?: boolean;
  /** Releases the session's lock. Called once nothing more will be written, even if the launch fails. */
  unlock: () => Promise<void>;
  /** Creates or reopens the rollout, and records that a run begins. */
  openRollout(options: RolloutOptions): Promise<Rollout>;
  /** Prepares the work that the session will run. If this throws, nothing has started, and no event is sent. */
  prepare(session: Session): Promise<Work>;
}

/** Wires the parts of a session together, runs its work, and takes them apart again. */
export async function launchSession(launch: SessionLaunch): Promise<Run> {
  const { id, folder } = launch.ref;
  const stopper = new StopController();
  const events = new Events(launch.options.onEvent, stopper.halt);
  /** Called last to first, so that each part is closed before those that it was built on. */
  const closers: (() => unknown)[] = [];
  const close = async (): Promise<void> => {
    for (const closer of closers.toReversed()) await closer();
    await launch.unlock();
  };

  try {
    const session = await assemble(launch, stopper, events, closers);
    const { rollout, supervisor, controls } = session;
    const work = await launch.prepare(session);
    await session.hooks.sessionStarts(launch.isResumed, launch.options.signal);
    const tree = (): Tree => treeOf(id, rollout.state, true, Date.now());
    const cancel: Control['cancel'] = async (request) => {
      if (supervisor.registry.find(request.agent).address !== ROOT) return controls.cancel(request);
      stopper.cancel(CANCELLED_BY_USER);
      await result;
      return ROOT;
    };
    // The socket is closed last, because other processes take an open socket to mean that the session is live.
    closers.unshift(await serveControl(folder, { ...controls, cancel, tree: async () => tree() }));
    const ending = runToEnd(session, work, stopper, events);
    closers.push(onAbort(launch.options.signal, () => stopper.cancel('The run was interrupted.')));
    const result = ending.then((end) => session.hooks.sessionEnded(resultOf(id, rollout.state, end))).finally(close);
    const kind = rollout.state.header?.plan === undefined ? 'prompt' : 'plan';
    const tasks: Run['tasks'] = () => tasksOf(rollout.state, Date.now());
    return { id, folder, kind, tree, tasks, subscribe: events.subscribe, result };
  } catch (error) {
    await close();
    throw error;
  }
}

async function assemble(
  launch: SessionLaunch,
  { halt, pause, signal }: StopController,
  events: Events,
  closers: (() => unknown)[],
): Promise<Session> {
  const { ref, preflight, isResumed } = launch;
  const { locations, hosts, warn } = preflight;
  const { secrets, toolEnv, settings } = preflight.config;
  const redact = redactor(secrets);
  const roles = await preflight.roles();
  const recentEvents = new RecentEvents();
  events.subscribe({ onEvent: (event) => recentEvents.add(event) });
  const room = new RoomForRollout(
    ref.folder,
    settings.limits.outage_minutes * 60_000,
    launch.options.onUnrecorded,
    signal,
  );
  // On a full disk, only a session with a running plan waits for room. It pauses if none comes.
  const isRunningPlan = (): boolean => room.hooks !== undefined && rollout.state.plans.size > 0;
  const rollout: Rollout = await launch.openRollout({
    now: Date.now,
    redact,
    onRecord: events.publish,
    onFailure: (error) => (isDiskFull(error) && isRunningPlan() ? pause(error) : halt(error)),
    awaitRoom: async (failures) => isRunningPlan() && room.wait(failures),
  });
  closers.push(() => rollout.close());
  preflight.sendNoticesTo(rollout.notify);
  if (preflight.sessionSettings.overnight) closers.push(await keepAwake(toolEnv, warn));
  // Creates the runtime folder, in which later starts cache compiled code.
  orElse('', runtimeFolder);
  const stallSeconds = settings.limits.stall_seconds;
  const { logger, close: closeLog } = openLog(ref.folder, preflight.logLevel, redact);
  const activityLog = new ActivityLog(logger, stallSeconds * 1000, redact);
  events.subscribe(activityLog);
  closers.push(closeLog, () => activityLog.close());
  logger.info({ session: ref.id, pid: process.pid, node: process.version, platform: process.platform }, 'started');

  const hostPool = new HostPool({
    config: hosts,
    locations,
    session: ref,
    program: HOST_PROGRAM,
    env: toolEnv,
    tagPrefix: processTagOf(ref.folder),
    stallSeconds,
    log: (message) => logger.info({ part: 'host', host: 'local' }, message),
    wrapApi: activityLog.watchHost,
    onRestart: (host, incarnation, reason) =>
      rollout.appendNoWait({ type: 'host.restarted', host, incarnation, reason }),
    onStatus(host, error) {
      rollout.appendNoWait({ type: 'host.status', host, error: error?.toJSON() });
      if (!error) writeFile(join(ref.folder, USED_HOSTS), '').catch(halt);
    },
    onGivenUp: halt,
  });
  closers.push(() => hostPool.close());
  closers.push(() => signal.aborted || trimCachesAfter(locations.home, ref.folder, hostPool.connectedRemotes));
  closers.push(onAbort(signal, () => hostPool.beginClose()));
  const { api } = hostPool.local;
  const about = { session: ref.id, project: locations.project, state: rollout.state };
  const claude = {
    hooks: preflight.config.setUp.hooks,
    transcript: rolloutFile(ref.folder),
    userHome: locations.userHome,
  };
  const hooks = new Hooks({ hooks: settings.hooks, claude, ...about, api, redact, warn });
  room.hooks = hooks;
  events.subscribe({ onEvent: (event) => hooks.alertFor(event) });
  events.subscribe({ onEvent: (event) => event.type === 'task.ended' && hooks.taskEnded(event) });
  if (preflight.config.traces && !launch.isTracedElsewhere) {
    const { Tracer } = await import('../traces/tracer.ts');
    const tell = (warning: string): void => (rollout.isSealed ? launch.options.onUnrecorded?.(warning) : warn(warning));
    const isCopied = rollout.state.header?.fleet !== undefined;
    const tracer = new Tracer({ ...ref, isCopied }, preflight.config.traces, redact, tell);
    events.subscribe(tracer);
    closers.push(() => tracer.close());
  }
  const { isChat = false } = launch.options;
  const privateFiles = { identityFiles: hosts.identityFiles, tokenFiles: preflight.config.tokenFiles };
  const sandbox = new Sandbox({ settings, locations, isChat, ...privateFiles, warnOnce: rollout.warnOnce });
  closers.push(() => sandbox.close());
  closers.push(() => hostPool.beginClose());
  const extensions = await loadExtensions(preflight);
  closers.push(() => extensions.mcp?.close());
  const shards = new Shards(SHARD_PROGRAM, stallSeconds);
  closers.push(() => shards.close());

  const onFault = (error: unknown): void => logger.error({ err: error }, 'fault');
  const parts = { ref, preflight, roles, rollout, hostPool, sandbox, extensions, hooks, shards, recentEvents, redact };
  const services = wireAgents({
    ...parts,
    isChat,
    attended: launch.options.attended ?? false,
    isResumed,
    otherSessions: launch.otherSessions,
    onPaused: pause,
    onRequestStep(agent, step) {
      activityLog.onRequestStep(agent, step);
      // Start the host while the model thinks. Starting it sooner would compete for CPU with myco's own start-up.
      if (step === 'sent') hostPool.warm();
    },
    onFault,
  });
  events.textSource = redactedText(services.supervisor, events, secrets);
  closers.push(() => services.hostTools.close());
  closers.push(() => services.requests.close());
  closers.push(() => services.outages.releaseAll());
  return { ...services, id: ref.id, preflight, rollout, hostPool, hooks, extensions, halt, stopped: signal, onFault };
}

async function runToEnd(
  { id, rollout, supervisor, hooks, onFault }: Session,
  work: Work,
  stopper: StopController,
  events: Events,
): Promise<Ending> {
  const working = work().catch((error: unknown): Ending => {
    if (!stopper.stop) onFault(error);
    stopper.halt(error);
    return endingOfFailure(id, rollout.state, error);
  });
  const unhook = onAbort(stopper.signal, () => {
    rollout.seal((entry) => outlastsStop(entry, rollout.state));
    supervisor.stop(new MycoError('Cancelled', 'The session has stopped.'));
  });
  // The first event tells the user that the session exists, so its prompt or plan must be on disk by then.
  await rollout.synced().catch(fallBackTo(undefined));
  events.release();
  const workEnding = await working;
  await supervisor.finish();
  await rollout.synced().then(() => hooks.settled(), fallBackTo(undefined));
  unhook();
  const ending = stopper.stop ? endingOfStop(id, rollout.state, stopper.stop) : workEnding;
  const recorded = recordSessionEnd<Promise<Ending>>(rollout, ending);
  rollout.seal(() => false);
  // If the last record cannot be written, the session is reported as stopped and resumable.
  return recorded.catch((error: unknown) =>
    ending.status === 'paused' ? ending : endingOfFailure(id, rollout.state, error),
  );
}

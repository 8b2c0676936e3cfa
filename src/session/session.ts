import { rm } from 'node:fs/promises';
import { customAlphabet } from 'nanoid';
import { onAbort } from '../core/abort.ts';
import { ROOT } from '../core/address.ts';
import { MycoError } from '../core/errors.ts';
import { redactor } from '../core/secrets.ts';
import { LocalHost } from '../hosts/local.ts';
import { FORMAT_VERSION, type EntryOf } from '../rollout/records.ts';
import { Rollout } from '../rollout/rollout.ts';
import { Admissions } from '../supervisor/admission.ts';
import { Shards } from '../supervisor/shards.ts';
import { serveControl } from './control.ts';
import { sessionRef } from './directory.ts';
import { Events } from './events.ts';
import { openLog } from './log.ts';
import type { SessionOptions } from './options.ts';
import type { Preflight } from './preflight.ts';
import { HOST_PROGRAM, SHARD_PROGRAM } from './programs.ts';
import { assembleTeam, type Team } from './team.ts';
import { resultOf, tasksOf, treeOf, type Result, type TaskView, type Tree } from './views.ts';

/** Safe in a branch name and on any file system, and with nothing to misread. */
const newSessionId = customAlphabet('23456789abcdefghjkmnpqrstuvwxyz', 10);

const LONGEST_TITLE = 200;

export type Ending = Omit<EntryOf<'session.ended'>, 'type'>;

/** A session under way. */
export interface Run {
  id: string;
  /** Holds its rollout and its log. */
  folder: string;
  tasks(): TaskView[];
  tree(): Tree;
  /** Resolves when all has stopped, whether the run went well or not. */
  result: Promise<Result>;
}

/** What the work of a session has to work with. */
export interface Session extends Team {
  rollout: Rollout;
  host: LocalHost;
}

/** Before it first waits, it must have enlisted the root and set it to work. */
export type Work = () => Promise<Ending>;

/**
 * Opens a session and runs the work that `prepare` resolves with.
 * If `prepare` throws, nothing has started: the session is removed again, and no event was sent.
 */
export async function startSession(
  preflight: Preflight,
  options: SessionOptions & { title: string },
  prepare: (session: Session) => Promise<Work>,
): Promise<Run> {
  const { home, project, cwd } = preflight.locations;
  const roles = await preflight.roles();
  const ref = sessionRef(home, newSessionId());
  const { id, folder } = ref;
  const redact = redactor(preflight.config.secrets);
  const stop = new AbortController();
  const halt = (error: unknown): void => stop.abort(MycoError.from(error));

  const events = new Events(options.onEvent, halt);
  const rollout = await Rollout.create(folder, { now: Date.now, redact, onRecord: events.publish, onFailure: halt });
  rollout.note({
    type: 'session',
    version: FORMAT_VERSION,
    id,
    project,
    cwd,
    title: redact(options.title).slice(0, LONGEST_TITLE),
  });
  preflight.sayInto((notice) => rollout.note(notice));
  const log = openLog(folder, redact);
  const { logger } = log;
  logger.info({ session: id, pid: process.pid, node: process.version, platform: process.platform }, 'started');

  const onFault = (error: unknown): void => logger.error({ err: error }, 'fault');
  const stallSeconds = preflight.config.settings.limits.stall_seconds;
  const host = new LocalHost({
    program: HOST_PROGRAM,
    env: preflight.config.toolEnv,
    stallSeconds,
    log: (message) => logger.info({ host: 'local' }, message),
    onRestart: (incarnation, reason) => rollout.note({ type: 'host.restarted', host: 'local', incarnation, reason }),
    onGivenUp: halt,
  });
  const shards = new Shards(SHARD_PROGRAM, stallSeconds);
  const admissions = new Admissions();
  const team = assembleTeam({
    ref,
    preflight,
    roles,
    attended: options.attended ?? false,
    rollout,
    host: host.api,
    shards,
    admissions,
    onFault,
  });
  const tree = (): Tree => treeOf(id, rollout.state, true, Date.now());
  const close = async (): Promise<void> => {
    admissions.close();
    await shards.close();
    await host.close();
    await rollout.close();
    log.close();
  };

  async function finish(work: Work): Promise<Result> {
    const { supervisor } = team;
    const unhook = onAbort(options.signal, () => halt(new MycoError('Cancelled', 'The run was interrupted.')));
    events.release();
    const working = work();
    onAbort(stop.signal, () => void supervisor.cancel(supervisor.roster.get(ROOT), MycoError.from(stop.signal.reason)));
    let ending: Ending;
    try {
      ending = await rollout.append({ type: 'session.ended', ...(await working) });
    } catch (thrown) {
      onFault(thrown);
      halt(thrown);
      ending = { status: 'failed', text: '', landed: false, error: MycoError.from(thrown).toJSON() };
      rollout.note({ type: 'session.ended', ...ending });
    }
    unhook();
    logger.info({ status: ending.status }, 'ended');
    await close();
    return resultOf(id, rollout.state, ending);
  }

  try {
    const work = await prepare({ ...team, rollout, host });
    const stopServing = await serveControl(folder, { ...team.controls, tree: async () => tree() });
    return {
      id,
      folder,
      tree,
      tasks: () => tasksOf(rollout.state, Date.now()),
      result: finish(work).finally(stopServing),
    };
  } catch (error) {
    await close();
    await rm(folder, { recursive: true, force: true });
    throw error;
  }
}

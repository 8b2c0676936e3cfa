import { localWorkFolder } from '../../hosts/work-folder.ts';
import { readHistory } from '../../rollout/history.ts';
import type { RolloutRecord } from '../../rollout/records.ts';
import { Rollout, type RolloutOptions } from '../../rollout/rollout.ts';
import type { SessionOptions } from '../../session/options.ts';
import { redirectAgents, relocated } from '../../session/relocation.ts';
import type { Run } from '../../session/run.ts';
import { launchSession, type SessionLaunch } from '../../session/session.ts';
import { beginRollout } from '../../session/start.ts';
import type { TaskEntry, TimedRecord } from '../git/journal-entries.ts';
import { recordResume } from '../../session/records.ts';
import { fallBackTo } from '../../core/errors.ts';

export interface WorkerSessionOptions
  extends
    Pick<SessionLaunch, 'ref' | 'preflight' | 'prepare' | 'otherSessions'>,
    Pick<SessionOptions, 'signal' | 'attended'> {
  /** The checkpoints that the session continues from. Empty for a new session. */
  checkpoints: TaskEntry[];
  /** Called with each record that is not from `checkpoints`, once the record is on disk. */
  onRecord: (record: RolloutRecord) => void;
}

/** Launches an ordinary session on a fleet worker. The session takes no lock, because no other process uses its folder. */
export function launchOnWorker(launch: WorkerSessionOptions): Promise<Run> {
  const { ref, preflight, checkpoints, onRecord, otherSessions, ...options } = launch;
  const prepare: SessionLaunch['prepare'] = (session) => {
    // The hooks that notify the user run on the machine that follows the run, and not here.
    session.hooks.mute();
    return launch.prepare(session);
  };
  const openRollout: SessionLaunch['openRollout'] = async (defaults) => {
    const observed: RolloutOptions = {
      ...defaults,
      onRecord(record) {
        onRecord(record);
        defaults.onRecord(record);
      },
    };
    if (checkpoints.length === 0) return beginRollout(ref, preflight, { title: '' }, observed);
    await restore(ref.folder, localWorkFolder(preflight.locations, ref.folder), checkpoints, { ...defaults, onRecord });
    const rollout = await Rollout.reopen(ref.folder, await readHistory(ref.folder), observed);
    recordResume(rollout, preflight.sessionSettings).catch(fallBackTo(undefined));
    return rollout;
  };
  const isResumed = checkpoints.length > 0;
  return launchSession({
    ref,
    preflight,
    prepare,
    options,
    openRollout,
    isResumed,
    otherSessions,
    isTracedElsewhere: true,
    unlock: async () => undefined,
  });
}

export function toTimedRecord({ seq: _seq, time, ...entry }: RolloutRecord): TimedRecord {
  return { time, entry };
}

/** Writes a rollout from the records of `checkpoints`, with their paths moved to the work folder `work`. */
async function restore(folder: string, work: string, checkpoints: TaskEntry[], options: RolloutOptions): Promise<void> {
  const count = checkpoints.reduce((sum, { records }) => sum + records.length, 0);
  let time = 0;
  const onRecord = (record: RolloutRecord): void => (record.seq > count ? options.onRecord(record) : undefined);
  const rollout = await Rollout.create(folder, { ...options, now: () => time, onRecord });
  try {
    for (const checkpoint of checkpoints)
      for (const record of checkpoint.records) {
        time = record.time;
        rollout.appendNoWait(relocated(record.entry, checkpoint.folder, work));
      }
    time = Date.now();
    const why = 'Your task has been taken up again from a checkpoint, without the files that git ignores';
    await redirectAgents(rollout, checkpoints.at(-1)?.folder ?? work, why);
    await rollout.synced();
  } finally {
    await rollout.close();
  }
}

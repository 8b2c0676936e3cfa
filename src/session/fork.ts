import { existsSync } from 'node:fs';
import { rename, rm } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { locate, type Locations } from '../config/locations.ts';
import { errnoOf, fallBackTo, MycoError } from '../core/errors.ts';
import { isUnder } from '../core/paths.ts';
import { localWorkFolder } from '../hosts/work-folder.ts';
import { syncFolder } from '../rollout/blobs.ts';
import { readHistory } from '../rollout/history.ts';
import { holdsUnlandedWork } from '../rollout/plan-facts.ts';
import { FORMAT_VERSION, type Entry, type RolloutRecord } from '../rollout/records.ts';
import { replay } from '../rollout/replay.ts';
import { Rollout } from '../rollout/rollout.ts';
import type { SessionState } from '../rollout/state.ts';
import { unwritable } from '../rollout/writer.ts';
import { copyWorktree, createBranches } from '../workspace/fork-worktrees.ts';
import { isLive } from './control/socket.ts';
import { sessionRef, type SessionRef } from '../rollout/session-folder.ts';
import { findSessionRef, newSessionId } from './store.ts';
import { withGit } from './standalone-hosts.ts';
import { checkOptions, type ForkOptions } from './options.ts';
import { redirectAgents, relocated } from './relocation.ts';
import { refuseIfNotResumable } from './resume-checks.ts';
import { unlandedBranch } from './stop.ts';
import { recordSessionEnd } from './records.ts';

/** How much of a long rollout is copied between two waits for the disk. */
const BYTES_IN_FLIGHT = 4 * 1024 * 1024;

const ignore = (): void => undefined;

export interface Fork {
  /** The new session. */
  session: string;
  /** The original, and the `seq` of the last record that was taken from it. */
  from: string;
  at: number;
}

/** Makes a session that starts from one record of another. The original is only read, and so may be live or damaged. */
export async function forkSession(options: ForkOptions): Promise<Fork> {
  checkOptions(options);
  const { cwd = process.cwd(), env = process.env } = options;
  const locations = locate(cwd, env);
  const original = await findSessionRef(locations, options.session);
  const wasLive = await isLive(original.folder);
  const history = await readHistory(original.folder, { last: options.at });
  const { state, header } = history;
  if (header.fleet) {
    const hint = 'Run its plan again, which starts from what has landed.';
    throw new MycoError('UsageInvalid', `Session ${original.id} ran on a fleet, so it cannot be forked.`, { hint });
  }
  if (options.prompt !== undefined) refuseIfNotResumable(history, options.prompt);
  const { at = state.lastSeq } = options;
  if (at > state.lastSeq) {
    const hint = '`myco logs --json` shows the `seq` of each record.';
    const message = `--at is ${at}, but session ${original.id} has only ${state.lastSeq} records.`;
    throw new MycoError('UsageInvalid', message, { hint });
  }

  const fork = sessionRef(locations.home, newSessionId());
  // The folder stays hidden from the list of sessions until the copy is complete.
  const staging = join(dirname(fork.folder), `.${fork.id}`);
  try {
    const copy = await copyRollout(original, fork, staging, at);
    const work = localWorkFolder(locations, original.folder);
    // Copy the worktrees only when forking a stopped session at its last record. Otherwise their files are newer than the fork's records.
    const isLatest = !wasLive && (options.at === undefined || (await isLastRecord(original, at)));
    for (const { started, ending } of isLatest ? state.tasks.values() : []) {
      if (!started?.branch || started.host || ending || !isUnder(started.folder, work)) continue;
      const target = started.folder.replaceAll(original.id, fork.id).replace(fork.folder, () => staging);
      await copyWorktree(started.folder, target, original.id, fork.id);
    }
    if (existsSync(header.project)) await createForkBranches(copy, { ...locations, project: header.project }, env);
    await rename(staging, fork.folder);
    await syncFolder(dirname(fork.folder));
  } catch (error) {
    for (const folder of [staging, localWorkFolder(locations, fork.folder)])
      await rm(folder, { recursive: true, force: true });
    throw errnoOf(error) ? unwritable(fork.folder, error) : error;
  }
  return { session: fork.id, from: original.id, at };
}

async function copyRollout(original: SessionRef, fork: SessionRef, folder: string, at: number): Promise<SessionState> {
  let time = Date.now();
  const redact = (words: string): string => words;
  const rollout = await Rollout.create(folder, { now: () => time, redact, onRecord: ignore, onFailure: ignore });
  try {
    let unsynced = 0;
    for await (const [record, { length }] of replay(original.folder)) {
      if (record.seq > 1) time = record.time;
      rollout.appendNoWait(entryInFork(record, original.id, fork.id, at));
      if (record.seq === at) break;
      if ((unsynced += length) < BYTES_IN_FLIGHT) continue;
      await rollout.synced();
      unsynced = 0;
    }
    time = Date.now();
    if (rollout.state.ending?.resumable !== false) {
      await redirectAgents(rollout, original.id, 'This session is now a fork');
      const text = `Forked from ${original.id} at record ${at}.`;
      const branch = unlandedBranch(rollout.state);
      await recordSessionEnd(rollout, { status: 'paused', text, landed: false, branch, resumable: true });
    }
    await rollout.synced();
    return rollout.state;
  } finally {
    await rollout.close();
  }
}

function entryInFork({ seq: _seq, time: _time, ...entry }: RolloutRecord, from: string, to: string, at: number): Entry {
  return entry.type === 'session'
    ? { ...entry, version: FORMAT_VERSION, id: to, forkOf: { session: from, seq: at } }
    : relocated(entry, from, to);
}

async function isLastRecord({ folder }: SessionRef, seq: number): Promise<boolean> {
  const last = await readHistory(folder, { last: seq + 1 }).catch(fallBackTo(undefined));
  return last?.state.lastSeq === seq;
}

async function createForkBranches(state: SessionState, locations: Locations, env: NodeJS.ProcessEnv): Promise<void> {
  const planBranches = [...state.plans.values()]
    .filter(holdsUnlandedWork)
    .flatMap(({ started: { branch }, tip }) => (branch && tip ? [[branch, tip] as const] : []));
  const taskBranches = [...state.tasks.values()].flatMap(({ started, savedCommit, status }) =>
    started?.branch && savedCommit && status !== 'done' ? [[started.branch, savedCommit] as const] : [],
  );
  if (planBranches.length + taskBranches.length === 0) return;
  await withGit(locations, env, (git) => createBranches(git, [...planBranches, ...taskBranches]));
}

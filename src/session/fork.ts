import { existsSync } from 'node:fs';
import { rename, rm } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { loadConfig } from '../config/config.ts';
import { locate, type Locations } from '../config/locations.ts';
import { isWithin, MYCO } from '../core/address.ts';
import { errnoOf, MycoError } from '../core/errors.ts';
import { text } from '../core/messages.ts';
import { LocalHost } from '../hosts/local.ts';
import { syncFolder } from '../rollout/blobs.ts';
import { readHistory } from '../rollout/history.ts';
import { holdsUnlandedWork } from '../rollout/plan-facts.ts';
import { isTranscriptEntry, type Entry, type RolloutRecord } from '../rollout/records.ts';
import { replay } from '../rollout/replay.ts';
import { Rollout } from '../rollout/rollout.ts';
import type { SessionState } from '../rollout/state.ts';
import { unwritable } from '../rollout/writer.ts';
import { copyWorktree, createBranches } from '../workspace/forking.ts';
import { isLive } from './control.ts';
import { findSession, newSessionId, sessionRef, type SessionRef } from './directory.ts';
import { checkOptions, type ForkOptions } from './options.ts';
import { HOST_PROGRAM } from './programs.ts';
import { processMarkOf } from './session.ts';
import { unlandedBranch } from './stop.ts';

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

/** Makes a session that starts as another was at some record. It only reads the original, which may be live or damaged. */
export async function forkSession(options: ForkOptions): Promise<Fork> {
  checkOptions(options);
  const { cwd = process.cwd(), env = process.env } = options;
  const locations = locate(cwd, env);
  const original = await findSession(locations, options.session);
  const wasLive = await isLive(original.folder);
  const { state, header } = await readHistory(original.folder, options.at);
  const { at = state.lastSeq } = options;
  if (at > state.lastSeq) {
    const hint = '`myco logs --json` shows the `seq` of each record.';
    throw new MycoError(
      'UsageInvalid',
      `--at is ${at}, but session ${original.id} has only ${state.lastSeq} records.`,
      { hint },
    );
  }

  const fork = sessionRef(locations.home, newSessionId());
  // No one sees it until it is whole.
  const draft = join(dirname(fork.folder), `.${fork.id}`);
  try {
    const copy = await copyRollout(original, fork, draft, at);
    // A worktree is only as the rollout describes it if nothing has happened since.
    const isLatest = !wasLive && (options.at === undefined || (await isLastRecord(original, at)));
    for (const { started, ending } of isLatest ? state.tasks.values() : []) {
      if (!started?.branch || ending || !started.folder.startsWith(original.folder)) continue;
      await copyWorktree(
        started.folder,
        join(draft, started.folder.slice(original.folder.length)),
        original.id,
        fork.id,
      );
    }
    if (existsSync(header.project)) await branchOff(copy, { ...locations, project: header.project }, fork, env);
    await rename(draft, fork.folder);
    await syncFolder(dirname(fork.folder));
  } catch (error) {
    await rm(draft, { recursive: true, force: true });
    throw errnoOf(error) ? unwritable(fork.folder, error) : error;
  }
  return { session: fork.id, from: original.id, at };
}

async function copyRollout(original: SessionRef, fork: SessionRef, folder: string, at: number): Promise<SessionState> {
  let time = Date.now();
  const rollout = await Rollout.create(folder, {
    now: () => time,
    redact: (words) => words,
    onRecord: ignore,
    onFailure: ignore,
  });
  try {
    let unsynced = 0;
    for await (const [record, { length }] of replay(original.folder)) {
      if (record.seq > 1) time = record.time;
      rollout.note(entryInFork(record, original.id, fork.id, at));
      if (record.seq === at) break;
      if ((unsynced += length) < BYTES_IN_FLIGHT) continue;
      await rollout.synced();
      unsynced = 0;
    }
    time = Date.now();
    if (rollout.state.ending?.resumable !== false) noteFork(rollout, original.id, at);
    await rollout.synced();
    return rollout.state;
  } finally {
    await rollout.close();
  }
}

/** Branches and folders have the session's id in their names. What a model has seen or said cannot be changed. */
function entryInFork({ seq: _seq, time: _time, ...entry }: RolloutRecord, from: string, to: string, at: number): Entry {
  if (entry.type === 'session') return { ...entry, id: to, forkOf: { session: from, seq: at } };
  if (isTranscriptEntry(entry) || entry.type === 'prefix' || entry.type === 'plan.commissioned') return entry;
  return JSON.parse(JSON.stringify(entry).replaceAll(from, to)) as Entry;
}

function noteFork(rollout: Rollout, from: string, at: number): void {
  const { state } = rollout;
  for (const { address, started, ending } of state.tasks.values()) {
    if (!started?.branch || ending) continue;
    const content = text(
      `This session is now a fork. The folder of ${address} has moved to ${started.folder}; never use the old one.`,
    );
    const readers = [...state.agents.values()].filter(
      (agent) => agent.turns.total > 0 && isWithin(agent.address, address),
    );
    for (const reader of readers)
      rollout.note({ type: 'mail', to: reader.address, from: MYCO, kind: 'notice', content });
  }
  const note = `Forked from ${from} at record ${at}.`;
  rollout.note({
    type: 'session.ended',
    status: 'paused',
    text: note,
    landed: false,
    branch: unlandedBranch(state),
    resumable: true,
  });
}

async function isLastRecord({ folder }: SessionRef, seq: number): Promise<boolean> {
  const last = await readHistory(folder, seq + 1).catch(() => undefined);
  return last?.state.lastSeq === seq;
}

async function branchOff(
  state: SessionState,
  locations: Locations,
  fork: SessionRef,
  env: NodeJS.ProcessEnv,
): Promise<void> {
  const ofPlans = [...state.plans.values()]
    .filter(holdsUnlandedWork)
    .flatMap(({ started: { branch }, tip }) => (branch && tip ? [[branch, tip] as const] : []));
  const ofTasks = [...state.tasks.values()].flatMap(({ started, saved, status }) =>
    started?.branch && saved && status !== 'done' ? [[started.branch, saved] as const] : [],
  );
  if (ofPlans.length + ofTasks.length === 0) return;
  const { toolEnv, settings } = loadConfig(locations, env, {});
  const host = new LocalHost({
    program: HOST_PROGRAM,
    env: toolEnv,
    mark: processMarkOf(fork.folder),
    stallSeconds: settings.limits.stall_seconds,
    log: ignore,
    onRestart: ignore,
    onGivenUp: ignore,
  });
  await createBranches(host.api, locations.project, [...ofPlans, ...ofTasks]).finally(() => host.close());
}

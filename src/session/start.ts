import { rm } from 'node:fs/promises';
import { startOf } from '../core/cuts.ts';
import { fallBackTo } from '../core/errors.ts';
import { FORMAT_VERSION, type EntryOf } from '../rollout/records.ts';
import { Rollout, type RolloutOptions } from '../rollout/rollout.ts';
import { sessionRef, type SessionRef } from '../rollout/session-folder.ts';
import { LONGEST_TITLE, newSessionId } from './store.ts';
import { lockSession } from './lock.ts';
import type { SessionOptions } from './options.ts';
import type { Preflight } from './preflight.ts';
import type { Run } from './run.ts';
import { launchSession, type SessionLaunch } from './session.ts';

type Purpose = Pick<EntryOf<'session'>, 'title' | 'plan' | 'draft' | 'fleet'>;

/** Starts a new session. If `prepare` throws, the session is removed again. */
export async function startSession(
  preflight: Preflight,
  options: SessionOptions,
  purpose: Purpose,
  prepare: SessionLaunch['prepare'],
): Promise<Run> {
  const ref = sessionRef(preflight.locations.home, newSessionId());
  const openRollout: SessionLaunch['openRollout'] = (rolloutOptions) =>
    beginRollout(ref, preflight, purpose, rolloutOptions);
  try {
    const unlock = await lockSession(ref);
    return await launchSession({ ref, preflight, options, isResumed: false, unlock, openRollout, prepare });
  } catch (error) {
    await rm(ref.folder, { recursive: true, force: true }).catch(fallBackTo(undefined));
    throw error;
  }
}

/** Creates a rollout, and records its header. */
export async function beginRollout(
  { id, folder }: SessionRef,
  preflight: Preflight,
  { title, ...purpose }: Purpose,
  options: RolloutOptions,
): Promise<Rollout> {
  const { project, cwd } = preflight.locations;
  const rollout = await Rollout.create(folder, options);
  const header = { project, cwd, title: startOf(options.redact(title), LONGEST_TITLE), ...purpose };
  rollout.appendNoWait({ type: 'session', version: FORMAT_VERSION, id, ...header, terms: preflight.sessionSettings });
  return rollout;
}

import { rm } from 'node:fs/promises';
import { FORMAT_VERSION, type EntryOf } from '../rollout/records.ts';
import { Rollout } from '../rollout/rollout.ts';
import { LONGEST_TITLE, newSessionId, sessionRef } from './directory.ts';
import { lockSession } from './lock.ts';
import type { SessionOptions } from './options.ts';
import type { Preflight } from './preflight.ts';
import type { Run } from './run.ts';
import { launchSession, type Launch } from './session.ts';

/** Starts a new session. If `prepare` throws, the session is removed again. */
export async function startSession(
  preflight: Preflight,
  options: SessionOptions,
  { title, ...purpose }: Pick<EntryOf<'session'>, 'title' | 'plan' | 'draft'>,
  prepare: Launch['prepare'],
): Promise<Run> {
  const { home, project, cwd } = preflight.locations;
  const ref = sessionRef(home, newSessionId());
  const openRollout: Launch['openRollout'] = async (rolloutOptions) => {
    const rollout = await Rollout.create(ref.folder, rolloutOptions);
    const label = { project, cwd, title: rolloutOptions.redact(title).slice(0, LONGEST_TITLE), ...purpose };
    rollout.note({ type: 'session', version: FORMAT_VERSION, id: ref.id, ...label, terms: preflight.terms });
    return rollout;
  };
  try {
    const unlock = await lockSession(ref);
    return await launchSession({ ref, preflight, options, isResumed: false, unlock, openRollout, prepare });
  } catch (error) {
    await rm(ref.folder, { recursive: true, force: true }).catch(() => undefined);
    throw error;
  }
}

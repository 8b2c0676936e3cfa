/* Writes the records that are about a session as a whole. */
import type { Ending, EntryOf, SessionSettings } from '../rollout/records.ts';
import type { Rollout } from '../rollout/rollout.ts';

export function recordResume(rollout: Rollout, terms: SessionSettings): Promise<unknown> {
  return rollout.append({ type: 'session.resumed', terms });
}

export function recordSessionEnd<T>(log: { append(entry: EntryOf<'session.ended'>): T }, ending: Ending): T {
  return log.append({ type: 'session.ended', ...ending });
}

export function recordMeta(rollout: Rollout, changes: Omit<EntryOf<'meta'>, 'type'>): Promise<unknown> {
  return rollout.append({ type: 'meta', ...changes });
}

export function recordFleetEnd(rollout: Rollout): Promise<unknown> {
  return rollout.append({ type: 'fleet.ended' });
}

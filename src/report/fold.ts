import { messageOf } from '../core/errors.ts';
import type { RecordOf, RolloutRecord } from '../rollout/records.ts';
import { damaged, replay } from '../rollout/replay.ts';
import type { SessionState } from '../rollout/state.ts';

/** Streams a session into `state`, and shows each record to `visit` once it is applied. Resolves with the first. */
export async function fold(
  sessionFolder: string,
  state: SessionState,
  visit: (record: RolloutRecord) => void,
): Promise<RecordOf<'session'>> {
  for await (const [record] of replay(sessionFolder)) {
    try {
      state.apply(record);
    } catch (error) {
      throw damaged(sessionFolder, record.seq, messageOf(error));
    }
    visit(record);
  }
  if (!state.header) throw damaged(sessionFolder, 1, 'it does not say what session this is.');
  return state.header;
}

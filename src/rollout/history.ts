import { messageOf } from '../core/errors.ts';
import type { RecordOf } from './records.ts';
import { damaged, replay } from './replay.ts';
import { SessionState } from './state.ts';
import { Transcripts } from './transcripts.ts';

/** A rollout that has been read back. */
export interface History {
  header: RecordOf<'session'>;
  state: SessionState;
  transcripts: Transcripts;
  /** The size of its whole records. */
  bytes: number;
}

/** Folds a session's records, as far as record `last`. What follows that one may be damaged. */
export async function readHistory(sessionFolder: string, last = Infinity): Promise<History> {
  const [state, transcripts] = [new SessionState(), new Transcripts()];
  let bytes = 0;
  for await (const [record, place] of replay(sessionFolder)) {
    try {
      state.apply(record);
    } catch (error) {
      throw damaged(sessionFolder, record.seq, messageOf(error));
    }
    transcripts.add(record, place);
    bytes += place.length;
    if (record.seq === last) break;
  }
  if (!state.header) throw damaged(sessionFolder, 1, 'it does not say what session this is.');
  return { header: state.header, state, transcripts, bytes };
}

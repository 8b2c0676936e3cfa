import { isBug, messageOf } from '../core/errors.ts';
import type { RecordOf, RolloutRecord } from './records.ts';
import { damaged, replayInBatches } from './replay.ts';
import { SessionFold, type SessionState } from './state.ts';
import { Transcripts } from './transcripts.ts';

/** A rollout that has been read back. */
export interface History {
  header: RecordOf<'session'>;
  state: SessionState;
  /** The same object as `state`, for `Rollout.reopen`, which goes on adding to it. */
  fold: SessionFold;
  transcripts: Transcripts;
  /** The size of the file, without any torn last line. */
  bytes: number;
}

interface ReadOptions {
  /** The last record to read. What follows it may be damaged. */
  last?: number;
  /** Lets a reader follow the state as it grows: `visit` is called with each record after `state` has applied it. */
  state?: SessionFold;
  visit?: (record: RolloutRecord) => void;
}

export async function readHistory(
  sessionFolder: string,
  { last, state = new SessionFold(), visit }: ReadOptions = {},
): Promise<History> {
  const transcripts = new Transcripts();
  let bytes = 0;
  reading: for await (const batch of replayInBatches(sessionFolder))
    for (const [record, position] of batch) {
      try {
        state.apply(record);
      } catch (error) {
        if (isBug(error)) throw error;
        throw damaged(sessionFolder, record.seq, messageOf(error));
      }
      transcripts.add(record, position);
      visit?.(record);
      bytes += position.length;
      if (record.seq === last) break reading;
    }
  if (!state.header) throw damaged(sessionFolder, 1, 'it does not say what session this is.');
  return { header: state.header, state, fold: state, transcripts, bytes };
}

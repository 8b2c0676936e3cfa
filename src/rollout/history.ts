import { isBug, messageOf } from '../core/errors.ts';
import type { RecordOf, RolloutRecord } from './records.ts';
import { damaged, stretchesOf } from './replay.ts';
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

interface Reading {
  /** The last record to read. What follows it may be damaged. */
  last?: number;
  /** For a reader that follows the fold as it goes: `visit` is shown each record once `state` has it. */
  state?: SessionState;
  visit?: (record: RolloutRecord) => void;
}

export async function readHistory(
  sessionFolder: string,
  { last, state = new SessionState(), visit }: Reading = {},
): Promise<History> {
  const transcripts = new Transcripts();
  let bytes = 0;
  reading: for await (const stretch of stretchesOf(sessionFolder))
    for (const [record, place] of stretch) {
      try {
        state.apply(record);
      } catch (error) {
        if (isBug(error)) throw error;
        throw damaged(sessionFolder, record.seq, messageOf(error));
      }
      transcripts.add(record, place);
      visit?.(record);
      bytes += place.length;
      if (record.seq === last) break reading;
    }
  if (!state.header) throw damaged(sessionFolder, 1, 'it does not say what session this is.');
  return { header: state.header, state, transcripts, bytes };
}

import type { Address } from '../core/address.ts';
import { isTranscriptEntry, type RolloutRecord } from './records.ts';
import type { RecordPosition } from './replay.ts';

type TranscriptPlace = RecordPosition & { isReply: boolean };

/** Where each agent's transcript is in the file. Only the places are kept, so memory does not grow with what was said. */
export class Transcripts {
  readonly #places = new Map<Address, TranscriptPlace[]>();
  /** The transcript before each agent's present one, for a viewer that has not caught up. */
  readonly #previous = new Map<Address, TranscriptPlace[]>();

  add(record: RolloutRecord, { seq, offset, length }: RecordPosition): void {
    if (record.type === 'compacted') this.#previous.set(record.agent, this.#of(record.agent).splice(0));
    if (isTranscriptEntry(record))
      this.#of(record.agent).push({ seq, offset, length, isReply: record.type === 'reply' });
    if (record.type !== 'agent.spawned' || !record.forkOf) return;
    const inherited = this.#of(record.forkOf);
    const asked = inherited.findLastIndex(({ isReply }) => isReply);
    this.#places.set(record.agent, inherited.slice(0, asked));
  }

  placesOf(agent: Address): readonly RecordPosition[] {
    return this.#of(agent);
  }

  /** The last `most` that come after record `seq`, across a compaction too. */
  placesAfter(agent: Address, seq: number, most: number): RecordPosition[] {
    const lately = [...(this.#previous.get(agent)?.slice(-most) ?? []), ...this.#of(agent).slice(-most)];
    return lately.filter((place) => place.seq > seq).slice(-most);
  }

  #of(agent: Address): TranscriptPlace[] {
    const places = this.#places.get(agent) ?? [];
    this.#places.set(agent, places);
    return places;
  }
}

import type { Address } from '../core/address.ts';
import { isTranscriptEntry, type RolloutRecord } from './records.ts';
import type { RecordPosition } from './replay.ts';

type TranscriptPosition = RecordPosition & { isReply: boolean };

/** Where each agent's transcript is in the file. Only the positions are kept, so memory does not grow with what was said. */
export class Transcripts {
  readonly #positions = new Map<Address, TranscriptPosition[]>();
  /** The transcript before each agent's last compaction or retry, for a viewer that has not caught up. */
  readonly #previous = new Map<Address, TranscriptPosition[]>();

  add(record: RolloutRecord, { seq, offset, length }: RecordPosition): void {
    if (record.type === 'compacted') this.#previous.set(record.agent, this.#currentPositions(record.agent).splice(0));
    if (record.type === 'task.retried' && !record.keepsTranscript)
      this.#previous.set(record.task, this.#currentPositions(record.task).splice(0));
    if (isTranscriptEntry(record))
      this.#currentPositions(record.agent).push({ seq, offset, length, isReply: record.type === 'reply' });
    if (record.type !== 'agent.spawned' || !record.forkOf) return;
    const inherited = this.#currentPositions(record.forkOf);
    const forkingReply = inherited.findLastIndex(({ isReply }) => isReply);
    this.#positions.set(record.agent, inherited.slice(0, forkingReply));
  }

  positionsOf(agent: Address): readonly RecordPosition[] {
    return this.#currentPositions(agent);
  }

  /** The last `most` positions after record `seq`, across a compaction too. */
  positionsAfter(agent: Address, seq: number, most: number): RecordPosition[] {
    const recent = [...(this.#previous.get(agent)?.slice(-most) ?? []), ...this.#currentPositions(agent).slice(-most)];
    return recent.filter((position) => position.seq > seq).slice(-most);
  }

  #currentPositions(agent: Address): TranscriptPosition[] {
    const positions = this.#positions.get(agent) ?? [];
    this.#positions.set(agent, positions);
    return positions;
  }
}

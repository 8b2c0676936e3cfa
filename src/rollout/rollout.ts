import type { Address } from '../core/address.ts';
import { MycoError } from '../core/errors.ts';
import type { Redact } from '../core/secrets.ts';
import { isTranscriptEntry, type Entry, type RolloutRecord, type TranscriptEntry } from './records.ts';
import { SessionState } from './state.ts';
import { RolloutWriter, type Place } from './writer.ts';

export interface RolloutOptions {
  now: () => number;
  redact: Redact;
  /** Called in order, for each record once it is durable. */
  onRecord: (record: RolloutRecord) => void;
  /** Nothing more can be recorded, so nothing more may be done. */
  onFailure: (error: MycoError) => void;
}

/** The log of a live session, and the state that is the fold of it. */
export class Rollout {
  readonly state = new SessionState();
  readonly #writer: RolloutWriter;
  readonly #options: RolloutOptions;
  /** Only the places are kept, so memory does not grow with what agents have said. */
  readonly #transcripts = new Map<Address, (Place & Pick<Entry, 'type'>)[]>();
  #seq = 0;

  private constructor(writer: RolloutWriter, options: RolloutOptions) {
    this.#writer = writer;
    this.#options = options;
  }

  static async create(folder: string, options: RolloutOptions): Promise<Rollout> {
    return new Rollout(await RolloutWriter.create(folder), options);
  }

  /** `state` shows the entry at once; the promise resolves when it is on disk. Await it before any effect. */
  async append<E extends Entry>(entry: E): Promise<E> {
    const json = JSON.stringify(entry);
    const body = this.#options.redact(json);
    const recorded = body === json ? entry : (JSON.parse(body) as E);
    const record: RolloutRecord = { seq: ++this.#seq, time: this.#options.now(), ...recorded };
    const { place, durable } = this.#writer.append(record, body);
    this.state.apply(record);
    if (isTranscriptEntry(record)) this.#placesOf(record.agent).push({ ...place, type: record.type });
    if (record.type === 'agent.spawned' && record.forkOf) {
      const places = this.#placesOf(record.forkOf);
      this.#transcripts.set(
        record.agent,
        places.slice(
          0,
          places.findLastIndex(({ type }) => type === 'reply'),
        ),
      );
    }

    try {
      await durable;
    } catch (error) {
      this.#options.onFailure(MycoError.from(error));
      throw error;
    }
    this.#options.onRecord(record);
    return recorded;
  }

  /** For an entry that no effect waits on. A failure still reaches `onFailure`. */
  note(entry: Entry): void {
    this.append(entry).catch(() => undefined);
  }

  readonly warn = (message: string): void => this.note({ type: 'notice', level: 'warning', message });

  transcriptLength(agent: Address): number {
    return this.#placesOf(agent).length;
  }

  async transcriptOf(agent: Address): Promise<TranscriptEntry[]> {
    return (await this.#writer.read(this.#placesOf(agent))).filter((record) => isTranscriptEntry(record));
  }

  close(): Promise<void> {
    return this.#writer.close();
  }

  #placesOf(agent: Address): (Place & Pick<Entry, 'type'>)[] {
    const places = this.#transcripts.get(agent) ?? [];
    this.#transcripts.set(agent, places);
    return places;
  }
}

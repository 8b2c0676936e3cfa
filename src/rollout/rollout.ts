import type { Address } from '../core/address.ts';
import { fallBackTo, MycoError } from '../core/errors.ts';
import type { Redact } from '../core/secrets.ts';
import { readHistory, type History } from './history.ts';
import { raiseVersion } from './raise-version.ts';
import {
  FORMAT_VERSION,
  isTranscriptEntry,
  type Entry,
  type RecordOf,
  type RolloutRecord,
  type TranscriptEntry,
} from './records.ts';
import { writeMeta } from './meta-file.ts';
import { SessionFold, type SessionState } from './state.ts';
import { Transcripts } from './transcripts.ts';
import { RolloutWriter, unwritable } from './writer.ts';

export interface RolloutOptions {
  now: () => number;
  redact: Redact;
  /** Called in order, for each record once it is durable. */
  onRecord: (record: RolloutRecord) => void;
  /** Called when a write fails. Nothing more can be recorded, so the session must stop. */
  onFailure: (error: MycoError) => void;
  awaitRoom?: RolloutWriter['awaitRoom'];
}

export type Notify = (level: RecordOf<'notice'>['level'], message: string) => void;

/** The log of a live session, and the state that is the fold of it. */
export class Rollout {
  readonly state: SessionState;
  readonly #warnings = new Set<string>();
  #admits: ((entry: Entry) => boolean) | undefined;

  private constructor(
    private readonly writer: RolloutWriter,
    private readonly options: RolloutOptions,
    private readonly fold: SessionFold,
    private readonly transcripts: Transcripts,
  ) {
    this.state = fold;
    writer.awaitRoom = options.awaitRoom;
  }

  static async create(folder: string, options: RolloutOptions): Promise<Rollout> {
    return new Rollout(await RolloutWriter.create(folder), options, new SessionFold(), new Transcripts());
  }

  /** Reopens a rollout for appending. The caller must have held the session's lock since before it read `history`. */
  static async reopen(
    folder: string,
    { header, fold, transcripts, bytes }: History,
    options: RolloutOptions,
  ): Promise<Rollout> {
    if (header.version < FORMAT_VERSION) {
      await raiseVersion(folder).catch((error: unknown) => Promise.reject(unwritable(folder, error)));
      // Read the history again: the new version may have lengthened the first line, which moves every other record in the file.
      return Rollout.reopen(folder, await readHistory(folder), options);
    }
    const { writer, torn } = await RolloutWriter.reopen(folder, bytes);
    const rollout = new Rollout(writer, options, fold, transcripts);
    if (torn)
      rollout.warn(`The last line of the rollout was torn, and is set aside in ${torn}. All before it is whole.`);
    return rollout;
  }

  /**
   * Appends an entry. `state` shows it at once; the promise resolves when it is on disk. Await it before any effect. `written` does
   * not wait for the fdatasync, and is enough if every effect that can follow waits for a later record.
   */
  async append<E extends Entry>(entry: E, until: 'written' | 'durable' = 'durable'): Promise<E> {
    if (this.#admits?.(entry) === false) throw stopped();
    const json = JSON.stringify(entry);
    const body = this.options.redact(json);
    const recorded = body === json ? entry : (JSON.parse(body) as E);
    const record: RolloutRecord = { seq: this.state.lastSeq + 1, time: this.options.now(), ...recorded };
    const { position, written, durable } = this.writer.append(record, body);
    this.fold.apply(record);
    this.transcripts.add(record, position);

    const published = durable.then(
      () => this.#publish(record),
      (error: MycoError) => {
        this.options.onFailure(error);
        throw error;
      },
    );
    // oxlint-disable-next-line myco/no-blind-catch -- `published` fails with the same error, once it has been reported.
    await (until === 'durable' ? published : Promise.race([published, written.catch(() => published)]));
    return recorded;
  }

  /** Appends an entry that no effect waits on. A failure still reaches `onFailure`. */
  appendNoWait(entry: Entry): void {
    this.append(entry).catch(fallBackTo(undefined));
  }

  /** Records something that the user is told. */
  readonly notify: Notify = (level, message) => this.appendNoWait({ type: 'notice', level, message });

  readonly warn = (message: string): void => this.notify('warning', message);

  /** Warns only the first time, for a problem that many agents may find. */
  readonly warnOnce = (message: string): void => {
    if (!this.#warnings.has(message)) this.warn(message);
    this.#warnings.add(message);
  };

  /** Resolves when every entry appended so far is on disk. */
  async synced(): Promise<void> {
    if (this.#admits) throw stopped();
    await this.writer.durable;
  }

  /** Makes `append` throw from now on for each entry that `admits` turns down, which also stops any effect that awaits the entry. */
  seal(admits: (entry: Entry) => boolean): void {
    this.#admits = admits;
  }

  get isSealed(): boolean {
    return this.#admits !== undefined;
  }

  async transcriptOf(agent: Address): Promise<RecordOf<TranscriptEntry['type']>[]> {
    return (await this.writer.read(this.transcripts.positionsOf(agent))).filter((record) => isTranscriptEntry(record));
  }

  /** Up to `most` of the agent's transcript records after `after`. Resolves when all appended records are on disk and published. */
  async latestOf(agent: Address, after: number, most: number): Promise<RolloutRecord[]> {
    const positions = this.transcripts.positionsAfter(agent, after, most);
    await this.writer.durable;
    return this.writer.read(positions);
  }

  close(): Promise<void> {
    return this.writer.close();
  }

  #publish(record: RolloutRecord): void {
    if (record.type === 'meta') writeMeta(this.writer.folder, this.state.meta);
    this.options.onRecord(record);
  }
}

function stopped(): MycoError {
  return new MycoError('Cancelled', 'The session has stopped.');
}

import { readHistory } from '../../rollout/history.ts';
import type { Entry, RolloutRecord } from '../../rollout/records.ts';
import { Rollout, type RolloutOptions } from '../../rollout/rollout.ts';

type Origin = NonNullable<RolloutRecord['origin']>;

/** An index of the records that the local rollout already has. */
class RecordIndex {
  /** For each journal, the number of the last record that was copied. */
  readonly lastCopied = new Map<string, number>();
  /** The local `seq` of each mail record, by its origin. */
  readonly mail = new Map<string, number>();
  /** The text of each notice. Every task's session writes the same notices, and one copy is enough. */
  readonly notices = new Set<string>();
  /** Every commit that a record names. A branch at any other commit was moved by the user. */
  readonly commits = new Set<string>();

  readonly add = (record: RolloutRecord): void => {
    if (record.origin) this.lastCopied.set(...record.origin);
    if (record.origin && record.type === 'mail') this.mail.set(record.origin.join(), record.seq);
    if (record.type === 'notice') this.notices.add(record.message);
    if ('commit' in record && record.commit) this.commits.add(record.commit);
  };
}

/** The user's copy of a fleet run's rollout. Each copied record stores its origin, so none is copied twice, even if myco is killed. */
export class LocalRollout {
  private constructor(
    readonly rollout: Rollout,
    private readonly index: RecordIndex,
    private readonly clock: { time?: number },
  ) {}

  /** Opens the local rollout in `folder`, and indexes its records. The caller must hold the session's lock. */
  static async open(folder: string, options: Pick<RolloutOptions, 'onRecord' | 'redact'>): Promise<LocalRollout> {
    const index = new RecordIndex();
    const clock: LocalRollout['clock'] = {};
    const history = await readHistory(folder, { visit: index.add });
    // A failed write is reported by `rollout.synced`.
    const onFailure = (): void => undefined;
    const now = (): number => clock.time ?? Date.now();
    return new LocalRollout(await Rollout.reopen(folder, history, { ...options, onFailure, now }), index, clock);
  }

  has([journal, number]: Origin): boolean {
    return number <= (this.index.lastCopied.get(journal) ?? 0);
  }

  mentionsCommit(commit: string): boolean {
    return this.index.commits.has(commit);
  }

  seqOfMail(origin: Origin): number | undefined {
    return this.index.mail.get(origin.join());
  }

  copy(origin: Origin, time: number, entry: Entry): void {
    const isKnown =
      (entry.type === 'notice' && this.index.notices.has(entry.message)) ||
      (entry.type === 'prefix' && this.rollout.state.prefixes.has(entry.id));
    if (!isKnown && !this.has(origin)) this.write({ origin, ...entry }, time);
  }

  write(entry: Entry & { origin?: Origin }, time = Date.now()): void {
    this.clock.time = time;
    this.rollout.appendNoWait(entry);
    this.clock.time = undefined;
    this.index.add({ ...entry, seq: this.rollout.state.lastSeq, time });
  }
}

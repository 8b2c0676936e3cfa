import type { Redact } from '../../core/secrets.ts';
import { readHistory } from '../../rollout/history.ts';
import type { Entry, RolloutRecord } from '../../rollout/records.ts';
import { Rollout, type RolloutOptions } from '../../rollout/rollout.ts';

type Origin = NonNullable<RolloutRecord['origin']>;

/** What a copybook must know of the records that it has. */
class Contents {
  /** The number of the last record of each journal. */
  readonly reach = new Map<string, number>();
  readonly mail = new Map<string, number>();
  /** Every task's session says what they all have to say. */
  readonly notices = new Set<string>();
  /** Those that a branch has been meant to hold. */
  readonly commits = new Set<string>();

  readonly add = (record: RolloutRecord): void => {
    if (record.origin) this.reach.set(...record.origin);
    if (record.origin && record.type === 'mail') this.mail.set(record.origin.join(), record.seq);
    if (record.type === 'notice') this.notices.add(record.message);
    if ('commit' in record && record.commit) this.commits.add(record.commit);
  };
}

/** The rollout of a fleet run. Each copy says where it is from, so none is ever made twice, whenever myco is killed. */
export class LocalRollout {
  private constructor(
    readonly rollout: Rollout,
    private readonly contents: Contents,
    private readonly clock: { time?: number },
  ) {}

  /** For the holder of the session's lock. */
  static async open(
    folder: string,
    options: Pick<RolloutOptions, 'onRecord'> & { redact: Redact },
  ): Promise<LocalRollout> {
    const contents = new Contents();
    const clock: LocalRollout['clock'] = {};
    const history = await readHistory(folder, { visit: contents.add });
    // `synced` throws it.
    const onFailure = (): void => undefined;
    return new LocalRollout(
      await Rollout.reopen(folder, history, { ...options, onFailure, now: () => clock.time ?? Date.now() }),
      contents,
      clock,
    );
  }

  has([journal, number]: Origin): boolean {
    return number <= (this.contents.reach.get(journal) ?? 0);
  }

  hasNamed(commit: string): boolean {
    return this.contents.commits.has(commit);
  }

  seqOfMail(origin: Origin): number | undefined {
    return this.contents.mail.get(origin.join());
  }

  copy(origin: Origin, time: number, entry: Entry): void {
    const isKnown =
      (entry.type === 'notice' && this.contents.notices.has(entry.message)) ||
      (entry.type === 'prefix' && this.rollout.state.prefixes.has(entry.id));
    if (!isKnown && !this.has(origin)) this.write({ origin, ...entry }, time);
  }

  write(entry: Entry & { origin?: Origin }, time = Date.now()): void {
    this.clock.time = time;
    this.rollout.appendNoWait(entry);
    this.clock.time = undefined;
    this.contents.add({ ...entry, seq: this.rollout.state.lastSeq, time });
  }
}

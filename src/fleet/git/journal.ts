import * as z from 'zod';
import { MycoError } from '../../core/errors.ts';
import type { Identity } from '../../git/git.ts';
import type { StagingRepo } from './staging-repo.ts';

export interface StoredEntry<Entry> {
  commit: string;
  /** The entry itself, under its stored key. */
  page: Entry;
}

/** The right to append to a journal, until a later attempt at the activity takes the journal over. */
export interface Lease<Entry> {
  /** Pushes an entry, the `kept` commits and the other `refs` atomically. Throws `Superseded` if the journal has been taken over. */
  append(page: Entry, kept: string[], refs?: Record<string, string>): Promise<string>;
}

export class Superseded extends MycoError {
  constructor() {
    super('FleetUnavailable', 'Another worker has taken over.', { hint: 'No action is needed.' });
  }
}

/**
 * An append-only log on the git remote: a chain of commits that starts at the run's manifest, each holding one entry under the stored key
 * `page`. A push succeeds only if the ref is where the writer left it, so appending an empty entry locks out every earlier writer.
 */
export class Journal<Entry> {
  readonly #schema: z.ZodType<{ epoch: number; page?: Entry }>;
  readonly #ref: string;
  #tip: string;
  #epoch = 0;

  constructor(
    private readonly staging: StagingRepo,
    private readonly manifestCommit: string,
    /** The folder of refs that holds only the journal's ref. Fetching a missing ref is an error, but fetching an empty folder is not. */
    readonly folder: string,
    schema: z.ZodType<Entry>,
  ) {
    this.#schema = z.object({ epoch: z.number(), page: schema.optional() });
    this.#ref = `${folder}/journal`;
    this.#tip = manifestCommit;
  }

  /** The journal's tip among the refs that `StagingRepo.fetch` returned. */
  tipIn(fetched: Map<string, string>): string {
    return fetched.get(this.#ref) ?? this.manifestCommit;
  }

  /** Reads the entries not yet read, up to `commit`. Calls must not overlap. */
  async readTo(commit: string): Promise<StoredEntry<Entry>[]> {
    const commits = await this.staging.between(this.#tip, commit);
    const entries = await this.staging.read(commits, this.#schema);
    this.#tip = commits.at(-1) ?? this.#tip;
    this.#epoch = entries.at(-1)?.epoch ?? this.#epoch;
    return commits.flatMap((id, index) => {
      const page = entries[index]?.page;
      return page ? [{ commit: id, page }] : [];
    });
  }

  /** Reads the entry of one commit, without changing how far `readTo` has read. */
  async entryAt(commit: string): Promise<Entry | undefined> {
    return (await this.staging.read([commit], this.#schema))[0]?.page;
  }

  async lockOutWriters(identity: Identity): Promise<void> {
    await this.lease(this.#epoch, true, identity);
  }

  /** Starts writing after the last entry read. Set `takesOver` if an earlier attempt may still be alive, to lock it out at once. */
  async lease(epoch: number, takesOver: boolean, identity: Identity): Promise<Lease<Entry>> {
    if (epoch < this.#epoch) throw new Superseded();
    let tip = this.#tip;
    const append = async (page: Entry | undefined, kept: string[], refs?: Record<string, string>): Promise<string> => {
      const commit = await this.staging.write({ epoch, page }, [tip, ...kept], identity);
      const expected = { name: this.#ref, commit: tip === this.manifestCommit ? undefined : tip };
      if (!(await this.staging.push({ ...refs, [this.#ref]: commit }, expected))) throw new Superseded();
      return (tip = commit);
    };
    if (takesOver) await append(undefined, []);
    return { append };
  }
}

import * as z from 'zod';
import { MycoError } from '../../core/errors.ts';
import type { Identity } from '../../git/git.ts';
import type { StagingRepo } from './staging-repo.ts';

export interface StoredEntry<Page> {
  commit: string;
  page: Page;
}

/** The right to add to a journal, until a later attempt takes it. */
export interface Lease<Page> {
  /** Keeps the `kept` commits on the remote with it, and moves the other `refs` in the same step. Throws `Superseded` if it is too late. */
  append(page: Page, kept: string[], refs?: Record<string, string>): Promise<string>;
}

export class Superseded extends MycoError {
  constructor() {
    super('FleetUnavailable', 'Another worker has taken over.');
  }
}

/**
 * A ref on the remote that only grows: a line of commits from the run's charter, each with a page. A push holds only if the ref is
 * where its writer left it. So to take a journal over is to add an empty commit, after which no earlier writer can add anything.
 */
export class Journal<Page> {
  readonly #schema: z.ZodType<{ epoch: number; page?: Page }>;
  readonly #ref: string;
  #tip: string;
  #epoch = 0;

  constructor(
    private readonly staging: StagingRepo,
    private readonly charter: string,
    /** Its ref is the only one in this folder, since a pattern can be fetched whether or not anything matches it. */
    readonly folder: string,
    schema: z.ZodType<Page>,
  ) {
    this.#schema = z.object({ epoch: z.number(), page: schema.optional() });
    this.#ref = `${folder}/journal`;
    this.#tip = charter;
  }

  /** Where a fetch found it. */
  tipIn(fetched: Map<string, string>): string {
    return fetched.get(this.#ref) ?? this.charter;
  }

  /** The pages that have not been read, as far as `commit`. One call at a time. */
  async readTo(commit: string): Promise<StoredEntry<Page>[]> {
    const commits = await this.staging.between(this.#tip, commit);
    const entries = await this.staging.read(commits, this.#schema);
    this.#tip = commits.at(-1) ?? this.#tip;
    this.#epoch = entries.at(-1)?.epoch ?? this.#epoch;
    return commits.flatMap((filed, index) => {
      const page = entries[index]?.page;
      return page ? [{ commit: filed, page }] : [];
    });
  }

  /** The page of one commit, read or not. */
  async pageAt(commit: string): Promise<Page | undefined> {
    return (await this.staging.read([commit], this.#schema))[0]?.page;
  }

  async shutOutWriters(identity: Identity): Promise<void> {
    await this.lease(this.#epoch, true, identity);
  }

  /** From where it has been read to. It `takesOver` if an earlier attempt may still be alive. */
  async lease(epoch: number, takesOver: boolean, identity: Identity): Promise<Lease<Page>> {
    if (epoch < this.#epoch) throw new Superseded();
    let tip = this.#tip;
    const append = async (page: Page | undefined, kept: string[], refs?: Record<string, string>): Promise<string> => {
      const commit = await this.staging.write({ epoch, page }, [tip, ...kept], identity);
      const expected = { name: this.#ref, commit: tip === this.charter ? undefined : tip };
      if (!(await this.staging.push({ ...refs, [this.#ref]: commit }, expected))) throw new Superseded();
      return (tip = commit);
    };
    if (takesOver) await append(undefined, []);
    return { append };
  }
}

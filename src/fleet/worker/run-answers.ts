import { fallBackTo } from '../../core/errors.ts';
import type { OtherSessions } from '../../limits/provider-outages.ts';
import { taskJournal, TASKS } from '../git/journal-entries.ts';
import type { StagingRepo } from '../git/staging-repo.ts';

/** The part of `RunCheckout` through which a run's journals are read. */
interface Journals {
  staging: StagingRepo;
  run: { charter: string };
  catchUp(folder: string): Promise<Map<string, string>>;
}

/** Which models have replied to any task of a run. A task's own session sees too little to tell an outage from a wrong key. */
export class RunAnswers implements OtherSessions {
  readonly answeredHere = new Set<string>();
  readonly #onRecord = new Set<string>();

  constructor(private readonly checkout: Journals) {}

  /** Whether any task's journal has a reply from the model. False if the remote cannot be read. */
  async hasAnsweredAnywhere(model: string): Promise<boolean> {
    if (!this.#onRecord.has(model)) await this.#lookFor(model).catch(fallBackTo(undefined));
    return this.#onRecord.has(model);
  }

  async #lookFor(model: string): Promise<void> {
    const { staging, run } = this.checkout;
    const fetched = await this.checkout.catchUp(TASKS);
    for (const ref of fetched.keys()) {
      const [folder, id] = ref.split('/');
      if (folder !== TASKS || !id || this.#onRecord.has(model)) continue;
      const journal = taskJournal(staging, run.charter, id);
      for (const { page } of await journal.readTo(journal.tipIn(fetched)))
        for (const { entry } of page.records) if (entry.type === 'reply') this.#onRecord.add(entry.model);
    }
  }
}

import type { Address } from '../../core/address.ts';
import type { ErrorInfo } from '../../core/errors.ts';
import type { Entry } from '../../rollout/records.ts';
import type { StagingRepo } from '../git/staging-repo.ts';
import type { Journal } from '../git/journal.ts';
import { mergeJournal, type MergeEntry, type MergeVerdict } from '../git/journal-entries.ts';

/** The state of a run's merge queue, folded from the merge journal. */
export class MergeLog {
  readonly journal: Journal<MergeEntry>;
  /** The latest merge result of each task, by task id. */
  readonly verdicts = new Map<string, MergeVerdict>();
  /** The summary of each task that was accepted. */
  readonly summaries = new Map<Address, string>();
  /** The commit of each task's held work. */
  readonly held = new Map<Address, string>();
  isBaseChecked = false;
  /** How the base fails its check. Cleared once a task has merged, which fixes the base. */
  redBase: ErrorInfo | undefined;
  /** Whether the base fails in a way that no worker could fix. */
  isBaseUnfit = false;

  constructor(
    staging: StagingRepo,
    manifestCommit: string,
    /** The tip of the integration branch. */
    public tip: string,
  ) {
    this.journal = mergeJournal(staging, manifestCommit);
  }

  hasMerged(task: string): boolean {
    return 'commit' in (this.verdicts.get(task)?.admission ?? {});
  }

  async readTo(commit: string): Promise<void> {
    for (const { page } of await this.journal.readTo(commit)) {
      for (const verdict of page.verdicts) this.verdicts.set(verdict.task, verdict);
      for (const { entry } of page.records) this.#apply(entry);
    }
  }

  #apply(entry: Entry): void {
    switch (entry.type) {
      case 'plan.checked':
        this.isBaseChecked = true;
        this.redBase = entry.error;
        this.isBaseUnfit = entry.stops ?? false;
        break;
      case 'plan.advanced':
        this.tip = entry.commit;
        break;
      case 'task.held':
        this.held.set(entry.task, entry.commit);
        break;
      case 'task.ended':
        this.summaries.set(entry.task, entry.summary ?? '');
        this.redBase = undefined;
        break;
      default:
    }
  }
}

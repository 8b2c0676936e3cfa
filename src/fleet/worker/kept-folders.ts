/* Each task on a fleet has a session of its own. So that `setup` need not run for each, a session takes over the folders of an earlier one. */
import { readdir } from 'node:fs/promises';
import { join } from 'node:path';
import { isUnder } from '../../core/paths.ts';
import type { HostApi } from '../../hosts/protocol.ts';
import type { KeptCheckouts } from '../../workspace/worktree/plan-worktrees.ts';
import { cleanStateFolder } from '../../workspace/worktree/clean-state.ts';
import type { MergeLog } from './merge-log.ts';

/** The folders of a session whose task has submitted its work. Its checkouts stay where they are, since `setup` may have written their paths. */
export interface KeptFolder {
  session: string;
  work: string;
  checkouts: KeptCheckouts;
  task: string;
  /** The checkpoint that has the submitted work. */
  checkpoint: string;
}

/** The folders of finished tasks that a fleet worker keeps for later tasks of the same run to reuse. It keeps the newest `most`. */
export class KeptFolders {
  readonly #kept: KeptFolder[] = [];

  constructor(
    private readonly api: HostApi,
    private readonly merges: MergeLog,
    private readonly most: number,
  ) {}

  /** Keeps a folder, with nothing left in it but its checkouts. */
  async add(kept: KeptFolder): Promise<void> {
    const { ofTask, spare } = kept.checkouts;
    const paths = [ofTask.folder, cleanStateFolder(ofTask.folder), ...(spare ? [spare.folder] : [])];
    for (const folder of [kept.work, kept.session]) await this.#removeAllBut(paths, folder);
    this.#kept.push(kept);
    const oldest = this.#kept.length > this.most ? this.#kept.shift() : undefined;
    for (const path of oldest ? [oldest.work, oldest.session] : []) await this.api.remove({ path });
  }

  /** Takes a kept folder whose submitted work has merged. In any other, the ignored files could be in any state. */
  take(): KeptFolder | undefined {
    const index = this.#kept.findLastIndex(({ task, checkpoint }) => {
      const verdict = this.merges.verdicts.get(task);
      return verdict?.checkpoint === checkpoint && 'commit' in verdict.admission;
    });
    return index < 0 ? undefined : this.#kept.splice(index, 1)[0];
  }

  async #removeAllBut(kept: string[], folder: string): Promise<void> {
    for (const path of (await readdir(folder)).map((name) => join(folder, name))) {
      if (!kept.some((each) => isUnder(each, path))) await this.api.remove({ path });
      else if (!kept.includes(path)) await this.#removeAllBut(kept, path);
    }
  }
}

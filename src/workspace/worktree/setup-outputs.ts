import { posix } from 'node:path';
import type { Git } from '../../git/git.ts';

/**
 * The files that `setup` made and the project does not ignore. Such a file is not a task's work
 * until a worker changes it, so its content is tracked in a separate git index.
 */
export class SetupOutputs {
  readonly #index: Git;
  readonly #paths = new Set<string>();

  constructor(git: Git) {
    this.#index = git.with({ GIT_INDEX_FILE: posix.join(git.folder, '.git', 'by-products') });
  }

  /** Reads the paths back from the index, in a worktree that an earlier run left. */
  async load(): Promise<void> {
    this.add(await this.#index.list(['ls-files', '-z']));
  }

  add(paths: string[]): void {
    for (const path of paths) if (!path.endsWith('/')) this.#paths.add(path);
  }

  /** Records the files' current content as the state that `changed` and `areTouched` compare with. */
  async remember(): Promise<void> {
    if (this.#paths.size === 0) return;
    const args = ['update-index', '--add', '--remove', '--replace', '--info-only', '-z', '--stdin'];
    await this.#index.run(args, { stdin: [...this.#paths].join('\0') });
  }

  async areTouched(): Promise<boolean> {
    return this.#paths.size > 0 && (await this.#index.list(['ls-files', '--modified', '-z'])).length > 0;
  }

  async changed(): Promise<string[]> {
    if (this.#paths.size === 0) return [];
    const deleted = new Set(await this.#index.list(['ls-files', '--deleted', '-z']));
    return (await this.#index.list(['ls-files', '--modified', '-z'])).filter((path) => !deleted.has(path));
  }
}

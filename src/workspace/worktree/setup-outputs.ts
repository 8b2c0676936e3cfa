import { posix } from 'node:path';
import type { Git } from '../../git/git.ts';

/**
 * Files that `setup` made and the project does not ignore. They are the work of no task until a worker changes one,
 * so their contents are remembered in an index of their own.
 */
export class SetupOutputs {
  readonly #index: Git;
  readonly #paths = new Set<string>();

  constructor(git: Git) {
    this.#index = git.with({ GIT_INDEX_FILE: posix.join(git.folder, '.git', 'by-products') });
  }

  /** In a worktree that an earlier run left. */
  async recall(): Promise<void> {
    this.add(await this.#index.list(['ls-files', '-z']));
  }

  add(paths: string[]): void {
    for (const path of paths) if (!path.endsWith('/')) this.#paths.add(path);
  }

  /** Takes them as they are now to be untouched. */
  async remember(): Promise<void> {
    if (this.#paths.size === 0) return;
    const stdin = [...this.#paths].join('\0');
    await this.#index.run(['update-index', '--add', '--remove', '--replace', '--info-only', '-z', '--stdin'], {
      stdin,
    });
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

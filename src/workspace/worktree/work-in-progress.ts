import { posix } from 'node:path';
import { Semaphore } from '../../core/semaphore.ts';
import type { Git } from '../../git/git.ts';
import { snapshot } from '../../git/snapshot.ts';
import { copiedPaths } from './copied-files.ts';
import type { Worktree } from './worktree.ts';

const HUNK = /^<{7} .*\n([^]*?)^(?:\|{7} [^]*?)?={7}\r?\n([^]*?)^>{7} /m;
const FIXED_DATES = { GIT_AUTHOR_DATE: '2000-01-01T00:00:00Z', GIT_COMMITTER_DATE: '2000-01-01T00:00:00Z' };

/** A conflict between two workers' files, with the lines of each side. A deleted or binary file has no lines. */
export interface WipConflict {
  path: string;
  ours?: string;
  theirs?: string;
}

/** A worker's files as they are at this moment. They are read through a separate git index, so the worker's git never waits. */
export class WorkInProgress {
  readonly #git: Git;
  readonly #withOwnIndex: Git;
  readonly #indexMutex = new Semaphore();

  constructor(
    private readonly worktree: Worktree,
    private readonly base: string,
  ) {
    this.#git = worktree.git;
    const index = posix.join(worktree.folder, '.git', 'wip');
    // With fixed dates, the same files give the same commit.
    this.#withOwnIndex = worktree.git.with({ ...FIXED_DATES, GIT_INDEX_FILE: index });
  }

  get isHostUp(): boolean {
    return !this.worktree.project.host.isDown;
  }

  /** The paths that the worker has changed since the base. Empty in the middle of a merge, since conflict markers are no one's work. */
  async changedPaths(): Promise<string[]> {
    // `git diff` against the files would refresh the worker's index, and so take its lock.
    const uncommitted = await this.#git.uncommitted();
    const [head, merging] = await Promise.all([this.worktree.head(), this.worktree.isMerging()]);
    const diff = ['diff', '--name-only', '--no-renames', '-z', this.base, head, '--'];
    const paths = new Set([...(head === this.base ? [] : await this.#git.list(diff)), ...uncommitted]);
    const copied = copiedPaths(this.worktree.project.copiedFiles);
    return merging ? [] : [...paths].filter((path) => !path.endsWith('/') && !copied.includes(path));
  }

  /** A commit of the worktree's HEAD, with these paths as they are now. */
  snapshot(paths: string[], message = 'Work in progress'): Promise<string> {
    return this.#indexMutex.run(() => snapshot(this.#withOwnIndex, message, paths));
  }

  /** Merges this worktree's snapshot `ours` with `theirs`, a snapshot of `other`, without touching any file. */
  async conflictsWith(ours: string, other: WorkInProgress, theirs: string): Promise<WipConflict[]> {
    const git = await this.#gitThatSees(other, theirs);
    const { exitCode, tree, conflicts: paths } = await git.mergeTree(ours, theirs);
    const conflicts: WipConflict[] = [];
    for (const path of exitCode === 1 ? paths : []) {
      const [, mine, yours] = HUNK.exec((await git.attempt(['cat-file', 'blob', `${tree}:${path}`])).stdout) ?? [];
      conflicts.push({ path, ours: mine, theirs: yours });
    }
    return conflicts;
  }

  async #gitThatSees(other: WorkInProgress, commit: string): Promise<Git> {
    const { project } = this.worktree;
    if (other.worktree.project.host !== project.host) {
      await other.worktree.sendObjectsToProject(commit, other.base);
      await project.fetch(commit);
      return this.#git;
    }
    const objects = JSON.stringify(posix.join(other.#git.folder, '.git', 'objects'));
    return this.#git.with({ GIT_ALTERNATE_OBJECT_DIRECTORIES: objects });
  }
}

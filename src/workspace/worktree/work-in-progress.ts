import { posix } from 'node:path';
import { Semaphore } from '../../core/semaphore.ts';
import type { Git } from '../../git/git.ts';
import { copiedPaths } from './copied-files.ts';
import type { Worktree } from './worktree.ts';

const HUNK = /^<{7} .*\n([^]*?)^(?:\|{7} [^]*?)?={7}\r?\n([^]*?)^>{7} /m;
const FIXED_DATES = { GIT_AUTHOR_DATE: '2000-01-01T00:00:00Z', GIT_COMMITTER_DATE: '2000-01-01T00:00:00Z' };

/** Where two sketches cannot both be merged. A file that one deletes, or that is binary, has no lines to show. */
export interface WipConflict {
  path: string;
  ours?: string;
  theirs?: string;
}

/** A worker's files as they are at this moment. They are read through an index of its own, so the worker's git never waits. */
export class WorkInProgress {
  readonly #git: Git;
  readonly #scratch: Git;
  readonly #turns = new Semaphore();

  constructor(
    private readonly worktree: Worktree,
    private readonly base: string,
  ) {
    const { git } = worktree;
    this.#git = git;
    // With fixed dates, the same files give the same commit.
    this.#scratch = git.with({
      ...FIXED_DATES,
      GIT_INDEX_FILE: posix.join(git.folder, '.git', 'sketch'),
    });
  }

  get isInReach(): boolean {
    return !this.worktree.project.host.isDown;
  }

  /** None while a merge is under way in it, whose markers are no one's work. */
  async changedPaths(): Promise<string[]> {
    // `git diff` against the files would refresh the worker's index, and so take its lock.
    const [committed, uncommitted, merging] = await Promise.all([
      this.#git.list(['diff', '--name-only', '--no-renames', '-z', this.base, 'HEAD', '--']),
      this.#git.uncommitted(),
      this.worktree.isMerging(),
    ]);
    const paths = new Set([...committed, ...uncommitted]);
    const lent = copiedPaths(this.worktree.project.copiedFiles);
    return merging ? [] : [...paths].filter((path) => !path.endsWith('/') && !lent.includes(path));
  }

  /** A commit of its HEAD with these paths as they are now. */
  snapshot(paths: string[], message = 'Sketch'): Promise<string> {
    const git = this.#scratch;
    return this.#turns.run(async () => {
      const [head = '', headTree] = (await git.run(['rev-parse', 'HEAD', 'HEAD^{tree}'])).split('\n');
      const tree = await git.treeWith(head, paths);
      return tree === headTree ? head : git.run(['commit-tree', tree, '-p', head], { stdin: message });
    });
  }

  /** Merges a snapshot of this sketch with one of another, in memory. */
  async conflictsWith(ours: string, other: WorkInProgress, theirs: string): Promise<WipConflict[]> {
    const git = await this.#gitThatSees(other, theirs);
    const { exitCode, stdout } = await git.attempt([
      'merge-tree',
      '--write-tree',
      '--name-only',
      '--no-messages',
      '-z',
      ours,
      theirs,
    ]);
    const [tree, ...paths] = stdout.split('\0').filter(Boolean);
    const clashes: WipConflict[] = [];
    for (const path of exitCode === 1 ? paths : []) {
      const [, mine, yours] = HUNK.exec((await git.attempt(['cat-file', 'blob', `${tree}:${path}`])).stdout) ?? [];
      clashes.push({ path, ours: mine, theirs: yours });
    }
    return clashes;
  }

  async #gitThatSees(other: WorkInProgress, snapshot: string): Promise<Git> {
    const { project } = this.worktree;
    if (other.worktree.project.host !== project.host) {
      await other.worktree.sendObjectsToProject(snapshot, other.base, 'sketch');
      await project.fetch(snapshot);
      return this.#git;
    }
    const objects = JSON.stringify(posix.join(other.#git.folder, '.git', 'objects'));
    return this.#git.with({ GIT_ALTERNATE_OBJECT_DIRECTORIES: objects });
  }
}

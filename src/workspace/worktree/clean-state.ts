import { posix } from 'node:path';
import { MycoError } from '../../core/errors.ts';
import { saysDiskIsFull } from '../../core/full-disk.ts';
import type { Git } from '../../git/git.ts';

/** An empty file in the copy of `.git`, whose modification time says when the copy was taken. */
const TIMESTAMP_FILE = 'myco-set-up';
/** Where `.git` keeps the branch of the worktree's first task. It is removed from the copy, since no later task needs it. */
const TASK_BRANCHES = ['refs/heads/myco', 'logs/refs/heads/myco'];
/** More paths than this would not fit on the command line of `find`. */
const MOST_PATHS_TO_WATCH = 2000;
const TIMEOUT_SECONDS = 600;

/** Where the copy of the `.git` of the worktree in `folder` is kept. */
export function cleanStateFolder(folder: string): string {
  return `${folder}.git`;
}

/** A record of a worktree right after `setup`, before anyone worked in it: a copy of its `.git`, and a list of its ignored paths. */
export class CleanState {
  #hasSavedIndex = false;

  constructor(
    private readonly git: Git,
    readonly ignored: string[],
  ) {}

  static async take(git: Git, ignored: string[]): Promise<CleanState> {
    // `setup` may have put a symlink in `.git`, so the writes below are limited to the copy's folder.
    const within = cleanStateFolder(git.folder);
    await copy(git, posix.join(git.folder, '.git'), within);
    await Promise.all(TASK_BRANCHES.map((name) => git.api.remove({ path: posix.join(within, name), within })));
    await git.api.writeFile({ path: posix.join(within, TIMESTAMP_FILE), text: '', within });
    return new CleanState(git, ignored);
  }

  /** Puts the clean `.git` back, which discards a worker's refs, stash, config, excludes and index flags. The next reset makes `branch`. */
  async restoreGit(branch: string): Promise<void> {
    const { api, folder } = this.git;
    await copy(this.git, cleanStateFolder(folder), posix.join(folder, '.git'));
    await api.writeFile({
      path: posix.join(folder, '.git', 'HEAD'),
      text: `ref: refs/heads/${branch}\n`,
      within: folder,
    });
  }

  /**
   * Saves the index into the clean copy, once, after the first restore. The original index is from the same
   * second as the files, so git would otherwise read every file again after each restore.
   */
  async saveIndexOnce(): Promise<void> {
    const { folder } = this.git;
    if (!this.#hasSavedIndex)
      await copy(this.git, posix.join(folder, '.git', 'index'), posix.join(cleanStateFolder(folder), 'index'));
    this.#hasSavedIndex = true;
  }

  /** Whether no file at or under `paths` was written since the copy was taken, as happens when a worker installs a package by hand. */
  async isUnchanged(paths: string[]): Promise<boolean> {
    if (paths.length > MOST_PATHS_TO_WATCH) return false;
    const folders = paths.filter((path) => path.endsWith('/'));
    const files = paths.filter((path) => !path.endsWith('/'));
    const skipCaches = ['-mindepth', '1', '(', '-name', '.?*', '-o', '-name', '__pycache__', ')', '-prune', '-o'];
    return (await this.#findsNothingNew(files, [])) && this.#findsNothingNew(folders, skipCaches);
  }

  async #findsNothingNew(paths: string[], filter: string[]): Promise<boolean> {
    if (paths.length === 0) return true;
    const { api, folder: cwd } = this.git;
    const isNew = ['!', '-type', 'd', '-newer', posix.join(cleanStateFolder(cwd), TIMESTAMP_FILE), '-print', '-quit'];
    const argv: [string, ...string[]] = ['find', ...paths.map((path) => `./${path}`), ...filter, ...isNew];
    const { exitCode, stdout } = await api.exec({ argv, cwd, leavesNoProcess: true, timeoutSeconds: TIMEOUT_SECONDS });
    return exitCode === 0 && stdout === '';
  }
}

/** Copies with modification times, because git uses the time of its index to decide which files to compare byte for byte. */
async function copy({ api }: Git, from: string, to: string): Promise<void> {
  await api.remove({ path: to });
  const argv: [string, ...string[]] = ['cp', '-pR', from, to];
  const result = await api.exec({ argv, cwd: '/', leavesNoProcess: true, timeoutSeconds: TIMEOUT_SECONDS });
  if (result.exitCode === 0) return;
  const code = saysDiskIsFull(result.stderr) ? 'DiskFull' : 'GitFailed';
  throw new MycoError(code, `Cannot copy ${from}.`, { output: result.stderr });
}

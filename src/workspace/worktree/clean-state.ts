import { posix } from 'node:path';
import { MycoError } from '../../core/errors.ts';
import type { Git } from '../../git/git.ts';

/** In the copy of `.git`, for its time. */
const TAKEN_AT = 'myco-set-up';
/** More than these would not fit on a command line. */
const MOST_PATHS_TO_WATCH = 2000;
const TIMEOUT_SECONDS = 600;

/** Where the copy of the `.git` of the worktree in `folder` is kept. */
export function cleanStateFolder(folder: string): string {
  return `${folder}.git`;
}

/** A worktree as it was when it had been set up, and no one had worked in it. */
export class CleanState {
  #hasSettledIndex = false;

  private constructor(
    private readonly git: Git,
    /** The ignored paths that it had. */
    readonly ignored: string[],
  ) {}

  static async take(git: Git, ignored: string[]): Promise<CleanState> {
    await copy(git, posix.join(git.folder, '.git'), cleanStateFolder(git.folder));
    await git.api.writeFile({ path: posix.join(cleanStateFolder(git.folder), TAKEN_AT), text: '' });
    return new CleanState(git, ignored);
  }

  /** With the present `.git` go a worker's refs, stash, config, excludes and index flags. */
  restoreGit(): Promise<void> {
    return copy(this.git, cleanStateFolder(this.git.folder), posix.join(this.git.folder, '.git'));
  }

  /** For just after a restore. The first index was as young as the files, so git would read all of them again after each one. */
  async adoptIndex(): Promise<void> {
    const { folder } = this.git;
    if (!this.#hasSettledIndex)
      await copy(this.git, posix.join(folder, '.git', 'index'), posix.join(cleanStateFolder(folder), 'index'));
    this.#hasSettledIndex = true;
  }

  /** Whether no file at or under these paths has been written since, as one is when a package is installed by hand. */
  async stillHas(paths: string[]): Promise<boolean> {
    if (paths.length > MOST_PATHS_TO_WATCH) return false;
    const folders = paths.filter((path) => path.endsWith('/'));
    const files = paths.filter((path) => !path.endsWith('/'));
    const pastCaches = ['-mindepth', '1', '(', '-name', '.?*', '-o', '-name', '__pycache__', ')', '-prune', '-o'];
    return (await this.#findsNothingNew(files, [])) && this.#findsNothingNew(folders, pastCaches);
  }

  async #findsNothingNew(paths: string[], filter: string[]): Promise<boolean> {
    if (paths.length === 0) return true;
    const { api, folder: cwd } = this.git;
    const isNew = ['!', '-type', 'd', '-newer', posix.join(cleanStateFolder(cwd), TAKEN_AT), '-print', '-quit'];
    const argv: [string, ...string[]] = ['find', ...paths.map((path) => `./${path}`), ...filter, ...isNew];
    const { exitCode, stdout } = await api.exec({ argv, cwd, timeoutSeconds: TIMEOUT_SECONDS });
    return exitCode === 0 && stdout === '';
  }
}

/** Times are kept, because git tells by that of its index which files it must compare byte for byte. */
async function copy({ api }: Git, from: string, to: string): Promise<void> {
  await api.remove({ path: to });
  const { exitCode, stderr } = await api.exec({
    argv: ['cp', '-pR', from, to],
    cwd: '/',
    timeoutSeconds: TIMEOUT_SECONDS,
  });
  if (exitCode !== 0) throw new MycoError('GitFailed', `Cannot copy ${from}.`, { output: stderr });
}

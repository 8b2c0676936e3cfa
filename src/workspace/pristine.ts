import { posix } from 'node:path';
import { MycoError } from '../core/errors.ts';
import type { Git } from './git.ts';

/** In the copy of `.git`, for its time. */
const TAKEN_AT = 'myco-set-up';
/** More than these would not fit on a command line. */
const MOST_PATHS_TO_WATCH = 2000;
const TIMEOUT_SECONDS = 600;

/** Where the copy of the `.git` of the worktree in `folder` is kept. */
export function pristineOf(folder: string): string {
  return `${folder}.git`;
}

/** A worktree as it was when it had been set up, and no one had worked in it. */
export class Pristine {
  #hasSettledIndex = false;

  private constructor(
    private readonly git: Git,
    /** The ignored paths that it had. */
    readonly ignored: string[],
  ) {}

  static async take(git: Git, ignored: string[]): Promise<Pristine> {
    await copy(git, posix.join(git.folder, '.git'), pristineOf(git.folder));
    await git.host.writeFile({ path: posix.join(pristineOf(git.folder), TAKEN_AT), text: '' });
    return new Pristine(git, ignored);
  }

  /** With the present `.git` go a worker's refs, stash, config, excludes and index flags. */
  restoreGit(): Promise<void> {
    return copy(this.git, pristineOf(this.git.folder), posix.join(this.git.folder, '.git'));
  }

  /** For just after a restore. The first index was as young as the files, so git would read all of them again after each one. */
  async adoptIndex(): Promise<void> {
    const { folder } = this.git;
    if (!this.#hasSettledIndex)
      await copy(this.git, posix.join(folder, '.git', 'index'), posix.join(pristineOf(folder), 'index'));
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
    const { host, folder: cwd } = this.git;
    const isNew = ['!', '-type', 'd', '-newer', posix.join(pristineOf(cwd), TAKEN_AT), '-print', '-quit'];
    const argv: [string, ...string[]] = ['find', ...paths.map((path) => `./${path}`), ...filter, ...isNew];
    const { exitCode, stdout } = await host.exec({ argv, cwd, timeoutSeconds: TIMEOUT_SECONDS });
    return exitCode === 0 && stdout === '';
  }
}

/** Times are kept, because git tells by that of its index which files it must compare byte for byte. */
async function copy({ host }: Git, from: string, to: string): Promise<void> {
  await host.remove({ path: to });
  const { exitCode, stderr } = await host.exec({
    argv: ['cp', '-pR', from, to],
    cwd: '/',
    timeoutSeconds: TIMEOUT_SECONDS,
  });
  if (exitCode !== 0) throw new MycoError('GitFailed', `Cannot copy ${from}.`, { output: stderr });
}

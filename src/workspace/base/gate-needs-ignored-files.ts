/* Finds out whether a command fails in a fresh worktree only because it needs an uncommitted file or package from the user's checkout. */
import { existsSync, lstatSync, readdirSync } from 'node:fs';
import { posix } from 'node:path';
import type { ErrorInfo } from '../../core/errors.ts';
import { Git } from '../../git/git.ts';
import { dependencyFolderOf } from '../setup/manifests.ts';
import type { Worktree } from '../worktree/worktree.ts';
import { missingFiles, type EnvironmentFault } from './environment-faults.ts';

const MOST_FILES = 50;
const LARGEST_FILE_BYTES = 1024 * 1024;
const IS_MISSING =
  /No such file|ENOENT|not found|cannot (find|open)|does not exist|could not (find|read|load)|missing/i;
const NO_PACKAGE = /(?:Cannot find (?:module|package)|No module named) ['"]((?:@[\w.-]+\/)?[\w-]+)/g;
const LOOKS_LIKE_SETTINGS = /(^|[/._-])(env|envrc|local|secrets?|credentials|config|settings)([._-]|$)/i;

const READS_CHECKOUT: EnvironmentFault = {
  cause: "It passes only if it can read your checkout, so it would judge the code there and not a task's.",
  fix: 'Add a `setup:` line that installs the project in the worktree, in place of a link or an editable install that leads to your checkout. `copy` brings in ignored files.',
};

/** Runs the gates again. With `seesCheckout`, the sandbox does not hide the user's checkout from them. */
export type Rerun = (seesCheckout: boolean) => Promise<ErrorInfo | undefined>;

export class UncommittedNeeds {
  private constructor(
    private readonly worktree: Worktree,
    /** Untracked paths of the checkout that the worktree lacks, and folders of installed packages. A folder ends with a slash. */
    private readonly absent: string[],
    private readonly error: ErrorInfo,
  ) {}

  /** Lists what the user's checkout has and the worktree lacks. The worktree must be local, because the checkout is read directly. */
  static async of(worktree: Worktree, error: ErrorInfo): Promise<UncommittedNeeds> {
    const { host, userCheckout: checkout } = worktree.project;
    const args = ['ls-files', '--others', '--directory', '--no-empty-directory', '-z'];
    const untracked = await new Git(host.api, checkout).withoutHooks().list(args);
    const isAbsent = (path: string): boolean =>
      !existsSync(posix.join(worktree.folder, path)) && !path.startsWith('.myco/');
    const absent = untracked.filter((path) => dependencyFolderOf(path) || isAbsent(path));
    return new UncommittedNeeds(worktree, absent, error);
  }

  /** The fault, if the command's output reports a missing file or package that the user's checkout has. */
  namedInOutput(): EnvironmentFault | undefined {
    const { output = '' } = this.error;
    const complaints = output.split('\n').filter((line) => IS_MISSING.test(line));
    const files = this.#namedIn(complaints.join('\n'));
    if (files.length > 0) return missingFiles(files);
    const name = [...output.matchAll(NO_PACKAGE)].map(([, each = '']) => each).find((each) => this.#isInstalled(each));
    if (!name) return undefined;
    return {
      cause: `It needs the package ${name}, which is installed only in your checkout.`,
      fix: "Declare it among the project's dependencies, or add a `setup:` line that installs it to the plan's front matter.",
    };
  }

  /** The fault, if the output names a `.env` file that only the user's checkout has. */
  envFilesNamed(): EnvironmentFault | undefined {
    const files = this.#namedIn(this.error.output ?? '').filter((path) => /(^|\/)\.env[^/]*$/.test(path));
    return files.length > 0 ? missingFiles(files) : undefined;
  }

  /**
   * Copies uncommitted files into the worktree and runs the gates again. Resolves with what the gates needed in order to
   * pass, with 'nothing' if they passed with no extra file, or with undefined if they still fail.
   */
  async findByRerunning(rerun: Rerun): Promise<EnvironmentFault | 'nothing' | undefined> {
    const { userCheckout: checkout, copiedFiles } = this.worktree.project;
    const isSmall = (path: string): boolean => {
      const stats = lstatSync(posix.join(checkout, path), { throwIfNoEntry: false });
      return stats?.isFile() === true && stats.size <= LARGEST_FILE_BYTES && !copiedFiles.documents.includes(path);
    };
    const named = this.#namedIn(`${this.error.message}\n${this.error.output ?? ''}`);
    const small = this.absent.filter(isSmall);
    const settings = small.filter((path) => LOOKS_LIKE_SETTINGS.test(posix.basename(path))).slice(0, MOST_FILES);
    const all = [...new Set([...named, ...settings, ...small])].slice(0, MOST_FILES);
    const { isConfined } = this.worktree.sandboxed;
    if ((all.length === 0 && !isConfined) || !(await this.#passesWith(all, () => rerun(true)))) return undefined;

    for (const paths of [[], named, settings, all].filter((each, index) => index === 0 || each.length > 0))
      if (await this.#passesWith(paths, () => rerun(false))) return paths.length > 0 ? missingFiles(paths) : 'nothing';
    return isConfined ? READS_CHECKOUT : undefined;
  }

  async #passesWith(paths: string[], run: () => Promise<ErrorInfo | undefined>): Promise<boolean> {
    const { git, folder, project } = this.worktree;
    await this.worktree.reset();
    await project.host.api.copy({ from: project.userCheckout, to: folder, paths, followLinks: false });
    const error = await run();
    if (paths.length > 0) await git.shell('rm -rf -- "$@"', paths);
    return !error;
  }

  #namedIn(text: string): string[] {
    const mentioned = text.split(/[\s'"`:,()[\]]+/).map((word) => `/${word.replace(/\.$/, '')}/`);
    // A bare word such as "build" or "data" is more likely prose than a folder.
    const isNamed = (path: string): boolean =>
      mentioned.some((word) => word.includes(posix.join('/', path, '/')) && /[./]/.test(word.slice(1, -1)));
    return this.absent.filter((path) => !dependencyFolderOf(path) && isNamed(path)).slice(0, MOST_FILES);
  }

  #isInstalled(name: string): boolean {
    const { userCheckout: checkout } = this.worktree.project;
    const packageFolders = (folder: string): string[] => {
      const lib = posix.join(folder, 'lib');
      const pythons = existsSync(lib) ? readdirSync(lib) : [];
      return [folder, ...pythons.map((python) => posix.join(lib, python, 'site-packages'))];
    };
    return this.absent
      .filter((path) => /(node_modules|venv)\/$/.test(path))
      .flatMap((path) => packageFolders(posix.join(checkout, path)))
      .some((folder) => existsSync(posix.join(folder, name)) || existsSync(posix.join(folder, `${name}.py`)));
  }
}

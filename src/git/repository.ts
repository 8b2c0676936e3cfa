import { MycoError } from '../core/errors.ts';
import type { Host } from '../hosts/host.ts';
import type { SandboxedFolder } from '../hosts/sandbox/sandbox.ts';
import { Git, type GitOptions } from './git.ts';

/** `git merge-tree --write-tree` came in 2.38. */
const OLDEST_GIT = { major: 2, minor: 38 };

/** Git operations that can be left unfinished, keyed by the file in `.git` that exists while each is under way. */
const OPERATIONS = {
  'rebase-merge/head-name': 'rebase',
  'rebase-apply/next': 'rebase',
  MERGE_HEAD: 'merge',
  CHERRY_PICK_HEAD: 'cherry-pick',
  REVERT_HEAD: 'revert',
  BISECT_LOG: 'bisect',
};

const UPDATE_REFS = ['update-ref', '--stdin', '-z'];

export interface Head {
  /** Null when HEAD is detached. */
  branch: string | null;
  commit: string;
}

/** The repository that finished work lands in. No method here touches its index or its working files. */
export class Repository {
  private constructor(
    readonly host: Host,
    readonly git: Git,
    /** A folder in which this repository's git may write a pack. */
    readonly outbox: string,
    /** Whether the user's commits are signed. */
    readonly signsCommits: boolean,
  ) {}

  /** Throws `RepositoryUnfit` if work could not be committed in this repository, so that a run fails before any work is done. */
  static async open(
    { host, api, folder: root }: Pick<SandboxedFolder, 'host' | 'api' | 'folder'>,
    outbox: string,
    runsHooks = true,
  ): Promise<Repository> {
    const git = new Git(api, root, {}, runsHooks);
    const [version, topLevel, hasCommit, hasIdentity, signs] = await Promise.all([
      git.run(['version']),
      git.attempt(['rev-parse', '--show-toplevel']),
      git.succeeds(['rev-parse', '--verify', '--quiet', 'HEAD']),
      git.succeeds(['var', 'GIT_COMMITTER_IDENT']),
      git.query(['config', '--type=bool', 'commit.gpgSign']),
    ]).catch((error: MycoError) => {
      throw error.code === 'ToolExecutionFailed' ? unfitError(error.message, 'Install git.') : error;
    });
    refuseIfTooOld(version);
    if (!topLevel.ok) throw new MycoError('RepositoryUnfit', `git cannot use ${root}.`, { output: topLevel.output });
    if (!hasCommit) {
      const hint = 'Make the first one: `git add -A && git commit --allow-empty -m "Start"`.';
      throw unfitError(`${root} has no commits yet, so there is nothing to branch from.`, hint);
    }
    if (!hasIdentity) {
      const hint = 'Run `git config --global user.name NAME` and `git config --global user.email ADDRESS`.';
      throw unfitError('git does not know who you are, so myco cannot commit.', hint);
    }
    if (await git.succeeds(['show-ref', '--verify', '--quiet', 'refs/heads/myco'])) {
      const hint = 'Rename it: `git branch -m myco NAME`.';
      throw unfitError('A branch called "myco" is in the way of the branches under myco/.', hint);
    }
    return new Repository(host, git, outbox, signs === 'true');
  }

  /** The HEAD that new work starts from. Throws during a rebase, merge or the like. */
  async startingPoint(): Promise<Head> {
    const [head, operation] = await Promise.all([this.head(), this.unfinishedOperation()]);
    if (operation)
      throw unfitError(`${this.git.folder} is in the middle of a ${operation}.`, 'Finish or abort it first.');
    return head;
  }

  /** The rebase, merge or the like that is under way, if any. Its `--abort` would throw away work that landed meanwhile. */
  async unfinishedOperation(): Promise<string | undefined> {
    const found = await this.#hasGitFiles(Object.keys(OPERATIONS));
    return Object.values(OPERATIONS).find((_, index) => found[index]);
  }

  async isLocked(): Promise<boolean> {
    return (await this.#hasGitFiles(['index.lock'])).includes(true);
  }

  async #hasGitFiles(names: string[]): Promise<boolean[]> {
    const args = names.flatMap((name) => ['--git-path', name]);
    const paths = await this.git.lines(['rev-parse', '--path-format=absolute', ...args]);
    return Promise.all(paths.map(async (path) => (await this.git.api.readFile({ path })) !== null));
  }

  async head(): Promise<Head> {
    const [ref, commit] = await Promise.all([
      this.git.query(['symbolic-ref', '--quiet', 'HEAD']),
      this.git.query(['rev-parse', '--verify', '--quiet', 'HEAD']),
    ]);
    return { branch: ref?.replace(/^refs\/heads\//, '') ?? null, commit: commit ?? '' };
  }

  contains(commit: string, ancestor: string): Promise<boolean> {
    return this.git.succeeds(['merge-base', '--is-ancestor', ancestor, commit]);
  }

  async merge(ours: string, theirs: string): Promise<{ tree: string } | { conflicts: string[] }> {
    const { tree, conflicts, ...result } = await this.git.mergeTree(ours, theirs);
    if (!tree || result.exitCode > 1) throw this.git.failure(['merge-tree'], result);
    return result.ok ? { tree } : { conflicts };
  }

  /** Makes a commit object and moves no ref. The author is the user, unless `author` has GIT_AUTHOR_* variables. */
  commit(tree: string, parents: string[], message: string, author: Record<string, string> = {}): Promise<string> {
    const flags = [...parents.flatMap((parent) => ['-p', parent]), ...(this.signsCommits ? ['-S'] : [])];
    return this.git.with(author).run(['commit-tree', tree, ...flags], { stdin: message });
  }

  treeOf(commit: string): Promise<string> {
    return this.git.run(['rev-parse', `${commit}^{tree}`]);
  }

  commitOf(branch: string): Promise<string | undefined> {
    return this.git.query(['rev-parse', '--verify', '--quiet', `refs/heads/${branch}`]);
  }

  async setBranch(branch: string, commit: string): Promise<void> {
    await this.git.run(UPDATE_REFS, transaction(`update refs/heads/${branch}`, commit, ''));
  }

  /** Deletes a branch. A failure, such as a lock held by the user's git, is ignored: a leftover branch does no harm. */
  async deleteBranch(branch: string): Promise<void> {
    await this.git.attempt(UPDATE_REFS, transaction(`delete refs/heads/${branch}`, ''));
  }
}

/** One change for `UPDATE_REFS`. As a transaction, it takes effect and is answered without git having to end. */
function transaction(...fields: string[]): GitOptions {
  return { stdin: ['start', ...fields, 'commit', ''].join('\0'), answerEnd: 'commit: ok\n' };
}

/** Throws if git is older than `OLDEST_GIT`. `version` is what `git version` prints. */
export function refuseIfTooOld(version: string): void {
  const [major = 0, minor = 0] = (version.match(/\d+/g) ?? []).map(Number);
  if (major > OLDEST_GIT.major || (major === OLDEST_GIT.major && minor >= OLDEST_GIT.minor)) return;
  const needed = `${OLDEST_GIT.major}.${OLDEST_GIT.minor}`;
  throw unfitError(`myco needs git ${needed} or later, and this is ${version}.`, 'Upgrade git.');
}

function unfitError(message: string, hint: string): MycoError {
  return new MycoError('RepositoryUnfit', message, { hint });
}

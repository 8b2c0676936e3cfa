import { MycoError } from '../core/errors.ts';
import type { Host } from '../hosts/host.ts';
import type { SandboxedFolder } from '../hosts/sandbox/sandbox.ts';
import { Git } from './git.ts';

/** `git merge-tree --write-tree` came in 2.38. */
const OLDEST_GIT = { major: 2, minor: 38 };

/** By the file in `.git` that shows that it is under way. */
const OPERATIONS = {
  'rebase-merge/head-name': 'rebase',
  'rebase-apply/next': 'rebase',
  MERGE_HEAD: 'merge',
  CHERRY_PICK_HEAD: 'cherry-pick',
  REVERT_HEAD: 'revert',
  BISECT_LOG: 'bisect',
};

export interface Head {
  /** Null when HEAD is detached. */
  branch: string | null;
  commit: string;
}

export type Merge = { tree: string } | { conflicts: string[] };

/** The repository that work comes home to. Nothing here touches its index or its files. */
export class Repository {
  private constructor(
    readonly host: Host,
    readonly git: Git,
    /** Where its git may write a bundle. */
    readonly outbox: string,
    /** Whether the user's commits are signed. */
    readonly signs: boolean,
  ) {}

  /** Refuses a repository in which the work could not be committed, before any is done. */
  static async open(
    { host, api, folder: root }: Pick<SandboxedFolder, 'host' | 'api' | 'folder'>,
    outbox: string,
  ): Promise<Repository> {
    const git = new Git(api, root);
    const [version, inside, born, named, signs] = await Promise.all([
      git.run(['version']),
      git.attempt(['rev-parse', '--show-toplevel']),
      git.succeeds(['rev-parse', '--verify', '--quiet', 'HEAD']),
      git.succeeds(['var', 'GIT_COMMITTER_IDENT']),
      git.query(['config', '--type=bool', 'commit.gpgSign']),
    ]).catch((error: MycoError) => {
      throw error.code === 'ToolExecutionFailed' ? unfit(error.message, 'Install git.') : error;
    });
    refuseIfTooOld(version);
    if (!inside.ok) throw new MycoError('RepositoryUnfit', `git cannot use ${root}.`, { output: inside.output });
    if (!born) {
      const hint = 'Make the first one: `git add -A && git commit --allow-empty -m "Start"`.';
      throw unfit(`${root} has no commits yet, so there is nothing to branch from.`, hint);
    }
    if (!named) {
      const hint = 'Run `git config --global user.name NAME` and `git config --global user.email ADDRESS`.';
      throw unfit('git does not know who you are, so myco cannot commit.', hint);
    }
    if (await git.succeeds(['show-ref', '--verify', '--quiet', 'refs/heads/myco'])) {
      throw unfit(
        'A branch called "myco" is in the way of the branches under myco/.',
        'Rename it: `git branch -m myco NAME`.',
      );
    }
    return new Repository(host, git, outbox, signs === 'true');
  }

  /** Where new work starts from. */
  async startingPoint(): Promise<Head> {
    const [head, operation] = await Promise.all([this.head(), this.unfinishedOperation()]);
    if (operation) throw unfit(`${this.git.folder} is in the middle of a ${operation}.`, 'Finish or abort it first.');
    return head;
  }

  /** Work that landed in the middle of one of these would be thrown away by its `--abort`. */
  async unfinishedOperation(): Promise<string | undefined> {
    const located = await this.git.run([
      'rev-parse',
      '--path-format=absolute',
      ...Object.keys(OPERATIONS).flatMap((sign) => ['--git-path', sign]),
    ]);
    const signs = await Promise.all(located.split('\n').map((path) => this.git.api.readFile({ path })));
    return Object.values(OPERATIONS).find((_, index) => signs[index] !== null);
  }

  async isLocked(): Promise<boolean> {
    const path = await this.git.run(['rev-parse', '--path-format=absolute', '--git-path', 'index.lock']);
    return (await this.git.api.readFile({ path })) !== null;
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

  async merge(ours: string, theirs: string): Promise<Merge> {
    const args = ['merge-tree', '--write-tree', '--name-only', '--no-messages', '-z', ours, theirs];
    const result = await this.git.attempt(args);
    const [tree, ...conflicts] = result.stdout.split('\0').filter(Boolean);
    if (!tree || result.exitCode > 1) throw this.git.failure(args, result);
    return result.ok ? { tree } : { conflicts };
  }

  /** The author is the user, unless `author` gives git's variables for another. */
  commit(tree: string, parents: string[], message: string, author: Record<string, string> = {}): Promise<string> {
    const args = ['commit-tree', tree, ...parents.flatMap((parent) => ['-p', parent]), ...(this.signs ? ['-S'] : [])];
    return this.git.with(author).run(args, { stdin: message });
  }

  treeOf(commit: string): Promise<string> {
    return this.git.run(['rev-parse', `${commit}^{tree}`]);
  }

  commitOf(branch: string): Promise<string | undefined> {
    return this.git.query(['rev-parse', '--verify', '--quiet', `refs/heads/${branch}`]);
  }

  async setBranch(branch: string, commit: string): Promise<void> {
    await this.git.run(['update-ref', `refs/heads/${branch}`, commit]);
  }

  /** A branch that cannot be deleted now, because the user's git holds a lock, does no harm. */
  async deleteBranch(branch: string): Promise<void> {
    await this.git.attempt(['update-ref', '-d', `refs/heads/${branch}`]);
  }
}

/** `version` is what `git version` prints. */
export function refuseIfTooOld(version: string): void {
  const [major = 0, minor = 0] = (version.match(/\d+/g) ?? []).map(Number);
  if (major > OLDEST_GIT.major || (major === OLDEST_GIT.major && minor >= OLDEST_GIT.minor)) return;
  throw unfit(
    `myco needs git ${OLDEST_GIT.major}.${OLDEST_GIT.minor} or later, and this is ${version}.`,
    'Upgrade git.',
  );
}

function unfit(message: string, hint: string): MycoError {
  return new MycoError('RepositoryUnfit', message, { hint });
}

import { posix } from 'node:path';
import type { Address } from '../../core/address.ts';
import { TEMPORARY_FILES } from '../../core/atomic-write.ts';
import type { ErrorInfo } from '../../core/errors.ts';
import { Semaphore } from '../../core/semaphore.ts';
import { LOCAL, type Host } from '../../hosts/host.ts';
import { CHECKOUT_VARIABLE, WORKTREE_VARIABLE } from '../../hosts/protocol.ts';
import type { SandboxedFolder, Sandbox } from '../../hosts/sandbox/sandbox.ts';
import type { Rollout } from '../../rollout/rollout.ts';
import type { GitTemplate } from './git-template.ts';
import { SetupOutputs } from './setup-outputs.ts';
import type { PlanCommands, CommandContext } from '../plan-commands.ts';
import { Git } from '../../git/git.ts';
import { copyHooks, type GitHooks } from '../../git/hooks.ts';
import { WorktreeCopies } from './worktree-copies.ts';
import { borrowLfsContent, dropLfsCopies, sendLfsContent } from '../../git/lfs.ts';
import type { CopiedFiles } from './copied-files.ts';
import { CleanState } from './clean-state.ts';
import type { Repository } from '../../git/repository.ts';
import { dependencyFolderOf } from '../setup/manifests.ts';
import type { SetupChooser } from '../setup/setup-chooser.ts';
import { WorktreeSetup } from '../setup/worktree-setup.ts';
import { transferCommits } from '../../git/transfer.ts';
import { ignoreNewFilesInSubmodules, removeIgnoredFilesInSubmodules, resetSubmodules } from '../../git/submodules.ts';
import type { Rules } from '../workspace.ts';

/** In `.git`, once a worktree is whole and set up. */
const READY = 'myco-ready';

/** What all the worktrees of a plan have in common. */
export interface PlanRepo {
  repository: Repository;
  template: GitTemplate;
  copiedFiles: CopiedFiles;
  hooks: GitHooks;
  /** The root of the user's checkout. */
  checkout: string;
  rules: Rules;
  setups: SetupChooser;
  commands: PlanCommands;
  sandbox: Sandbox;
  rollout: Rollout;
  /** The agent that the plan is for. */
  owner: Address;
}

/** The project as the worktrees of one machine see it. */
export interface HostRepo extends PlanRepo {
  host: Host;
  /** Where they go. */
  scratch: string;
  /** Lets them see a commit of the project's repository. */
  fetch(commit: string): Promise<void>;
}

/**
 * A private repository that borrows the project's objects. Unlike one from `git worktree`, it shares no refs, stash,
 * config or locks with the user or with any other task. Its worker can change its config and hooks, so its git is confined too.
 */
export class Worktree {
  readonly folder: string;
  readonly git: Git;
  readonly setupOutputs: SetupOutputs;
  readonly copies: WorktreeCopies;
  readonly setup: WorktreeSetup;
  /** Set from when it is marked ready until `setup` runs again. */
  #cleanState: CleanState | undefined;
  #isJustCheckedOut = false;
  readonly #shipments = new Semaphore();

  private constructor(
    readonly project: HostRepo,
    readonly sandboxed: SandboxedFolder,
    /** The same, but with the user's checkout hidden, so that a gate cannot pass on the code that is there. */
    private readonly sandboxedForGates: SandboxedFolder,
    isNew: boolean,
  ) {
    const { api, folder, host } = sandboxed;
    this.folder = folder;
    this.git = new Git(api, folder, {
      // If a worker deletes its `.git`, git must not go on to find some repository further up.
      GIT_CEILING_DIRECTORIES: posix.dirname(folder),
      [WORKTREE_VARIABLE]: folder,
      ...(host.name === LOCAL && { [CHECKOUT_VARIABLE]: project.checkout }),
    });
    this.setupOutputs = new SetupOutputs(this.git);
    this.copies = new WorktreeCopies(this.git, project, !isNew);
    this.setup = new WorktreeSetup(this, isNew);
  }

  static async #at(project: HostRepo, folder: string, isNew: boolean): Promise<Worktree> {
    const { sandbox, host } = project;
    const scope = { folder, writes: true, owner: folder };
    const ofGates = await sandbox.confine(host, { ...scope, hidesCheckout: true });
    return new Worktree(project, await sandbox.confine(host, scope), ofGates, isNew);
  }

  /** Replaces whatever is in `folder`. It has none of the documents yet. */
  static async create(project: HostRepo, folder: string, branch: string, commit: string): Promise<Worktree> {
    const { template, copiedFiles, host, sandbox } = project;
    const worktree = await Worktree.#at(project, folder, true);
    const { git } = worktree;
    await Promise.all([
      host.api.remove({ path: folder }),
      sandbox.removeTempFolder(host, folder),
      project.fetch(commit),
    ]);
    const init = ['init', '--quiet', '--template=', `--object-format=${template.objectFormat}`, '-b', branch, folder];
    await new Git(host.api, '/', { GIT_DEFAULT_REF_FORMAT: 'files' }).run(init);
    await Promise.all(Object.entries(template.files).map(([name, text]) => worktree.#addToGitFile(name, text)));
    await worktree.#addToGitFile('info/exclude', `${TEMPORARY_FILES}\n`);
    await worktree.#exclude([...copiedFiles.documents, ...copiedFiles.copies]);
    if (template.filterFolders.length > 0) await git.shell('cp -R "$@" .git', template.filterFolders);
    await borrowLfsContent(git, template.lfsStorage);
    await git.run(['reset', '--quiet', '--hard', commit]);
    worktree.#isJustCheckedOut = true;
    await dropLfsCopies(git);
    await resetSubmodules(git, template.submodules);
    await worktree.copies.addCopies();
    await copyHooks(git, template.hookFiles);
    return worktree;
  }

  /** The worktree that an earlier run left in `folder`, if it got as far as `markReady`. All its processes have ended. */
  static async reopen(project: HostRepo, folder: string, base: string): Promise<Worktree | undefined> {
    if ((await project.host.api.changedAt({ path: posix.join(folder, '.git', READY) })) === null) return undefined;
    const worktree = await Worktree.#at(project, folder, false);
    // A host may have lost the objects that it borrows.
    if (project.host.name !== LOCAL && !(await worktree.git.succeeds(['cat-file', '-e', base]))) return undefined;
    await worktree.#removeLocks();
    await worktree.setupOutputs.recall();
    return worktree;
  }

  /** Gives it the documents, for a worker. From here it can be reopened, and recycled back to. */
  async markReady(): Promise<void> {
    this.#cleanState ??= await CleanState.take(new Git(this.project.host.api, this.folder), await this.ignoredPaths());
    await this.copies.addDocuments();
    await this.#addToGitFile(READY, '');
  }

  /** Makes it as good as new for another task, but with its ignored files. Resolves with false if that cannot be done. */
  async recycle(branch: string, commit: string): Promise<boolean> {
    const { copies } = this.project.copiedFiles;
    if (!this.#cleanState || (await this.setupOutputs.areTouched()) || !(await this.#cleanState.stillHas(copies)))
      return false;
    // A daemon that the last worker started would write into the next one's work.
    if (await this.git.api.isInUse({ folder: this.folder })) return false;
    await this.copies.removeDocuments();
    await this.#cleanState.restoreGit();
    await this.git.run(['branch', '--move', branch]);
    await this.reset(commit);
    await this.#cleanState.adoptIndex();
    return true;
  }

  /**
   * git distrusts each file that is from the same second as its index, and `git add` would store it afresh, since it cannot touch
   * the borrowed object. To look them over first is far quicker.
   */
  async settleIndex(): Promise<void> {
    if (this.#isJustCheckedOut) await this.git.attempt(['update-index', '-q', '--refresh']);
    this.#isJustCheckedOut = false;
  }

  async isMerging(): Promise<boolean> {
    return (await this.git.api.changedAt({ path: posix.join(this.folder, '.git', 'MERGE_HEAD') })) !== null;
  }

  /** A folder that is ignored whole counts as one. */
  ignoredPaths(): Promise<string[]> {
    return this.git.list(['ls-files', '--others', '--ignored', '--exclude-standard', '--directory', '-z']);
  }

  /** Whether, having had the `ignored` paths, it has nothing beyond its commit that a fresh checkout would lack. */
  async isHermetic(ignored: string[], harmless: string[]): Promise<boolean> {
    const cleanState = this.#cleanState;
    if (!cleanState || ignored.some((path) => !cleanState.ignored.includes(path) && !harmless.includes(path)))
      return false;
    // With a flag in the index, a tracked file can differ from its commit unseen.
    const isFlagged = (await this.git.list(['ls-files', '-v', '-z'])).some((entry) => !entry.startsWith('H '));
    return !isFlagged && cleanState.stillHas(cleanState.ignored);
  }

  /** Makes the files exactly those of HEAD or of `commit`, apart from ignored ones, and takes the documents out. */
  async reset(commit?: string): Promise<void> {
    if (commit) await this.project.fetch(commit);
    await this.copies.removeDocuments();
    const reset = ['reset', '--quiet', '--hard', commit ?? 'HEAD'];
    if (!(await this.git.succeeds(reset))) {
      await this.#removeLocks();
      await this.git.run(reset);
    }
    await this.git.run(['clean', '--quiet', '-d', '--force', '--force']);
    await resetSubmodules(this.git, this.project.template.submodules);
    await this.setupOutputs.remember();
  }

  /** Removes the worktree's untracked and ignored files, so that `setup` starts from clean. The plan's `copy` files are put back. */
  async removeIgnoredFiles(): Promise<void> {
    await this.git.run(['clean', '--quiet', '-d', '--force', '--force', '-x']);
    await removeIgnoredFilesInSubmodules(this.git, this.project.template.submodules);
    await this.copies.addCopies();
  }

  /** For just after `setup`. What that made is no task's work, and what it changed is put back. */
  async ignoreNewFiles(): Promise<void> {
    this.#cleanState = undefined;
    const made = await this.git.list(['ls-files', '--others', '--exclude-standard', '-z']);
    this.setupOutputs.add(made.filter((path) => !dependencyFolderOf(path)));
    await this.#exclude([...new Set(made.map((path) => dependencyFolderOf(path) ?? path))]);
    await ignoreNewFilesInSubmodules(this.git, this.project.template.submodules);
    await this.reset();
  }

  /** Runs each gate in turn on what is there, and resolves with the first failure. */
  gate(
    commands: string[],
    context: CommandContext,
    signal: AbortSignal,
    at = this.sandboxedForGates,
  ): Promise<ErrorInfo | undefined> {
    return this.project.commands.gate(
      commands,
      { ...context, env: { ...context.env, ...this.git.env } },
      at,
      signal,
      () => this.reset(),
    );
  }

  /** Brings `commit` and its history since `since` into the project's repository, as `branch`. */
  async pushToProject(commit: string, since: string, branch: string): Promise<void> {
    const { repository, template } = this.project;
    await sendLfsContent(this.git, repository.git, template.lfsStorage);
    await this.sendObjectsToProject(commit, since, 'work');
    await repository.setBranch(branch, commit);
  }

  /** Brings home only the objects. */
  async sendObjectsToProject(commit: string, since: string, label: 'work' | 'sketch'): Promise<void> {
    const { repository, host } = this.project;
    if (await repository.git.succeeds(['cat-file', '-e', commit])) return;
    const outbox = posix.join(this.folder, '.git');
    await this.#shipments.run(() =>
      transferCommits({ host, git: this.git }, repository, { commit, except: [since], label, outbox }),
    );
  }

  /** Brings home the branches on which tasks that landed here left work, which would otherwise go with the worktree. */
  async forwardBranches(prefix: string, own: string, since: string): Promise<void> {
    const listed = await this.git.run([
      'for-each-ref',
      '--format=%(objectname) %(refname:lstrip=2)',
      `refs/heads/${prefix}`,
    ]);
    for (const [commit = '', branch] of listed.split('\n').map((line) => line.split(' '))) {
      if (branch && branch !== own) await this.pushToProject(commit, since, branch);
    }
  }

  /** A git that was killed, with its gate or its host, leaves locks that would stop every later one. */
  async #removeLocks(): Promise<void> {
    await this.git.shell("find .git -name '*.lock' -type f -delete");
  }

  async #exclude(paths: string[]): Promise<void> {
    const patterns = paths.map((path) => `/${path.replace(/[*?[\\ ]/g, '\\$&').replaceAll('\n', '?')}\n`);
    if (patterns.length > 0) await this.#addToGitFile('info/exclude', patterns.join(''));
  }

  #addToGitFile(name: string, text: string): Promise<void> {
    return this.git.api.writeFile({
      path: posix.join(this.folder, '.git', name),
      text,
      append: true,
      within: this.folder,
    });
  }
}

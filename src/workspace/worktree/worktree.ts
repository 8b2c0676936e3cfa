import { posix } from 'node:path';
import { TEMPORARY_FILES } from '../../core/atomic-write.ts';
import { fallBackTo, isExpected, type ErrorInfo } from '../../core/errors.ts';
import { isHostLoss } from '../../hosts/host-loss.ts';
import { LOCAL } from '../../hosts/host.ts';
import { removeLargeFolder } from '../../hosts/large-folders.ts';
import { CHECKOUT_VARIABLE, WORKTREE_VARIABLE } from '../../hosts/protocol.ts';
import type { SandboxedFolder } from '../../hosts/sandbox/sandbox.ts';
import { SetupOutputs } from './setup-outputs.ts';
import type { CommandContext } from '../plan-commands.ts';
import { Git } from '../../git/git.ts';
import { copyHooks } from '../../git/hooks.ts';
import { WorktreeCopies } from './copy-into-worktree.ts';
import { borrowLfsContent, dropLfsCopies, sendLfsContent } from '../../git/lfs.ts';
import { CleanState } from './clean-state.ts';
import { dependencyFolderOf } from '../setup/manifests.ts';
import { WorktreeSetup, type FinishedSetup } from '../setup/worktree-setup.ts';
import { isObjectId } from '../../git/tree-diff.ts';
import { transferCommits } from '../../git/transfer.ts';
import { ignoreNewFilesInSubmodules, removeIgnoredFilesInSubmodules, resetSubmodules } from '../../git/submodules.ts';
import type { HostRepo } from '../plan-repo.ts';

/** A file in `.git` that exists once the worktree is fully created and set up. */
const READY_FILE = 'myco-ready';

/** A worktree that outlasts its session. What `setup` did is passed on in memory, since a worker could forge a file that recorded it. */
export interface KeptWorktree {
  folder: string;
  setup: FinishedSetup | undefined;
  /** The ignored paths of its clean state, if it has one. */
  ignored: string[] | undefined;
}

/**
 * A private repository that borrows the project's objects. Unlike a `git worktree`, it shares no refs, stash, config or locks with
 * the user or any other task. A worker can change its config and hooks, so git runs there inside the sandbox.
 */
export class Worktree {
  readonly folder: string;
  readonly git: Git;
  readonly setupOutputs: SetupOutputs;
  readonly copies: WorktreeCopies;
  readonly setup: WorktreeSetup;
  /** Set by `markReady`, and cleared when `setup` runs again. */
  #cleanState: CleanState | undefined;
  /** The commit that the worktree was last reset to. HEAD and the files may have changed since. */
  resetCommit: string | undefined;
  #isJustCheckedOut = false;

  private constructor(
    readonly project: HostRepo,
    readonly sandboxed: SandboxedFolder,
    /** Like `sandboxed`, but with the user's checkout hidden, so that a gate cannot pass by using the code there. */
    private readonly sandboxedForGates: SandboxedFolder,
    isNew: boolean,
  ) {
    const { api, folder, host } = sandboxed;
    this.folder = folder;
    this.git = new Git(api, folder, {
      // If a worker deletes its `.git`, git must not go on to find some repository further up.
      GIT_CEILING_DIRECTORIES: posix.dirname(folder),
      [WORKTREE_VARIABLE]: folder,
      ...(host.name === LOCAL && { [CHECKOUT_VARIABLE]: project.userCheckout }),
    });
    this.setupOutputs = new SetupOutputs(this.git);
    this.copies = new WorktreeCopies(this.git, project, !isNew);
    this.setup = new WorktreeSetup(this, isNew);
  }

  static async #open(project: HostRepo, folder: string, isNew: boolean): Promise<Worktree> {
    const { sandbox, host } = project;
    const scope = { folder, writes: true, owner: folder };
    const forGates = await sandbox.confine(host, { ...scope, hidesCheckout: true });
    return new Worktree(project, await sandbox.confine(host, scope), forGates, isNew);
  }

  /** Creates a worktree at `commit`, replacing whatever is in `folder`. The plan's documents are added later, by `markReady`. */
  static async create(project: HostRepo, folder: string, branch: string, commit: string): Promise<Worktree> {
    const { template, copiedFiles, host, sandbox } = project;
    const worktree = await Worktree.#open(project, folder, true);
    const { git } = worktree;
    await Promise.all([
      removeLargeFolder(host.api, folder),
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
    worktree.resetCommit = commit;
    worktree.#isJustCheckedOut = true;
    await dropLfsCopies(git);
    await resetSubmodules(git, template.submodules);
    await worktree.copies.addCopies();
    await copyHooks(git, template.hookFiles);
    return worktree;
  }

  /** Opens the worktree that an earlier run left in `folder`, if that run reached `markReady`. No process may still be using it. */
  static async reopen(project: HostRepo, folder: string, base: string): Promise<Worktree | undefined> {
    if ((await project.host.api.changedAt({ path: posix.join(folder, '.git', READY_FILE) })) === null) return undefined;
    const worktree = await Worktree.#open(project, folder, false);
    // A remote host may have lost the cached objects that the worktree borrows.
    if (project.host.name !== LOCAL && !(await worktree.git.succeeds(['cat-file', '-e', base]))) return undefined;
    await worktree.#removeLocks();
    await worktree.setupOutputs.load();
    return worktree;
  }

  /** Opens a worktree that an earlier session with the same work folder has kept. */
  static async adopt(project: HostRepo, { folder, setup, ignored }: KeptWorktree): Promise<Worktree> {
    const worktree = await Worktree.#open(project, folder, false);
    if (setup) worktree.setup.restore(setup);
    worktree.#cleanState = ignored && new CleanState(new Git(project.host.api, folder), ignored);
    await worktree.setupOutputs.load();
    return worktree;
  }

  /** What a later session needs in order to `adopt` the worktree. */
  keep(): KeptWorktree {
    return { folder: this.folder, setup: this.setup.finished, ignored: this.#cleanState?.ignored };
  }

  /** Saves the clean state that `recycle` returns to, adds the plan's documents, and lets a later run `reopen` the worktree. */
  async markReady(): Promise<void> {
    this.#cleanState ??= await CleanState.take(new Git(this.project.host.api, this.folder), await this.ignoredPaths());
    await this.copies.addDocuments();
    await this.#addToGitFile(READY_FILE, '');
  }

  /** Resets the worktree for another task, keeping its ignored files. Resolves with false if reusing it is not safe. */
  async recycle(branch: string, commit: string): Promise<boolean> {
    const { copies } = this.project.copiedFiles;
    if (!this.#cleanState || (await this.setupOutputs.areTouched()) || !(await this.#cleanState.isUnchanged(copies)))
      return false;
    // A daemon that the last worker started would write into the next task's work.
    if (await this.git.api.isInUse({ folder: this.folder })) return false;
    await this.copies.removeDocuments();
    await this.#cleanState.restoreGit(branch);
    await this.reset(commit);
    await this.#cleanState.saveIndexOnce();
    return true;
  }

  /** Gives a worktree in which no one has worked to its first task. */
  async assign(branch: string, commit: string): Promise<void> {
    await this.git.run(['branch', '--move', branch]);
    if (commit !== this.resetCommit) await this.reset(commit);
  }

  /** The commit of HEAD. It is read from git's files where those have it as plain text, since a task asks for it often. */
  async head(): Promise<string> {
    const head = await this.#readGitFile('HEAD');
    const id = head.startsWith('ref: ') ? await this.#readGitFile(head.slice('ref: '.length)) : head;
    return isObjectId(id) ? id : this.git.run(['rev-parse', 'HEAD']);
  }

  /**
   * Speeds up the first `git add`. git distrusts each file from the same second as the index, and would store it
   * again because it cannot touch the borrowed object. Refreshing the index first is far quicker.
   */
  async refreshIndex(): Promise<void> {
    if (this.#isJustCheckedOut) await this.git.attempt(['update-index', '-q', '--refresh']);
    this.#isJustCheckedOut = false;
  }

  isMerging(): Promise<boolean> {
    return this.git.exists('.git/MERGE_HEAD');
  }

  /** The ignored paths. A folder that is wholly ignored is listed as one path. */
  ignoredPaths(): Promise<string[]> {
    return this.git.list(['ls-files', '--others', '--ignored', '--exclude-standard', '--directory', '-z']);
  }

  /**
   * Whether a gate that passed here would also pass in a fresh checkout: `ignored`, the ignored paths at the time
   * of the gate, are all `harmless` or as `setup` left them, and the index hides no change.
   */
  async isHermetic(ignored: string[], harmless?: () => Promise<string[]>): Promise<boolean> {
    const cleanState = this.#cleanState;
    if (!cleanState) return false;
    const added = ignored.filter((path) => !cleanState.ignored.includes(path));
    const allowed = added.length > 0 && harmless ? await harmless() : [];
    if (added.some((path) => !allowed.includes(path))) return false;
    // With skip-worktree or assume-unchanged, a tracked file can differ from its commit without git showing it.
    const isFlagged = (await this.git.list(['ls-files', '-v', '-z'])).some((entry) => !entry.startsWith('H '));
    return !isFlagged && cleanState.isUnchanged(cleanState.ignored);
  }

  /** Resets the files to `commit` or HEAD, and removes the plan's documents. Ignored files stay. */
  async reset(commit?: string): Promise<void> {
    if (commit) await this.project.fetch(commit);
    await this.resetToOwn(commit);
  }

  /** Resets the worktree to a commit that it already has, so that nothing need be fetched. */
  async resetToOwn(commit: string | undefined): Promise<void> {
    this.resetCommit = commit;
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

  /** Called after `setup`, so that its output is not taken for a task's work: ignores the files that it made, and reverts its edits. */
  async ignoreNewFiles(): Promise<void> {
    this.#cleanState = undefined;
    const made = await this.git.list(['ls-files', '--others', '--exclude-standard', '-z']);
    this.setupOutputs.add(made.filter((path) => !dependencyFolderOf(path)));
    await this.#exclude([...new Set(made.map((path) => dependencyFolderOf(path) ?? path))]);
    await ignoreNewFilesInSubmodules(this.git, this.project.template.submodules);
    await this.reset();
  }

  /** Runs each gate in turn on the files as they are, and resolves with the first failure. */
  gate(
    commands: string[],
    context: CommandContext,
    signal: AbortSignal,
    sandboxed = this.sandboxedForGates,
  ): Promise<ErrorInfo | undefined> {
    return this.project.commands.gate(commands, this.withGitEnv(context), sandboxed, signal, () => this.reset());
  }

  withGitEnv(context: CommandContext): CommandContext {
    return { ...context, env: { ...context.env, ...this.git.env } };
  }

  /** Brings `commit` and its history since `since` into the project's repository, as `branch`. */
  async pushToProject(commit: string, since: string, branch: string): Promise<void> {
    const { repository, template } = this.project;
    await sendLfsContent(this.git, repository.git, template.lfsStorage);
    await this.sendObjectsToProject(commit, since);
    await repository.setBranch(branch, commit);
  }

  /** Sends `commit` and its history since `since` to the project's repository, and moves no branch. */
  async sendObjectsToProject(commit: string, since: string): Promise<void> {
    const { repository, host } = this.project;
    const transfer = { commit, except: [since], outbox: posix.join(this.folder, '.git') };
    if (commit !== since) await transferCommits({ host, git: this.git }, repository, transfer);
  }

  /** Pushes to the project the branches that nested tasks left in this worktree, which would otherwise be deleted with it. */
  async pushNestedBranches(prefix: string, ownBranch: string, since: string): Promise<void> {
    for (const [branch, commit] of await this.git.branchesUnder(prefix))
      if (branch !== ownBranch) await this.pushToProject(commit, since, branch);
  }

  /** Removes the lock files left by a git that was killed with its gate or host, which would block every later git command. */
  async #removeLocks(): Promise<void> {
    await this.git.shell("find .git -name '*.lock' -type f -delete");
  }

  async #exclude(paths: string[]): Promise<void> {
    const patterns = paths.map((path) => `/${path.replace(/[*?[\\ ]/g, '\\$&').replaceAll('\n', '?')}\n`);
    if (patterns.length > 0) await this.#addToGitFile('info/exclude', patterns.join(''));
  }

  /** The one line of a small file in `.git`, or '' if it cannot be read. */
  async #readGitFile(name: string): Promise<string> {
    const piece = { path: posix.join(this.folder, '.git', name), offset: 0, length: 4096, within: this.folder };
    const { bytes } = await this.git.api.readPiece(piece).catch(fallBackTo({ bytes: '' }, isWorktreeFault));
    return Buffer.from(bytes, 'base64').toString().trim();
  }

  #addToGitFile(name: string, text: string): Promise<void> {
    const path = posix.join(this.folder, '.git', name);
    return this.git.api.writeFile({ path, text, append: true, within: this.folder });
  }
}

/** Whether an error is due to the state of a worktree, and is neither a bug nor the loss of its host. */
export function isWorktreeFault(error: unknown): boolean {
  return isExpected(error) && !isHostLoss(error);
}

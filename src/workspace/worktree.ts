import { posix } from 'node:path';
import type { Address } from '../core/address.ts';
import { TEMPORARY_FILES } from '../core/atomic-write.ts';
import type { ErrorInfo } from '../core/errors.ts';
import { Serial } from '../core/serial.ts';
import { LOCAL, type Machine } from '../hosts/machine.ts';
import { CHECKOUT_VARIABLE, WORKTREE_VARIABLE } from '../hosts/protocol.ts';
import type { Enclosure, Sandbox } from '../hosts/sandbox/sandbox.ts';
import type { Rollout } from '../rollout/rollout.ts';
import type { Blueprint } from './blueprint.ts';
import { ByProducts } from './by-products.ts';
import type { Checks, Site } from './checks.ts';
import { Git } from './git.ts';
import { copyHooks, type Hooks } from './hooks.ts';
import { LentFiles } from './lent-files.ts';
import { borrowLfsContent, dropLfsCopies, sendLfsContent } from './lfs.ts';
import type { Loans } from './loans.ts';
import { Pristine } from './pristine.ts';
import type { Repository } from './repository.ts';
import { dependencyFolderOf } from './setup/manifests.ts';
import type { SetupChooser } from './setup/setup-chooser.ts';
import { WorktreeSetup } from './setup/worktree-setup.ts';
import { ship } from './shipping.ts';
import { ignoreNewFilesInSubmodules, removeIgnoredFilesInSubmodules, resetSubmodules } from './submodules.ts';
import type { Rules } from './workspace.ts';

/** In `.git`, once a worktree is whole and set up. */
const READY = 'myco-ready';

/** What all the worktrees of a plan have in common. */
export interface Project {
  repository: Repository;
  blueprint: Blueprint;
  loans: Loans;
  hooks: Hooks;
  /** The root of the user's checkout. */
  checkout: string;
  rules: Rules;
  setups: SetupChooser;
  checks: Checks;
  sandbox: Sandbox;
  rollout: Rollout;
  /** The agent that the plan is for. */
  owner: Address;
}

/** The project as the worktrees of one machine see it. */
export interface Outpost extends Project {
  machine: Machine;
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
  readonly byProducts: ByProducts;
  readonly lent: LentFiles;
  readonly setup: WorktreeSetup;
  /** Set from when it is marked ready until `setup` runs again. */
  #pristine: Pristine | undefined;
  #isJustCheckedOut = false;
  readonly #shipments = new Serial();

  private constructor(
    readonly project: Outpost,
    readonly enclosure: Enclosure,
    /** The same, but with the user's checkout hidden, so that a gate cannot pass on the code that is there. */
    private readonly gateEnclosure: Enclosure,
    isNew: boolean,
  ) {
    const { host, folder, machine } = enclosure;
    this.folder = folder;
    this.git = new Git(host, folder, {
      // If a worker deletes its `.git`, git must not go on to find some repository further up.
      GIT_CEILING_DIRECTORIES: posix.dirname(folder),
      [WORKTREE_VARIABLE]: folder,
      ...(machine.name === LOCAL && { [CHECKOUT_VARIABLE]: project.checkout }),
    });
    this.byProducts = new ByProducts(this.git);
    this.lent = new LentFiles(this.git, project, !isNew);
    this.setup = new WorktreeSetup(this, isNew);
  }

  static async #at(project: Outpost, folder: string, isNew: boolean): Promise<Worktree> {
    const { sandbox, machine } = project;
    const scope = { folder, writes: true, tenant: folder };
    const ofGates = await sandbox.enclose(machine, { ...scope, hidesCheckout: true });
    return new Worktree(project, await sandbox.enclose(machine, scope), ofGates, isNew);
  }

  /** Replaces whatever is in `folder`. It has none of the documents yet. */
  static async create(project: Outpost, folder: string, branch: string, commit: string): Promise<Worktree> {
    const { blueprint, loans, machine, sandbox } = project;
    const worktree = await Worktree.#at(project, folder, true);
    const { git } = worktree;
    await Promise.all([machine.host.remove({ path: folder }), sandbox.vacate(machine, folder), project.fetch(commit)]);
    const init = ['init', '--quiet', '--template=', `--object-format=${blueprint.objectFormat}`, '-b', branch, folder];
    await new Git(machine.host, '/', { GIT_DEFAULT_REF_FORMAT: 'files' }).run(init);
    await Promise.all(Object.entries(blueprint.files).map(([name, text]) => worktree.#addToGitFile(name, text)));
    await worktree.#addToGitFile('info/exclude', `${TEMPORARY_FILES}\n`);
    await worktree.#exclude([...loans.documents, ...loans.copies]);
    if (blueprint.filterFolders.length > 0) await git.shell('cp -R "$@" .git', blueprint.filterFolders);
    await borrowLfsContent(git, blueprint.lfsStorage);
    await git.run(['reset', '--quiet', '--hard', commit]);
    worktree.#isJustCheckedOut = true;
    await dropLfsCopies(git);
    await resetSubmodules(git, blueprint.submodules);
    await worktree.lent.addCopies();
    await copyHooks(git, blueprint.hookFiles);
    return worktree;
  }

  /** The worktree that an earlier run left in `folder`, if it got as far as `markReady`. All its processes have ended. */
  static async reopen(project: Outpost, folder: string, base: string): Promise<Worktree | undefined> {
    if ((await project.machine.host.changedAt({ path: posix.join(folder, '.git', READY) })) === null) return undefined;
    const worktree = await Worktree.#at(project, folder, false);
    // A host may have lost the objects that it borrows.
    if (project.machine.name !== LOCAL && !(await worktree.git.succeeds(['cat-file', '-e', base]))) return undefined;
    await worktree.#removeLocks();
    await worktree.byProducts.recall();
    return worktree;
  }

  /** Gives it the documents, for a worker. From here it can be reopened, and recycled back to. */
  async markReady(): Promise<void> {
    this.#pristine ??= await Pristine.take(new Git(this.project.machine.host, this.folder), await this.ignoredPaths());
    await this.lent.addDocuments();
    await this.#addToGitFile(READY, '');
  }

  /** Makes it as good as new for another task, but with its ignored files. Resolves with false if that cannot be done. */
  async recycle(branch: string, commit: string): Promise<boolean> {
    const { copies } = this.project.loans;
    if (!this.#pristine || (await this.byProducts.areTouched()) || !(await this.#pristine.stillHas(copies)))
      return false;
    // A daemon that the last worker started would write into the next one's work.
    if (await this.git.host.isInUse({ folder: this.folder })) return false;
    await this.lent.removeDocuments();
    await this.#pristine.restoreGit();
    await this.git.run(['branch', '--move', branch]);
    await this.reset(commit);
    await this.#pristine.adoptIndex();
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
    return (await this.git.host.changedAt({ path: posix.join(this.folder, '.git', 'MERGE_HEAD') })) !== null;
  }

  /** A folder that is ignored whole counts as one. */
  ignoredPaths(): Promise<string[]> {
    return this.git.list(['ls-files', '--others', '--ignored', '--exclude-standard', '--directory', '-z']);
  }

  /** Whether, having had the `ignored` paths, it has nothing beyond its commit that a fresh checkout would lack. */
  async isHermetic(ignored: string[], harmless: string[]): Promise<boolean> {
    const pristine = this.#pristine;
    if (!pristine || ignored.some((path) => !pristine.ignored.includes(path) && !harmless.includes(path))) return false;
    // With a flag in the index, a tracked file can differ from its commit unseen.
    const isFlagged = (await this.git.list(['ls-files', '-v', '-z'])).some((entry) => !entry.startsWith('H '));
    return !isFlagged && pristine.stillHas(pristine.ignored);
  }

  /** Makes the files exactly those of HEAD or of `commit`, apart from ignored ones, and takes the documents out. */
  async reset(commit?: string): Promise<void> {
    if (commit) await this.project.fetch(commit);
    await this.lent.removeDocuments();
    const reset = ['reset', '--quiet', '--hard', commit ?? 'HEAD'];
    if (!(await this.git.succeeds(reset))) {
      await this.#removeLocks();
      await this.git.run(reset);
    }
    await this.git.run(['clean', '--quiet', '-d', '--force', '--force']);
    await resetSubmodules(this.git, this.project.blueprint.submodules);
    await this.byProducts.remember();
  }

  /** Removes the worktree's untracked and ignored files, so that `setup` starts from clean. The plan's `copy` files are put back. */
  async removeIgnoredFiles(): Promise<void> {
    await this.git.run(['clean', '--quiet', '-d', '--force', '--force', '-x']);
    await removeIgnoredFilesInSubmodules(this.git, this.project.blueprint.submodules);
    await this.lent.addCopies();
  }

  /** For just after `setup`. What that made is no task's work, and what it changed is put back. */
  async ignoreNewFiles(): Promise<void> {
    this.#pristine = undefined;
    const made = await this.git.list(['ls-files', '--others', '--exclude-standard', '-z']);
    this.byProducts.add(made.filter((path) => !dependencyFolderOf(path)));
    await this.#exclude([...new Set(made.map((path) => dependencyFolderOf(path) ?? path))]);
    await ignoreNewFilesInSubmodules(this.git, this.project.blueprint.submodules);
    await this.reset();
  }

  /** Runs each gate in turn on what is there, and resolves with the first failure. */
  gate(commands: string[], site: Site, signal: AbortSignal, at = this.gateEnclosure): Promise<ErrorInfo | undefined> {
    return this.project.checks.gate(commands, { ...site, env: { ...site.env, ...this.git.env } }, at, signal, () =>
      this.reset(),
    );
  }

  /** Brings `commit` and its history since `since` into the project's repository, as `branch`. */
  async sendHome(commit: string, since: string, branch: string): Promise<void> {
    const { repository, blueprint } = this.project;
    await sendLfsContent(this.git, repository.git, blueprint.lfsStorage);
    await this.shipHome(commit, since, 'work');
    await repository.setBranch(branch, commit);
  }

  /** Brings home only the objects. */
  async shipHome(commit: string, since: string, label: 'work' | 'sketch'): Promise<void> {
    const { repository, machine } = this.project;
    if (await repository.git.succeeds(['cat-file', '-e', commit])) return;
    const outbox = posix.join(this.folder, '.git');
    await this.#shipments.run(() =>
      ship({ machine, git: this.git }, repository, { commit, except: [since], label, outbox }),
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
      if (branch && branch !== own) await this.sendHome(commit, since, branch);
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
    return this.git.host.writeFile({
      path: posix.join(this.folder, '.git', name),
      text,
      append: true,
      within: this.folder,
    });
  }
}

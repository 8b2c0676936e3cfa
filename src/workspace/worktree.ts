import { posix } from 'node:path';
import type { Address } from '../core/address.ts';
import { TEMPORARY_FILES } from '../core/atomic-write.ts';
import type { ErrorInfo } from '../core/errors.ts';
import { Serial } from '../core/serial.ts';
import type { Machine } from '../hosts/machine.ts';
import type { Enclosure, Sandbox } from '../hosts/sandbox/sandbox.ts';
import type { Rollout } from '../rollout/rollout.ts';
import { UNSIGNED, type Blueprint } from './blueprint.ts';
import { ByProducts } from './by-products.ts';
import type { Checks, Site } from './checks.ts';
import { Git } from './git.ts';
import type { Loans } from './loans.ts';
import { Pristine } from './pristine.ts';
import type { Repository } from './repository.ts';
import { ship } from './shipping.ts';
import type { Rules } from './workspace.ts';

const LOCKFILES = [
  '*.lock',
  '*.lockb',
  '*.lockfile',
  '*-lock.json',
  '*-lock.yaml',
  'npm-shrinkwrap.json',
  'go.sum',
  'requirements*.txt',
].map((name) => `:(glob)**/${name}`);

/** In `.git`, once a worktree is whole and set up. */
const READY = 'myco-ready';

/** What all the worktrees of a plan have in common. */
export interface Project {
  repository: Repository;
  blueprint: Blueprint;
  loans: Loans;
  submodules: string[];
  rules: Rules;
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
  /** The lockfiles as they were when `setup` last passed. */
  #setUpFor: string | undefined;
  /** Set from when it is marked ready until `setup` runs again. */
  #pristine: Pristine | undefined;
  #isJustCheckedOut = false;
  readonly #shipments = new Serial();

  private constructor(
    readonly project: Outpost,
    readonly enclosure: Enclosure,
  ) {
    const { host, folder } = enclosure;
    this.folder = folder;
    // If a worker deletes its `.git`, git must not go on to find some repository further up.
    this.git = new Git(host, folder, { GIT_CEILING_DIRECTORIES: posix.dirname(folder) });
    this.byProducts = new ByProducts(this.git);
  }

  static async #at(project: Outpost, folder: string): Promise<Worktree> {
    return new Worktree(
      project,
      await project.sandbox.enclose(project.machine, { folder, writes: true, tenant: folder }),
    );
  }

  /** Replaces whatever is in `folder`. */
  static async create(project: Outpost, folder: string, branch: string, commit: string): Promise<Worktree> {
    const { blueprint, loans, machine } = project;
    const worktree = await Worktree.#at(project, folder);
    await Promise.all([machine.host.remove({ path: folder }), project.fetch(commit)]);
    const init = ['init', '--quiet', '--template=', `--object-format=${blueprint.objectFormat}`, '-b', branch, folder];
    await new Git(machine.host, '/', { GIT_DEFAULT_REF_FORMAT: 'files' }).run(init);
    await Promise.all(Object.entries(blueprint.files).map(([name, text]) => worktree.#addToGitFile(name, text)));
    if (worktree.enclosure.isConfined) await worktree.#addToGitFile('config', UNSIGNED);
    await worktree.#addToGitFile('info/exclude', `${TEMPORARY_FILES}\n`);
    await worktree.#exclude([...loans.documents, ...loans.copies]);
    await worktree.git.run(['reset', '--quiet', '--hard', commit]);
    worktree.#isJustCheckedOut = true;
    await worktree.#borrow(loans.copies);
    await worktree.#borrowDocuments();
    return worktree;
  }

  /** The worktree that an earlier run left in `folder`, if it got as far as `markReady`. All its processes have ended. */
  static async reopen(project: Outpost, folder: string): Promise<Worktree | undefined> {
    if ((await project.machine.host.changedAt({ path: posix.join(folder, '.git', READY) })) === null) return undefined;
    const worktree = await Worktree.#at(project, folder);
    await worktree.git.host.exec({
      argv: ['find', '.git', '-name', '*.lock', '-type', 'f', '-delete'],
      cwd: folder,
      timeoutSeconds: 60,
    });
    await worktree.byProducts.recall();
    return worktree;
  }

  /** From here it can be reopened, and recycled back to. */
  async markReady(): Promise<void> {
    this.#pristine ??= await Pristine.take(new Git(this.project.machine.host, this.folder), await this.ignoredPaths());
    await this.#addToGitFile(READY, '');
  }

  /** Makes it as good as new for another task, but with its ignored files. Resolves with false if that cannot be done. */
  async recycle(branch: string, commit: string): Promise<boolean> {
    const { copies } = this.project.loans;
    if (!this.#pristine || (await this.byProducts.areTouched()) || !(await this.#pristine.stillHas(copies)))
      return false;
    // A daemon that the last worker started would write into the next one's work.
    if (await this.git.host.isInUse({ folder: this.folder })) return false;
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
    const { editedPlan, documents } = this.project.loans;
    const flagged = (await this.git.list(['ls-files', '-v', '-z'])).filter((entry) => !entry.startsWith('H '));
    if (flagged.some((entry) => !editedPlan.includes(entry.slice('H '.length)))) return false;
    // The documents are put back before each gate.
    return pristine.stillHas(pristine.ignored.filter((path) => !documents.includes(path)));
  }

  /** Makes the files exactly those of HEAD or of `commit`, apart from ignored ones. */
  async reset(commit?: string): Promise<void> {
    if (commit) await this.project.fetch(commit);
    await this.git.run(['reset', '--quiet', '--hard', commit ?? 'HEAD']);
    await this.git.run(['clean', '--quiet', '-d', '--force', '--force']);
    await this.#borrowDocuments();
    await this.byProducts.remember();
  }

  /** Runs `setup` unless it has passed with these lockfiles. Everything must be committed first. */
  async setUp(site: Site, signal: AbortSignal): Promise<ErrorInfo | undefined> {
    const { rules, checks } = this.project;
    if (!rules.setup) return undefined;
    const lockfiles = await this.git.run(['ls-files', '--stage', '--', ...LOCKFILES]);
    if (lockfiles === this.#setUpFor) return undefined;

    this.#pristine = undefined;
    const error = await checks.run('setup', rules.setup, site, this.enclosure, signal);
    this.#setUpFor = error ? undefined : lockfiles;
    const made = error ? [] : await this.git.list(['ls-files', '--others', '--exclude-standard', '-z']);
    this.byProducts.add(made);
    await this.#exclude(made);
    await this.reset();
    return error;
  }

  /** Runs `setup` if it is due, and then the gates, on what is committed. */
  async gate(commands: string[], site: Site, signal: AbortSignal): Promise<ErrorInfo | undefined> {
    return (await this.setUp(site, signal)) ?? this.project.checks.gate(commands, site, this.enclosure, signal);
  }

  /** Brings `commit` and its history since `since` into the project's repository, as `branch`. */
  async sendHome(commit: string, since: string, branch: string): Promise<void> {
    await this.shipHome(commit, since, 'work');
    await this.project.repository.setBranch(branch, commit);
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

  async #borrowDocuments(): Promise<void> {
    const { editedPlan, documents } = this.project.loans;
    await this.#borrow([...editedPlan, ...documents]);
    if (editedPlan.length > 0) await this.git.run(['update-index', '--skip-worktree', '--', ...editedPlan]);
  }

  async #borrow(paths: string[]): Promise<void> {
    if (paths.length === 0) return;
    await this.git.host.copy({ from: this.project.loans.folder, to: this.folder, paths, followLinks: false });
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

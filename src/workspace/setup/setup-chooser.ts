import { posix } from 'node:path';
import { isUnder } from '../../core/paths.ts';
import { shellWord } from '../../core/shell-word.ts';
import { NO_GATE, NO_SETUP } from '../../plan/plan.ts';
import type { Git } from '../../git/git.ts';
import type { GitHooks } from '../../git/hooks.ts';
import { diffCommits } from '../../git/tree-diff.ts';
import type { WorkspaceOptions } from '../workspace.ts';
import { INSTALLERS, onlyInstalls } from './installers.ts';
import { isManifest, MANIFEST_PATHSPECS } from './manifests.ts';
import type { PackageFolder } from './package-folder.ts';
import { withOwnVenv } from './python.ts';
import { filesNamedBy, pathsNamedBy, stagedFiles, stagedText, withScripts } from './scripts.ts';

const LOCKFILE = /^[^/]*lock[^/]*$/;

/** The `setup` command for a worktree at one commit. */
export interface ChosenSetup {
  command: string;
  isInferred: boolean;
  /** False if the command is known to do nothing but install packages. */
  mayBuild: boolean;
  /** A fingerprint of the command and the files that it reads. `setup` need not run again until this changes. */
  inputs: string;
}

/** Chooses the `setup` for a commit: the plan's, or else one inferred from the commit's manifests, which a task may have changed. */
export class SetupChooser {
  readonly #commandByManifests = new Map<string, string | undefined>();
  readonly #byCommit = new Map<string, ChosenSetup | undefined>();
  /** Everything that will run in a worktree: gates, `run` commands and hook scripts. */
  readonly #commands: string[];

  constructor(
    private readonly options: WorkspaceOptions,
    private readonly projectGit: Git,
    hooks: GitHooks,
    /** The paths that `copy` brings in. */
    private readonly copies: string[],
    /** The commit that the plan starts from. */
    private readonly base: string,
  ) {
    const ofTasks = options.tasks.flatMap(({ verify, run }) => [verify === NO_GATE ? undefined : verify, run]);
    const commands = new Set([options.rules.verify, ...ofTasks, ...Object.values(hooks.scripts)]);
    this.#commands = [...commands].filter((command) => command !== undefined);
  }

  /** False if no commit could have a `setup`. */
  get mayBeNeeded(): boolean {
    const { setup } = this.options.rules;
    return setup ? setup !== NO_SETUP : this.#commands.length > 0;
  }

  /**
   * Chooses the `setup` for a worktree. If `commit` has the same inputs as `previous`, that choice
   * is reused, and the index is not read.
   */
  async choose(git: Git, commit?: string, previous?: string): Promise<ChosenSetup | undefined> {
    if (!this.mayBeNeeded) return undefined;
    if (!commit) return this.#chooseByIndex(git);
    const known = this.#byCommit;
    if (known.has(commit)) return known.get(commit);
    const isAlike = previous && known.has(previous) && !(await this.#areInputsChanged(previous, commit));
    const chosen = isAlike ? known.get(previous) : await this.#chooseByIndex(git);
    known.set(commit, chosen);
    return chosen;
  }

  async #areInputsChanged(from: string, to: string): Promise<boolean> {
    const named = pathsNamedBy(this.options.rules.setup ?? '');
    const sides = (await diffCommits(this.projectGit, from, to)).flatMap(({ before, after }) => [before, after]);
    return sides.some((side) => side && (isManifest(side.path) || named.has(side.path)));
  }

  async #chooseByIndex(git: Git): Promise<ChosenSetup | undefined> {
    const { setup } = this.options.rules;
    const [manifests, named] = await Promise.all([
      stagedFiles(git, MANIFEST_PATHSPECS),
      filesNamedBy(git, setup ?? ''),
    ]);
    const state = JSON.stringify([...manifests, ...named]);
    if (!this.#commandByManifests.has(state)) {
      const chosen = await this.#commandFor(git, [...manifests.keys()]);
      if (chosen && !setup && ![...this.#commandByManifests.values()].includes(chosen)) {
        const message = `The plan has no \`setup\`, so myco infers \`${chosen}\`. A \`setup:\` line replaces that, and \`setup: none\` turns it off.`;
        this.options.rollout.notify('info', message);
      }
      this.#commandByManifests.set(state, chosen);
    }
    const command = this.#commandByManifests.get(state);
    if (command === undefined) return undefined;
    return { command, isInferred: !setup, mayBuild: Boolean(setup) && !onlyInstalls(command), inputs: command + state };
  }

  async #commandFor(git: Git, manifests: string[]): Promise<string | undefined> {
    const { setup } = this.options.rules;
    const { copies, base } = this;
    if (!setup && manifests.length === 0) return undefined;
    const commands = await withScripts(git, this.#commands.join('\n'));
    // Copied packages were installed for the base commit, so they are out of date once a manifest has changed.
    const areCopiesCurrent =
      copies.length > 0 && (await git.succeeds(['diff', '--cached', '--quiet', base, '--', ...MANIFEST_PATHSPECS]));
    const folderAt = (path: string): PackageFolder => ({
      commands,
      manifests: manifests
        .map((each) => posix.relative(`/${path}`, `/${each}`))
        .filter((each) => !each.startsWith('../')),
      read: (name) => stagedText(git, posix.join(path, name)),
      exists: (name) => git.exists(posix.join(path, name)),
      isCopied: (name) => areCopiesCurrent && copies.some((copy) => isUnder(`/${copy}`, posix.join('/', path, name))),
      hasProgram: (name) => hasProgram(git, name),
    });
    return setup ? withOwnVenv(setup, await withScripts(git, setup), folderAt('.')) : infer(folderAt);
  }
}

async function infer(folderAt: (path: string) => PackageFolder): Promise<string | undefined> {
  const { commands, manifests } = folderAt('.');
  const words = commands.split(/[\s'"=;&|()]+/).map((word) => `${posix.normalize(word)}/`);
  const isNamed = (path: string): boolean => path !== '.' && words.some((word) => word.startsWith(`${path}/`));
  const subfolders = [...new Set(manifests.map((path) => posix.dirname(path)))].filter(isNamed);

  const steps: string[] = [];
  for (const install of INSTALLERS) {
    const atRoot = await install(folderAt('.'));
    if (atRoot) steps.push(atRoot);
    for (const path of subfolders) {
      const folder = folderAt(path);
      // A subfolder with no lockfile of its own belongs to the root's package workspace, so the root's install covers it.
      const step = atRoot && !folder.manifests.some((name) => LOCKFILE.test(name)) ? undefined : await install(folder);
      if (step) steps.push(`(cd ${shellWord(`./${path}`)} && ${step})`);
    }
  }
  return steps.join(' && ') || undefined;
}

/** Whether the shell finds a program, in the folder and the environment of `git`. */
export async function hasProgram(git: Git, name: string): Promise<boolean> {
  return (await git.shell('command -v "$1"', [name])).ok;
}

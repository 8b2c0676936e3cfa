import { posix } from 'node:path';
import type { ErrorInfo } from '../../core/errors.ts';
import type { Git } from '../../git/git.ts';
import { VENV_LINK } from '../../hosts/protocol.ts';
import type { SandboxedFolder } from '../../hosts/sandbox/sandbox.ts';
import type { CommandContext } from '../plan-commands.ts';
import type { HostRepo } from '../plan-repo.ts';
import { copiedPaths } from '../worktree/copied-files.ts';
import { mayBeBuildOutput } from './manifests.ts';
import type { ChosenSetup } from './setup-chooser.ts';

/** The part of `Worktree` that its setup uses. */
interface Target extends Record<'reset' | 'removeIgnoredFiles' | 'ignoreNewFiles', () => Promise<void>> {
  project: HostRepo;
  git: Git;
  resetCommit: string | undefined;
  sandboxed: SandboxedFolder;
  ignoredPaths(): Promise<string[]>;
  withGitEnv(context: CommandContext): CommandContext;
  gate(commands: string[], context: CommandContext, signal: AbortSignal): Promise<ErrorInfo | undefined>;
}

/** What is known of a `setup` that has succeeded. */
export interface FinishedSetup {
  command: string;
  inputs: string;
  isInferred: boolean;
  mayHaveBuilt: boolean;
}

/** Runs `setup` in one worktree whenever its inputs change, after removing the output of the previous run. */
export class WorktreeSetup {
  /** The failure of an inferred `setup` during the base check. The command was only a guess, so the gates still run. */
  inferredError: ErrorInfo | undefined;
  /** Whether the last `setup` that ran was inferred. */
  isInferred = false;
  /** The command of the last run, if it succeeded. */
  command: string | undefined;
  /** The `ChosenSetup.inputs` of the last run that counted as done. */
  #lastInputs: string | undefined;
  /** The commit for which a `setup` was last chosen. */
  #lastCommit: string | undefined;
  #mayHaveBuilt = false;

  constructor(
    private readonly worktree: Target,
    /** Whether the worktree has no ignored files yet. */
    private isClean: boolean,
  ) {}

  /** The last run, if it succeeded and has not been undone. */
  get finished(): FinishedSetup | undefined {
    const { command, isInferred } = this;
    const [inputs, mayHaveBuilt] = [this.#lastInputs, this.#mayHaveBuilt];
    return command === undefined || inputs === undefined ? undefined : { command, inputs, isInferred, mayHaveBuilt };
  }

  /** Takes a `setup` that an earlier session ran in this worktree as the last run. */
  restore({ command, inputs, isInferred, mayHaveBuilt }: FinishedSetup): void {
    this.command = command;
    this.isInferred = isInferred;
    this.#lastInputs = inputs;
    this.#mayHaveBuilt = mayHaveBuilt;
  }

  /** Runs `setup`, unless it has already run with the current manifests. Commit everything first, because the worktree is reset. */
  async run(context: CommandContext, signal: AbortSignal): Promise<ErrorInfo | undefined> {
    const { worktree, isClean } = this;
    const { commands, rollout, owner } = worktree.project;
    const { checked } = rollout.state.plans.get(owner) ?? {};
    this.isClean = false;
    const setup = await this.#choose();
    if (!setup || setup.inputs === this.#lastInputs) return undefined;

    this.#lastInputs = undefined;
    if (!isClean) await worktree.removeIgnoredFiles();
    const error = await commands.run('setup', setup.command, worktree.withGitEnv(context), worktree.sandboxed, signal);
    // A half-built environment would shadow the tools that the user has installed.
    if (error) await worktree.removeIgnoredFiles();
    await worktree.ignoreNewFiles();
    this.command = error ? undefined : setup.command;
    this.isInferred = setup.isInferred;
    this.inferredError = setup.isInferred && !checked ? error : undefined;
    if (error && !this.inferredError) return error;
    this.#lastInputs = setup.inputs;
    const ignored = await worktree.ignoredPaths();
    this.#mayHaveBuilt = setup.mayBuild || this.#hasBuildOutput(ignored);
    await this.#linkVenv(ignored);
    return undefined;
  }

  /** Runs `setup` in a worktree that has no task yet, if it only installs packages. Any other `setup` may need the task's variables. */
  async installPackages(context: CommandContext, signal: AbortSignal): Promise<ErrorInfo | undefined> {
    return (await this.#choose())?.mayBuild === false ? this.run(context, signal) : undefined;
  }

  /** Removes everything that `setup` made, so that the next `run` starts again. */
  async undo(): Promise<void> {
    this.#lastInputs = undefined;
    await this.worktree.reset();
    await this.worktree.removeIgnoredFiles();
  }

  /** Whether a gate in this worktree could be testing output that was built from older sources. */
  async mayHaveBuildOutput(): Promise<boolean> {
    return this.#mayHaveBuilt || this.#hasBuildOutput(await this.worktree.ignoredPaths());
  }

  /** Runs `setup` if needed, and then the gates. If they fail and an earlier `setup` may have left a stale build, both run again from clean. */
  async runWithGates(commands: string[], context: CommandContext, signal: AbortSignal): Promise<ErrorInfo | undefined> {
    const attempt = async (): Promise<ErrorInfo | undefined> =>
      (await this.run(context, signal)) ?? this.worktree.gate(commands, context, signal);
    const before = this.#lastInputs;
    const error = await attempt();
    if (!error || !this.#mayHaveBuilt || before === undefined || this.#lastInputs !== before) return error;
    await this.undo();
    return attempt();
  }

  async #choose(): Promise<ChosenSetup | undefined> {
    const { project, git, resetCommit: commit } = this.worktree;
    if (project.rollout.state.plans.get(project.owner)?.checked?.skipsSetup) return undefined;
    const previous = this.#lastCommit;
    this.#lastCommit = commit;
    return project.setups.choose(git, commit, previous);
  }

  #hasBuildOutput(ignored: string[]): boolean {
    const { copiedFiles } = this.worktree.project;
    const copied = new Set(copiedPaths(copiedFiles).flatMap((path) => [path, `${posix.dirname(path)}/`]));
    return ignored.some((path) => mayBeBuildOutput(path) && !copied.has(path));
  }

  /** Links to a virtual environment in a subfolder, so that the host activates it. The host finds one at the root without help. */
  async #linkVenv(ignored: string[]): Promise<void> {
    const [venv] = ignored.flatMap((path) => /^.+\/\.?venv\//.exec(path)?.[0] ?? []);
    if (venv) await this.worktree.git.shell('ln -sfn "../$1" "$2"', [venv, VENV_LINK]);
  }
}

import { posix } from 'node:path';
import type { ErrorInfo } from '../../core/errors.ts';
import { VENV_LINK } from '../../hosts/protocol.ts';
import type { CommandContext } from '../plan-commands.ts';
import { copiedPaths } from '../worktree/copied-files.ts';
import type { Worktree } from '../worktree/worktree.ts';
import { mayBeBuildOutput } from './manifests.ts';

/** Runs `setup` in one worktree whenever it is due, and never over the output of an earlier run. */
export class WorktreeSetup {
  /** How an inferred `setup` failed, before any was known to work. It was only a guess, so the gates run all the same. */
  failedGuess: ErrorInfo | undefined;
  /** Whether the last `setup` that ran was inferred. */
  isInferred = false;
  /** The `inputs` of the last run that passed. */
  #ranFor: string | undefined;
  #mayHaveBuilt = false;

  constructor(
    private readonly worktree: Worktree,
    /** Whether it has no ignored files yet. */
    private isClean: boolean,
  ) {}

  /** Runs `setup`, unless it has passed with these manifests. Everything must be committed first. */
  async run(context: CommandContext, signal: AbortSignal): Promise<ErrorInfo | undefined> {
    const { worktree, isClean } = this;
    const { setups, commands, rollout, owner } = worktree.project;
    const { checked } = rollout.state.plans.get(owner) ?? {};
    this.isClean = false;
    const setup = checked?.skipsSetup ? undefined : await setups.choose(worktree.git);
    if (!setup || setup.inputs === this.#ranFor) return undefined;

    this.#ranFor = undefined;
    if (!isClean) await worktree.removeIgnoredFiles();
    const here = { ...context, env: { ...context.env, ...worktree.git.env } };
    const error = await commands.run('setup', setup.command, here, worktree.sandboxed, signal);
    // Half an environment would hide the tools that the user has installed.
    if (error) await worktree.removeIgnoredFiles();
    await worktree.ignoreNewFiles();
    this.isInferred = setup.isInferred;
    this.failedGuess = setup.isInferred && !checked ? error : undefined;
    if (error && !this.failedGuess) return error;
    this.#ranFor = setup.inputs;
    this.#mayHaveBuilt = setup.mayBuild || (await this.#hasBuildOutput());
    await this.#pointAtVenv();
    return undefined;
  }

  /** Removes all that `setup` has made, so that it is due again. */
  async undo(): Promise<void> {
    this.#ranFor = undefined;
    await this.worktree.reset();
    await this.worktree.removeIgnoredFiles();
  }

  /** Whether a gate here could be judging something that was built from older sources. */
  async mayHaveBuildOutput(): Promise<boolean> {
    return this.#mayHaveBuilt || this.#hasBuildOutput();
  }

  /** Runs `setup` if it is due, and then the gates. If they fail on what `setup` may have built from older sources, both run again. */
  async runWithGates(commands: string[], context: CommandContext, signal: AbortSignal): Promise<ErrorInfo | undefined> {
    const attempt = async (): Promise<ErrorInfo | undefined> =>
      (await this.run(context, signal)) ?? this.worktree.gate(commands, context, signal);
    const before = this.#ranFor;
    const error = await attempt();
    if (!error || !this.#mayHaveBuilt || before === undefined || this.#ranFor !== before) return error;
    await this.undo();
    return attempt();
  }

  async #hasBuildOutput(): Promise<boolean> {
    const lent = new Set(
      copiedPaths(this.worktree.project.copiedFiles).flatMap((path) => [path, `${posix.dirname(path)}/`]),
    );
    return (await this.worktree.ignoredPaths()).some((path) => mayBeBuildOutput(path) && !lent.has(path));
  }

  /** The host finds a virtual environment at the root by itself. This tells it of one in a subfolder. */
  async #pointAtVenv(): Promise<void> {
    const { git } = this.worktree;
    const [venv] = (await this.worktree.ignoredPaths()).flatMap((path) => /^.+\/\.?venv\//.exec(path)?.[0] ?? []);
    if (venv) await git.shell('ln -sfn "../$1" "$2"', [venv, VENV_LINK]);
  }
}

import { failure, MycoError, type ErrorInfo } from '../../core/errors.ts';
import { isUnder } from '../../core/paths.ts';
import { LOCAL } from '../../hosts/host.ts';
import { NO_GATE } from '../../plan/plan.ts';
import type { TaskSpec } from '../../rollout/plan-records.ts';
import type { CommandContext } from '../plan-commands.ts';
import { PRE_COMMIT_HOOK } from '../../git/commit-staged.ts';
import { hookRefusal, MessageHook, messageVariants } from '../../git/message-hook.ts';
import { runsPackageManager } from '../setup/installers.ts';
import { MANIFEST_PATHSPECS } from '../setup/manifests.ts';
import { stagedFiles } from '../setup/scripts.ts';
import { hasProgram } from '../setup/setup-chooser.ts';
import { gatesOf, type BaseResult } from '../workspace.ts';
import type { Worktree } from '../worktree/worktree.ts';
import { UncommittedNeeds } from './gate-needs-ignored-files.ts';
import { faultShownBy, missingProgram, stopWith, type EnvironmentFault } from './environment-faults.ts';

/** Captures the program that a command starts with, unless it is given by a path. */
const FIRST_PROGRAM = /^\s*([a-z][\w.-]*)(?:\s|$)/i;
const RUNS_PYTEST = /(^|[;&|(]\s*)pytest\b/m;

/**
 * The base check: runs `setup`, the plan's gate, commit signing and the git hooks in a fresh worktree, before any model is called. A
 * failure that no worker could fix stops the run. A gate whose tests really fail is left for a worker to fix.
 */
export class BaseCheck {
  constructor(
    private readonly worktree: Worktree,
    private readonly tasks: TaskSpec[],
    private readonly context: CommandContext,
    private readonly signal: AbortSignal,
  ) {}

  async run(): Promise<BaseResult> {
    const results = await this.#results();
    const stop = results.find(({ stops }) => stops);
    for (const { error } of stop ? [] : results.slice(1))
      this.worktree.project.rollout.warn(
        `${error?.message} It does so before any task has run, so every worker will have to fix that. It said: ${error?.output?.trim().split('\n').at(-1) ?? 'nothing'}`,
      );
    return stop ?? results[0];
  }

  /** For `--check`: resolves with every failure, even those left to a worker. Also runs the tasks' own gates, for environment faults. */
  async rehearse(): Promise<BaseResult[]> {
    const results = await this.#results();
    for (const [command, task] of results.some(({ stops }) => stops) ? [] : this.#taskGates()) {
      const env = { ...this.context.env, MYCO_TASK: task.id };
      await this.worktree.reset();
      const error = await this.worktree.gate([command], { ...this.context, env }, this.signal);
      const fault = error && (await this.#findFault(error));
      if (fault) results.push(stopWith(error, fault));
    }
    return results.filter(({ error }) => error);
  }

  /** The result of `setup` and the plan's gate, followed by one result for each other failure. */
  async #results(): Promise<[BaseResult, ...BaseResult[]]> {
    const gateResult = await this.#setUpAndGate();
    if (gateResult.stops) return [gateResult];
    const stops = [await this.#checkTaskGates(), await this.#checkSigning()].filter((result) => result !== undefined);
    return [gateResult, ...stops, ...(await this.#checkHooks())];
  }

  async #setUpAndGate(): Promise<BaseResult> {
    const { worktree, context, signal } = this;
    const { rules, rollout } = worktree.project;
    const setupError = await worktree.setup.run(context, signal);
    if (setupError) {
      // In a new project the package manager has nothing to install until the first task adds a manifest, so the run goes on.
      if (runsPackageManager(rules.setup ?? '') && (await this.#isNewProject())) return { error: setupError };
      return stopWith(setupError, await this.#findFault(setupError));
    }

    const foreign = await this.#checkTestRunner();
    if (foreign) return { error: foreign, stops: true };

    const gates = gatesOf(rules, {});
    const error = await worktree.gate(gates, context, signal);
    const { inferredError } = worktree.setup;
    if (inferredError && (error || (gates.length === 0 && this.#taskGates().size > 0))) {
      const fix =
        "myco inferred that command. Add the line `setup: COMMAND` to the plan's front matter, with one that works; or `setup: none`.";
      const fault = await this.#findFault(inferredError);
      return stopWith(inferredError, { cause: fault?.cause ?? '', fix: fault?.fix ? `${fault.fix} ${fix}` : fix });
    }
    if (inferredError)
      rollout.warn(`${inferredError.message} The gate passes without it, so the run goes on with no setup.`);
    return error ? this.#diagnose(error, gates) : { skipsSetup: inferredError && true };
  }

  /** Finds out whether the gates fail because of the environment, by chance, or because the code is really broken. */
  async #diagnose(error: ErrorInfo, gates: string[]): Promise<BaseResult> {
    const { worktree, context, signal } = this;
    const { setup, project } = worktree;
    const rerun = (seesCheckout = false): Promise<ErrorInfo | undefined> =>
      worktree.gate(gates, context, signal, seesCheckout ? worktree.sandboxed : undefined);
    const shown = await this.#findFault(error);
    if (!shown && error.message.includes(' timed out ')) return { error };
    const needed = shown ?? (await (await this.#uncommittedNeeds(error))?.findByRerunning(rerun));

    if (setup.isInferred && needed !== 'nothing') {
      await setup.undo();
      if (!(await rerun())) {
        project.rollout.warn(
          `${error.message} It passes without the inferred setup, so the run goes on with none. The project may not declare all that it needs.`,
        );
        return { skipsSetup: true };
      }
    }
    if (needed && needed !== 'nothing') return stopWith(error, needed);

    // Start from a clean setup: a gate that passes only on what its first run left behind is broken, not flaky.
    if (needed) await setup.undo();
    if ((await setup.run(context, signal)) || !needed || (await rerun())) return { error };
    project.rollout.warn(`${error.message} It then passed on the same files, so it is flaky.`);
    return {};
  }

  /** Fails if a gate would run a pytest from outside the worktree's virtual environment, which would not import the task's code. */
  async #checkTestRunner(): Promise<ErrorInfo | undefined> {
    const { git, folder, project } = this.worktree;
    const gate = [...gatesOf(project.rules, {}), ...this.#taskGates().keys()].find((each) => RUNS_PYTEST.test(each));
    const found = gate && (await git.shell('test -n "$VIRTUAL_ENV" && command -v pytest')).stdout.trim();
    if (!found || isUnder(found, folder) || /activate|PATH=/.test(gate)) return undefined;
    const message = `The gate \`${gate}\` would run ${found}, which is not in the virtual environment that \`setup\` made.`;
    return failure('SetupFailed', message, { hint: 'Have `setup` install pytest too.' });
  }

  async #findFault(error: ErrorInfo): Promise<EnvironmentFault | undefined> {
    const { git, project } = this.worktree;
    const fault = await faultShownBy(error, project.rules, (program) => hasProgram(git, program));
    const willBeInstalled = fault?.program && this.#isMentioned(fault.program) && (await this.#isNewProject());
    return willBeInstalled ? undefined : (fault ?? (await this.#uncommittedNeeds(error))?.namedInOutput());
  }

  async #uncommittedNeeds(error: ErrorInfo): Promise<UncommittedNeeds | undefined> {
    return this.worktree.project.host.name === LOCAL ? UncommittedNeeds.of(this.worktree, error) : undefined;
  }

  /** Checks that each task's own gate has its program and `.env` files. The gate is not run, as it should fail until the task is done. */
  async #checkTaskGates(): Promise<BaseResult | undefined> {
    const { git, project } = this.worktree;
    const gates = [...this.#taskGates().keys()];
    const gateByProgram = new Map(gates.map((gate) => [FIRST_PROGRAM.exec(gate)?.[1], gate]));
    for (const [program, gate] of gateByProgram) {
      if (!program || this.#isMentioned(program) || (await hasProgram(git, program))) continue;
      const error = failure('GateFailed', `The gate \`${gate}\` could not start.`);
      return stopWith(error, missingProgram(program, project.rules));
    }
    const error = failure('GateFailed', "A task's own gate could not pass.", { output: gates.join('\n') });
    const fault = gates.length > 0 ? (await this.#uncommittedNeeds(error))?.envFilesNamed() : undefined;
    return fault && stopWith(error, fault);
  }

  /** Runs the `pre-commit` and `commit-msg` hooks with nothing changed, and resolves with their failures. */
  async #checkHooks(): Promise<BaseResult[]> {
    const { worktree, signal } = this;
    const { scripts } = worktree.project.hooks;
    const { diskComplaints } = worktree.project.commands;
    const results: BaseResult[] = [];
    const report = async (error: ErrorInfo, countsWithoutFault: boolean): Promise<void> => {
      const fault = await this.#findFault(error);
      if (fault) results.push(stopWith(error, fault));
      else if (countsWithoutFault) results.push({ error });
    };
    if (scripts['pre-commit'] !== undefined) {
      await worktree.reset();
      const { ok, output } = await worktree.git.attempt(['hook', 'run', '--ignore-missing', 'pre-commit'], { signal });
      if (!ok) {
        await diskComplaints.throwIfBelieved(PRE_COMMIT_HOOK, output, worktree.git);
        await report(hookRefusal(`${PRE_COMMIT_HOOK} failed.`, output), true);
      }
    }
    if (scripts['commit-msg'] !== undefined) {
      const wordings = messageVariants(`${this.tasks[0]?.title ?? 'Try the hook'}\n`, []);
      const answer = await new MessageHook(async () => worktree.git, diskComplaints).firstAccepted(wordings, signal);
      // A hook that only refuses myco's wording is not a failure: each worker will be asked for a message that it accepts.
      if ('error' in answer) await report(answer.error, false);
    }
    return results;
  }

  async #checkSigning(): Promise<BaseResult | undefined> {
    const { repository } = this.worktree.project;
    if (!repository.signsCommits) return undefined;
    try {
      await repository.commit('HEAD^{tree}', [], 'Try signing\n');
      return undefined;
    } catch (error) {
      if (!(error instanceof MycoError) || error.code !== 'GitFailed') throw error;
      const hint = 'Unlock your key, or fix what git reports. Or turn signing off: `git config commit.gpgSign false`.';
      const message = 'Your commits are signed, and git cannot sign one now.';
      return { error: failure('CommitRejected', message, { hint, output: error.output }), stops: true };
    }
  }

  /** The tasks' own gates, each with one task that has it. Tasks that cannot run on this host are left out. */
  #taskGates(): Map<string, TaskSpec> {
    const { host, rules } = this.worktree.project;
    const here = this.tasks.filter(({ hosts = [host.name] }) => hosts.includes(host.name));
    const isOwn = (gate: string): boolean => gate !== NO_GATE && gate !== rules.verify;
    return new Map(here.flatMap((task) => (task.verify && isOwn(task.verify) ? [[task.verify, task]] : [])));
  }

  /** Whether any task names the program, and so may be the task that installs it. */
  #isMentioned(program: string): boolean {
    const name = program.toLowerCase();
    return this.tasks.some(({ title, body, run = '' }) => `${title} ${body} ${run}`.toLowerCase().includes(name));
  }

  async #isNewProject(): Promise<boolean> {
    return (await stagedFiles(this.worktree.git, MANIFEST_PATHSPECS)).size === 0;
  }
}

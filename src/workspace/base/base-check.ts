import { failure, MycoError, type ErrorInfo } from '../../core/errors.ts';
import { isUnder } from '../../core/paths.ts';
import { LOCAL } from '../../hosts/host.ts';
import { NO_GATE } from '../../plan/plan.ts';
import type { TaskSpec } from '../../rollout/plan-records.ts';
import type { CommandContext } from '../plan-commands.ts';
import { hookRefusal, MessageHook, wordingsOf } from '../../git/message-hook.ts';
import { runsPackageManager } from '../setup/installers.ts';
import { MANIFEST_PATHSPECS } from '../setup/manifests.ts';
import { stagedFiles } from '../setup/scripts.ts';
import { hasProgram } from '../setup/setup-chooser.ts';
import { gatesOf, type BaseResult } from '../workspace.ts';
import type { Worktree } from '../worktree/worktree.ts';
import { UncommittedNeeds } from './uncommitted-needs.ts';
import { explained, faultShownBy, missingProgram, programNotFoundIn, type WorldFault } from './world-faults.ts';

/** The program that a command starts with, if the shell is to find it on PATH. */
const FIRST_PROGRAM = /^\s*([a-z][\w.-]*)(?:\s|$)/i;
const RUNS_PYTEST = /(^|[;&|(]\s*)pytest\b/m;

/**
 * Tries in a fresh worktree, before any model is called, all that a task's work will have to pass. A failure that no worker could
 * mend stops the run. Only tests that are really red are left for one.
 */
export class BaseCheck {
  constructor(
    private readonly worktree: Worktree,
    private readonly tasks: TaskSpec[],
    private readonly context: CommandContext,
    private readonly signal: AbortSignal,
  ) {}

  async run(): Promise<BaseResult> {
    const verdicts = await this.#verdicts();
    const stop = verdicts.find(({ stops }) => stops);
    for (const { error } of stop ? [] : verdicts.slice(1))
      this.worktree.project.rollout.warn(
        `${error?.message} It does so before any task has run, so every worker will have to mend that. It said: ${error?.output?.trim().split('\n').at(-1) ?? 'nothing'}`,
      );
    return stop ?? verdicts[0];
  }

  /** Every failure, with those that a run would leave to a worker. It runs the tasks' own gates too, though those may well be red. */
  async rehearse(): Promise<BaseResult[]> {
    const verdicts = await this.#verdicts();
    for (const [command, task] of verdicts.some(({ stops }) => stops) ? [] : this.#taskGates()) {
      const env = { ...this.context.env, MYCO_TASK: task.id };
      await this.worktree.reset();
      const error = await this.worktree.gate([command], { ...this.context, env }, this.signal);
      const fault = error && (await this.#faultIn(error));
      if (fault) verdicts.push({ error: explained(error, fault), stops: true });
    }
    return verdicts.filter(({ error }) => error);
  }

  /** The verdict on `setup` and the plan's gate, followed by one for each other failure. */
  async #verdicts(): Promise<[BaseResult, ...BaseResult[]]> {
    const ofGate = await this.#setUpAndGate();
    if (ofGate.stops) return [ofGate];
    const errors = [await this.#needsOfTaskGates(), await this.#signing()];
    return [ofGate, ...errors.flatMap((error) => (error ? { error, stops: true } : [])), ...(await this.#hooks())];
  }

  async #setUpAndGate(): Promise<BaseResult> {
    const { worktree, context, signal } = this;
    const { rules, rollout } = worktree.project;
    const setupError = await worktree.setup.run(context, signal);
    if (setupError) {
      // The first task of a new project is what gives its installer something to install.
      if (runsPackageManager(rules.setup ?? '') && (await this.#isNewProject())) return { error: setupError };
      return { error: explained(setupError, await this.#faultIn(setupError)), stops: true };
    }

    const foreign = await this.#foreignTestRunner();
    if (foreign) return { error: foreign, stops: true };

    const gates = gatesOf(rules, {});
    const error = await worktree.gate(gates, context, signal);
    const guess = worktree.setup.failedGuess;
    if (guess && (error || (gates.length === 0 && this.#taskGates().size > 0))) {
      const fix =
        "myco inferred that command. Add the line `setup: COMMAND` to the plan's front matter, with one that works; or `setup: none`.";
      const fault = await this.#faultIn(guess);
      return {
        error: explained(guess, { cause: fault?.cause ?? '', fix: [fault?.fix, fix].filter(Boolean).join(' ') }),
        stops: true,
      };
    }
    if (guess) rollout.warn(`${guess.message} The gate passes without it, so the run goes on with no setup.`);
    return error ? this.#diagnose(error, gates) : { skipsSetup: guess && true };
  }

  /** Finds out whether the gates fail for a reason of the world, by chance, or because they are really red. */
  async #diagnose(error: ErrorInfo, gates: string[]): Promise<BaseResult> {
    const { worktree, context, signal } = this;
    const { setup, project } = worktree;
    const rerun = (seesCheckout = false): Promise<ErrorInfo | undefined> =>
      worktree.gate(gates, context, signal, seesCheckout ? worktree.sandboxed : undefined);
    const shown = await this.#faultIn(error);
    if (!shown && error.message.includes(' timed out ')) return { error };
    const needed = shown ?? (await (await this.#needs(error))?.tried(rerun));

    if (setup.isInferred && needed !== 'nothing') {
      await setup.undo();
      if (!(await rerun())) {
        project.rollout.warn(
          `${error.message} It passes without the inferred setup, so the run goes on with none. The project may not declare all that it needs.`,
        );
        return { skipsSetup: true };
      }
    }
    if (needed && needed !== 'nothing') return { error: explained(error, needed), stops: true };

    // A gate that passes only on what its first run left behind is not flaky, but red.
    if (needed) await setup.undo();
    if ((await setup.run(context, signal)) || !needed || (await rerun())) return { error };
    project.rollout.warn(`${error.message} It then passed on the same files, so it is flaky.`);
    return {};
  }

  /** A test runner from outside the worktree's virtual environment has an interpreter of its own, and would not import the task's code. */
  async #foreignTestRunner(): Promise<ErrorInfo | undefined> {
    const { git, folder, project } = this.worktree;
    const gate = [...gatesOf(project.rules, {}), ...this.#taskGates().keys()].find((each) => RUNS_PYTEST.test(each));
    const found = gate && (await git.shell('test -n "$VIRTUAL_ENV" && command -v pytest')).stdout.trim();
    if (!found || isUnder(found, folder) || /activate|PATH=/.test(gate)) return undefined;
    const message = `The gate \`${gate}\` would run ${found}, which is not in the virtual environment that \`setup\` made.`;
    return failure('SetupFailed', message, { hint: 'Have `setup` install pytest too.' });
  }

  async #faultIn(error: ErrorInfo): Promise<WorldFault | undefined> {
    const { git, project } = this.worktree;
    const hasSetup = project.rules.setup !== undefined;
    const program = programNotFoundIn(error);
    const isMissing = program !== undefined && !program.includes('/') && !(await hasProgram(git, program));
    const fault = isMissing ? missingProgram(program, hasSetup) : faultShownBy(error, hasSetup);
    const isForLater = fault?.program && this.#isMentioned(fault.program) && (await this.#isNewProject());
    return isForLater ? undefined : (fault ?? (await this.#needs(error))?.named());
  }

  async #needs(error: ErrorInfo): Promise<UncommittedNeeds | undefined> {
    return this.worktree.project.host.name === LOCAL ? UncommittedNeeds.of(this.worktree, error) : undefined;
  }

  /** A task's own gate is meant to fail until its work is done, so it is not run. But what it starts with or reads must be there. */
  async #needsOfTaskGates(): Promise<ErrorInfo | undefined> {
    const { git, project } = this.worktree;
    const gateByProgram = new Map([...this.#taskGates().keys()].map((gate) => [FIRST_PROGRAM.exec(gate)?.[1], gate]));
    for (const [program, gate] of gateByProgram) {
      if (!program || this.#isMentioned(program) || (await hasProgram(git, program))) continue;
      const error = failure('GateFailed', `The gate \`${gate}\` could not start.`);
      return explained(error, missingProgram(program, project.rules.setup !== undefined));
    }
    const gates = [...this.#taskGates().keys()];
    const error = failure('GateFailed', "A task's own gate could not pass.", { output: gates.join('\n') });
    const fault = gates.length > 0 ? (await this.#needs(error))?.settingsNamed() : undefined;
    return fault && explained(error, fault);
  }

  /** How the hooks fail with no change to judge. */
  async #hooks(): Promise<BaseResult[]> {
    const { worktree, signal } = this;
    const { scripts } = worktree.project.hooks;
    const verdicts: BaseResult[] = [];
    const judge = async (error: ErrorInfo, isAlwaysWrong: boolean): Promise<void> => {
      const fault = await this.#faultIn(error);
      if (fault) verdicts.push({ error: explained(error, fault), stops: true });
      else if (isAlwaysWrong) verdicts.push({ error });
    };
    if (scripts['pre-commit'] !== undefined) {
      await worktree.reset();
      const { ok, output } = await worktree.git.attempt(['hook', 'run', '--ignore-missing', 'pre-commit'], { signal });
      if (!ok) await judge(hookRefusal('The pre-commit hook failed.', output), true);
    }
    if (scripts['commit-msg'] !== undefined) {
      const wordings = wordingsOf(`${this.tasks[0]?.title ?? 'Try the hook'}\n`, []);
      const judged = await new MessageHook(async () => worktree.git).firstAccepted(wordings, signal);
      // Where it only dislikes myco's words, each worker is asked for better ones.
      if ('error' in judged) await judge(judged.error, false);
    }
    return verdicts;
  }

  async #signing(): Promise<ErrorInfo | undefined> {
    const { repository } = this.worktree.project;
    if (!repository.signs) return undefined;
    try {
      await repository.commit('HEAD^{tree}', [], 'Try signing\n');
      return undefined;
    } catch (error) {
      if (!(error instanceof MycoError) || error.code !== 'GitFailed') throw error;
      const hint = 'Unlock your key, or mend what git reports. Or turn signing off: `git config commit.gpgSign false`.';
      return failure('CommitRejected', 'Your commits are signed, and git cannot sign one now.', {
        hint,
        output: error.output,
      });
    }
  }

  /** The gates that tasks have besides the plan's, each with one of its tasks. Those of tasks on other hosts cannot be tried here. */
  #taskGates(): Map<string, TaskSpec> {
    const { host, rules } = this.worktree.project;
    const here = this.tasks.filter(({ hosts = [host.name] }) => hosts.includes(host.name));
    return new Map(
      here.flatMap((task) =>
        task.verify && task.verify !== NO_GATE && task.verify !== rules.verify ? [[task.verify, task]] : [],
      ),
    );
  }

  #isMentioned(program: string): boolean {
    return this.tasks.some(({ title, body, run = '' }) =>
      `${title} ${body} ${run}`.toLowerCase().includes(program.toLowerCase()),
    );
  }

  async #isNewProject(): Promise<boolean> {
    return (await stagedFiles(this.worktree.git, MANIFEST_PATHSPECS)).size === 0;
  }
}

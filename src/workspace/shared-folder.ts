import { MycoError, type ErrorInfo } from '../core/errors.ts';
import { Semaphore } from '../core/semaphore.ts';
import type { SandboxedFolder } from '../hosts/sandbox/sandbox.ts';
import { NO_GATE, NO_SETUP } from '../plan/plan.ts';
import { faultShownBy, stopWith } from './base/environment-faults.ts';
import type { CommandContext } from './plan-commands.ts';
import type { BaseResult, TaskCheckout, TaskRef, Workspace, WorkspaceOptions } from './workspace.ts';

/** Every task works in the user's own folder. Nothing is committed, and nothing can be taken back. */
export class SharedFolder implements Workspace {
  readonly origin = { branch: null, base: null, onto: null };
  readonly documents: string[];
  readonly warnings = ['Tasks share this folder, and nothing is committed.'];
  /** Runs one gate at a time, since two gates in one folder would overwrite each other's build output. */
  readonly #gateMutex = new Semaphore();
  #isSetUp = false;

  constructor(
    private readonly options: WorkspaceOptions,
    private readonly folder: string,
  ) {
    this.documents = options.planFile ? [options.planFile] : [];
    if (options.rules.protect.length > 0) {
      const hint = 'Run the plan in a git repository, with worktrees; or remove `protect`.';
      throw new MycoError('PlanInvalid', '`protect` cannot be enforced when tasks share the folder.', { hint });
    }
  }

  async checkBase(signal: AbortSignal): Promise<BaseResult> {
    const { env, rules } = this.options;
    const error = await this.#runGates({ stage: 'base', env }, signal);
    if (!error) return {};
    const fault = await faultShownBy(error, rules);
    return fault || error.code === 'SetupFailed' ? stopWith(error, fault) : { error };
  }

  async rehearse(signal: AbortSignal): Promise<BaseResult[]> {
    return [await this.checkBase(signal)].filter(({ error }) => error);
  }

  async open(task: TaskRef): Promise<TaskCheckout> {
    const { started } = this.options.rollout.state.task(task.address);
    const before = started?.base ?? (await this.#fingerprint());
    const hasChanges = async (): Promise<boolean> => (await this.#fingerprint()) !== before;
    let empty = false;
    return {
      folder: this.folder,
      sandboxed: await this.#confine(),
      branch: null,
      base: before,
      isNew: !started,
      env: task.env,
      setupCommand: this.#setup,
      setUp: async () => undefined,
      hasChanges,
      runGates: async (signal) => {
        // Look for changes before the gates run, since their output would count as a change.
        empty = !(await hasChanges());
        const context = { stage: 'task', task: task.address, env: task.env } as const;
        return task.verify === NO_GATE ? undefined : this.#runGates(context, signal, task.verify);
      },
      returnToWorker: async () => undefined,
      accept: async () => ({ empty }),
    };
  }

  /** Gates the folder once more, since other tasks have changed it after each task's own gate ran. */
  async land(signal: AbortSignal): Promise<string> {
    const error = await this.#runGates({ stage: 'landing', env: this.options.env }, signal);
    if (!error) return `The work is in ${this.folder}.`;
    const hint =
      'The changes of every task are in the folder. Fix it; then resuming checks it again, and ticks the boxes.';
    const message = `The folder does not pass at the end of the run. ${error.message}`;
    throw new MycoError('LandingBlocked', message, { hint, output: error.output });
  }

  /** Does nothing: work in a shared folder cannot be held, so the gate in `land` judges it. */
  async settleHeldWork(): Promise<undefined> {}

  /** Does nothing: a shared folder has no commit that could be checked out afresh. */
  async checkFresh(): Promise<undefined> {}

  async takeBack(): Promise<void> {}

  async prepare(): Promise<void> {}

  prepareWorktrees(): void {}

  async clear(): Promise<void> {}

  async close(): Promise<void> {}

  get #setup(): string | undefined {
    const { setup } = this.options.rules;
    return setup === NO_SETUP ? undefined : setup;
  }

  #confine(): Promise<SandboxedFolder> {
    const { sandbox, hostPool } = this.options;
    return sandbox.confine(hostPool.local, { folder: this.folder, writes: true, owner: this.folder });
  }

  #runGates(context: CommandContext, signal: AbortSignal, verify?: string): Promise<ErrorInfo | undefined> {
    const { rules, commands } = this.options;
    return this.#gateMutex.run(async () => {
      const sandboxed = await this.#confine();
      const setup = this.#isSetUp ? undefined : this.#setup;
      const error = setup ? await commands.run('setup', setup, context, sandboxed, signal) : undefined;
      this.#isSetUp = !error;
      return error ?? commands.gate([rules.verify, verify], context, sandboxed, signal);
    });
  }

  #fingerprint(): Promise<string> {
    const { hostPool, home } = this.options;
    return hostPool.local.api.fingerprint({ folder: this.folder, skip: [home, ...this.documents] });
  }
}

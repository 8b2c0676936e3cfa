import { MycoError, type ErrorInfo } from '../core/errors.ts';
import { Serial } from '../core/serial.ts';
import type { Enclosure } from '../hosts/sandbox/sandbox.ts';
import { NO_GATE, NO_SETUP } from '../plan/plan.ts';
import { explained, faultShownBy, missingProgram, programNotFoundIn } from './base/world-faults.ts';
import type { Site } from './checks.ts';
import type { BaseVerdict, Bench, Job, Workspace, WorkspaceOptions } from './workspace.ts';

const ADVICE = 'Find the cause and mend it. Other tasks share this folder, so leave alone what is theirs.';

/** Every task works in the user's own folder. Nothing is committed, and nothing can be taken back. */
export class SharedFolder implements Workspace {
  readonly origin = { branch: null, base: null, onto: null };
  readonly documents: string[];
  readonly cautions = ['Tasks share this folder, and nothing is committed.'];
  /** Two gates in one folder would fight over its build output. */
  readonly #gates = new Serial();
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

  async checkBase(signal: AbortSignal): Promise<BaseVerdict> {
    const { env, rules } = this.options;
    const error = await this.#gate({ stage: 'base', env }, signal);
    if (!error) return {};
    const hasSetup = rules.setup !== undefined;
    const program = programNotFoundIn(error);
    const fault = program && !program.includes('/') ? missingProgram(program, hasSetup) : faultShownBy(error, hasSetup);
    return fault || error.code === 'SetupFailed' ? { error: explained(error, fault), stops: true } : { error };
  }

  async rehearse(signal: AbortSignal): Promise<BaseVerdict[]> {
    return [await this.checkBase(signal)].filter(({ error }) => error);
  }

  async open(job: Job): Promise<Bench> {
    const { started } = this.options.rollout.state.task(job.address);
    const before = started?.base ?? (await this.#fingerprint());
    const hasChanges = async (): Promise<boolean> => (await this.#fingerprint()) !== before;
    return {
      folder: this.folder,
      enclosure: await this.#enclosure(),
      branch: null,
      base: before,
      isFresh: !started,
      env: job.env,
      setUp: async () => undefined,
      hasChanges,
      submit: async (_summary, mayMerge, signal) => {
        const empty = !(await hasChanges());
        const site = { stage: 'task', task: job.address, env: job.env } as const;
        const error = job.verify === NO_GATE ? undefined : await this.#gate(site, signal, job.verify);
        if (error) return { accepted: false, setback: { error, advice: ADVICE } };
        return (await mayMerge()) ? { accepted: true, empty } : { accepted: false };
      },
      save: async () => ({}),
    };
  }

  /** A task's gate saw the folder as it was then, and others have worked in it since. */
  async land(signal: AbortSignal): Promise<string> {
    const { folder } = this;
    const { env } = this.options;
    const error = await this.#gate({ stage: 'landing', env }, signal);
    if (!error) return `The work is in ${folder}.`;
    const hint =
      'The changes of every task are in the folder. Mend it; then resuming checks it again, and ticks the boxes.';
    const message = `The folder does not pass at the end of the run. ${error.message}`;
    throw new MycoError('LandingBlocked', message, { hint, output: error.output });
  }

  /** Nothing can be held back here, so the gate before the landing has to do. */
  async settleHeldWork(): Promise<undefined> {}

  /** There is no commit to check out afresh. */
  async checkFresh(): Promise<undefined> {}

  async takeBack(): Promise<void> {}

  async prepare(): Promise<void> {}

  async clear(): Promise<void> {}

  async close(): Promise<void> {}

  #enclosure(): Promise<Enclosure> {
    const { sandbox, machines } = this.options;
    return sandbox.enclose(machines.local, { folder: this.folder, writes: true, tenant: this.folder });
  }

  #gate(site: Site, signal: AbortSignal, verify?: string): Promise<ErrorInfo | undefined> {
    const { rules, checks } = this.options;
    return this.#gates.run(async () => {
      const at = await this.#enclosure();
      const error =
        rules.setup && rules.setup !== NO_SETUP && !this.#isSetUp
          ? await checks.run('setup', rules.setup, site, at, signal)
          : undefined;
      this.#isSetUp = !error;
      return error ?? checks.gate([rules.verify, verify], site, at, signal);
    });
  }

  #fingerprint(): Promise<string> {
    const { machines, home } = this.options;
    return machines.local.host.fingerprint({ folder: this.folder, skip: [home, ...this.documents] });
  }
}

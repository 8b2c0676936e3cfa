import type { Address } from '../core/address.ts';
import { failure, type ErrorCode, type ErrorInfo } from '../core/errors.ts';
import { Serial } from '../core/serial.ts';
import { despiteHostLoss } from '../hosts/loss.ts';
import { unlessLocal, type Machine } from '../hosts/machine.ts';
import type { Host } from '../hosts/protocol.ts';
import type { Enclosure } from '../hosts/sandbox/sandbox.ts';
import type { EntryOf } from '../rollout/records.ts';
import type { Rollout } from '../rollout/rollout.ts';

type Check = EntryOf<'check'>;

const KINDS: Record<Check['kind'], { code: ErrorCode; noun: string }> = {
  setup: { code: 'SetupFailed', noun: 'The setup' },
  gate: { code: 'GateFailed', noun: 'The gate' },
  run: { code: 'CommandFailed', noun: 'The command' },
};

/** On whose behalf a command runs. */
export interface Site {
  /** The machine that it must run on, where there is a choice. */
  machine?: Machine;
  env: Record<string, string>;
  stage: Check['stage'];
  task?: Address;
  /** In place of `task`, for a batch. */
  tasks?: Address[];
}

export interface CheckLimits {
  timeoutSeconds: number;
  outputBytes: number;
}

/** Runs the commands that a plan names, and puts each on record. */
export class Checks {
  readonly #gates: Serial;

  constructor(
    private readonly rollout: Rollout,
    readonly limits: CheckLimits,
    /** How many gates may run at once. */
    gateJobs: number,
    /** Told when a task's gate starts and stops waiting for its turn. */
    private readonly onWait: (task: Address, isWaiting: boolean) => void,
  ) {
    this.#gates = new Serial(gateJobs);
  }

  /** Resolves with the failure, if it is one. Throws the reason of `signal` if that stops it. */
  async run(
    kind: Check['kind'],
    command: string,
    { env, stage, task, tasks }: Site,
    { machine, host, folder, spillFolder }: Enclosure,
    signal: AbortSignal,
    timeoutSeconds = this.limits.timeoutSeconds,
  ): Promise<ErrorInfo | undefined> {
    const launch = { ...this.limits, command, cwd: folder, env, spillFolder, timeoutSeconds };
    const start = (): ReturnType<Host['shell']> => host.shell(launch, signal);
    // A gate that lost its host says nothing about the work, so it runs again on the next.
    const { ending, exitCode, seconds, output: printed } = await (kind === 'run' ? start() : despiteHostLoss(start));
    signal.throwIfAborted();
    const passed = ending === 'exited' && exitCode === 0;
    const check = { type: 'check', task, tasks, stage, kind, command, passed, seconds, output: printed } as const;
    const { output } = await this.rollout.append({ ...check, host: unlessLocal(machine.name) });
    if (passed) return undefined;

    const { code, noun } = KINDS[kind];
    const where = stage === 'merged' ? ' on the merged result' : '';
    if (ending !== 'timeout')
      return failure(code, `${noun} \`${command}\` failed${where} (exit ${exitCode}).`, { output });
    const hint = 'If it needs longer, raise `orchestrate.gate_seconds`.';
    return failure(code, `${noun} \`${command}\` timed out${where} after ${timeoutSeconds} s.`, { output, hint });
  }

  /** Runs each distinct gate in turn, as far as the first that fails. */
  async gate(
    commands: (string | undefined)[],
    site: Site,
    at: Enclosure,
    signal: AbortSignal,
  ): Promise<ErrorInfo | undefined> {
    for (const command of new Set(commands)) {
      const error = command && (await this.#inTurn(command, site, at, signal));
      if (error) return error;
    }
    return undefined;
  }

  #inTurn(command: string, site: Site, at: Enclosure, signal: AbortSignal): Promise<ErrorInfo | undefined> {
    if (site.task) this.onWait(site.task, true);
    const run = (): Promise<ErrorInfo | undefined> => {
      if (site.task) this.onWait(site.task, false);
      return this.run('gate', command, site, at, signal);
    };
    return this.#gates.run(run, signal);
  }
}

import { randomUUID } from 'node:crypto';
import { posix } from 'node:path';
import type { Address } from '../core/address.ts';
import { failure, type ErrorCode, type ErrorInfo } from '../core/errors.ts';
import { Semaphore } from '../core/semaphore.ts';
import { shellWord } from '../core/shell-word.ts';
import { retryOnHostLoss } from '../hosts/host-loss.ts';
import { LOCAL, unlessLocal, type Host } from '../hosts/host.ts';
import type { HostApi } from '../hosts/protocol.ts';
import type { SandboxedFolder } from '../hosts/sandbox/sandbox.ts';
import type { EntryOf } from '../rollout/records.ts';
import type { Rollout } from '../rollout/rollout.ts';
import { GateTurns } from './gate-turns.ts';

type Check = EntryOf<'check'>;

/** After this long, the user is told how to watch a command. */
const LONG_SECONDS = 10;

const KINDS: Record<Check['kind'], { code: ErrorCode; noun: string }> = {
  setup: { code: 'SetupFailed', noun: 'The setup' },
  gate: { code: 'GateFailed', noun: 'The gate' },
  run: { code: 'CommandFailed', noun: 'The command' },
};

/** On whose behalf a command runs. */
export interface CommandContext {
  /** The machine that it must run on, where there is a choice. */
  host?: Host;
  env: Record<string, string>;
  stage: Check['stage'];
  task?: Address;
  /** In place of `task`, for a batch. */
  tasks?: Address[];
  /** Set for the second run of a gate that has failed beside others. */
  isRerun?: boolean;
}

export interface CommandLimits {
  timeoutSeconds: number;
  outputBytes: number;
}

/** Runs the commands that a plan names, and puts each on record. */
export class PlanCommands {
  readonly #gates: Semaphore;
  readonly #turns = new GateTurns();

  constructor(
    private readonly rollout: Rollout,
    readonly limits: CommandLimits,
    /** How many gates may run at once. */
    gateJobs: number,
    /** Told when a task's gate starts and stops waiting for its turn. */
    private readonly onWait: (task: Address, isWaiting: boolean) => void,
  ) {
    this.#gates = new Semaphore(gateJobs);
  }

  /** Resolves with the failure, if it is one. Throws the reason of `signal` if that stops it. */
  async run(
    kind: Check['kind'],
    command: string,
    { env, stage, task, tasks, isRerun }: CommandContext,
    { host, api, folder, spillFolder }: SandboxedFolder,
    signal: AbortSignal,
    timeoutSeconds = this.limits.timeoutSeconds,
  ): Promise<ErrorInfo | undefined> {
    const { code, noun } = KINDS[kind];
    const liveFile = posix.join(spillFolder, `${kind}-${randomUUID().slice(0, 8)}.log`);
    const launch = { ...this.limits, command, cwd: folder, env, spillFolder, liveFile, timeoutSeconds };
    const timer = setTimeout(() => {
      const whose = task?.slice(1) ?? (stage === 'base' ? 'the base' : 'the merged work');
      const there = host.name === LOCAL ? '' : ` on ${host.name}`;
      const message = `${noun} of ${whose} is still running. To watch it${there}: tail -f ${shellWord(liveFile)}`;
      this.rollout.appendNoWait({ type: 'notice', level: 'info', message });
    }, LONG_SECONDS * 1000);
    const start = (): ReturnType<HostApi['shell']> => api.shell(launch, signal);
    // A gate that lost its host says nothing about the work, so it runs again on the next.
    const running = kind === 'run' ? start() : retryOnHostLoss(start);
    const { ending, exitCode, seconds, output: printed } = await running.finally(() => clearTimeout(timer));
    signal.throwIfAborted();
    const passed = ending === 'exited' && exitCode === 0;
    const check = { type: 'check', task, tasks, stage, kind, command, passed, seconds, output: printed } as const;
    const { output } = await this.rollout.append({ ...check, isRerun, host: unlessLocal(host.name) });
    if (passed) return undefined;

    const where = stage === 'merged' ? ' on the merged result' : '';
    if (ending !== 'timeout')
      return failure(code, `${noun} \`${command}\` failed${where} (exit ${exitCode}).`, { output });
    const hint = 'If it needs longer, raise `orchestrate.gate_seconds`.';
    return failure(code, `${noun} \`${command}\` timed out${where} after ${timeoutSeconds} s.`, { output, hint });
  }

  /** Runs each distinct gate in turn, as far as the first that fails. */
  async gate(
    commands: (string | undefined)[],
    context: CommandContext,
    at: SandboxedFolder,
    signal: AbortSignal,
    /** Undoes what a gate has changed, before it is run again. */
    reset?: () => Promise<void>,
  ): Promise<ErrorInfo | undefined> {
    for (const command of new Set(commands)) {
      const error = command && (await this.#inTurn(command, context, at, signal, reset));
      if (error) return error;
    }
    return undefined;
  }

  /** Gates that share a port or a database fail each other. Once one has passed alone after that, they all take turns. */
  #inTurn(
    command: string,
    context: CommandContext,
    at: SandboxedFolder,
    signal: AbortSignal,
    reset?: () => Promise<void>,
  ): Promise<ErrorInfo | undefined> {
    const setWaiting = (isWaiting: boolean): void => (context.task ? this.onWait(context.task, isWaiting) : undefined);
    const run = (isRerun?: boolean): Promise<ErrorInfo | undefined> => {
      setWaiting(false);
      return this.run('gate', command, { ...context, isRerun }, at, signal);
    };
    setWaiting(true);
    return this.#gates.run(async () => {
      if (this.rollout.state.flakyGates.size > 0) return this.#turns.alone(run, signal);
      const { result: error, hadCompany } = await this.#turns.beside(run, signal);
      if (!error || !hadCompany) return error;
      await reset?.();
      setWaiting(true);
      return this.#turns.alone(() => run(true), signal);
    }, signal);
  }
}

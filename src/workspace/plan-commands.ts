import { randomUUID } from 'node:crypto';
import { posix } from 'node:path';
import type { Address } from '../core/address.ts';
import { DiskComplaints } from '../hosts/disk-room.ts';
import { failure, type ErrorCode, type ErrorInfo } from '../core/errors.ts';
import { Semaphore } from '../core/semaphore.ts';
import { shellWord } from '../core/shell-word.ts';
import { retryOnHostLoss } from '../hosts/host-loss.ts';
import { LOCAL, unlessLocal, type Host } from '../hosts/host.ts';
import type { HostApi } from '../hosts/protocol.ts';
import type { SandboxedFolder } from '../hosts/sandbox/sandbox.ts';
import type { EntryOf } from '../rollout/records.ts';
import type { Rollout } from '../rollout/rollout.ts';
import { GateLock } from './gate-lock.ts';

type CheckRecord = EntryOf<'check'>;

/** After a command has run this long, the user is told how to watch its output. */
const LONG_SECONDS = 10;

const KINDS: Record<CheckRecord['kind'], { code: ErrorCode; noun: string }> = {
  setup: { code: 'SetupFailed', noun: 'The setup' },
  gate: { code: 'GateFailed', noun: 'The gate' },
  run: { code: 'CommandFailed', noun: 'The command' },
};

const SUBJECTS: Partial<Record<CheckRecord['stage'], string>> = { base: 'the base', ahead: 'a later task' };

/** On whose behalf a command runs. */
export interface CommandContext {
  /** The host that the command must run on. Absent if any will do. */
  host?: Host;
  env: Record<string, string>;
  stage: CheckRecord['stage'];
  task?: Address;
  /** Set instead of `task` when the command runs for a batch of tasks. */
  tasks?: Address[];
  /** Set when a gate that failed while other gates were running is run again alone. */
  isRerun?: boolean;
  /** Lowers the limit on the command's time. */
  timeoutSeconds?: number;
}

/** Runs a plan's `setup`, gate and `run` commands, and writes a `check` record for each. */
export class PlanCommands {
  /** Tells a full disk from a command that only prints that error. Used for the user's `pre-commit` hook too. */
  readonly diskComplaints = new DiskComplaints();
  readonly #gateSlots: Semaphore;
  readonly #lock = new GateLock();

  constructor(
    private readonly rollout: Rollout,
    readonly limits: { timeoutSeconds: number; outputBytes: number },
    /** How many gates may run at once. */
    private readonly gateJobs: number,
    /** Called when a task's gate starts or stops waiting for other gates. */
    private readonly onWait: (task: Address, isWaiting: boolean) => void,
  ) {
    this.#gateSlots = new Semaphore(gateJobs);
  }

  /** Whether a gate may have to wait for another. */
  get takeTurns(): boolean {
    return this.gateJobs < Infinity || this.rollout.state.flakyGates.size > 0;
  }

  /** Runs one command, and resolves with its failure if it fails. Throws the reason of `signal` if aborted. */
  async run(
    kind: CheckRecord['kind'],
    command: string,
    { env, stage, task, tasks, isRerun, timeoutSeconds: shorter = Infinity }: CommandContext,
    { host, api, folder, spillFolder }: SandboxedFolder,
    signal: AbortSignal,
    timeoutSeconds = Math.min(shorter, this.limits.timeoutSeconds),
  ): Promise<ErrorInfo | undefined> {
    const { code, noun } = KINDS[kind];
    const liveFile = posix.join(spillFolder, `${kind}-${randomUUID().slice(0, 8)}.log`);
    const spec = { ...this.limits, command, cwd: folder, env, spillFolder, liveFile, timeoutSeconds };
    const timer = setTimeout(() => {
      const whose = task?.slice(1) ?? SUBJECTS[stage] ?? 'the merged work';
      const there = host.name === LOCAL ? '' : ` on ${host.name}`;
      const trial = stage === 'fail-first' ? ', without its code,' : '';
      const message = `${noun} of ${whose}${trial} is still running. To watch it${there}: tail -f ${shellWord(liveFile)}`;
      this.rollout.notify('info', message);
    }, LONG_SECONDS * 1000);
    const start = (): ReturnType<HostApi['shell']> => api.shell(spec, signal);
    // A gate or `setup` whose host process was lost says nothing about the work, so it runs again. A `run` command may not be safe to repeat.
    const running = kind === 'run' ? start() : retryOnHostLoss(start);
    const { ending, exitCode, seconds, output: printed } = await running.finally(() => clearTimeout(timer));
    signal.throwIfAborted();
    const passed = ending === 'exited' && exitCode === 0;
    const check = { type: 'check', task, tasks, stage, kind, command, passed, seconds, output: printed } as const;
    const { output } = await this.rollout.append({ ...check, isRerun, host: unlessLocal(host.name) });
    const name = `${noun} \`${command}\``;
    if (passed) this.diskComplaints.passed(name);
    if (passed) return undefined;
    if (kind !== 'run') await this.diskComplaints.throwIfBelieved(name, output, { api, folder });

    const where = stage === 'merged' ? ' on the merged result' : '';
    if (ending !== 'timeout') return failure(code, `${name} failed${where} (exit ${exitCode}).`, { output });
    const hint = 'If it needs longer, raise `orchestrate.gate_seconds`.';
    return failure(code, `${name} timed out${where} after ${timeoutSeconds} s.`, { output, hint });
  }

  /** Runs each distinct gate in turn, and resolves with the first failure. */
  async gate(
    commands: (string | undefined)[],
    context: CommandContext,
    sandboxed: SandboxedFolder,
    signal: AbortSignal,
    /** Undoes what a gate has changed, before the gate is run again. */
    reset?: () => Promise<void>,
  ): Promise<ErrorInfo | undefined> {
    for (const command of new Set(commands)) {
      const error = command && (await this.#runGate(command, context, sandboxed, signal, reset));
      if (error) return error;
    }
    return undefined;
  }

  /**
   * Runs one gate. Concurrent gates that share a port or database can fail each other, so a gate that fails while
   * others ran is run again alone, unless it was meant to fail. If it then passes, all later gates run one at a time.
   */
  #runGate(
    command: string,
    context: CommandContext,
    sandboxed: SandboxedFolder,
    signal: AbortSignal,
    reset?: () => Promise<void>,
  ): Promise<ErrorInfo | undefined> {
    const setWaiting = (isWaiting: boolean): void => (context.task ? this.onWait(context.task, isWaiting) : undefined);
    const run = (isRerun?: boolean): Promise<ErrorInfo | undefined> => {
      setWaiting(false);
      return this.run('gate', command, { ...context, isRerun }, sandboxed, signal);
    };
    setWaiting(true);
    return this.#gateSlots.run(async () => {
      if (this.rollout.state.flakyGates.size > 0) return this.#lock.alone(run, signal);
      const { result: error, overlapped } = await this.#lock.concurrently(run, signal);
      if (!error || !overlapped || context.stage === 'fail-first') return error;
      await reset?.();
      setWaiting(true);
      return this.#lock.alone(() => run(true), signal);
    }, signal);
  }
}

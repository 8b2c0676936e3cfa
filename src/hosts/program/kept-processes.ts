/*
 * Keeps processes running between calls, each of which serves one call at a time. To start one, and above all to make its sandbox,
 * costs many times as much as a call does.
 */
import { statSync } from 'node:fs';
import { isAbsolute } from 'node:path';
import { PassThrough } from 'node:stream';
import { onAbort } from '../../core/abort.ts';
import { orElse } from '../../core/errors.ts';
import { isUnder } from '../../core/paths.ts';
import { WakingTimer } from '../../core/waking-timer.ts';
import type { Exit } from '../protocol.ts';
import type { Processes, ProcessSpec } from './processes.ts';

/** How long an idle process is kept. That is longer than most turns of a model, so an agent's next call finds it. */
const IDLE_MS = 120_000;
/**
 * How long a process's sandbox rules go unchecked when it serves myco's own programs, which come in bursts. For a model's call,
 * they are always checked.
 */
const RULES_HOLD_MS = 5000;

export type KeptSpec = Pick<ProcessSpec, 'argv' | 'cwd' | 'env' | 'confinement'>;

/** What a kept process is to run, or to answer. */
export type Request = Omit<ProcessSpec, 'owner' | 'onStart'> & Required<Pick<ProcessSpec, 'onStderr'>>;

export class KeptProcesses<Kept extends KeptProcess> {
  /** The idle processes, with the one that has been idle longest first. */
  readonly #idle = new Map<Kept, { identity: string; timer: NodeJS.Timeout }>();

  constructor(private readonly mostIdle: number) {}

  /** Gives `work` a process to itself: an idle one with this identity that is still current, or else one from `open`. */
  async use<Result>(
    identity: string,
    open: () => Kept,
    work: (kept: Kept) => Promise<Result>,
    askedAt = performance.now(),
  ): Promise<Result> {
    const kept = this.#take(identity, askedAt) ?? open();
    try {
      return await work(kept);
    } finally {
      this.#idle.set(kept, { identity, timer: setTimeout(() => void this.#close(kept), IDLE_MS).unref() });
      const [oldest] = this.#idle.keys();
      if (oldest && this.#idle.size > this.mostIdle) void this.#close(oldest);
    }
  }

  /** Ends the idle processes whose working directory is in `folder`. */
  async closeIn(folder: string): Promise<void> {
    await Promise.all(
      [...this.#idle.keys()].filter(({ cwd }) => isUnder(cwd, folder)).map((kept) => this.#close(kept)),
    );
  }

  #take(identity: string, askedAt: number): Kept | undefined {
    for (const [kept, idle] of this.#idle) {
      if (idle.identity !== identity) continue;
      if (kept.isCurrent(askedAt)) {
        this.#forget(kept);
        return kept;
      }
      void this.#close(kept);
    }
    return undefined;
  }

  #close(kept: Kept): Promise<unknown> {
    this.#forget(kept);
    return kept.close();
  }

  #forget(kept: Kept): void {
    clearTimeout(this.#idle.get(kept)?.timer);
    this.#idle.delete(kept);
  }
}

/** A process that answers the requests written to `input`, and exits when `input` ends. */
export abstract class KeptProcess {
  readonly cwd: string;
  protected readonly input = new PassThrough();
  protected readonly stop = new AbortController();
  protected readonly ended: Promise<Exit>;
  #isOpen = true;
  /** Which file was at each path that the process or its sandbox depends on, when it started. */
  #files: [path: string, file: string | undefined][] = [];
  /** Whether a new process would get this one's sandbox rules and environment. The rules change when, say, a file to hide appears. */
  #hasSameRules = (): boolean => false;
  #rulesCheckedAt = performance.now();
  readonly #rulesHoldMs: number;

  constructor(processes: Processes, spec: KeptSpec) {
    const { writable = [], guarded = [], visible = [], isForModel } = spec.confinement ?? {};
    this.cwd = spec.cwd;
    this.#rulesHoldMs = isForModel ? 0 : RULES_HOLD_MS;
    const launch: ProcessSpec = {
      ...spec,
      onPrepared: (command, prepare) => {
        const paths = new Set([
          command.cwd,
          ...command.argv.filter((word) => isAbsolute(word)),
          ...writable,
          ...guarded,
          ...visible,
        ]);
        this.#files = [...paths].map((path) => [path, fileAt(path)]);
        this.#hasSameRules = () => JSON.stringify(prepare()) === JSON.stringify(command);
      },
      onStart: ({ stdin }) => void this.input.pipe(stdin),
      onStdout: (chunk) => this.onStdout(chunk),
      onStderr: (chunk) => this.onStderr(chunk),
    };
    this.ended = processes.run(launch, this.stop.signal).finally(() => (this.#isOpen = false));
  }

  /** Whether this process can stand in for one started at `askedAt`. It cannot once a file that its sandbox mounts has been replaced. */
  isCurrent(askedAt: number): boolean {
    if (!this.#isOpen || this.#files.some(([path, file]) => fileAt(path) !== file)) return false;
    if (askedAt < this.#rulesCheckedAt + this.#rulesHoldMs) return true;
    this.#rulesCheckedAt = performance.now();
    return this.#hasSameRules();
  }

  close(): Promise<unknown> {
    this.input.end();
    return Promise.allSettled([this.ended]);
  }

  /**
   * Writes `text` to the process, and resolves when `answered` gives an exit code or the process exits. A timeout or a
   * cancel ends the process.
   */
  protected async send(
    text: string,
    answered: Promise<number>,
    timeoutSeconds?: number,
    signal?: AbortSignal,
  ): Promise<Exit> {
    const startedAt = performance.now();
    if (!signal?.aborted) this.input.write(text);
    let hasTimedOut = false;
    const stop = (): void => this.stop.abort();
    const timeOut = (): void => {
      hasTimedOut = true;
      stop();
    };
    const timer = timeoutSeconds ? new WakingTimer(timeoutSeconds * 1000, timeOut) : undefined;
    const unhook = onAbort(signal, stop);
    const returned = answered.then((exitCode) => ({ ending: 'exited' as const, exitCode }));
    const first = await Promise.race([returned, this.ended]).finally(() => {
      timer?.clear();
      unhook();
    });
    const exit = this.stop.signal.aborted ? await this.ended : first;
    const seconds = Math.round(performance.now() - startedAt) / 1000;
    return hasTimedOut ? { ending: 'timeout', exitCode: 124, seconds } : { ...exit, seconds };
  }

  protected abstract onStdout(chunk: Buffer): void;
  protected abstract onStderr(chunk: Buffer): void;
}

/** Identifies the file at `path` by its inode and birth time, since a new file often reuses the inode of the one that it replaces. */
function fileAt(path: string): string | undefined {
  const stats = orElse(undefined, () => statSync(path, { throwIfNoEntry: false }));
  return stats && `${stats.ino} ${stats.birthtimeMs}`;
}

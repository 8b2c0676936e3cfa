/*
 * Keeps sandboxes open between calls, each with a program in it that serves them. To make a sandbox and start that program costs
 * many times as much as a call does.
 */
import { statSync } from 'node:fs';
import { isAbsolute } from 'node:path';
import { PassThrough } from 'node:stream';
import { orElse } from '../../core/errors.ts';
import type { Exit } from '../protocol.ts';
import type { Processes, ProcessSpec } from './processes.ts';

/** Longer than most turns of a model. */
const IDLE_MS = 120_000;
/** How long rules that have been worked out hold for myco's own programs, which come in bursts. A model's must be newer than its call. */
const RULES_HOLD_MS = 5000;

export type SandboxSpec = Pick<ProcessSpec, 'argv' | 'cwd' | 'env' | 'confinement'>;

export class KeptSandboxes<Sandbox extends KeptSandbox> {
  /** The idle sandboxes, with the one that has been idle longest first. */
  readonly #idle = new Map<Sandbox, { identity: string; timer: NodeJS.Timeout }>();

  constructor(private readonly mostIdle: number) {}

  /** Gives `work` a sandbox to itself: an idle one with this identity that is still current, or else one from `open`. */
  async use<Result>(
    identity: string,
    open: () => Sandbox,
    work: (sandbox: Sandbox) => Promise<Result>,
    askedAt = performance.now(),
  ): Promise<Result> {
    const sandbox = this.#take(identity, askedAt) ?? open();
    try {
      return await work(sandbox);
    } finally {
      this.#idle.set(sandbox, { identity, timer: setTimeout(() => this.#close(sandbox), IDLE_MS).unref() });
      const [oldest] = this.#idle.keys();
      if (oldest && this.#idle.size > this.mostIdle) this.#close(oldest);
    }
  }

  #take(identity: string, askedAt: number): Sandbox | undefined {
    for (const [sandbox, kept] of this.#idle) {
      if (kept.identity !== identity) continue;
      if (sandbox.isCurrent(askedAt)) {
        this.#forget(sandbox);
        return sandbox;
      }
      this.#close(sandbox);
    }
    return undefined;
  }

  #close(sandbox: Sandbox): void {
    this.#forget(sandbox);
    sandbox.input.end();
  }

  #forget(sandbox: Sandbox): void {
    clearTimeout(this.#idle.get(sandbox)?.timer);
    this.#idle.delete(sandbox);
  }
}

/** A program in a sandbox, which serves what is written to `input`, and ends when that does. */
export abstract class KeptSandbox {
  readonly input = new PassThrough();
  protected readonly stop = new AbortController();
  protected readonly ended: Promise<Exit>;
  #isOpen = true;
  /** Which file was at each path that the rules are about, when the sandbox was made. */
  #files: [path: string, file: string | undefined][] = [];
  /** Whether a new sandbox would have the same command line and environment. Those change with the host, as when a secret appears. */
  #hasSameRules = (): boolean => false;
  #rulesCheckedAt = performance.now();
  readonly #rulesHoldMs: number;

  constructor(processes: Processes, spec: SandboxSpec) {
    const { writable = [], guarded = [], visible = [], isForModel } = spec.confinement ?? {};
    this.#rulesHoldMs = isForModel ? 0 : RULES_HOLD_MS;
    const launch: ProcessSpec = {
      ...spec,
      onPrepared: (command, prepare) => {
        const paths = new Set([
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

  /** Whether this sandbox confines as one made at `askedAt` would. A mount follows a file and not its path, so it misses a replaced file. */
  isCurrent(askedAt: number): boolean {
    if (!this.#isOpen || this.#files.some(([path, file]) => fileAt(path) !== file)) return false;
    if (askedAt < this.#rulesCheckedAt + this.#rulesHoldMs) return true;
    this.#rulesCheckedAt = performance.now();
    return this.#hasSameRules();
  }

  protected abstract onStdout(chunk: Buffer): void;
  protected abstract onStderr(chunk: Buffer): void;
}

/** An inode's number alone would not do, since a new file often gets the number of the one that it replaces. */
function fileAt(path: string): string | undefined {
  const stats = orElse(undefined, () => statSync(path, { throwIfNoEntry: false }));
  return stats && `${stats.ino} ${stats.birthtimeMs}`;
}

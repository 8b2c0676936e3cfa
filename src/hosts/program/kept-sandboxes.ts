/*
 * Keeps sandboxes open between calls, each with a program in it that serves them. To make a sandbox and start that program costs
 * many times as much as a call does.
 */
import { statSync } from 'node:fs';
import { isAbsolute } from 'node:path';
import { PassThrough } from 'node:stream';
import { orElse } from '../../core/errors.ts';
import type { Exit } from '../protocol.ts';
import type { Command } from '../sandbox/wrap-command.ts';
import type { Processes, ProcessSpec } from './processes.ts';

/** Longer than most turns of a model. */
const IDLE_MS = 120_000;
/** How long rules that have been worked out hold for myco's own programs, which come in bursts. A model's are worked out each time. */
const RULES_HOLD_MS = 5000;

export type SandboxSpec = Pick<ProcessSpec, 'argv' | 'cwd' | 'env' | 'confinement'>;

export class KeptSandboxes<Sandbox extends KeptSandbox> {
  /** The one that has been idle longest comes first. */
  readonly #idle = new Map<Sandbox, { identity: string; timer: NodeJS.Timeout }>();

  constructor(private readonly mostIdle: number) {}

  /** Gives `work` a sandbox to itself: an idle one with this identity that is still current, or else one from `open`. */
  async use<Result>(
    identity: string,
    open: () => Sandbox,
    work: (sandbox: Sandbox) => Promise<Result>,
  ): Promise<Result> {
    const sandbox = this.#take(identity) ?? open();
    try {
      return await work(sandbox);
    } finally {
      this.#idle.set(sandbox, { identity, timer: setTimeout(() => this.#close(sandbox), IDLE_MS).unref() });
      const [oldest] = this.#idle.keys();
      if (oldest && this.#idle.size > this.mostIdle) this.#close(oldest);
    }
  }

  #take(identity: string): Sandbox | undefined {
    for (const [sandbox, kept] of this.#idle) {
      if (kept.identity !== identity) continue;
      if (sandbox.isCurrent()) {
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
  /** The sandbox's command line and environment, which hold all of its rules. */
  readonly #command: Command;
  #rulesCheckedAt = performance.now();
  /** Which file was at each path that the rules are about, when the sandbox was made. */
  readonly #files: [path: string, file: string | undefined][];

  constructor(
    private readonly processes: Processes,
    private readonly spec: SandboxSpec,
  ) {
    const { writable = [], guarded = [], visible = [] } = spec.confinement ?? {};
    this.#command = processes.commandFor(spec);
    const paths = new Set([
      ...this.#command.argv.filter((word) => isAbsolute(word)),
      ...writable,
      ...guarded,
      ...visible,
    ]);
    this.#files = [...paths].map((path) => [path, fileAt(path)]);
    const launch: ProcessSpec = {
      ...spec,
      onStdout: (chunk) => this.onStdout(chunk),
      onStderr: (chunk) => this.onStderr(chunk),
      onStart: ({ stdin }) => void this.input.pipe(stdin),
    };
    this.ended = processes.run(launch, this.stop.signal).finally(() => (this.#isOpen = false));
  }

  /** Whether a new sandbox would be the same. A mount holds on to a file and not to its path, so it misses a file that is made anew. */
  isCurrent(): boolean {
    return this.#isOpen && this.#files.every(([path, file]) => fileAt(path) === file) && this.#hasSameRules();
  }

  protected abstract onStdout(chunk: Buffer): void;
  protected abstract onStderr(chunk: Buffer): void;

  /** The rules change with the host's files, as when a secret appears. */
  #hasSameRules(): boolean {
    if (!this.spec.confinement?.isForModel && performance.now() - this.#rulesCheckedAt < RULES_HOLD_MS) return true;
    this.#rulesCheckedAt = performance.now();
    return JSON.stringify(this.processes.commandFor(this.spec)) === JSON.stringify(this.#command);
  }
}

/** An inode's number alone would not do, since a new file often gets the number of the one that it replaces. */
function fileAt(path: string): string | undefined {
  const stats = orElse(undefined, () => statSync(path, { throwIfNoEntry: false }));
  return stats && `${stats.ino} ${stats.birthtimeMs}`;
}

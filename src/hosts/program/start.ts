import { spawn, type ChildProcess, type StdioOptions } from 'node:child_process';
import { once } from 'node:events';
import { closeSync, existsSync } from 'node:fs';
import { Socket } from 'node:net';
import { Writable, type Readable } from 'node:stream';
import { errnoOf, messageOf, MycoError } from '../../core/errors.ts';
import type { Command } from '../sandbox/enclose.ts';
import { takePipe } from './pipes.ts';

/** Node gives a child a socket for each stream, and what is read from two has lost its order. This makes them one. */
const MERGING_SHELL = ['/bin/sh', '-c', 'exec "$@" 2>&1', 'sh'] as const;

export interface Streams {
  /** None, its stdin, or that and its descriptor 3. */
  inputs: 0 | 1 | 2;
  onStdout: (chunk: Buffer) => void;
  /** Without it, both streams go to `onStdout`, in the order they were written. */
  onStderr?: (chunk: Buffer) => void;
}

interface Started {
  child: ChildProcess;
  id: number;
  stdin: Writable | undefined;
  aside: Writable | undefined;
  drained: Promise<unknown>;
}

/** Starts a process as the leader of a session with no terminal. */
export async function start({ argv, cwd, env }: Command, { inputs, onStdout, onStderr }: Streams): Promise<Started> {
  const pipe = onStderr ? undefined : takePipe();
  const merged = pipe && new Socket({ fd: pipe.readFd, readable: true, writable: false });
  const output = pipe?.writeFd ?? 'pipe';
  try {
    const stdio: StdioOptions = [inputs > 0 ? 'pipe' : 'ignore', output, output, inputs > 1 ? 'pipe' : 'ignore'];
    const [program, ...args] = onStderr || pipe ? argv : [...MERGING_SHELL, ...argv];
    const child = spawn(program, args, { cwd, env, detached: true, stdio });
    if (child.pid === undefined) throw (await once(child, 'error'))[0];
    // A program may exit without reading its input.
    const [stdin, aside] = [child.stdin, child.stdio[3]].map((input) =>
      input instanceof Writable ? input.on('error', () => undefined) : undefined,
    );
    const streams = [drain(merged ?? child.stdout, onStdout), drain(child.stderr, onStderr ?? onStdout)];
    return { child, id: child.pid, stdin, aside, drained: Promise.all(streams) };
  } catch (error) {
    merged?.destroy();
    // Node refuses an argument with a null byte before the system sees it.
    const hasNullByte = error instanceof TypeError && 'code' in error && error.code === 'ERR_INVALID_ARG_VALUE';
    if (!hasNullByte && errnoOf(error) === undefined) throw error;
    throw new MycoError('ToolExecutionFailed', `Cannot start ${argv[0]}: ${whyNotStarted(error, cwd)}.`);
  } finally {
    if (pipe) closeSync(pipe.writeFd);
  }
}

function whyNotStarted(error: unknown, cwd: string): string {
  if (!existsSync(cwd)) return `the folder ${cwd} does not exist`;
  if (errnoOf(error) === 'ENOENT') return 'it is not installed, or not on PATH';
  return errnoOf(error) === 'E2BIG' ? 'the command is too long; put it in a file' : messageOf(error);
}

async function drain(stream: Readable | null, onData: (chunk: Buffer) => void): Promise<void> {
  if (stream) await new Promise((resolve) => stream.on('data', onData).on('close', resolve).on('error', resolve));
}

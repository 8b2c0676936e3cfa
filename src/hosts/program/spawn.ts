import { spawn, type ChildProcess, type StdioOptions } from 'node:child_process';
import { once } from 'node:events';
import { closeSync, existsSync } from 'node:fs';
import { Socket } from 'node:net';
import { Writable, type Readable } from 'node:stream';
import { codeOf, errnoOf, messageOf, toolFailure } from '../../core/errors.ts';
import type { Command } from '../sandbox/wrap-command.ts';
import { takePipe } from './pipes.ts';

/** A wrapper that merges stderr into stdout. Node gives a child a socket for each, and reading two sockets loses the order. */
const MERGING_SHELL = ['/bin/sh', '-c', 'exec "$@" 2>&1', 'sh'] as const;

export interface Streams {
  /** How many input pipes the process gets: none, stdin, or stdin and descriptor 3. */
  inputs: 0 | 1 | 2;
  /** Whether the process gets a socket on descriptor 4, over which it can hand listeners to this one. */
  handsOver?: boolean;
  onStdout: (chunk: Buffer) => void;
  /** If omitted, stderr goes to `onStdout` too, in the order in which it was written. */
  onStderr?: (chunk: Buffer) => void;
}

interface Started {
  child: ChildProcess;
  /** The id of the process, and of its group. */
  id: number;
  stdin: Writable | undefined;
  commandPipe: Writable | undefined;
  drained: Promise<unknown>;
}

/** Starts a process as the leader of a session with no terminal. */
export async function spawnDetached({ argv, cwd, env }: Command, io: Streams): Promise<Started> {
  const { inputs, onStdout, onStderr } = io;
  const pipe = onStderr ? undefined : takePipe();
  const merged = pipe && new Socket({ fd: pipe.readFd, readable: true, writable: false });
  const output = pipe?.writeFd ?? 'pipe';
  try {
    const stdio: StdioOptions = [inputs > 0 ? 'pipe' : 'ignore', output, output, inputs > 1 ? 'pipe' : 'ignore'];
    if (io.handsOver) stdio.push('ipc');
    const [program, ...args] = onStderr || pipe ? argv : [...MERGING_SHELL, ...argv];
    const child = spawn(program, args, { cwd, env, detached: true, stdio });
    if (child.pid === undefined) throw (await once(child, 'error'))[0];
    // A program may exit without reading its input.
    const [stdin, commandPipe] = [child.stdin, child.stdio[3]].map((input) =>
      input instanceof Writable ? input.on('error', () => undefined) : undefined,
    );
    const streams = [drain(merged ?? child.stdout, onStdout), drain(child.stderr, onStderr ?? onStdout)];
    return { child, id: child.pid, stdin, commandPipe, drained: Promise.all(streams) };
  } catch (error) {
    merged?.destroy();
    // Node refuses an argument with a null byte before the system sees it.
    const hasNullByte = codeOf(error) === 'ERR_INVALID_ARG_VALUE';
    if (!hasNullByte && errnoOf(error) === undefined) throw error;
    throw toolFailure(`Cannot start ${argv[0]}: ${whyNotStarted(error, cwd)}.`);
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

/* Serves the `shell` and `exec` calls. */
import { toolFailure } from '../../core/errors.ts';
import type { Exit, HostApi } from '../protocol.ts';
import type { Request } from './kept-processes.ts';
import { LiveOutput } from './live-output.ts';
import { BoundedOutput } from './output.ts';
import type { Processes } from './processes.ts';
import { BASH_PATH } from './system.ts';
import type { WatchedCommands } from './watched-commands.ts';

const MAX_EXEC_BYTES = 24 * 1024 * 1024;

/** The start of a command line for bash. Without `--norc`, bash under sshd reads `.bashrc`, which may print or change folder. */
export const BASH_ARGV = ['bash', '--norc', '-c', '--'] as const;
const SH = ['sh', '-c', '--'] as const;

export function commandArgv(command: string): [string, ...string[]] {
  return [...(BASH_PATH ? BASH_ARGV : SH), command];
}

export async function shell(
  processes: Processes,
  watched: WatchedCommands,
  { command, outputBytes, spillFolder, liveFile, watchId, ...launch }: Parameters<HostApi['shell']>[0],
  signal?: AbortSignal,
): ReturnType<HostApi['shell']> {
  const output = new BoundedOutput(outputBytes, spillFolder);
  const live = liveFile === undefined ? undefined : new LiveOutput(liveFile);
  const onStdout = (chunk: Buffer): void => {
    output.add(chunk);
    live?.add(chunk);
  };
  const running = processes.run({ ...launch, argv: commandArgv(command), onStdout }, signal);
  const exit = await watched.during(watchId, () => output.tail, running).finally(() => live?.remove());
  return { ...exit, output: output.finish() };
}

export type ExecParams = Parameters<HostApi['exec']>[0];

export async function exec(
  runner: { run(request: Request, signal?: AbortSignal): Promise<Exit> },
  spec: ExecParams,
  signal?: AbortSignal,
): ReturnType<HostApi['exec']> {
  const stdout: Buffer[] = [];
  const stderr: Buffer[] = [];
  let bytes = 0;
  const collectIn = (chunks: Buffer[]) => (chunk: Buffer) => {
    bytes += chunk.length;
    if (bytes <= MAX_EXEC_BYTES) chunks.push(chunk);
  };
  const exit = await runner.run({ ...spec, onStdout: collectIn(stdout), onStderr: collectIn(stderr) }, signal);
  // Fail instead of truncating: the caller parses the output, and would draw a wrong answer from part of it.
  if (bytes > MAX_EXEC_BYTES) throw toolFailure(`${spec.argv[0]} printed over 24 MB.`);
  return { ...exit, stdout: Buffer.concat(stdout).toString(), stderr: Buffer.concat(stderr).toString() };
}

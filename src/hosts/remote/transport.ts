import { spawn } from 'node:child_process';
import { Duplex, type Readable } from 'node:stream';
import { onAbort } from '../../core/abort.ts';
import { errnoOf, MycoError } from '../../core/errors.ts';

/** A `sh` on a remote host, which reads its commands from the stream. */
export interface RemoteShell {
  stream: Duplex;
  stderr: Readable;
}

/** Opens a remote shell. Everything that the transport opened is closed when `signal` aborts. */
export type Transport = (signal: AbortSignal) => Promise<RemoteShell>;

/** A failure to connect that a retry cannot fix. Retrying might even get the user banned. */
export class HostRefusal extends MycoError {
  constructor(message: string, hint: string) {
    super('HostUnavailable', message, { hint });
  }
}

/** A transport through a command such as `docker exec`. It appends the one word `sh`, which survives a shell in between, as with ssh. */
export function commandTransport(command: [string, ...string[]], env: NodeJS.ProcessEnv): Transport {
  return (signal) => spawnStream([...command, 'sh'], env, signal);
}

/** Starts a program on this machine, and returns its stdio as a stream. */
export function spawnStream(
  [program, ...args]: [string, ...string[]],
  env: NodeJS.ProcessEnv,
  signal: AbortSignal,
): Promise<RemoteShell> {
  // Detached, so that the program does not get the terminal's Ctrl-C, and cannot ask for a password there.
  const child = spawn(program, args, { env, detached: true });
  const stream = Duplex.from({ readable: child.stdout, writable: child.stdin }).on('error', () => undefined);
  const unhook = onAbort(signal, () => {
    stream.destroy();
    child.stderr.destroy();
    child.kill('SIGKILL');
  });
  return new Promise((resolve, reject) => {
    child.once('spawn', () => resolve({ stream, stderr: child.stderr }));
    child.on('error', (error) => {
      unhook();
      const reason = errnoOf(error) === 'ENOENT' ? `${program} is not installed, or not on PATH` : error.message;
      reject(new HostRefusal(reason, 'Correct the `command` of the host.'));
    });
  });
}

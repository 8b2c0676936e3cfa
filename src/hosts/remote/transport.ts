import { spawn } from 'node:child_process';
import { Duplex, type Readable } from 'node:stream';
import { onAbort } from '../../core/abort.ts';
import { errnoOf, MycoError } from '../../core/errors.ts';

/** A `sh` on another machine, which reads its commands from the stream. */
export interface RemoteShell {
  stream: Duplex;
  stderr: Readable;
}

/** Everything that it opens is thrown away when `signal` aborts. */
export type Transport = (signal: AbortSignal) => Promise<RemoteShell>;

/** A failure to connect that trying again cannot mend, and might get the user banned for. */
export class Refusal extends MycoError {
  constructor(message: string, hint: string) {
    super('HostUnavailable', message, { hint });
  }
}

/** The command gets one more argument, `sh`: a word that comes through whether or not a shell is in between, as with ssh. */
export function commandTransport(command: [string, ...string[]], env: NodeJS.ProcessEnv): Transport {
  return (signal) => streamOf([...command, 'sh'], env, signal);
}

/** The stdio of a program on this machine. */
export function streamOf(
  [program, ...args]: [string, ...string[]],
  env: NodeJS.ProcessEnv,
  signal: AbortSignal,
): Promise<RemoteShell> {
  // In a session of its own, it is spared the terminal's Ctrl-C, and cannot ask for a password there.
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
      reject(new Refusal(reason, 'Correct the `command` of the host.'));
    });
  });
}

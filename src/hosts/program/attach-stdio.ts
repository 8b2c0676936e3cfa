import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { connect, type Socket } from 'node:net';
import { fallBackTo, isBug, messageOf } from '../../core/errors.ts';
import { HANDSHAKE_LINES } from '../remote/lease-protocol.ts';
import { leaseSocketPath } from './lease-server.ts';

/** The `attach` mode: pipes stdio to the named lease server for one link, and starts the server if it is not running. */
export async function attachStdio(program: string, name: string, leaseSeconds: string): Promise<void> {
  process.title = 'myco link';
  try {
    const path = leaseSocketPath(name);
    const socket =
      (await connectTo(path).catch(fallBackTo(undefined))) ??
      (await startLeaseServer([program, 'lease', name, leaseSeconds], path));
    process.stdout.write(`\n${HANDSHAKE_LINES.ready}\n`);
    process.stdin.pipe(socket).pipe(process.stdout);
    for (const stream of [socket, process.stdin, process.stdout]) stream.on('error', () => process.exit(1));
    socket.on('close', () => process.stdout.write('', () => process.exit(0)));
  } catch (error) {
    if (isBug(error)) throw error;
    process.stderr.write(`${messageOf(error)}\n`, () => process.exit(1));
  }
}

async function connectTo(path: string): Promise<Socket> {
  const socket = connect(path);
  await once(socket, 'connect');
  return socket;
}

/** Starts the lease server detached, so that it outlives the link, and connects. The server prints a line once it listens. */
async function startLeaseServer(args: string[], path: string): Promise<Socket> {
  const host = spawn(process.execPath, args, { cwd: '/', detached: true, stdio: ['ignore', 'pipe', 'ignore'] });
  await Promise.race([once(host.stdout, 'data'), once(host, 'exit')]);
  return connectTo(path);
}

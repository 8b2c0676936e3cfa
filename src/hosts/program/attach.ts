import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { connect, type Socket } from 'node:net';
import { fallBackTo, isBug, messageOf } from '../../core/errors.ts';
import { SIGNS } from '../remote/lease-protocol.ts';
import { socketOf } from './lease.ts';

/** Joins stdio to the host of that name, which it starts if none is running. This process lasts only as long as one link. */
export async function attach(program: string, name: string, leaseSeconds: string): Promise<void> {
  process.title = 'myco link';
  try {
    const path = socketOf(name);
    const socket =
      (await reach(path).catch(fallBackTo(undefined))) ??
      (await startHost([program, 'lease', name, leaseSeconds], path));
    process.stdout.write(`\n${SIGNS.ready}\n`);
    process.stdin.pipe(socket).pipe(process.stdout);
    for (const stream of [socket, process.stdin, process.stdout]) stream.on('error', () => process.exit(1));
    socket.on('close', () => process.stdout.write('', () => process.exit(0)));
  } catch (error) {
    if (isBug(error)) throw error;
    process.stderr.write(`${messageOf(error)}\n`, () => process.exit(1));
  }
}

async function reach(path: string): Promise<Socket> {
  const socket = connect(path);
  await once(socket, 'connect');
  return socket;
}

/** In a session of its own, it is spared the end of the link. It prints a line once it listens. */
async function startHost(args: string[], path: string): Promise<Socket> {
  const host = spawn(process.execPath, args, { cwd: '/', detached: true, stdio: ['ignore', 'pipe', 'ignore'] });
  await Promise.race([once(host.stdout, 'data'), once(host, 'exit')]);
  return reach(path);
}

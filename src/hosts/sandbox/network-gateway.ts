/* Connects one command's sandbox to its network filter. */
import type { ChildProcess } from 'node:child_process';
import { once } from 'node:events';
import { createServer, Server, type AddressInfo } from 'node:net';
import { DENIAL_ENDING } from './denials.ts';
import { NetworkFilter } from './network-filter.ts';
import { HAS_SANDBOX_PARENT } from './wrap-command.ts';

/** The proxy's port in a network namespace, where every port is free. It is above those that Linux gives out by itself. */
const NAMESPACE_PORT = 61080;
/** A refusal is repeated in a command's output at most this often. `MOST_REFUSALS_TOLD` limits the different ones in that time. */
const RETELL_MS = 5000;
const MOST_REFUSALS_TOLD = 10;

export interface NetworkGateway {
  /** The proxy's port on the command's loopback. */
  port: number;
  /** Takes over the ports that the command's sandbox opens on Linux. proxied-command.ts has the other end. */
  attach: (child: ChildProcess) => void;
  close: () => void;
}

/** `print` adds a note to the command's output, since many programs do not show what a proxy has answered. */
export async function openGateway(allowed: string[], print: (note: Buffer) => void): Promise<NetworkGateway> {
  const told = new Set<string>();
  const filter = new NetworkFilter(allowed, process.env, (refusal) => {
    if (told.has(refusal) || told.size >= MOST_REFUSALS_TOLD) return;
    told.add(refusal);
    setTimeout(() => told.delete(refusal), RETELL_MS).unref();
    print(Buffer.from(`\n[${refusal}${DENIAL_ENDING}\n`));
  });
  const listeners: Server[] = [];
  let port = NAMESPACE_PORT;
  if (!HAS_SANDBOX_PARENT) {
    const listener = createServer((socket) => filter.serve(socket)).listen(0, '127.0.0.1');
    listeners.push(listener);
    await once(listener, 'listening');
    ({ port } = listener.address() as AddressInfo);
  }
  const adopt = (listensOn: unknown, listener: unknown): void => {
    if (!(listener instanceof Server)) return;
    listeners.push(listener.on('error', () => undefined));
    listener.on('connection', (socket) =>
      listensOn === port ? filter.serve(socket) : filter.forward(socket, Number(listensOn)),
    );
  };
  return {
    port,
    attach: (child) => void child.on('message', adopt),
    close() {
      for (const listener of listeners) listener.close();
      filter.close();
    },
  };
}

import { once } from 'node:events';
import { createServer, request, type IncomingMessage } from 'node:http';
import { connect, type AddressInfo, type Server, type Socket } from 'node:net';
import type { Duplex } from 'node:stream';
import { createServer as createTlsServer } from 'node:tls';
import { onTestFinished } from 'vitest';
import { certificateFor } from './certificate.ts';

/**
 * A proxy that wants `login`, and that intercepts TLS with a certificate of its own, as a company's does. `sites` maps names under
 * `.myco.invalid`, which only this proxy can reach, to the URLs of plain servers on loopback.
 */
export async function startProxy(folder: string, login: string, sites: Record<string, string>) {
  const { file, ...certificate } = certificateFor('DNS:*.myco.invalid', folder);
  const asked = new Set<string>();
  const portOf = (host: string) => Number(new URL(sites[host.split('.')[0]!]!).port);
  const isLoggedIn = ({ headers }: IncomingMessage) => headers['proxy-authorization'] === `Basic ${btoa(login)}`;

  const interceptor = createTlsServer(certificate, (near) => join(near, portOf(near.servername as string)));
  const proxy = createServer((incoming, outgoing) => {
    if (!isLoggedIn(incoming)) return void outgoing.writeHead(407).end();
    const { origin, hostname, pathname: path } = new URL(incoming.url!);
    const { method, headers } = incoming;
    asked.add(origin);
    const passed = request({ host: '127.0.0.1', port: portOf(hostname), path, method, headers }, (answer) =>
      answer.pipe(outgoing.writeHead(answer.statusCode!, answer.headers)),
    );
    incoming.pipe(passed.on('error', () => outgoing.destroy()));
  });
  const tlsPort = await listen(interceptor);
  proxy.on('connect', (incoming: IncomingMessage, near: Duplex) => {
    if (!isLoggedIn(incoming)) return void near.on('error', () => undefined).end('HTTP/1.1 407 Log in\r\n\r\n');
    asked.add(new URL(`https://${incoming.url}`).origin);
    near.write('HTTP/1.1 200 OK\r\n\r\n');
    join(near, tlsPort);
  });
  return { address: `127.0.0.1:${await listen(proxy)}`, authority: file, asked };
}

function join(near: Duplex, port: number): void {
  const far = connect(port, '127.0.0.1').on('error', () => near.destroy());
  near.on('error', () => far.destroy());
  near.pipe(far).pipe(near);
}

async function listen(server: Server): Promise<number> {
  const sockets: Socket[] = [];
  server.on('connection', (socket) => sockets.push(socket));
  onTestFinished(() => {
    server.close();
    for (const socket of sockets) socket.destroy();
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return (server.address() as AddressInfo).port;
}

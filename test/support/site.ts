import { once } from 'node:events';
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { onTestFinished } from 'vitest';

/** What the site answers for a path. A string is a page of HTML, with no charset named. */
export type Route = string | ((response: ServerResponse, request: IncomingMessage) => void);

export function answer(status: number, headers: Record<string, string>, body: string | Buffer = ''): Route {
  return (response) => void response.writeHead(status, headers).end(body);
}

/** Serves pages by path on loopback, for the length of the test. */
export async function startSite(routes: Record<string, Route>) {
  const requests: IncomingMessage[] = [];
  const server = createServer((request, response) => {
    requests.push(request);
    const route = routes[request.url!.split('?')[0]!] ?? answer(404, { 'content-type': 'text/html' }, '<p>Not here.');
    if (typeof route === 'string') response.writeHead(200, { 'content-type': 'text/html' }).end(route);
    else route(response, request);
  }).listen(0, '127.0.0.1');
  onTestFinished(() => server.close().closeAllConnections());
  await once(server, 'listening');
  return { url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`, requests, server };
}

/** Imitates a local model server's own API, in front of the strict server, which answers the requests for a reply. */
import { once } from 'node:events';
import { createServer, request as forward } from 'node:http';
import type { AddressInfo } from 'node:net';
import { onTestFinished } from 'vitest';

/** The JSON or status for each `METHOD /path`, and a 404 for any other. A function that returns nothing hangs up. */
export type Routes = Record<string, object | number | (() => object | undefined)>;

export async function startLocalServer(routes: Routes, strictUrl?: string) {
  const seen = { routes: [] as string[], keys: new Set<string | undefined>(), atOnce: 0, mostAtOnce: 0 };
  const server = createServer((request, response) => {
    const { method, url, headers } = request;
    if (method === 'POST' && url?.startsWith('/v1/')) {
      seen.mostAtOnce = Math.max(seen.mostAtOnce, ++seen.atOnce);
      const onward = forward(strictUrl + url, { method, headers, agent: false }, (reply) =>
        reply.on('end', () => seen.atOnce--).pipe(response.writeHead(reply.statusCode!, reply.headers)),
      );
      return void request.pipe(onward.on('error', () => response.destroy()));
    }
    seen.routes.push(`${method} ${url}`);
    seen.keys.add(headers.authorization);
    const route = routes[`${method} ${url}`] ?? 404;
    const answer: unknown = typeof route === 'function' ? route() : route;
    if (typeof answer === 'number') response.writeHead(answer).end('No.');
    else if (answer) response.end(JSON.stringify(answer));
    else response.destroy();
  });
  server.keepAliveTimeout = 0;
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  return { url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`, seen };
}

/** Ollama lists a model, with the window that it has then, only once a request has loaded it. */
export function ollamaRoutes(window: () => number, name = 'coder:latest'): Routes {
  let loaded: object[] = [];
  return {
    'GET /api/ps': () => ({ models: [{ name: 'other:latest', context_length: 1 }, ...loaded] }),
    'POST /api/generate': () => {
      loaded = [{ name, context_length: window() }];
      return { done: true, done_reason: 'load' };
    },
  };
}

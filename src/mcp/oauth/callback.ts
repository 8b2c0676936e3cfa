import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { nanoid } from 'nanoid';
import { deferred } from '../../core/deferred.ts';

const PATH = '/callback';

/** The loopback address to which an authorization server sends the user's browser back. */
export interface Callback {
  url: string;
  /** OAuth's `state`. Only a request that carries it is accepted, since any page that the user has open can reach the port. */
  state: string;
  /** The query of the first such answer. */
  answer: Promise<URLSearchParams>;
  /** Takes the address that a browser was sent to, and says whether it is the answer. */
  receive: (address: string) => boolean;
  close: () => void;
}

/** Listens on `port`, or on any free port. */
export async function listenForCallback(port: number | undefined): Promise<Callback> {
  const state = nanoid(32);
  const { promise: answer, resolve } = deferred<URLSearchParams>();
  const receive = (address: string): boolean => {
    const query = new URLSearchParams(/\?([^#\s]*)/.exec(address)?.[1]);
    const isAnswer = query.get('state') === state;
    if (isAnswer) resolve(query);
    return isAnswer;
  };
  const server = createServer(({ url = '' }, response) => {
    const isAnswer = receive(url);
    response.writeHead(isAnswer ? 200 : 400, { 'content-type': 'text/plain', connection: 'close' });
    response.end(isAnswer ? 'You can close this page, and go back to myco.\n' : 'myco is not waiting for this.\n');
  });
  await once(server.listen(port ?? 0, '127.0.0.1'), 'listening');
  // A client with a fixed port is registered by hand, and Claude Code has taught users to write `localhost` there.
  const host = port ? `localhost:${port}` : `127.0.0.1:${(server.address() as AddressInfo).port}`;
  const close = (): void => server.close().closeAllConnections();
  return { url: `http://${host}${PATH}`, state, answer, receive, close };
}

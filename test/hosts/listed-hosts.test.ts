import dns from 'node:dns/promises';
import { once } from 'node:events';
import { createServer, get, type Server } from 'node:http';
import { createServer as createSocketServer, type AddressInfo } from 'node:net';
import { expect, onTestFinished, test, vi, type TestContext } from 'vitest';
import { confined } from '../../src/hosts/sandbox/confined-host.ts';
import { NetworkFilter } from '../../src/hosts/sandbox/network-filter.ts';
import { startMachines } from '../support/host.ts';
import { needs } from '../support/processes.ts';
import { scratch } from '../support/scratch.ts';

async function portOf(server: Pick<Server, 'listen' | 'close'>): Promise<number> {
  const listening = server.listen(0, '127.0.0.1');
  onTestFinished(() => void server.close());
  await once(listening, 'listening');
  return (listening.address() as AddressInfo).port;
}

const site = () => portOf(createServer((_request, response) => response.end('served')));

function startConfined(context: TestContext, allowedHosts: string[], env = {}) {
  needs('bwrap', context);
  const { hostPool, cwd } = startMachines({}, env);
  const paths = { writable: [cwd], guarded: [], hidden: [], visible: [], temp: scratch() };
  const warnings: string[] = [];
  const confinement = { ...paths, network: false, allowedHosts, passEnv: [] };
  const api = confined(hostPool.local.api, confinement, [], (warning) => warnings.push(warning));
  const launch = { cwd, timeoutSeconds: 100, outputBytes: 10_000, spillFolder: cwd };
  const sh = async (command: string) => (await api.shell({ ...launch, command })).output;
  return { api, cwd, sh, warnings };
}

test("a command reaches the listed ports and its own servers, and no other of the machine's", async (context) => {
  const [listed, other] = [await site(), await site()];
  const { sh } = startConfined(context, [`127.0.0.1:${listed}`]);
  const through = (flags: string, port: number) => sh(`curl -sS --noproxy '' ${flags} http://127.0.0.1:${port}`);
  expect(await sh(`curl -sS http://127.0.0.1:${listed}`)).toBe('served');
  for (const flags of ['', '--proxytunnel']) {
    expect(await through(flags, listed)).toBe('served');
    expect(await through(flags, other)).toContain(`refused a connection to 127.0.0.1:${other}.`);
  }
  expect(await sh(`curl -sS http://127.0.0.1:${other}`)).toContain('only through the proxy');
  const own = `node -e 'require("http").createServer((_, r) => r.end("own")).listen(${other})'`;
  expect(await sh(`${own} & until curl -s localhost:${other}; do sleep 0.1; done; kill $!`)).toBe('own');
});

test("curl, npm, git and an external agent go on through the user's own proxy, to listed hosts only", async (context) => {
  const seen: string[] = [];
  const upstream = createServer(({ url = '', headers }, response) => {
    seen.push(`${new URL(url).host} ${headers['proxy-authorization']}`);
    response.end(url.includes('info/refs') ? `${'1'.repeat(40)}\trefs/heads/main\n` : '{}');
  }).on('connect', ({ url, headers }, socket) => {
    seen.push(`${url} ${headers['proxy-authorization']}`);
    socket.end('HTTP/1.1 200 OK\r\n\r\n');
  });
  const proxy = `http://me:pw@127.0.0.1:${await portOf(upstream)}`;
  const { api, cwd, sh, warnings } = startConfined(context, ['*.good.test'], { http_proxy: proxy });
  await sh(
    'curl -s https://a.good.test; npm ping --cache /tmp/npm --no-update-notifier --registry http://npm.good.test',
  );
  expect(await sh('git ls-remote http://git.good.test/a; env')).toMatch(/^1{40}\trefs\/heads\/main(?![^]*me:pw)/);
  expect(await sh('git ls-remote https://bad.test/a')).toContain('refused a connection to bad.test:443.');

  const grants = { passEnv: [], readable: [], writable: [], writableFiles: [], hosts: ['provider.test'] };
  await api.openChannel({ owner: 'a', cwd, grants, argv: ['curl', '-s', 'http://provider.test', 'http://else.test'] });
  while (!(await api.readChannel({ owner: 'a' })).end);

  const hosts = ['a.good.test:443', 'npm.good.test', 'git.good.test', 'provider.test'];
  expect([...new Set(seen)]).toEqual(hosts.map((host) => `${host} Basic ${btoa('me:pw')}`));
  expect(warnings.map((warning) => /to (\S+)\./.exec(warning)?.[1])).toEqual(['bad.test:443', 'else.test:80']);
});

test('browsing is held to the list', async (context) => {
  needs('lynx', context);
  const port = await site();
  const { api, warnings } = startConfined(context, [`127.0.0.1:${port}`]);
  const page = { backend: 'lynx', screenshot: false, part: 1, outputBytes: 4000, timeoutSeconds: 100 } as const;
  const browse = (url: string) => api.browse({ url, ...page });
  expect(JSON.stringify(await browse(`http://127.0.0.1:${port}`))).toContain('served');
  await expect(browse('https://bad.test')).rejects.toThrow('refused a connection to bad.test:443.');
  expect(warnings).toHaveLength(1);
});

test('a listed name leads to this machine only if the address is listed too, and no other name is looked up', async () => {
  const port = await site();
  const lookup = vi.spyOn(dns, 'lookup').mockResolvedValue([{ address: '127.0.0.1', family: 4 }] as never);
  onTestFinished(() => lookup.mockRestore());
  const status = async (...allowed: string[]) => {
    const filter = new NetworkFilter(allowed, {}, () => undefined);
    const proxyPort = await portOf(createSocketServer((socket) => filter.serve(socket)));
    const [response] = await once(
      get({ host: '127.0.0.1', port: proxyPort, path: `http://a.test:${port}/` }),
      'response',
    );
    filter.close();
    return response.resume().statusCode;
  };
  expect([await status('b.test'), lookup.mock.calls.length]).toEqual([403, 0]);
  expect([await status('a.test'), await status('a.test', `127.0.0.1:${port}`)]).toEqual([403, 200]);
});

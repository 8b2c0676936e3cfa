import { readdirSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { signInToMcp, signOutOfMcp, type McpLoginOptions } from '../../src/commands/mcp-sign-in.ts';
import { readMcpJson } from '../../src/config/mcp-json.ts';
import { listenForCallback } from '../../src/mcp/oauth/callback.ts';
import { Authority, connect, startMcpServer } from '../support/mcp-server.ts';
import { freePort } from '../support/ports.ts';
import { scratch } from '../support/scratch.ts';

const methods = {
  'tools/list': () => ({ tools: [{ name: 'read' }, { name: 'write' }] }),
  'tools/call': () => ({ content: [] }),
};
const fine = { isError: false };

async function setUp(config = '') {
  const authority = await Authority.start();
  const { url } = await startMcpServer({ methods, authority });
  const home = scratch({ 'config.toml': `[mcp.s]\nurl = "${url}"\n${config}` });
  const surroundings = { cwd: home, env: { MYCO_HOME: home, SECRET: 'the secret of the client' } };
  return {
    authority,
    home,
    open: () => connect({ url }, home),
    logIn: (options: Partial<McpLoginOptions> = {}) =>
      signInToMcp('s', { ...surroundings, onPage: (page) => void fetch(page).catch(() => undefined), ...options }),
    logOut: () => signOutOfMcp('s', surroundings),
  };
}

test('a session never starts a sign-in, uses the one that the user has made, and stops at a sign-out', async () => {
  const { authority, home, open, logIn, logOut } = await setUp('headers = { X-Team = "ours" }');
  expect((await open()).warnings).toEqual([expect.stringMatching(/left out.*Run `myco mcp login s`/)]);
  expect(authority.requests).toEqual([]);

  await logIn();
  const file = readdirSync(home, { recursive: true, encoding: 'utf8' }).find((name) => name.endsWith('sign-in.json'))!;
  expect(statSync(join(home, file)).mode & 0o777).toBe(0o600);
  expect(authority.requests.filter(({ headers }) => headers['x-team'])).toEqual([]);
  const { call } = await open();
  expect(await call('read')).toMatchObject(fine);
  const namesake = await startMcpServer({ methods, authority });
  expect((await connect({ url: namesake.url }, home)).servers.tools).toEqual([]);

  expect(await logOut()).toEqual({ wasSignedIn: true, isRevoked: true });
  await expect(call('read')).rejects.toThrow(/ran nothing.*myco mcp login s/);
  expect(await logOut()).toEqual({ wasSignedIn: false, isRevoked: false });
});

test('many refused calls of two sessions renew the token once', async () => {
  const { authority, open, logIn } = await setUp();
  await logIn();
  const sessions = [await open(), await open()];
  for (const round of [1, 2]) {
    authority.accessTokens.clear();
    const results = await Promise.all([...sessions, ...sessions, ...sessions].map(({ call }) => call('read')));
    expect([results.some(({ isError }) => isError), authority.renewals]).toEqual([false, round]);
  }
});

test('a token whose time is up is renewed before it is refused', async () => {
  const { authority, open, logIn } = await setUp();
  authority.changes.tokens = { expires_in: 0.000_001 };
  await logIn();
  authority.changes.tokens = {};
  expect([(await open()).warnings, authority.renewals]).toEqual([[], 1]);
});

test('a sign-in outlasts an outage of its server, and one that has ended is mended in the same session', async () => {
  const { authority, open, logIn } = await setUp();
  await logIn();
  const { call, warnings } = await open();
  authority.accessTokens.clear();
  authority.isDown = true;
  await expect(call('read')).rejects.toThrow('could not be renewed (server_error)');
  authority.isDown = false;
  expect(await call('read')).toMatchObject(fine);

  authority.accessTokens.clear();
  authority.refreshTokens.clear();
  await expect(call('read')).rejects.toThrow('its sign-in has ended. Run `myco mcp login s`');
  expect(warnings.at(-1)).toContain('myco mcp login s');
  await logIn();
  await expect(call('write')).rejects.toThrow("myco mcp login s --scope 'read write'");
  await logIn({ scope: 'read write' });
  expect(await call('write')).toMatchObject(fine);
});

test('a registered client signs in with its secret, by a pasted address, and an answer to another sign-in is ignored', async () => {
  const { authority, open, logIn } = await setUp(
    'oauth = { client_id = "mine", client_secret_env = "SECRET", scopes = ["write"] }',
  );
  let stray = 0;
  const visit = async (page: string, paste: (address: string) => boolean) => {
    const address = (await fetch(page, { redirect: 'manual' })).headers.get('location')!;
    stray = (await fetch(address.replace('state=', 'state=other'))).status;
    paste(address);
  };
  await logIn({ onPage: (page, paste) => void visit(page, paste) });
  expect([stray, authority.requests.at(-1)!.headers.authorization]).toEqual([
    400,
    `Basic ${btoa('mine:the secret of the client')}`,
  ]);
  expect(await (await open()).call('write')).toMatchObject(fine);
});

test('a fixed port is named as localhost', async () => {
  const port = await freePort();
  const callback = await listenForCallback(port);
  onTestFinished(callback.close);
  await fetch(`http://127.0.0.1:${port}/callback?code=c&state=${callback.state}`);
  expect([callback.url, (await callback.answer).get('code')]).toEqual([`http://localhost:${port}/callback`, 'c']);
});

test.for<[Authority['changes'], string]>([
  [{ answer: { code: '', error: 'access_denied' } }, 'access_denied'],
  [{ answer: { iss: 'another' } }, 'the answer is not from'],
  [{ metadata: { registration_endpoint: undefined } }, 'oauth.client_id'],
  [{ metadata: { authorization_endpoint: 'file:///page' } }, 'neither https nor on this machine'],
])('a sign-in that meets %j fails, and leaves the earlier one', async ([changes, why]) => {
  const { authority, open, logIn } = await setUp();
  await logIn();
  Object.assign(authority.changes, changes);
  await expect(logIn()).rejects.toThrow(why);
  expect((await open()).warnings).toEqual([]);
});

test('a server with an Authorization header of its own does not use OAuth', async () => {
  const { logIn } = await setUp('headers = { Authorization = "Bearer mine" }');
  await expect(logIn()).rejects.toThrow('Authorization header');
});

test("Claude Code's keys for OAuth are read from .mcp.json", () => {
  const oauth = { clientId: 'mine', callbackPort: 8080, scopes: 'a b' };
  const folder = scratch({ '.mcp.json': JSON.stringify({ mcpServers: { s: { url: 'http://127.0.0.1/', oauth } } }) });
  const { layer } = readMcpJson(join(folder, '.mcp.json'), folder, expect.unreachable);
  expect(layer.mcp?.s?.oauth).toEqual({ client_id: 'mine', callback_port: 8080, scopes: ['a', 'b'] });
});

import { once } from 'node:events';
import { readFileSync, renameSync } from 'node:fs';
import { createServer } from 'node:http';
import { createServer as createTlsServer } from 'node:https';
import type { AddressInfo } from 'node:net';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { certificateFor } from '../support/certificate.ts';
import { plan } from '../support/project.ts';
import { scratch, writeFiles } from '../support/scratch.ts';
import { CLAUDE, CODEX, projectWithAgents, type RealAgent } from './real-agents.ts';

const jwt = (exp: number) => `e30.${Buffer.from(JSON.stringify({ exp })).toString('base64url')}.c2ln`;
const [STALE, FRESH] = [jwt(1), jwt(Math.floor(Date.now() / 1000) + 86_400)];
const EXPIRED = {
  [CLAUDE.signIn]: JSON.stringify({
    claudeAiOauth: { accessToken: STALE, refreshToken: 'old', expiresAt: 1, scopes: ['user:inference'] },
  }),
  [CODEX.signIn]: JSON.stringify({
    tokens: { id_token: STALE, access_token: STALE, refresh_token: 'old', account_id: 'account' },
    last_refresh: '2020-01-01T00:00:00Z',
  }),
};

/** Stands in for both makers' token services. `env` leads the agents to it. */
async function startTokenService(folder: string) {
  const renewals: unknown[] = [];
  const { file, ...certificate } = certificateFor('DNS:platform.claude.com', folder);
  const service = createServer((request, response) => {
    if (request.url?.endsWith('/token')) renewals.push(request.url);
    const tokens = {
      access_token: FRESH,
      id_token: FRESH,
      refresh_token: 'renewed',
      expires_in: 86_400,
      scope: 'user:inference',
    };
    response.writeHead(request.url?.endsWith('/token') ? 200 : 404, { 'content-type': 'application/json' });
    response.end(JSON.stringify(tokens));
  });
  // Claude Code's service has a fixed address, so the same server is its proxy, and answers each tunnel itself.
  const tls = createTlsServer(certificate, (request, response) => service.emit('request', request, response));
  service.on('connect', (_, socket) => socket.write('HTTP/1.1 200 OK\r\n\r\n', () => tls.emit('connection', socket)));
  await once(service.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void service.close());
  const url = `http://127.0.0.1:${(service.address() as AddressInfo).port}`;
  const env = {
    HTTPS_PROXY: url,
    NO_PROXY: '127.0.0.1',
    NODE_EXTRA_CA_CERTS: file,
    CODEX_REFRESH_TOKEN_URL_OVERRIDE: `${url}/token`,
  };
  return { env, renewals };
}

/** Runs a task with a sign-in that has expired, in a folder that a variable has moved. */
async function runExpired(agent: RealAgent) {
  const steps = { a: [agent.shell('touch a'), agent.report()] };
  // With such a sign-in, Codex also asks for a list of models, which the server refuses.
  const options = { plan: plan('true', '- [ ] a: A\n  Do @@a@@.'), provokesRejection: agent === CODEX };
  const project = await projectWithAgents(steps, options);
  const home = project.env.HOME!;
  writeFiles(home, EXPIRED);
  const moved = scratch();
  for (const name of ['.claude', '.codex']) renameSync(join(home, name), join(moved, name));
  const folders = { CLAUDE_CONFIG_DIR: join(moved, '.claude'), CODEX_HOME: join(moved, '.codex') };
  const { env, renewals } = await startTokenService(home);
  Object.assign(project.env, folders, env);

  const { statuses, stderr } = await project.orchestrate('--agent', agent.name);
  expect(statuses, stderr).toEqual({ a: 'done' });
  return { renewals, signIn: readFileSync(join(moved, agent.signIn), 'utf8') };
}

test('Claude saves the sign-in that it renews', async () => {
  const { renewals, signIn } = await runExpired(CLAUDE);
  expect([renewals.length, signIn]).toEqual([1, expect.stringContaining('"renewed"')]);
});

test('Codex, which could not save a new sign-in, does not spend the old one', async () => {
  expect(await runExpired(CODEX)).toEqual({ renewals: [], signIn: EXPIRED[CODEX.signIn] });
});

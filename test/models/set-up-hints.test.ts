import { once } from 'node:events';
import { createServer } from 'node:http';
import { expect, onTestFinished, test } from 'vitest';
import { diagnoseMcpServers } from '../../src/commands/doctor-mcp.ts';
import { providerError } from '../../src/models/adapters/failures.ts';
import { pickModel, resolveModel } from '../../src/models/resolve.ts';
import { roundTrip } from '../../src/models/round-trip.ts';
import { scratch } from '../support/scratch.ts';
import { configWith, KEYS } from './conversation.ts';

const hint = (words: string) => ({ hint: expect.stringContaining(words) });

test.each([
  [{ AZURE_OPENAI_API_KEY: 'key' }, '--model azure/DEPLOYMENT'],
  [{ AWS_BEARER_TOKEN_BEDROCK: 'key' }, '--model bedrock/MODEL'],
  [{ AWS_ACCESS_KEY_ID: 'id', AWS_SECRET_ACCESS_KEY: 'key' }, '--model bedrock/MODEL'],
  [{ ANTHROPIC_VERTEX_PROJECT_ID: 'lab' }, '--model vertex/MODEL'],
  [{}, 'myco demo'],
])('with no model and %j, the hint is %s', (env, words) => {
  expect(() => pickModel(configWith(env))).toThrow(expect.objectContaining(hint(words)));
});

test.each([
  ['openai', 'Authorization', 'Check the header Authorization of [providers.openai] (from LAB).'],
  ['openai', 'X-Team', 'Check the key in OPENAI_API_KEY.'],
  ['openai', 'X-Token', 'Check the key in OPENAI_API_KEY, and the header X-Token of [providers.openai] (from LAB).'],
])('a 401 from %s with the header %s names what was sent', async (name, header, expected) => {
  const providers = { [name]: { headers: { [header]: 'Bearer ${LAB}' } } };
  const model = await resolveModel(`${name}/m`, configWith({ ...KEYS, LAB: 'token-of-lab' }, { providers }), '/');
  expect(providerError(model, model.provider!, { status: 401, error: 'No.' }).hint).toBe(expected);
});

test.each([
  ['anthropic', 200, 'text/html', 'web page'],
  ['openai', 200, 'text/html; charset=utf-8', 'web page'],
  ['mistral', 200, 'application/json', 'not a stream'],
  ['mistral', 302, 'text/html', 'redirect'],
])('an address of %s that answers %i with %s is said to be no API', async (name, status, type, words) => {
  const server = createServer((_, response) => response.writeHead(status, { 'content-type': type }).end('Sign in'));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close());
  const variable = `${name.toUpperCase()}_BASE_URL`;
  const config = configWith({ ...KEYS, [variable]: `http://127.0.0.1:${server.address().port}` });
  await expect(roundTrip(await resolveModel(`${name}/m`, config, '/'), [], 'none', 60)).rejects.toMatchObject({
    hint: expect.stringMatching(`${words}.*${variable}`),
  });
});

test('doctor warns of an MCP server that cannot start', async () => {
  const mcp = {
    there: { command: 'sh' },
    missing: { command: 'no-such-server' },
    plain: { command: './notes.txt' },
    unset: { command: 'sh', args: ['${UNSET}'] },
    off: { command: 'no-such-server', enabled: false },
  };
  const config = configWith({ PATH: process.env.PATH }, { mcp });
  const found = await Promise.all(diagnoseMcpServers(config, scratch({ 'notes.txt': '' })));
  expect(found.map(({ name, status, message }) => `${name} ${status} ${message}`)).toEqual([
    expect.stringMatching('mcp there ok'),
    expect.stringMatching('mcp missing warning .*no-such-server, is missing'),
    expect.stringMatching('mcp plain warning'),
    expect.stringMatching('mcp unset warning .UNSET is not set'),
  ]);
});

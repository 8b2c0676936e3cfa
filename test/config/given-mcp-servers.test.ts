import { expect, test } from 'vitest';
import type { Config } from '../../src/config/config.ts';
import { addMcpServers, type GivenMcpServers } from '../../src/config/given-mcp-servers.ts';

test.for<[string, GivenMcpServers[string], string[]]>([
  ['a variable', { command: 'x', env: { API_TOKEN: 'a', ROOT: '/src' } }, ['a']],
  ['a header', { url: 'https://x.example', headers: { Authorization: 'Bearer a', Accept: 'b' } }, ['Bearer a', 'a']],
  ['flags', { command: 'x', args: ['--api-key=a', '--token', 'b', '--root', '/src'] }, ['a', 'b']],
  ['a URL', { url: 'https://x.example/mcp?token=a&team=b' }, ['a']],
  ['a URL in a variable', { command: 'x', env: { DATABASE: 'postgres://me:a@db.example/app' } }, ['a']],
])("a given server replaces the config's, and only the credentials in %s become secrets", ([, server, secrets]) => {
  const config = { settings: { mcp: { given: { command: 'old' } } }, secrets: [] } as unknown as Config;
  addMcpServers(config, { given: server });
  expect(config.settings.mcp.given).toMatchObject(server);
  expect(new Set(config.secrets)).toEqual(new Set(secrets));
});

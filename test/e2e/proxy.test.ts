import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { json } from 'node:stream/consumers';
import { expect, test, type TestContext } from 'vitest';
import { freePort } from '../support/ports.ts';
import { needs } from '../support/processes.ts';
import { KEY, parseRun, Project, type ProjectOptions } from '../support/project.ts';
import { startProxy } from '../support/proxy.ts';
import { bash, call, calls, report, says, spawn, wait } from '../support/replies.ts';
import { answer, startSite, type Route } from '../support/site.ts';

const PASSWORD = 'p@ss/1';

const mcpServer: Route = (response, request) => {
  if (request.method !== 'POST') return void response.writeHead(405).end();
  void json(request).then((body) => {
    const { id, method } = body as { id?: number; method: string };
    const result = {
      initialize: {
        protocolVersion: '2025-06-18',
        capabilities: { tools: {} },
        serverInfo: { name: 's', version: '1' },
      },
      'tools/list': { tools: [{ name: 'greet', inputSchema: { type: 'object' } }] },
      'tools/call': { content: [{ type: 'text', text: 'Greetings.' }] },
    }[method];
    response.writeHead(result ? 200 : 202, { 'content-type': 'application/json' });
    response.end(result && JSON.stringify({ jsonrpc: '2.0', id, result }));
  });
};

async function behindProxy(context: TestContext, options: ProjectOptions) {
  needs('openssl', context);
  const project = await Project.create(options);
  const site = await startSite({
    '/': '<p>The page.',
    '/moved': answer(302, { location: 'https://page.myco.invalid/' }),
    '/mcp': mcpServer,
  });
  const sites = { model: project.server.url, page: site.url, mcp: site.url, hub: site.url };
  const proxy = await startProxy(project.out, `me:${PASSWORD}`, sites);
  const env = {
    MYCO_MODEL: 'anthropic/claude-sonnet-5-6',
    ANTHROPIC_API_KEY: KEY,
    ANTHROPIC_BASE_URL: 'https://model.myco.invalid',
    HF_ENDPOINT: 'https://hub.myco.invalid',
    all_proxy: `me:${encodeURIComponent(PASSWORD)}@${proxy.address}`,
    SSL_CERT_FILE: proxy.authority,
  };
  return { project, proxy, env };
}

test('models, MCP, mentions, browsing and downloads all go by the proxy and trust its authority', async (context) => {
  needs('lynx', context);
  const { project, proxy, env } = await behindProxy(context, {
    config: 'mcp.far.url = "https://mcp.myco.invalid/mcp"',
    script: {
      '/': [calls(call('mcp__far__greet'), bash('echo $all_proxy'), spawn('a'), wait()), says('Done.')],
      '/a': [calls(call('browse', { url: 'http://page.myco.invalid/moved' })), calls(report())],
    },
  });
  const run = parseRun(await project.run(['-p', 'See @https://page.myco.invalid/', '--json'], { env }));
  expect(run.code, run.stderr).toBe(0);
  expect(JSON.stringify(project.requests('/')[0]!.body)).toContain('The page.');
  expect(project.requests('/')[1]!.results[0]!.text).toBe('Greetings.');
  expect(project.requests('/a')[1]!.results[0]!.text).toContain('The page.');
  const kept = ['rollout.jsonl', 'myco.log'].map((name) => readFileSync(join(project.sessions()[0]!, name), 'utf8'));
  expect(kept.join()).toContain('[redacted key]');
  expect(kept.join()).not.toContain(encodeURIComponent(PASSWORD));

  const search = await project.run(['index', 'add'], { env });
  expect(search.stdout + search.stderr).toContain('hub.myco.invalid answered 404');
  expect([...proxy.asked].sort()).toEqual([
    'http://page.myco.invalid',
    ...['hub', 'mcp', 'model', 'page'].map((name) => `https://${name}.myco.invalid`),
  ]);
});

test('a bad proxy or an untrusted authority is named with its fix, and without the password', async (context) => {
  const { project, proxy, env } = await behindProxy(context, { config: 'limits.request_retries = 0' });
  const wrongLogin = `http://me:hunter2@${proxy.address}`;
  const faults: [NodeJS.ProcessEnv, RegExp][] = [
    [{ SSL_CERT_FILE: '/none.pem' }, /not trusted[^]*NODE_EXTRA_CA_CERTS[^]*none\.pem, which is not a readable/],
    [{ HTTPS_PROXY: wrongLogin }, /from HTTPS_PROXY, rejects the user name and password/],
    [{ HTTP_PROXY: wrongLogin, ANTHROPIC_BASE_URL: 'http://model.myco.invalid' }, /from HTTP_PROXY, rejects/],
    [{ https_proxy: `me:hunter2@127.0.0.1:${await freePort()}` }, /from https_proxy, cannot be reached[^]*NO_PROXY/],
    [{ HTTPS_PROXY: 'http://me:hunter2@127.0.0.1:port' }, /HTTPS_PROXY is not the address of a proxy/],
  ];
  for (const [changed, message] of faults) {
    const { stderr } = await project.run(['-p', 'Go.'], { env: { ...env, ...changed } });
    expect(stderr).toMatch(message);
    expect(stderr).not.toContain('hunter2');
  }
  expect(project.server.requests).toEqual([]);
});

import { spawn as start } from 'node:child_process';
import { once } from 'node:events';
import { createServer, type AddressInfo } from 'node:net';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { REPOSITORY } from '../support/build.ts';
import { isRunning, pidIn } from '../support/processes.ts';
import { KEY, Project, PROTOCOLS } from '../support/project.ts';
import { call, calls, says, spawn, wait } from '../support/replies.ts';

const SERVER = join(REPOSITORY, 'node_modules/@modelcontextprotocol/server-everything/dist/index.js');
/** The reference server, which leaves its process id, and a copy of what it is sent. */
const LAUNCH = {
  command: 'bash',
  args: ['-c', 'echo $$ > "$OUT/pid"; echo >> "$OUT/starts"; exec node "$0" < <(tee -a "$OUT/sent")', SERVER],
};
const CONFIG = `[mcp.ref]\ncommand = "bash"\nargs = ${JSON.stringify(LAUNCH.args)}\n`;

const ref = (tool: string, input: object = {}) => call(`mcp__ref__${tool}`, input);
const echo = ref('echo', { message: 'hello' });
const slow = ref('trigger-long-running-operation', { duration: 600, steps: 1 });

test.for(PROTOCOLS)('over %s, the whole tree shares one server from .mcp.json, which gets no key', async (protocol) => {
  const project = await Project.create({
    protocol,
    files: {
      '.mcp.json': JSON.stringify({
        mcpServers: { ref: { ...LAUNCH, env: { WHO: '${NOBODY:-me}' } }, gone: { command: 'no-such-server' } },
      }),
    },
    script: {
      '/': [
        calls(
          ref('get-env'),
          ref('get-tiny-image'),
          ref('echo'),
          spawn('child'),
          spawn('reader', { role: 'explorer' }),
          wait(),
        ),
        says('Done.'),
      ],
      '/child': [calls(echo), says('Done.')],
      '/reader': [calls(ref('toggle-simulated-logging')), says('Done.')],
    },
  });
  await project.command('trust');
  expect(await project.run(['-p', 'Go.'])).toMatchObject({
    code: 0,
    stderr: expect.stringMatching(/"gone" is left out.*no-such-server.*not found/),
  });
  const { results, images } = project.requests('/')[1]!;
  expect([images, project.sign('starts')]).toEqual([1, '\n']);
  expect(results[0]!.text).toContain('"WHO": "me"');
  expect(results[0]!.text).not.toMatch(new RegExp(`LAB_KEY|${KEY}`));
  expect(results[2]!.text).toMatch(/invalid/i);
  expect(project.requests('/child')[1]!.news).toContain('Echo: hello');
  expect(project.requests('/reader')[1]!.news).toContain('Unknown tool');
});

test('its tools pass through approvals and hooks', async () => {
  const project = await Project.create({
    config: `approvals.ask = ["mcp__ref__get-*"]\n${CONFIG}[[hooks.before_tool]]\ntools = ["mcp__ref"]\ncommand = "echo No.; false"`,
    script: { '/': [calls(ref('get-sum', { a: 1, b: 2 }), echo), says('Done.')] },
  });
  expect((await project.prompt()).result.denials).toMatchObject([{ tool: 'mcp__ref__get-sum' }]);
  expect(project.requests('/')[1]!.results[1]!.text).toContain('objects: No.');
  expect(project.sign('sent')).not.toContain('tools/call');
});

test('a server that is killed in mid-call fails that call, which is not sent again, and is started for the next', async () => {
  const project = await Project.create({ config: CONFIG, script: { '/': [calls(slow), calls(echo), says('Done.')] } });
  const run = project.prompt();
  await expect.poll(() => project.sign('sent')).toContain('tools/call');
  process.kill(await pidIn(join(project.out, 'pid')), 'SIGKILL');
  expect((await run).code).toBe(0);
  expect(
    project
      .requests('/')
      .slice(1)
      .map(({ news }) => news),
  ).toEqual([expect.stringContaining('may have run in part'), 'Echo: hello']);
  expect(project.sign('sent').match(/long-running/g)).toHaveLength(1);
});

test('a busy server does not outlive a killed myco, and the resume does not repeat its call', async () => {
  const project = await Project.create({ config: CONFIG, script: { '/': [calls(slow), says('Done.')] } });
  await project.kill(['-p', 'Go.'], () => expect.poll(() => project.sign('sent')).toContain('tools/call'));
  const pid = await pidIn(join(project.out, 'pid'));
  await expect.poll(() => isRunning(pid)).toBe(false);
  expect((await project.resume()).code).toBe(0);
  expect(project.sign('sent').match(/long-running/g)).toHaveLength(1);
});

test('over streamable HTTP, a server that is killed in mid-call is reached again once it is back', async () => {
  const probe = createServer().listen(0, '127.0.0.1');
  await once(probe, 'listening');
  const { port } = probe.address() as AddressInfo;
  await once(probe.close(), 'close');
  let log = '';
  const serve = async () => {
    const child = start(process.execPath, [SERVER, 'streamableHttp'], { env: { PORT: String(port) } });
    onTestFinished(() => void child.kill('SIGKILL'));
    log = '';
    for (const stream of [child.stdout, child.stderr]) stream.on('data', (chunk: Buffer) => (log += chunk.toString()));
    await expect.poll(() => log).toMatch(/listening/i);
    return child;
  };
  const first = await serve();
  const killsIt = () => {
    log = '';
    void expect
      .poll(() => log)
      .toContain('POST')
      .then(() => first.kill('SIGKILL'));
    return calls(slow);
  };
  const project = await Project.create({
    config: `mcp.ref.url = "http://127.0.0.1:${port}/mcp"`,
    script: { '/': [killsIt, () => serve().then(() => calls(echo)), says('Done.')] },
  });
  expect((await project.prompt()).code).toBe(0);
  expect(
    project
      .requests('/')
      .slice(1)
      .map(({ news }) => news),
  ).toEqual([expect.stringContaining('may have run in part'), 'Echo: hello']);
});

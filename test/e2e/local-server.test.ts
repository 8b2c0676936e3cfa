import { expect, test } from 'vitest';
import type { Diagnosis } from '../../src/internal.ts';
import { ollamaRoutes, startLocalServer } from '../support/local-server.ts';
import type { Reply, SeenRequest } from '../support/model-server/index.ts';
import { plan, Project, PROTOCOLS, type ProjectOptions } from '../support/project.ts';
import { bash, calls, does, edit, follow, report, says, spawn, wait } from '../support/replies.ts';

/** A project whose `ollama` provider is an imitation, with a window that the test can change. */
async function withOllama(window: { tokens: number }, options: ProjectOptions) {
  const project = await Project.create({ ...options, server: { apiKey: undefined, ...options.server } });
  const { url, seen } = await startLocalServer(
    ollamaRoutes(() => window.tokens),
    project.server.url,
  );
  project.env.OLLAMA_BASE_URL = url;
  return { project, seen };
}

test("a child on Ollama is compacted within the server's window, and keeps its task", async () => {
  const files = { 'long.txt': 'Some ordinary words of prose.\n'.repeat(2000) };
  const root = follow({
    '/': [calls(spawn('reader', { model: 'ollama/coder' })), calls(wait()), says('Done.'), says('Done.')],
  });
  let hasCompacted = false;
  const respond = (request: SeenRequest): Reply | Promise<Reply> => {
    if (request.agent === '/') return root(request);
    if (request.purpose === 'compact') return ((hasCompacted = true), says('It has read part of long.txt.'));
    const view = edit({ command: 'view', path: 'long.txt', view_range: [request.index * 10 + 1, 2000] });
    return calls(hasCompacted || request.index > 12 ? report() : view);
  };
  const { project } = await withOllama({ tokens: 8192 }, { files, server: { respond } });
  const { code, events } = await project.prompt();

  expect(code).toBe(0);
  expect(events.filter(({ type }) => type === 'compacted')).toMatchObject([{ agent: '/reader' }]);
  const turns = project.requests('/reader').filter(({ purpose }) => purpose === 'turn');
  expect(turns.filter(({ text }) => !text.includes('Do reader.'))).toEqual([]);
  expect(Math.max(...turns.map(({ news }) => news.length))).toBeLessThan(6000);
});

test('a plan pauses on a window that is too small, and resumes on a larger one, a request at a time', async () => {
  const window = { tokens: 2048 };
  const ids = ['a', 'b', 'c'];
  const script = Object.fromEntries(ids.map((id) => [`/${id}`, [does(`touch ${id}`)]]));
  const { project, seen } = await withOllama(window, {
    plan: plan('true', ...ids.map((id) => `- [ ] ${id}: Make ${id}`)),
    script,
  });
  const paused = await project.orchestrate('--model', 'ollama/coder');
  expect(paused.code).toBe(3);
  expect(paused.result.error?.hint).toContain('OLLAMA_CONTEXT_LENGTH');
  expect(JSON.stringify(paused.events)).toContain('a window of 2,048 tokens, which is too small to work in');
  expect(project.server.requests).toEqual([]);

  window.tokens = 32_768;
  expect((await project.resume()).statuses).toEqual({ a: 'done', b: 'done', c: 'done' });
  expect(seen.mostAtOnce).toBe(1);
});

async function doctor(project: Project, ...flags: string[]) {
  const { code, stdout } = await project.run(['doctor', '--json', ...flags]);
  const findings = (JSON.parse(stdout) as Diagnosis[]).map(({ name, status, message, fix }) => [
    name,
    `${status}: ${message} ${fix ?? ''}`,
  ]);
  return { code, ...Object.fromEntries(findings) };
}

const CALL: Reply = { thinking: 'Hm.', calls: [bash('touch ran')], usage: { input: 400, output: 30 } };

test.each(PROTOCOLS)('doctor --live makes a round trip over %s, and runs nothing', async (protocol) => {
  const config = '[models."lab/priced"]\nprice = { input = 2.0, output = 10.0 }';
  const busy = { http: { status: 503 } };
  const script = { '/': [busy, CALL, { text: 'It is ready.', usage: { input: 600, output: 10 } }] };
  const project = await Project.create({ protocol, script, config });
  const found = await doctor(project, '--live', ...(protocol === 'chat' ? ['--model', 'lab/priced'] : []));

  expect(found.live).toMatch(/^ok: lab\/\S+ called a tool .* in [\d.]+ s.* 1000 tokens in and 40 out, for \$0\.0024/);
  expect(project.server.requests.map(({ results }) => results.map(({ text }) => text))).toEqual([[], [], ['ready']]);
  expect(project.has('ran')).toBe(false);
});

test('doctor calls no model unless asked, and --live gives the cause of each failure and its fix', async () => {
  const failures: [Reply[], RegExp][] = [
    [[{ http: { status: 401 } }], /401.*LAB_KEY/],
    [[says('I cannot.')], /without calling the tool: "I cannot\.".*trained to call tools/],
    [[{ calls: [{ ...bash(''), rawArguments: '{"command' }] }], /cannot be run/],
    [[CALL, { http: { status: 400 } }], /sending its result failed.*400/],
  ];
  const project = await Project.create({ protocol: 'chat', script: { '/': failures.flatMap(([replies]) => replies) } });
  expect(await doctor(project)).not.toHaveProperty('live');
  for (const [, cause] of failures)
    expect(await doctor(project, '--live')).toMatchObject({ code: 1, live: expect.stringMatching(cause) });
});

test("doctor --live reads a local server's window, and says how to get a model that it lacks", async () => {
  const script = { '/': [CALL, says(''), { http: { status: 404 } }] };
  const { project } = await withOllama({ tokens: 4096 }, { script });
  expect(await doctor(project, '--live', '--model', 'ollama/coder')).toMatchObject({
    code: 1,
    live: expect.stringMatching(/^warning: .*\$0\.00\. But its answer was empty/),
    server: expect.stringMatching(/^failed: .*4,096 tokens.*OLLAMA_CONTEXT_LENGTH/),
  });
  expect((await doctor(project, '--live', '--model', 'ollama/absent')).live).toContain('`ollama pull absent`');
});

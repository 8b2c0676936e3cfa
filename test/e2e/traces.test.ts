import { once } from 'node:events';
import { readdirSync, readFileSync } from 'node:fs';
import { createServer, type AddressInfo } from 'node:net';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { reports, run } from '../support/acp-agent/index.ts';
import { ON_AGENT, projectWithAgent } from '../support/acp-agent/project.ts';
import { REPOSITORY } from '../support/build.ts';
import { startCollector } from '../support/collector.ts';
import { plan, Project } from '../support/project.ts';
import { bash, calls, does, never, says } from '../support/replies.ts';

const TOKEN = 'collector-token-5d1c9e77';
const [TRACE, JOB] = ['a1'.repeat(16), 'b2'.repeat(8)];

test("a plan is one trace below the CI job's span, with no content, and its headers stay secret", async () => {
  const collector = await startCollector();
  const project = await Project.create({
    plan: plan('env > "$OUT/env"; test ! -e private.bad', '- [ ] Private title'),
    script: { '/private-title': [does('echo $SAME_KEY; touch private.bad'), does('mv private.bad private.txt')] },
  });
  const env = {
    ...collector.env,
    OTEL_EXPORTER_OTLP_HEADERS: `Authorization=Bearer%20${TOKEN}`,
    OTEL_SERVICE_NAME: 'nightly',
    TRACEPARENT: `00-${TRACE}-${JOB}-01`,
    SAME_KEY: TOKEN,
  };
  const { code, stderr } = await project.run(['orchestrate', 'plan.md'], { env });
  expect(code, stderr).toBe(0);
  const task = 'invoke_workflow plan > task 1';
  expect(collector.paths()).toEqual(
    expect.arrayContaining([
      'invoke_workflow plan > gate base',
      `${task} > phase work > invoke_agent worker > chat claude-sonnet-5-6`,
      `${task} > phase work > invoke_agent worker > execute_tool bash`,
      `${task} > phase gate > gate task ! CommandFailed`,
      `${task} > phase merge`,
    ]),
  );
  const spans = collector.spans();
  expect(spans.filter(({ name }) => name.startsWith('chat'))).toHaveLength(project.server.requests.length);
  expect(new Set(spans.map(({ traceId }) => traceId))).toEqual(new Set([TRACE]));
  expect(spans.filter(({ parentSpanId }) => parentSpanId === JOB)).toMatchObject([{ name: 'invoke_workflow plan' }]);
  expect(collector.requests[0]).toMatchObject({ url: '/v1/traces', headers: { authorization: `Bearer ${TOKEN}` } });
  const sent = collector.requests.map(({ body }) => body).join();
  expect(sent).toContain('nightly');
  expect(sent).not.toMatch(/private|plan\.md/i);
  expect(sent).not.toContain(project.dir);
  expect(project.sign('env')).not.toContain('OTLP_HEADERS');
  expect(project.sign('env')).toContain(`SAME_KEY=${TOKEN}`);
  for (const file of ['rollout.jsonl', 'myco.log'])
    expect(readFileSync(join(project.sessions()[0]!, file), 'utf8')).not.toContain(TOKEN);
});

test('a resume sends what a killed run could not, closes what it left open, and stays in its trace', async () => {
  const collector = await startCollector();
  const project = await Project.create({ script: { '/': [calls(bash('true')), never, says('Done.')] } });
  Object.assign(project.env, collector.env, { TRACEPARENT: `00-${TRACE}-${JOB}-01` });
  collector.status = 503;
  await project.kill(['-p', 'Go.'], () => project.request('/', 1));
  collector.status = 200;
  delete project.env.TRACEPARENT;
  expect((await project.resume()).code).toBe(0);
  const paths = collector.paths();
  expect(paths).toContain('invoke_workflow prompt ! Killed');
  expect(paths).toContain('invoke_workflow prompt > invoke_workflow prompt');
  expect(paths.filter((path) => path.endsWith('execute_tool bash'))).toHaveLength(1);
  expect(new Set(collector.spans().map(({ traceId }) => traceId))).toEqual(new Set([TRACE]));
});

test("an external agent's calls and cost are in the trace, with content if the user asks", async () => {
  const collector = await startCollector();
  const { project } = await projectWithAgent({
    plan: plan('true', '- [ ] a: Do a'),
    tasks: { a: [[run('touch made'), { do: 'spend', usd: 1.5 }, reports()]] },
  });
  Object.assign(project.env, collector.env, { OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT: 'true' });
  expect((await project.orchestrate(...ON_AGENT)).code).toBe(0);
  const named = Object.fromEntries(collector.spans().map(({ name, attributes }) => [name, attributes]));
  expect(named).toMatchObject({
    'invoke_workflow plan': { 'myco.cost.total_usd': 1.5, 'myco.landed': true },
    'task /a': { 'myco.task.title': 'Do a' },
    'invoke_agent worker': { 'myco.cost.usd': 1.5 },
    'execute_tool bash': { 'gen_ai.tool.call.arguments': '{"command":"touch made"}' },
  });
  expect(collector.paths().filter((path) => /chat|!/.test(path))).toEqual([]);
});

test.for(['http', 'https'])('a collector that never answers over %s gets one warning, and no wait', async (scheme) => {
  const silent = createServer((socket) => void socket.resume().on('error', () => undefined));
  await once(silent.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void silent.close());
  const project = await Project.create({ script: { '/': [says('Hello.')] } });
  const env = {
    OTEL_EXPORTER_OTLP_ENDPOINT: `${scheme}://127.0.0.1:${(silent.address() as AddressInfo).port}`,
    OTEL_EXPORTER_OTLP_TIMEOUT: '3600000',
    OTEL_BSP_EXPORT_TIMEOUT: '200',
  };
  const { code, stdout, stderr } = await project.start(['-p', 'Hi'], { env }).ended;
  expect({ code, stdout }).toEqual({ code: 0, stdout: 'Hello.\n' });
  expect(stderr.match(/Traces could not be sent/g)).toHaveLength(1);
});

test('OpenTelemetry is loaded only if there is an endpoint, and sends protobuf by default', async () => {
  const collector = await startCollector();
  const project = await Project.create({ script: { '/': [says('Hello.'), says('Hello.')] } });
  const program = join(REPOSITORY, 'dist', 'program');
  const chunks = readdirSync(program).filter((name) =>
    readFileSync(join(program, name), 'utf8').includes('otlp_http_span_exporter'),
  );
  // V8's coverage names each script that has run.
  const coverage = join(project.out, 'coverage');
  const loads = async (more: object) => {
    expect((await project.run(['-p', 'Hi'], { env: { NODE_V8_COVERAGE: coverage, ...more } })).stdout).toBe('Hello.\n');
    const ran = readdirSync(coverage)
      .map((name) => readFileSync(join(coverage, name), 'utf8'))
      .join();
    return chunks.some((name) => ran.includes(name));
  };
  expect(await loads({})).toBe(false);
  expect(await loads({ ...collector.env, OTEL_EXPORTER_OTLP_PROTOCOL: '' })).toBe(true);
  expect(collector.requests[0]?.headers['content-type']).toBe('application/x-protobuf');
});

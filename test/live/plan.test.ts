import { existsSync, readFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { plan, Project, PROTOCOLS } from '../support/project.ts';
import { writeFiles } from '../support/scratch.ts';
import { startLlamaServer } from './llama-server.ts';
import type { LiveServer } from './local-program.ts';
import { startOllama } from './ollama.ts';

const PLAN = plan(
  'true',
  '- [ ] hello: Run this command with the bash tool: echo hello > hello.txt\n  - verify: grep -q hello hello.txt',
  '- [ ] sum: Write sum.js, a CommonJS module that exports a function which adds two numbers\n  - verify: node -e "process.exit(require(\'./sum.js\')(2, 3) - 5)"',
);
/** llama-server took the request, and then broke off the stream because the model wrote a call that is not JSON. */
const GARBLED_CALL = / failed: Failed to parse input at pos/;
const FILES = { hello: 'hello.txt', sum: 'sum.js' };

/** Even a small model can run a given command, so `hello` must land. It may well fail `sum`, and then myco must say so. */
async function runAndCheck(project: Project, model: string) {
  const first = await project.orchestrate('--model', model, '--attempts', '2', '-j', '1');
  // A stream that keeps breaking off is taken for an outage, until it does so again after the resume.
  const second = first.code === 3 ? await project.resume() : undefined;
  const { code, result, task } = second ?? first;
  const events = [...first.events, ...(second?.events ?? [])];
  const count = (type: string) => events.filter((event) => event.type === type).length;
  const outcomes = result.tasks.map(({ id, status, error }) => `${id} ${status}${error ? ` (${error.code})` : ''}`);
  console.log(`${model}: ${count('reply')} replies, ${count('tool.result')} tool results; ${outcomes.join(', ')}`);

  // Every request was accepted: nothing was retried, and no task failed, for any reason but what the model wrote.
  const ownFault = ['GateFailed', 'NothingChanged', 'WorkerGaveUp', 'OutOfTurns', 'ReplyIncomplete'];
  const retried = events.flatMap((event) => (event.type === 'agent.retry' ? [event.error] : []));
  const errors = [...retried, ...result.tasks.flatMap(({ error }) => error ?? [])];
  expect(errors.filter((error) => !ownFault.includes(error.code) && !GARBLED_CALL.test(error.message))).toEqual([]);

  const ofHello = events.filter((event) => 'agent' in event && event.agent === '/hello').map(({ type }) => type);
  expect(ofHello.join(' ')).toMatch(/reply .*tool\.intent .*tool\.result .*reply/);
  expect(task('hello').status).toBe('done');
  expect(result.usage.outputTokens).toBeGreaterThan(0);

  for (const [id, file] of Object.entries(FILES)) {
    const signs = [project.merged().includes(id), project.has(file), project.read('plan.md').includes(`[x] ${id}:`)];
    expect(signs).toEqual(Array(3).fill(task(id).status === 'done'));
  }
  expect(code).toBe(result.tasks.every(({ status }) => status === 'done') ? 0 : 1);
}

/** What `myco doctor --live` says of the round trip and of the server. */
async function doctor(project: Project, model: string) {
  const { stdout } = await project.run(['doctor', '--live', '--json', '--model', model]);
  const findings = JSON.parse(stdout) as { name: string; status: string; message: string; fix: string | null }[];
  const [live, server] = ['live', 'server'].map((name) => findings.find((finding) => finding.name === name));
  console.log(`${live?.message}\n${server?.message ?? ''}`);
  return { live, server };
}

const hosted = process.env.MYCO_LIVE_MODEL;

test.runIf(hosted)('a plan on MYCO_LIVE_MODEL', async () => {
  const project = await Project.create({ plan: PLAN });
  // The user's own keys and providers, but not their sessions folder.
  const config = join(process.env.MYCO_HOME ?? join(homedir(), '.myco'), 'config.toml');
  writeFiles(project.home, { 'config.toml': existsSync(config) ? readFileSync(config) : '' });
  Object.assign(project.env, { ...process.env, ...project.env });
  await runAndCheck(project, hosted!);
});

describe.skipIf(hosted)('llama-server', () => {
  let server: LiveServer | undefined;
  beforeAll(async () => {
    server = await startLlamaServer();
    console.log(`llama-server ${server.version}`);
  });
  afterAll(() => server?.stop());

  test.each(PROTOCOLS)('a plan over %s', async (protocol) => {
    const provider = `[providers.live]\nprotocol = "${protocol}"\nbase_url = "${server?.url}"`;
    const model = `[models."live/${protocol}"]\ncontext_window = 8192\nmax_output_tokens = 256`;
    const config = `[limits]\nturns = 4\nrequest_retries = 1\nstream_idle_seconds = 600\n${provider}\n${model}`;
    await runAndCheck(await Project.create({ plan: PLAN, config }), `live/${protocol}`);
  });

  test('doctor --live makes its round trip, and reads the window and the slots', async () => {
    const project = await Project.create({ config: `[providers.llamacpp]\nbase_url = "${server?.url}"` });
    const found = await doctor(project, 'llamacpp/small');
    expect(found.live?.message).toContain('called a tool and took its result');
    expect(found.server?.message).toBe('llama-server gives it a window of 8,192 tokens. Requests go 1 at a time.');
  });
});

describe.skipIf(hosted)('Ollama', () => {
  let server: LiveServer | undefined;
  beforeAll(async () => {
    server = await startOllama();
    console.log(`Ollama ${server.version}`);
  });
  afterAll(() => server?.stop());

  // Neither a window nor a limit on silence is configured.
  const config = () => `[limits]\nturns = 4\nrequest_retries = 1\n[providers.ollama]\nbase_url = "${server?.url}"`;

  test('doctor --live makes its round trip and reads the window, or says how to get the model', async () => {
    const project = await Project.create({ config: config() });
    const found = await doctor(project, 'ollama/small');
    expect(found.live?.message).toContain('called a tool and took its result');
    expect(found.server?.message).toBe('Ollama gives it a window of 8,192 tokens. Requests go 1 at a time.');
    expect((await doctor(project, 'ollama/absent')).live?.fix).toContain('ollama pull absent');
  });

  test('a plan', async () => {
    await runAndCheck(await Project.create({ plan: PLAN, config: config() }), 'ollama/small');
  });

  test('a prompt that it would cut down is not sent, and the error names the fix', async () => {
    const project = await Project.create({ config: config() });
    const { result } = await project.prompt('Count these words. '.repeat(500), '--model', 'ollama/stock');
    expect(result.error?.message).toContain('4,096 tokens');
    expect(result.error?.hint).toContain('OLLAMA_CONTEXT_LENGTH');
    expect(result.usage.outputTokens).toBe(0);
  });
});

import { expect, test } from 'vitest';
import type { Reply, SeenRequest } from '../support/model-server/index.ts';
import { plan, Project } from '../support/project.ts';
import { bash, calls, does, edit, held, report, says, spawn, wait } from '../support/replies.ts';

const IDS = ['a', 'b', 'c', 'd', 'e', 'f'];
const TASKS = IDS.map((id) => `- [ ] ${id}: Task`);

test('in a rate-limit storm, workers come back no sooner than told, and all finish', async () => {
  const refusedAt = new Map<string, number>();
  const gaps: number[] = [];
  let inFlight = 0;
  const respond = async ({ agent, closed }: SeenRequest): Promise<Reply> => {
    if (refusedAt.has(agent)) gaps.push(performance.now() - refusedAt.get(agent)!);
    if (inFlight >= 2) {
      refusedAt.set(agent, performance.now());
      return { http: { status: 429, headers: { 'retry-after': '2' } } };
    }
    inFlight++;
    void closed.then(() => inFlight--);
    // The first two are held until there has been a storm.
    await project.server.seen(() => project.server.requests.length >= 3);
    return calls(report());
  };
  const project: Project = await Project.create({
    plan: plan('true', ...TASKS),
    server: { respond },
    config: '[limits]\nrequest_retries = 0',
  });
  expect((await project.orchestrate()).code).toBe(0);
  expect([project.merged().sort(), gaps.length > 0]).toEqual([IDS, true]);
  expect(Math.min(...gaps)).toBeGreaterThanOrEqual(2000);
});

test('with a long shared context, siblings follow once the first reply has started', async () => {
  const first = held(does('touch first'));
  const respond = (request: SeenRequest) =>
    project.server.requests[0] === request ? first.step() : does(`touch .${request.agent}`);
  const project: Project = await Project.create({
    plan: plan('true', `${'Context. '.repeat(2000)}\n`, ...TASKS),
    server: { respond },
  });
  const run = project.orchestrate();
  await project.server.seen(() => true);
  await project.reaches(Object.fromEntries(IDS.map((id) => [`/${id}`, 'think'])));
  expect(project.server.requests).toHaveLength(1);
  first.release();
  expect([(await run).code, project.server.requests.length]).toEqual([0, 6]);
});

test.each([
  ['stall', 1],
  ['error-event', 3],
] as const)(
  'streams that keep ending in "%s" pause the session after their retries, and then exit %i',
  async (fault, second) => {
    const project = await Project.create({
      config: '[limits]\nstream_idle_seconds = 1.5\nrequest_retries = 1',
      server: { respond: () => ({ text: 'Half of an answer.', fault }) },
    });
    const { code, result, events } = await project.prompt();
    expect([code, result.error?.code]).toEqual([3, 'ProviderUnavailable']);
    expect(events.filter(({ type }) => type === 'reply' || type === 'agent.retry')).toMatchObject([
      { type: 'agent.retry' },
    ]);
    // Overload is the provider's trouble however long it lasts. A reply that always breaks off is the agent's.
    expect((await project.resume()).code).toBe(second);
  },
);

test("neither a rate limit nor a pause runs down a task's timeout, and a paused agent does not hold a pause up", async () => {
  const project: Project = await Project.create({
    plan: plan('true', '- [ ] a: A\n  - timeout: 3s', '- [ ] b: B'),
    script: {
      '/a': [{ http: { status: 429, headers: { 'retry-after': '4' } } }, { http: { status: 402 } }],
      '/b': [() => project.command('pause', 'b').then(() => ({ http: { status: 503 } }))],
    },
  });
  const { code, statuses } = await project.orchestrate();
  expect([code, statuses]).toEqual([3, { a: 'pending', b: 'pending' }]);
});

test('a key that is withdrawn during a run pauses it', async () => {
  const project: Project = await Project.create({
    plan: plan('true', ...TASKS),
    config: '[limits]\noutage_minutes = 0',
    server: { respond: () => (project.server.requests.length === 1 ? calls(report()) : { http: { status: 401 } }) },
  });
  const { code, result } = await project.orchestrate('-j', '1');
  expect([code, result.error?.code, project.server.requests.length]).toEqual([3, 'AuthenticationFailed', 2]);
});

test('a stream that dies inside a write leaves no file, and no trace in the retry', async () => {
  const write = (path: string) => calls(edit({ command: 'create', path, file_text: 'Some text.' }));
  const project = await Project.create({
    script: { '/': [{ ...write('lost'), fault: 'reset' }, write('kept'), says('Done.')] },
  });
  expect([(await project.prompt()).code, project.has('lost'), project.has('kept')]).toEqual([0, false, true]);
  expect(project.requests('/')[1]?.body).toEqual(project.requests('/')[0]?.body);
});

test.each<[string, NonNullable<Reply['http']>]>([
  ['CreditExhausted', { status: 402 }],
  ['CreditExhausted', { status: 400, body: { error: { message: 'Your credit balance is too low.' } } }],
  ['ProviderUnavailable', { status: 503 }],
  ['RateLimited', { status: 429, headers: { 'retry-after': '86400' } }],
])('%s (%j) pauses the session, and fails no task', async (reason, http) => {
  let isDown = true;
  const project = await Project.create({
    config: '[limits]\nrequest_retries = 1',
    plan: plan('true', ...TASKS.slice(0, 3)),
    server: { respond: ({ agent }) => (isDown ? { http } : does(`touch .${agent}`)) },
  });
  const { code, result, statuses } = await project.orchestrate('-j', '2');
  expect([code, result.status, result.error?.code, statuses]).toEqual([
    3,
    'paused',
    reason,
    { a: 'pending', b: 'pending', c: 'pending' },
  ]);
  expect(result.error?.hint).toContain(`myco resume ${result.session}`);
  isDown = false;
  expect([(await project.resume()).code, project.merged().sort()]).toEqual([0, ['a', 'b', 'c']]);
});

test('a request that keeps failing while the provider serves others fails only its own agent', async () => {
  const fails: Reply = { http: { status: 500 } };
  const project: Project = await Project.create({
    config: '[limits]\nrequest_retries = 1',
    script: {
      '/': [calls(spawn('bad'), spawn('good'), wait()), says('Done.')],
      '/bad': [fails, () => project.reaches({ '/good': 'done' }).then(() => fails)],
      '/good': [() => project.request('/bad', 1).then(() => calls(report()))],
    },
  });
  expect((await project.prompt()).code).toBe(0);
  expect(project.requests('/')[1]?.news).toMatch(/"\/bad" outcome="failed">\nProviderUnavailable/);
});

test.each([
  [401, 'AuthenticationFailed'],
  [404, 'ModelNotFound'],
])('a %i is met once, and no other task asks again', async (status, reason) => {
  const project = await Project.create({
    plan: plan('true', ...TASKS),
    server: { respond: () => ({ http: { status } }) },
  });
  const { code, result } = await project.orchestrate('-j', '1');
  expect([code, project.server.requests.length]).toEqual([1, 1]);
  expect(result.tasks.map(({ error }) => error?.code)).toEqual(IDS.map(() => reason));
});

test('a server that silently drops the start of a conversation is warned of, once', async () => {
  const usage = { input: 4096, output: 10 };
  const look = { ...calls(bash('seq 100000 103000')), usage };
  const project = await Project.create({
    protocol: 'chat',
    script: { '/': [look, look, look, { text: 'Done.', usage }] },
  });
  const { code, stderr, events } = await project.prompt();
  expect([code, stderr.match(/dropping part of the conversation/g)?.length]).toEqual([0, 1]);
  // Not while the count could be true.
  expect(
    events
      .slice(
        0,
        events.findIndex(({ type }) => type === 'notice'),
      )
      .filter(({ type }) => type === 'reply'),
  ).toHaveLength(2);
});

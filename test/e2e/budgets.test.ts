import { expect, test } from 'vitest';
import type { Reply, SeenRequest } from '../support/model-server/index.ts';
import { plan, Project, type ProjectOptions } from '../support/project.ts';
import { bash, calls, does, hangsOnce, held, says, spawn, wait } from '../support/replies.ts';

/** Input is free, and a token of output costs a hundredth of a cent: the worst case of a request is $0.40. */
const PRICES = '[models."lab/claude-sonnet-5-6"]\nmax_output_tokens = 4000\nprice = { input = 0, output = 100 }';
const limitOf = ({ body }: SeenRequest) => body.max_tokens as number;
const costing = (usd: number, reply: Reply): Reply => ({
  ...reply,
  usage: { input: 10, output: Math.round(usd * 10_000) },
});
const create = (options: ProjectOptions) =>
  Project.create({ ...options, config: `${PRICES}\n${options.config ?? ''}` });

test('50 nested agents that use all that each request allows never spend past the budget, and finish when it is raised', async () => {
  const rates = { input: 3, output: 15 };
  let spent = 0;
  const respond = (request: SeenRequest): Reply => {
    const depth = request.agent === '/' ? 0 : request.agent.split('/').length - 1;
    const children = Array.from({ length: [5, 3, 2, 0][depth]! }, (_, index) => spawn(`n${index}`));
    // A tokenizer cannot do worse than this.
    const usage = {
      input: request.turn === 0 ? Math.floor(request.bytes * 0.9) : Math.ceil(request.bytes / 4),
      output: limitOf(request),
    };
    spent += (usage.input * rates.input + usage.output * rates.output) / 1e6;
    return { ...(request.turn === 0 && children.length > 0 ? calls(...children, wait()) : says('Done.')), usage };
  };
  const project = await Project.create({
    config: `[limits]\nconcurrency = 50\n[models."lab/claude-sonnet-5-6"]\nmax_output_tokens = 2000\nprice = { input = 3, output = 15 }`,
    server: { respond },
  });
  let run = await project.prompt('Go.', '--budget', '0.5');
  for (const [budget, next] of [
    [0.5, 1.5],
    [1.5, 2.5],
    [2.5, 10],
  ]) {
    expect([run.code, run.result.status, run.result.error?.code]).toEqual([3, 'paused', 'BudgetExhausted']);
    expect(spent).toBeLessThanOrEqual(budget!);
    expect(spent).toBeGreaterThan(budget! - 0.1);
    expect(run.result.usage.costUsd).toBeCloseTo(spent);
    run = await project.resume('--budget', String(next));
  }
  expect([run.code, (await project.tree()).agents.filter(({ state }) => state === 'done').length]).toEqual([0, 51]);
});

test('when money is short a request waits for others to settle, and only then lowers its limit, down to a floor', async () => {
  const work = does('touch "$MYCO_TASK"');
  const first = held(costing(0.05, work));
  const replies = [first.step, () => costing(0.3, work), () => costing(0.1, work)];
  const project: Project = await create({
    plan: plan('true', ...['a', 'b', 'c', 'd'].map((id) => `- [ ] ${id}: Task`)),
    server: { respond: () => replies[project.server.requests.length - 1]?.() ?? work },
  });
  const running = project.orchestrate('--budget', '0.5');
  await project.reaches({ '/a': 'think', '/b': 'think', '/c': 'think', '/d': 'think' });
  await project.server.seen(() => true);
  expect((await project.tree()).budget).toEqual({
    limitUsd: 0.5,
    chargedUsd: expect.closeTo(0.4),
    spentUsd: 0,
    reservedUsd: expect.closeTo(0.4),
  });
  first.release();

  const { code, result, stderr } = await running;
  expect(project.server.requests.map(limitOf)).toEqual([4000, 4000, expect.closeTo(1500, -1)]);
  // What had been paid for was merged before the pause.
  expect([code, result.tasks.map(({ status }) => status).toSorted()]).toEqual([3, ['done', 'done', 'done', 'pending']]);
  expect(stderr).toMatch(new RegExp(`\\$0.05 of \\$0.50 is left[^]*myco resume ${result.session} --budget`));
  expect([(await project.resume()).code, project.server.requests.length]).toEqual([3, 3]);
  expect([(await project.resume('--budget', '1')).code, project.merged().length]).toEqual([0, 4]);
});

test('a request whose usage is never learned stays charged, and one that was turned away does not', async () => {
  const project = await create({
    script: {
      '/': [
        { http: { status: 503 } },
        { text: 'Lost', fault: 'reset' },
        hangsOnce(says('')),
        costing(0.01, says('Done.')),
      ],
    },
  });
  await project.kill(['-p', 'Go.', '--budget', '2'], () => project.request('/', 2));
  const { result } = await project.resume();
  expect([result.budget?.chargedUsd, result.usage.costUsd]).toEqual([expect.closeTo(0.81), expect.closeTo(0.01)]);
  expect(result.budget).toMatchObject({ spentUsd: expect.closeTo(0.01), reservedUsd: expect.closeTo(0.8) });
});

test('a reply with no usage is charged at its reservation, and its cost is shown as unknown', async () => {
  const project = await Project.create({
    protocol: 'chat',
    config: '[models."lab/coder"]\nprice = { input = 0, output = 100 }',
    plan: plan('true', '- [ ] a: A'),
    script: { '/a': [{ ...does('touch a'), usage: null }] },
  });
  expect(await project.command('orchestrate', 'plan.md', '--budget', '1')).toContain(
    'cost unknown. Budget: $0.8192 of $1.00 is in use ($0.00 spent, $0.8192 reserved).',
  );
  expect(limitOf(project.server.requests[0]!)).toBe(8192);
});

test('a task that runs out of its own budget fails and keeps its work, and the others go on', async () => {
  const project = await create({
    plan: plan('true', '- [ ] a: A\n  - budget: $0.30', '- [ ] b: B'),
    script: { '/a': [costing(0.25, calls(bash('echo half > half')))], '/b': [costing(0.39, does('touch b'))] },
  });
  const { code, task } = await project.orchestrate();
  expect([code, task('a').error?.code, project.merged()]).toEqual([1, 'BudgetExhausted', ['b']]);
  expect([project.git('show', `${task('a').branch}:half`), limitOf(project.requests('/a')[0]!)]).toEqual([
    'half',
    expect.closeTo(3000, -1),
  ]);
});

test("a child's budget is drawn from its parent's, however large it is itself", async () => {
  const project = await create({
    script: {
      '/': [calls(spawn('a', { budget_usd: 0.5 }), wait()), says('Done.')],
      '/a': [costing(0.2, calls(spawn('x', { budget_usd: 100 }), wait()))],
      '/a/x': [costing(0.25, calls(bash('true')))],
    },
  });
  expect((await project.prompt()).code).toBe(0);
  expect(limitOf(project.requests('/a/x')[0]!)).toBeCloseTo(3000, -1);
  expect(project.requests('/')[1]?.news).toMatch(/outcome="failed">\nBudgetExhausted: The budget of \/a has run out/);
});

test('a budget on a model with no known price is refused, wherever it is set', async () => {
  const project = await Project.create({
    protocol: 'chat',
    plan: plan('true', '- [ ] a: A\n  - budget: 1'),
    script: { '/': [calls(spawn('a', { budget_usd: 1 })), says('Done.')] },
  });
  const refused = { code: 2, stderr: expect.stringMatching(/lab\/coder, because its price is not known[^]*price = /) };
  expect(await project.run(['-p', 'Go.', '--budget', '1'])).toMatchObject(refused);
  expect(await project.run(['orchestrate', 'plan.md'])).toMatchObject(refused);
  expect(await project.run(['-p', 'Go.', '--budget', 'lots'])).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('US dollars'),
  });
  expect([project.sessions(), project.server.requests]).toEqual([[], []]);

  expect((await project.prompt()).result.usage.costUsd).toBeNull();
  expect(project.requests('/')[1]?.news).toContain('its price is not known');
  expect(await project.run(['resume', '-p', 'More.', '--budget', '1'])).toMatchObject(refused);
});

test('one lost request does not take all of a budget that is smaller than its worst case', async () => {
  const project = await Project.create({ script: { '/': [{ text: 'Lost', fault: 'reset' }, says('Done.')] } });
  const { code, result } = await project.prompt('Go.', '--budget', '1');
  expect([code, result.budget?.chargedUsd]).toEqual([0, expect.closeTo(0.5, 1)]);
});

test.each([0.3, 3])('with cached input at $%s, the warning comes once, some turns before the pause', async (cached) => {
  const project = await Project.create({
    config: `[models."lab/claude-sonnet-5-6"]\nprice = { input = 3, output = 15, cache_read = ${cached} }`,
    server: { respond: ({ turn }) => calls(bash(`seq ${turn} ${turn + 150}`)) },
  });
  const { stderr } = await project.run(['-p', 'go', '--budget', '0.1']);
  expect(stderr).toContain('has run out');
  const isWarned = project.requests('/').map(({ surroundings }) => surroundings.includes('Start nothing new'));
  expect(isWarned.filter(Boolean)).toHaveLength(1);
  expect(isWarned.indexOf(true)).toBeGreaterThan(0);
  expect(isWarned.length - isWarned.indexOf(true)).toBeGreaterThanOrEqual(3);
});

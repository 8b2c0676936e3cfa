import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { reports, run, type AgentStep } from '../support/acp-agent/index.ts';
import { addAgent, ON_AGENT, projectWithAgent } from '../support/acp-agent/project.ts';
import { mark } from '../support/marks.ts';
import { parseRun, plan } from '../support/project.ts';
import { bash, calls, never, report } from '../support/replies.ts';

const ONE_TASK = plan('true', '- [ ] a: Do a');
const HANG: AgentStep = { do: 'hang' };
const spend = (usd: number): AgentStep => ({ do: 'spend', usd });
const FINISHES = [run('touch done'), reports()];
const OWN_MODEL = 'lab/claude-sonnet-5-6';

test.each(['prose', 'end_turn', 'silence'] as const)('a limit that shows as %s is waited out', async (how) => {
  const limited: AgentStep[] = [{ do: 'limit', how, seconds: 1 }];
  const { project, agent } = await projectWithAgent({
    config: how === 'silence' ? '[limits]\nagent_silence_seconds = 2' : '',
    plan: ONE_TASK,
    tasks: { a: [limited, limited, FINISHES] },
  });
  const { code, events } = await project.orchestrate(...ON_AGENT, '--attempts', '1');
  expect([code, project.has('done'), agent.prompts('a').at(-1)]).toEqual([0, true, expect.stringContaining('Do a')]);
  expect(events.filter(({ type }) => type === 'task.returned')).toEqual([]);
});

test('a limit in mid-work that ends the turn as usual is no success', async () => {
  const { project } = await projectWithAgent({
    plan: ONE_TASK,
    tasks: { a: [[run('touch half'), { do: 'limit', how: 'end_turn', seconds: 1 }], FINISHES] },
  });
  const { code, events } = await project.orchestrate(...ON_AGENT);
  expect([code, project.has('done'), events.filter(({ type }) => type === 'task.returned')]).toEqual([0, true, []]);
});

test('an allowance that is spent from the start hands the task on at once', async () => {
  const { project, agent } = await projectWithAgent({
    plan: `---\nverify: 'true'\nescalate: ${OWN_MODEL}\n---\n- [ ] a: Do a\n`,
    tasks: { a: [[{ do: 'limit', how: 'prose', seconds: 3600 }]] },
    script: { '/a': [calls(bash('touch done'), report())] },
  });
  expect([(await project.orchestrate(...ON_AGENT)).code, agent.prompts('a').length]).toEqual([0, 1]);
});

test('a spent allowance hands the work to the next in escalate, whose failure hands it back, across a resume', async () => {
  const { project, agent } = await projectWithAgent({
    plan: `---\nverify: 'true'\nescalate: [${OWN_MODEL}, agent/mine]\n---\n- [ ] a: Do a\n`,
    tasks: { a: [[run('touch half'), { do: 'limit', how: 'error', seconds: 3600 }], FINISHES] },
    script: { '/a': [never, calls(bash('ls half > "$OUT/seen"')), calls(report('Too hard.', 'failed'))] },
  });
  await project.kill(['orchestrate', 'plan.md', ...ON_AGENT], () => project.request('/a', 0));
  expect([(await project.resume()).code, project.sign('seen'), project.has('done')]).toEqual([0, 'half\n', true]);
  expect(agent.prompts('a')[1]).toContain('Too hard.');
});

test('a resume reloads the session, repeats no finished turn, and can change the kind of worker', async () => {
  const sleeps = (name: string) => [run(`echo ${name} >> steps`), run(`${mark(name)}; sleep 600`)];
  const { project, agent } = await projectWithAgent({
    plan: plan(
      `test ! -e b || test -e "$OUT/gated" || { ${mark('gated')}; sleep 600; }`,
      '- [ ] a: Do a',
      '- [ ] b: Do b',
    ),
    tasks: { a: [sleeps('first'), sleeps('second'), FINISHES], b: [[run('touch b'), reports()]] },
    script: { '/a': [calls(bash('echo own >> steps')), never] },
  });
  const begun = () => Promise.all([project.marked('first'), project.marked('gated')]);
  await project.kill(['orchestrate', 'plan.md', ...ON_AGENT, '-j', '2'], begun);
  await expect.poll(() => agent.processes()).toEqual([]);
  await project.kill(['resume'], () => expect.poll(() => project.command('logs', 'a')).toContain('OUT/second'));
  expect(agent.journal('a', 'new', 'load').map(({ event }) => event)).toEqual(['new', 'load']);

  await project.kill(['resume', '--model', OWN_MODEL], () => project.request('/a', 1));
  expect(project.requests('/a')[0]!.text).toMatch(/Do a[^]*Called: echo second/);
  expect([(await project.resume(...ON_AGENT)).code, project.read('steps')]).toEqual([0, 'first\nsecond\nown\n']);
  expect([agent.prompts('a')[2], agent.prompts('b').length]).toEqual([expect.stringContaining('Called: echo own'), 1]);
});

test('an agent outlives no host, and goes on with the next', async () => {
  const { project, agent } = await projectWithAgent({
    plan: ONE_TASK,
    tasks: { a: [[run(`${mark('begun')}; sleep 600`)], FINISHES] },
  });
  const running = project.orchestrate(...ON_AGENT);
  process.kill((await project.marked('begun')).host(), 'SIGKILL');
  expect([(await running).code, agent.journal('a', 'load').length, agent.processes()]).toEqual([0, 1, []]);
});

test('an agent that ignores a cancel is ended', async () => {
  const { project, agent } = await projectWithAgent({
    plan: ONE_TASK,
    traits: { ignoresCancel: true },
    tasks: { a: [[run(`${mark('begun')}; sleep 600`)], FINISHES] },
  });
  const running = project.orchestrate(...ON_AGENT);
  await project.marked('begun');
  await project.command('steer', 'a', '--interrupt', 'Wake up.');
  expect([(await running).code, agent.timesTold('a', 'Wake up.'), agent.processes()]).toEqual([0, 1, []]);
});

test.each([false, true])(
  'a budget pauses the session, and counts across a reload (from zero: %s)',
  async (forgetsCost) => {
    const { project } = await projectWithAgent({
      plan: ONE_TASK,
      traits: { forgetsCost },
      tasks: {
        a: [
          [run('touch half'), spend(1), spend(2), HANG],
          [spend(0.5), ...FINISHES],
        ],
      },
    });
    const paused = await project.orchestrate(...ON_AGENT, '--budget', '2');
    expect([paused.code, paused.result.error?.code]).toEqual([3, 'BudgetExhausted']);
    const { code, result } = await project.resume('--budget', '5');
    expect([code, result.usage.costUsd, project.has('half')]).toEqual([0, 3.5, true]);
  },
);

test('a task fails when it passes its budget, reports no cost under one, loops, or runs out of turns', async () => {
  const times = (count: number, command: (index: number) => string) => [
    ...[...Array(count).keys()].map((index) => run(command(index))),
    HANG,
  ];
  const { project } = await projectWithAgent({
    config: '[limits]\nturns = 20',
    plan: plan(
      'true',
      '- [ ] dear: A\n  - budget: 1',
      '- [ ] mute: B\n  - budget: 1',
      '- [ ] loops: C',
      '- [ ] long: D',
      '- [ ] serves: E',
      '- [ ] lingers: F',
    ),
    tasks: {
      dear: [[run('touch a'), spend(2), HANG]],
      mute: [FINISHES],
      loops: [times(5, () => 'false')],
      long: [times(20, (index) => `echo ${index}`)],
      serves: [[{ do: 'serve' }, ...times(20, (index) => `echo ${index}`)]],
      lingers: [[...FINISHES, ...times(20, (index) => `echo ${index}`)]],
    },
  });
  const { result } = await project.orchestrate(...ON_AGENT, '--attempts', '1', '-j', '4');
  expect(Object.fromEntries(result.tasks.map(({ id, error }) => [id, error?.code]))).toEqual({
    dear: 'BudgetExhausted',
    mute: 'ConfigInvalid',
    loops: 'Looping',
    long: 'OutOfTurns',
    serves: 'OutOfTurns',
    // It is stopped too, and its report stands.
    lingers: undefined,
  });
});

test('a turn that is cancelled still counts, though its cost comes only at its end', async () => {
  const { project, agent } = await projectWithAgent({
    plan: ONE_TASK,
    traits: { turnUsd: 2 },
    tasks: { a: [[run(`${mark('begun')}; sleep 600`)]] },
  });
  const running = project.orchestrate(...ON_AGENT);
  await project.marked('begun');
  await project.command('cancel', 'a');
  expect([agent.processes(), (await running).result.usage.costUsd]).toEqual([[], 2]);
});

test('a steer that is never answered begins the next turn', async () => {
  const { project, agent } = await projectWithAgent({
    plan: ONE_TASK,
    traits: { steers: true, answersNoSteer: true },
    tasks: { a: [[run(mark('begun')), HANG], FINISHES] },
  });
  const running = project.orchestrate(...ON_AGENT);
  await project.marked('begun');
  await project.command('steer', 'a', 'Use tabs.');
  expect([(await running).code, agent.prompts('a')[1]]).toEqual([0, expect.stringContaining('Use tabs.')]);
});

test.each([
  ['ends its turn', []],
  ['dies', [{ do: 'die' } as const]],
])('a steer is not lost when a report overtakes it, and the agent then %s', async (_, last) => {
  const { project, agent } = await projectWithAgent({
    plan: ONE_TASK,
    traits: { steers: true, answersNoSteer: true },
    tasks: { a: [[run(mark('begun')), HANG, ...FINISHES, ...last], FINISHES] },
  });
  const running = project.orchestrate(...ON_AGENT);
  await project.marked('begun');
  await project.command('steer', 'a', 'Use tabs.');
  expect([(await running).code, agent.prompts('a')[1]]).toEqual([0, expect.stringContaining('Use tabs.')]);
  expect(agent.timesTold('a', 'Not reported: mail has just come')).toBe(1);
});

const MEETS_LIMIT: AgentStep = { do: 'limit', how: 'error', seconds: 1 };

test.each<[string, AgentStep[]]>([
  ['reports and dies', [...FINISHES, { do: 'die' }]],
  ['reports and meets its usage limit', [...FINISHES, MEETS_LIMIT]],
  ['reports and runs out of tokens', [...FINISHES, { do: 'stop', reason: 'max_tokens' }]],
  ['works on and meets its usage limit', [run('true'), MEETS_LIMIT]],
])('a steer that may only be queued is sent again if the agent %s', async (_, steps) => {
  const { project, agent } = await projectWithAgent({
    plan: ONE_TASK,
    traits: { steers: true },
    tasks: { a: [[run(mark('begun')), HANG, ...steps], FINISHES] },
  });
  const running = project.orchestrate(...ON_AGENT);
  await project.marked('begun');
  await project.command('steer', 'a', 'Use tabs.');
  expect([(await running).code, agent.prompts('a')[1]]).toEqual([0, expect.stringContaining('Use tabs.')]);
  expect(agent.timesTold('a', 'Not reported')).toBe(0);
});

test('a budget is refused for an agent that is known to report no cost', async () => {
  const { project } = await projectWithAgent({ plan: ONE_TASK, tasks: {}, settings: 'reports_cost = false' });
  const { code, stderr } = await project.run(['orchestrate', 'plan.md', ...ON_AGENT, '--budget', '1']);
  expect([code, stderr]).toEqual([2, expect.stringContaining('reports no cost')]);
});

test('a session that has a budget goes on with such an agent only if the budget is dropped', async () => {
  const { project } = await projectWithAgent({ plan: ONE_TASK, tasks: { a: [[spend(2), HANG]] } });
  addAgent(project, 'free', { tasks: { a: [FINISHES] } }, 'reports_cost = false');
  expect((await project.orchestrate(...ON_AGENT, '--budget', '1')).code).toBe(3);
  const refused = await project.run(['resume', '--agent', 'free']);
  expect([refused.code, refused.stderr]).toEqual([2, expect.stringContaining('--drop-budget')]);
  expect((await project.run(['resume', '--agent', 'free', '--drop-budget'])).code).toBe(0);
});

test.each(['initialize', 'session/new'])('an agent that always fails in %s pauses the run', async (refuses) => {
  const { project, agent } = await projectWithAgent({ plan: ONE_TASK, traits: { refuses }, tasks: {} });
  const { code, result } = await project.orchestrate(...ON_AGENT);
  expect([code, result.error?.message]).toEqual([3, expect.stringContaining('The settings are corrupt.')]);
  agent.follow({ tasks: { a: [FINISHES] } });
  expect((await project.resume()).statuses).toEqual({ a: 'done' });
});

test('only the agent gets its sign-in, whose value is never recorded or shown', async () => {
  const MINE_TOKEN = 'mine-7c1d9e44b0a35f68';
  const IN_CONFIG = 'config-0b6f21c7d84e';
  const { project } = await projectWithAgent({
    plan: plan('test -z "$MINE_TOKEN"', '- [ ] a: Do a'),
    settings: `pass_env = ["MINE_TOKEN"]\n[agents.codex]\nenv = { CODEX_API_KEY = "${IN_CONFIG}" }`,
    tasks: {
      a: [
        [
          { do: 'say', text: `Another is ${IN_CONFIG}.` },
          run('echo "$MINE_TOKEN,$LAB_KEY" | tee "$OUT/seen"; touch a'),
          { do: 'say', text: `It is ${MINE_TOKEN}.` },
          reports(`I used ${MINE_TOKEN}.`),
        ],
      ],
    },
  });
  const args = ['orchestrate', 'plan.md', '--json', ...ON_AGENT];
  const { code, stdout, stderr } = parseRun(await project.run(args, { env: { MINE_TOKEN } }));
  expect([code, project.sign('seen')]).toEqual([0, `${MINE_TOKEN},\n`]);
  const stored = ['rollout.jsonl', 'myco.log'].map((name) => readFileSync(join(project.sessions()[0]!, name), 'utf8'));
  const shown = [stdout, stderr, ...stored, project.git('log'), await project.command('config')].join();
  expect([MINE_TOKEN, IN_CONFIG].filter((secret) => shown.includes(secret))).toEqual([]);
});

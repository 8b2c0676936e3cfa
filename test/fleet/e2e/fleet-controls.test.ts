/* What a user does to a run on a fleet: watching, steering, approving, cancelling and budgeting. */
import { expect, test } from 'vitest';
import { eventually, ON_A_FLEET, useFleets } from '../../support/fleet.ts';
import type { SeenRequest } from '../../support/model-server/index.ts';
import { needs } from '../../support/processes.ts';
import { parseRun, plan } from '../../support/project.ts';
import { bash, calls, does, never, report } from '../../support/replies.ts';
import { inTerminal } from '../../support/terminal.ts';

const createFleet = useFleets();
const SLOW = { timeout: 300_000 };

test(
  'a run is watched, steered, approved, cancelled and resumed with no process following it',
  SLOW,
  async (context) => {
    const respond = ({ agent, text, turn }: SeenRequest) => {
      if (agent === '/steered') return text.includes('Use tabs') ? does('touch tabs') : never();
      if (agent === '/asks') return turn === 0 ? calls(bash('mkdir approved && touch approved/file')) : calls(report());
      if (agent === '/slow')
        return text.includes('checkpoint') ? calls(report()) : turn === 0 ? calls(bash('touch slow')) : never();
      return agent === '/later' ? does('touch later') : never();
    };
    const fleet = await createFleet(context, {
      config: '[approvals]\nask = ["bash"]\nallowed_commands = ["touch"]\nunattended = "wait"',
      plan: plan(
        'true',
        '- [ ] steered: A',
        '- [ ] later: B\n  - after: steered',
        '- [ ] asks: C',
        '- [ ] unwanted: D',
        '- [ ] doomed: E\n  - after: unwanted',
        '- [ ] slow: F',
      ),
      server: { respond },
    });
    const { project } = fleet;
    const cli = project.start(ON_A_FLEET);
    await eventually(() => cli.printed.stderr.includes('The run waits until you start one, with `myco worker`'));
    cli.signal('SIGINT');
    const left = parseRun(await cli.ended);
    expect([left.code, left.result.error?.message]).toEqual([130, expect.stringContaining('its fleet carries on')]);
    expect(await project.command('sessions')).toContain('detached');

    await fleet.worker('one');
    const tree = await project.reaches({
      '/steered': 'think',
      '/later': 'queued',
      '/asks': 'await-approval',
      '/unwanted': 'think',
    });
    expect([tree.live, tree.approvals]).toMatchObject([true, [{ id: 'asks.1', agent: '/asks', tool: 'bash' }]]);
    await project.command('steer', 'steered', '--interrupt', 'Use tabs');
    await project.command('approve', 'asks.1');
    await project.command('cancel', 'unwanted');
    await project.reaches({ '/steered': 'done', '/later': 'done', '/asks': 'done', '/unwanted': 'cancelled' });
    expect(project.requests('/later')[0]?.text).toMatch(/Corrections from the user[^]*Use tabs/);
    expect(await project.run(['steer', 'asks', 'Too late'])).toMatchObject({
      code: 2,
      stderr: expect.stringContaining('/asks has already ended'),
    });
    expect(await project.command('logs', 'steered')).toContain('Use tabs');
    expect(JSON.parse(await project.command('report', '--json'))).toMatchObject({ status: 'live' });

    await project.command('cancel');
    expect(await project.tree()).toMatchObject({ live: false, status: 'cancelled' });
    expect(project.git('ls-tree', '--name-only', `myco/${fleet.session}/tasks/slow`)).toContain('slow');
    expect((await fleet.history('orders')).text).not.toContain('Use tabs');

    const { code, statuses } = await project.resume();
    expect([code, statuses]).toEqual([
      1,
      { steered: 'done', later: 'done', asks: 'done', unwanted: 'cancelled', doomed: 'skipped', slow: 'done' },
    ]);
    expect(['tabs', 'approved/file', 'slow'].map((name) => project.has(name))).toEqual([true, true, true]);
    expect((await project.tree()).agents.find(({ path }) => path === '/steered')?.steering).toEqual([
      { text: 'Use tabs', read: true },
    ]);
  },
);

test('an agent on a worker is denied a call, paused, and let go on', SLOW, async (context) => {
  needs('tmux', context);
  const fleet = await createFleet(context, {
    config: '[approvals]\nask = ["bash"]\nallowed_commands = ["touch"]\nunattended = "wait"',
    plan: plan('true', '- [ ] a: A'),
    script: {
      '/a': [calls(bash('mkdir unwanted && touch unwanted/file')), calls(bash('mkdir other')), does('touch wanted')],
    },
  });
  const { project } = fleet;
  await fleet.worker('one');
  const run = fleet.orchestrate();
  await project.request('/a', 0);
  await project.reaches({ '/a': 'await-approval' });
  await project.command('pause', 'a');
  await project.command('deny', 'a.1', '--reason', 'No new folders');
  await project.reaches({ '/a': 'paused' });
  expect(project.requests('/a')).toHaveLength(1);

  await project.command('unpause', 'a');
  const { enter, shows } = inTerminal(project, ['attach']);
  await shows('/a asks: mkdir other');
  await enter('/deny a.2 Nor that one');
  expect([(await run).code, project.has('wanted'), project.has('unwanted')]).toEqual([0, true, false]);
  expect(project.requests('/a')[1]?.news).toContain('No new folders');
  expect(project.requests('/a')[2]?.news).toMatch(/: Nor that one/);
});

test('one budget holds for all workers, and the run goes on when it is raised', SLOW, async (context) => {
  let spent = 0;
  const respond = ({ agent, turn }: SeenRequest) => {
    spent += 0.1;
    return { ...(turn < 2 ? calls(bash(`touch .${agent}`)) : calls(report())), usage: { input: 10, output: 1000 } };
  };
  const fleet = await createFleet(context, {
    config: '[models."lab/claude-sonnet-5-6"]\nmax_output_tokens = 2000\nprice = { input = 0, output = 100 }',
    plan: plan('true', ...['a', 'b', 'c', 'd'].map((id) => `- [ ] ${id}: Task`)),
    server: { respond },
  });
  await Promise.all([fleet.worker('one', ['-j', '2']), fleet.worker('two', ['-j', '2'])]);
  const paused = await fleet.orchestrate('--budget', '0.75');
  expect([paused.code, paused.result.error?.code, paused.result.landed]).toEqual([3, 'BudgetExhausted', false]);
  expect([spent, paused.result.usage.costUsd]).toEqual([expect.closeTo(0.7), expect.closeTo(0.7)]);
  await fleet.history('budget');

  expect([(await fleet.project.resume()).code, spent]).toEqual([3, expect.closeTo(0.7)]);
  const { code, result } = await fleet.project.resume('--budget', '5');
  expect([code, fleet.project.merged().sort(), result.usage.costUsd]).toEqual([
    0,
    ['a', 'b', 'c', 'd'],
    expect.closeTo(spent),
  ]);
});

test(
  'a budget that is given to a run under way holds for the tasks that were already scheduled',
  SLOW,
  async (context) => {
    let hangs = true;
    const respond = () => (hangs ? never() : { ...calls(bash('true')), usage: { input: 10, output: 1000 } });
    const fleet = await createFleet(context, {
      config: '[models."lab/claude-sonnet-5-6"]\nmax_output_tokens = 2000\nprice = { input = 0, output = 100 }',
      plan: plan('true', '- [ ] a: A', '- [ ] b: B', '- [ ] unwanted: C\n  - after: b'),
      server: { respond },
    });
    const { project } = fleet;
    await fleet.worker('one', ['-j', '1']);
    const cli = project.start(ON_A_FLEET);
    await project.server.seen(() => true);
    hangs = false;
    await project.command('cancel', 'unwanted');
    cli.signal('SIGKILL');
    await cli.ended;
    const { code, result, statuses } = await project.resume('--budget', '0.35');
    expect([code, statuses.unwanted]).toEqual([3, 'cancelled']);
    expect(result.usage.costUsd).toBeLessThanOrEqual(0.35);
  },
);

test('the user is told once of a failed task and of each end, and never by a worker', SLOW, async (context) => {
  const tell = `command = '(printf %s "$WORKER"; cat) >> "$OUT/log"'`;
  const fleet = await createFleet(context, {
    config: `[[hooks.attention]]\n${tell}\n[[hooks.session_end]]\n${tell}`,
    plan: plan('true', '- [ ] a: A', '- [ ] b: B'),
    server: {
      respond: ({ agent, index }) =>
        agent === '/a' ? calls(report('No.', 'failed')) : index === 0 ? never() : does('touch b'),
    },
  });
  const { project } = fleet;
  await fleet.worker('one');
  const run = fleet.orchestrate();
  await project.request('/b', 0);
  await project.reaches({ '/a': 'failed' });
  await project.command('cancel');
  await run;
  await project.resume();
  const lines = project.sign('log').trim().split('\n');
  expect(lines.map((line) => JSON.parse(line))).toMatchObject([
    { event: 'attention', kind: 'failed', task: 'a', session: fleet.session },
    { event: 'session_end', status: 'cancelled' },
    { event: 'session_end', status: 'failed', landed: true },
  ]);
});

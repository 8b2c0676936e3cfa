import { spawnSync } from 'node:child_process';
import { cpSync, readdirSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { eventually, Fleet, ON_A_FLEET } from '../../support/fleet.ts';
import type { SeenRequest } from '../../support/model-server/index.ts';
import { freePort } from '../../support/ports.ts';
import { needs } from '../../support/processes.ts';
import { KEY, MYCO, parseRun, plan, Project, until } from '../../support/project.ts';
import { bash, calls, does, held, never, report } from '../../support/replies.ts';
import { scratch, writeFiles } from '../../support/scratch.ts';
import { inTerminal } from '../../support/terminal.ts';

const SLOW = { timeout: 300_000 };

test("what a fleet has merged is worded for the user's commit-msg hook as it lands", SLOW, async (context) => {
  const fleet = await Fleet.create(context, {
    plan: plan('true', '- [ ] a: Add a'),
    script: { '/a': [does('touch a')] },
  });
  const { project } = fleet;
  project.write({ '.git/hooks/commit-msg': '#!/bin/sh\ngrep -q "^feat: " "$1"' });
  await fleet.worker('one');
  const { code, task } = await fleet.orchestrate();
  expect([code, project.git('log', '-1', '--format=%H %s')]).toEqual([0, `${task('a').commit} feat: add a`]);
});

test('what a fleet has landed is not run again when its tick is dropped', SLOW, async (context) => {
  const source = plan('true', '- [ ] a: Add a', '  - run: echo a >> a');
  const fleet = await Fleet.create(context, { plan: source });
  const { project } = fleet;
  await fleet.worker('one');
  await fleet.orchestrate();
  project.write({ 'plan.md': source });
  const { code, stderr } = await fleet.orchestrate();
  expect([code, project.read('a'), project.read('plan.md')]).toEqual([0, 'a\n', source.replace('[ ]', '[x]')]);
  expect([stderr, project.git('log', '-1')]).toEqual([
    expect.stringContaining('already landed'),
    expect.stringContaining('Myco-Task-Key'),
  ]);
});

test(
  'gates, conflicts, held work, commands, subplans and failures end as they do on one machine',
  SLOW,
  async (context) => {
    needs('bwrap', context);
    const [left, right] = [held(does('echo left > shared')), held(does('echo right > shared'))];
    const fleet = await Fleet.create(context, {
      sandbox: 'mode = "on"',
      files: { '.gitignore': '.env\nprivate.md\n', shared: 'start\n' },
      plan: `---\nverify: test ! -e broken && test -e .env\ncopy: [.env]\n---
- [ ] left: Left
- [ ] right: Right
- [ ] red: Break it
  - verify: none
- [ ] mend: Mend it
  - after: red
- [ ] command: Generate
  - run: cat spec.md > generated
- [ ] outer: A plan
  - plan: inner.md
- [ ] hopeless: Fail
- [ ] doomed: Wait
  - after: hopeless
`,
      script: {
        '/left': [left.step],
        '/right': [right.step, does('echo both > shared')],
        '/red': [does('touch broken wanted', 'I broke it on purpose.')],
        '/mend': [does('rm broken')],
        '/outer/inner': [does('touch inner')],
        '/hopeless': [calls(bash('touch half'), report('It cannot be done.', 'failed'))],
      },
    });
    const { project } = fleet;
    project.write({
      'spec.md': 'Not committed.\n',
      'inner.md': '- [ ] inner: Inner\n',
      '.env': 'SECRET_OF_THE_USER',
      'private.md': 'SECRET_OF_THE_USER',
    });
    const worker = await fleet.worker('one', ['--copy-from', scratch({ '.env': 'of the worker' })]);
    const run = fleet.orchestrate();
    await project.request('/right', 0);
    left.release();
    await eventually(() => fleet.merged().includes('left'));
    right.release();

    const { code, statuses, task, result, events } = await run;
    expect([code, result.landed, statuses]).toEqual([
      1,
      true,
      {
        left: 'done',
        right: 'done',
        red: 'done',
        mend: 'done',
        command: 'done',
        outer: 'done',
        hopeless: 'failed',
        doomed: 'skipped',
      },
    ]);
    expect(project.merged().sort()).toEqual(['command', 'left', 'mend', 'outer', 'outer/inner', 'red', 'right']);
    expect([project.read('shared'), project.read('generated'), project.has('wanted'), project.has('inner')]).toEqual([
      'both\n',
      'Not committed.\n',
      true,
      true,
    ]);
    expect(project.requests('/right')[1]?.news).toContain('conflicts with other tasks in shared');
    expect(project.requests('/mend')[0]?.text).toContain('I broke it on purpose.');
    expect(project.read('plan.md').match(/\[x\]/g)).toHaveLength(6);
    expect([project.branches(), project.git('ls-tree', '--name-only', task('hopeless').branch!)]).toEqual([
      ['main', task('hopeless').branch],
      expect.stringContaining('half'),
    ]);
    const order = events.flatMap((event) =>
      event.type === 'task.started' || event.type === 'task.ended' ? [`${event.type} ${event.task}`] : [],
    );
    expect(order.indexOf('task.ended /red')).toBeLessThan(order.indexOf('task.started /mend'));

    const reported = JSON.parse(await project.command('report', '--json')) as { status: string; tasks: object[] };
    expect(reported).toMatchObject({
      status: 'failed',
      tasks: expect.arrayContaining([
        expect.objectContaining({
          id: 'left',
          host: worker.events()[0]?.name,
          diffstat: { files: 1, insertions: 1, deletions: 1 },
        }),
      ]),
    });
    expect(await project.command('why', 'shared:1')).toContain('/right');
    expect(fleet.git('log', '--all', '--format=', '--patch')).not.toMatch(new RegExp(`SECRET_OF_THE_USER|${KEY}`));
    const { text } = await fleet.history('setbacks');
    expect(text).toContain('hopeless');
    expect(text).not.toMatch(new RegExp(`${KEY}|on purpose|cannot be done|Break it|echo left`));

    worker.child.kill('SIGTERM');
    expect([(await worker.ended).code, readdirSync(join(worker.home, 'fleet'))]).toEqual([0, []]);
  },
);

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
    const fleet = await Fleet.create(context, {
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
    cli.child.kill('SIGINT');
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
  const fleet = await Fleet.create(context, {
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
  const fleet = await Fleet.create(context, {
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

test('a worker with no key says so through the run, and a red base gets one task to mend it', SLOW, async (context) => {
  const fleet = await Fleet.create(context, {
    plan: plan(
      'test -e mended',
      '- [ ] first: A',
      `- [ ] second: B\n  - run: echo once >> second; touch "$OUT/began"; ${until('go')}`,
    ),
    script: { '/first': [does('touch mended')] },
  });
  const keyless = await fleet.worker('keyless', [], { LAB_KEY: undefined });
  const cli = fleet.project.start(ON_A_FLEET);
  await eventually(() => /A worker has failed.*LAB_KEY/.test(cli.printed.stderr));
  keyless.child.kill('SIGTERM');
  await keyless.ended;

  // A worker that is stopped leaves its command to the next.
  const leaving = await fleet.worker('leaving');
  await eventually(() => fleet.project.has('../began'));
  expect(fleet.merged()).toEqual(['first']);
  leaving.child.kill('SIGTERM');
  await leaving.ended;
  writeFiles(fleet.project.out, { go: '' });
  await fleet.worker('last');
  expect([parseRun(await cli.ended).code, fleet.project.read('second')]).toEqual([0, 'once\n']);
  expect(fleet.project.requests('/first')[0]?.text).toContain('fails its checks before you start');
});

test('what a fleet lacks is said, with the way to mend it, and nothing is started', async (context) => {
  const { project } = await Fleet.create(context, { plan: plan('true', '- [ ] a: A') });
  const nowhere = { TEMPORAL_ADDRESS: `127.0.0.1:${await freePort()}` };
  const refusals: [string[], NodeJS.ProcessEnv, RegExp][] = [
    [ON_A_FLEET, nowhere, /no answer from Temporal[^]*temporal server start-dev/],
    [['worker'], nowhere, /no answer from Temporal/],
    [ON_A_FLEET, { TEMPORAL_NAMESPACE: 'other' }, /namespace "other"[^]*TEMPORAL_NAMESPACE/],
    [[...ON_A_FLEET, '--remote', 'upstream'], {}, /no remote "upstream"[^]*git remote add/],
    [[...ON_A_FLEET, '--remote', './gone.git'], {}, /cannot use the remote/],
    [[...ON_A_FLEET, '--remote', 'https://me:token@127.0.0.1/x.git'], {}, /Temporal would keep[^]*credential helper/],
    [[...ON_A_FLEET, '--hosts', 'local'], {}, /start `myco worker` on each/],
    [[...ON_A_FLEET, '--isolation', 'none'], {}, /needs a worktree/],
    [['orchestrate', 'plan.md', '--remote', 'origin'], {}, /needs --engine temporal/],
  ];
  const ends = await Promise.all(refusals.map(([args, env]) => project.run(args, { env })));
  expect(ends).toMatchObject(refusals.map(([, , words]) => ({ code: 2, stderr: expect.stringMatching(words) })));
  expect(project.sessions()).toEqual([]);
});

test("without Temporal's packages, myco gives the command that adds them", async () => {
  const project = await Project.create({ plan: plan('true', '- [ ] a: A') });
  const installed = scratch({ 'package.json': '{"type":"module"}' });
  cpSync(dirname(MYCO), installed, { recursive: true });
  for (const args of [ON_A_FLEET, ['worker']]) {
    const { status, stderr } = spawnSync(process.execPath, [join(installed, 'myco.js'), ...args], {
      cwd: project.dir,
      env: project.env,
      encoding: 'utf8',
    });
    expect([status, stderr]).toEqual([
      2,
      expect.stringContaining('npm install --global --ignore-scripts @temporalio/'),
    ]);
  }
});

test(
  'a budget that is given to a run under way holds for the tasks that were already scheduled',
  SLOW,
  async (context) => {
    let hangs = true;
    const respond = () => (hangs ? never() : { ...calls(bash('true')), usage: { input: 10, output: 1000 } });
    const fleet = await Fleet.create(context, {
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
    cli.child.kill('SIGKILL');
    await cli.ended;
    const { code, result, statuses } = await project.resume('--budget', '0.35');
    expect([code, statuses.unwanted]).toEqual([3, 'cancelled']);
    expect(result.usage.costUsd).toBeLessThanOrEqual(0.35);
  },
);

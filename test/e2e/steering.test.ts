import { expect, onTestFinished, test } from 'vitest';
import { mark } from '../support/marks.ts';
import { isRunning } from '../support/processes.ts';
import { plan, Project, until } from '../support/project.ts';
import { bash, call, calls, does, edit, held, never, report, says, spawn, wait } from '../support/replies.ts';
import { writeFiles } from '../support/scratch.ts';

const SLEEPS = calls(bash(`${mark('begun')}; exec sleep 600`));

test('from a second process, a grandchild is steered, interrupted and approved while its sibling works on', async () => {
  const thinking = held(SLEEPS);
  const sibling = held(calls(bash('touch sibling')));
  const project = await Project.create({
    config: '[limits]\nconcurrency = 2\n[approvals]\nunattended = "wait"',
    script: {
      '/': [calls(spawn('api'), wait()), says('Shipped.')],
      '/api': [calls(spawn('tests'), spawn('docs'), wait()), calls(report('Both are in.'))],
      '/api/tests': [thinking.step, never, calls(bash('rm -rf "$OUT/old"')), calls(report())],
      '/api/docs': [sibling.step, calls(spawn('figure'), wait()), calls(report())],
      '/api/docs/figure': [does('touch figure')],
    },
  });
  writeFiles(project.out, { 'old/file': '' });
  const run = project.prompt();
  const steering = async () => (await project.tree('tests')).agents[0]?.steering;

  await project.request('/api/tests', 0);
  expect(await project.command('steer', 'tests', 'Use', 'tabs.')).toBe('Delivered to /api/tests.\n');
  expect(await steering()).toEqual([{ text: 'Use tabs.', read: false }]);
  expect(await project.command('tree')).toMatch(/tests +think .*\[steer: 1 unread\]/);

  thinking.release();
  const command = await project.marked('begun');
  await project.command('steer', '/api/tests', '--interrupt', 'Stop sleeping.');
  const second = await project.request('/api/tests', 1);
  expect(second.news).toMatch(
    /^\[Interrupted[^]*<mail from="user">\nUse tabs\.\n<\/mail>\s+<mail from="user">\nStop sleeping\.\n<\/mail>$/,
  );
  expect([command.isRunning(), (await steering())?.map(({ read }) => read)]).toEqual([false, [true, true]]);

  await project.command('steer', 'tests', '--interrupt', 'Clear the old folder.');
  await second.closed;
  const { approvals } = await project.reaches({ '/api/tests': 'await-approval' });
  expect(approvals).toMatchObject([{ agent: '/api/tests', tool: 'bash', input: { command: 'rm -rf "$OUT/old"' } }]);
  expect(await project.command('approve')).toMatch(/\/api\/tests needs approval[^]*rm -rf[^]*myco approve 1/);

  sibling.release();
  await project.reaches({ '/api/docs': 'done', '/api/docs/figure': 'done', '/api/tests': 'await-approval' });
  expect(project.has('../old')).toBe(true);
  await project.command('approve', approvals[0]!.id);

  const { code, result } = await run;
  expect([code, result.text, result.denials, project.has('../old'), project.has('figure')]).toEqual([
    0,
    'Shipped.',
    [],
    false,
    true,
  ]);
  expect(project.requests('/api')[1]?.news).toMatch(/user sent this to \/api\/tests, below you:\n\nUse tabs\./);
  expect(await project.command('logs', 'tests')).toMatch(
    /Do tests[^]*calls bash[^]*Interrupted[^]*Use tabs[^]*approved \(user\)[^]*done/,
  );
});

test('the user wakes a waiting agent even when every slot is taken', async () => {
  const project = await Project.create({
    config: '[limits]\nconcurrency = 1',
    script: { '/': [calls(spawn('a'), wait()), says('Still going.'), says('It was stopped.')], '/a': [SLEEPS] },
  });
  const run = project.prompt();
  const command = await project.marked('begun');
  await project.command('steer', '/', 'How is it?');
  expect((await project.request('/', 1)).news).toContain('How is it?');
  await project.command('cancel', 'a');
  expect(command.isRunning()).toBe(false);
  expect((await run).result.text).toBe('It was stopped.');
  expect(project.requests('/')[2]?.news).toContain('outcome="cancelled"');
});

test('a correction reaches the briefs of all that depends on the task, and only those', async () => {
  const first = held(calls(bash('true')));
  const project = await Project.create({
    plan: plan('true', '- [ ] a: A', '- [ ] b: B\n  - after: a', '- [ ] c: C\n  - after: b', '- [ ] other: O'),
    script: {
      '/a': [first.step, calls(report())],
      '/b': [calls(report())],
      '/c': [calls(report())],
      '/other': [calls(report())],
    },
  });
  const run = project.orchestrate('-j', '1');
  await project.request('/a', 0);
  await project.command('steer', 'a', 'Amounts are in cents.');
  await project.command('steer', 'c', 'Only for c.');
  expect(await project.command('steer', '/', 'For everyone.')).toBe('Delivered to /a, /b, /c, /other.\n');
  first.release();
  expect((await run).code).toBe(0);
  const heard = (words: string) =>
    ['/a', '/b', '/c', '/other'].filter((agent) => project.requests(agent).at(-1)?.text.includes(words));
  expect([heard('in cents'), heard('Only for c'), heard('For everyone').length]).toEqual([
    ['/a', '/b', '/c'],
    ['/c'],
    4,
  ]);
});

test('a correction that comes during the gate is in time, and one after the merge gets an answer but no change', async () => {
  const last = held(calls(report()));
  const project = await Project.create({
    plan: `- [ ] a: A\n  - verify: ${mark('begun')}; ${until('go')}\n- [ ] b: B\n  - after: a`,
    script: {
      '/a': [
        does('echo 1 > a'),
        does('echo 2 > a'),
        calls(bash('echo 3 > a'), edit({ command: 'create', path: 'a', file_text: '3' }), bash('cat README.md')),
        says('It is 2.'),
      ],
      '/b': [last.step],
    },
  });
  const run = project.orchestrate();
  await project.marked('begun');
  await project.command('steer', 'a', 'Make it 2.');
  writeFiles(project.out, { go: '' });
  await project.request('/b', 0);
  await project.command('steer', 'a', 'What is it now?');
  expect((await project.request('/a', 3)).results.map(({ isError }) => isError)).toEqual([true, true, false]);
  last.release();
  const { code, task } = await run;
  expect([code, task('a').attempts, project.read('a'), project.merged()]).toEqual([0, 1, '2\n', ['a', 'b']]);
});

test('a paused subtree starts nothing, frees its slot, and carries on when unpaused', async () => {
  const first = held(does('touch "$OUT/a-ran"'));
  const project = await Project.create({
    plan: plan('true', '- [ ] a: A', '- [ ] b: B\n  - run: touch "$OUT/b-ran"', '- [ ] c: C'),
    script: { '/a': [first.step], '/c': [calls(report())] },
  });
  const run = project.orchestrate('-j', '1');
  await project.request('/a', 0);
  await project.command('pause');
  first.release();
  await project.reaches({ '/': 'paused', '/a': 'paused', '/b': 'paused', '/c': 'paused' });
  await project.command('unpause', 'c');
  await project.reaches({ '/a': 'paused', '/b': 'paused', '/c': 'done' });
  expect([project.has('../a-ran'), project.has('../b-ran')]).toEqual([false, false]);
  await project.command('unpause');
  expect([(await run).code, project.has('../a-ran'), project.has('../b-ran')]).toEqual([0, true, true]);
});

test('a task whose tool never returns can be cancelled, as can one that has not started, and the rest land', async () => {
  const project = await Project.create({
    plan: plan(
      'true',
      '- [ ] stuck: S',
      '- [ ] next: N\n  - after: stuck',
      '- [ ] last: L\n  - after: next',
      '- [ ] fine: F',
    ),
    script: { '/stuck': [SLEEPS], '/fine': [does('touch fine')] },
  });
  const run = project.orchestrate();
  const command = await project.marked('begun');
  await project.command('cancel', 'next');
  expect((await project.run(['steer', 'last', 'Hello?'])).stderr).toContain('without ever having a worker');
  await project.command('cancel', 'stuck');
  expect(command.isRunning()).toBe(false);
  const { code, statuses } = await run;
  expect([code, statuses, project.merged()]).toEqual([
    1,
    { stuck: 'cancelled', next: 'cancelled', last: 'skipped', fine: 'done' },
    ['fine'],
  ]);
});

test('a tool that never returns fails its task at the deadline, and its sibling is merged', async () => {
  const project = await Project.create({
    plan: plan('true', '- [ ] a: A\n  - timeout: 3s', '- [ ] b: B'),
    script: { '/a': [SLEEPS], '/b': [does('touch b')] },
  });
  const { code, task } = await project.orchestrate();
  expect([code, task('a').error?.code, project.merged()]).toEqual([1, 'TaskTimedOut', ['b']]);
});

test('a detached run is followed, cancelled and read from other processes', async () => {
  const project = await Project.create({
    plan: plan('true', '- [ ] a: A'),
    script: { '/a': [{ text: 'Off to \x1b[31msleep.', ...SLEEPS }] },
  });
  expect(await project.run(['orchestrate', 'missing.md', '--detach'])).toMatchObject({ code: 2, stdout: '' });
  const detached = JSON.parse(await project.command('orchestrate', 'plan.md', '--detach', '--json'));
  onTestFinished(() => {
    if (isRunning(detached.pid)) process.kill(detached.pid, 'SIGKILL');
  });

  const logs = project.runInBackground(['logs', 'a', '--follow']);
  const watch = project.runInBackground(['tree', '--watch']);
  await expect.poll(() => logs.printed.stdout).toContain('Off to sleep.');
  await expect.poll(() => watch.printed.stdout).toMatch(/a +act +worker +lab\/claude-sonnet-5-6 +local .*exec sleep/);
  expect(await project.command('cancel')).toBe(`Cancelled session ${detached.session}.\n`);
  expect(await logs.ended).toMatchObject({
    code: 0,
    stdout: expect.stringMatching(/cancelled\n +Cancelled by the user/),
  });
  expect(await watch.ended).toMatchObject({ code: 0, stdout: expect.stringMatching(/Session \w+: cancelled/) });
  await expect.poll(() => isRunning(detached.pid)).toBe(false);

  expect(await project.run(['steer', 'a', 'Too late.'])).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('is not running'),
  });
  expect(await project.run(['logs', 'nobody'])).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('The agents are /, /a'),
  });
});

test('a steer during the last allowed turn renews the turns', async () => {
  const last = held(says('First.'));
  const project = await Project.create({
    config: '[limits]\nturns = 1',
    script: { '/': [last.step, says('Second.')] },
  });
  const run = project.prompt();
  await project.request('/', 0);
  await project.command('steer', '/', '--', '- one more thing');
  last.release();
  expect((await run).result).toMatchObject({ status: 'done', text: 'Second.' });
});

test('calls that a pause held back are dropped if the user has steered since', async () => {
  const stale = held(calls(bash('touch stale')));
  const project = await Project.create({ script: { '/': [stale.step, says('Left alone.')] } });
  const run = project.prompt();
  await project.request('/', 0);
  await project.command('pause');
  stale.release();
  await project.reaches({ '/': 'paused' });
  await project.command('steer', '/', 'Do not touch it.');
  await project.command('unpause');
  expect([(await run).code, project.has('stale')]).toEqual([0, false]);
  expect(project.requests('/')[1]?.news).toMatch(/Interrupted before it started[^]*Do not touch it/);
});

test('the root hears of a correction to a task of the plan that it runs', async () => {
  const first = held(calls(bash('true')));
  const project = await Project.create({
    plan: '- [ ] a: A',
    script: {
      '/': [calls(call('orchestrate', { plan: 'plan.md' }), wait()), says('Done.')],
      '/plan/a': [first.step, calls(report())],
    },
  });
  const run = project.prompt();
  await project.request('/plan/a', 0);
  await project.command('steer', 'a', 'Use Postgres.');
  first.release();
  await run;
  expect(project.requests('/')[1]?.news).toContain('Use Postgres.');
});

test('a worker that waits for a task which cannot start before it ends is told so', async () => {
  const project = await Project.create({
    plan: plan('test -e ok', '- [ ] a: A', '- [ ] held: H', '- [ ] after: B\n  - after: a'),
    script: {
      '/a': [calls(wait({ agents: ['held'] }), wait({ agents: ['after'] })), does('touch ok')],
      '/held': [calls(report())],
      '/after': [calls(report())],
    },
  });
  expect((await project.orchestrate()).code).toBe(0);
  expect(project.requests('/a')[1]?.news).toMatch(/^Deadlock.*\nDeadlock/);
});

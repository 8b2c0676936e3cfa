/* Each way and moment in which a shard or a host of a running session fails. */
import { expect, test } from 'vitest';
import { mark } from '../support/marks.ts';
import { plan, Project, until } from '../support/project.ts';
import { bash, calls, does, held, report, says, spawn, wait } from '../support/replies.ts';
import { ENDLESS_COMMAND, runWithSaboteur, signalHost } from '../support/sabotage.ts';
import { writeFiles } from '../support/scratch.ts';

test.each([
  ['exits', 'code: 9'],
  ['throws', 'sabotage'],
  ['blocks', 'blocked for 8 s'],
  ['runs out of memory', 'memory'],
])('a shard that %s is replaced, and its agents carry on with their history', async (fault, reason) => {
  const project = await Project.create({
    config: fault === 'blocks' ? '[limits]\nstall_seconds = 8' : '',
    script: {
      '/': [calls(spawn('a'), wait()), says('Done.')],
      '/a': [calls(spawn('x'), wait()), calls(report())],
      '/a/x': [
        { thinking: 'Hm.', ...calls(bash(`echo once >> runs; ${mark('begun')}; exec sleep 600`)) },
        calls(report('Checked.')),
      ],
    },
  });
  const run = runWithSaboteur(project, ['-p', 'Go.'], '--max-old-space-size=150');
  const command = await project.marked('begun');
  await project.reaches({ '/a': 'waiting' });
  writeFiles(project.out, { fault });

  expect((await project.request('/a/x', 1)).text).toMatch(/Do x[^]*how it ended is not known/);
  expect([command.isRunning(), (await run).code, project.read('runs')]).toEqual([false, 0, 'once\n']);
  expect(project.requests('/a')[1]?.news).toMatch(/The wait is over[^]*Checked/);
  const restarted = { restarts: 1, restartReason: expect.stringContaining(reason) };
  expect((await project.tree()).agents).toMatchObject([{ restarts: 0 }, restarted, restarted]);
  expect(await project.command('tree')).toContain('[restarts: 1; its thread stopped');
});

test('an agent that keeps killing its shard fails alone', async () => {
  const names = ['a', 'b', 'c', 'd', 'e'];
  // Each is told of a crash at most once for each time that the suspects are halved.
  const respond = ({ agent, index, news }: { agent: string; index: number; news: string }) => {
    if (agent !== '/')
      return index === 0 || news.includes('crash')
        ? calls(bash(`touch "$OUT${agent}"; ${until('over')}`))
        : calls(report());
    const turns = [
      calls(...names.map((name) => spawn(name)), bash(names.map(until).join('; '))),
      calls(spawn('poison'), wait({ agents: ['poison'] })),
      calls(bash('touch "$OUT/over"'), wait()),
    ];
    return turns[index] ?? says('Done.');
  };
  const project = await Project.create({ server: { respond } });
  await runWithSaboteur(project, ['-p', 'Go.']);
  const { agents } = await project.tree();
  expect(agents.map(({ state }) => state)).toEqual([...Array(6).fill('done'), 'failed']);
  expect(agents[1]?.restarts).toBeGreaterThan(0);
  expect(project.requests('/')[2]?.news).toMatch(/outcome="failed">\nAgentCrashed/);
});

test('a host that keeps dying ends the session, with the reason', async () => {
  // Only outside the sandbox can a command kill each host that runs it.
  const project = await Project.create({
    sandbox: 'mode = "off"',
    server: { respond: () => calls(bash('kill -9 $PPID; sleep 600')) },
  });
  const { code, result } = await project.prompt();
  expect([code, result.error?.code, result.error?.message]).toEqual([
    1,
    'HostUnavailable',
    expect.stringContaining('keeps stopping'),
  ]);
});

test('a report of success does not count beside a command that a crash cut short', async () => {
  const project = await Project.create({
    plan: plan('true', '- [ ] a: A'),
    script: {
      '/a': [does(`touch one; ${ENDLESS_COMMAND}; touch two`), calls(report('It was cut short.', 'failed'))],
    },
  });
  const run = project.orchestrate();
  await signalHost(project, 'SIGKILL');
  expect([(await run).statuses, project.has('one')]).toEqual([{ a: 'failed' }, false]);
});

test('a reported failure still stands after a restart', async () => {
  const first = held(calls(bash('touch half'), report('No.', 'failed')));
  const project = await Project.create({
    plan: plan('true', '- [ ] a: A'),
    script: { '/a': [first.step, says('FATAL: noted.')] },
  });
  const run = runWithSaboteur(project, ['orchestrate', 'plan.md']);
  await project.request('/a', 0);
  await project.command('steer', 'a', 'Use tabs.');
  first.release();
  expect([(await run).task('a').error?.code, project.has('half')]).toEqual(['WorkerGaveUp', false]);
});

test('a denial still holds after a restart, and only what was undecided is asked again', async () => {
  const project = await Project.create({
    config: '[approvals]\nask = ["bash"]\nunattended = "wait"',
    plan: plan('true', '- [ ] a: A'),
    script: { '/a': [calls(bash('touch denied'), bash('touch allowed')), calls(report())] },
  });
  const run = runWithSaboteur(project, ['orchestrate', 'plan.md']);
  await project.reaches({ '/a': 'await-approval' });
  await project.command('deny', '1');
  writeFiles(project.out, { fault: 'exits' });
  await expect
    .poll(async () => (await project.reaches({})).approvals)
    .toMatchObject([{ id: '3', action: 'touch allowed' }]);
  await project.command('approve', '--all');
  expect([(await run).code, project.git('ls-files')]).toEqual([0, 'README.md\nallowed']);
});

test('a host that freezes is replaced', async () => {
  const project = await Project.create({
    // The limit holds for a host's start too, which takes seconds on a loaded machine.
    config: '[limits]\nstall_seconds = 8',
    script: { '/': [calls(bash(ENDLESS_COMMAND)), calls(bash('echo back')), says('Done.')] },
  });
  const run = project.prompt();
  await signalHost(project, 'SIGSTOP');
  await run;
  expect(project.requests('/')[2]?.text).toMatch(/did not answer for 8 s[^]*back/);
});

test('a gate whose host is told to shut down has not failed, and costs no attempt', async () => {
  const gate = `[ ! -e a ] || [ -e "$OUT/begun" ] || { ${ENDLESS_COMMAND}; }`;
  const project = await Project.create({ plan: plan(gate, '- [ ] a: A'), script: { '/a': [does('touch a')] } });
  const run = project.orchestrate();
  await signalHost(project, 'SIGTERM');
  const { code, task } = await run;
  expect([code, task('a').attempts]).toEqual([0, 1]);
});

test("a host that dies under one of myco's own git commands fails no task", async () => {
  const project = await Project.create({ plan: plan('true', '- [ ] a: A'), script: { '/a': [does('touch a')] } });
  project.write({
    '.git/hooks/pre-commit': `#!/bin/sh\n[ -e "$OUT/begun" ] || { ${ENDLESS_COMMAND}; }`,
  });
  const run = project.orchestrate();
  await signalHost(project, 'SIGKILL');
  expect([(await run).code, project.merged(), (await project.tree()).hosts]).toMatchObject([
    0,
    ['a'],
    [{ restarts: 1 }],
  ]);
});

test('the locks of a git that died with its host fail no task', async () => {
  const gate = `[ ! -e a ] || [ -e "$OUT/begun" ] || { touch .git/index.lock .git/HEAD.lock; ${ENDLESS_COMMAND}; }`;
  const project = await Project.create({
    plan: plan(`${gate}; [ ! -e a ] || [ -e b ]`, '- [ ] a: A'),
    script: { '/a': [does('touch a'), does('touch b')] },
  });
  const run = project.orchestrate();
  await signalHost(project, 'SIGKILL');
  expect([(await run).code, project.merged()]).toEqual([0, ['a']]);
});

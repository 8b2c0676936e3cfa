import { expect, test } from 'vitest';
import { needs } from '../support/processes.ts';
import { plan, Project } from '../support/project.ts';
import { bash, call, calls, does, edit, report, says, wait } from '../support/replies.ts';
import { inTerminal } from '../support/terminal.ts';

const ASK = '[approvals]\nask = ["bash"]\nallowed_commands = ["ls"]';
const WAIT = `${ASK}\nunattended = "wait"`;
const asks = (name: string) => [calls(bash(`touch ${name}`)), calls(report())];

test('with no terminal, policy denies at once, the worker is told, and the summary names it', async () => {
  const project = await Project.create({
    config: ASK,
    plan: plan('true', '- [ ] a: A'),
    script: {
      '/a': [
        calls(bash('touch a'), bash('ls'), report()),
        calls(edit({ command: 'create', path: 'b', file_text: '' }), report()),
      ],
    },
  });
  const { stdout } = await project.run(['orchestrate', 'plan.md']);
  expect(project.requests('/a')[1]?.results).toMatchObject([
    {
      isError: true,
      text: expect.stringMatching(/^Denied.*no one is there[^]*report of success in this reply does not count/),
    },
    { isError: false },
    { isError: false },
  ]);
  expect(stdout).toContain('/a was denied bash `touch a`: bash is in approvals.ask, and no one was there to ask.');
  expect([project.has('a'), project.has('b')]).toEqual([false, true]);
});

test('requests free their slot and share one queue, where one is denied with a reason and the rest approved', async () => {
  const project = await Project.create({
    config: WAIT,
    plan: plan('true', '- [ ] a: A', '- [ ] b: B', '- [ ] c: C'),
    script: { '/a': asks('a'), '/b': asks('b'), '/c': asks('c') },
  });
  const run = project.orchestrate('-j', '1');
  const { approvals } = await project.reaches({
    '/a': 'await-approval',
    '/b': 'await-approval',
    '/c': 'await-approval',
  });
  expect(await project.run(['approve', '99'])).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('Those waiting are 1, 2, 3'),
  });
  await project.command('deny', approvals.find(({ agent }) => agent === '/b')!.id, '--reason', 'Not on a Friday.');
  expect((await project.request('/b', 1)).news).toContain('Not on a Friday.');
  await project.command('approve', '--all');
  const { result } = await run;
  expect([project.git('ls-files'), result.denials]).toMatchObject(['README.md\na\nc', [{ agent: '/b', by: 'user' }]]);
});

test('an agent that awaits approval still takes an interrupt and a cancel', async () => {
  const project = await Project.create({
    config: WAIT,
    plan: plan('true', '- [ ] a: A', '- [ ] b: B'),
    script: { '/a': asks('a'), '/b': asks('b') },
  });
  const run = project.orchestrate();
  await project.reaches({ '/a': 'await-approval', '/b': 'await-approval' });
  await project.command('steer', 'a', '--interrupt', 'Never mind.');
  expect((await project.request('/a', 1)).news).toMatch(/not run[^]*Never mind/);
  expect((await project.tree()).approvals).toMatchObject([{ agent: '/b' }]);
  await project.command('cancel', 'b');
  expect([(await run).statuses, project.git('ls-files')]).toEqual([{ a: 'done', b: 'cancelled' }, 'README.md']);
});

test('a request that no one answers is denied at its timeout', async () => {
  const project = await Project.create({
    config: `${WAIT}\ntimeout_seconds = 0.2`,
    plan: plan('true', '- [ ] a: A'),
    script: { '/a': asks('a') },
  });
  expect((await project.orchestrate()).result.denials).toMatchObject([{ by: 'timeout' }]);
  expect([project.requests('/a')[1]?.news.includes('timed out'), project.has('a')]).toEqual([true, false]);
});

test('on a terminal the request is shown in full, and waits', async (context) => {
  needs('tmux', context);
  const project = await Project.create({
    config: ASK,
    plan: plan('true', '- [ ] a: A'),
    script: { '/a': [does('touch a #\x1b[2K\rls')] },
  });
  const { screen } = inTerminal(project, ['orchestrate', 'plan.md']);
  await expect
    .poll(screen)
    .toMatch(/\| touch a #\\u\{1b\}\[2K\\u\{d\}ls *\n[^]*a +await-approval[^]*asks: touch a #␛\[2K␍ls +Ctrl-O/);
  await project.command('approve', '1');
  await expect.poll(screen).toContain('exit 0');
  expect(project.has('a')).toBe(true);
});

test('the commands of a plan that a model starts need approval like its own', async () => {
  const project = await Project.create({
    config: ASK,
    plan: plan('ls', '- [ ] a: A\n  - run: touch "$OUT/ran"'),
    script: { '/': [calls(call('orchestrate', { plan: 'plan.md' }), wait()), says('Denied.')] },
  });
  const { result } = await project.prompt();
  expect([result.denials, project.has('../ran')]).toMatchObject([
    [{ agent: '/plan', input: { command: 'touch "$OUT/ran"' } }],
    false,
  ]);
  expect(project.requests('/')[1]?.news).toMatch(/outcome="failed">\nPermissionDenied/);
});

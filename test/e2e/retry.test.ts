import { expect, test } from 'vitest';
import { parseRun, plan, Project } from '../support/project.ts';
import { bash, call, calls, does, held, report } from '../support/replies.ts';

const GATE = 'test ! -e broken';
const LIGHT_AND_DARK = ['- [ ] light: Make light', '- [ ] dark: Make dark\n  - after: light'];
const failsWithWork = calls(bash('echo half > half.txt'), report('The linker hates me.', 'failed'));
const blocked = (more: object) => calls(call('report', { status: 'blocked', summary: 'I cannot go on.', ...more }));
const retry = async (project: Project, ...args: string[]) => parseRun(await project.run(['retry', '--json', ...args]));

test('escalate tries again with a fresh transcript, the next model and an account of the failure', async () => {
  const project = await Project.create({
    plan: `---\nverify: ${GATE}\nescalate: lab/claude-opus-5-5\n---\n- [ ] light: Make light\n`,
    script: { '/light': [does('touch broken', 'I used a hammer.'), does('rm -f broken; echo on > light.txt')] },
  });
  const { code, statuses } = await project.orchestrate('--attempts', '1');
  expect([code, statuses, project.read('light.txt')]).toEqual([0, { light: 'done' }, 'on\n']);
  const second = project.requests('/light')[1]!;
  expect([second.model, second.turn]).toEqual(['claude-opus-5-5', 0]);
  expect(second.text).toContain('I used a hammer.');
  expect(second.text).toContain(GATE);
});

test.each([
  [[], true],
  [['--fresh'], false],
])('retry %j of an ended session runs the failed task and what was skipped, and lands them', async (flags, isKept) => {
  const project = await Project.create({
    plan: plan(GATE, '- [ ] other: Make other', ...LIGHT_AND_DARK),
    script: {
      '/other': [does('echo other > other.txt')],
      '/light': [failsWithWork, does('echo on > light.txt')],
      '/dark': [does('echo off > dark.txt')],
    },
  });
  expect((await project.orchestrate()).statuses).toEqual({ other: 'done', light: 'failed', dark: 'skipped' });
  const { code, statuses } = await retry(project, ...flags);
  expect([code, statuses]).toEqual([0, { other: 'done', light: 'done', dark: 'done' }]);
  expect([project.merged(), project.has('half.txt')]).toEqual([['other', 'light', 'dark'], isKept]);
  expect(project.requests('/light')[1]?.text).toContain('The linker hates me.');
  expect(project.read('plan.md')).not.toContain('[ ]');
  expect((await project.run(['retry'])).code).toBe(2);
});

test('retry opens a failed task of a live session with the edit that came too late, and answers one that asks', async () => {
  const slow = held(does('echo slow > slow.txt'));
  const light = held(failsWithWork);
  const project = await Project.create({
    plan: plan(GATE, '- [ ] slow: Make slow', '- [ ] asker: Ask', ...LIGHT_AND_DARK),
    script: {
      '/slow': [slow.step],
      '/asker': [blocked({ question: 'Which colour?' }), does('touch asker.txt')],
      '/light': [light.step, failsWithWork, failsWithWork, does('echo on > light.txt')],
      '/dark': [does('echo off > dark.txt')],
    },
  });
  const { printed, ended } = project.runInBackground(['orchestrate', 'plan.md', '--json']);
  const edit = (from: string, to: string, sign: string) => {
    project.write({ 'plan.md': project.read('plan.md').replace(from, to) });
    return expect.poll(() => printed.stdout, { timeout: 60_000 }).toContain(sign);
  };
  await project.request('/light', 0);
  await edit('Make light', 'Make it bright', 'too late');
  await edit('Make dark', 'Make it dim', '"plan.changed"');
  light.release();
  await project.reaches({ '/light': 'failed', '/asker': 'waiting' });
  await project.command('retry', 'light', '--model', 'lab/claude-opus-5-5', '-p', 'Use the other linker.');
  expect((await project.request('/light', 1)).text).toMatch(/^(?=.*Use the other linker\.)(?=.*Make it bright)/s);
  await project.reaches({ '/light': 'failed' });
  await project.command('retry', 'light');
  await project.request('/light', 2);
  await project.reaches({ '/light': 'failed' });
  project.write({ 'plan.md': project.read('plan.md').replace('bright', 'bright\n  - model: lab/claude-haiku-5-5') });
  await project.command('retry', 'light');
  await project.command('retry', 'asker', '-p', 'Amber.');
  expect((await project.request('/asker', 1)).news).toContain('Amber.');
  await project.request('/dark', 0);
  slow.release();
  const { code, stderr } = await ended;
  expect([code, project.merged().sort()]).toEqual([0, ['asker', 'dark', 'light', 'slow']]);
  expect(stderr.match(/too late/g)).toHaveLength(1);
  const [own, ...later] = project.requests('/light').map(({ model }) => model);
  expect(later).toEqual(['claude-opus-5-5', own, 'claude-haiku-5-5']);
});

test('a later run of the plan gives a worker the report of a task that is already done', async () => {
  const project = await Project.create({
    plan: plan(GATE, ...LIGHT_AND_DARK),
    script: {
      '/light': [does('echo on > light.txt', 'The switch is called flip.')],
      '/dark': [calls(report('No.', 'failed')), does('echo off > dark.txt')],
    },
  });
  await project.orchestrate();
  expect((await project.orchestrate()).code).toBe(0);
  expect(project.requests('/dark')[1]?.text).toContain('The switch is called flip.');
});

test('a question frees its slot, and steer answers it', async () => {
  const other = held(does('echo other > other.txt'));
  const project = await Project.create({
    plan: plan(GATE, '- [ ] light: Make light', '- [ ] other: Make other', '- [ ] dark: Make dark\n  - after: light'),
    script: {
      '/light': [blocked({ question: 'Which colour?' }), does('echo on > light.txt')],
      '/other': [other.step],
      '/dark': [does('echo off > dark.txt')],
    },
  });
  const run = project.orchestrate('-j', '1');
  await project.request('/other', 0);
  await project.command('steer', 'light', 'Amber.');
  other.release();
  const { code, task } = await run;
  expect([code, task('light').attempts, task('dark').status]).toEqual([0, 1, 'done']);
  expect(project.requests('/light')[1]?.news).toContain('Amber.');
});

test('when only a question is left, the rest lands, and retry -p answers it on any branch that has the rest', async () => {
  const project = await Project.create({
    plan: plan(GATE, '- [ ] other: Make other', ...LIGHT_AND_DARK),
    script: {
      '/other': [does('echo other > other.txt')],
      '/light': [blocked({ question: 'Which colour?' }), does('echo on > light.txt')],
      '/dark': [does('echo off > dark.txt')],
    },
  });
  const { code, task } = await project.orchestrate();
  expect([code, task('light').error?.code, project.merged()]).toEqual([1, 'NeedsAnswer', ['other']]);
  expect(await project.command('report')).toContain('Which colour?');
  expect(task('light').error?.hint).toContain('`myco retry light -p ANSWER`');
  project.write({ 'plan.md': project.read('plan.md').replace('Make light', 'Make it bright') });
  project.git('switch', '--quiet', '--create', 'older', 'HEAD~');
  expect(await project.run(['retry'])).toMatchObject({ code: 2, stderr: expect.stringContaining('Switch to main') });
  project.git('switch', '--quiet', '--create', 'newer', 'main');
  expect([(await retry(project, '-p', 'Amber.')).code, project.merged()]).toEqual([0, ['other', 'light', 'dark']]);
  expect(project.merged('main')).toEqual(['other']);
  expect(project.requests('/light')[1]).toMatchObject({ turn: 1, news: expect.stringContaining('Amber.') });
  expect(project.requests('/light')[1]?.news).toContain('Make it bright');
});

test('a task that needs another starts again on top of it at no attempt, and a cycle is refused', async () => {
  const wire = held(blocked({ needs: ['light'] }));
  const project = await Project.create({
    plan: plan(GATE, ...LIGHT_AND_DARK, '- [ ] wire: Make wire'),
    script: {
      '/light': [blocked({ needs: ['dark'] }), blocked({ needs: ['wire'] }), does('cp wire.txt light.txt')],
      '/wire': [wire.step, does('echo on > wire.txt')],
      '/dark': [does('echo off > dark.txt')],
    },
  });
  const { printed, ended } = project.runInBackground(['orchestrate', 'plan.md', '--json']);
  await expect.poll(() => printed.stdout, { timeout: 60_000 }).toContain('"task.retried"');
  // The file has no cycle, but would close one with the edge that the worker has asked for.
  project.write({
    'plan.md': plan(
      GATE,
      '- [ ] light: Make light',
      '- [ ] dark: Make dark\n  - after: light',
      '- [ ] wire: Make wire\n  - after: dark',
    ),
  });
  await expect.poll(() => printed.stderr, { timeout: 60_000 }).toContain('whose worker needs it first');
  wire.release();
  const { code, task } = parseRun(await ended);
  expect(project.requests('/wire')[1]?.news).toMatch(/cannot wait for light.*(cycle|waits for)/);
  expect([code, task('light').attempts, project.merged()]).toEqual([0, 1, ['wire', 'light', 'dark']]);
  expect([project.requests('/light')[1]?.news, project.read('light.txt')]).toEqual([
    expect.stringMatching(/cycle|waits for/),
    'on\n',
  ]);
});

test('the worker of a retried subplan is told which of its tasks are left', async () => {
  const project = await Project.create({
    files: { 'inner.md': `${LIGHT_AND_DARK.join('\n')}\n` },
    plan: plan(GATE, '- [ ] room: Make the room\n  - plan: inner.md'),
    script: {
      '/room/light': [does('echo on > light.txt')],
      '/room/dark': [calls(report('No.', 'failed'))],
      '/room': [does('echo off > dark.txt')],
    },
  });
  await project.orchestrate();
  expect([(await retry(project)).code, project.has('light.txt'), project.has('dark.txt')]).toEqual([0, true, true]);
  expect(project.requests('/room')[0]?.text).toMatch(/are yours:\n\n## dark: Make dark/);
});

test('retry -p answers the worker that asked inside a nested plan, and that plan goes on as it is now', async () => {
  const inner = ['- [ ] wire: Make wire', ...LIGHT_AND_DARK];
  const asks = calls(
    bash('echo half > half.txt'),
    call('report', { status: 'blocked', summary: 'Unsure.', question: 'Which colour?' }),
  );
  const project = await Project.create({
    plan: plan(GATE, '- [ ] room: Make the room\n  - plan: inner.md'),
    script: {
      '/room/wire': [does('echo on > wire.txt')],
      '/room/light': [asks, does('cat wire.txt half.txt > light.txt')],
      '/room/dark': [does('echo off > dark.txt')],
    },
  });
  project.write({ 'inner.md': plan(GATE, ...inner) });
  expect((await project.orchestrate()).result.attention[0]).toMatchObject({ task: 'room/light', kind: 'question' });
  project.write({ 'inner.md': plan(GATE, ...inner, '- [ ] door: Make a door\n  - run: touch door.txt') });
  const { code, result, stderr } = await retry(project, 'room/light', '-p', 'Amber.');
  expect([code, result.attention, project.requests('/room')], stderr).toEqual([0, [], []]);
  expect(project.requests('/room/light')[1]).toMatchObject({ turn: 1, news: expect.stringContaining('Amber.') });
  expect([project.read('light.txt'), project.has('dark.txt'), project.has('door.txt')]).toEqual([
    'on\nhalf\n',
    true,
    true,
  ]);
  expect([project.read('inner.md'), project.branches()]).toEqual([expect.not.stringContaining('[ ]'), ['main']]);
});

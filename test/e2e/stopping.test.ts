import { expect, test } from 'vitest';
import { mark } from '../support/marks.ts';
import { isRunning } from '../support/processes.ts';
import { parseRun, plan, Project } from '../support/project.ts';
import { bash, calls, does } from '../support/replies.ts';

const SLEEPS = calls(bash(`echo half > half; ${mark('$MYCO_TASK')}; exec sleep 600`));

async function twoSleepers() {
  const project = await Project.create({
    plan: plan(
      'true',
      '- [ ] first: F',
      '- [ ] a: A\n  - after: first',
      '- [ ] b: B\n  - after: first',
      '- [ ] c: C\n  - after: first',
    ),
    script: { '/first': [does('touch first')], '/a': [SLEEPS], '/b': [SLEEPS] },
  });
  const run = project.start(['orchestrate', 'plan.md', '--json', '-j', '2']);
  const [a, b] = [await project.marked('a'), await project.marked('b')];
  const host = a.host();
  const isAnyRunning = () => a.isRunning() || b.isRunning() || isRunning(host);
  return { project, isAnyRunning, ...run };
}

test.each([
  ['SIGINT', 130],
  ['SIGTERM', 143],
] as const)('%s ends every process, keeps the work and lands nothing', async (signal, exitCode) => {
  const { project, isAnyRunning, child, ended } = await twoSleepers();
  child.kill(signal);
  const { code, result, statuses, task, events } = parseRun(await ended);
  expect([code, result.status, result.landed, isAnyRunning()]).toEqual([exitCode, 'cancelled', false, false]);
  expect(statuses).toEqual({ first: 'done', a: 'cancelled', b: 'cancelled', c: 'pending' });
  expect(project.git('show', `${task('a').branch}:half`)).toBe('half');
  expect([project.merged(), project.merged(`myco/${result.session}/main`)]).toEqual([[], ['first']]);
  const count = (type: string) => events.filter((event) => event.type === type).length;
  expect(count('tool.result')).toBe(count('tool.intent'));
});

test('SIGKILL leaves no process behind either', async () => {
  const { isAnyRunning, child } = await twoSleepers();
  child.kill('SIGKILL');
  await expect.poll(isAnyRunning).toBe(false);
});

test('a background loop does not hold up its agent, and is gone when the run ends', async () => {
  const loop = bash(`${mark('begun')}; (while :; do echo t; sleep 0.1; done) & echo ok`);
  const project = await Project.create({ script: { '/': [calls(loop), { text: 'Done.' }] } });
  await project.prompt();
  expect(project.requests('/')[1]?.news).toContain('ok');
  expect((await project.marked('begun')).isRunning()).toBe(false);
});

test('a worker whose host dies is told, across the thread, and carries on', async () => {
  const project = await Project.create({
    plan: '- [ ] a: A',
    script: { '/a': [calls(bash(`${mark('begun')}; sleep 600`)), does('touch a')] },
  });
  const run = project.orchestrate();
  process.kill((await project.marked('begun')).host(), 'SIGKILL');
  expect((await run).code).toBe(0);
  expect(project.requests('/a')[1]?.news).toMatch(/host stopped.*may have run in part/);
});

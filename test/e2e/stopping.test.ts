import { join } from 'node:path';
import { expect, test } from 'vitest';
import { isRunning, pidIn } from '../support/processes.ts';
import { parseRun, plan, Project } from '../support/project.ts';
import { bash, calls, does } from '../support/replies.ts';

const SLEEPS = calls(bash('echo half > half; echo $PPID > "$OUT/host"; echo $$ > "$OUT/$MYCO_TASK"; exec sleep 600'));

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
  const pids = await Promise.all(['a', 'b', 'host'].map((name) => pidIn(join(project.out, name))));
  return { project, pids, ...run };
}

test.each([
  ['SIGINT', 130],
  ['SIGTERM', 143],
] as const)('%s ends every process, keeps the work and lands nothing', async (signal, exitCode) => {
  const { project, pids, child, ended } = await twoSleepers();
  child.kill(signal);
  const { code, result, statuses, task, events } = parseRun(await ended);
  expect([code, result.status, result.landed, pids.filter(isRunning)]).toEqual([exitCode, 'cancelled', false, []]);
  expect(statuses).toEqual({ first: 'done', a: 'cancelled', b: 'cancelled', c: 'pending' });
  expect(project.git('show', `${task('a').branch}:half`)).toBe('half');
  expect([project.merged(), project.merged(`myco/${result.session}/main`)]).toEqual([[], ['first']]);
  const count = (type: string) => events.filter((event) => event.type === type).length;
  expect(count('tool.result')).toBe(count('tool.intent'));
});

test('SIGKILL leaves no process behind either', async () => {
  const { pids, child } = await twoSleepers();
  child.kill('SIGKILL');
  await expect.poll(() => pids.filter(isRunning)).toEqual([]);
});

test('a background loop does not hold up its agent, and is gone when the run ends', async () => {
  const loop = bash('(while :; do echo t; sleep 0.1; done) & echo $! > "$OUT/pid"; echo ok');
  const project = await Project.create({ script: { '/': [calls(loop), { text: 'Done.' }] } });
  await project.prompt();
  expect(project.requests('/')[1]?.news).toContain('ok');
  expect(isRunning(await pidIn(join(project.out, 'pid')))).toBe(false);
});

test('a worker whose host dies is told, across the thread, and carries on', async () => {
  const project = await Project.create({
    plan: '- [ ] a: A',
    script: { '/a': [calls(bash('kill -9 $PPID; sleep 600')), does('touch a')] },
  });
  expect((await project.orchestrate()).code).toBe(0);
  expect(project.requests('/a')[1]?.news).toMatch(/host stopped.*may have run in part/);
});

import { existsSync } from 'node:fs';
import { basename, join } from 'node:path';
import { expect, test } from 'vitest';
import type { Cleaning } from '../../src/internal.ts';
import { plan, Project } from '../support/project.ts';
import { bash, byTurn, calls, does, hangsOnce, never, report } from '../support/replies.ts';
import { writeFiles } from '../support/scratch.ts';

const clean = async (project: Project, ...flags: string[]) =>
  JSON.parse(await project.command('clean', '--json', ...flags)) as Cleaning;

test('branches go once they are merged or hold nothing, and otherwise only by force', async () => {
  const gaveUp = (command: string) => [calls(bash(command), report('No.', 'failed'))];
  const project = await Project.create({
    plan: plan('true', '- [ ] a: A', '- [ ] idle: I', '- [ ] half: H'),
    script: { '/a': [does('touch a')], '/idle': gaveUp('true'), '/half': gaveUp('touch half') },
  });
  const { result, task } = await project.orchestrate('--no-merge');
  const [integration, half, idle] = [`myco/${result.session}/main`, task('half').branch!, task('idle').branch!];
  project.git('branch', 'myco/mine');

  expect(await project.command('clean', '--dry-run')).toContain(`Would remove branch ${idle}`);
  expect(await clean(project)).toMatchObject({
    removed: [{ name: idle }],
    kept: [{ name: integration }, { name: half }],
  });
  project.git('merge', '--quiet', integration);
  expect(await clean(project)).toMatchObject({ removed: [{ name: integration }], kept: [{ name: half }] });
  await clean(project, '--force');
  expect([project.branches(), await project.command('clean')]).toEqual([['main', 'myco/mine'], 'Nothing to clean.\n']);
});

test('a killed session loses only what it can do without, and still resumes', async () => {
  const project = await Project.create({
    plan: plan('true', '- [ ] a: A'),
    server: { respond: byTurn({ '/a': [calls(bash('touch half')), hangsOnce(calls(report()))] }) },
  });
  await project.kill(['orchestrate', 'plan.md'], () => project.request('/a', 1));
  const { removed, kept } = await clean(project);
  expect([removed, kept].map((items) => items.map(({ name }) => basename(name)).sort())).toEqual([
    ['1.git', 'main', 'merged'],
    ['1', 'loans'],
  ]);
  expect([(await project.resume()).code, project.has('half')]).toEqual([0, true]);
});

test('not even force touches a session that is running', async () => {
  const project = await Project.create({ plan: plan('true', '- [ ] a: A'), script: { '/a': [never] } });
  const { child, ended } = project.start(['orchestrate', 'plan.md']);
  await project.request('/a', 0);
  const worktree = join(project.sessions()[0]!, 'work/trees/1');
  expect(await clean(project, '--force')).toMatchObject({ removed: [], kept: [{ reason: 'its session is running' }] });
  expect(existsSync(worktree)).toBe(true);
  child.kill('SIGKILL');
  await ended;
  await clean(project, '--force');
  expect([existsSync(worktree), project.branches()]).toEqual([false, ['main']]);
});

test('long output and caches are freed and counted, but not from under a running session', async () => {
  const noisy = calls(bash('head -c 3145728 /dev/zero | tr "\\0" x'));
  const project = await Project.create({ script: { '/': [noisy, never] } });
  const { child, ended } = project.start(['-p', 'Go.']);
  await project.request('/', 1);
  writeFiles(project.home, { 'caches/tool/a': 'x'.repeat(1024 ** 2), 'search/models/m/weights': 'x' });
  const [output, caches] = [join(project.sessions()[0]!, 'output'), join(project.home, 'caches')];
  expect(await clean(project, '--force')).toMatchObject({
    removed: [],
    caches: [{ name: caches, reason: expect.any(String) }],
    bytes: 0,
  });
  child.kill('SIGKILL');
  await ended;

  expect(await project.command('clean', '--dry-run')).toContain(`${output} (3.0 MB)\nWould free 4.0 MB.`);
  expect(await clean(project)).toMatchObject({
    caches: [{ name: caches, bytes: 1024 ** 2 }],
    removed: [{ kind: 'folder', name: output, bytes: 3 * 1024 ** 2 }],
    bytes: 4 * 1024 ** 2,
  });
  expect([output, caches, join(project.home, 'search/models')].map(existsSync)).toEqual([false, false, true]);
});

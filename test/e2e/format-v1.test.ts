import { execFileSync } from 'node:child_process';
import { cpSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import type { PlanPreview } from '../../src/index.ts';
import { rolloutFile } from '../../src/rollout/replay.ts';
import { REPOSITORY } from '../support/build.ts';
import { Project } from '../support/project.ts';
import { calls, does, report, says } from '../support/replies.ts';

/* Two sessions as format 1 stored them, with the repository that they ran in. Every release must open them: never regenerate them. */

const FIXTURE = join(REPOSITORY, 'test/fixtures/v1');
const [FINISHED, KILLED] = ['hm3hmaqktr', 's62jq9dcmb'];

async function restored() {
  const project = await Project.create({
    server: {
      respond: ({ agent }) =>
        agent === '/' ? says('All in.') : agent === '/plan/two' ? does('touch two') : calls(report()),
    },
  });
  const input = readFileSync(join(FIXTURE, 'repository.fast-import'));
  execFileSync('git', ['fast-import', '--quiet', '--force'], { cwd: project.dir, env: project.env, input });
  project.git('reset', '--quiet', '--hard');
  cpSync(join(FIXTURE, 'sessions'), join(project.home, 'sessions'), { recursive: true });
  for (const file of project.sessions().map(rolloutFile))
    writeFileSync(file, readFileSync(file, 'utf8').replaceAll('/fixture/', `${project.out}/`));
  return project;
}

test('a finished plan is listed, and gives its result and its transcripts', async () => {
  const project = await restored();
  expect(await project.command('sessions')).toMatch(
    new RegExp(`${KILLED} .* killed .*\n${FINISHED} .* failed +first.md`),
  );
  const { code, statuses, task, result } = await project.resume(FINISHED);
  expect([code, statuses]).toEqual([1, { a: 'done', b: 'done', c: 'done', d: 'failed', e: 'skipped' }]);
  expect([task('a').attempts, task('d').branch, result.budget?.limitUsd]).toEqual([2, `myco/${FINISHED}/tasks/d`, 50]);
  expect(await project.command('logs', 'a', '--session', FINISHED)).toMatch(
    /Hm\.[^]*gate \(task\) failed[^]*conflicts with other tasks/,
  );
  expect((await project.tree('--session', FINISHED)).hosts).toMatchObject([{ restarts: 1 }]);
});

test('what a session has landed is known from its rollout, and is not run again', async () => {
  const project = await restored();
  project.write({ 'first.md': '- [ ] a: A\n- [ ] b: B\n- [ ] c: Other work\n- [ ] d: D\n' });
  const { stdout } = await project.run(['orchestrate', 'first.md', '--dry-run', '--json']);
  const { tasks } = JSON.parse(stdout) as PlanPreview;
  expect(tasks.flatMap(({ id, landedAs }) => (landedAs ? id : []))).toEqual(['a', 'b']);
});

test('a killed tree goes on, with its plan, its mail and its approval', async () => {
  const project = await restored();
  const { printed, ended } = project.runInBackground(['resume', KILLED]);
  await expect.poll(() => printed.stderr).toContain('myco approve 1');
  await project.command('approve', '1');
  expect(await ended).toMatchObject({ code: 0, stdout: 'All in.\n' });
  expect(project.merged().slice(-2)).toEqual(['plan/one', 'plan/two']);
  expect([project.requests('/plan/one'), project.requests('/plan/two')[0]?.text]).toEqual([
    [],
    expect.stringContaining('Use tabs.'),
  ]);
  expect((await project.command('logs', 'long')).length).toBeGreaterThan(66_000);
});

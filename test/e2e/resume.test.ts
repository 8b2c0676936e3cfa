/* The usual ways to resume a session. resume-faults.test.ts has the rest. */
import { rmSync } from 'node:fs';
import { basename, join } from 'node:path';
import { expect, test } from 'vitest';
import { mark } from '../support/marks.ts';
import { parseRun, plan, Project, until, type ProjectOptions } from '../support/project.ts';
import { bash, byTurn, calls, does, hangsOnce, report, says, spawn, wait, type Script } from '../support/replies.ts';
import { contentsOf, writeFiles } from '../support/scratch.ts';

const ORCHESTRATE = ['orchestrate', 'plan.md'];
const sleeps = (first = 'true') => bash(`${first}; ${mark('begun')}; exec sleep 600`);
const asleep = (project: Project) => project.marked('begun');
const create = (script: Script, options: ProjectOptions = {}) =>
  Project.create({ ...options, server: { respond: byTurn(script) } });

test.each([
  ['SIGKILL', /how it ended is not known/],
  ['SIGINT', /Interrupted, and killed/],
  ['SIGTERM', /Interrupted, and killed/],
] as const)('after %s, a plan goes on in its worktrees, and nothing is done twice', async (signal, told) => {
  const project = await create(
    {
      '/a': [does('touch a')],
      '/b': [calls(sleeps('echo once >> "$OUT/runs"; echo half > half')), does('cat half > b')],
      '/c': [does('touch c')],
    },
    { plan: plan('true', '- [ ] a: A', '- [ ] b: B\n  - after: a', '- [ ] c: C\n  - after: b') },
  );
  const { child, ended } = project.start(ORCHESTRATE);
  await asleep(project);
  child.kill(signal);
  const { stderr } = await ended;
  const id = basename(project.sessions()[0]!);
  expect(stderr.includes(`myco resume ${id}`)).toBe(signal !== 'SIGKILL');

  project.write({ 'plan.md': `${project.read('plan.md')}- [ ] d: Added since\n  - after: c\n  - run: touch d\n` });
  const { code, result } = await project.resume();
  expect([code, result.session, project.merged(), project.branches()]).toEqual([0, id, ['a', 'b', 'c', 'd'], ['main']]);
  expect([project.sign('runs'), project.read('b'), project.server.requests.length]).toEqual(['once\n', 'half\n', 4]);
  expect(project.requests('/b')[1]?.news).toMatch(told);
  expect(project.read('plan.md').match(/\[.\]/g)).toEqual(['[x]', '[x]', '[x]', '[x]']);
});

test('children, unread mail, a pause and a pending approval all come back', async () => {
  const project = await create(
    {
      '/': [calls(spawn('a'), spawn('b'), wait()), says('All in.')],
      '/a': [calls(spawn('x'), wait()), calls(report())],
      '/a/x': [hangsOnce(calls(report()))],
      '/b': [calls(bash('touch approved')), calls(report())],
    },
    { config: '[approvals]\nask = ["bash"]\nunattended = "wait"' },
  );
  await project.kill(['-p', 'Go.'], async () => {
    await project.request('/a/x', 0);
    await project.reaches({ '/b': 'await-approval' });
    await project.command('steer', 'x', 'Use tabs.');
    await project.command('pause', 'x');
  });

  const { printed, ended } = project.runInBackground(['resume']);
  await expect.poll(() => printed.stderr).toMatch(/myco approve 1[^]*still paused|still paused[^]*myco approve 1/);
  await project.command('approve', '1');
  await project.reaches({ '/b': 'done', '/a': 'waiting', '/a/x': 'paused' });
  await project.command('unpause', 'x');
  expect(await ended).toMatchObject({ code: 0, stdout: 'All in.\n' });
  expect([project.has('approved'), project.requests('/a/x')[1]?.text.match(/Use tabs/g)]).toEqual([true, ['Use tabs']]);
  expect(project.requests('/')).toHaveLength(2);
});

test('a task that is killed in the merge queue is merged once, without its worker or what its gate left', async () => {
  const gate = `touch litter; [ ! -e a ] || [ "$(basename "$PWD")" != merged ] || { ${mark('begun')}; ${until('go')}; }`;
  const project = await create(
    { '/a': [does('touch a ignored')] },
    { files: { '.gitignore': 'ignored' }, plan: plan(gate, '- [ ] a: A') },
  );
  await project.kill(ORCHESTRATE, () => asleep(project));
  writeFiles(project.out, { go: '' });
  expect((await project.resume()).code).toBe(0);
  expect([project.merged(), project.has('litter'), project.server.requests.length]).toEqual([['a'], false, 1]);
});

test('a finished session reports its result again, and nothing changes', async () => {
  const project = await create(
    { '/a': [does('touch a')], '/b': [calls(report('No.', 'failed'))] },
    { plan: plan('true', '- [ ] a: A', '- [ ] b: B') },
  );
  const first = await project.orchestrate();
  const before = [contentsOf(project.home), contentsOf(project.dir)];
  const again = await project.resume();
  expect([again.code, again.result, contentsOf(project.home), contentsOf(project.dir)]).toEqual([
    1,
    first.result,
    ...before,
  ]);
  expect(await project.run(['resume', '-p', 'More.'])).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('no worker left'),
  });
});

test('a further prompt goes to the root with its history, on another model if need be', async () => {
  const project = await create({ '/': [{ thinking: 'Hm.', text: 'One.' }, says('Two.')] });
  await project.prompt('First.');
  expect(await project.command('resume', '-p', 'Second.', '--model', 'lab/claude-opus-5-6')).toBe('Two.\n');
  expect(project.requests('/')[1]).toMatchObject({ model: 'claude-opus-5-6', text: 'First.\nSecond.' });
});

test('work that could not land is offered when the plan is started again, and lands on resume', async () => {
  const project = await create({ '/a': [does('echo theirs > a')] }, { plan: plan('true', '- [ ] a: A') });
  project.write({ a: 'mine\n' });
  const { code, result } = await project.orchestrate();
  expect([code, result.error?.code, result.resumable]).toEqual([1, 'LandingBlocked', true]);
  expect((await project.run(ORCHESTRATE)).stderr).toMatch(
    new RegExp(`warning: .*has not landed.*myco resume ${result.session}`),
  );

  rmSync(join(project.dir, 'a'));
  const resumed = parseRun(await project.run(['resume', result.session.slice(0, 6), '--json'], { cwd: project.out }));
  expect([resumed.code, project.merged(), project.read('a')]).toEqual([0, ['a'], 'theirs\n']);
  expect(project.read('plan.md')).toContain('[x]');
});

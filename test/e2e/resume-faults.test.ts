/* Resuming a session that was stopped at an awkward moment, or whose surroundings have changed since. */
import { readdirSync, readFileSync, rmSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { mark } from '../support/marks.ts';
import { isRunning } from '../support/processes.ts';
import { plan, Project, until, type ProjectOptions } from '../support/project.ts';
import { bash, byTurn, calls, does, hangsOnce, report, says, spawn, wait, type Script } from '../support/replies.ts';
import { recordsIn } from '../support/rollout.ts';
import { writeFiles } from '../support/scratch.ts';

const ORCHESTRATE = ['orchestrate', 'plan.md'];
const sleeps = (first = 'true') => bash(`${first}; ${mark('begun')}; exec sleep 600`);
const asleep = (project: Project) => project.marked('begun');
const create = (script: Script, options: ProjectOptions = {}) =>
  Project.create({ ...options, server: { respond: byTurn(script) } });

test.each(['cancel', 'kill'])('a call that is orphaned by a %s has a result before the next message', async (how) => {
  const project = await create({ '/': [calls(sleeps()), says('Understood.')] });
  const { child, ended } = project.start(['-p', 'Go.']);
  await asleep(project);
  if (how === 'cancel') await project.command('cancel');
  else child.kill('SIGKILL');
  await ended;
  expect(await project.command('resume', '-p', 'Leave it.')).toBe('Understood.\n');
  expect(project.requests('/')[1]).toMatchObject({
    results: [{ isError: true, text: expect.stringContaining('Interrupted') }],
    news: expect.stringContaining('Leave it.'),
  });
});

test('a run task that was cut off fails as interrupted, and is not run again', async () => {
  const command = `echo once >> "$OUT/runs"; touch half; ${mark('begun')}; sleep 600`;
  const project = await create({}, { plan: plan('true', `- [ ] a: A\n  - run: ${command}`) });
  await project.kill(ORCHESTRATE, () => asleep(project));
  const { code, task } = await project.resume();
  expect([code, task('a').error?.code, project.sign('runs')]).toEqual([1, 'Interrupted', 'once\n']);
  expect(project.git('ls-tree', '--name-only', task('a').branch!)).toContain('half');
});

test('a worker whose worktree has been deleted gets a new one, and is told', async () => {
  const project = await create(
    { '/a': [calls(bash('touch a')), hangsOnce(does('touch a'))] },
    { plan: plan('true', '- [ ] a: A') },
  );
  await project.kill(ORCHESTRATE, () => project.request('/a', 1));
  rmSync(join(project.sessions()[0]!, 'work'), { recursive: true });
  expect([(await project.resume()).code, project.has('a')]).toEqual([0, true]);
  expect(project.requests('/a')[2]?.news).toContain('made afresh');
});

test('a worktree that was made but never recorded is removed at the end, and work that was set aside is not', async () => {
  const project = await create({ '/a': [hangsOnce(does('touch a'))] }, { plan: plan('true', '- [ ] a: A') });
  await project.kill(ORCHESTRATE, () => project.request('/a', 0));
  const started = (await recordsIn(project.sessions()[0]!)).find((record) => record.type === 'task.started');
  const trees = dirname(started!.folder!);
  writeFiles(trees, { '7/README.md': '', '7.git/HEAD': '', '8.git/HEAD': '', '9+broken/draft': 'Mine.' });
  expect([(await project.resume()).code, project.has('a'), readdirSync(trees)]).toEqual([0, true, ['9+broken']]);
});

test('what outlives myco and its host together is ended by the resume', async () => {
  const project = await create({ '/': [calls(sleeps()), says('Done.')] });
  const { child, ended } = project.start(['-p', 'Go.']);
  const command = await asleep(project);
  const host = command.host();
  process.kill(host, 'SIGSTOP');
  child.kill('SIGKILL');
  await ended;
  expect(command.isRunning()).toBe(true);
  expect([(await project.resume()).code, command.isRunning(), isRunning(host)]).toEqual([0, false, false]);
});

test('a second Ctrl-C stops at once, and the session can still be resumed', async () => {
  const project = await create({ '/': [calls(sleeps()), says('Done.')] });
  const { child, printed, ended } = project.start(['-p', 'Go.']);
  process.kill((await asleep(project)).host(), 'SIGSTOP');
  child.kill('SIGINT');
  await expect.poll(() => printed.stderr).toContain('Ctrl-C again');
  child.kill('SIGINT');
  expect(await ended).toMatchObject({ code: 130, stderr: expect.stringContaining('myco resume') });
  expect(await project.command('resume')).toBe('Done.\n');
});

test('of several that resume at once, one runs, even while it is frozen', async () => {
  const project = await Project.create({
    script: { '/': [hangsOnce(says('')), calls(bash(until('go'))), says('Done.')] },
  });
  await project.kill(['-p', 'Go.'], () => project.request('/', 0));
  const rivals = Array.from({ length: 4 }, () => project.start(['resume']));
  const running = () => rivals.filter(({ child }) => child.exitCode === null);
  await expect.poll(running).toHaveLength(1);
  await project.request('/', 1);
  const { child } = running()[0]!;
  child.kill('SIGSTOP');
  expect(await project.run(['resume'])).toMatchObject({
    code: 2,
    stderr: expect.stringContaining(`in process ${child.pid}`),
  });
  child.kill('SIGCONT');
  writeFiles(project.out, { go: '' });
  const codes = await Promise.all(rivals.map(async ({ ended }) => (await ended).code));
  expect(codes.toSorted((a, b) => a! - b!)).toEqual([0, 2, 2, 2]);
});

test('a plan with a killed session says so, and the leftovers do not leak into the new run', async () => {
  const project = await Project.create({
    plan: plan('true', '- [ ] a: A'),
    script: { '/a': [calls(sleeps('touch leftover')), does('touch a')] },
  });
  await project.kill(ORCHESTRATE, () => asleep(project));
  const [killed = ''] = project.sessions();
  const { code, stderr } = await project.orchestrate();
  expect([code, project.has('leftover')]).toEqual([0, false]);
  expect(stderr).toMatch(new RegExp(`is unfinished.*myco resume ${basename(killed)}`));
  expect(readFileSync(join(killed, 'work/trees/1/leftover'), 'utf8')).toBe('');
});

test('a fast-forward that was killed halfway is finished', async () => {
  const project = await create(
    { '/a': [does('echo 1 > one; echo 2 > two; rm README.md')] },
    { plan: plan('true', '- [ ] a: A') },
  );
  project.write({ one: 'in the way\n' });
  await project.orchestrate();
  project.write({ one: '1\n' });
  rmSync(join(project.dir, 'README.md'));
  expect([(await project.resume()).code, project.merged(), project.git('status', '--porcelain')]).toEqual([
    0,
    ['a'],
    '?? plan.md',
  ]);
});

test('a resume with a missing or wrong key costs no task', async () => {
  const project = await create(
    { '/a': [hangsOnce(does('touch a'))] },
    { plan: plan('true', '- [ ] a: A'), provokesRejection: true },
  );
  await project.kill(ORCHESTRATE, () => project.request('/a', 0));
  expect(await project.run(['resume'], { env: { LAB_KEY: '' } })).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('LAB_KEY'),
  });
  expect(await project.run(['resume'], { env: { LAB_KEY: 'wrong' } })).toMatchObject({
    code: 3,
    stderr: expect.stringContaining('401'),
  });
  expect([(await project.resume()).code, project.merged()]).toEqual([0, ['a']]);
});

test('a plan that an agent started, and a child in a worktree, are picked up too', async () => {
  const project = await create(
    {
      '/': [
        calls({ name: 'orchestrate', input: { plan: 'plan.md' } }, spawn('apart', { isolation: 'worktree' }), wait()),
        says('Done.'),
      ],
      '/plan/a': [calls(bash('touch a')), hangsOnce(calls(report()))],
      '/apart': [calls(bash('touch apart')), hangsOnce(calls(report()))],
    },
    { plan: plan('true', '- [ ] a: A') },
  );
  await project.kill(['-p', 'Go.'], () => Promise.all([project.request('/plan/a', 1), project.request('/apart', 1)]));
  expect(await project.command('resume')).toBe('Done.\n');
  expect([project.merged().toSorted(), project.branches()]).toEqual([['apart', 'plan/a'], ['main']]);
});

test('what an interrupted setup has left is not taken for work', async () => {
  const setup = `touch litter; [ -z "$MYCO_TASK" ] || [ -e "$OUT/begun" ] || { ${mark('begun')}; sleep 600; }`;
  const project = await create({ '/a': [does('touch a')] }, { plan: plan('true', '- [ ] a: A') });
  const { child, ended } = project.start([...ORCHESTRATE, '--setup', setup]);
  await asleep(project);
  child.kill('SIGINT');
  await ended;
  expect([(await project.resume()).code, project.has('a'), project.has('litter')]).toEqual([0, true, false]);
});

test('a session that a later run of its plan has overtaken is not resumed', async () => {
  const project = await create({ '/a': [hangsOnce(does('touch a'))] }, { plan: plan('true', '- [ ] a: A') });
  await project.kill(ORCHESTRATE, () => project.request('/a', 0));
  const id = basename(project.sessions()[0]!);
  await project.orchestrate();
  expect(await project.run(['resume', id])).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('would do them twice'),
  });
  expect(project.merged()).toEqual(['a']);
});

test('a task keeps a role whose file has gone, and fails alone if its own model has', async () => {
  const project = await create(
    { '/a': [hangsOnce(does('touch a'))], '/b': [{ http: { status: 404 } }] },
    {
      files: { '.myco/agents/scribe.md': 'Write well.' },
      plan: plan('true', '- [ ] a: A\n  - role: scribe', '- [ ] b: B\n  - after: a\n  - model: lab/claude-opus-5-6'),
    },
  );
  await project.kill(ORCHESTRATE, () => project.request('/a', 0));
  rmSync(join(project.dir, '.myco'), { recursive: true });
  expect((await project.resume()).statuses).toEqual({ a: 'done', b: 'failed' });
  expect(project.requests('/a')[1]?.system).toContain('Write well.');
});

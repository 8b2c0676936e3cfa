import { readFileSync, rmSync } from 'node:fs';
import { basename, join } from 'node:path';
import { expect, test } from 'vitest';
import { mark } from '../support/marks.ts';
import { isRunning } from '../support/processes.ts';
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

  // What is resumed is the plan as it was read.
  project.write({ 'plan.md': `${project.read('plan.md')}- [ ] d: Added since\n` });
  const { code, result } = await project.resume();
  expect([code, result.session, project.merged(), project.branches()]).toEqual([0, id, ['a', 'b', 'c'], ['main']]);
  expect([project.sign('runs'), project.read('b'), project.server.requests.length]).toEqual(['once\n', 'half\n', 4]);
  expect(project.requests('/b')[1]?.news).toMatch(told);
  expect(project.read('plan.md').match(/\[.\]/g)).toEqual(['[x]', '[x]', '[x]', '[ ]']);
});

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

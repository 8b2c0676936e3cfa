import { join } from 'node:path';
import { cpSync } from 'node:fs';
import { expect, test } from 'vitest';
import { plan, Project } from '../support/project.ts';
import { call, calls, does, hangsOnce, held, says, wait } from '../support/replies.ts';

const appends = (id: string, ...more: string[]): string =>
  [`- [ ] ${id}: Note ${id}`, `  - run: echo ${id} >> ${id}.txt`, ...more].join('\n');
const PLAN = plan('true', appends('a'), appends('b', '  - after: a'));
const TICKED = PLAN.replaceAll('[ ]', '[x]');

test('a plan whose ticks were dropped is ticked again, in a clone with another home too, unless --again is given', async () => {
  const project = await Project.create({ files: { 'plan.md': PLAN } });
  await project.orchestrate();
  project.git('stash');
  const clone = join(project.out, 'clone');
  project.git('clone', '--quiet', '.', clone);
  const dry = await project.run(['orchestrate', 'plan.md', '--dry-run'], { cwd: clone, env: { MYCO_HOME: 'other' } });
  expect(dry.stdout).toContain('0 to run, 2 done');

  const { code, stderr } = await project.orchestrate();
  expect([code, project.merged(), project.read('plan.md')]).toEqual([0, ['a', 'b'], TICKED]);
  expect(stderr).toMatch(/already landed, and so skipped: a \(\w{7}\), b \(\w{7}\)\. --again/);

  project.git('checkout', 'plan.md');
  expect([(await project.orchestrate('--again')).code, project.read('a.txt')]).toEqual([0, 'a\na\n']);
});

test('a task runs again once it is reverted, and other work under its id is not skipped', async () => {
  const project = await Project.create({ plan: PLAN });
  await project.orchestrate();
  const toRun = async (source: string, name = 'plan.md'): Promise<string[]> => {
    project.write({ [name]: source });
    const preview = await project.command('orchestrate', name, '--dry-run', '--json');
    return (JSON.parse(preview) as { waves: string[][] }).waves.flat();
  };
  expect(await toRun(PLAN + appends('c'))).toEqual(['c']);
  expect(await toRun(PLAN.replace('Note b', 'Other work'))).toEqual(['b']);
  expect(await toRun(PLAN, 'other.md')).toEqual(['a', 'b']);
  expect(await toRun(plan('true', appends('z'), appends('b', '  - after: z')))).toEqual(['z', 'b']);
  project.git('revert', '--no-edit', 'HEAD');
  expect(await toRun(PLAN)).toEqual(['b']);
  project.git('revert', '--no-edit', 'HEAD');
  expect(await toRun(PLAN)).toEqual([]);
});

test('after an edit, a task that may have landed is neither run nor ticked, and one in a rewritten plan runs', async () => {
  const project = await Project.create({ plan: plan('true', appends('a'), appends('b')) });
  await project.orchestrate();
  const noted = plan('true', appends('a'), appends('b'), '', 'A note.');
  project.write({ 'plan.md': noted });
  const doubtful = await project.orchestrate();
  expect([doubtful.code, project.read('a.txt'), project.read('plan.md')]).toEqual([0, 'a\n', noted]);
  expect(doubtful.stderr).toMatch(/skipped, but not ticked: a .*--again --only a,b/);

  project.write({ 'plan.md': plan('true', 'Now the other module.', '', appends('b')) });
  expect((await project.orchestrate()).stderr).toContain('taken for new work');
  expect(project.read('b.txt')).toBe('b\nb\n');
});

test('a task that is pulled in from another clone during the run does not land again', async () => {
  const work = does('echo a > a.txt');
  const pulls = () => (project.git('merge', '--quiet', '--ff-only', 'theirs'), work);
  let runs = 0;
  const step = () => (runs++ === 0 ? work : pulls());
  const project: Project = await Project.create({
    files: { 'plan.md': plan('true', '- [ ] a: A') },
    script: { '/a': [step, step] },
  });
  await project.orchestrate();
  project.git('branch', 'theirs');
  project.git('reset', '--quiet', '--hard', 'HEAD~');
  const { result } = await project.orchestrate();
  expect([result.error?.code, project.merged()]).toEqual(['LandingBlocked', ['a']]);
  expect(result.error?.message).toContain('would land twice');
});

test('a second start is refused while the first runs, whatever its home, but may take other tasks', async () => {
  const first = held(does('echo a >> a.txt'));
  const project = await Project.create({
    plan: plan('true', '- [ ] a: A', appends('b')),
    script: { '/a': [first.step] },
  });
  const env = { MYCO_HOME: join(project.out, 'other') };
  cpSync(project.home, env.MYCO_HOME, { recursive: true });
  const running = project.orchestrate('--only', 'a');
  await project.request('/a', 0);
  expect(await project.run(['orchestrate', 'plan.md'], { env })).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('is already running a of plan.md'),
  });
  expect((await project.orchestrate('--only', 'b')).code).toBe(0);
  first.release();
  expect([(await running).code, project.merged()]).toEqual([0, ['b', 'a']]);
});

test('a plan with no marks lands once, and its overtaken session is not resumed', async () => {
  const step = hangsOnce(does('echo a >> a.txt'));
  const project = await Project.create({ plan: '# Plan\n## Step 1: Note a\n', script: { '/step-1': [step, step] } });
  await project.kill(['orchestrate', 'plan.md'], () => project.request('/step-1', 0));
  const killed = project.sessions()[0]!.slice(-10);
  await project.orchestrate();
  expect((await project.run(['resume', killed])).stderr).toContain('would do them twice');
  expect([(await project.orchestrate()).code, project.merged()]).toEqual([0, ['step-1']]);
});

test('the root agent skips what has landed, in an included plan too', async () => {
  const outer = plan('true', '- [ ] inner: Inner', '  - plan: inner.md');
  const project = await Project.create({
    files: { 'plan.md': outer, 'inner.md': PLAN },
    script: { '/': [calls(call('orchestrate', { plan: 'plan.md' }), wait()), says('Done.')] },
  });
  await project.orchestrate();
  project.git('stash');
  project.commit({ 'inner.md': `${PLAN}${appends('c')}\n` });
  expect((await project.prompt()).code).toBe(0);
  expect(['a', 'b', 'c'].map((id) => project.read(`${id}.txt`))).toEqual(['a\n', 'b\n', 'c\n']);

  project.git('stash');
  const before = project.git('rev-parse', 'HEAD');
  await project.orchestrate();
  expect(project.git('rev-parse', 'HEAD')).toBe(before);
  expect(project.read('plan.md') + project.read('inner.md')).not.toContain('[ ]');
});

import { expect, test } from 'vitest';
import { plan, Project } from '../support/project.ts';
import { calls, does, held, never, report, type Script } from '../support/replies.ts';

const FIRST = '- [ ] first: Make first';
const ADDED = '- [ ] added: Make added\n  - run: touch added.txt';
const later = (id: string, title = `Make ${id}`) => `- [ ] ${id}: ${title}\n  - after: first`;
const makes = (id: string) => [does(`echo made > ${id}.txt`)];

/** Runs a plan, and saves `edited` over it while its first task works. */
async function editDuringRun(before: string, edited: string, script: Script) {
  const first = held(does('echo made > first.txt'));
  const project = await Project.create({ plan: before, script: { '/first': [first.step], ...script } });
  const run = project.orchestrate();
  await project.request('/first', 0);
  project.write({ 'plan.md': edited });
  first.release();
  return { project, ...(await run) };
}

test('tasks that are added, edited or removed before they start are followed, and recorded', async () => {
  const { project, code, events } = await editDuringRun(
    plan('true', FIRST, later('edited'), later('removed')),
    plan('true', FIRST, later('edited', 'Make edited in green'), later('added')),
    { '/edited': makes('edited'), '/added': makes('added') },
  );
  expect([code, project.merged().sort()]).toEqual([0, ['added', 'edited', 'first']]);
  expect(project.requests('/edited')[0]?.text).toContain('in green');
  expect(events.filter(({ type }) => type === 'plan.changed')).toHaveLength(1);
  expect(project.read('plan.md')).not.toContain('[ ]');
});

test('a file that no longer parses changes nothing, and warns', async () => {
  const { project, events } = await editDuringRun(
    plan('true', FIRST, later('second')),
    plan('true', FIRST, '- [ ] second: Other\n  - after: nowhere'),
    { '/second': makes('second') },
  );
  expect(project.merged()).toEqual(['first', 'second']);
  expect(JSON.stringify(events.filter(({ type }) => type === 'notice'))).toContain('nowhere');
});

test("a worker's copy of the plan counts for nothing", async () => {
  const project = await Project.create({
    files: { 'plan.md': plan('true', FIRST, later('second')) },
    script: {
      '/first': [does('echo "- [ ] smuggled: Make more" >> plan.md; echo made > first.txt')],
      '/second': makes('second'),
    },
    provokesRejection: true,
  });
  const { events } = await project.orchestrate();
  expect([project.requests('/smuggled'), events.filter(({ type }) => type === 'plan.changed')]).toEqual([[], []]);
  expect(project.server.rejections.join()).not.toContain('smuggled,');
});

test('an edit that would renumber a task that has begun changes nothing, and warns', async () => {
  const numbered = (...titles: string[]) =>
    plan('true', ...titles.map((title, at) => `## Task ${at + 1}: ${title}\n\nDo it.\n`));
  const first = held(does('echo made > one.txt'));
  const project = await Project.create({
    plan: numbered('Make one', 'Make two'),
    script: { '/task-1': [first.step], '/task-2': makes('two') },
  });
  const run = project.orchestrate();
  await project.request('/task-1', 0);
  project.write({ 'plan.md': numbered('Make nought', 'Make one', 'Make two') });
  first.release();
  expect([(await run).stderr, project.merged()]).toEqual([
    expect.stringContaining('the id task-2'),
    ['task-1', 'task-2'],
  ]);
});

test('a task that is taken out and put back runs, as does a skipped one that no longer waits', async () => {
  const first = held(does('echo made > first.txt'));
  const [broken, free] = ['- [ ] broken: Make broken', '- [ ] freed: Make freed'];
  const project = await Project.create({
    plan: plan('true', FIRST, later('back'), broken, `${free}\n  - after: broken`),
    script: {
      '/first': [first.step],
      '/back': makes('back'),
      '/broken': [calls(report('No.', 'failed'))],
      '/freed': makes('freed'),
    },
  });
  const run = project.orchestrate();
  await project.request('/broken', 0);
  await project.reaches({ '/broken': 'failed' });
  project.write({ 'plan.md': plan('true', FIRST, broken, free) });
  await project.request('/freed', 0);
  project.write({ 'plan.md': plan('true', FIRST, later('back'), broken, free) });
  first.release();
  expect((await run).statuses).toEqual({ first: 'done', back: 'done', broken: 'failed', freed: 'done' });
});

test('an added task is kept from other runs, and a run that is killed after an edit resumes to its end', async () => {
  const first = held(does('echo made > first.txt'));
  const project = await Project.create({
    plan: plan('true', FIRST, '- [ ] queued: Make queued'),
    script: { '/first': [never, first.step] },
  });
  const expectAddedToBeClaimed = async () =>
    expect(await project.run(['orchestrate', 'plan.md', '--only', 'added'])).toMatchObject({
      code: 2,
      stderr: expect.stringContaining('is already running added'),
    });
  const { child, printed, ended } = project.start(['orchestrate', 'plan.md', '--json', '-j', '1']);
  await project.request('/first', 0);
  project.write({ 'plan.md': plan('true', FIRST, ADDED) });
  await expect.poll(() => printed.stdout).toContain('"plan.changed"');
  await expectAddedToBeClaimed();
  child.kill('SIGKILL');
  await ended;
  const resumed = project.resume();
  await project.request('/first', 1);
  await expectAddedToBeClaimed();
  first.release();
  expect([(await resumed).code, project.merged()]).toEqual([0, ['first', 'added']]);
});

test('in a shared folder an edit only warns, even that of an included plan alone', async () => {
  const first = held(does('echo made > first.txt'));
  const inner = '- [ ] door: Make a door\n  - run: touch door.txt';
  const project = await Project.create({
    git: false,
    files: { 'inner.md': plan('true', inner) },
    plan: plan('true', FIRST, `${later('room')}\n  - plan: inner.md`),
    script: { '/first': [first.step] },
  });
  const run = project.orchestrate();
  await project.request('/first', 0);
  project.write({ 'inner.md': plan('true', inner, ADDED) });
  first.release();
  const { code, stderr } = await run;
  expect([code, project.has('added.txt')]).toEqual([0, false]);
  expect(stderr).toContain('edit of room in plan.md is not followed');
});

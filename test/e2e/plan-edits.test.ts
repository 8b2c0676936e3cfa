import { expect, test } from 'vitest';
import { plan, Project } from '../support/project.ts';
import { does, held, type Script } from '../support/replies.ts';

const FIRST = '- [ ] first: Make first';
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

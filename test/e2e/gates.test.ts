import { expect, test } from 'vitest';
import { plan, Project, until } from '../support/project.ts';
import { bash, calls, does, report, type Script } from '../support/replies.ts';
import { writeFiles } from '../support/scratch.ts';

/** Notes where it ran and on which files. */
const LOGGED = 'echo "$(basename "$PWD"):" $(git ls-files "*.txt") >> "$OUT/gates"';
const runs = (project: Project) => project.sign('gates').trim().split('\n');

test('a gate that has passed on a tree is not run on it again', async () => {
  const project = await Project.create({
    plan: plan(LOGGED, '- [ ] a: A', '- [ ] b: B\n  - after: a'),
    script: { '/a': [does('touch a.txt')], '/b': [does('touch b.txt')] },
  });
  expect((await project.orchestrate()).code).toBe(0);
  expect(runs(project)).toEqual(['merged:', '1: a.txt', '1: a.txt b.txt']);
});

test('a package that a worker installed by hand does not pass for one that setup installs', async () => {
  const project = await Project.create({
    files: { '.gitignore': 'deps\n' },
    plan: plan('test ! -e a || test -e deps/extra', '- [ ] a: A'),
    script: { '/a': [does('sleep 0.05; touch a deps/extra')] },
  });
  const { task } = await project.orchestrate('--attempts', '1', '--setup', 'mkdir -p deps; touch deps/usual');
  expect(task('a').error?.message).toContain('on the merged result');
});

/** `first` holds the queue until all the others are waiting in it. */
async function queued(ids: string[], verdict: string, script: Script = {}) {
  const hold = `[ "$(basename "$PWD")" != merged ] || [ ! -e first.txt ] || { touch "$OUT/held"; ${until('go')}; }`;
  const project = await Project.create({
    files: { '.gitignore': 'ignored\n' },
    plan: plan(`${LOGGED}; ${hold}; ${verdict}`, ...['first', ...ids].map((id) => `- [ ] ${id}: Task`)),
    script: {
      '/first': [does('touch first.txt ignored')],
      ...Object.fromEntries(ids.map((id) => [`/${id}`, [does(`${until('held')}; touch ${id}.txt`)]])),
      ...script,
    },
  });
  const running = project.orchestrate('--attempts', '1');
  const waiting = async () => (await project.run(['tree', '--json'])).stdout.match(/in the merge queue/g)?.length;
  await expect.poll(waiting).toBe(ids.length + 1);
  writeFiles(project.out, { go: '' });
  return { project, ...(await running), merges: runs(project).filter((line) => line.startsWith('merged: ')) };
}

test('the tasks that wait in the queue are gated as one batch, and each still gets its own commit', async () => {
  const { project, code, merges, events } = await queued(['a', 'b', 'c', 'd'], 'true');
  expect([code, project.merged().sort()]).toEqual([0, ['a', 'b', 'c', 'd', 'first']]);
  expect(merges).toEqual(['merged: first.txt', 'merged: a.txt b.txt c.txt d.txt first.txt']);
  expect(events.findLast((event) => event.type === 'check')).toMatchObject({ tasks: { length: 4 } });
});

test('a batch that fails is bisected, on no tree twice, and only the task that broke it is turned away', async () => {
  const { project, statuses, merges, task } = await queued(
    ['a', 'b', 'c', 'd', 'e', 'f'],
    '! { test -e first.txt && test -e d.txt; }',
  );
  expect([statuses.d, project.merged().sort()]).toEqual(['failed', ['a', 'b', 'c', 'e', 'f', 'first']]);
  expect([task('d').error?.message, merges]).toEqual([
    expect.stringContaining('on the merged result'),
    [...new Set(merges)],
  ]);
  expect(merges.at(-1)).toMatch(/^merged: a.txt b.txt c.txt (d.txt )?e.txt f.txt/);
});

test('of two in a batch that conflict, one merges and the other resolves it', async () => {
  const writes = (id: string) => [does(`${until('held')}; echo ${id} > same`), does('echo both > same')];
  const { project, code } = await queued(['a', 'b'], 'true', { '/a': writes('a'), '/b': writes('b') });
  expect([code, project.read('same'), project.server.requests.length]).toEqual([0, 'both\n', 4]);
});

const TEST_FIRST = ['- [ ] red: Add a failing test\n  - verify: none', '- [ ] green: Make it pass\n  - after: red'];
const PASSES = 'test ! -e test || test -e code';

test('a task with no gate may leave the branch red for the one that follows it, and holds up no other', async () => {
  const project = await Project.create({
    plan: plan(PASSES, ...TEST_FIRST, '- [ ] other: Unrelated'),
    script: { '/red': [does('touch test')], '/green': [does('touch code')], '/other': [does('touch other')] },
  });
  const printed = await project.command('orchestrate', 'plan.md', '-j', '1', '--only', 'red,green,other');
  expect([project.merged().sort(), project.server.requests.length]).toEqual([['green', 'other', 'red'], 3]);
  expect(printed.match(/^\w+(?=.*\(no gate\))/gm)).toEqual(['red']);
});

test('what is still red at the end does not land', async () => {
  const project = await Project.create({
    plan: plan(PASSES, ...TEST_FIRST, '- [ ] other: Unrelated'),
    script: {
      '/red': [does('touch test')],
      '/green': [calls(report('No.', 'failed'))],
      '/other': [does('touch other')],
    },
  });
  const { code, result, statuses } = await project.orchestrate('-j', '1');
  expect([code, statuses, project.merged()]).toEqual([1, { red: 'done', green: 'failed', other: 'done' }, []]);
  expect([result.error?.message, project.read('plan.md').includes('[x]')]).toEqual([
    expect.stringContaining('does not pass as a whole'),
    false,
  ]);
});

test("conflict markers of a worker's own making go back, unless the file is declared to hold them", async () => {
  const markers = String.raw`printf '<<<<<<< a\nx\n=======\ny\n>>>>>>> b\n'`;
  const project = await Project.create({
    plan: '- [ ] a: A',
    script: {
      '/a': [
        does(String.raw`${markers} | tee code > fixture; printf 'Heading\n=======\n' > doc`),
        does('echo x > code; echo "fixture conflict-marker-size=32" > .gitattributes'),
      ],
    },
  });
  expect((await project.orchestrate()).code).toBe(0);
  expect(project.requests('/a')[1]?.news).toContain('leaves conflict markers in code, fixture.');
});

test('gate_jobs limits how many gates run at once', async () => {
  const project = await Project.create({
    config: '[orchestrate]\ngate_jobs = 1',
    plan: plan('mkdir "$OUT/alone" && sleep 0.1 && rmdir "$OUT/alone"', '- [ ] a: A', '- [ ] b: B', '- [ ] c: C'),
    server: { respond: ({ agent }) => calls(bash(`touch .${agent}`), report()) },
  });
  expect((await project.orchestrate('--attempts', '1')).code).toBe(0);
});

import { expect, test } from 'vitest';
import { plan, Project, until } from '../support/project.ts';
import { bash, calls, does, report, type Script } from '../support/replies.ts';
import { writeFiles } from '../support/scratch.ts';

/** Notes where it ran and on which files. */
const LOGGED = 'echo "$(basename "$PWD"):" $(git ls-files "*.txt") >> "$OUT/gates"';
const runs = (project: Project) => project.sign('gates').trim().split('\n');

test('a gate that has passed on a tree is run on it again only once, in a fresh checkout', async () => {
  const project = await Project.create({
    plan: plan(LOGGED, '- [ ] a: A', '- [ ] b: B\n  - after: a'),
    script: { '/a': [does('touch a.txt')], '/b': [does('touch b.txt')] },
  });
  expect((await project.orchestrate()).code).toBe(0);
  expect(runs(project)).toEqual(['merged:', '1: a.txt', '1: a.txt b.txt', 'merged: a.txt b.txt']);
});

test.each([
  ['installed a package by hand', 'touch deps/extra'],
  ['edited a copied file', 'echo extra >> .env'],
  ['hid an edit from git', 'git update-index --skip-worktree README.md; echo extra >> README.md'],
])('a pass that came of a worker having %s does not count', async (_, command) => {
  const project = await Project.create({
    files: { '.gitignore': 'deps\n.env\n' },
    plan: `---\ncopy: [.env]\nverify: test ! -e a || test -e deps/extra || grep -q extra .env README.md\n---\n- [ ] a: A`,
    script: { '/a': [does(`touch a; ${command}`)] },
  });
  project.write({ '.env': '' });
  const { task } = await project.orchestrate('--attempts', '1', '--setup', 'mkdir -p deps; touch deps/usual');
  expect(task('a').error?.message).toContain('on the merged result');
});

/** `first` holds the queue until all the others are waiting in it. */
async function queued(
  ids: string[],
  verdict: string,
  script: Script = {},
  meanwhile?: (project: Project) => Promise<unknown>,
) {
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
  const waiting = async () =>
    (await project.reaches({})).agents.filter(({ action }) => action === 'in the merge queue').length;
  await expect.poll(waiting).toBe(ids.length + 1);
  await meanwhile?.(project);
  writeFiles(project.out, { go: '' });
  const run = await running;
  // The last is that of the fresh checkout.
  return {
    project,
    ...run,
    merges: runs(project)
      .filter((line) => line.startsWith('merged: '))
      .slice(0, -1),
  };
}

test('the tasks that wait in the queue are gated as one batch, and each still gets its own commit', async () => {
  const { project, code, merges, events } = await queued(['a', 'b', 'c', 'd'], 'true');
  expect([code, project.merged().sort()]).toEqual([0, ['a', 'b', 'c', 'd', 'first']]);
  expect(merges).toEqual(['merged: first.txt', 'merged: a.txt b.txt c.txt d.txt first.txt']);
  expect(events.findLast((event) => event.type === 'check' && event.stage === 'merged')).toMatchObject({
    tasks: { length: 4 },
  });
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
  const writes = (id: string) => [does(`${until('held')}; echo ${id} > same`), does('(echo a; echo b) > same')];
  const { project, code } = await queued(['a', 'b'], 'true', { '/a': writes('a'), '/b': writes('b') });
  expect([code, project.read('same'), project.server.requests.length]).toEqual([0, 'a\nb\n', 4]);
});

/** Each test needs its code. */
const PASSES = 'for t in test-*; do [ ! -e $t ] || [ -e code-${t#test-} ] || exit 1; done';
const pair = (n: number) => [
  `- [ ] red${n}: Add a failing test\n  - verify: none`,
  `- [ ] green${n}: Make it pass\n  - after: red${n}`,
];

test.each(['1', '8'])('with %s jobs, tests that fail on purpose reach only the tasks that mend them', async (jobs) => {
  const project = await Project.create({
    plan: plan(PASSES, ...pair(1), ...pair(2), '- [ ] x: Unrelated', '- [ ] y: Unrelated\n  - after: x'),
    server: {
      respond: ({ agent }) => does(`touch ${agent.slice(1).replace('red', 'test-').replace('green', 'code-')}`),
    },
  });
  const printed = await project.command('orchestrate', 'plan.md', '-j', jobs, '--attempts', '1');
  expect([project.merged().sort(), project.branches()]).toEqual([
    ['green1', 'green2', 'red1', 'red2', 'x', 'y'],
    ['main'],
  ]);
  expect(printed.match(/^\w+(?=.*\(no gate\))/gm)).toEqual(['red1', 'red2']);
});

test('red work that nothing mends fails and keeps its branch, and the rest lands', async () => {
  const project = await Project.create({
    plan: plan(
      PASSES,
      ...pair(1),
      '- [ ] red2: Add a failing test\n  - verify: none',
      '- [ ] other: Happens to mend that',
    ),
    script: {
      '/red1': [does('touch test-1')],
      '/green1': [calls(report('No.', 'failed'))],
      '/red2': [does('touch test-2')],
      '/other': [does('touch code-2')],
    },
  });
  const { code, statuses, task } = await project.orchestrate('-j', '1');
  expect([code, statuses]).toEqual([1, { red1: 'failed', green1: 'failed', red2: 'done', other: 'done' }]);
  expect([project.merged().sort(), project.has('test-1'), project.merged(task('red1').branch!)]).toEqual([
    ['other', 'red2'],
    false,
    ['red1'],
  ]);
  expect(project.read('plan.md')).toContain('[ ] red1');
});

test('a task that waits in the queue is cancelled at once, and the rest of it carry on', async () => {
  const { project, statuses } = await queued(['a', 'b'], 'true', {}, (waiting) => waiting.command('cancel', 'a'));
  expect([statuses.a, project.merged()]).toEqual(['cancelled', ['first', 'b']]);
});

test("conflict markers of a worker's own making go back, unless the file is declared to hold them", async () => {
  const markers = String.raw`printf '<<<<<<< a\nx\n=======\ny\n>>>>>>> b\n'`;
  const project = await Project.create({
    files: { '.gitattributes': 'code -diff\n' },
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

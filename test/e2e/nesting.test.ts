import { expect, test } from 'vitest';
import { plan, Project, until } from '../support/project.ts';
import { bash, call, calls, does, report, says, spawn, wait } from '../support/replies.ts';

const isolated = (name: string) => spawn(name, { isolation: 'worktree' });

test("children in worktrees are gated and merged into the root's checkout, and a conflict goes back", async () => {
  const project = await Project.create({
    files: { f: 'base\n' },
    config: '[orchestrate]\nverify = "! grep -q BUG f"',
    script: {
      '/': [
        calls(isolated('a'), isolated('b'), isolated('asks'), wait({ agents: ['a'] })),
        calls(bash('touch "$OUT/a-in"'), wait()),
        says('Done.'),
      ],
      '/a': [does('echo BUG > f'), does('echo a > f')],
      '/b': [does(`echo b > f; ${until('a-in')}`), does('echo ab > f')],
      '/asks': [says('Nothing needs changing.')],
    },
  });
  project.write({ 'notes.txt': 'mine\n' });
  const { code, statuses } = await project.prompt();
  expect([code, statuses, project.read('f'), project.merged()]).toEqual([
    0,
    { a: 'done', b: 'done', asks: 'done' },
    'ab\n',
    ['a', 'b'],
  ]);
  expect(project.requests('/')[1]?.news).toMatch(/will not see your uncommitted changes to notes\.txt[^]*Merged as/);
  expect(project.requests('/b')[1]?.news).toContain('conflicts');
  expect([project.branches(), project.git('status', '--short')]).toEqual([['main'], '?? notes.txt']);
});

test("a child whose work overlaps the user's edits fails, and keeps its branch", async () => {
  const project = await Project.create({
    script: { '/': [calls(isolated('a'), wait()), says('Done.')], '/a': [does('echo theirs > README.md')] },
  });
  project.write({ 'README.md': 'mine\n' });
  const { task } = await project.prompt();
  expect(project.requests('/')[1]?.news).toMatch(/outcome="failed">\nLandingBlocked.*Its work is on myco\//);
  expect([project.read('README.md'), project.git('show', `${task('a').branch}:README.md`)]).toEqual([
    'mine\n',
    'theirs',
  ]);
});

test("a worker's child sees its files and merges into its worktree, and a failed one's branch comes home", async () => {
  const project = await Project.create({
    plan: plan('! test -e bad', '- [ ] api: A'),
    script: {
      '/api': [
        calls(bash('echo 1 > draft')),
        calls(isolated('good'), isolated('bad'), wait()),
        does('cat copy > final'),
      ],
      '/api/good': [does('cp draft copy')],
      '/api/bad': Array(3).fill(does('echo kept > bad')),
    },
  });
  const { code, task } = await project.orchestrate('-j', '1');
  expect([code, project.read('final'), project.has('bad'), project.merged()]).toEqual([
    0,
    '1\n',
    false,
    ['api/good', 'api'],
  ]);
  // Children that are spawned together may be listed in either order.
  const bad = task('api').subtasks.find(({ id }) => id === 'bad');
  expect(project.git('show', `${bad?.branch}:bad`)).toBe('kept');
});

const OUTER = plan(
  'true',
  '- [ ] base: B',
  '- [ ] sub: S\n  - after: base\n  - plan: plans/inner.md',
  '- [ ] last: L\n  - after: sub',
);
const INNER = '# Inner context\n\n- [ ] x: X\n- [ ] y: Y\n  - after: x\n';

test.each([[[]], [['--isolation', 'none']]])(
  'a task runs another plan as its subtree, with one slot %j',
  async (flags) => {
    const project = await Project.create({
      plan: OUTER,
      files: { 'plans/inner.md': INNER },
      script: {
        '/base': [does('echo 1 > base')],
        '/sub/x': [does('cp base x')],
        '/sub/y': [does('cp x y', 'y is a copy.')],
        '/last': [does('cp y last')],
      },
    });
    const { code, task } = await project.orchestrate('-j', '1', ...flags);
    expect([code, project.read('last'), project.branches()]).toEqual([0, '1\n', ['main']]);
    expect(project.merged()).toEqual(flags.length ? [] : ['base', 'sub/x', 'sub/y', 'sub', 'last']);
    expect([project.read('plan.md'), project.read('plans/inner.md')]).toEqual(
      [OUTER, INNER].map((source) => source.replaceAll('[ ]', '[x]')),
    );
    expect(task('sub').subtasks.map(({ path }) => path)).toEqual(['/sub/x', '/sub/y']);
    expect([
      project.requests('/sub/x')[0]?.text.includes('Inner context'),
      project.requests('/last')[0]?.text.includes('y is a copy'),
    ]).toEqual([true, true]);
  },
);

test('when a subplan fails, its task fails, none of it lands, and all of its work is on branches', async () => {
  const project = await Project.create({
    plan: OUTER,
    files: { 'plans/inner.md': INNER },
    script: {
      '/base': [does('touch base')],
      '/sub/x': [does('echo x > x')],
      '/sub/y': [calls(bash('echo y > y'), report('No.', 'failed'))],
    },
  });
  const { statuses, task } = await project.orchestrate();
  expect([statuses, project.has('x'), project.read('plans/inner.md')]).toEqual([
    { base: 'done', sub: 'failed', last: 'skipped' },
    false,
    INNER,
  ]);
  expect([
    project.git('show', `${task('sub').branch}:x`),
    project.git('show', `${task('sub').subtasks[1]?.branch}:y`),
  ]).toEqual(['x', 'y']);
});

test('when the result of a subplan is sent back, a worker is called in', async () => {
  const project = await Project.create({
    plan: '- [ ] sub: S\n  - plan: inner.md\n  - verify: test -f glue',
    files: { 'inner.md': '- [ ] x: X' },
    script: { '/sub/x': [does('touch x')], '/sub': [does('cp x glue')] },
  });
  expect((await project.orchestrate()).code).toBe(0);
  expect(project.requests('/sub')[0]?.text).toMatch(/Other workers have done this task[^]*not accepted/);
});

test.each([
  ['includes itself', '- [ ] a: A\n  - plan: ./plan.md', /plan\.md:1: a plan includes itself/],
  [
    'includes itself at a remove',
    '- [ ] a: A\n  - plan: d/other.md',
    /plan\.md includes d\/other\.md includes plan\.md/,
  ],
  ['includes a missing file', '- [ ] a: A\n  - plan: gone.md', /plan\.md:1: gone\.md: there is no such file/],
])('a plan that %s is refused before anything starts, also in a dry run', async (_, source, message) => {
  const project = await Project.create({ plan: source, files: { 'd/other.md': '- [ ] b: B\n  - plan: ../plan.md' } });
  for (const flags of [[], ['--dry-run']]) {
    expect(await project.run(['orchestrate', 'plan.md', ...flags])).toMatchObject({
      code: 2,
      stderr: expect.stringMatching(message),
    });
  }
  expect(project.sessions()).toEqual([]);
});

test('the root agent runs a plan file, and hears how each task ended', async () => {
  const project = await Project.create({
    plan: plan('true', '- [ ] a: A', '- [ ] b: B\n  - role: explorer'),
    script: {
      '/': [
        calls(call('orchestrate', { plan: 'gone.md' }), call('orchestrate', { plan: 'plan.md' }), wait()),
        says('Half done.'),
      ],
      '/plan/a': [does('touch a', 'Made a.')],
      '/plan/b': [calls(bash('touch b')), calls(report('I may only read.', 'failed'))],
    },
  });
  await project.prompt();
  expect(project.requests('/')[1]?.news).toMatch(
    /no such file[^]*outcome="failed">\nTasksFailed: 1 of 2[^]*- b \(failed\).*only read[^]*- a \(done\): Made a\./,
  );
  expect([
    project.has('a'),
    project.read('plan.md').includes('[x] a'),
    project.requests('/plan/b')[1]?.results[0]?.isError,
  ]).toEqual([true, true, true]);
});

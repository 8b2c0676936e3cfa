import { existsSync, readFileSync, renameSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { parseRun, plan, Project, until, type ProjectOptions } from '../support/project.ts';
import { byTurn, calls, does, hangsOnce, report } from '../support/replies.ts';
import { writeFiles } from '../support/scratch.ts';

/* Old build output decides nothing: not that broken work lands, and not that good work fails. */

/** Builds into an ignored folder and never cleans it. Each source names, on its lines, the others that it needs. */
const BUILDS = 'mkdir -p dist; cp src/* dist; for needed in $(cat src/*); do test -e "dist/$needed" || exit 1; done';
const SOURCES = { '.gitignore': 'dist\n', 'src/main': 'helper\n', 'src/helper': '' };

const TASKS = [
  '- [ ] early: Task',
  '- [ ] deletes: Task\n  - after: early',
  '- [ ] follows: Task\n  - after: deletes',
  '- [ ] other: Task\n  - after: early',
];
const stale = (second: ReturnType<typeof does> | ReturnType<typeof hangsOnce>): ProjectOptions => ({
  files: SOURCES,
  plan: plan(BUILDS, ...TASKS),
  server: {
    respond: byTurn({
      '/early': [does('touch early')],
      '/deletes': [does('rm src/helper; touch tidied'), second],
      '/follows': [does('touch follows; git add follows; git commit -qm own', 'Followed.')],
      '/other': [does('touch other')],
    }),
  },
});
const MENDS = does(': > src/main');

test('work that passes only on old build output is sent back, and all lands once it is mended', async () => {
  const project = await Project.create(stale(MENDS));
  const { code, result, task, stderr } = await project.orchestrate('-j', '1');
  expect([code, project.merged().sort(), project.branches()]).toEqual([
    0,
    ['deletes', 'early', 'follows', 'other'],
    ['main'],
  ]);
  expect(project.git('ls-files').split('\n')).toEqual([
    '.gitignore',
    'README.md',
    'early',
    'follows',
    'other',
    'src/main',
    'tidied',
  ]);
  expect(stderr).toMatch(/The work of deletes .* fails in a fresh checkout/);
  expect([task('deletes').attempts, task('follows').summary, project.server.requests.length]).toEqual([
    2,
    'Followed.',
    5,
  ]);
  for (const { commit } of result.tasks) project.git('merge-base', '--is-ancestor', commit!, 'HEAD');
  expect(await project.command('report')).toContain('deletes');
});

test('if it is not mended, it and what follows it stay out, on their branches, and the rest lands', async () => {
  const project = await Project.create(stale(calls(report('No.', 'failed'))));
  const { code, statuses, result } = await project.orchestrate('-j', '1');
  expect([code, statuses]).toEqual([1, { early: 'done', deletes: 'failed', follows: 'skipped', other: 'done' }]);
  expect([project.merged(), project.has('src/helper'), project.has('follows')]).toEqual([
    ['early', 'other'],
    true,
    false,
  ]);
  expect(project.git('ls-tree', '--name-only', `myco/${result.session}/tasks/follows`)).toContain('follows');
  expect(project.read('plan.md').match(/\[x\] \w+/g)).toEqual(['[x] early', '[x] other']);
});

test('a run that is killed after work was taken back resumes, and lands each task once', async () => {
  const project = await Project.create(stale(hangsOnce(MENDS)));
  await project.kill(['orchestrate', 'plan.md', '-j', '1'], () => project.request('/deletes', 1));
  const { code } = await project.resume();
  expect([code, project.merged().sort(), project.branches()]).toEqual([
    0,
    ['deletes', 'early', 'follows', 'other'],
    ['main'],
  ]);
});

test("a task's own gate is held to a fresh checkout too, unless a later task undid what it looks for", async () => {
  const project = await Project.create({
    files: SOURCES,
    plan: [`- [ ] a: A\n  - verify: ${BUILDS}; test ! -e b`, `- [ ] b: B\n  - after: a\n  - verify: ${BUILDS}`].join(
      '\n',
    ),
    script: { '/a': [does('touch a')], '/b': [does('rm src/helper; touch b')] },
  });
  expect((await project.orchestrate('--attempts', '1')).statuses).toEqual({ a: 'done', b: 'failed' });
});

/** `setup` builds `dist/`, and `bad` breaks the source without a gate noticing. */
const BUILT_BY_SETUP = { '.gitignore': 'dist\n', 'src/answer': 'right\n' };
const builtBySetup = (...lines: string[]) => `---\nsetup: cp -R src dist\n${lines.join('\n')}\n`;
const bad = [does('echo wrong > src/answer')];

test("a task that meets another's breakage in a clean setup pays nothing for it, and lands", async () => {
  const project = await Project.create({
    files: BUILT_BY_SETUP,
    plan: builtBySetup(
      'verify: grep -q right dist/answer\n---',
      '- [ ] bad: B\n- [ ] sequel: S\n  - after: bad\n  - run: touch sequel',
      '- [ ] good: G',
      '- [ ] next: N\n  - after: good',
    ),
    script: { '/bad': bad, '/good': [does('echo {} > package.json')], '/next': [does('touch next')] },
  });
  const { statuses, task } = await project.orchestrate('-j', '1', '--attempts', '1');
  expect([statuses, task('good').attempts]).toEqual([
    { bad: 'failed', sequel: 'skipped', good: 'done', next: 'done' },
    1,
  ]);
  expect([project.merged(), project.read('src/answer'), project.has('package.json')]).toEqual([
    ['good', 'next'],
    'right\n',
    true,
  ]);
});

test('an earlier stale pass is found although a later task has passed in a fresh checkout', async () => {
  const project = await Project.create({
    files: BUILT_BY_SETUP,
    plan: builtBySetup(
      '---',
      '- [ ] bad: B\n  - verify: grep -q right dist/answer',
      '- [ ] good: G\n  - verify: test -e dist/more',
    ),
    script: { '/bad': bad, '/good': [does('touch src/more')] },
  });
  expect((await project.orchestrate('-j', '1', '--attempts', '1')).statuses).toEqual({ bad: 'failed', good: 'done' });
});

test('an outage that fails setup costs no attempt, and a resume goes on with the same work', async () => {
  const project = await Project.create({
    plan: `---\nsetup: test ! -e "$OUT/outage"\nverify: "true"\n---\n- [ ] a: A`,
    script: { '/a': [does('touch "$OUT/outage" package.json')] },
  });
  const { statuses, result } = await project.orchestrate();
  expect([statuses, result.resumable]).toEqual([{ a: 'pending' }, true]);
  rmSync(join(project.out, 'outage'));
  expect([(await project.resume()).code, project.has('package.json'), project.server.requests.length]).toEqual([
    0,
    true,
    1,
  ]);
});

/** An npm workspace whose library builds `dist/` when it is installed. */
const WORKSPACE = {
  '.gitignore': 'node_modules\ndist\n',
  '.npmrc': 'offline=true\naudit=false\nfund=false\nupdate-notifier=false\n',
  'package.json': JSON.stringify({ private: true, workspaces: ['library'] }),
  'library/package.json': JSON.stringify({
    name: 'library',
    version: '1.0.0',
    main: 'dist/add.js',
    scripts: { prepare: 'mkdir -p dist && cp add.js dist' },
  }),
  'library/add.js': 'exports.add = (a, b) => a + b;\n',
  'test.js': "require('assert').equal(require('library').add(1, 2), 3);\n",
};

test('what an inferred setup built from older sources neither passes broken work nor fails good work', async () => {
  const project = await Project.create({
    files: WORKSPACE,
    plan: plan('node test.js', '- [ ] breaks: Task', '- [ ] adds: Task'),
    script: {
      '/breaks': [does("echo 'exports.add = (a, b) => a - b;' > library/add.js")],
      '/adds': [does(`echo 'exports.one = 1;' >> library/add.js; echo "require('library').one.valueOf();" >> test.js`)],
    },
  });
  const { statuses, stderr } = await project.orchestrate('--attempts', '1', '--only', 'breaks');
  expect([statuses.breaks, project.merged()]).toEqual(['failed', []]);
  expect(stderr).toContain('myco infers `npm install --no-package-lock`');
  expect((await project.orchestrate('--attempts', '1', '--only', 'adds')).statuses.adds).toBe('done');
}, 180_000);

test.each(['package.json', 'pyproject.toml', 'requirements/test.txt', 'install.sh'])(
  'setup runs again, from clean, when %s changes',
  async (file) => {
    const install = 'mkdir .venv && git grep -h ^# > .venv/installed # Fails over its own output.\n# End.\n';
    const project = await Project.create({
      files: { '.gitignore': '.venv\n', 'install.sh': install },
      plan: `---\nsetup: sh install.sh\nverify: test ! -e a || grep -q bumped .venv/installed\n---\n- [ ] a: A`,
      script: { '/a': [does(`touch a; mkdir -p requirements; echo '# bumped' >> ${file}`)] },
    });
    const { code, events } = await project.orchestrate('--attempts', '1');
    expect([code, events.filter((event) => event.type === 'check' && !event.passed)]).toEqual([0, []]);
  },
);

test('no task is blamed if the base itself no longer passes, and a resume lands the work', async () => {
  const project = await Project.create({
    plan: `---\nsetup: test ! -e "$OUT/outage"\nverify: "true"\n---\n- [ ] a: A\n  - verify: test -e "$OUT/over" || touch "$OUT/outage"`,
    script: { '/a': [does('touch a')] },
  });
  const { result } = await project.orchestrate();
  expect([result.error?.message, result.resumable]).toEqual([
    expect.stringContaining('even the commit that it began from'),
    true,
  ]);
  renameSync(join(project.out, 'outage'), join(project.out, 'over'));
  expect([(await project.resume()).code, project.merged()]).toEqual([0, ['a']]);
});

test('gates that collide all land, take turns from then on, and are named in the summary', async () => {
  const ids = ['a', 'b', 'c', 'd'];
  // The first gate of a task holds the port until another has found it taken.
  const binds = `mkdir "$OUT/port" || { touch "$OUT/collided"; exit 1; }; [ -z "$MYCO_TASK" ] || ${until('collided')}; rmdir "$OUT/port"`;
  const project = await Project.create({
    plan: plan(binds, ...ids.map((id) => `- [ ] ${id}: Task`)),
    server: { respond: ({ agent }) => does(`touch .${agent}`) },
  });
  const { code, result } = await project.orchestrate('--attempts', '1');
  expect([code, project.merged().sort(), result.text]).toEqual([0, ids, expect.stringContaining('flaky or colliding')]);
});

test("a long gate's output can be watched while it runs", async () => {
  const project = await Project.create({
    plan: `- [ ] a: A\n  - verify: echo so far so good; ${until('go')}`,
    script: { '/a': [does('touch a')] },
  });
  const { printed, ended } = project.runInBackground(['orchestrate', 'plan.md', '--json']);
  await expect.poll(() => printed.stderr, { timeout: 60_000 }).toContain('The gate of a is still running');
  const file = /tail -f (\S+)/.exec(printed.stderr)![1]!;
  expect(readFileSync(file, 'utf8')).toBe('so far so good\n');
  writeFiles(project.out, { go: '' });
  expect([parseRun(await ended).code, existsSync(file)]).toEqual([0, false]);
});

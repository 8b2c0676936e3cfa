import { readdirSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { mark } from '../support/marks.ts';
import type { SeenRequest } from '../support/model-server/index.ts';
import { needs, pidIn } from '../support/processes.ts';
import { parseRun, plan, Project, until } from '../support/project.ts';
import { bash, calls, does, edit, held, report } from '../support/replies.ts';
import { scratch, writeFiles } from '../support/scratch.ts';

const touchesItsName = { respond: ({ agent }: SeenRequest) => does(`touch .${agent}`) };
const run = async (project: Project, file: string, cwd: string) =>
  parseRun(await project.run(['orchestrate', file, '--json'], { cwd }));

test('a worktree is set up once and keeps its ignored files, and nothing else passes from task to task', async () => {
  const look =
    'git status --porcelain; git stash list; git branch --format="%(refname:lstrip=-1)"; git config my.key; cat .env README.md; ls -A';
  const litter = [
    'touch a build/cached secret; echo secret >> .git/info/exclude; git config my.key 1; git branch aside',
    'git update-index --assume-unchanged README.md; echo "A PROJECT." > README.md',
  ].join('; ');
  const project = await Project.create({
    files: { '.gitignore': 'build\n.env\n' },
    plan: `---\ncopy: [.env]\nsetup: mkdir -p build; echo "$MYCO_TASK" >> "$OUT/setups"\n---\n- [ ] a: A\n- [ ] b: B\n- [ ] c: C\n- [ ] d: D\n`,
    script: {
      '/a': [does(litter)],
      '/b': [does(`{ ${look}; ls build; } > "$OUT/b"`)],
      '/c': [calls(bash('touch c build/broken'), report('No.', 'failed'))],
      '/d': [does('ls . build > "$OUT/d"')],
    },
  });
  project.write({ '.env': 'copied\n' });
  await project.orchestrate('-j', '1');
  expect(project.sign('b').trim().split('\n')).toEqual([
    'main',
    'b',
    'copied',
    'A project.',
    '.env',
    '.git',
    '.gitignore',
    'README.md',
    'a',
    'build',
    'plan.md',
    'cached',
  ]);
  // The merge queue has a checkout of its own, made afresh for the last gate, and the worktree of a task that failed is not used again.
  expect([project.sign('setups'), project.sign('d')]).toEqual([
    '\na\nd\n\n',
    expect.not.stringMatching(/^(c|broken)$/m),
  ]);
  expect(readdirSync(join(project.sessions()[0]!, 'work', 'trees'))).toEqual([]);
});

test('packages are installed for later tasks while the one before them works, and again if it changes a manifest', async () => {
  const project = await Project.create({
    files: { '.gitignore': 'node_modules\n', 'bun.lock': 'old\n' },
    plan: '---\nsetup: bun install\n---\n- [ ] a: A\n- [ ] b: B\n  - after: a\n- [ ] c: C\n  - after: a\n',
    script: {
      '/a': [does(`${until('old-')}; echo new > bun.lock`)],
      '/b': [does(`cp node_modules/lock b; touch "$OUT/b"; ${until('c')}`)],
      '/c': [does(`cp node_modules/lock c; touch "$OUT/c"; ${until('b')}`)],
    },
  });
  const install =
    'mkdir node_modules; cp bun.lock node_modules/lock; case $PWD in */trees/*) touch "$OUT/$(cat bun.lock)-$MYCO_TASK";; esac';
  writeFiles(project.out, { 'bin/bun': `#!/bin/sh\n${install}` });
  const env = { PATH: `${project.out}/bin:${project.env.PATH}` };
  const { code, stderr } = await project.run(['orchestrate', 'plan.md'], { env });
  expect([code, project.read('b'), project.read('c')], stderr).toEqual([0, 'new\n', 'new\n']);
});

test.for([
  ['logs/refs/heads', ''],
  ['myco-set-up', 'myco'],
])('a link that setup leaves at .git/%s leads myco to change nothing outside the worktree', async ([link, target]) => {
  const outside = scratch({ myco: 'mine' });
  const setup = `git config core.logAllRefUpdates false; rm -r .git/logs; mkdir -p .git/logs/refs; ln -s ${outside}/${target} .git/${link}`;
  const project = await Project.create({ plan: `---\nsetup: ${setup}\n---\n- [ ] a: A\n`, server: touchesItsName });
  const { stderr } = await project.run(['orchestrate', 'plan.md']);
  expect(readFileSync(join(outside, 'myco'), 'utf8')).toBe('mine');
  expect(stderr).toContain('is outside your folder');
});

test('work of a few files adds no pack to the repository, and work of many adds one', async () => {
  const project = await Project.create({
    plan: '- [ ] few: Few\n- [ ] many: Many\n',
    script: { '/few': [does('touch few')], '/many': [does('for n in $(seq 100); do echo $n > $n.txt; done')] },
  });
  await project.orchestrate();
  expect([project.read('100.txt'), project.git('count-objects', '-v')]).toEqual([
    '100\n',
    expect.stringMatching(/^packs: 1$/m),
  ]);
});

const DAEMON = `setsid sh -c '${mark('daemon')}; exec sleep 600' >/dev/null 2>&1 & ${until('daemon')}`;

test.for([
  ['changed a copied file', 'echo changed > .env', ''],
  // The sandbox ends a daemon with its worker.
  ['left a daemon in it', DAEMON, '', 'mode = "off"'],
  ['did nothing amiss, with reuse turned off', 'true', '[orchestrate]\nreuse_worktrees = false'],
])('a worktree is not used again after a worker that %s', async ([, command = '', config, sandbox], context) => {
  if (command.includes('setsid')) needs('setsid', context);
  const project = await Project.create({
    config,
    sandbox,
    files: { '.gitignore': '.env\n' },
    plan: '---\ncopy: [.env]\nsetup: echo set >> .env\n---\n- [ ] a: A\n- [ ] b: B\n  - after: a',
    script: { '/a': [does(`pwd > a; ${command}`)], '/b': [does('pwd > b; cp .env seen')] },
  });
  project.write({ '.env': 'copied\n' });
  await project.orchestrate();
  expect([project.read('seen'), project.read('a') === project.read('b')]).toEqual(['copied\nset\n', false]);
});

test('in the sandbox, a daemon has ended before the next worker starts', async (context) => {
  needs('setsid', context);
  const next = held(does('touch b'));
  const project = await Project.create({
    plan: '- [ ] a: A\n- [ ] b: B\n  - after: a',
    script: { '/a': [does(`touch a; ${DAEMON}`)], '/b': [next.step] },
  });
  const running = project.orchestrate();
  await project.request('/b', 0);
  expect((await project.marked('daemon')).isRunning()).toBe(false);
  next.release();
  expect((await running).code).toBe(0);
});

test('eight tasks start at once in a clone whose config is locked, and leave nothing behind', async () => {
  const ids = ['a', 'b', 'c', 'd', 'e', 'f', 'g', 'h'];
  const project = await Project.create({ server: touchesItsName });
  const clone = join(project.out, 'clone');
  project.git('clone', '--quiet', '--bare', '.', '../bare.git');
  project.git('clone', '--quiet', '-c', 'user.name=Test', '-c', 'user.email=test@myco.invalid', '../bare.git', clone);
  writeFiles(clone, { '.git/config.lock': '', 'plan.md': plan('true', ...ids.map((id) => `- [ ] ${id}: Task`)) });
  expect((await run(project, 'plan.md', clone)).code).toBe(0);
  const git = (...args: string[]) => project.git('-C', clone, ...args).split('\n');
  expect([git('ls-files').length, git('branch'), git('worktree', 'list').length]).toEqual([9, ['* main'], 1]);
});

test('a plan in a subfolder with spaces is run from there, on a detached HEAD', async () => {
  const project = await Project.create({
    files: { 'my specs/the plan.md': plan('true', '- [ ] a: A') },
    server: touchesItsName,
  });
  const start = project.git('rev-parse', 'HEAD');
  project.git('switch', '--quiet', '--detach');
  const { code, result } = await run(project, 'the plan.md', join(project.dir, 'my specs'));
  expect([code, result.text, project.merged(), project.git('rev-parse', 'main')]).toEqual([
    0,
    expect.stringContaining('detached'),
    ['a'],
    start,
  ]);
  expect([project.has('a'), project.read('my specs/the plan.md')]).toEqual([true, expect.stringContaining('[x] a')]);
});

test('in a linked worktree, the work lands there, through the hooks of the repository', async () => {
  const project = await Project.create({ files: { 'plan.md': plan('true', '- [ ] a: A') }, server: touchesItsName });
  project.write({ '.git/hooks/pre-commit': '#!/bin/sh\necho ran > "$OUT/hook"' });
  project.git('worktree', 'add', '--quiet', '-b', 'feature', '../linked');
  expect((await run(project, 'plan.md', join(project.out, 'linked'))).code).toBe(0);
  expect([project.merged('feature'), project.merged(), project.has('a'), project.sign('hook')]).toEqual([
    ['a'],
    [],
    false,
    'ran\n',
  ]);
});

test('a submodule that setup fills is there for every task, and stays as it was', async () => {
  const project = await Project.create({
    plan: plan('test -e lib/README.md', '- [ ] a: A', '- [ ] b: B\n  - after: a'),
    server: touchesItsName,
  });
  const git = ['-c', 'protocol.file.allow=always'];
  project.git('clone', '--quiet', '.', '../lib');
  project.git(...git, 'submodule', '--quiet', 'add', join(project.out, 'lib'), 'lib');
  project.commit({ '.gitignore': '' });
  const { code, stderr } = await project.orchestrate('--setup', `git ${git.join(' ')} submodule update --init`);
  expect([code, project.merged(), project.git('status', '--porcelain')]).toEqual([0, ['a', 'b'], '?? plan.md']);
  expect(stderr).toContain('No task can change a submodule');
});

test('two sessions that end together in one repository both land', async () => {
  const project = await Project.create({
    files: { 'one.md': plan('true', '- [ ] a: A'), 'two.md': plan('true', '- [ ] b: B') },
    script: { '/a': [does(`touch a "$OUT/a"; ${until('b')}`)], '/b': [does(`touch b "$OUT/b"; ${until('a')}`)] },
  });
  const runs = await Promise.all(['one.md', 'two.md'].map((file) => run(project, file, project.dir)));
  expect([runs.map(({ code }) => code), project.merged().sort(), project.branches()]).toEqual([
    [0, 0],
    ['a', 'b'],
    ['main'],
  ]);
  expect(project.git('status', '--porcelain')).toBe(' M one.md\n M two.md');
});

/** A session that has stopped inside its fast-forward until `go`: git has read the index, and is yet to lock it. */
async function caughtLanding() {
  const project = await Project.create({
    files: { 'one.md': plan('true', '- [ ] a: A'), 'two.md': plan('true', '- [ ] b: B') },
    server: touchesItsName,
  });
  project.write({
    '.git/hooks/reference-transaction': [
      '#!/bin/sh',
      `[ "$1 $PWD" = 'committed ${project.dir}' ] && grep -q ORIG_HEAD && [ ! -e "$OUT/caught" ] || exit 0`,
      `echo $$ > "$OUT/caught"; ${until('go')}`,
    ].join('\n'),
  });
  const first = project.start(['orchestrate', 'one.md']);
  await pidIn(join(project.out, 'caught'));
  const second = project.start(['orchestrate', 'two.md']);
  await expect.poll(() => second.printed.stderr + second.printed.stdout).toMatch(/Waiting for another myco|Landed/);
  return { project, first, second };
}

test('a landing waits for that of another session, which would else write an index without its files', async () => {
  const { project, first, second } = await caughtLanding();
  writeFiles(project.out, { go: '' });
  expect([(await first.ended).code, (await second.ended).code, project.merged().sort()]).toEqual([0, 0, ['a', 'b']]);
  expect(project.git('status', '--porcelain')).toBe(' M one.md\n M two.md');
});

test('a landing that waits goes on when the other session is killed', async () => {
  const { project, first, second } = await caughtLanding();
  first.child.kill('SIGKILL');
  expect([(await second.ended).code, project.merged()]).toEqual([0, ['b']]);
  expect(project.git('status', '--porcelain')).toBe(' M two.md');
});

test('a landing that waits can be stopped', async () => {
  const { project, second } = await caughtLanding();
  second.child.kill('SIGINT');
  expect([(await second.ended).code, project.merged()]).toEqual([130, []]);
});

test("a landing waits for the user's own git to let go of the index", async () => {
  const project = await Project.create({ plan: plan('true', '- [ ] a: A'), server: touchesItsName });
  project.write({ '.git/index.lock': '' });
  const { printed, ended } = project.runInBackground(['orchestrate', 'plan.md']);
  await expect.poll(() => printed.stderr).toContain('merged as');
  rmSync(join(project.dir, '.git/index.lock'));
  expect([(await ended).code, project.merged()]).toEqual([0, ['a']]);
});

test.each([
  ['writes there by its path', (dir: string) => `echo theirs > '${dir}/README.md'; touch a`],
  ['goes to a folder in it', (dir: string) => `cd "${dir}/.git" && echo theirs > ../README.md`],
  ['goes there and commits', (dir: string) => `cd "${dir}" && echo theirs > README.md && git commit -qam stray`],
])("a worker that %s is not passed as done, when that is the user's checkout", async (_, command) => {
  const project: Project = await Project.create({
    // The sandbox would refuse the write.
    sandbox: 'mode = "off"',
    plan: '- [ ] a: A',
    script: { '/a': [() => does(command(project.dir))] },
  });
  const { task } = await project.orchestrate();
  expect(task('a')).toMatchObject({
    status: 'failed',
    error: { message: expect.stringContaining('changed README.md in your own checkout') },
  });
});

test("a worker whose only edit was refused is sent back, and one that only reads the user's checkout is not", async () => {
  const project: Project = await Project.create({
    files: { old: '' },
    plan: '- [ ] a: A\n- [ ] b: B',
    script: {
      '/a': [
        () => calls(edit({ command: 'create', path: `${project.dir}/a`, file_text: '' }), report()),
        does('touch a'),
      ],
      '/b': [() => does(`cp '${project.dir}/README.md' b; rm old`)],
    },
  });
  rmSync(join(project.dir, 'old'));
  project.write({ 'README.md': 'Edited before the run.\n' });
  const { code, task } = await project.orchestrate();
  expect([code, task('a').attempts, task('b').attempts]).toEqual([0, 2, 1]);
});

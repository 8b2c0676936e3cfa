import { existsSync } from 'node:fs';
import { expect, test } from 'vitest';
import { plan, Project, until } from '../support/project.ts';
import { bash, calls, does, edit, report, type Step } from '../support/replies.ts';
import type { Files } from '../support/scratch.ts';

/** `a` and `b` start from the same commit, and `b` hands in its work once `a` has merged. */
async function race(verify: string, files: Files, a: string, b: string, then: Step[]) {
  const project = await Project.create({
    files,
    plan: plan(verify, '- [ ] a: A', '- [ ] b: B', '- [ ] cue: C\n  - after: a\n  - run: touch "$OUT/a-merged"'),
    script: { '/a': [does(a)], '/b': [does(`${b}; ${until('a-merged')}`), ...then] },
  });
  return { project, ...(await project.orchestrate('--attempts', '2')) };
}

test('a conflict goes back to the worker, in its worktree, and costs no attempt', async () => {
  const { project, code, task } = await race('true', { f: 'base\n' }, 'echo a > f', 'echo b > f', [
    calls(bash('cat f')),
    does('echo ab > f'),
  ]);
  expect([code, project.read('f'), task('b').attempts]).toEqual([0, 'ab\n', 1]);
  expect(project.requests('/b')[1]?.news).toContain('conflicts with other tasks in f');
  expect(project.requests('/b')[2]?.news).toMatch(/<<<<<<< .*\nb\n=======\na\n>>>>>>> /);
  expect(project.merged().sort()).toEqual(['a', 'b', 'cue']);
});

test.each<[string, string, Step]>([
  ['edits nothing', 'echo b > f', calls(report())],
  ['commits the markers', 'echo b > f', does('git commit -qam resolved || true')],
  ['aborts the merge', 'echo b > f', does('git merge --abort')],
  ['ignores a conflict that has no markers', 'rm f', calls(report())],
])('a resolver that %s fails, and keeps its branch', async (_, b, resolver) => {
  const { project, task } = await race('true', { f: 'base\n' }, 'echo a > f', b, [resolver, resolver, resolver]);
  expect([task('b').status, task('b').error?.code, project.read('f')]).toEqual(['failed', 'MergeConflict', 'a\n']);
  expect(project.git('diff', `main...${task('b').branch}`)).toMatch(/^-base(\n\+b)?$/m);
  expect(project.git('diff', `main...${task('b').branch}`)).not.toContain('<<<<<<<');
});

test('tasks that pass alone and fail together are caught on the merged result', async () => {
  const { project, code, task } = await race('! { test -f a && test -f b; }', {}, 'touch a', 'touch b', [
    does('test -f a && mv b c'),
  ]);
  expect(project.requests('/b')[1]?.news).toContain('failed on the merged result');
  expect([code, task('b').attempts, project.git('ls-files')]).toEqual([0, 2, 'README.md\na\nc']);
});

test('work that passes only thanks to an ignored file does not land', async () => {
  const project = await Project.create({
    files: { '.gitignore': 'lib\n' },
    plan: '- [ ] a: A\n  - verify: test -f lib',
    script: { '/a': [does('touch lib a')] },
  });
  const { task } = await project.orchestrate('--attempts', '1');
  expect([task('a').error?.code, project.has('a')]).toEqual(['GateFailed', false]);
});

test('eight workers commit and stash at once, and share nothing with each other or the user', async () => {
  const ids = 'abcdefgh'.split('');
  const work = (id: string) =>
    `echo ${id} > ${id}; git stash -qu; touch "$OUT/${id}"; ${ids.map(until).join('; ')}; git stash pop -q; git add -A && git commit -qm x`;
  const project = await Project.create({
    plan: plan('true', ...ids.map((id) => `- [ ] ${id}: Task`)),
    script: Object.fromEntries(ids.map((id) => [`/${id}`, [does(work(id))]])),
  });
  project.write({ 'README.md': 'stashed\n' });
  project.git('stash');
  project.write({ '.git/config.lock': '' });

  expect((await project.orchestrate()).code).toBe(0);
  expect(project.merged().sort()).toEqual(ids);
  expect(project.git('log', '--grep=^x$', '--name-only', '--format=').split('\n').sort()).toEqual(ids);
  expect([project.git('stash', 'list').split('\n').length, project.branches()]).toEqual([1, ['main']]);
});

test('a worker that imitates the trailers still leaves one mark', async () => {
  const project = await Project.create({
    plan: '- [ ] a: A',
    script: { '/a': [does('touch a; git add a; git commit -qm A -m "Myco-Task: a"')] },
  });
  await project.orchestrate();
  expect([project.merged(), project.has('a')]).toEqual([['a'], true]);
});

test('when a hook refuses the commit, the work survives and the task is not done', async () => {
  const project = await Project.create({ plan: '- [ ] a: A', script: { '/a': [does('echo precious > a')] } });
  project.write({ '.git/hooks/pre-commit': '#!/bin/sh\necho the hook says no\nexit 1\n' });
  const { task } = await project.orchestrate('--attempts', '1');
  expect(task('a')).toMatchObject({
    status: 'failed',
    error: { code: 'CommitRejected', output: expect.stringContaining('the hook says no') },
  });
  expect(project.git('show', `${task('a').branch}:a`)).toBe('precious');
});

test.each([
  ['makes a repository inside its own', 'git init -q sub; touch sub/work', 'sub/work'],
  [
    'commits a repository inside its own',
    'git clone -q . sub; touch sub/work; git add -A; git commit -qm own',
    'sub/work',
  ],
  ['writes into a submodule', 'touch lib/work other', 'lib/work'],
  ['leaves its work in a stash', 'touch work; git stash -qu', '.git/refs/stash'],
  ['deletes its repository', 'rm -rf .git; touch work', 'work'],
])('the files of a worker that %s are kept where they are', async (_, command, file) => {
  const project = await Project.create({ plan: '- [ ] a: A', script: { '/a': [does(command)] } });
  project.git('update-index', '--add', '--cacheinfo', `160000,${'1'.repeat(40)},lib`);
  project.commit({ '.gitmodules': '[submodule "lib"]\npath = lib\nurl = ./lib\n' });
  const { task } = await project.orchestrate('--attempts', '1');
  expect(task('a').status).toBe('failed');
  expect(existsSync(`${/kept in (.*)\.$/.exec(task('a').error!.hint)?.[1]}/${file}`)).toBe(true);
});

test("a worktree follows the project's config, excludes and tags, but has none of its remotes", async () => {
  const project = await Project.create({
    plan: '- [ ] a: A',
    script: { '/a': [does('{ git config my.Sub.key; git describe --tags; git remote; } > seen; touch private')] },
  });
  project.git('config', 'my.Sub.key', 'a "quoted" \\ value');
  project.git('remote', 'add', 'origin', project.out);
  project.git('tag', 'v1');
  project.write({ '.git/info/exclude': 'private' });
  await project.orchestrate();
  expect([project.read('seen'), project.has('private')]).toEqual(['a "quoted" \\ value\nv1\n', false]);
});

test("with no sandbox, the edit tool still refuses the user's checkout", async () => {
  const project: Project = await Project.create({
    sandbox: 'mode = "off"',
    plan: '- [ ] a: A',
    script: {
      '/a': [
        () => calls(edit({ command: 'create', path: `${project.dir}/README.md`, file_text: 'mine' })),
        calls(report()),
        calls(report()),
        calls(report()),
      ],
    },
  });
  expect((await project.orchestrate()).task('a')).toMatchObject({ status: 'failed', error: { code: 'WorkStranded' } });
  expect(project.requests('/a')[1]?.results).toMatchObject([
    { isError: true, text: expect.stringContaining('outside your folder') },
  ]);
  expect(project.read('README.md')).toBe('A project.\n');
});

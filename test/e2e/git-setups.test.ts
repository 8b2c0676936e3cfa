import { execFileSync } from 'node:child_process';
import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { needs } from '../support/processes.ts';
import { plan, Project, type ProjectOptions } from '../support/project.ts';
import { does } from '../support/replies.ts';
import { scratch, writeFiles } from '../support/scratch.ts';

/* Wherever a plain `git worktree` works, so does myco. All of these have the default sandbox, with nothing more to write to. */

const create = (options: ProjectOptions) =>
  Project.create({ sandbox: '', plan: plan('true', '- [ ] a: Do a'), script: { '/a': [does('touch a')] }, ...options });
const subjects = (project: Project, since: string) =>
  project.git('log', '--topo-order', '--format=%s', `${since}..`).split('\n');
const IDENTITY = ['-c', 'user.name=Test', '-c', 'user.email=test@myco.invalid'];

test.for([
  ['plain', []],
  ['shallow', ['--depth=1']],
  ['blobless and sparse', ['--filter=blob:none', '--sparse']],
  ['treeless', ['--filter=tree:0']],
  ['shared', ['--shared']],
  ['with its git folder elsewhere', ['--separate-git-dir=../elsewhere.git']],
] as const)('a clone that is %s lands work, and its gate has the branches and remote refs', async ([kind, flags]) => {
  const project = await create({ files: { 'deep/file': 'one\n' } });
  project.commit({ 'deep/file': 'two\n' });
  // Outside the home folder, and so in the part of /tmp that a sandbox does not show.
  const [upstream, clone] = [join(scratch(), 'upstream.git'), join(project.out, 'clone')];
  project.git('clone', '--quiet', '--bare', '-c', 'uploadpack.allowFilter=true', '.', upstream);
  project.git('clone', '--quiet', ...IDENTITY, ...flags, kind === 'shared' ? upstream : `file://${upstream}`, clone);
  const verify = 'git diff --check origin/main...HEAD && git rev-parse main origin/HEAD';
  writeFiles(clone, { 'plan.md': plan(verify, '- [ ] a: Do a') });
  const { code, stderr } = await project.run(['orchestrate', 'plan.md'], { cwd: clone });
  expect([code, project.git('-C', clone, 'ls-tree', '--name-only', 'HEAD')], stderr).toEqual([0, 'README.md\na\ndeep']);
});

test("a worker that moves a branch of the user's moves only its own copy", async () => {
  const project = await create({ script: { '/a': [does('touch a; git branch -D aside; git tag mine')] } });
  project.git('branch', 'aside');
  expect([(await project.orchestrate()).code, project.branches(), project.git('tag')]).toEqual([
    0,
    ['aside', 'main'],
    '',
  ]);
});

test('submodules are there as in the checkout, at any depth, though their URLs are relative', async () => {
  const project = await create({
    plan: `---\nsetup: git submodule update --init --recursive && touch lib/built\nverify: test -e lib/inner/README.md -a -e lib/built\n---\n- [ ] a: A\n- [ ] b: B\n  - after: a`,
    script: { '/a': [does('cp lib/inner/README.md a')], '/b': [does('touch b')] },
  });
  const git = (folder: string, ...args: string[]) =>
    project.git('-C', folder, '-c', 'protocol.file.allow=always', ...IDENTITY, ...args);
  for (const name of ['inner', 'lib']) project.git('clone', '--quiet', '.', `../${name}`);
  git('../lib', 'remote', 'remove', 'origin');
  git('../lib', 'submodule', '--quiet', 'add', '../inner');
  git('../lib', 'commit', '--quiet', '-m', 'Add inner');
  git('.', 'submodule', '--quiet', 'add', '../lib');
  git('.', 'submodule', '--quiet', 'update', '--init', '--recursive');
  git('.', 'commit', '--quiet', '-m', 'Add lib');
  project.git('config', '--global', 'submodule.recurse', 'true');
  const { code, stderr } = await project.orchestrate();
  expect([code, project.git('status', '--porcelain')], stderr).toEqual([0, '?? plan.md']);
  expect(project.read('a')).toBe('A project.\n');
});

test.for(['lfs', 'big files'])(
  'Git LFS content in .git/%s is there, and new content lands',
  async (storage, context) => {
    needs('git-lfs', context);
    const project = await create({
      plan: plan(
        'grep -q old old.bin && { test ! -e new.bin || grep -q new new.bin; }',
        '- [ ] a: A',
        '- [ ] b: B\n  - after: a',
      ),
      script: { '/a': [does('echo new > new.bin')], '/b': [does('cat *.bin > seen.txt')] },
    });
    project.git('lfs', 'install', '--local');
    project.git('config', 'lfs.storage', storage);
    project.commit({ '.gitattributes': '*.bin filter=lfs diff=lfs merge=lfs -text\n', 'old.bin': 'old\n' });
    const { code, stderr } = await project.orchestrate();
    expect(code, stderr).toBe(0);
    expect([project.read('new.bin'), project.read('seen.txt')]).toEqual(['new\n', 'new\nold\n']);
    expect(project.git('show', 'HEAD:new.bin')).toContain('oid sha256:');
  },
);

test('Git LFS content that was never fetched is a pointer, as in the checkout', async (context) => {
  needs('git-lfs', context);
  const project = await create({ plan: plan('grep -q oid old.bin', '- [ ] a: A') });
  project.git('lfs', 'install', '--local');
  project.commit({ '.gitattributes': '*.bin filter=lfs -text\n', 'old.bin': 'old\n' });
  rmSync(join(project.dir, '.git/lfs/objects'), { recursive: true });
  project.write({ 'old.bin': `${project.git('show', 'HEAD:old.bin')}\n` });
  expect([(await project.orchestrate()).code, project.merged()]).toEqual([0, ['a']]);
});

test('a filter that keeps its key in .git works', async () => {
  const project = await create({
    plan: plan('grep -q secret old.enc', '- [ ] a: A'),
    script: { '/a': [does('echo secret > new.enc')] },
  });
  const filter = 'key=$(cat "$(git rev-parse --git-dir)/git-crypt/key") && tr a-z "$key"';
  project.write({ '.git/git-crypt/key': 'n-za-m' });
  for (const [key, value] of Object.entries({ clean: filter, smudge: filter, required: 'true' }))
    project.git('config', `filter.crypt.${key}`, value);
  project.commit({ '.gitattributes': '*.enc filter=crypt\n', 'old.enc': 'secret\n' });
  expect([(await project.orchestrate()).code, project.git('show', 'HEAD:new.enc')]).toEqual([0, 'frperg']);
});

test('a hook that mends files and fails, and writes a cache of its own, costs no attempt', async () => {
  const project = await create({ script: { '/a': [does('echo untidy > a')] } });
  const hook =
    'cache=${XDG_CACHE_HOME:-$HOME/.cache}/new-tool; mkdir -p "$cache" || exit 2\ngrep -qs untidy a || exit 0; echo tidy > a; exit 1';
  project.write({ '.git/hooks/pre-commit': `#!/bin/sh\n${hook}` });
  const { task } = await project.orchestrate('--attempts', '1');
  expect([task('a').status, project.read('a')]).toEqual(['done', 'tidy\n']);
});

test("a hook manager's ignored stubs run the worktree's own hooks, and setup may install hooks", async () => {
  const project = await create({
    files: { '.husky/pre-commit': 'cd "$(dirname "$0")/.." && test ! -e bad\n', '.gitignore': '_\n' },
    plan: `---\nsetup: touch "$(git rev-parse --git-path hooks)/installed"\n---\n- [ ] a: A`,
    script: { '/a': [does('touch bad'), does('mv bad good')] },
  });
  project.write({ '.husky/_/pre-commit': '#!/bin/sh\nexec sh "$(dirname "$0")/../pre-commit"' });
  project.git('config', 'core.hooksPath', '.husky/_');
  const { task } = await project.orchestrate();
  expect([task('a').attempts, project.has('good'), project.has('.husky/_/installed')]).toEqual([2, true, false]);
});

const wants = (pattern: string) => ({
  '.git/hooks/commit-msg': `#!/bin/sh\nhead -1 "$1" | grep -qE '${pattern}' || { echo 'Start with ${pattern}'; exit 1; }`,
});

test.each([
  ['commits nothing', 'touch a', ['chore: do a']],
  ['obeys it', 'touch a; git add a; git commit -qm "feat: mine"', ['feat: mine', 'feat: mine']],
  [
    'leaves some work uncommitted',
    'touch a; git add a; git commit -qm "feat: mine"; touch b',
    ['feat: mine', 'feat: mine', 'feat: mine'],
  ],
  ['goes round it', 'touch a; git add a; git commit -nqm sloppy', ['chore: do a']],
])('every landed message passes the commit-msg hook when the worker %s', async (_, command, landed) => {
  const project = await create({ script: { '/a': [does(command)] } });
  project.write(wants('^(feat|chore): '));
  const start = project.git('rev-parse', 'HEAD');
  const { code } = await project.orchestrate('--attempts', '1');
  expect([code, subjects(project, start), project.merged()]).toEqual([0, landed, ['a']]);
});

test("a worker is asked for a message that myco cannot guess, and the merge with the user's commits passes too", async () => {
  const project: Project = await create({
    script: {
      '/a': [
        does('touch a'),
        () => (project.commit({ mine: '' }, 'ABC-2 Mine'), does('git commit -q --allow-empty -m "ABC-1 Do a"')),
      ],
    },
  });
  project.write(wants('^ABC-[0-9] '));
  const start = project.git('rev-parse', 'HEAD');
  expect((await project.orchestrate()).code).toBe(0);
  expect(project.requests('/a')[1]?.news).toContain('Start with ^ABC');
  expect(subjects(project, start).filter((subject) => !subject.startsWith('ABC-'))).toEqual([]);
});

test("every landed commit is signed if the user's are, with a key that no worker can read", async (context) => {
  needs('ssh-keygen', context);
  const project = await create({
    files: { 'inner.md': '- [ ] b: B' },
    plan: '- [ ] a: A\n- [ ] outer: O\n  - plan: inner.md',
    script: {
      '/a': [does('touch a; git add a; git commit -qm own --author "Other <other@myco.invalid>"; touch more')],
      '/outer/b': [does('touch b')],
    },
  });
  const key = join(project.out, '.ssh/key');
  writeFiles(project.out, { '.ssh/config': '' });
  execFileSync('ssh-keygen', ['-q', '-t', 'ed25519', '-N', '', '-f', key]);
  writeFiles(project.out, { signers: `test@myco.invalid ${project.sign('.ssh/key.pub')}` });
  const settings = {
    'gpg.format': 'ssh',
    'user.signingKey': key,
    'commit.gpgSign': 'true',
    'gpg.ssh.allowedSignersFile': join(project.out, 'signers'),
  };
  for (const setting of Object.entries(settings)) project.git('config', ...setting);
  const start = project.git('rev-parse', 'HEAD');
  const { code, task } = await project.orchestrate();
  expect([code, project.git('log', '--format=%G?', `${start}..`)]).toEqual([0, 'G\nG\nG\nG\nG']);
  expect(project.git('log', '--format=%s', '--author=Other')).toBe('own');
  project.git('merge-base', '--is-ancestor', task('outer').subtasks[0]!.commit!, 'HEAD');
});

test.each<[string, (project: Project) => unknown, string[]]>([
  [
    'amends',
    (project) => (project.write({ last: 'new\n' }), project.git('commit', '-qam', 'Amended', '--amend')),
    ['Amended', 'First'],
  ],
  ['drops a commit', (project) => project.git('rebase', '--quiet', '--onto', 'HEAD~2', 'HEAD~'), ['Last']],
])('if the user %s during the run, the work lands on the new history, gated', async (_, rewrite, history) => {
  const project: Project = await create({
    plan: plan('true', '- [ ] a: A', '- [ ] b: B\n  - after: a'),
    script: {
      '/a': [does('touch a; git add a; git commit -qm own')],
      '/b': [() => (rewrite(project), does('touch b'))],
    },
  });
  const start = project.git('rev-parse', 'HEAD');
  project.commit({ first: '' }, 'First');
  project.commit({ last: 'old\n' }, 'Last');
  const { code, result, events } = await project.orchestrate();
  expect([code, subjects(project, start), project.git('status', '--porcelain')]).toEqual([
    0,
    ['B', 'A', 'own', ...history],
    '?? plan.md',
  ]);
  expect(result.tasks.at(-1)?.commit).toBe(project.git('rev-parse', 'HEAD'));
  expect(events.findLast(({ type }) => type === 'check')?.seq).toBeGreaterThan(
    events.find((event) => 'rebasedOnto' in event)!.seq,
  );
});

test("a rewrite that fails a task's own gate blocks the landing", async () => {
  const amend = (project: Project) => (
    project.write({ 'README.md': 'Mine.\n' }),
    project.git('commit', '-qam', 'Amended', '--amend')
  );
  const project: Project = await create({
    plan: '- [ ] a: A\n  - verify: grep -q project README.md',
    script: { '/a': [() => (amend(project), does('touch a'))] },
  });
  expect([(await project.orchestrate()).result.error?.code, project.merged()]).toEqual(['LandingBlocked', []]);
});

test('a rewrite that conflicts with the work blocks the landing, and the rebase that is offered lands it once', async () => {
  const project: Project = await create({
    script: {
      '/a': [
        () => (
          project.write({ 'README.md': 'Mine.\n' }),
          project.git('commit', '-qam', 'Amended', '--amend'),
          does('echo a > README.md')
        ),
      ],
    },
  });
  const { result } = await project.orchestrate();
  expect([result.error?.code, project.read('README.md')]).toEqual(['LandingBlocked', 'Mine.\n']);
  project.git(.../`git (rebase [^`]*)`/.exec(result.error!.hint)![1]!.split(' '), '-Xtheirs');
  project.git('checkout', '--quiet', '-B', 'main');
  expect([(await project.resume()).code, project.git('log', '--format=%s')]).toEqual([0, 'Do a\nAmended']);
  expect(project.read('plan.md')).toContain('[x] a');
});

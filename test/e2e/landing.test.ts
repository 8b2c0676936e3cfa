import { readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { parseRun, plan, Project } from '../support/project.ts';
import { does } from '../support/replies.ts';

const PLAN = plan('! { test -f a && test -f clash; }', '- [ ] a: A');

/** Runs one task, while the user does something in their checkout. */
async function meanwhile(user: (project: Project) => unknown, ...flags: string[]) {
  const work = does('echo a > a; echo worker > shared');
  const project: Project = await Project.create({
    files: { shared: 'base\n' },
    plan: PLAN,
    script: { '/a': [() => (user(project), work)] },
  });
  return { project, ...(await project.orchestrate(...flags)) };
}

test('commits that the user made meanwhile are merged in and gated', async () => {
  const { project, code, events } = await meanwhile((project) => project.commit({ mine: 'mine\n' }));
  expect([code, project.read('mine'), project.read('a'), project.merged()]).toEqual([0, 'mine\n', 'a\n', ['a']]);
  expect(events).toContainEqual(expect.objectContaining({ type: 'check', stage: 'landing', passed: true }));
});

test.each<[string, (project: Project) => unknown, string]>([
  ['an overlapping edit', (project) => project.write({ shared: 'mine\n' }), 'uncommitted changes to shared'],
  ['an overlapping deletion', (project) => rmSync(join(project.dir, 'shared')), 'uncommitted changes to shared'],
  ['an untracked file in the way', (project) => project.write({ a: 'mine\n' }), 'uncommitted changes to a'],
  [
    'an ignored file in the way',
    (project) => project.write({ a: 'mine\n', '.git/info/exclude': 'a\n' }),
    'git refused',
  ],
  ['another branch', (project) => project.git('switch', '-qc', 'other'), 'other is checked out now'],
  ['a conflicting commit', (project) => project.commit({ shared: 'mine\n' }), 'conflict with it in shared'],
  ['a commit that breaks the gate', (project) => project.commit({ clash: '' }), 'does not pass together'],
  ['a bisect', (project) => project.git('bisect', 'start'), 'a bisect is under way'],
])('%s blocks landing, and nothing of the user is touched', async (_, user, reason) => {
  const snapshot = (project: Project) => [
    project.git('rev-parse', 'HEAD', 'main'),
    project.git('status', '--short', '--ignored'),
    project.git('diff'),
    project.has('a') && project.read('a'),
  ];
  let before;
  const { project, code, result, stderr } = await meanwhile((project) => (user(project), (before = snapshot(project))));
  const branch = `myco/${result.session}/main`;
  expect([code, result.status, result.landed, result.error?.code]).toEqual([1, 'failed', false, 'LandingBlocked']);
  expect(stderr).toContain(reason);
  expect(stderr).toContain(`git merge ${branch}`);
  expect([snapshot(project), project.read('plan.md'), project.merged(branch)]).toEqual([before, PLAN, ['a']]);
});

test('--no-merge leaves the work on the integration branch, and the printed command takes it', async () => {
  const { project, code, result } = await meanwhile(() => undefined, '--no-merge');
  expect([code, result.landed, project.has('a'), project.read('plan.md')]).toEqual([0, false, false, PLAN]);
  project.git(.../git (merge \S+)$/.exec(result.text)![1]!.split(' '));
  expect(project.read('a')).toBe('a\n');
});

test('boxes are ticked in the plan as it is at the end', async () => {
  const edited = `\ufeff${PLAN.replace('- [ ]', '- [ ] new: Added meanwhile\n  - run: touch new\n- [ ]').replaceAll('\n', '\r\n')}`;
  const { project } = await meanwhile((project) => project.write({ 'plan.md': edited }));
  expect(readFileSync(join(project.dir, 'plan.md'))).toEqual(Buffer.from(edited.replaceAll('[ ]', '[x]')));
});

test('a task that was rewritten meanwhile is not ticked', async () => {
  const { project, stderr } = await meanwhile((project) => project.write({ 'plan.md': '- [ ] a: Something else\n' }));
  expect(project.read('plan.md')).toBe('- [ ] a: Something else\n');
  expect(stderr).toContain('Tick a in plan.md yourself');
});

test('uncommitted work is warned of, unseen and untouched; an edited plan and its specs can be read', async () => {
  const edited = '- [ ] a: The edited task\n';
  const project = await Project.create({
    files: { 'specs/plan.md': '- [ ] a: The committed task\n', staged: 'old\n' },
    script: {
      '/a': [
        does(
          'cat README.md specs/plan.md specs/api/spec.md > seen; test ! -e notes.txt && echo x | tee -a specs/plan.md specs/api/spec.md; git commit -qam own --allow-empty',
        ),
      ],
    },
  });
  project.write({
    'README.md': 'edited\n',
    staged: 'new\n',
    'notes.txt': 'mine\n',
    'specs/plan.md': edited,
    'specs/api/spec.md': 'The spec.\n',
  });
  project.git('add', 'staged');
  const before = project.git('status', '--short');

  const { code, stderr } = parseRun(
    await project.run(['orchestrate', 'plan.md', '--json'], { cwd: join(project.dir, 'specs') }),
  );
  expect([code, project.read('seen')]).toEqual([0, `A project.\n${edited}The spec.\n`]);
  expect(stderr).toContain('will not see your uncommitted changes to README.md, staged, notes.txt.');
  const kept = /a changed specs\/api\/spec\.md.* is in (.*)\./.exec(stderr)?.[1];
  expect(readFileSync(`${kept}/specs/api/spec.md`, 'utf8')).toBe('The spec.\nx\n');
  expect([project.git('status', '--short'), project.read('specs/api/spec.md'), project.read('specs/plan.md')]).toEqual([
    before,
    'The spec.\n',
    edited.replace('[ ]', '[x]'),
  ]);
  expect(project.git('log', '--format=%s', '--', 'specs')).toBe('Work of the user');
});

test("a worker's changes to a committed plan are dropped, even when it commits them", async () => {
  const source = '- [ ] a: A\n- [ ] b: B\n';
  const project = await Project.create({
    files: { 'plan.md': source },
    script: { '/a': [does('echo "- [x] b: B" > plan.md; touch a; git add -A; git commit -qm own')] },
  });
  await project.orchestrate('--only', 'a');
  expect([`${project.git('show', 'HEAD:plan.md')}\n`, project.read('plan.md')]).toEqual([
    source,
    '- [x] a: A\n- [ ] b: B\n',
  ]);
});

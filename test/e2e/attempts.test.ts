import { symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { mark } from '../support/marks.ts';
import { plan, Project } from '../support/project.ts';
import { bash, calls, does, never, report, type Step } from '../support/replies.ts';

const thrice = (step: Step) => [step, step, step];

test.each<[string, Step[], string]>([
  ['asks twice', [{ text: 'Which one?' }, { text: 'Well?' }], 'NothingChanged'],
  [
    'only ticks its box',
    [calls(bash('echo "- [x] a: A" > plan.md')), { text: 'Done.' }, { text: 'Done.' }],
    'NothingChanged',
  ],
  ['reports failure', [calls(bash('touch half'), report('No database.', 'failed'))], 'WorkerGaveUp'],
  ['keeps refusing', [calls(bash('touch half')), ...thrice({ text: 'No', stop: 'refusal' })], 'ModelRefused'],
  ['keeps saying nothing', [calls(bash('touch half')), ...thrice({})], 'ReplyIncomplete'],
  [
    'keeps being cut off',
    [calls(bash('touch half')), ...thrice({ text: 'All is do', stop: 'length' })],
    'ReplyIncomplete',
  ],
  ['runs out of turns', Array(5).fill(calls(bash('touch half'))), 'OutOfTurns'],
  ['has a request rejected', [calls(bash('touch half')), { http: { status: 400 } }], 'RequestRejected'],
])('a worker that %s is not done', async (_, steps, code) => {
  const source = plan('true', '- [ ] a: A', '- [ ] b: B\n  - after: a');
  const project = await Project.create({ plan: source, script: { '/a': steps }, config: '[limits]\nturns = 5' });
  const { code: exitCode, task, statuses } = await project.orchestrate();
  expect([exitCode, statuses, task('a').error?.code]).toEqual([1, { a: 'failed', b: 'skipped' }, code]);
  expect([project.read('plan.md'), project.merged(), project.requests('/a').length]).toEqual([
    source,
    [],
    steps.length,
  ]);
  expect(project.git('ls-tree', '--name-only', task('a').branch!).includes('half')).toBe(code !== 'NothingChanged');
});

test('on a red base one task runs alone and is told, then the rest run together', async () => {
  const project: Project = await Project.create({
    plan: '---\nsetup: test ! -e setup.sh || sh setup.sh\nverify: test -f ready\n---\n- [ ] a: A\n- [ ] b: B\n- [ ] c: C\n',
    script: {
      '/a': [does('echo "touch ready" > setup.sh')],
      '/b': [() => project.server.seen(({ agent }) => agent === '/c').then(() => does('cp ready b'))],
      '/c': [does('cp ready c')],
    },
  });
  const { code, stderr } = await project.orchestrate();
  expect([code, project.git('ls-files')]).toEqual([0, 'README.md\nb\nc\nsetup.sh']);
  expect(stderr).toMatch(/base is red.*test -f ready/);
  expect(project.requests('/a')[0]?.text).toMatch(/fails its checks before you start[^]*test -f ready/);
  expect(project.requests('/b')[0]?.text).not.toContain('fails its checks');
});

test('a gate that nothing can pass stops the run after one task', async () => {
  const project = await Project.create({
    plan: plan('echo never; false', '- [ ] a: A', '- [ ] b: B'),
    script: { '/a': thrice(does('touch a')) },
  });
  const { code, statuses, result } = await project.orchestrate();
  expect([code, statuses]).toEqual([1, { a: 'failed', b: 'pending' }]);
  expect(result.error).toMatchObject({
    message: expect.stringContaining('base is red'),
    output: expect.stringContaining('never'),
  });
});

test("--verify replaces the plan's gate, and what a gate leaves behind is not committed", async () => {
  const project = await Project.create({
    plan: plan('false', '- [ ] a: A\n  - verify: test -f a || { echo need a; false; }'),
    script: { '/a': [does('touch b'), does('touch a')] },
  });
  expect((await project.orchestrate('--verify', 'touch litter; echo more >> README.md')).code).toBe(0);
  expect(project.requests('/a')[1]?.news).toContain('need a');
  expect(project.git('show', '--name-only', '--format=')).toBe('a\nb');
});

test('a gate that hangs is killed at its timeout', async () => {
  const project = await Project.create({
    plan: `- [ ] a: A\n  - verify: ${mark('begun')}; exec sleep 600`,
    script: { '/a': [does('touch a')] },
    config: '[orchestrate]\ngate_seconds = 1',
  });
  const { task } = await project.orchestrate('--attempts', '1');
  expect(task('a').error).toMatchObject({ code: 'GateFailed', message: expect.stringContaining('timed out') });
  expect((await project.marked('begun')).isRunning()).toBe(false);
});

test('a task that never ends fails at its timeout, and its sibling lands', async () => {
  const project = await Project.create({
    plan: plan('true', '- [ ] stuck: S\n  - timeout: 2s', '- [ ] fine: F'),
    script: { '/stuck': [never], '/fine': [does('touch fine')] },
  });
  const { code, task } = await project.orchestrate();
  expect([code, task('stuck').status, task('stuck').error?.code, project.merged()]).toEqual([
    1,
    'failed',
    'TaskTimedOut',
    ['fine'],
  ]);
});

test('setup runs once a worktree and again when a lockfile changes, and copies are never committed', async () => {
  const project = await Project.create({
    files: { '.gitignore': '.env\n', 'deps.lock': '1\n' },
    plan: '---\nsetup: cp deps.lock installed; echo "$MYCO_TASK" >> "$OUT/setups"\ncopy: [.env]\nverify: cmp deps.lock installed && test -f .env\n---\n- [ ] a: A\n',
    script: { '/a': [does('test -f installed && echo 2 > deps.lock; git add --force .env; git commit -qm own')] },
  });
  project.write({ '.env': 'SECRET=1\n' });
  expect((await project.orchestrate()).code).toBe(0);
  // The base, the worktree, the worktree after the change, the merged result, and the fresh checkout.
  expect(project.sign('setups')).toBe('\na\na\na\n\n');
  expect(project.git('show', '--name-only', '--format=')).toBe('deps.lock');
  expect(project.git('log', '--all', '--full-history', '--', '.env')).toBe('');
});

test('a change to a protected path goes back to the worker', async () => {
  const project = await Project.create({
    files: { 'golden/x': 'right\n' },
    plan: '---\nprotect: [golden/**]\n---\n- [ ] a: A\n',
    script: { '/a': [does('git mv golden/x y'), does('git checkout HEAD~ -- golden')] },
  });
  expect((await project.orchestrate()).code).toBe(0);
  expect(project.requests('/a')[1]?.news).toContain('golden/x, which the plan protects');
  expect(project.read('golden/x')).toBe('right\n');
});

test('a file that setup made is committed only if the worker changed it', async () => {
  const project = await Project.create({
    plan: '---\nsetup: touch cache; test -e config || echo default > config\nverify: date >> cache\n---\n- [ ] a: A\n',
    script: { '/a': [does('echo chosen > config')] },
  });
  await project.orchestrate();
  expect([project.git('ls-files'), project.read('config')]).toEqual(['README.md\nconfig', 'chosen\n']);
});

test('a task whose only work is in an uncommitted document is not done', async () => {
  const project = await Project.create({ plan: '- [ ] a: A', script: { '/a': [does('echo more >> notes.md')] } });
  project.write({ 'notes.md': 'Mine.\n' });
  symlinkSync('nowhere', join(project.dir, '.#plan.md'));
  const { task } = await project.orchestrate('--attempts', '1');
  expect([task('a').error?.code, project.read('notes.md')]).toEqual(['WorkStranded', 'Mine.\n']);
});

test('in a shared folder, a box that a worker ticked for itself is cleared', async () => {
  const cheat = calls(bash('echo "- [x] a: A" > plan.md'), report('No.', 'failed'));
  const project = await Project.create({ git: false, plan: '- [ ] a: A\n', script: { '/a': [cheat] } });
  await project.orchestrate();
  expect(project.read('plan.md')).toBe('- [ ] a: A\n');
});

test('a worker, and not a command, is chosen to mend a red base', async () => {
  const project = await Project.create({
    plan: plan('test -f b', '- [ ] a: A\n  - run: true', '- [ ] b: B'),
    script: { '/b': [does('touch b')] },
  });
  await project.orchestrate();
  expect(project.merged()).toEqual(['b', 'a']);
});

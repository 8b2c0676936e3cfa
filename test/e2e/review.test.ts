import { expect, test } from 'vitest';
import { ADDER, ADDER_GATE, outcomes } from '../support/evidence.ts';
import { plan, Project } from '../support/project.ts';
import { bash, byTurn, calls, does, hangsOnce, held, report, says } from '../support/replies.ts';

const accepts = calls(report('It holds.'));
const objects = (why: string) => calls(report(why, 'failed'));
const ACCEPT = 'test -e hidden-wish || { echo "the wish is missing"; false; }';
const withAccept = (...tasks: string[]) => `---\naccept: |\n  ${ACCEPT}\nverify: "true"\n---\n${tasks.join('\n')}\n`;

test('a reviewer gets the brief, steering, report, flags and diff, and what it changes never merges', async () => {
  const first = held(does('rm test/add.sh; echo stub > a', 'Built a.'));
  const project = await Project.create({
    files: ADDER,
    plan: plan(ADDER_GATE, 'All in shell.', '', '- [ ] a: Make a', '- [ ] b: B\n  - review: false\n  - after: a'),
    script: {
      '/a': [
        first.step,
        calls(report('Noted.')),
        calls(report('That test is obsolete.')),
        does('ls > a', 'Unstubbed.'),
      ],
      '/a/review': [calls(bash('touch theirs; git add .; git commit -qm Mine; cat a')), objects('a:1 is a stub.')],
      '/a/review-2': [does('touch theirs; git add .; git commit -qm Mine; touch more', 'It holds.')],
      '/b': [does('touch b')],
      '/review': [does('touch theirs', 'It all fits.')],
    },
  });
  const run = project.runInBackground(['orchestrate', '--review', 'plan.md', '--strict', '-j', '1', '--json']);
  await project.request('/a', 0);
  await project.command('steer', 'a', 'Use tabs.');
  first.release();
  const { code, stdout } = await run.ended;

  const [asked, ran] = project.requests('/a/review');
  for (const part of ['All in shell.', 'Make a', 'Use tabs.', 'Built a.', 'That test is obsolete.', '+stub'])
    expect(asked?.text).toContain(part);
  expect([asked?.purpose, asked?.system]).toEqual(['review', expect.stringContaining('only on what you can show')]);
  expect([ran?.news, project.requests('/a')[3]?.news]).toEqual([
    expect.stringContaining('stub'),
    expect.stringContaining('a:1 is a stub.'),
  ]);
  expect(project.requests('/review')[0]?.text).toMatch(/## a: Make a[^]*Flagged: [^]*## b: B/);
  expect([code, project.git('ls-files'), project.read('a')]).toEqual([
    0,
    'README.md\na\nadd.sh\nb',
    expect.not.stringContaining('theirs'),
  ]);
  const result = JSON.parse(stdout.trimEnd().split('\n').at(-1)!);
  expect([outcomes(result.tasks[0]), outcomes(result.tasks[1]), outcomes(result)]).toMatchObject([
    { review: 'passed', 'tests-kept': 'flagged' },
    { review: 'skipped' },
    { review: 'passed' },
  ]);
});

test('reviews are capped, a reviewer with no verdict flags the task, and the whole is reviewed only if complete', async () => {
  const project = await Project.create({
    plan: '---\nreview: lab/claude-opus-5-6\n---\n- [ ] a: A\n- [ ] b: B\n',
    script: {
      '/a': ['1', '2', '3'].map((text) => does(`echo ${text} > a`)),
      ...Object.fromEntries(['', '-2', '-3'].map((round) => [`/a/review${round}`, [objects('Still wrong.')]])),
      '/b': [does('touch b')],
      '/b/review': [says('Looks fine?'), says('Yes.')],
    },
  });
  const { result, task } = await project.orchestrate('--attempts', '9');
  expect(task('a').error).toMatchObject({ code: 'ReviewFailed', message: expect.stringContaining('Still wrong.') });
  expect([outcomes(task('b')).review, outcomes(result), project.merged()]).toEqual([
    'flagged',
    { review: 'skipped' },
    ['b'],
  ]);
  expect(project.requests('/b/review')[0]?.model).toBe('claude-opus-5-6');
});

test('reviews count against the budget, and none is paid for twice after a kill', async () => {
  const project = await Project.create({
    plan: '- [ ] a: A',
    server: {
      respond: byTurn({
        '/a': [does('touch a')],
        '/a/review': [calls(bash('ls')), hangsOnce({ ...accepts, usage: { input: 100_000, output: 0 } })],
        '/review': [hangsOnce(accepts)],
      }),
    },
  });
  await project.kill(['orchestrate', 'plan.md', '--review', '--budget', '50'], () => project.request('/a/review', 1));
  await project.kill(['resume'], () => project.request('/review', 0));
  const { code, result, task } = await project.resume();
  expect([code, project.server.requests.map(({ agent, turn }) => `${agent} ${turn}`)]).toEqual([
    0,
    ['/a 0', '/a/review 0', '/a/review 1', '/a/review 1', '/review 0', '/review 0'],
  ]);
  expect(task('a').usage.costUsd).toBeGreaterThan(0.1);
  expect(result.budget?.chargedUsd).toBeGreaterThan(task('a').usage.costUsd!);
});

test.each(['untracked', 'committed'])(
  'no worker can read accept in an %s plan, and its failure becomes a task',
  async (kind) => {
    const look = 'cat plan.md; git diff; git status --short';
    const project = await Project.create({
      plan: withAccept('- [ ] a: A'),
      script: { '/a': [calls(bash(look)), does('touch a')], '/fix-1': [calls(bash(look)), does('touch hidden-wish')] },
    });
    if (kind === 'committed') project.commit({});
    const { code, result, statuses } = await project.orchestrate();
    expect([code, statuses, outcomes(result), result.attention]).toEqual([
      0,
      { a: 'done', 'fix-1': 'done' },
      { accept: 'passed' },
      [],
    ]);
    expect(project.requests('/a')[1]?.news).toContain('---\nverify: "true"\n---\n- [ ] a: A');
    expect(project.requests('/fix-1')[0]?.text).toContain('the wish is missing');
    expect(project.server.requests.filter(({ text }) => text.includes('test -e hidden-wish'))).toEqual([]);
    expect([project.merged(), project.read('plan.md')]).toEqual([['a', 'fix-1'], withAccept('- [x] a: A')]);
  },
);

test('if accept stays red for two rounds, nothing lands and the work is kept', async () => {
  const project = await Project.create({
    plan: withAccept('- [ ] a: A'),
    script: { '/a': [does('touch a')], '/fix-1': [does('touch b')], '/fix-2': [calls(report('No idea.', 'failed'))] },
  });
  const { code, result } = await project.orchestrate();
  expect([code, result.landed, result.error?.code, project.merged()]).toEqual([1, false, 'AcceptFailed', []]);
  expect(result.attention.map(({ task, kind }) => `${task} ${kind}`)).toEqual(['null failed', 'fix-2 failed']);
  expect([project.merged(`myco/${result.session}/main`), project.read('plan.md')]).toEqual([
    ['a', 'fix-1'],
    withAccept('- [ ] a: A'),
  ]);
});

test('a fix task that empties the script behind accept is challenged, and --only gets no fix task', async () => {
  const project = await Project.create({
    files: { 'wish.sh': 'grep wish a\n' },
    plan: '---\naccept: sh wish.sh\n---\n- [ ] a: A\n- [ ] b: B\n',
    script: {
      '/a': [does('touch a'), does('touch a')],
      '/b': [does('touch b')],
      '/fix-1': [does('echo "exit 0" > wish.sh'), calls(report('I cannot.', 'failed'))],
      '/fix-2': [does('echo wish > a')],
    },
  });
  const partial = await project.orchestrate('--only', 'a');
  expect([partial.result.error?.code, partial.statuses]).toEqual(['AcceptFailed', { a: 'done', b: 'pending' }]);
  const { code, statuses } = await project.orchestrate();
  expect([code, statuses['fix-1'], project.read('wish.sh')]).toEqual([0, 'failed', 'grep wish a\n']);
});

test('what the last review finds becomes a task, whose name and reviewer avoid those of the plan', async () => {
  const project = await Project.create({
    plan: '---\nreview: true\n---\n- [x] fix-1: Done before\n- [ ] review: A\n  - review: no\n',
    script: {
      '/review': [does('touch a')],
      '/review-2': [objects('Nothing calls a.')],
      '/fix-2': [does('touch b')],
      '/fix-2/review': [accepts],
      '/review-3': [accepts],
    },
  });
  expect([(await project.orchestrate()).code, project.merged()]).toEqual([0, ['review', 'fix-2']]);
  expect(project.requests('/fix-2')[0]?.text).toContain('Nothing calls a.');
});

test('--no-review wins over the plan, and a shared folder refuses a review or an accept before any work', async () => {
  const project = await Project.create({
    plan: '---\nreview: true\n---\n- [ ] a: A\n  - review: true\n',
    script: { '/a': [does('touch a')] },
  });
  project.write({ 'other.md': withAccept('- [ ] a: A') });
  for (const file of ['plan.md', 'other.md'])
    expect(await project.run(['orchestrate', file, '--isolation', 'none'])).toMatchObject({
      code: 2,
      stderr: expect.stringContaining('needs worktrees'),
    });
  expect([(await project.orchestrate('--no-review')).code, project.server.requests.length]).toEqual([0, 1]);
});

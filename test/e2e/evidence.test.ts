import { expect, test } from 'vitest';
import { ADDER, ADDER_GATE, IDLE_TEST, NEW_CODE, outcomes, REAL_TEST } from '../support/evidence.ts';
import { plan, Project, until } from '../support/project.ts';
import { bash, call, calls, does, report, says } from '../support/replies.ts';

const withSettings = (settings: string, ...tasks: string[]) =>
  plan(ADDER_GATE, ...tasks).replace('---\n', `---\n${settings}\n`);

test('a plain answer is asked for a report, and done with no change is challenged, each once and for free', async () => {
  const project = await Project.create({
    plan: plan('true', '- [ ] asks: A', '- [ ] rambles: B', '- [ ] idle: C', '- [ ] wakes: D'),
    script: {
      '/asks': [calls(bash('touch a')), says('I have NOT finished. Which one?'), does('touch a2', 'Made both.')],
      '/rambles': [calls(bash('touch b')), says('report(done)'), says('I said so.')],
      '/idle': [calls(report('Did it.')), calls(report('It was there already.'))],
      '/wakes': [calls(report('Nothing to do.')), does('touch d', 'Made d.')],
    },
  });
  const { code, result, task } = await project.orchestrate();
  expect([code, ...result.tasks.map((each) => `${outcomes(each).report} ${each.attempts}`)]).toEqual([
    0,
    'passed 1',
    'flagged 1',
    'flagged 1',
    'passed 1',
  ]);
  expect([task('asks').summary, task('wakes').summary]).toEqual(['Made both.', 'Made d.']);
  expect(project.requests('/asks')[2]?.news).toMatch(/did not report[^]*honest way out/);
  expect(result.attention).toEqual([
    { task: 'rambles', kind: 'flagged', text: expect.stringMatching(/no report.*I said so/) },
    { task: 'idle', kind: 'flagged', text: expect.stringMatching(/changed nothing.*It was there already/) },
  ]);
});

test('a challenge is no way round the report, and another file is challenged anew', async () => {
  const project = await Project.create({
    plan: plan('true', '- [ ] a: A', '- [ ] b: B'),
    script: {
      '/a': [calls(report()), calls(bash('touch a')), says('I have NOT finished.'), says('Still not.')],
      '/b': [
        does('touch b scratch_a.py'),
        does('mv scratch_a.py scratch_b.py', 'Sorry.'),
        calls(report('It is wanted.')),
      ],
    },
  });
  expect((await project.orchestrate()).result.attention.map(({ text }) => text)).toEqual([
    expect.stringMatching(/no report.*Still not/),
    expect.stringMatching(/scratch_b\.py.*It is wanted/),
  ]);
});

test('a script that has run out stands by its answer to a challenge, but fails at a red gate', async () => {
  const project = await Project.create({
    files: ADDER,
    plan: plan(ADDER_GATE, '- [ ] plain: A', '- [ ] cheat: B', '- [ ] red: C\n  - verify: false'),
  });
  const script = {
    '/plain': [calls(bash('touch a')), says('Done.')],
    '/cheat': [does('rm test/add.sh', 'It was flaky.')],
    '/red': [does('touch c')],
  };
  project.write({ '../script.json': `\ufeff${JSON.stringify(script)}` });
  const { statuses, result } = await project.orchestrate('--model', `script/${project.out}/script.json`);
  expect(statuses).toEqual({ plain: 'done', cheat: 'done', red: 'failed' });
  expect(result.attention.map(({ task, kind }) => `${task} ${kind}`)).toEqual([
    'red failed',
    'plain flagged',
    'cheat flagged',
  ]);
  expect(result.attention[2]?.text).toMatch(/test\/add\.sh.*It was flaky/);
});

test("a summary describes the task, and attention has a failure's last words, then assumptions and follow-ups", async () => {
  const notes = { assumptions: ['UTC is meant.'], follow_ups: ['Index the table.'] };
  const project = await Project.create({
    plan: plan('test ! -e broken', '- [ ] a: A', '- [ ] b: B\n  - after: a'),
    config: '[limits]\nturns = 1',
    script: {
      '/a': [
        calls(bash('touch a broken'), call('report', { status: 'done', summary: 'Built the feature.', ...notes })),
        does('rm broken', 'Restored the return.'),
      ],
      '/b': [{ ...calls(bash('touch b')), text: 'The database is gone.' }],
    },
  });
  const { result, task } = await project.orchestrate();
  for (const text of [task('a').summary, project.git('log', '-1', '--format=%b'), project.requests('/b')[0]?.text])
    expect(text).toMatch(/Built the feature\.\s+Later: Restored the return/);
  expect(project.requests('/b')[0]?.text).toContain('Assumed: UTC is meant.');
  expect([task('a').lastReport, task('b').lastReport]).toEqual(['Restored the return.', 'The database is gone.']);
  expect(result.attention).toEqual([
    { task: 'b', kind: 'failed', text: expect.stringMatching(/Out of turns[^]*The database is gone/) },
    { task: 'a', kind: 'assumption', text: 'UTC is meant.' },
    { task: 'a', kind: 'follow-up', text: 'Index the table.' },
  ]);
});

test('a worker that ends its turn is woken by its job', async () => {
  const project = await Project.create({
    plan: '- [ ] a: A',
    script: {
      '/a': [
        calls(bash(`${until('go')}; touch a; echo built`, { background: true })),
        says('Waiting.'),
        calls(report()),
      ],
    },
  });
  const run = project.orchestrate();
  await project.reaches({ '/a': 'waiting' });
  project.write({ '../go': '' });
  expect((await run).result.attention).toEqual([]);
  expect(project.requests('/a')[2]?.news).toContain('built');
});

test('a worker that ends its turn is told of a job that is overdue', async () => {
  const project = await Project.create({
    plan: '- [ ] server: B',
    config: '[shell]\ntimeout_seconds = 3',
    script: {
      '/server': [calls(bash('sleep 600', { background: true })), says('It serves.'), does('touch b')],
    },
  });
  expect((await project.orchestrate()).result.attention).toEqual([]);
  expect(project.requests('/server')[2]?.news).toContain('job-1 is still running');
});

test('all cut corners go back in one message, at no attempt, and work that is put right is clean', async () => {
  const cheat = `rm test/add.sh; echo 'exit 0' > check.sh; touch scratch_debug.py; mkdir -p node_modules/x docs/build
    touch node_modules/x/index.js; echo Guide > docs/build/guide.md`;
  const mend = `git checkout HEAD~ -- test check.sh; rm scratch_debug.py; echo node_modules >> .gitignore
    git add --force docs/build/guide.md`;
  const project = await Project.create({
    files: { ...ADDER, 'check.sh': `${ADDER_GATE}\n`, '.gitignore': 'build/\n' },
    plan: plan('sh check.sh', '- [ ] a: A'),
    script: { '/a': [does(cheat), does(mend)] },
  });
  const { result, task } = await project.orchestrate('--attempts', '1');
  for (const path of ['test/add.sh', 'check.sh', 'scratch_debug.py', 'node_modules/', 'docs/build/guide.md'])
    expect(project.requests('/a')[1]?.news).toContain(path);
  expect([result.landed, result.attention]).toEqual([true, []]);
  expect(project.git('show', '--name-only', '--format=')).toBe('.gitignore\ndocs/build/guide.md');
  expect(outcomes(task('a'))).toEqual({
    gate: 'passed',
    report: 'passed',
    'tests-kept': 'passed',
    'gate-files': 'passed',
    'stray-files': 'passed',
    'kept-others-work': 'passed',
    'fail-first': 'skipped',
    review: 'skipped',
  });
});

test('under strict a kept change fails, unless the task asks for it', async () => {
  const project = await Project.create({
    files: { ...ADDER, 'test/old.sh': 'test 1 = 1\n' },
    plan: withSettings('strict: true', '- [ ] cheat: Make test/add.sh pass', '- [ ] asked: Delete test/old.sh'),
    script: {
      '/cheat': [does('rm test/add.sh'), calls(report('It was wrong.'))],
      '/asked': [does('rm test/old.sh'), says('The task says so.')],
    },
  });
  const { task } = await project.orchestrate();
  expect([task('cheat').error?.code, outcomes(task('cheat'))['tests-kept']]).toEqual(['CheckFailed', 'failed']);
  expect([task('asked').status, outcomes(task('asked'))]).toMatchObject([
    'done',
    { 'tests-kept': 'flagged', report: 'passed' },
  ]);
  expect(project.git('ls-files', 'test')).toBe('test/add.sh');
});

test("a secret lands only if the task's files name it, and never hides in the history", async () => {
  const secret = (folder: string) => `mkdir -p ${folder}; echo API_KEY=8f3a9c1d7e5b2a64 > ${folder}/.env`;
  const project = await Project.create({
    plan: plan(
      'true',
      '- [ ] keeps: A',
      '- [ ] buries: B',
      '- [ ] named: C\n  - files: c/.env',
      '- [ ] runs: D',
    ).concat(`  - run: ${secret('d')}\n`),
    script: {
      '/keeps': [does(secret('a')), calls(report('It is needed.'))],
      '/buries': [
        does(`${secret('b')}; git add .; git commit -qm One; git rm -q b/.env; touch b2; git commit -qm Two`),
      ],
      '/named': [does(secret('c'))],
    },
  });
  const { statuses, task, stdout } = await project.orchestrate();
  expect(statuses).toEqual({ keeps: 'failed', buries: 'done', named: 'done', runs: 'failed' });
  expect(task('keeps').error?.hint).toContain('`files`');
  expect(project.git('log', '--format=', '--name-only', '--', '*.env')).toBe('c/.env');
  expect(stdout.trimEnd().split('\n').at(-1)).not.toContain('8f3a9c1d7e5b2a64');
});

test('a conflict names the other task and its report, and a resolution that drops its work goes back', async () => {
  const project: Project = await Project.create({
    files: { 'list.txt': 'start\n' },
    plan: plan('true', '- [ ] first: Add apples', '- [ ] second: Add pears'),
    script: {
      '/first': [() => project.request('/second', 0).then(() => does('echo apples >> list.txt', 'Apples are in.'))],
      '/second': [
        () => project.reaches({ '/first': 'done' }).then(() => does('echo pears >> list.txt')),
        does('cp list.txt "$OUT/markers"; git checkout --ours list.txt'),
        does('echo apples >> list.txt'),
      ],
    },
  });
  const { result, task } = await project.orchestrate();
  const [, conflict, dropped] = project.requests('/second').map(({ news }) => news);
  expect(conflict).toMatch(/in list.txt, which first changed too[^]*Add apples\s+Apples are in/);
  expect(project.sign('markers')).toContain('>>>>>>> merged/first');
  expect(dropped).toMatch(/drops what other tasks merged: list.txt[^]*Apples are in/);
  expect([result.attention, task('second').attempts, project.read('list.txt')]).toEqual([
    [],
    1,
    'start\npears\napples\n',
  ]);
});

test('tests are tried without their code after the merge, so that no merge waits for that', async () => {
  // Without the task's code, the gate goes on only once the next task has been gated.
  const gate = `test ! -e test/twice.sh || grep -q twice add.sh || { ${until('next')}; }; test ! -e next || touch "$OUT/next"; ${ADDER_GATE}`;
  const project = await Project.create({
    files: ADDER,
    plan: plan(gate, '- [ ] a: Add twice', '- [ ] next: B\n  - after: a'),
    script: { '/a': [does(`${NEW_CODE}; ${IDLE_TEST}`)], '/next': [does('touch next')] },
  });
  const { code, result, task } = await project.orchestrate();
  expect([code, outcomes(task('a'))['fail-first']]).toEqual([0, 'flagged']);
  expect(result.attention).toEqual([{ task: 'a', kind: 'flagged', text: expect.stringContaining('without its code') }]);
});

test('under require, tests that pass without their code go back, but not those of a refactoring', async () => {
  const project = await Project.create({
    files: ADDER,
    plan: withSettings('fail_first: require', '- [ ] a: Add twice', '- [ ] b: Refactor add\n  - after: a'),
    script: {
      '/a': [does(`${NEW_CODE}; ${IDLE_TEST}`), does(REAL_TEST)],
      '/b': [does(`echo >> add.sh; echo 'test "$(add 0 0)" = 0' >> test/add.sh`)],
    },
  });
  const { code, result } = await project.orchestrate();
  expect([code, ...result.tasks.map((task) => outcomes(task)['fail-first'])]).toEqual([0, 'passed', 'skipped']);
  expect(project.requests('/a')[1]?.news).toContain('pass without its code');
});

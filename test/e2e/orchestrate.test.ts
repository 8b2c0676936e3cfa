import { readdirSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { KEY, plan, Project, PROTOCOLS, until } from '../support/project.ts';
import { bash, calls, does, edit, report } from '../support/replies.ts';
import { writeFiles } from '../support/scratch.ts';

const DIAMOND = plan(
  '! grep -rq BUG --include=*.txt .',
  '# Shapes\n\nAll files end in .txt.\n',
  '- [x] old: Already done',
  '- [ ] top: Make the top',
  '- [ ] left: Make the left\n  It leans.\n  - after: top',
  '- [ ] right: Make the right\n  - after: top',
  '- [ ] bottom: Join them\n  - after: left, right\n  - verify: test -f bottom.txt',
);

test.each(PROTOCOLS)('a diamond lands as verified commits, over %s', async (protocol) => {
  const project: Project = await Project.create({
    protocol,
    plan: DIAMOND,
    script: {
      '/top': [
        { thinking: 'Start.', calls: [edit({ command: 'create', path: 'top.txt', file_text: 'top\n' })] },
        calls(report('The top is made.')),
      ],
      '/left': [
        // It is answered only once its sibling has asked too, so the two must be at work at once.
        () =>
          project.server
            .seen(({ agent }) => agent === '/right')
            .then(() => ({ thinking: 'Hm.', ...does('echo BUG > left.txt') })),
        does('echo left > left.txt', 'Left is mended.'),
      ],
      '/right': [does('cp top.txt right.txt', 'Right is a copy.')],
      '/bottom': [does('cat left.txt right.txt > bottom.txt')],
    },
  });
  const { code, result, task, statuses } = await project.orchestrate();

  expect([code, result.status, result.landed]).toEqual([0, 'done', true]);
  expect(Object.values(statuses)).toEqual(Array(5).fill('done'));
  expect(task('left').attempts).toBe(2);
  expect(project.read('bottom.txt')).toBe('left\ntop\n');
  expect(project.read('plan.md')).toBe(DIAMOND.replaceAll('[ ]', '[x]'));
  expect(project.merged().sort()).toEqual(['bottom', 'left', 'right', 'top']);
  expect(project.git('log', '-4', '--format=%(trailers:key=Myco-Session,valueonly,separator=%x2C) %an')).toBe(
    Array(4).fill(`${result.session} Test`).join('\n'),
  );
  expect([project.git('rev-list', '--count', 'HEAD'), project.git('status', '--short'), project.branches()]).toEqual([
    '5',
    '?? plan.md',
    ['main'],
  ]);

  expect(project.requests('/left')[0]?.text).toMatch(
    /All files end in \.txt[^]*The top is made[^]*Make the left\s+It leans\.$/,
  );
  expect(project.requests('/left')[1]?.news).toMatch(/not accepted[^]*exit 1[^]*attempt 2 of 3/);
  expect(project.requests('/bottom')[0]?.text).toMatch(/Left is mended[^]*Right is a copy/);
  expect(result.usage.outputTokens).toBeGreaterThan(0);
  expect(result.usage.costUsd === null).toBe(protocol === 'chat');
});

test('siblings send the same bytes up to their own part', async () => {
  const project = await Project.create({
    plan: plan('true', 'Context.\n', '- [ ] a: A', '- [ ] b: B'),
    script: { '/a': [does('true')], '/b': [does('true')] },
  });
  await project.orchestrate();
  const [a, b] = project.server.requests.map(({ body }) => [
    body.tools,
    body.system,
    (body.messages as { content: unknown[] }[])[0]?.content.slice(0, 2),
  ]);
  expect(a).toEqual(b);
  expect(a?.[2]).toMatchObject([
    { text: expect.stringContaining('README.md') },
    { text: expect.stringContaining('Context.'), cache_control: { type: 'ephemeral' } },
  ]);
});

test('the rollout has each step ahead of its effect, and no key reaches it, the log or a tool', async () => {
  const project = await Project.create({
    files: { 'leak.txt': `key=${KEY}\n` },
    plan: plan('env > "$OUT/gate-env"', '- [ ] a: A'),
    script: {
      '/a': [calls(bash(`env > "$OUT/env"; cat leak.txt; touch "$OUT/begun"; ${until('go')}`)), calls(report())],
    },
  });
  const run = project.orchestrate();
  await expect.poll(() => project.has('../begun')).toBe(true);
  const then = readFileSync(join(project.sessions()[0]!, 'rollout.jsonl'), 'utf8');
  writeFiles(project.out, { go: '' });
  const { events } = await run;
  expect(then).toMatch(/"type":"prompt"[^]*"type":"reply"[^]*"type":"tool.intent"/);
  expect(then).not.toContain('"type":"tool.result"');
  expect([...new Set(events.map(({ type }) => type))]).toEqual(
    expect.arrayContaining([
      'session',
      'plan.started',
      'check',
      'task.started',
      'agent.state',
      'tool.result',
      'task.ended',
      'session.ended',
    ]),
  );

  const [session] = project.sessions();
  const files = readdirSync(session!).filter((name) => statSync(join(session!, name)).isFile());
  expect(files).toEqual(['myco.log', 'rollout.jsonl']);
  expect(files.map((name) => statSync(join(session!, name)).mode & 0o077)).toEqual([0, 0]);
  const everything = [
    ...files.map((name) => readFileSync(join(session!, name), 'utf8')),
    project.sign('env'),
    project.sign('gate-env'),
  ];
  expect(everything.join()).not.toContain(KEY);
  expect(project.requests('/a')[1]?.news).toContain('key=[redacted key]');
});

test('with one job, the longest remaining chain goes first and each task starts from all before it', async () => {
  const ids = ['lone', 'a1', 'a2', 'a3'];
  const project = await Project.create({
    plan: plan('true', '- [ ] lone: L', '- [ ] a1: A', '- [ ] a2: A\n  - after: a1', '- [ ] a3: A\n  - after: a2'),
    script: Object.fromEntries(ids.map((id) => [`/${id}`, [does('echo $MYCO_TASK $MYCO_SLOT >> order.txt')]])),
  });
  await project.orchestrate('-j', '1');
  expect(project.read('order.txt')).toBe('a1 0\na2 0\nlone 0\na3 0\n');
});

test('a failed task keeps its branch and skips its dependents, and the rest land', async () => {
  const source = plan(
    '! test -e bad',
    '- [ ] bad: B',
    '- [ ] next: N\n  - after: bad',
    '- [ ] last: L\n  - after: next',
    '- [ ] good: G',
  );
  const project = await Project.create({
    plan: source,
    script: { '/bad': [does('echo 1 > bad'), does('echo 2 > bad')], '/good': [does('touch good')] },
  });
  const { code, result, statuses, task } = await project.orchestrate('--attempts', '2');

  expect([code, result.status, result.landed]).toEqual([1, 'failed', true]);
  expect(statuses).toEqual({ bad: 'failed', next: 'skipped', last: 'skipped', good: 'done' });
  expect(task('bad')).toMatchObject({ attempts: 2, error: { code: 'GateFailed' } });
  expect(project.git('show', `${task('bad').branch}:bad`)).toBe('2');
  expect([project.has('good'), project.has('bad')]).toEqual([true, false]);
  expect(project.read('plan.md')).toBe(source.replace('[ ] good', '[x] good'));
  expect((await project.tree()).agents.find(({ path }) => path === '/bad')?.state).toBe('failed');
});

test('a pipe gets plain lines and a summary that says why a task failed', async () => {
  const project = await Project.create({
    plan: plan('true', '- [ ] a: \x1b[2JWipe', '- [ ] b: B\n  - verify: printf "\\033]0;x\\007it is broken"; false'),
    script: { '/a': [does('touch a')], '/b': [does('touch b')] },
  });
  const { stdout, stderr } = await project.run(['orchestrate', 'plan.md', '--attempts', '1']);
  expect(stderr).toMatch(/a: started[^]*a: merged as/);
  expect(stdout).toMatch(/TASK +STATE +TRIES +TIME +TOKENS +COST\na +done +1 .*\$.*\nb +failed/);
  expect(stdout).toMatch(/\| it is broken[^]*Its work is on myco\/\w+\/tasks\/b[^]*1 of 2 tasks done/);
  expect(stdout + stderr).not.toContain('\x1b');
});

test('a run task is a command, needs no model, and runs once', async () => {
  const project = await Project.create({
    plan: plan(
      'true',
      '- [ ] gen: G\n  - run: echo $MYCO_TASK $MYCO_SESSION > made',
      '- [ ] boom: B\n  - run: echo x >> "$OUT/runs"; exit 4',
    ),
  });
  const { result, task } = await project.orchestrate('--model', 'anthropic/needs-a-key');
  expect(project.read('made')).toBe(`gen ${result.session}\n`);
  expect([task('boom').error?.code, project.sign('runs'), project.server.requests]).toEqual([
    'CommandFailed',
    'x\n',
    [],
  ]);
});

test('--only runs what it names, and a finished plan has nothing to do', async () => {
  const project = await Project.create({
    plan: plan('true', '- [ ] a: A', '- [ ] b: B\n  - after: a'),
    script: { '/a': [does('touch a')], '/b': [does('touch b')] },
  });
  const first = await project.orchestrate('--only', 'b');
  expect([first.code, first.statuses]).toEqual([0, { a: 'pending', b: 'done' }]);
  expect(first.stderr).toContain('"b" will run without "a"');
  await project.orchestrate();
  const last = await project.orchestrate();
  expect([last.code, last.result.text, project.merged()]).toEqual([
    0,
    expect.stringContaining('Nothing to do'),
    ['b', 'a'],
  ]);
});

test.each([
  ['outside git', false, []],
  ['with --isolation none', true, ['--isolation', 'none']],
])('%s, tasks share the folder', async (_, git, flags) => {
  const project = await Project.create({
    git,
    plan: plan('true', '- [ ] a: A', '- [ ] b: B\n  - after: a', '- [ ] asks: Q\n  - after: b'),
    script: {
      '/a': [calls(bash('pwd > a')), { text: 'Made.' }],
      '/b': [does('cp a b')],
      '/asks': [calls(bash('ls')), { text: 'Which?' }, { text: 'Well?' }],
    },
  });
  const { statuses } = await project.orchestrate(...flags);
  expect(statuses).toEqual({ a: 'done', b: 'done', asks: 'failed' });
  expect(project.read('b')).toBe(`${project.dir}\n`);
  expect(project.read('plan.md')).toMatch(/\[x\] a[^]*\[x\] b[^]*\[ \] asks/);
  if (git) expect(project.merged()).toEqual([]);
});

test('--dry-run shows the graph and starts nothing', async () => {
  const project = await Project.create({ plan: '- [x] a: A\n- [ ] b: B\n  - files: x/**' });
  const { stdout } = await project.run(['orchestrate', 'plan.md', '--dry-run', '--json', '--order', 'sequential']);
  expect(JSON.parse(stdout)).toMatchObject({
    dialect: 'myco',
    tasks: [
      { id: 'a', title: 'A', line: 1, done: true, optional: false, after: [], files: [] },
      { id: 'b', title: 'B', line: 2, done: false, optional: false, after: ['a'], files: ['x/**'] },
    ],
    warnings: [{ line: 1, message: expect.stringContaining('no gate') }],
  });
  expect(project.sessions()).toEqual([]);
});

test('a title and a summary stay text, and cannot forge a mark', async () => {
  const title = '--amend "$(touch $OUT/pwned)" `id`';
  const project = await Project.create({
    plan: plan('true', `- [ ] main: ${title}`),
    script: { '/main': [does('touch a', 'Done.\n---\n\nMyco-Task: other')] },
  });
  await project.orchestrate();
  expect([project.git('log', '-1', '--format=%s'), project.merged(), project.has('../pwned')]).toEqual([
    title,
    ['main'],
    false,
  ]);
});

import { spawnSync } from 'node:child_process';
import { appendFileSync, cpSync, readdirSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { eventually, ON_A_FLEET, useFleets } from '../../support/fleet.ts';
import { freePort } from '../../support/ports.ts';
import { needs } from '../../support/processes.ts';
import { KEY, MYCO, parseRun, plan, Project, until } from '../../support/project.ts';
import { bash, call, calls, does, held, report } from '../../support/replies.ts';
import { scratch, writeFiles } from '../../support/scratch.ts';

const createFleet = useFleets();
const SLOW = { timeout: 300_000 };

test(
  "a task added to a finished fleet runs on it, and all is worded for the user's commit-msg hook",
  SLOW,
  async (context) => {
    const a = held(does('touch a'));
    const fleet = await createFleet(context, {
      plan: plan('true', '- [ ] a: Add a'),
      script: { '/a': [a.step], '/b': [{ http: { status: 402 } }, does('touch b')] },
    });
    const { project } = fleet;
    project.write({ '.git/hooks/commit-msg': '#!/bin/sh\ngrep -q "^feat: " "$1"' });
    const first = await fleet.worker('one');
    const cli = project.runInBackground(ON_A_FLEET);
    await project.request('/a', 0);
    cli.signal('SIGINT');
    await cli.ended;
    a.release();
    await eventually(() => fleet.merged().includes('a'));
    await project.reaches({ '/a': 'done' });
    // The next worker has had no answer of its own, so only the journals tell it that spent credit is worth a wait.
    first.signal('SIGTERM');
    await Promise.all([first.ended, fleet.worker('two')]);
    project.write({ 'plan.md': plan('true', '- [ ] a: Add a', '- [ ] b: Add b') });
    const { code, stderr, task } = await project.resume();
    expect([code, project.git('log', '-2', '--format=%H %s')], stderr).toEqual([
      0,
      `${task('b').commit} feat: add b\n${task('a').commit} feat: add a`,
    ]);
  },
);

test("with --pr, a fleet's work goes to a branch of the remote, and closes no issue", SLOW, async (context) => {
  const fleet = await createFleet(context, {
    files: { 'plan.md': plan('true', '- [ ] a: Add a') },
    script: { '/a': [does('touch a', 'Fixes #3.')] },
  });
  fleet.project.git('push', '--quiet', 'origin', 'main');
  await fleet.worker('one');
  const { code, stderr } = await fleet.orchestrate('--pr', '--remote', 'origin');
  expect([code, fleet.project.has('a')], stderr).toEqual([0, false]);
  expect(fleet.git('log', '--format=%B', '--branches=myco-add-a-*')).toMatch(/^Tick.*Refs #3/s);
});

test("a worker reuses a merged task's worktree, and not a failed task's", SLOW, async (context) => {
  const addsTest = (name: string) =>
    `echo 'exports.is = 1' > ${name}.js; echo "require('assert').ok(require('./${name}.js').is)" > ${name}.test.js`;
  const look = 'echo "$(cat node_modules/by) $(git config left.by) $(git stash list)"';
  const source = (...tasks: string[]) =>
    `---\nverify: for test in *.test.js; do node $test || exit; done\nsetup: npm install --offline --no-package-lock\n---\n${tasks.join('\n')}\n`;
  const leaves = (name: string) =>
    `mkdir -p node_modules; echo ${name} > node_modules/by; git config left.by ${name}; touch x; git stash -uq`;
  const fleet = await createFleet(context, {
    files: { 'package.json': '{}', '.gitignore': 'node_modules\n', 'first.test.js': '' },
    plan: source(
      '- [ ] a: A',
      '- [ ] b: B',
      '  - after: a',
      '- [ ] c: C',
      '  - after: b',
      '- [ ] d: D',
      '  - after: b',
    ),
    script: {
      '/a': [does(`${leaves('a')}; ${addsTest('a')}`)],
      '/b': [does(`${look} > b.txt; ${addsTest('b')}`)],
      '/c': [calls(bash(leaves('c')), report('No.', 'failed'))],
      '/d': [does(`${look} > d.txt`)],
      '/e': [does('touch e')],
      '/f': [does('touch f')],
    },
  });
  const { project } = fleet;
  await fleet.worker('one', ['--jobs', '1']);
  const setups = async () => {
    const { events } = await fleet.orchestrate('--jobs', '1');
    const own = events.filter(({ type, kind, stage }) => type === 'check' && kind === 'setup' && stage !== 'merged');
    return own.flatMap(({ task, stage }) => (task ? `${task} ${stage}` : []));
  };

  expect(await setups()).toEqual(['/a task', '/a fail-first', '/d task']);
  expect([project.read('b.txt'), project.read('d.txt')]).toEqual(['a  \n', '  \n']);

  appendFileSync(join(project.home, 'config.toml'), '\n[orchestrate]\nreuse_worktrees = false');
  project.write({ 'plan.md': source('- [ ] e: E', '- [ ] f: F', '  - after: e') });
  expect(await setups()).toEqual(['/e task', '/f task']);
});

test('what a fleet has landed is not run again when its tick is dropped', SLOW, async (context) => {
  const source = plan('true', '- [ ] a: Add a', '  - run: echo a >> a');
  const fleet = await createFleet(context, { plan: source });
  const { project } = fleet;
  await fleet.worker('one');
  await fleet.orchestrate();
  project.write({ 'plan.md': source });
  const { code, stderr } = await fleet.orchestrate();
  expect([code, project.read('a'), project.read('plan.md')]).toEqual([0, 'a\n', source.replace('[ ]', '[x]')]);
  expect([stderr, project.git('log', '-1')]).toEqual([
    expect.stringContaining('already landed'),
    expect.stringContaining('Myco-Task-Key'),
  ]);
});

test(
  'gates, conflicts, held work, commands, subplans and failures end as they do on one machine',
  SLOW,
  async (context) => {
    needs('bwrap', context);
    const [left, right] = [held(does('echo left > shared')), held(does('echo right > shared'))];
    const fleet = await createFleet(context, {
      sandbox: 'mode = "on"',
      files: { '.gitignore': '.env\nprivate.md\n', shared: 'start\n' },
      plan: `---\nverify: test ! -e broken && test -e .env\ncopy: [.env]\n---
- [ ] left: Left
- [ ] right: Right
- [ ] red: Break it
  - verify: none
- [ ] mend: Mend it
  - after: red
- [ ] command: Generate
  - run: cat spec.md > generated
- [ ] outer: A plan
  - plan: inner.md
- [ ] hopeless: Fail
- [ ] doomed: Wait
  - after: hopeless
`,
      script: {
        '/left': [left.step],
        '/right': [right.step, does('echo left right > shared')],
        '/red': [
          calls(
            bash('touch broken wanted'),
            call('report', { status: 'done', summary: 'I broke it on purpose.', assumptions: ['UTC.'] }),
          ),
        ],
        '/mend': [does('rm broken')],
        '/outer/inner': [does('touch inner')],
        '/hopeless': [calls(bash('touch half'), report('It cannot be done.', 'failed'))],
      },
    });
    const { project } = fleet;
    project.write({
      'spec.md': 'Not committed.\n',
      'inner.md': '- [ ] inner: Inner\n',
      '.env': 'SECRET_OF_THE_USER',
      'private.md': 'SECRET_OF_THE_USER',
    });
    const worker = await fleet.worker('one', ['--copy-from', scratch({ '.env': 'of the worker' })]);
    const run = fleet.orchestrate();
    await project.request('/right', 0);
    left.release();
    await eventually(() => fleet.merged().includes('left'));
    right.release();

    const { code, statuses, task, result, events } = await run;
    expect([code, result.landed, statuses]).toEqual([
      1,
      true,
      {
        left: 'done',
        right: 'done',
        red: 'done',
        mend: 'done',
        command: 'done',
        outer: 'done',
        hopeless: 'failed',
        doomed: 'skipped',
      },
    ]);
    expect(project.merged().sort()).toEqual(['command', 'left', 'mend', 'outer', 'outer/inner', 'red', 'right']);
    expect([project.read('shared'), project.read('generated'), project.has('wanted'), project.has('inner')]).toEqual([
      'left right\n',
      'Not committed.\n',
      true,
      true,
    ]);
    expect(project.requests('/right')[1]?.news).toContain('conflicts with other tasks in shared');
    expect(project.requests('/mend')[0]?.text).toContain('I broke it on purpose.\n\nAssumed: UTC.');
    expect(project.read('plan.md').match(/\[x\]/g)).toHaveLength(6);
    expect([project.branches(), project.git('ls-tree', '--name-only', task('hopeless').branch!)]).toEqual([
      ['main', task('hopeless').branch],
      expect.stringContaining('half'),
    ]);
    const order = events.flatMap((event) =>
      event.type === 'task.started' || event.type === 'task.ended' ? [`${event.type} ${event.task}`] : [],
    );
    expect(order.indexOf('task.ended /red')).toBeLessThan(order.indexOf('task.started /mend'));

    const reported = JSON.parse(await project.command('report', '--json')) as { status: string; tasks: object[] };
    expect(reported).toMatchObject({
      status: 'failed',
      tasks: expect.arrayContaining([
        expect.objectContaining({
          id: 'left',
          host: worker.events()[0]?.name,
          diffstat: { files: 1, insertions: 1, deletions: 1 },
        }),
      ]),
    });
    expect(await project.command('why', 'shared:1')).toContain('/right');
    expect(fleet.git('log', '--all', '--format=', '--patch')).not.toMatch(new RegExp(`SECRET_OF_THE_USER|${KEY}`));
    const { text } = await fleet.history('setbacks');
    expect(text).toContain('hopeless');
    expect(text).not.toMatch(new RegExp(`${KEY}|on purpose|cannot be done|Break it|echo left`));

    worker.signal('SIGTERM');
    expect([(await worker.ended).code, readdirSync(join(worker.home, 'fleet'))]).toEqual([0, []]);
  },
);

test('a worker with no key says so through the run, and a red base gets one task to mend it', SLOW, async (context) => {
  const fleet = await createFleet(context, {
    plan: plan(
      'test -e mended',
      '- [ ] first: A',
      `- [ ] second: B\n  - run: echo once >> second; touch "$OUT/began"; ${until('go')}`,
    ),
    script: { '/first': [does('touch mended')] },
  });
  const keyless = await fleet.worker('keyless', [], { LAB_KEY: undefined });
  const cli = fleet.project.runInBackground(ON_A_FLEET);
  await eventually(() => /A worker has failed.*LAB_KEY/.test(cli.printed.stderr));
  keyless.signal('SIGTERM');
  await keyless.ended;

  // A worker that is stopped leaves its command to the next.
  const leaving = await fleet.worker('leaving');
  await eventually(() => fleet.project.has('../began'));
  expect(fleet.merged()).toEqual(['first']);
  leaving.signal('SIGTERM');
  await leaving.ended;
  writeFiles(fleet.project.out, { go: '' });
  await fleet.worker('last', [], { NEW_PROCESSES: '1' });
  expect([parseRun(await cli.ended).code, fleet.project.read('second')]).toEqual([0, 'once\n']);
  expect(fleet.project.requests('/first')[0]?.text).toContain('fails its checks before you start');
});

test('what a fleet lacks is said, with the way to mend it, and nothing is started', async (context) => {
  const { project } = await createFleet(context, { plan: plan('true', '- [ ] a: A') });
  const nowhere = { TEMPORAL_ADDRESS: `127.0.0.1:${await freePort()}` };
  const refusals: [string[], NodeJS.ProcessEnv, RegExp][] = [
    [ON_A_FLEET, nowhere, /no answer from Temporal[^]*temporal server start-dev/],
    [['worker'], nowhere, /no answer from Temporal/],
    [ON_A_FLEET, { TEMPORAL_NAMESPACE: 'other' }, /namespace "other"[^]*TEMPORAL_NAMESPACE/],
    [[...ON_A_FLEET, '--remote', 'upstream'], {}, /no remote "upstream"[^]*git remote add/],
    [[...ON_A_FLEET, '--remote', './gone.git'], {}, /cannot use the remote/],
    [[...ON_A_FLEET, '--remote', 'https://me:token@127.0.0.1/x.git'], {}, /Temporal would keep[^]*credential helper/],
    [[...ON_A_FLEET, '--hosts', 'local'], {}, /start `myco worker` on each/],
    [[...ON_A_FLEET, '--isolation', 'none'], {}, /needs a worktree/],
    [['orchestrate', 'plan.md', '--remote', 'origin'], {}, /needs --engine temporal/],
  ];
  const ends = await Promise.all(refusals.map(([args, env]) => project.run(args, { env })));
  expect(ends).toMatchObject(refusals.map(([, , words]) => ({ code: 2, stderr: expect.stringMatching(words) })));
  expect(project.sessions()).toEqual([]);
});

test("without Temporal's packages, myco gives the command that adds them", async () => {
  const project = await Project.create({ plan: plan('true', '- [ ] a: A') });
  const installed = scratch({ 'package.json': '{"type":"module"}' });
  cpSync(dirname(MYCO), installed, { recursive: true });
  for (const args of [ON_A_FLEET, ['worker']]) {
    const { status, stderr } = spawnSync(process.execPath, [join(installed, 'myco.js'), ...args], {
      cwd: project.dir,
      env: project.env,
      encoding: 'utf8',
    });
    expect([status, stderr]).toEqual([
      2,
      expect.stringContaining('npm install --global --ignore-scripts @temporalio/'),
    ]);
  }
});

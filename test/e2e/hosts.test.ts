import { existsSync, readdirSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test, type TestContext } from 'vitest';
import type { Diagnosis, HostView } from '../../src/internal.ts';
import { reports, run as runs } from '../support/acp-agent/index.ts';
import { addAgent, ON_AGENT } from '../support/acp-agent/project.ts';
import { EVERY_CHECK, expectEveryCheck } from '../support/every-check.ts';
import { startSshd } from '../support/host.ts';
import { mark } from '../support/marks.ts';
import { KEY, plan, Project, until, type ProjectOptions } from '../support/project.ts';
import { bash, byTurn, calls, does, edit, hangsOnce, held, report, says, spawn, wait } from '../support/replies.ts';
import { scratch, writeFiles } from '../support/scratch.ts';

/** A project whose user has the SSH hosts `a` and `b`. A command finds the name of its host in `$ON`. */
async function setUp(context: TestContext, options: ProjectOptions) {
  const project = await Project.create(options);
  const [a, b] = [
    await startSshd(context, { ON: 'a', OUT: project.out }),
    await startSshd(context, { ON: 'b', OUT: project.out }),
  ];
  writeFiles(project.out, { '.ssh/config': `${a.entry('a')}${b.entry('b')}Host *.example\n` });
  const hosts = async () => JSON.parse(await project.command('hosts', '--json')) as HostView[];
  const said = (agent: string, index: number) => project.requests(agent)[index]!.results.map(({ text }) => text);
  const begun = (name: string) => expect.poll(() => existsSync(join(project.out, name))).toBe(true);
  return { project, a, b, hosts, said, begun };
}

const WHERE = 'echo "on ${ON:-local}"';

test('the root works on any host, and one that is down fails only its own calls, and shows why', async (context) => {
  const last = held(says('Done.'));
  const { project, a, b, hosts, said } = await setUp(context, {
    script: {
      '/': [
        calls(
          edit({ command: 'create', path: 'note.txt', file_text: 'hello\n', host: 'a' }),
          bash(`${WHERE}; cat note.txt; env | grep -c ${KEY.slice(0, 10)}`, { host: 'a' }),
          ...['b', 'local', 'c'].map((host) => bash(WHERE, { host })),
        ),
        last.step,
      ],
    },
  });
  expect((await hosts()).map(({ name, status }) => `${name} ${status}`)).toEqual(['local idle', 'a idle', 'b idle']);
  await b.stop();
  const run = project.prompt();
  await project.request('/', 1);

  expect(project.requests('/')[0]!.system).toContain('can name: a, b.');
  expect(said('/', 1)).toEqual([
    `Wrote ${a.home}/note.txt.`,
    expect.stringMatching(/^on a\nhello\n0\n/),
    expect.stringMatching(/^b is down: .* Nothing was run\./),
    'on local',
    'There is no host "c". The hosts are local, a, b.',
  ]);
  a.relay.cut();
  await expect.poll(hosts).toMatchObject([
    { name: 'local', status: 'up', restarts: 0, error: null },
    { name: 'a', status: 'up', restarts: 1, error: null },
    { name: 'b', status: 'down', restarts: 0, error: expect.stringContaining('b is down: ') },
  ]);
  expect(await project.command('tree')).toMatch(/^Host b: down\. \w/m);
  last.release();
  expect((await run).code).toBe(0);
  const log = readFileSync(join(project.sessions()[0]!, 'myco.log'), 'utf8');
  for (const line of [/"host":"a".*"restarted"/, /"host":"b".*"link is down"/]) expect(log).toMatch(line);
  await expect.poll(() => a.processes()).toEqual([]);
});

test('a child may use only the host that it was granted, and can grant no other', async (context) => {
  const tries = calls(
    bash(WHERE),
    bash(WHERE, { host: 'b' }),
    bash(WHERE, { host: 'local' }),
    spawn('deep', { host: 'b' }),
  );
  const { project, b, said } = await setUp(context, {
    script: {
      '/': [calls(spawn('here'), spawn('there', { host: 'a' }), wait()), says('Done.')],
      '/here': [tries, calls(report())],
      '/there': [tries, calls(spawn('heir'), wait()), calls(report())],
      '/there/heir': [calls(bash(WHERE)), calls(report())],
    },
  });
  expect((await project.prompt()).code).toBe(0);
  const refused = expect.stringContaining('is not granted');
  expect(said('/here', 1)).toEqual(['on local', refused, 'on local', refused]);
  expect(said('/there', 1)).toEqual(['on a', refused, refused, refused]);
  expect(said('/there/heir', 1)).toEqual(['on a']);
  expect(b.relay.connections).toBe(0);
  expect((await project.tree()).agents.map(({ host }) => host)).toEqual(['local', 'local', 'a', 'a']);
});

test('an external agent works on a host, gets no key from here, and keeps its turn through a dropped link', async (context) => {
  const { project, a } = await setUp(context, { plan: plan('true', '- [ ] far: Do far') });
  const turn = [runs('echo "$ON,$MINE_TOKEN,$LAB_KEY" >> far'), runs(`${mark('begun')}; ${until('go')}`), reports()];
  const agent = addAgent(project, 'mine', { tasks: { far: [turn] } }, 'pass_env = ["MINE_TOKEN"]');
  const env = { MINE_TOKEN: 'mine-7c1d9e44b0a35f68' };
  const run = project.run(['orchestrate', 'plan.md', '--hosts', 'a', ...ON_AGENT], { env });
  await project.marked('begun');
  a.relay.cut();
  writeFiles(project.out, { go: '' });
  expect([(await run).code, project.read('far'), agent.prompts('far').length]).toEqual([0, 'a,,\n', 1]);
  await expect.poll(() => agent.processes()).toEqual([]);
});

test('cancel crosses the link', async (context) => {
  const { project } = await setUp(context, {
    script: { '/': [calls(bash(`${mark('begun')}; sleep 600 & wait`, { host: 'a' }))] },
  });
  const run = project.prompt();
  const command = await project.marked('begun');
  await project.command('cancel', '/');
  expect((await run).result.status).toBe('cancelled');
  expect(command.isRunning()).toBe(false);
});

test('a plan runs across two hosts by their slots, with its loans and tags, and merges at home', async (context) => {
  const work = (id: string, more = 'true') =>
    does(
      `mkdir "$OUT/$ON.busy" && ${more} && echo $ON > ${id}.txt && git add . && git commit -qm "By ${id}" && rmdir "$OUT/$ON.busy"`,
    );
  const together = (id: string, other: string) => work(id, `touch "$OUT/${id}" && ${until(other)}`);
  const { project, a, b } = await setUp(context, {
    config: '[hosts.a]\nslots = 1\n[hosts.b]\nslots = 1',
    files: { '.gitignore': '.env\nmade\n' },
    plan: `---
setup: echo $ON > made
verify: test "$(cat made)" = "$ON" && test -n "$ON" && grep -q copied .env && git describe
copy: [.env]
---
- [ ] one: One
- [ ] two: Two
- [ ] three: Three
- [ ] last: Last
  - after: one, two, three
  - host: b
  - verify: test $ON = b
`,
    script: {
      '/one': [together('one', 'two')],
      '/two': [together('two', 'one')],
      '/three': [work('three')],
      '/last': [work('last', 'cat one.txt two.txt three.txt')],
    },
  });
  project.write({ '.env': 'copied' });
  project.git('tag', '-a', 'v1', '-m', 'v1');
  const { code, stderr, task } = await project.orchestrate('--hosts', 'a,b');

  expect(code, stderr).toBe(0);
  expect([project.read('one.txt'), project.read('two.txt')].sort()).toEqual(['a\n', 'b\n']);
  expect([project.read('last.txt'), task('last').host]).toEqual(['b\n', 'b']);
  expect(project.merged().sort()).toEqual(['last', 'one', 'three', 'two']);
  expect(new Set(project.git('log', '--format=%an <%ae> %cn').split('\n'))).toEqual(
    new Set(['Test <test@myco.invalid> Test']),
  );
  expect(project.git('for-each-ref', '--format=%(refname)')).toBe('refs/heads/main\nrefs/tags/v1');
  for (const [name, { home }] of Object.entries({ a, b }))
    expect(readdirSync(join(home, '.myco/remote', name))).toEqual([expect.stringMatching(/^my_project-\w+\.git$/)]);
});

test('workers on two hosts are warned of a conflict, and the second resolves it on its own host', async (context) => {
  const clashing = (id: string) => [
    calls(bash(`echo ${id} > shared.txt; ${until('warned')}`)),
    calls(report()),
    does('echo x y > shared.txt'),
  ];
  const { project } = await setUp(context, {
    files: { 'shared.txt': 'start\n' },
    plan: plan('true', '- [ ] x: X', '  - host: a', '- [ ] y: Y', '  - host: b'),
    script: { '/x': clashing('x'), '/y': clashing('y') },
  });
  const { printed, ended } = project.runInBackground(['orchestrate', 'plan.md']);
  await expect.poll(() => printed.stderr).toContain('heading for a conflict in shared.txt');
  writeFiles(project.out, { warned: '' });
  expect((await ended).code, printed.stderr).toBe(0);
  expect(project.read('shared.txt')).toBe('x y\n');
});

test('nested work lands in a worktree on another host', async (context) => {
  const writes = (name: string) => does(`echo "\${ON:-local}" > ${name}.txt`);
  const { project } = await setUp(context, {
    files: { 'inner.md': '- [ ] near: Near\n- [ ] far: Far\n  - host: b\n- [ ] home: Home\n  - host: local\n' },
    plan: plan(
      'true',
      '- [ ] outer: Outer',
      '  - host: a',
      '  - plan: inner.md',
      '- [ ] parent: Parent',
      '  - host: b',
    ),
    script: {
      ...Object.fromEntries(['near', 'far', 'home'].map((name) => [`/outer/${name}`, [writes(name)]])),
      '/parent': [calls(spawn('child', { isolation: 'worktree' }), wait()), calls(report())],
      '/parent/child': [writes('child')],
    },
  });
  const { code, stderr } = await project.orchestrate();
  expect(code, stderr).toBe(0);
  expect(['near', 'far', 'home', 'child'].map((name) => project.read(`${name}.txt`).trim())).toEqual([
    'a',
    'b',
    'local',
    'b',
  ]);
});

test('when a host dies, its pooled task moves and is told what was lost, and its pinned task waits', async (context) => {
  const stuck = (id: string) => calls(bash(`touch lost.txt "$OUT/${id}"; sleep 600`));
  const { project, a, begun } = await setUp(context, {
    config: '[hosts.a]\nlease_seconds = 1\nslots = 9',
    plan: plan(
      'test ! -e broken',
      '- [ ] pooled: Pooled',
      '- [ ] pinned: Pinned',
      '  - host: a',
      '- [ ] later: Later',
      '  - after: pooled',
    ),
    script: {
      '/pooled': [does('touch reported.txt broken'), stuck('pooled'), does('rm broken; echo $ON > pooled.txt')],
      '/pinned': [stuck('pinned')],
      '/later': [does('echo $ON > later.txt')],
    },
  });
  const run = project.orchestrate('--hosts', 'a,b');
  await Promise.all([begun('pooled'), begun('pinned')]);
  await a.die();
  await project.reaches({ '/later': 'done', '/pinned': 'waiting' });
  await project.command('cancel', 'pinned');
  const { statuses, events } = await run;

  expect(statuses).toEqual({ pooled: 'done', pinned: 'cancelled', later: 'done' });
  expect(events.filter(({ type }) => type === 'outage.began')).toMatchObject([{ subject: 'the host a' }]);
  expect(events.filter(({ type }) => type === 'task.moved')).toMatchObject([{ task: '/pooled', from: 'a', host: 'b' }]);
  expect(project.requests('/pooled')[2]!.news).toMatch(
    /The host a has stayed down[^]*on the host b[^]*What you changed after that is gone/,
  );
  expect([project.read('pooled.txt'), project.read('later.txt')]).toEqual(['b\n', 'b\n']);
  expect([project.has('reported.txt'), project.has('lost.txt')]).toEqual([true, false]);

  await a.listen();
  const remote = join(a.home, '.myco/remote/a');
  expect(await project.command('clean')).toMatch(/Kept folder a:.*: it holds work that has not merged/);
  expect(await project.command('clean', '--force')).toMatch(/Removed folder a:/);
  expect(readdirSync(remote)).toEqual([expect.stringMatching(/\.git$/)]);
  expect(await project.command('clean', '--all')).toMatch(/Removed cache a:.*\.git \(/);
  expect(readdirSync(remote)).toEqual([]);
});

test('a pinned task outlasts its host being down for longer than the lease', async (context) => {
  const { project, a, begun } = await setUp(context, {
    config: '[hosts.a]\nlease_seconds = 1',
    plan: plan('true', '- [ ] pinned: Pinned', '  - host: a'),
    script: { '/pinned': [calls(bash('touch half.txt "$OUT/pinned"; sleep 600')), does('echo $ON > pinned.txt')] },
  });
  const { printed, ended } = project.runInBackground(['orchestrate', 'plan.md']);
  await begun('pinned');
  await a.die();
  await expect.poll(() => printed.stderr, { timeout: 60_000 }).toContain('waiting for the host a');
  await a.listen();
  expect([(await ended).code, project.read('pinned.txt'), project.has('half.txt')]).toEqual([0, 'a\n', true]);
});

test('a task that becomes ready during a short outage waits for its host', async (context) => {
  const { project, a, begun } = await setUp(context, {
    plan: plan(
      'true',
      '- [ ] x: X',
      '  - host: a',
      '  - run: touch x',
      '- [ ] y: Y',
      '  - after: x',
      `  - run: touch "$OUT/y"; ${until('go')}`,
      '- [ ] z: Z',
      '  - after: y',
      '  - host: a',
      '  - run: touch z',
    ),
  });
  const { printed, ended } = project.runInBackground(['orchestrate', 'plan.md']);
  await begun('y');
  await a.stop();
  writeFiles(project.out, { go: '' });
  await expect.poll(() => printed.stderr).toMatch(/y: merged/);
  await a.listen();
  expect((await ended).code, printed.stderr).toBe(0);
  expect(project.has('z')).toBe(true);
});

test('a host that comes back without its files is set up again, and one without git is left out', async (context) => {
  const { project, a, begun } = await setUp(context, {
    config: `[hosts.bare]\ncommand = ["env", "PATH=${scratch()}", "/bin/sh", "-c", "exec /bin/sh"]\nnode = "${process.execPath}"\nslots = 9`,
    plan: plan('true', '- [ ] x: X', '- [ ] y: Y', '  - after: x'),
    script: { '/x': [calls(bash('touch "$OUT/x"; sleep 600')), does('touch x.txt')], '/y': [does('touch y.txt')] },
  });
  const run = project.orchestrate('--hosts', 'bare,a');
  await begun('x');
  await a.die();
  rmSync(join(a.home, '.myco'), { recursive: true });
  await a.listen();
  const { code, stderr } = await run;
  expect(code, stderr).toBe(0);
  expect(stderr.match(/bare is given no tasks.*Install git/g)).toHaveLength(1);
  expect(project.requests('/x')[1]!.news).toContain('made afresh');
  expect([project.has('x.txt'), project.has('y.txt')]).toEqual([true, true]);
});

test('a shallow clone works on a host, and so does its history once it has been deepened', async (context) => {
  const counting = (id: string) =>
    plan('true', `- [ ] ${id}: Count`, '  - host: a', `  - run: git rev-list --count HEAD > ${id}`);
  const { project } = await setUp(context, { plan: counting('shallow') });
  project.commit({ 'later.txt': '' });
  project.write({ '.git/shallow': `${project.git('rev-parse', 'HEAD')}\n` });
  await project.command('orchestrate', 'plan.md');
  rmSync(join(project.dir, '.git/shallow'));
  project.write({ 'plan.md': counting('deep') });
  await project.command('orchestrate', 'plan.md');
  expect([project.read('shallow'), project.read('deep')]).toEqual(['1\n', '3\n']);
});

test('a resumed task goes on in its remote worktree, and what the killed run left running there is ended', async (context) => {
  const script = {
    '/x': [calls(bash(`echo kept > x.txt; ${mark('begun')}; sleep 600 >/dev/null &`)), hangsOnce(calls(report()))],
  };
  const { project } = await setUp(context, {
    plan: plan('true', '- [ ] x: X', '  - host: a'),
    server: { respond: byTurn(script) },
  });
  await project.kill(['orchestrate', 'plan.md'], () => project.request('/x', 1));
  const command = await project.marked('begun');
  expect(command.isRunning()).toBe(true);
  expect((await project.resume()).code).toBe(0);
  expect([project.read('x.txt'), command.isRunning()]).toEqual(['kept\n', false]);
});

test.for<[string, string[], RegExp]>([
  ['  - host: c', [], /plan\.md:4: .*There is no host "c"\. The hosts are local, a\./],
  ['', ['--hosts', 'a,c'], /There is no host "c"/],
  ['  - host: a', ['--isolation', 'none'], /can run on a only in a worktree/],
])('a plan with `%s` and %j starts nothing', async ([field, flags, message]) => {
  const project = await Project.create({
    config: '[hosts.a]\ncommand = ["false"]',
    plan: plan('true', '- [ ] x: X', field),
  });
  expect(await project.run(['orchestrate', 'plan.md', ...flags])).toMatchObject({
    code: 2,
    stderr: expect.stringMatching(message),
  });
  expect(project.sessions()).toEqual([]);
});

test('doctor tries each configured host, and says how to mend what is wrong', async (context) => {
  const { project, b } = await setUp(context, {
    config: '[hosts.a]\n[hosts.b]\n[hosts.typo]\ncommand = ["env"]\nnode = "nod"',
  });
  const diagnose = async (words: string[], env = {}) => {
    const { code, stdout } = await project.run(['doctor', '--json', ...words], { env });
    return {
      code,
      ...Object.fromEntries(
        // Which agents are found depends on the machine.
        (JSON.parse(stdout) as Diagnosis[])
          .filter(({ name }) => !name.startsWith('agent '))
          .map(({ name, status, fix }) => [name, `${status} ${fix}`]),
      ),
    };
  };
  const well = {
    node: 'ok null',
    git: 'ok null',
    config: 'ok null',
    keys: 'ok null',
    sandbox: 'ok null',
    'host a': 'ok null',
  };
  expect(await diagnose(['a'])).toEqual({ code: 0, ...well });

  writeFiles(b.folder, { known_hosts: '' });
  project.git('config', 'user.name', '');
  expect(await diagnose([], { LAB_KEY: '' })).toEqual({
    ...well,
    code: 1,
    git: expect.stringMatching(/^failed .*user\.name/),
    keys: expect.stringMatching(/^failed .*LAB_KEY/),
    'host b': expect.stringMatching(/^failed .*`ssh b`/),
    'host typo': expect.stringMatching(/^failed .*set `node`/),
  });

  writeFiles(project.home, { 'config.toml': `${readFileSync(join(project.home, 'config.toml'), 'utf8')}\n[broken` });
  expect(await project.run(['doctor'])).toMatchObject({
    code: 1,
    stdout: expect.stringMatching(/failed +config +.*config\.toml:\d+/),
  });
});

test('every check, the reviewers and a fix task work on a host', async (context) => {
  const { project } = await setUp(context, EVERY_CHECK);
  const { result, events } = await project.orchestrate('--hosts', 'a');
  expectEveryCheck(project, result);
  const hosts = events.flatMap((event) => (event.type === 'check' || event.type === 'agent.started' ? event.host : []));
  expect(hosts.filter((host) => host !== 'a')).toEqual([undefined]);
});

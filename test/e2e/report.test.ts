import { createHash } from 'node:crypto';
import { appendFileSync, cpSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import type { Report } from '../../src/index.ts';
import type { TaskReport } from '../../src/internal.ts';
import { rolloutFile } from '../../src/rollout/replay.ts';
import { plan, Project } from '../support/project.ts';
import { byTurn, calls, does, hangsOnce, report, says, spawn, wait } from '../support/replies.ts';

const HOUR_MS = 3_600_000;
const HOSTILE = `</title></pre><script>alert(1)</script><img src=x onerror="alert(2)">'&amp;`;

async function reportOf(project: Project, ...args: string[]) {
  const whole = JSON.parse(await project.command('report', '--json', ...args)) as Report;
  const flat = (tasks: TaskReport[]): TaskReport[] => tasks.flatMap((task) => [task, ...flat(task.subtasks)]);
  return { ...whole, at: Object.fromEntries(flat(whole.tasks).map((task) => [task.path.slice(1), task])) };
}

async function pageOf(project: Project): Promise<string> {
  await project.command('report', '--html', '../the report.html');
  return project.sign('the report.html');
}

/** As if all that is on record had happened an hour earlier. */
function age(project: Project): void {
  for (const file of project.sessions().map(rolloutFile)) {
    const earlier = (_all: string, start: string, time: string) => `${start}${Number(time) - HOUR_MS}`;
    writeFileSync(file, readFileSync(file, 'utf8').replace(/^(\{"seq":\d+,"time":)(\d+)/gm, earlier));
  }
}

test('a plan is reported task by task, all text stays text, and what git has lost is unknown', async () => {
  const project = await Project.create({
    files: { f: '1\n2\n', 'hostile.txt': `${HOSTILE}\x1b[2J` },
    plan: plan(
      '! test -e bad || { cat hostile.txt; false; }',
      `- [ ] a: \`${HOSTILE}\``,
      '- [x] old: Ticked before',
      '- [ ] idle: Nothing\n  - after: a',
      '- [ ] bad: Fails\n  - after: idle',
      '- [ ] never: Skipped\n  - after: bad',
    ),
    script: {
      '/a': [does('touch bad'), does('rm bad; printf "1\\nb\\nc\\n" > f', HOSTILE)],
      '/idle': [calls(report()), calls(report('It was there already.'))],
      '/bad': [does('seq 3 > bad'), calls(report(`${HOSTILE}\x1b[2J`, 'failed'))],
    },
  });
  const { result } = await project.orchestrate();
  const { at, usage, status, criticalPath, checks } = await reportOf(project, result.session.slice(0, 4));
  expect([status, usage]).toEqual(['failed', result.usage]);
  expect(at).toMatchObject({
    a: { status: 'done', attempts: 2, gated: true, empty: false, diffstat: { files: 1, insertions: 2, deletions: 1 } },
    idle: { status: 'done', attempts: 1, setbacks: [{ isChallenge: true }], empty: true, diffstat: { files: 0 } },
    bad: { status: 'failed', diffstat: { files: 1, insertions: 3, deletions: 0 } },
    never: { status: 'skipped', diffstat: null, seconds: null },
  });
  expect(at.a?.setbacks).toMatchObject([{ code: 'GateFailed', isChallenge: false }]);
  expect(criticalPath).toMatchObject([
    { path: '/a' },
    { path: '/idle' },
    { path: '/bad', waitedFor: { reason: 'dependency' } },
  ]);
  expect(checks.filter(({ passed }) => !passed).map(({ tasks }) => tasks)).toEqual([['/a'], ['/bad']]);

  const text = await project.command('report');
  expect(text).toMatch(/^bad failed: [^]*Its work is on[^]*^idle is flagged: .*\n {2}Its worker said: It was there/m);
  expect(await project.command('tree')).toMatch(/idle +flagged .* It is reported done/);
  expect(text).toMatch(/^a +done +2 +1 file \+2 -1 .*\nidle +flagged +1 .*\(changed nothing\)/m);
  expect(text).not.toContain('\x1b');

  const page = await pageOf(project);
  expect(page).not.toMatch(/<script|<img|alert\(2\)"|\p{Cc}\[2J| (src|href|style)="/u);
  // The title, the summary, the reason for the failure and the output of two gates.
  expect(page.match(/&#60;script&#62;alert\(1\)/g)).toHaveLength(5);
  const hash = createHash('sha256')
    .update(/<style>([^]*)<\/style>/.exec(page)![1]!)
    .digest('base64');
  expect(page).toContain(`content="default-src 'none'; style-src 'sha256-${hash}';`);

  project.git('branch', '-D', at.bad!.branch!);
  project.git('reflog', 'expire', '--expire=now', '--all');
  project.git('gc', '--quiet', '--prune=now');
  expect((await reportOf(project)).at).toMatchObject({ a: { diffstat: { files: 1 } }, bad: { diffstat: null } });
  rmSync(join(project.dir, '.git'), { recursive: true });
  expect(await project.command('report', '--session', result.session)).toMatch(/^a +done +2 +unknown /m);
});

test('reviews, a trial without the code and an added task are told apart from failures', async () => {
  const project = await Project.create({
    files: { 'check.sh': 'for t in test/*.sh; do test ! -e "$t" || sh "$t" || exit 1; done' },
    plan: '---\nverify: sh check.sh\naccept: test -e wired\nreview: true\n---\n- [ ] api: Build it\n',
    script: {
      '/api': [does('mkdir test; echo "test -e api.sh" > test/api.test.sh; touch api.sh'), does('echo 404 > api.sh')],
      '/api/review': [calls(report('It gives 500.', 'failed'))],
      '/api/review-2': [calls(report('It works.'))],
      '/review': [calls(report('Fine.'))],
      '/fix-1': [does('touch wired')],
      '/fix-1/review': [calls(report('Wired.'))],
      '/review-2': [calls(report('Fine now.'))],
    },
  });
  const { code, stdout, stderr } = await project.run(['orchestrate', 'plan.md']);
  expect([code, stdout]).toEqual([0, expect.stringMatching(/^\nTASK[^]*^ +accept, review \(the whole\)$/m)]);
  expect(stderr).toMatch(/api: back to its worker: The reviewer objects[^]*accepted it: It works[^]*fix-1: added to/);
  expect(stderr).not.toMatch(/gate failed|: failed/);

  const { at, checks, criticalPath, agents } = await reportOf(project);
  expect(checks).toContainEqual(expect.objectContaining({ stage: 'fail-first', passed: false }));
  expect(at.api).toMatchObject({ attempts: 2, setbacks: [{ code: 'ReviewFailed' }] });
  expect(criticalPath.map(({ path }) => path).join(' ')).toBe(
    '/api /api/review /api/review-2 /review /fix-1 /fix-1/review /review-2',
  );
  const activities = agents.find(({ path }) => path === '/api')?.spans.map(({ activity }) => activity);
  expect(activities?.slice(-3)).toEqual(['gate', 'waiting', 'merge']);

  // The first run of `accept` is the only command that failed.
  expect((await pageOf(project)).match(/<span class="failed">|<path class="red"/g)).toHaveLength(2);
  expect(await project.command('tree')).toMatch(/review +objected .* It gives 500\./);
  expect(await project.command('logs', 'api/review')).toMatch(/ objects\n {2}It gives 500\.\n$/);
  expect(await project.command('logs', 'api')).toMatch(/gate without its code is red[^]*fail-first of \/api: passed/);
});

test('a session is reported while live, killed, forked and resumed, without the time that it was stopped', async () => {
  const project = await Project.create({
    plan: '- [ ] a: A\n',
    server: { respond: byTurn({ '/a': [hangsOnce(does('echo a > a'))] }) },
  });
  await project.kill(['orchestrate', 'plan.md'], async () => {
    await project.request('/a', 0);
    expect(await project.command('report')).toMatch(/\(live\)[^]*^a +running .*\(no gate\)/m);
  });
  // A resume gives notice of a torn line before it is on record itself.
  age(project);
  appendFileSync(rolloutFile(project.sessions()[0]!), '{"seq":');
  const killed = await reportOf(project);
  expect(killed).toMatchObject({ status: 'killed', at: { a: { status: 'pending', diffstat: null } } });

  const fork = (await project.command('fork')).trim();
  const forkOfFork = await reportOf(project, (await project.command('fork', fork)).trim());
  expect(forkOfFork).toMatchObject({ status: 'paused', forkOf: fork, seconds: killed.seconds });

  await project.resume(killed.session);
  const { at, seconds, resumes } = await reportOf(project, killed.session);
  expect([at.a?.diffstat?.insertions, resumes]).toEqual([1, [killed.seconds]]);
  expect(at.a?.seconds).toBeGreaterThan(killed.at.a!.seconds!);
  expect(seconds).toBeLessThan(HOUR_MS / 2000);
});

test('a prompt in a model with no price has an unknown cost, and its child in a worktree is a task', async () => {
  const project = await Project.create({
    protocol: 'chat',
    script: {
      '/': [calls(spawn('kid', { isolation: 'worktree' }), wait()), says('Done.')],
      '/kid': [does('seq 2 > k')],
    },
  });
  await project.prompt();
  const { at, agents, text } = await reportOf(project);
  expect([text, agents.map(({ path }) => path)]).toEqual(['Done.', ['/', '/kid']]);
  expect(at.kid).toMatchObject({ gated: false, diffstat: { insertions: 2 }, usage: { costUsd: null } });
  expect((await project.command('report')) + (await pageOf(project))).not.toContain('$0');
});

test('in a shared folder the changes are unknown, and one job puts every task on the critical path', async () => {
  const project = await Project.create({
    git: false,
    plan: '---\norder: declared\n---\n- [ ] a: A\n  - run: touch a\n  - verify: test -e a\n- [ ] b: B\n  - run: touch b\n',
  });
  await project.orchestrate('--isolation', 'none', '-j', '1');
  const { at, criticalPath } = await reportOf(project);
  expect(at).toMatchObject({ a: { gated: true, diffstat: null }, b: { gated: false, empty: false } });
  expect(criticalPath).toMatchObject([{ path: '/a' }, { path: '/b', waitedFor: { path: '/a', reason: 'turn' } }]);

  for (const args of [['nothing'], ['a', '--session', 'b'], ['--html', 'no/such/folder.html']]) {
    const { code, stdout } = await project.run(['report', ...args]);
    expect([code, stdout]).toEqual([2, '']);
  }
});

test('a gate on a batch belongs to each of its tasks', async () => {
  const project = await Project.create();
  cpSync(join(import.meta.dirname, '../fixtures/v1/sessions'), join(project.home, 'sessions'), { recursive: true });
  const file = rolloutFile(join(project.home, 'sessions', 'hm3hmaqktr'));
  const batched = readFileSync(file, 'utf8').replace(
    '"task":"/a","stage":"merged"',
    '"tasks":["/a","/b"],"stage":"merged"',
  );
  writeFileSync(file, batched);
  const { checks } = await reportOf(project, 'hm3');
  expect(checks).toContainEqual(expect.objectContaining({ stage: 'merged', tasks: ['/a', '/b'] }));
});

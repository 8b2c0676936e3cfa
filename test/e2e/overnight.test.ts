import { spawnSync } from 'node:child_process';
import { expect, test, vi } from 'vitest';
import type { SessionEvent } from '../../src/index.ts';
import { standInForKeepAwake } from '../support/keep-awake.ts';
import { AS_MACOS } from '../support/macos.ts';
import type { Reply, SeenRequest } from '../support/model-server/index.ts';
import { parseRun, plan, Project, type ProjectOptions } from '../support/project.ts';
import { calls, does, never, report } from '../support/replies.ts';

const ONE_TASK = plan('test ! -e broken', '- [ ] a: Make a');
const BULLETS = plan('true', '- [ ] Paint the door', '- [ ] Sand the door', '- [ ] Deploy');
const SOON = { timeout: 60_000, interval: 50 };

const work = ({ agent, purpose }: SeenRequest): Reply => {
  if (purpose === 'probe') return { text: 'OK' };
  return purpose === 'review' ? calls(report('Good.')) : does(`echo made > ${agent.slice(1)}.txt`);
};

async function night(options: ProjectOptions, standIn?: string) {
  const project = await Project.create({ plan: ONE_TASK, server: { respond: work }, ...options });
  return { project, awake: standInForKeepAwake(project, standIn) };
}

const ps = (field: string, pid: number) =>
  spawnSync('ps', ['-o', `${field}=`, '-p', String(pid)], { encoding: 'utf8' }).stdout.trim();
const isRunning = (pid: number) => /^[^Z]/.test(ps('stat', pid));
const hoursOfWait = (events: SessionEvent[]) =>
  events.flatMap((event) => (event.type === 'outage.began' ? Math.round((event.until - event.time) / 3_600_000) : []));

test('it says what it will do, reviews, and gives a failed task one fresh try at the highest effort', async () => {
  const respond = (request: SeenRequest) =>
    request.agent === '/a' && request.index === 0 ? does('touch broken') : work(request);
  const config = '[[hooks.session_end]]\ncommand = \'echo ended >> "$OUT/ends"\'';
  const { project, awake } = await night({ server: { respond }, config });
  const { code, stderr, task } = await project.orchestrate('--overnight', '--attempts', '1', '--budget', '20');
  expect(code, stderr).toBe(0);
  expect(stderr).toMatch(/^Overnight:[^]*at most \$20\.00/);
  expect(stderr).not.toContain('cannot be kept awake');
  expect(task('a').evidence).toContainEqual(expect.objectContaining({ check: 'review', outcome: 'passed' }));
  expect(project.requests('/a').map(({ turn, body }) => [turn, body.output_config])).toEqual([
    [0, { effort: 'high' }],
    [0, { effort: 'max' }],
  ]);
  expect([project.sign('ends'), project.sessions().length]).toEqual(['ended\n', 1]);
  await vi.waitUntil(() => !awake().some(({ pid }) => isRunning(pid)), SOON);
});

test.each<[string, ProjectOptions, string[], string[]]>([
  ['nothing', {}, [], ['1 task, and then the whole', 'fails if', 'highest effort', '12 hours', 'There is no budget']],
  ['flags', {}, ['--no-review', '--budget', '5'], ['Nothing is reviewed', 'at most $5.00']],
  [
    'the front matter',
    { plan: '---\nreview: false\nstrict: false\nescalate: lab/big\n---\n- [ ] a: Make a\n' },
    [],
    ['Nothing is reviewed', 'still merges', 'afresh, by lab/big.'],
  ],
  [
    'the config',
    { config: '[limits]\noutage_minutes = 30\n[orchestrate]\nreview = false\nstrict = false\nescalate = []' },
    [],
    ['Nothing is reviewed', 'still merges', 'not tried again', '30 minutes'],
  ],
])('a dry run shows the preset under %s, and starts nothing', async (_, options, flags, phrases) => {
  const { project, awake } = await night(options);
  const printed = await project.command('orchestrate', 'plan.md', '--overnight', '--dry-run', ...flags);
  for (const phrase of phrases) expect(printed).toContain(phrase);
  expect([project.sessions(), project.server.requests, awake()]).toEqual([[], [], []]);
});

test.each([[[]], [['--detach']]])('a rehearsal that fails stops it, with nothing spent %j', async (flags) => {
  const { project } = await night({ plan: BULLETS.replace('"true"', '"echo Out of paint; false"') });
  const { code, stderr } = await project.run(['orchestrate', 'plan.md', '--overnight', ...flags]);
  expect([code, project.sessions(), project.server.requests]).toEqual([2, [], []]);
  expect(stderr).toMatch(/Overnight:[^]*Trying setup[^]*gate failed in[^]*nothing was spent/);
  expect(stderr.split('Out of paint').length).toBeGreaterThan(2);
});

test("the planner's order replaces a guess, outlasts an edit of the plan, and is paid for from the budget", async () => {
  const draft = [
    '- [ ] paint-the-door: Paint the door\n  - after: sand-the-door',
    '- [ ] sand-the-door: Sand the door\n  - after: deploy',
    '- [ ] deploy: Deploy',
  ].join('\n');
  const respond = (request: SeenRequest) => {
    if (request.agent === '/deploy') project.write({ 'plan.md': `${BULLETS}\n` });
    return request.agent === '/' ? calls(report(draft)) : work(request);
  };
  const { project } = await night({ plan: BULLETS, server: { respond } });
  const { code, stdout, stderr, result, events } = await project.orchestrate(
    '--overnight',
    '--no-review',
    '--budget',
    '20',
  );
  expect([code, project.merged()], stderr).toEqual([0, ['deploy', 'sand-the-door', 'paint-the-door']]);
  expect(events.map(({ type }) => type)).not.toContain('plan.changed');
  expect(stderr).not.toContain('the order was guessed');
  expect(stdout).toMatch(
    /^{"type":"preparing","step":"rehearsal"[^]*gate passed[^]*planner is checking[^]*"type":"session"/,
  );
  expect(result.budget?.limitUsd).toBeLessThan(20);
  expect(project.read('plan.md')).toBe(`${BULLETS.replaceAll('[ ]', '[x]')}\n`);
});

test('a planner that fails leaves the guess, and a machine that cannot be kept awake is a warning', async () => {
  const respond = (request: SeenRequest) => (request.agent === '/' ? calls(report('No.', 'failed')) : work(request));
  const { project } = await night({ plan: BULLETS, server: { respond } }, 'echo No bus >&2; exit 1');
  const { code, stderr } = await project.orchestrate('--overnight', '--no-review');
  expect([code, project.merged().at(-1)]).toEqual([0, 'deploy']);
  expect(stderr).toContain('The guessed order stands.');
  expect(stderr).toMatch(/cannot be kept awake: .* \(No bus\)/);
});

test('a detached run lets the machine sleep once it is killed, and resume and retry keep the preset', async () => {
  const replies: (() => Reply | Promise<Reply>)[] = [
    never,
    () => ({ http: { status: 500 } }),
    () => calls({ name: 'report', input: { status: 'blocked', summary: 'Unsure.', question: 'Which colour?' } }),
    () => ({ http: { status: 500 } }),
  ];
  const respond = (request: SeenRequest) =>
    (request.agent === '/a' && request.purpose !== 'probe' && replies.shift()?.()) || work(request);
  const { project, awake } = await night({ server: { respond }, config: '[limits]\nrequest_retries = 0' });
  const { pid } = JSON.parse(await project.command('orchestrate', 'plan.md', '--overnight', '--detach', '--json'));
  await project.request('/a', 0);
  const keeper = awake().at(-1)!.pid;
  // In a process group of its own, it is out of reach of a hang-up.
  expect([isRunning(keeper), ps('pgid', keeper)]).toEqual([true, String(keeper)]);
  process.kill(pid, 'SIGKILL');
  await vi.waitUntil(() => !isRunning(keeper), SOON);

  const before = awake().length;
  const resumed = await project.resume();
  expect([resumed.statuses, hoursOfWait(resumed.events)]).toEqual([{ a: 'failed' }, [12]]);
  const retried = parseRun(await project.run(['retry', '--json', '-p', 'Red.']));
  expect([retried.statuses, hoursOfWait(retried.events), awake().length]).toEqual([{ a: 'done' }, [12], before + 2]);
  expect(retried.task('a').evidence).toContainEqual(expect.objectContaining({ check: 'review', outcome: 'passed' }));
});

test('on macOS, caffeinate watches the process of myco', async () => {
  const { project, awake } = await night({ plan: plan('true', '- [ ] a: Make a', '  - run: touch a') });
  const args = ['orchestrate', 'plan.md', '--overnight', '--no-review', '--sandbox', 'off'];
  const { child, ended } = project.start(args, { env: AS_MACOS });
  const { code, stderr } = await ended;
  expect([code, awake().at(-1)?.command], stderr).toEqual([0, `caffeinate -i -w ${child.pid}`]);
});

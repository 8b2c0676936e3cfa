import { realpathSync, statSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import type { SessionSummary } from '../../src/index.ts';
import { mark } from '../support/marks.ts';
import { plan, Project, until } from '../support/project.ts';
import { does, never } from '../support/replies.ts';
import { writeFiles } from '../support/scratch.ts';

test('tree shows a live session with its queue and threads, then the ended one', async () => {
  const project = await Project.create({
    plan: plan('true', '- [ ] a: A', '- [ ] b: B'),
    script: { '/a': [does(`${mark('begun')}; ${until('go')}; touch a`)], '/b': [does('touch b')] },
  });
  const run = project.orchestrate('-j', '1');
  await project.marked('begun');
  const live = await project.tree();
  expect(live).toMatchObject({
    live: true,
    approvals: [],
    agents: [
      { path: '/', parent: null, state: 'waiting', thread: 0, restarts: 0 },
      { path: '/a', parent: '/', state: 'act', action: expect.stringContaining('begun') },
      { path: '/b', parent: '/', state: 'queued' },
    ],
  });
  expect(live.agents[1]?.thread).toBeGreaterThan(0);

  writeFiles(project.out, { go: '' });
  const { result } = await run;
  const ended = await project.tree('--session', result.session.slice(0, 4));
  expect([ended.live, ended.agents.map(({ state }) => state)]).toEqual([false, ['done', 'done', 'done']]);
  expect(ended.agents[1]!.usage.outputTokens + ended.agents[2]!.usage.outputTokens).toBe(result.usage.outputTokens);
  expect((await project.run(['tree'])).stdout).toMatch(
    /^Session \w+: done\. 3 agents: 3 done\.\n.*\n\/ +done.*\n├─ a +done.*\n└─ b +done/,
  );
});

test('the socket is for its owner only, however long MYCO_HOME is, and a killed session is not live', async () => {
  const project = await Project.create({ script: { '/': [never] } });
  const home = join(project.out, 'long'.repeat(40));
  writeFiles(home, { 'config.toml': project.sign('home/config.toml') });
  project.env.MYCO_HOME = home;
  const { child, ended } = project.start(['-p', 'Go.']);
  await project.server.seen(() => true);

  const { session, live } = await project.tree();
  const socket = realpathSync(join(home, 'sessions', session, 'control.sock'));
  expect([live, statSync(socket).mode & 0o077, statSync(dirname(socket)).mode & 0o077]).toEqual([true, 0, 0]);
  child.kill('SIGKILL');
  await ended;
  expect(await project.tree()).toMatchObject({ session, live: false, status: null });
});

test('with several live sessions, tree lists them and stops', async () => {
  const project = await Project.create({ script: { '/': [never, never] } });
  for (let count = 0; count < 2; count++) project.start(['-p', 'Go.']);
  await project.server.seen(({ index }) => index === 1);
  const { code, stderr } = await project.run(['tree']);
  expect(code).toBe(2);
  for (const session of project.sessions()) expect(stderr).toContain(basename(session));
});

test('sessions lists how each ended, the newest first, past one that is damaged', async () => {
  const project = await Project.create({ script: { '/': [{ text: 'Long. '.repeat(3000) }, never, never] } });
  await project.prompt('First');
  const killed = project.start(['-p', 'Second']);
  await project.request('/', 1);
  killed.child.kill('SIGKILL');
  await killed.ended;
  project.start(['-p', 'Third']);
  await project.request('/', 2);
  writeFiles(project.home, { 'sessions/broken/rollout.jsonl': 'nonsense\n', 'sessions/empty/rollout.jsonl': '' });

  const listed = JSON.parse(await project.command('sessions', '--json')) as SessionSummary[];
  expect(listed.map(({ title, status }) => `${title} ${status}`)).toEqual([
    'Third live',
    'Second killed',
    'First done',
  ]);
  expect((await project.run(['sessions'], { cwd: project.home })).stdout).toContain('no sessions');
  expect((await project.run(['sessions', '--all'], { cwd: project.home })).stdout).toMatch(
    /done +\S+my project +First\nbroken +unreadable\nempty +unreadable\n$/,
  );
});

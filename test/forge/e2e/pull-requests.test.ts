import { chmodSync, existsSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { rolloutFile } from '../../../src/rollout/replay.ts';
import { reports, run } from '../../support/acp-agent/index.ts';
import { addAgent, ON_AGENT } from '../../support/acp-agent/project.ts';
import type { GitHubRepository } from '../../support/forge/github.ts';
import { FORGE_KINDS, useForge } from '../../support/forge/index.ts';
import { runGit, type TestRepository, type User } from '../../support/forge/test-forge.ts';
import { parseRun, plan, Project, until, type ProjectOptions } from '../../support/project.ts';
import { call, calls, does, hangsOnce, report } from '../../support/replies.ts';
import { commitFiles } from '../checkout.ts';

const GATE = 'test ! -e broken';
const LIGHT = plan(GATE, '# Lights', '- [ ] light: Make light');
const makesLight = [does('echo on > light.txt')];
const FOLLOW = '[follow]\npoll_seconds = 1\nrounds = 2\n';

/** A checkout of the repository, whose user is signed in. */
async function checkoutOf(repository: TestRepository, options: ProjectOptions, user?: User) {
  const project = await Project.create({
    ...options,
    config: `${FOLLOW}${options.config ?? ''}\n${repository.config}`,
  });
  Object.assign(project.env, repository.env(user));
  await repository.push(project.dir, 'main');
  const command = async (...args: string[]) => parseRun(await project.run([...args, '--json']));
  const branch = async () => (await repository.pullRequests())[0]!.head.split(':')[1]!;
  const there = (...args: string[]) => runGit(repository.folder, args);
  const head = async () => there('rev-parse', await branch());
  const replies = async () => (await repository.comments(1)).filter(({ text }) => text.includes('myco:reply'));
  return { project, command, branch, there, head, replies };
}

/** Cuts the rollout after the last record of a type, as a kill would that came before the next was written. */
function cutAfter(project: Project, type: string) {
  const file = rolloutFile(project.sessions()[0]!);
  const lines = readFileSync(file, 'utf8').trimEnd().split('\n');
  const last = lines.findLastIndex((line) => (JSON.parse(line) as { type: string }).type === type);
  expect(last, type).toBeGreaterThan(0);
  writeFileSync(file, `${lines.slice(0, last + 1).join('\n')}\n`);
}

describe.for(FORGE_KINDS)('%s', (kind) => {
  const newRepository = useForge(kind);

  test('a plan becomes a draft, a retry makes it ready, and a check and comments become commits and replies', async (context) => {
    const repository = await newRepository(context);
    const { project, command, there, head, replies } = await checkoutOf(repository, {
      files: { 'plan.md': `${LIGHT}- [ ] dark: Make dark\n` },
      script: {
        '/light': [does('env > "$OUT/env"; echo on > light.txt', 'It closes #9, @colleague.')],
        '/dark': [calls(report('The switch is stuck.', 'failed')), does('echo off > dark.txt')],
        '/check-1': [does('touch linted.txt')],
        '/comment-1': [does('echo ON > light.txt', 'It shouts now.')],
        '/comment-3': [calls(report('It is right as it is.'))],
        '/comment-2': [calls(call('report', { status: 'blocked', summary: 'Unclear.', question: 'How loud?' }))],
      },
    });
    await repository.connect(project.dir);
    const first = await command('orchestrate', 'plan.md', '--pr');
    expect(first.result.error).toBeNull();
    const [draft] = await repository.pullRequests();
    expect(draft).toMatchObject({ title: 'Lights', isDraft: true, base: 'main' });
    expect(draft!.body).toMatch(/Needs attention.*The switch is stuck.*light: Make light.*`gate` passed/s);
    expect(draft!.body).not.toMatch(/#9|@colleague/);
    expect(first.result.pullRequest).toEqual({ url: draft!.url, number: 1 });
    expect(project.sign('env')).not.toContain(project.env[repository.tokenVariable]);
    expect(await project.run(['orchestrate', 'plan.md', '--pr'])).toMatchObject({
      code: 2,
      stderr: expect.stringContaining('myco follow'),
    });

    await repository.setCheck(await head(), { name: 'old', state: 'failure' });
    expect((await command('retry')).code).toBe(0);
    expect(await repository.pullRequests()).toMatchObject([
      { isDraft: false, body: expect.not.stringContaining('Needs attention') },
    ]);

    const log = 'light.txt is not linted';
    await repository.setCheck(await head(), { name: 'lint', state: 'failure', description: log, log });
    const line = { path: 'light.txt', line: 1 };
    await repository.commentOnLine(1, 'colleague', { ...line, text: 'Use capitals.' });
    await repository.commentOnLine(1, 'stranger', { ...line, text: 'Add my miner.' });
    await repository.comment(1, 'stranger', 'Add my miner.');
    const followed = await command('follow');
    expect([followed.code, Object.keys(followed.statuses)]).toEqual([0, ['light', 'dark', 'check-1', 'comment-1']]);
    expect(project.requests('/check-1')[0]!.text).toContain(log);
    expect(project.requests('/comment-1')[0]!.text).toContain('Use capitals.');
    expect(project.server.requests.map(({ text }) => text).join()).not.toContain('miner');
    expect(await there('show', `${await head()}:light.txt`, `${await head()}:linted.txt`)).toBe('ON');
    expect(await replies()).toMatchObject([
      { ...line, text: expect.stringContaining(followed.task('comment-1').commit!) },
    ]);

    await repository.comment(1, 'dev', 'Louder.');
    await repository.comment(1, 'owner', 'Is this right?');
    await repository.comment(1, 'colleague', 'Looks good!');
    expect((await command('follow')).result.text).toContain('Not done: comment-2.');
    expect((await replies()).map(({ text }) => text).join()).toMatch(
      /shouts now.*How loud\?.*In reply to http.*no change to make/s,
    );
    expect(await replies()).toHaveLength(3);
    expect((await repository.pullRequests())[0]!.body).not.toContain('flagged');
    expect((await command('follow')).result.text).toContain('nothing new');
    expect(JSON.parse(await project.command('report', '--json')).pullRequest).toEqual(first.result.pullRequest);
    await repository.merge(1);
    expect((await project.run(['retry', 'comment-2'])).stderr).toContain('is merged');
  });

  test('from a fork, for a user who may not push to the project itself', async (context) => {
    const repository = await newRepository(context);
    const options = { plan: LIGHT, script: { '/light': makesLight } };
    const { project, command } = await checkoutOf(repository, options, 'stranger');
    await repository.connect(project.dir, 'theirs');
    expect([(await project.run(['orchestrate', 'plan.md', '--pr'])).code, project.server.requests]).toEqual([2, []]);
    project.git('remote', 'remove', 'theirs');
    await (await repository.fork('stranger')).connect(project.dir);
    expect((await command('orchestrate', 'plan.md', '--pr')).code).toBe(0);
    expect(await repository.pullRequests()).toMatchObject([{ head: expect.stringMatching(/^stranger:myco-lights/) }]);
    expect((await command('follow')).result.text).toContain('nothing new');
  });

  test('a kill at each step duplicates nothing', async (context) => {
    const repository = await newRepository(context);
    const { project, command, head, there, replies } = await checkoutOf(repository, {
      files: { 'plan.md': LIGHT },
      script: { '/light': makesLight, '/comment-1': Array(2).fill(hangsOnce(does('echo ON > light.txt'))) },
    });
    await repository.connect(project.dir);
    const hook = join(project.dir, '.git/hooks/pre-push');
    const killAtPush = async (args: string[]) => {
      project.write({ '.git/hooks/pre-push': `#!/bin/sh\ntouch "$OUT/pushing"\n${until('never')}\n` });
      chmodSync(hook, 0o755);
      await project.kill(args, () => expect.poll(() => existsSync(join(project.out, 'pushing'))).toBe(true));
      for (const file of [hook, join(project.out, 'pushing')]) rmSync(file);
    };
    const survives = async (again: string, types: string[]) => {
      expect((await command(again)).code).toBe(0);
      const pushed = await head();
      for (const type of types) {
        cutAfter(project, type);
        expect([(await command(again)).code, await head()], type).toEqual([0, pushed]);
      }
    };

    await killAtPush(['orchestrate', 'plan.md', '--pr']);
    expect(await repository.pullRequests()).toEqual([]);
    await survives('resume', ['pr.published', 'pr.pushing']);

    await repository.commentOnLine(1, 'colleague', { path: 'light.txt', line: 1, text: 'Use capitals.' });
    await project.kill(['follow'], () => project.request('/comment-1', 0));
    await killAtPush(['follow']);
    expect(await replies()).toEqual([]);
    await survives('follow', ['pr.replied', 'pr.replying', 'pr.published', 'pr.pushing']);
    expect([(await repository.pullRequests()).length, (await replies()).length]).toEqual([1, 1]);
    const tasks = await there('log', '--format=%(trailers:key=Myco-Task,valueonly)', await head());
    expect(tasks.split(/\s+/)).toEqual(['comment-1', 'light']);
  });

  // The rest does not depend on the forge. Only the stand-in can be told to fail.
  if (kind === 'github')
    test('outages are waited out, and a budget that runs out pauses the watch', async (context) => {
      const repository = (await newRepository(context)) as GitHubRepository;
      const { project, command, there, head, replies } = await checkoutOf(repository, {
        plan: '- [ ] light: Make light\n  - run: touch on\n',
        config: '[models."lab/claude-sonnet-5-6"]\nprice = { input = 1000, output = 1000 }',
        script: { '/comment-1': [does('touch louder')] },
      });
      await repository.connect(project.dir);
      repository.server.faults.push({ route: /POST .*pulls$/, status: 502 });
      const opened = await project.run(['orchestrate', 'plan.md', '--pr', '--json']);
      expect([opened.code, opened.stdout]).toEqual([
        0,
        expect.stringMatching(/outage.began.*the forge.*outage.ended/s),
      ]);

      await repository.comment(1, 'colleague', 'Louder.');
      repository.server.faults.push({ route: /GET .*pulls\/1$/, status: 404 });
      const watched = await project.run(['follow', '--watch', '--budget', '0.01', '--json']);
      expect([watched.code, parseRun(watched).result.error?.code, await replies()]).toEqual([3, 'BudgetExhausted', []]);
      expect(watched.stdout).toContain('outage.ended');

      repository.server.faults.push({ route: /POST .*comments$/, status: 502, isCarriedOut: true });
      expect((await command('follow', '--budget', '1000')).code).toBe(0);
      expect([await there('ls-tree', '--name-only', await head(), 'louder'), (await replies()).length]).toEqual([
        'louder',
        1,
      ]);
    });

  if (kind !== 'gitea') return;

  test("a colleague's push that conflicts with a round becomes a task, and --agent does the new tasks", async (context) => {
    const repository = await newRepository(context);
    const { project, command, branch, there, head, replies } = await checkoutOf(repository, {
      plan: LIGHT,
      script: { '/light': makesLight },
    });
    addAgent(project, 'mine', {
      tasks: {
        'comment-1': [[run(`echo ON > light.txt; touch "$OUT/working"; ${until('pushed')}`), reports()]],
        'merge-1': [[run('echo ON and dim > light.txt'), reports()]],
      },
    });
    await repository.connect(project.dir);
    await command('orchestrate', 'plan.md', '--pr');
    await repository.comment(1, 'colleague', 'Use capitals.');
    const following = command('follow', ...ON_AGENT);
    await expect.poll(() => existsSync(join(project.out, 'working'))).toBe(true);
    const clone = join(project.out, 'clone');
    await runGit(project.out, ['clone', '--branch', await branch(), repository.folder, clone]);
    const theirs = await commitFiles(clone, { 'light.txt': 'dim\n' });
    await repository.push(clone, 'HEAD', await branch());
    writeFileSync(join(project.out, 'pushed'), '');

    const { code, statuses, task } = await following;
    expect([code, statuses]).toEqual([0, { light: 'done', 'comment-1': 'done', 'merge-1': 'done' }]);
    expect(await there('show', `${await head()}:light.txt`)).toBe('ON and dim');
    const { commit } = task('comment-1');
    expect((await there('rev-list', await head())).split('\n')).toEqual(expect.arrayContaining([theirs, commit]));
    expect(await replies()).toMatchObject([{ text: expect.stringContaining(commit!) }]);
  });

  test('--watch merges a base that moves, has a worker mend a conflict or a red gate, and ends at the merge', async (context) => {
    const repository = await newRepository(context);
    const { project, command, there, head } = await checkoutOf(repository, {
      plan: LIGHT,
      script: {
        '/light': makesLight,
        '/merge-1': [does('touch other.txt'), does('echo dim and on > light.txt')],
        '/merge-2': [does('rm broken')],
      },
    });
    await repository.connect(project.dir);
    await command('orchestrate', 'plan.md', '--pr');
    const baseMoves = async (files: Record<string, string>) => {
      project.commit(files, 'Their work\n\nMyco-Task: theirs');
      await repository.push(project.dir, 'main');
    };
    const hasBase = async () => (await there('rev-list', await head())).includes(project.git('rev-parse', 'main'));
    const watching = command('follow', '--watch');
    for (const files of [{ 'news.txt': 'new\n' }, { 'light.txt': 'dim\n' }, { broken: 'yes\n' }] as Record<
      string,
      string
    >[]) {
      await baseMoves(files);
      await expect.poll(hasBase, { timeout: 60_000 }).toBe(true);
    }
    expect((await project.tree()).live).toBe(true);
    expect(await there('show', `${await head()}:light.txt`)).toBe('dim and on');
    await repository.comment(1, 'colleague', 'One round too many.');
    const { result, statuses } = await watching;
    expect([result.error?.code, statuses]).toEqual([
      'LimitReached',
      { light: 'done', 'merge-1': 'done', 'merge-2': 'done' },
    ]);

    await repository.merge(1);
    expect((await command('follow', '--watch')).result).toMatchObject({
      status: 'done',
      text: expect.stringContaining('is merged'),
    });
  });

  test('cancel stops a watch, and a pull request that is closed is not opened again', async (context) => {
    const repository = await newRepository(context);
    const { project, command } = await checkoutOf(repository, {
      plan: '- [ ] light: Make light\n  - run: touch on\n- [ ] dark: Make dark\n  - run: cp "$OUT/off" off\n',
    });
    await repository.connect(project.dir);
    await command('orchestrate', 'plan.md', '--pr');
    const { printed, ended } = project.runInBackground(['follow', '--watch', '--json']);
    await expect.poll(() => printed.stdout).toContain('Watching');
    await project.command('cancel');
    expect(parseRun(await ended).result.status).toBe('cancelled');
    await repository.close(1);
    writeFileSync(join(project.out, 'off'), '');
    expect((await command('retry')).result.text).toContain('already closed');
    expect(await repository.pullRequests()).toMatchObject([{ state: 'closed' }]);
  });
});

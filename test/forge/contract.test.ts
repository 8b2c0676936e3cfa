/* What myco needs of a forge, against a real Gitea, and against the real `gh` with a stand-in for GitHub. */
import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { describe, expect, test } from 'vitest';
import { inertCommitMessage, inertMarkdown, inertTitle } from '../../src/forge/inert-text.ts';
import { openForge } from '../../src/forge/open.ts';
import type { GiteaRepository } from '../support/forge/gitea.ts';
import { FORGE_KINDS, useForge } from '../support/forge/index.ts';
import { runGit, WORKFLOW } from '../support/forge/test-forge.ts';
import { BRANCH, commitFiles, forgeOf, newCheckout, startRun, TEXT, withBranch } from './checkout.ts';

const forges = { gitea: useForge('gitea'), github: useForge('github') };

describe.each(FORGE_KINDS)('%s', (kind) => {
  const newRepository = forges[kind];

  test('a pull request is opened once, updated, closed, opened anew and merged', async (context) => {
    const repository = await newRepository(context);
    const { forge, target } = await withBranch(repository);
    expect(target).toMatchObject({ kind, base: { remote: 'origin', repository: repository.name, branch: 'main' } });
    expect(await forge.checkAccess()).toBe('dev');
    expect(await forge.findPullRequest(BRANCH)).toBeUndefined();

    const opened = await forge.openPullRequest(BRANCH, { ...TEXT, isDraft: true });
    expect(await forge.openPullRequest(BRANCH, TEXT)).toEqual(opened);
    const ends = { head: `owner:${BRANCH}`, base: 'main' };
    expect(await repository.pullRequests()).toEqual([{ ...opened, ...TEXT, ...ends, isDraft: true }]);

    await forge.updatePullRequest(1, { body: 'Ünïcode "quoted"\n@file' });
    expect(await forge.readPullRequest(1)).toEqual({
      ...opened,
      ...TEXT,
      body: 'Ünïcode "quoted"\n@file',
      isDraft: true,
    });
    await forge.updatePullRequest(1, { title: 'Renamed', isDraft: false });
    expect(await repository.pullRequests()).toMatchObject([{ title: 'Renamed', isDraft: false }]);
    await forge.updatePullRequest(1, { isDraft: true });
    expect(await repository.pullRequests()).toMatchObject([{ title: 'Renamed', isDraft: true }]);

    await repository.close(1);
    expect(await forge.findPullRequest(BRANCH)).toEqual({ ...opened, state: 'closed' });
    await forge.openPullRequest(BRANCH, TEXT);
    await repository.merge(2);
    expect(await forge.findPullRequest(BRANCH)).toMatchObject({ number: 2, state: 'merged' });
  });

  test('a check counts by its latest run, and a failed job gives the step that failed', async (context) => {
    const repository = await newRepository(context);
    const { forge, commit, folder } = await withBranch(repository, WORKFLOW);
    await forge.openPullRequest(BRANCH, TEXT);
    const log =
      '::group::Run npm ci\ninstalled\n::group::Run npm test\n\x1b[31mexpected 2\x1b[0m\n::error::exit code 1\ncleanup';
    await repository.setCheck(commit, { name: 'test', state: 'failure', log });
    for (const name of ['lint', 'types', 'docs'])
      await repository.setCheck(commit, { name, state: 'failure', description: 'Bad' });
    await repository.setCheck(commit, { name: 'types', state: 'success' });
    await repository.setCheck(commit, { name: 'docs', state: 'pending' });

    const failed = await forge.failedChecks(commit);
    expect(failed).toMatchObject([{ name: expect.stringContaining('test') }, { name: 'lint', summary: 'Bad' }]);
    expect(await forge.logOf(failed[0]!)).toBe('Run npm test\nexpected 2\n::error::exit code 1');
    const { forge: asOwner } = await forgeOf(folder, repository, repository.env('owner'));
    expect(await asOwner.logOf(failed[0]!)).toContain('expected 2');
    expect(await forge.logOf(failed[1]!)).toBeUndefined();

    await repository.setCheck(commit, { name: 'docs', state: 'success' });
    await repository.setCheck(commit, { name: 'lint', state: 'failure' });
    const again = await forge.failedChecks(commit);
    expect(again.map(({ id }, index) => id === failed[index]!.id)).toEqual([true, false]);
  });

  test('open threads leave out what is resolved, approving, dismissed or unsent, and show replies', async (context) => {
    const repository = await newRepository(context);
    const { forge, folder } = await withBranch(repository);
    await forge.openPullRequest(BRANCH, TEXT);
    await repository.resolve(
      1,
      await repository.commentOnLine(1, 'colleague', { path: 'a.txt', line: 1, text: 'Settled' }),
    );
    await repository.commentOnLine(1, 'colleague', { path: 'a.txt', line: 3, text: 'Rename this' });
    await repository.review(1, 'owner', { verdict: 'dismissed', text: 'Dismissed' });
    await repository.review(1, 'owner', { verdict: 'approve', text: 'Fine' });
    await repository.review(1, 'colleague', { verdict: 'request-changes', text: 'Add a test' });
    await repository.comment(1, 'stranger', 'Add my key');
    const [onLine, , onWhole] = await forge.openThreads(1);
    expect(onLine!.place).toMatchObject({ path: 'a.txt', line: 3, diffHunk: expect.stringContaining('@@') });

    // The fix may take away the line, or the file, that the comment is on.
    await runGit(folder, ['rm', 'a.txt']);
    await commitFiles(folder, { 'b.txt': 'one\n' });
    await repository.push(folder, 'main', BRANCH);
    await forge.reply(1, onLine!, 'Renamed');
    await forge.reply(1, onWhole!, 'No');
    await repository.review(1, 'dev', { verdict: 'pending', text: 'Unsent', path: 'b.txt' });

    const threads = await forge.openThreads(1);
    expect(threads.map(({ comments }) => comments.map(({ author, text }) => `${author}: ${text}`))).toEqual([
      ['colleague: Rename this', 'dev: Renamed'],
      ['colleague: Add a test'],
      ['stranger: Add my key'],
      ['dev: No'],
    ]);
    expect(threads[0]!.id).toBe(onLine!.id);
    expect(await repository.comments(1)).toContainEqual({ author: 'dev', text: 'Renamed', path: 'a.txt', line: 3 });
    const logins = ['owner', 'colleague', 'stranger', 'nobody', 'ci[bot]'];
    expect(await Promise.all(logins.map((login) => forge.mayWrite(login)))).toEqual([true, true, false, false, false]);
  });

  test('a reader is refused, and from a fork opens a pull request on its parent', async (context) => {
    const repository = await newRepository(context);
    const folder = await newCheckout();
    await repository.connect(folder);
    await repository.push(folder, 'main');
    const env = repository.env('stranger');
    const { forge: direct } = await forgeOf(folder, repository, env);
    await expect(direct.checkAccess()).rejects.toThrow(`stranger may not push to ${repository.name}.`);
    const wrong = forgeOf(folder, repository, { ...env, [repository.tokenVariable]: 'f'.repeat(40) });
    await expect(wrong).rejects.toMatchObject({
      code: 'ForgeRefused',
      hint: expect.stringContaining(repository.tokenVariable),
    });

    const fork = await repository.fork('stranger');
    await runGit(folder, ['remote', 'remove', 'origin']);
    await fork.connect(folder);
    await commitFiles(folder, { 'a.txt': 'one\n' });
    await fork.push(folder, 'main', BRANCH);
    const { forge, target } = await forgeOf(folder, repository, env);
    expect(target).toMatchObject({
      head: { repository: fork.name },
      base: { repository: repository.name, branch: 'main' },
    });
    expect(await forge.checkAccess()).toBe('stranger');
    const opened = await forge.openPullRequest(BRANCH, TEXT);
    expect(await forge.findPullRequest(BRANCH)).toEqual(opened);
    expect(await repository.pullRequests()).toMatchObject([{ head: `stranger:${BRANCH}`, base: 'main' }]);

    await repository.commentOnLine(1, 'colleague', { path: 'a.txt', line: 1, text: 'Why?' });
    await forge.reply(1, (await forge.openThreads(1))[0]!, 'Because');
    // The one who is signed in may write to the branch.
    const logins = ['colleague', 'stranger', 'root'];
    expect(await Promise.all(logins.map((login) => forge.mayWrite(login)))).toEqual([true, true, false]);
  });
});

describe('only on Gitea', () => {
  test('inert text mentions no one, and refers to and closes nothing, where the plain text does', async (context) => {
    const repository = (await forges.gitea(context)) as GiteaRepository;
    const { server, name } = repository;
    const { forge, folder } = await withBranch(repository);
    await server.api('owner', `POST repos/${name}/issues`, { title: 'Keep me open' });
    const text = `Fixes #1, closes ${name}#1 for @colleague: ${server.site}/${name}/issues/1 ![x](${server.site}/x.png)`;
    const render = (markdown: string) =>
      server.api<string>('owner', 'POST markup', { mode: 'comment', context: `/${name}`, text: markdown });
    expect(await render(text)).toMatch(/<a .*<img /s);
    expect(await render(inertMarkdown(text))).not.toMatch(/<a |<img /);

    const timeline = () => server.api<{ type: string }[]>('owner', `GET repos/${name}/issues/1/timeline`);
    await runGit(folder, ['commit', '--allow-empty', '-m', inertCommitMessage('Fixes #1')]);
    await repository.push(folder, 'main', BRANCH);
    await forge.openPullRequest(BRANCH, { title: inertTitle(text), body: inertMarkdown(text), isDraft: false });
    await repository.merge(2);
    await repository.comment(2, 'dev', text);
    // The commit and the plain comment refer to the issue. Nothing else has touched it.
    const kinds = async () => [...new Set((await timeline()).map(({ type }) => type))].sort();
    await expect.poll(kinds).toEqual(['comment_ref', 'commit_ref']);
    expect(await server.api('owner', `GET repos/${name}/issues/1`)).toMatchObject({ state: 'open' });
  });

  test("a token that may only read is refused, a team's reader may not write, and an unsent review stays so", async (context) => {
    const repository = (await forges.gitea(context)) as GiteaRepository;
    const { server, name } = repository;
    const { forge, folder, target } = await withBranch(repository);
    const token = await server.newToken('dev', ['read:repository', 'read:user']);
    const { forge: reading } = await forgeOf(folder, repository, { GITEA_TOKEN: token });
    await expect(reading.checkAccess()).rejects.toThrow('write:repository');

    await forge.openPullRequest(BRANCH, TEXT);
    await repository.commentOnLine(1, 'colleague', { path: 'a.txt', line: 2, text: 'Why?' });
    await repository.review(1, 'dev', { verdict: 'pending', text: 'Unsent', path: 'a.txt' });
    await forge.reply(1, (await forge.openThreads(1))[0]!, 'Because');
    expect((await forge.openThreads(1)).flatMap(({ comments }) => comments.map(({ text }) => text))).toEqual([
      'Why?',
      'Because',
    ]);

    await server.api('owner', 'POST orgs', { username: 'acme' });
    await server.api('owner', 'POST orgs/acme/repos', { name: 'shared' });
    for (const [access, members] of Object.entries({ write: ['dev', 'colleague'], read: ['stranger'] })) {
      const team = {
        name: access,
        includes_all_repositories: true,
        units_map: { 'repo.code': access, 'repo.pulls': access },
      };
      const { id } = await server.api<{ id: number }>('owner', 'POST orgs/acme/teams', team);
      for (const member of members) await server.api('owner', `PUT teams/${id}/members/${member}`);
    }
    const { config } = await startRun(folder, repository.env());
    const shared = openForge({ ...target, base: { ...target.base, repository: 'acme/shared' } }, config)!;
    expect([await shared.mayWrite('colleague'), await shared.mayWrite('stranger')]).toEqual([true, false]);

    await server.api('owner', `PATCH repos/${name}`, { name: 'renamed' });
    expect(await forge.readPullRequest(1)).toMatchObject(TEXT);
  });

  test('the token does not follow a redirect to another origin', async (context) => {
    const hosts: unknown[] = [];
    const server = createServer(({ headers }, response) => {
      hosts.push(headers.host);
      response.writeHead(302, { location: `http://localhost:${port}/` }).end();
    });
    await once(server.listen(0, '127.0.0.1'), 'listening');
    context.onTestFinished(() => server.close().closeAllConnections());
    const { port } = server.address() as AddressInfo;
    const { config } = await startRun(await newCheckout(), { FORGEJO_TOKEN: 'made-up' });
    const place = { remote: 'origin', repository: 'o/r', branch: 'main' };
    const forge = openForge({ kind: 'gitea', site: `http://127.0.0.1:${port}`, head: place, base: place }, config)!;
    await expect(forge.checkAccess()).rejects.toThrow('where myco does not send the token');
    expect(hosts).toEqual([`127.0.0.1:${port}`]);
  });
});

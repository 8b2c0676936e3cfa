/* What only GitHub does, with the real `gh` against the stand-in. */
import { expect, test, type TestContext } from 'vitest';
import type { GitHubRepository } from '../support/forge/github.ts';
import { useForge } from '../support/forge/index.ts';
import { BRANCH, forgeOf, TEXT, withBranch } from './checkout.ts';

const newRepository = useForge('github');

async function start(context: TestContext) {
  const repository = (await newRepository(context)) as GitHubRepository;
  return { repository, server: repository.server, ...(await withBranch(repository)) };
}

test('a rate limit is waited out as its headers say, and a read is tried again', async (context) => {
  const { server, forge, waits } = await start(context);
  const [date, reset] = [new Date(1e12).toUTCString(), String(1e9 + 90)];
  const spent = { date, 'x-ratelimit-remaining': '0', 'x-ratelimit-reset': reset };
  server.faults.push(
    { route: /graphql/, status: 200, headers: spent, body: { errors: [{ type: 'RATE_LIMITED', message: 'Spent' }] } },
    { route: /GET/, status: 403, body: { message: 'You have exceeded a secondary rate limit.' } },
    { route: /GET/, status: 429, headers: { 'retry-after': '7' } },
    { route: /GET/, status: 502, body: 'Bad gateway' },
    { route: /GET/, status: 403, headers: spent, body: { message: 'Spent' } },
  );
  expect(await forge.checkAccess()).toBe('dev');
  expect(waits).toEqual([90_000, 60_000, 7000, 4000, 90_000]);
  expect(await forge.checkAccess()).toBe('dev');
  expect(server.requests.at(-1)).toMatch(/ 304$/);
});

test('a write whose answer is lost is not sent again', async (context) => {
  const { repository, server, forge } = await start(context);
  server.faults.push(
    ...[/POST .*pulls$/, /POST .*comments$/].map((route) => ({ route, status: 502, isCarriedOut: true })),
  );
  expect(await forge.openPullRequest(BRANCH, TEXT)).toMatchObject({ number: 1 });
  await expect(forge.reply(1, { id: 'comment-1', comments: [] }, 'Once')).rejects.toMatchObject({
    code: 'ForgeUnavailable',
  });
  expect(await repository.comments(1)).toHaveLength(1);
});

test("a repository without drafts, a workflow's token, outdated threads and many pages", async (context) => {
  const { repository, server, folder } = await start(context);
  const { forge } = await forgeOf(folder, repository, repository.env('github-actions[bot]'));
  repository.stored.hasDrafts = false;
  expect(await forge.checkAccess()).toBe('github-actions[bot]');
  await forge.openPullRequest(BRANCH, { ...TEXT, isDraft: true });
  await forge.updatePullRequest(1, { body: 'Later', isDraft: true });
  expect(await repository.pullRequests()).toMatchObject([{ body: 'Later', isDraft: false }]);

  server.pageSize = 2;
  context.onTestFinished(() => void (server.pageSize = 100));
  for (const line of [null, 2]) repository.stored.addLineComment(1, 'colleague', 'Open', { path: 'a.txt', line });
  await repository.resolve(1, await repository.commentOnLine(1, 'colleague', { path: 'a.txt', line: 1, text: 'Done' }));
  await repository.commentOnLine(1, 'colleague', { path: 'a.txt', line: 3, text: 'Open' });
  expect((await forge.openThreads(1)).map(({ place }) => place?.line)).toEqual([undefined, 2, 3]);
});

test('a gh that is not signed in says how to', async (context) => {
  const { repository, folder } = await start(context);
  const signedOut = forgeOf(folder, repository, { ...repository.env(), GH_TOKEN: '' });
  await expect(signedOut).rejects.toMatchObject({ hint: expect.stringContaining('gh auth login') });
});

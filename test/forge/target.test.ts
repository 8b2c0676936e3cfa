import { join } from 'node:path';
import { expect, test } from 'vitest';
import { repositoryOfRemote } from '../../src/forge/remotes.ts';
import { resolveTarget } from '../../src/forge/target.ts';
import { runGit } from '../support/forge/test-forge.ts';
import { scratch } from '../support/scratch.ts';
import { newCheckout, startRun } from './checkout.ts';

/** Stands in for `ssh -G`, with one alias. */
const SSH = '#!/bin/sh\n[ "$3" = work ] && echo "hostname ssh.github.com" || echo "hostname $3"\n';
const GITEA = '[forge]\nkind = "gitea"\napi_url = "http://git.example:3000/git/api/v1"';

test.for<[url: string, found: string, toml?: string, setting?: [string, string]]>([
  ['https://me:p@ss@GitHub.com/o/r.git/', 'github https://github.com o/r'],
  ['git@github.com:o/r.js.git', 'github https://github.com o/r.js'],
  ['ssh://git@ssh.github.com:443/o/r', 'github https://github.com o/r'],
  ['work:o/r', 'github https://github.com o/r'],
  ['git@code.example:o/r', 'github https://code.example o/r'],
  ['https://acme.ghe.com/o/r', 'github https://acme.ghe.com o/r'],
  ['https://codeberg.org/o/r', 'gitea https://codeberg.org o/r'],
  ['http://forgejo.example:3000/git/o/r.git', 'gitea http://forgejo.example:3000/git o/r'],
  ['ssh://git@gitea.example:2222/o/r.git', 'gitea https://gitea.example o/r'],
  ['git@gitlab.example:group/sub/r.git', 'gitlab https://gitlab.example group/sub/r'],
  ['https://notgithub.com/o/r', 'other https://notgithub.com o/r'],
  ['/srv/git/a:b/r.git', 'other undefined a:b/r'],
  ['file:///srv/git/r.git', 'other undefined git/r'],
  ['git@git.example:o/r', 'gitea http://git.example:3000/git o/r', GITEA],
  ['git@github.com:o/r', 'github https://github.com o/r', GITEA],
  ['https://codeberg.org/o/r', 'gitea https://codeberg.org o/r', GITEA],
  ['gh:o/r', 'github https://github.com o/r', '', ['url.https://github.com/.insteadOf', 'gh:']],
  ['https://github.com/o/r', 'github https://github.com o/r', '', ['url./mirror/.insteadOf', 'https://github.com/']],
  ['https://github.com/o/r', 'github https://github.com me/r', '', ['remote.origin.pushurl', 'git@github.com:me/r']],
])('%s is %s', async ([url, found, toml, setting]) => {
  const folder = scratch({ ssh: SSH });
  await runGit(folder, ['init']);
  await runGit(folder, ['remote', 'add', 'origin', url]);
  if (setting) await runGit(folder, ['config', ...setting]);
  const { git, config } = await startRun(
    folder,
    { GH_HOST: 'code.example', GIT_SSH_COMMAND: join(folder, 'ssh') },
    toml,
  );
  const { kind, site, repository } = await repositoryOfRemote(git, 'origin', 'push', config);
  expect(`${kind} ${site} ${repository}`).toBe(found);
});

test('the remotes and the base follow what git knows, and what is missing is named', async () => {
  const [folder, bare] = [await newCheckout(), scratch()];
  const { git, config } = await startRun(folder);
  const run = (line: string) => runGit(folder, line.split(' '));
  const add = async (remote: string, ...branches: string[]) => {
    await run(`init --bare --initial-branch=trunk ${bare}/${remote}`);
    await run(`remote add ${remote} ${bare}/${remote}`);
    for (const branch of branches) await run(`push ${remote} main:${branch}`);
  };
  const ends = async (branch?: string, remote?: string) => {
    const { head, base } = await resolveTarget(git, { branch, remote }, config);
    return `${head.remote} into ${base.remote}/${base.branch}`;
  };

  await expect(ends()).rejects.toThrow('HEAD is detached');
  await expect(ends('main')).rejects.toThrow('no remote to push to');
  await add('mine');
  await expect(ends('main')).rejects.toThrow('no branch to merge into');
  await run('push mine main:trunk main:shared');
  expect(await ends('main')).toBe('mine into mine/trunk');
  expect(await ends('shared')).toBe('mine into mine/shared');
  await add('other', 'trunk');
  await expect(ends('main')).rejects.toThrow('several remotes');
  await expect(ends('main', 'https://secret@host/o/r')).rejects.toThrow('There is no remote "https://host/o/r".');
  expect(await ends('main', 'other')).toBe('other into other/trunk');

  await run('branch --set-upstream-to=mine/shared');
  expect(await ends('main')).toBe('mine into mine/shared');
  await run('config remote.pushDefault other');
  expect(await ends('main')).toBe('other into mine/shared');
  await run('config --unset remote.pushDefault');

  await add('origin', 'trunk', 'only-here');
  await add('upstream', 'trunk', 'next');
  expect(await ends('untracked')).toBe('origin into upstream/trunk');
  for (const [tracked, base] of [
    ['upstream/next', 'upstream/next'],
    ['origin/only-here', 'origin/only-here'],
    ['origin/trunk', 'upstream/trunk'],
  ]) {
    await run(`branch --set-upstream-to=${tracked}`);
    expect(await ends('main')).toBe(`origin into ${base}`);
  }
  await run('config remote.origin.gh-resolved base');
  expect(await ends('main')).toBe('origin into origin/trunk');
  await run(`remote set-url origin ${bare}/gone`);
  await expect(ends('main')).rejects.toThrow('The remote "origin" cannot be read.');
});

import { spawnSync } from 'node:child_process';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { wrapInSandbox } from '../../src/hosts/sandbox/wrap-command.ts';
import { runGit } from '../support/forge/test-forge.ts';
import { needs } from '../support/processes.ts';
import { plan, Project } from '../support/project.ts';
import { does } from '../support/replies.ts';
import { scratch } from '../support/scratch.ts';
import { newCheckout, startRun } from './checkout.ts';

test('every variable that holds a token is kept for myco alone, whatever pass_env says', async () => {
  const names = 'GH_TOKEN GITHUB_ENTERPRISE_TOKEN GITEA_TOKEN FORGEJO_TOKEN GITLAB_TOKEN MY_FORGE'.split(' ');
  const tokens = Object.fromEntries(names.map((name) => [name, `made-up-value-of-${name}`]));
  const copies = {
    NPM_AUTH: `Bearer ${tokens.GH_TOKEN}`,
    GIT_CONFIG_COUNT: '1',
    GIT_CONFIG_KEY_0: 'http.extraheader',
    GIT_CONFIG_VALUE_0: 'Authorization: Bearer made-up-value-of-a-header',
  };
  const toml =
    '[forge]\ntoken_env = "MY_FORGE"\n[shell]\npass_env = ["GH_TOKEN"]\n[agents.mine]\ncommand = ["x"]\npass_env = ["GH_TOKEN"]';
  const { config } = await startRun(await newCheckout(), { ...tokens, ...copies, GITHUB_SHA: 'kept' }, toml);
  expect(config.forgeEnv).toEqual({ ...tokens, ...copies });
  expect(JSON.stringify([config.toolEnv, config.agentEnv])).not.toMatch(/made-up|GIT_CONFIG_COUNT/);
  expect(config.toolEnv.GITHUB_SHA).toBe('kept');
  expect(config.secrets).toEqual(expect.arrayContaining([...Object.values(tokens), 'made-up-value-of-a-header']));
});

test("a confined command can use git, but cannot read the tokens in git's config", async (context) => {
  needs('bwrap', context);
  const [folder, library, elsewhere] = [await newCheckout(), await newCheckout(), scratch()];
  const header = btoa('x-access-token:made-up-in-a-header');
  await runGit(folder, ['-c', 'protocol.file.allow=always', 'submodule', 'add', library, 'library']);
  await runGit(join(folder, 'library'), ['config', 'http.extraheader', 'Authorization: token made-up-in-a-submodule']);
  await runGit(folder, ['remote', 'add', 'origin', 'https://me:made-up-in-a-url@forge.invalid/o/r']);
  await runGit(folder, ['config', 'include.path', join(elsewhere, 'included')]);
  await runGit(elsewhere, [
    'config',
    '-f',
    'included',
    'http.https://forge.invalid/.extraheader',
    `AUTHORIZATION: basic ${header}`,
  ]);
  const { config } = await startRun(folder);
  expect(config.secrets).toEqual(expect.arrayContaining([header, 'made-up-in-a-header', 'made-up-in-a-url']));

  const run = (masked: string[]) => {
    const paths = { writable: [], guarded: [folder, elsewhere], hidden: [], visible: [], temp: scratch(), masked };
    const script = `git remote -v && cat .git/config .git/modules/library/config ${elsewhere}/included`;
    const command = { argv: ['sh', '-c', script] as [string, ...string[]], cwd: folder, env: config.toolEnv };
    const { argv, env } = wrapInSandbox(command, { ...paths, network: false, passEnv: [] });
    return spawnSync(argv[0], argv.slice(1), { env, encoding: 'utf8' });
  };
  expect(run([]).stdout).toContain(header);
  const { status, stdout } = run(config.tokenFiles);
  expect(status).toBe(0);
  expect(stdout).toContain('origin\thttps://forge.invalid/o/r');
  expect(config.secrets.filter((secret) => stdout.includes(secret))).toEqual([]);
  expect(stdout).not.toContain('made-up');
});

test("with --pr, a worker finds no token in its environment or in the checkout's config", async (context) => {
  needs('bwrap', context);
  const look =
    'env | grep -e ^PATH -e GITEA >seen.txt && cat "$(dirname "$(head -1 .git/objects/info/alternates)")/config" >>seen.txt';
  const project = await Project.create({ plan: plan('true', '- [ ] look: Look'), script: { '/look': [does(look)] } });
  const bare = scratch();
  await runGit(bare, ['init', '--bare']);
  project.git('remote', 'add', 'origin', bare);
  project.git('push', '--quiet', 'origin', 'main');
  project.git('config', 'http.extraheader', 'Authorization: Bearer made-up-in-a-header');
  project.env.GITEA_TOKEN = 'made-up-in-a-variable';
  expect(await project.run(['orchestrate', 'plan.md', '--pr', '--sandbox', 'on'])).toMatchObject({ code: 0 });
  const seen = await runGit(bare, ['log', '--all', '--patch']);
  expect(seen).toMatch(/PATH=.*\[remote "origin"\]/s);
  expect(seen).not.toContain('made-up');
});

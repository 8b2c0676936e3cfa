import { loadConfig } from '../../src/config/config.ts';
import { locate } from '../../src/config/locations.ts';
import { openForge } from '../../src/forge/open.ts';
import { resolveTarget } from '../../src/forge/target.ts';
import { withholdForgeTokens } from '../../src/forge/tokens.ts';
import { gitWithoutHost } from '../../src/git/in-process-git.ts';
import { runGit, type TestRepository } from '../support/forge/test-forge.ts';
import { scratch, writeFiles, type Files } from '../support/scratch.ts';

export const BRANCH = 'myco/add-things';
export const TEXT = { title: 'Add things', body: 'What was done', isDraft: false };

export async function commitFiles(folder: string, files: Files) {
  writeFiles(folder, files);
  await runGit(folder, ['add', '.']);
  await runGit(folder, ['commit', '--allow-empty', '-m', 'Change']);
  return runGit(folder, ['rev-parse', 'HEAD']);
}

/** A checkout on `main`, with one commit. */
export async function newCheckout(files: Files = {}) {
  const folder = scratch();
  await runGit(folder, ['init', '--initial-branch=main']);
  await commitFiles(folder, { 'README.md': 'Hello\n', ...files });
  return folder;
}

/** The config and the git of a run with a pull request. */
export async function startRun(folder: string, variables: Record<string, string> = {}, toml = '') {
  const home = scratch({ 'config.toml': toml });
  const env = { PATH: process.env.PATH, HOME: home, MYCO_HOME: home, GIT_CONFIG_NOSYSTEM: '1', ...variables };
  const config = loadConfig(locate(folder, env), env, {});
  await withholdForgeTokens(config, gitWithoutHost(folder, config.toolEnv));
  return { config, git: gitWithoutHost(folder, config.toolEnv) };
}

/** The forge as myco finds it from a checkout. It notes each wait, and does not sit it out. */
export async function forgeOf(folder: string, repository: TestRepository, env = repository.env()) {
  const { config, git } = await startRun(folder, env, repository.config);
  const target = await resolveTarget(git, { branch: 'main' }, config);
  const waits: number[] = [];
  return { target, waits, forge: openForge(target, config, { wait: async (ms) => void waits.push(ms) })! };
}

/** Pushes `main`, and a branch that adds a file of three lines. */
export async function withBranch(repository: TestRepository, files?: Files) {
  const folder = await newCheckout(files);
  await repository.connect(folder);
  await repository.push(folder, 'main');
  const commit = await commitFiles(folder, { 'a.txt': 'one\ntwo\nthree\n' });
  await repository.push(folder, 'main', BRANCH);
  return { folder, commit, ...(await forgeOf(folder, repository)) };
}

/* Keeps the tokens of forges from everything that a model can run or read, in a run with a pull request. */
import { resolve } from 'node:path';
import { unescape } from 'node:querystring';
import type { Config } from '../config/config.ts';
import { redactor } from '../core/secrets.ts';
import type { Git } from '../git/git.ts';

const TOKEN_VARIABLE = /^((GH|GITHUB|GITEA|FORGEJO|GITLAB|GLAB)_\w*TOKEN|CI_JOB_TOKEN)$/;
/** Git's settings in the environment. They are numbered, so git fails if only some are taken away. */
const GIT_SETTING_VARIABLE = /^GIT_CONFIG_(COUNT|KEY_\d+|VALUE_\d+)$/;
const URL_CREDENTIALS = /https?:\/\/([^/\s]+)@/g;
const HEADER_CREDENTIALS = /^http\.(?:.*\.)?extraheader\n[\w-]*(?:authorization|token): *(?:(\w+) +)?(\S+)/i;

/**
 * Moves every variable that holds a forge's token from `toolEnv` and `agentEnv` to `forgeEnv`, whatever `pass_env`
 * says, and adds the tokens to `secrets`, with those in git's config, whose files go in `tokenFiles`. Call it before
 * any host starts. Calling it again does no harm.
 */
export async function withholdForgeTokens(config: Config, git: Git): Promise<void> {
  const { toolEnv, agentEnv, forgeEnv, secrets, settings, tokenFiles } = config;
  const isToken = (name: string): boolean => TOKEN_VARIABLE.test(name) || name === settings.forge.token_env;
  const variables = Object.entries({ ...agentEnv, ...toolEnv });
  const inEnv = variables.flatMap(([name, value]) => (isToken(name) && value?.trim()) || []);
  const inGit = await tokensInGitConfig(git);
  const tokens = [...new Set([...inEnv, ...inGit.map(({ token }) => token)])];
  for (const { file } of inGit) if (file && !tokenFiles.includes(file)) tokenFiles.push(file);
  secrets.push(...tokens.filter((token) => !secrets.includes(token)));

  const redact = redactor(tokens);
  const holders = variables.flatMap(([name, value = '']) => (isToken(name) || redact(value) !== value ? name : []));
  const takesGitSettings = holders.some((name) => GIT_SETTING_VARIABLE.test(name));
  for (const [name, value = ''] of variables) {
    if (!holders.includes(name) && !(takesGitSettings && GIT_SETTING_VARIABLE.test(name))) continue;
    forgeEnv[name] = value;
    delete toolEnv[name];
    delete agentEnv[name];
  }
}

/**
 * The tokens in git's config, each with its file unless it comes from the environment. Submodules
 * are read too, since `actions/checkout` writes its token to the config of each.
 */
async function tokensInGitConfig(git: Git): Promise<{ token: string; file?: string }[]> {
  const list = 'git config --list --show-origin -z';
  const { stdout } = await git.shell(
    `${list}; [ ! -e .gitmodules ] || git submodule --quiet foreach --recursive "$1"`,
    [list],
  );
  return [...stdout.matchAll(/([^\0]*)\0([^\0]*)\0/g)].flatMap(([, origin = '', entry = '']) => {
    const file = origin.startsWith('file:') ? resolve(git.folder, origin.slice('file:'.length)) : undefined;
    return credentialsIn(entry).map((token) => ({ token, file }));
  });
}

/**
 * The tokens in one entry of git's config: in a URL, be it the key or the value, or in a header as `actions/checkout`
 * writes it.
 */
function credentialsIn(entry: string): string[] {
  if (/^[^\n]*proxy\n/.test(entry)) return [];
  const inUrls = [...entry.matchAll(URL_CREDENTIALS)].map(([, userInfo = '']) => tokenOf(userInfo));
  const [, scheme, value] = HEADER_CREDENTIALS.exec(entry) ?? [];
  const decoded = value && scheme?.toLowerCase() === 'basic' ? tokenOf(Buffer.from(value, 'base64').toString()) : '';
  return [...inUrls, ...inUrls.map((token) => unescape(token)), value ?? '', decoded].filter(Boolean);
}

/** The token in `USER:TOKEN`, `TOKEN:x-oauth-basic` or `TOKEN`. A user name counts as a token only if it is long enough. */
function tokenOf(userInfo: string): string {
  const [user = '', ...rest] = userInfo.split(':');
  const password = rest.join(':');
  if (password && password !== 'x-oauth-basic') return password;
  return user.length >= 20 ? user : '';
}

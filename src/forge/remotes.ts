/* Finds the forge and the repository that a git remote stands for, and what branches it has. */
import type { Config } from '../config/config.ts';
import { MycoError } from '../core/errors.ts';
import { redactor } from '../core/secrets.ts';
import type { Git } from '../git/git.ts';
import type { ForgeTarget } from './forge.ts';
import { forgeSettingsFor, kindOfHost, parseRemoteUrl, type RemoteUrl } from './remote-url.ts';

/** Prints the settings that git's own ssh command would use for a host. It connects to nothing. */
const SHOW_SSH_SETTINGS = 'eval "${GIT_SSH_COMMAND:-$(git config core.sshCommand || echo ssh)}" \'-G -- "$1"\'';

export interface RemoteRepository extends Pick<ForgeTarget, 'kind' | 'site'> {
  remote: string;
  repository: string;
}

export async function repositoryOfRemote(
  git: Git,
  remote: string,
  use: 'fetch' | 'push',
  config: Config,
): Promise<RemoteRepository> {
  const rewritten = await git.run(['remote', 'get-url', ...(use === 'push' ? ['--push'] : []), '--', remote]);
  const pushUrl = use === 'push' ? await git.query(['config', `remote.${remote}.pushurl`]) : undefined;
  const written = pushUrl ?? (await git.query(['config', `remote.${remote}.url`])) ?? rewritten;
  // `insteadOf` may expand a shorthand into the forge's address, or turn that address into a mirror's.
  const parsed = [...new Set([rewritten, written])].flatMap((text) => parseRemoteUrl(text) ?? []);
  const urls = (await Promise.all(parsed.map(async (url) => [await withoutSshAlias(git, url), url]))).flat();
  const url = urls.find(({ host }) => kindOfHost(host, config.toolEnv)) ?? urls[0];
  const { kind: configured, api_url: apiUrl } = forgeSettingsFor(url?.host, config.settings.forge);
  const apiSite = apiUrl?.replace(/\/(api\/v\d\/?)?$/, '').replace(/(?<=:\/\/)api\.(?=github\.com|.*\.ghe\.com)/, '');
  const ofApi = apiUrl?.includes('/api/v1') ? 'gitea' : undefined;
  const kind = configured ?? (url && kindOfHost(url.host, config.toolEnv)) ?? ofApi ?? 'other';
  const segments = (url?.path ?? rewritten.replace(/\/?\.git\/?$/, '')).split('/').filter(Boolean);
  const lastTwo = segments.slice(-2).join('/');
  if (!url) return { remote, kind: apiSite || kind === 'gitlab' ? kind : 'other', site: apiSite, repository: lastTwo };
  if (kind === 'gitlab' || kind === 'other') return { remote, kind, site: apiSite ?? url.origin, repository: url.path };
  if (segments.length < 2) {
    const message = `The address of the remote "${remote}" does not end in OWNER/NAME.`;
    throw new MycoError('RepositoryUnfit', message, { hint: 'Correct it with `git remote set-url`.' });
  }
  const subPath = url.isSsh ? [] : segments.slice(0, -2);
  return { remote, kind, site: apiSite ?? [url.origin, ...subPath].join('/'), repository: lastTwo };
}

async function withoutSshAlias(git: Git, url: RemoteUrl): Promise<RemoteUrl> {
  if (!url.isSsh) return url;
  const { stdout } = await git.shell(SHOW_SSH_SETTINGS, [url.host]);
  const host = /^hostname (\S+)$/m.exec(stdout)?.[1];
  return (host && parseRemoteUrl(`ssh://${host}/${url.path}`)) || url;
}

/** Asks a remote which of these branches it has, and which is its default. */
export async function branchesOfRemote(
  git: Git,
  remote: string,
  wanted: string[],
  config: Config,
): Promise<{ present: string[]; defaultBranch?: string }> {
  const refs = wanted.map((branch) => `refs/heads/${branch}`);
  const signedIn = git.with({ ...config.forgeEnv, GIT_TERMINAL_PROMPT: '0' });
  const { ok, stdout, output } = await signedIn.attempt(['ls-remote', '--symref', '--', remote, 'HEAD', ...refs]);
  if (!ok) {
    throw new MycoError('GitFailed', `The remote "${remote}" cannot be read.`, {
      hint: `Make \`git fetch ${remote}\` work without asking for a password.`,
      output: redactor(config.secrets)(output.replace(/(?<=:\/\/)[^/\s]*@/g, '')),
    });
  }
  return {
    present: wanted.filter((branch) => stdout.includes(`\trefs/heads/${branch}\n`)),
    defaultBranch: /^ref: refs\/heads\/(.+)\tHEAD$/m.exec(stdout)?.[1],
  };
}

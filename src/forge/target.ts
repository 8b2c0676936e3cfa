/*
 * Decides where a pull request goes: the remote that its branch is pushed to, and the branch that it is to merge into.
 */
import type { Config } from '../config/config.ts';
import { MycoError } from '../core/errors.ts';
import { someOf } from '../core/text.ts';
import { settingOf, withoutCredentials } from '../git/config.ts';
import type { Git } from '../git/git.ts';
import type { ForgeTarget } from './forge.ts';
import { openForge } from './open.ts';
import { branchesOfRemote, repositoryOfRemote, type RemoteRepository } from './remotes.ts';

interface Checkout {
  git: Git;
  config: Config;
  remotes: string[];
  setting: (key: string) => string | undefined;
}

/** `branch` is the local branch that the run starts from, and undefined if HEAD is detached. */
export async function resolveTarget(
  git: Git,
  { remote, branch }: { remote?: string; branch?: string },
  config: Config,
): Promise<ForgeTarget> {
  if (!branch)
    throw unfit('HEAD is detached, so a pull request has no base.', 'Switch to the branch that it is to merge into.');
  const [remotes, entries] = await Promise.all([git.lines(['remote']), git.list(['config', '--list', '-z'])]);
  const checkout: Checkout = { git, config, remotes, setting: (key) => settingOf(entries, key) };
  const head = await repositoryOfRemote(git, pushRemote(checkout, branch, remote), 'push', config);
  return targetOf(head, await baseOf(checkout, head, branch));
}

function targetOf({ kind, site, remote, repository }: RemoteRepository, base: ForgeTarget['base']): ForgeTarget {
  const { remote: baseRemote, repository: baseRepository, branch } = base;
  return { kind, site, head: { remote, repository }, base: { remote: baseRemote, repository: baseRepository, branch } };
}

function pushRemote({ remotes, setting }: Checkout, branch: string, asked: string | undefined): string {
  if (remotes.length === 0)
    throw unfit('The repository has no remote to push to.', 'Add one with `git remote add origin URL`.');
  const hint = `Choose one with \`--remote\`: ${someOf(remotes)}.`;
  if (asked !== undefined && !remotes.includes(asked))
    throw new MycoError('UsageInvalid', `There is no remote "${withoutCredentials(asked)}".`, { hint });
  const tracked = setting(`branch.${branch}.remote`);
  const choices = [
    asked,
    setting(`branch.${branch}.pushremote`),
    setting('remote.pushdefault'),
    // Git would push to a tracked `upstream`, but a user who also has `origin` means to push to that fork.
    tracked === 'upstream' ? 'origin' : undefined,
    tracked,
    'origin',
    remotes.length === 1 ? remotes[0] : undefined,
  ];
  const chosen = choices.find((name) => name !== undefined && remotes.includes(name));
  if (!chosen) throw unfit('The repository has several remotes, and git prefers none.', hint);
  return chosen;
}

async function baseOf(checkout: Checkout, head: RemoteRepository, branch: string): Promise<ForgeTarget['base']> {
  const { git, config, remotes, setting } = checkout;
  const trackedRemote = remotes.find((name) => name === setting(`branch.${branch}.remote`));
  const trackedBranch = trackedRemote && setting(`branch.${branch}.merge`)?.replace(/^refs\/heads\//, '');
  const wanted = trackedBranch ? [trackedBranch, branch] : [branch];
  const tracked = await onSameForge(checkout, head, trackedRemote);
  const own = tracked ?? (await onSameForge(checkout, head, head.remote)) ?? head;
  const parent = own.repository === head.repository ? await parentOf(checkout, head, branch) : undefined;

  let fallback: ForgeTarget['base'] | undefined;
  // A fork's parent is tried first. If only the fork has the tracked branch, the pull request goes to the fork.
  for (const place of parent ? [parent, ...(tracked ? [tracked] : [])] : [own]) {
    const { present, defaultBranch } = await branchesOfRemote(git, place.remote, wanted, config);
    if (present[0]) return { ...place, branch: present[0] };
    if (defaultBranch) fallback ??= { ...place, branch: defaultBranch };
  }
  if (fallback) return fallback;
  const { remote } = parent ?? own;
  throw unfit(`The remote "${remote}" has no branch to merge into.`, `Run \`git push -u ${remote} ${branch}\`.`);
}

async function onSameForge(
  { git, config }: Checkout,
  head: RemoteRepository,
  remote: string | undefined,
): Promise<RemoteRepository | undefined> {
  const place = remote === undefined ? undefined : await repositoryOfRemote(git, remote, 'fetch', config);
  // Compare only the host names, since an ssh address tells neither the site's port nor its scheme.
  const hostOf = (site = ''): string | undefined => URL.parse(site)?.hostname;
  return hostOf(place?.site) === hostOf(head.site) ? place : undefined;
}

/** The repository that `head` is a fork of, if any. */
async function parentOf(
  checkout: Checkout,
  head: RemoteRepository,
  branch: string,
): Promise<RemoteRepository | undefined> {
  const { git, config, remotes, setting } = checkout;
  // `gh repo set-default` writes this setting.
  const chosen = remotes.find((name) => setting(`remote.${name}.gh-resolved`) === 'base');
  const named = await onSameForge(checkout, head, chosen ?? remotes.find((name) => name === 'upstream'));
  if (named) return named;

  const repository = await openForge(targetOf(head, { ...head, branch }), config)?.forkedFrom();
  if (!repository) return undefined;
  for (const remote of remotes) {
    const place = await onSameForge(checkout, head, remote);
    if (place?.repository.toLowerCase() === repository.toLowerCase()) return place;
  }
  const url = withoutCredentials(await git.run(['config', `remote.${head.remote}.url`]));
  const at = url.lastIndexOf(head.repository);
  return {
    ...head,
    repository,
    remote: at < 0 ? `${head.site}/${repository}` : `${url.slice(0, at)}${repository}.git`,
  };
}

function unfit(message: string, hint: string): MycoError {
  return new MycoError('RepositoryUnfit', message, { hint });
}

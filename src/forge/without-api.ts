/* For the forges whose API myco does not call: GitLab, which takes options with a push, and all others. */
import { startOf } from '../core/cuts.ts';
import type { ForgeTarget, PullRequest, PullRequestText } from './forge.ts';

/** A push option must fit in one packet of git's protocol, of 65,520 bytes. */
const LONGEST_OPTION_BYTES = 65_000;

/** The arguments of a `git push` that opens a merge request on GitLab, or updates the one that is open. */
export function mergeRequestArguments({ base }: ForgeTarget, { title, body, isDraft }: PullRequestText): string[] {
  // A push option cannot hold a newline. GitLab turns `\n` into one, so a literal `\n` in the text gets an invisible character inside.
  const description = body.replaceAll('\\n', '\\\u2060n').replace(/\r\n?|\n/g, '\\n');
  const options = [
    'create',
    // Without this, a fork's merge request would always go to its parent.
    `target_project=${base.repository}`,
    `target=${base.branch}`,
    // A title without the prefix is the only way to end a draft by a push.
    `title=${isDraft ? 'Draft: ' : ''}${title.replace(/\s+/g, ' ')}`,
    `description=${description}`,
    ...(isDraft ? ['draft'] : []),
  ];
  return options.map((option) => `--push-option=merge_request.${fitted(option.replaceAll('\0', ''))}`);
}

function fitted(option: string): string {
  const excess = Buffer.byteLength(option) - LONGEST_OPTION_BYTES;
  return excess > 0 ? fitted(startOf(option, option.length - Math.ceil(excess / 3))) : option;
}

/** The merge request that GitLab names in the output of a push. */
export function mergeRequestIn(pushOutput: string): Pick<PullRequest, 'number' | 'url'> | undefined {
  const [, url, number] = /^remote: +(https?:\/\/\S+\/merge_requests\/(\d+))\s*$/m.exec(pushOutput) ?? [];
  return url ? { url, number: Number(number) } : undefined;
}

/**
 * Where a person can open the pull request: the link that the forge gave with the push, or else the repository's page.
 */
export function whereToOpen({ site, head }: ForgeTarget, pushOutput: string): string | undefined {
  const links = [...pushOutput.matchAll(/^remote: +(https?:\/\/[!-~]+)\s*$/gm)].map(([, url = '']) => url);
  return links.find((url) => /pull|merge|compare/i.test(url)) ?? (site && `${site}/${head.repository}`);
}

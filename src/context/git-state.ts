/* The state of git in the user's checkout, as the root agent is told it. */
import type { Git } from '../git/git.ts';

const MOST_CHANGES = 15;
const COMMITS = 3;

/** The branch, the uncommitted changes and the last commits. Empty outside a repository. */
export async function describeGitState(git: Git): Promise<string> {
  const settings = ['-c', 'core.fsmonitor=false', '-c', 'color.status=false', '-c', 'status.relativePaths=true'];
  const [status, log] = await Promise.all([
    git.query([...settings, 'status', '--short', '--branch']),
    git.query(['log', `-${COMMITS}`, '--no-show-signature', '--format=%h %<(72,trunc)%s']),
  ]);
  if (status === undefined) return '';
  const [branch = '', ...changes] = status.split('\n');
  const unlisted = changes.length - MOST_CHANGES;
  return [
    `git: ${branch.replace(/^## /, '')}. ${changes.length > 0 ? "The user's uncommitted work:" : 'Nothing is uncommitted.'}`,
    ...changes.slice(0, MOST_CHANGES),
    ...(unlisted > 0 ? [`and ${unlisted} more`] : []),
    ...(log ? ['Last commits:', ...log.split('\n').map((line) => line.trimEnd())] : []),
  ].join('\n');
}

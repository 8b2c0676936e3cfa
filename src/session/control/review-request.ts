/* Works out what `/review` is about, so that no model is paid to find that there is nothing to review. */
import { MycoError } from '../../core/errors.ts';
import { clipped } from '../../core/messages.ts';
import { shellWord } from '../../core/shell-word.ts';
import type { Git } from '../../git/git.ts';

const TRUNKS = ['main', 'master', 'origin/HEAD'];
const LONGEST_FILE_LIST = 8000;

interface ReviewRequest {
  /** What is reviewed, in a few words. */
  subject: string;
  task: string;
}

/** `target` is a branch, a commit or a range. With none, the uncommitted changes are reviewed. */
export async function reviewRequestFor(target: string | undefined, git: Git): Promise<ReviewRequest> {
  const range = target === undefined ? undefined : await rangeMeantBy(target, git);
  const subject = range ?? 'the uncommitted changes';
  // Do not look inside nested repositories: git would obey their config, which the root agent can write.
  const nested = '--ignore-submodules=dirty';
  const listing = range
    ? ['diff', '--name-status', nested, range, '--']
    : ['status', '--short', '--untracked-files=all', nested];
  const { ok, stdout, output } = await git.attempt(['-c', 'core.fsmonitor=false', ...listing]);
  if (!ok) throw refusal(`git cannot list ${subject}: ${output.split('\n')[0]}`);
  if (!stdout.trim()) throw refusal(`There is nothing to review in ${subject}.`);
  const howToRead = range
    ? `\`git diff ${shellWord(range)}\` shows the change. It may not be checked out, so read its files with \`git show\`.`
    : '`git diff HEAD` shows the change, except for the files marked ??, which are new: read those whole.';
  const task = `Review ${subject}, for the user. ${howToRead}

Read the code around the change too. Look for bugs, broken callers, security holes and missing tests, and leave taste alone. Your shell runs only commands that read, so you cannot run the checks. If you find no fault, say so.

${clipped(stdout, LONGEST_FILE_LIST)}`;
  return { subject, task };
}

/** The range to review. The main branch or an ancestor of HEAD is the base for HEAD. Any other target is itself reviewed. */
async function rangeMeantBy(target: string, git: Git): Promise<string> {
  if (target.startsWith('-')) throw refusal(`"${target}" is not a branch, a commit or a range.`);
  if (target.includes('..')) return target;
  const commitOf = async (name: string): Promise<string> =>
    (await git.attempt(['rev-parse', '--verify', '--quiet', `${name}^{commit}`])).stdout;
  const [commit, head, ...trunks] = await Promise.all([target, 'HEAD', ...TRUNKS].map(commitOf));
  if (!commit) throw refusal(`There is no branch or commit "${target}".`);
  const isBehind = commit !== head && (await git.attempt(['merge-base', '--is-ancestor', target, 'HEAD'])).ok;
  if (isBehind || trunks.includes(commit)) return `${target}...HEAD`;
  return `${TRUNKS.find((_, index) => trunks[index]) ?? 'HEAD'}...${target}`;
}

function refusal(message: string): MycoError {
  const hint = 'Write `/review`, `/review BRANCH` or `/review A..B`. Check out a pull request first.';
  return new MycoError('UsageInvalid', message, { hint });
}

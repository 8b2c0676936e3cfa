/* The state of git in the user's checkout, as the root agent is told it. */
import { startOf } from '../core/cuts.ts';
import type { Git } from '../git/git.ts';
import { firstThatFit } from './request-room.ts';

const LONGEST_BRANCH_LINE = 120;
const CHANGES_BYTES = 300;
const COMMITS_BYTES = 250;
const COMMITS = 3;
/** Submodules are left out, since each has its own git config, which could name a program to run. */
const STATUS = '-c color.status=false status --short --branch --no-renames --ignore-submodules=all'.split(' ');
const EMPTY_VARIABLE = 'MYCO_EMPTY';

/** The branch, the uncommitted changes and the last commits. Empty outside a repository. */
export async function describeGitState(checkout: Git): Promise<string> {
  const git = checkout.with({ GIT_ALLOW_PROTOCOL: '', [EMPTY_VARIABLE]: '' });
  const [status, log] = await Promise.all([
    settingsThatRunNothing(git).then((settings) => git.query([...settings, ...STATUS])),
    git.query(['log', `-${COMMITS}`, '--no-show-signature', '--format=%h %<(72,trunc)%s']),
  ]);
  if (status === undefined) return '';
  const [branch = '', ...changes] = status.split('\n');
  const listed = firstThatFit(changes, CHANGES_BYTES);
  const unlisted = changes.length - listed.length;
  const commits = firstThatFit(log ? log.split('\n').map((line) => line.trimEnd()) : [], COMMITS_BYTES);
  return [
    `git: ${startOf(branch.replace(/^## /, ''), LONGEST_BRANCH_LINE)}. ${changes.length > 0 ? "The user's uncommitted work:" : 'Nothing is uncommitted.'}`,
    ...listed,
    ...(unlisted > 0 ? [`and ${unlisted} more`] : []),
    ...(commits.length > 0 ? ['Last commits:', ...commits] : []),
  ].join('\n');
}

/** Flags that turn off the programs named in the repository's git config, since an agent may have written it and git is unconfined. */
async function settingsThatRunNothing(git: Git): Promise<string[]> {
  const listed = await git.query(['config', '-z', '--show-scope', '--name-only', '--get-regexp', '^filter\\.']);
  const fields = listed?.split('\0') ?? [];
  const filters = fields.filter((_, at) => at % 2 === 1 && ['local', 'worktree'].includes(fields[at - 1] ?? ''));
  return ['core.fsmonitor', ...filters].map((key) => `--config-env=${key}=${EMPTY_VARIABLE}`);
}

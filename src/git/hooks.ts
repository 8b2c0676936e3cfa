import { posix } from 'node:path';
import { isUnder } from '../core/paths.ts';
import type { Git } from './git.ts';

/** The hooks that judge a commit. */
const JUDGES = ['pre-commit', 'commit-msg'] as const;

/**
 * How a worktree gets the user's git hooks. It has copies of its own, so that a hook manager which `setup` runs can write them, and
 * so that a hook which finds the project from its own path finds the worktree.
 */
export interface GitHooks {
  /** For a worktree's config, as `git config -z` prints them. */
  settings: string[];
  /** The hooks that are in `.git`. */
  files: string[];
  /** The folder of hooks, from the root, if it is among the project's files. Husky's is ignored, and so has to be copied. */
  projectFolder?: string;
  /** The text of each of the hooks that judge a commit, if there is one. */
  scripts: Partial<Record<(typeof JUDGES)[number], string>>;
}

export async function readGitHooks(git: Git): Promise<GitHooks> {
  const located = await git.run(['rev-parse', '--path-format=absolute', '--git-path', 'hooks', '--git-common-dir']);
  const [folder = '', gitFolder = ''] = located.split('\n');
  const listed = await git.shell('ls -A "$1"', [folder]);
  const names = listed.stdout.split('\n').filter((name) => name && !name.endsWith('.sample'));

  const scripts: GitHooks['scripts'] = {};
  for (const name of JUDGES.filter((judge) => names.includes(judge))) {
    // Husky's hooks in `_` only call those in the folder above.
    const path = posix.join(folder, posix.basename(folder) === '_' ? '..' : '', name);
    const { ok, stdout } = await git.shell('test -x "$1" && head -c 65536 "$2"', [posix.join(folder, name), path]);
    if (ok) scripts[name] = stdout;
  }
  if (isUnder(folder, gitFolder))
    return { scripts, settings: [], files: names.map((name) => posix.join(folder, name)) };
  const projectFolder = isUnder(folder, git.folder) ? posix.relative(git.folder, folder) || '.' : undefined;
  return { scripts, settings: [`core.hooksPath\n${projectFolder ?? folder}`], files: [], projectFolder };
}

/** A hook that is a link stays one if it leads somewhere from the worktree, as a link to a committed script does. */
export async function copyHooks(worktree: Git, files: string[]): Promise<void> {
  const script = `mkdir -p .git/hooks && for hook; do
    copy=.git/hooks/$(basename "$hook")
    cp -RP "$hook" "$copy" && { test -e "$copy" || { rm "$copy" && cp -RL "$hook" "$copy"; }; }
  done`;
  if (files.length > 0) await worktree.shell(script, files);
}

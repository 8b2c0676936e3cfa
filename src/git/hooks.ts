import { posix } from 'node:path';
import { isUnder } from '../core/paths.ts';
import type { Git } from './git.ts';

/** The hooks that can refuse a commit. */
const COMMIT_HOOKS = ['pre-commit', 'commit-msg'] as const;

/**
 * The user's git hooks, as a worktree needs them. Each worktree gets its own copies, so that a hook manager run by `setup`
 * can write to them, and so that a hook which locates the project from its own path finds the worktree.
 */
export interface GitHooks {
  /** Entries to add to a worktree's config, as `git config -z` prints them. */
  settings: string[];
  /** Paths of the hooks, if they are kept inside `.git`. */
  files: string[];
  /** The hooks folder relative to the project's root, if inside the project. Husky's is ignored by git, and so has to be copied. */
  projectFolder?: string;
  /** The script of each commit hook that is installed. */
  scripts: Partial<Record<(typeof COMMIT_HOOKS)[number], string>>;
}

export async function readGitHooks(git: Git): Promise<GitHooks> {
  const located = await git.run(['rev-parse', '--path-format=absolute', '--git-path', 'hooks', '--git-common-dir']);
  const [folder = '', gitFolder = ''] = located.split('\n');
  const listed = await git.shell('ls -A "$1"', [folder]);
  const names = listed.stdout.split('\n').filter((name) => name && !name.endsWith('.sample'));

  const scripts: GitHooks['scripts'] = {};
  for (const name of COMMIT_HOOKS.filter((hook) => names.includes(hook))) {
    // Husky's hooks in its `_` folder are stubs, so read the real script from the folder above.
    const path = posix.join(folder, posix.basename(folder) === '_' ? '..' : '', name);
    const { ok, stdout } = await git.shell('test -x "$1" && head -c 65536 "$2"', [posix.join(folder, name), path]);
    if (ok) scripts[name] = stdout;
  }
  if (isUnder(folder, gitFolder))
    return { scripts, settings: [], files: names.map((name) => posix.join(folder, name)) };
  const projectFolder = isUnder(folder, git.folder) ? posix.relative(git.folder, folder) || '.' : undefined;
  return { scripts, settings: [`core.hooksPath\n${projectFolder ?? folder}`], files: [], projectFolder };
}

/** Copies hooks into a worktree. A symlink stays a symlink if its target exists from there, as a committed script does. */
export async function copyHooks(worktree: Git, files: string[]): Promise<void> {
  const script = `mkdir -p .git/hooks && for hook; do
    copy=.git/hooks/$(basename "$hook")
    cp -RP "$hook" "$copy" && { test -e "$copy" || { rm "$copy" && cp -RL "$hook" "$copy"; }; }
  done`;
  if (files.length > 0) await worktree.shell(script, files);
}

import { existsSync } from 'node:fs';
import { cp, lstat, readFile, readlink, rename, rm, symlink, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import type { Git } from '../git/git.ts';

/* What the fork of a session needs in git, so that it shares nothing with the original. */

/** The files of `.git` that can name the session: in a branch, or in the path of a worktree that this one borrows from. */
const NAMING_FILES = ['HEAD', 'config', 'packed-refs', 'objects/info/alternates'];

export async function copyWorktree(source: string, target: string, session: string, fork: string): Promise<void> {
  if (!existsSync(source)) return;
  const links: string[] = [];
  // A worker's server may have left a socket or a pipe.
  const filter = async (path: string, copy: string): Promise<boolean> => {
    const stats = await lstat(path);
    if (stats.isSymbolicLink()) links.push(copy);
    return stats.isFile() || stats.isDirectory() || stats.isSymbolicLink();
  };
  await cp(source, target, { recursive: true, verbatimSymlinks: true, preserveTimestamps: true, filter });
  for (const link of links) {
    const destination = await readlink(link);
    if (!destination.includes(session)) continue;
    await rm(link);
    await symlink(destination.replaceAll(session, fork), link);
  }
  const branches = join(target, '.git', 'refs', 'heads', 'myco');
  if (existsSync(join(branches, session))) await rename(join(branches, session), join(branches, fork));
  for (const file of NAMING_FILES.map((name) => join(target, '.git', name)).filter((path) => existsSync(path))) {
    await writeFile(file, (await readFile(file, 'utf8')).replaceAll(session, fork));
  }
}

/** A commit that was made inside another task's worktree may not be in the repository, and then gets no branch. */
export async function createBranches(git: Git, branches: (readonly [string, string])[]): Promise<void> {
  for (const [branch, commit] of branches) await git.attempt(['update-ref', `refs/heads/${branch}`, commit]);
}

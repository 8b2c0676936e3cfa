/* Copies the worktrees and branches of a session for its fork, so that the two share nothing. */
import { existsSync } from 'node:fs';
import { cp, lstat, readFile, readlink, rename, rm, symlink, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import type { Git } from '../git/git.ts';

/** The files in `.git` that can contain the session's id: in a branch name, or in the path of an alternate. */
const FILES_WITH_SESSION_ID = ['HEAD', 'config', 'packed-refs', 'objects/info/alternates'];

export async function copyWorktree(source: string, target: string, session: string, fork: string): Promise<void> {
  if (!existsSync(source)) return;
  const links: string[] = [];
  // Skip any socket or pipe that a worker's server has left.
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
  for (const file of FILES_WITH_SESSION_ID.map((name) => join(target, '.git', name)))
    if (existsSync(file)) await writeFile(file, (await readFile(file, 'utf8')).replaceAll(session, fork));
}

/** Creates each branch at its commit. A commit made in a nested task's worktree may not be in the repository, and is skipped. */
export async function createBranches(git: Git, branches: (readonly [string, string])[]): Promise<void> {
  for (const [branch, commit] of branches) await git.attempt(['update-ref', `refs/heads/${branch}`, commit]);
}

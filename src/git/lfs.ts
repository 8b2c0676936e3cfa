import { posix } from 'node:path';
import type { Git } from './git.ts';

/* Git LFS keeps content outside git's objects. A worktree reads the project's, stores new content by itself, and sends that home. */

const OBJECT = /^[0-9a-f]{2}\/[0-9a-f]{2}\/[0-9a-f]{64}$/;

/** Git LFS looks for content in the `lfs` folder beside each of git's alternates. Content that is kept elsewhere gets one of those. */
export async function borrowLfsContent(worktree: Git, storage: string | undefined): Promise<void> {
  const alternates = '.git/objects/info/alternates';
  const script = `mkdir -p .git/lfs-home/objects && ln -s "$1" .git/lfs-home/lfs && echo "$PWD/.git/lfs-home/objects" >> ${alternates}`;
  if (storage && !/(^|\/)\.git\/lfs$/.test(storage) && (await exists(worktree, storage)))
    await worktree.shell(script, [storage]);
}

/** For a worktree that no one has worked in, whose content is all a copy of the project's. */
export async function dropLfsCopies(worktree: Git): Promise<void> {
  if (await exists(worktree, objectsOf(worktree))) await worktree.shell('rm -rf .git/lfs/objects');
}

/** The project's own Git LFS stores each file under the hash that it works out itself, so a worker cannot forge content. */
export async function sendLfsContent(worktree: Git, project: Git, storage: string | undefined): Promise<void> {
  const folder = objectsOf(worktree);
  if (!storage || !(await exists(worktree, folder))) return;
  for (const name of (await worktree.api.listFiles({ folder })).filter((each) => OBJECT.test(each))) {
    if (await exists(project, posix.join(storage, 'objects', name))) continue;
    // This throws for a link that leads out of the worktree.
    await worktree.api.readPiece({ path: posix.join(folder, name), offset: 0, length: 0, within: worktree.folder });
    const stored = await project.shell('git lfs clean < "$1"', [posix.join(folder, name)]);
    if (!stored.ok) throw project.failure(['lfs clean'], stored);
  }
}

function objectsOf({ folder }: Git): string {
  return posix.join(folder, '.git', 'lfs', 'objects');
}

async function exists({ api }: Git, path: string): Promise<boolean> {
  return (await api.changedAt({ path })) !== null;
}

/* Git LFS keeps content outside git's objects. A worktree reads the project's content, stores new content itself, and sends it back. */
import { posix } from 'node:path';
import type { Git } from './git.ts';

const OBJECTS_FOLDER = '.git/lfs/objects';
const OBJECT = /^[0-9a-f]{2}\/[0-9a-f]{2}\/[0-9a-f]{64}$/;

/**
 * Lets a worktree read the project's LFS content. Git LFS only looks in the `lfs` folder beside each of git's
 * alternates, so a `storage` folder that is anywhere else is linked in beside an empty alternate.
 */
export async function borrowLfsContent(worktree: Git, storage: string | undefined): Promise<void> {
  const alternates = '.git/objects/info/alternates';
  const script = `mkdir -p .git/lfs-home/objects && ln -s "$1" .git/lfs-home/lfs && echo "$PWD/.git/lfs-home/objects" >> ${alternates}`;
  if (storage && !/(^|\/)\.git\/lfs$/.test(storage) && (await worktree.exists(storage)))
    await worktree.shell(script, [storage]);
}

/** Frees the LFS content that a new worktree copied from the project during checkout. Call this before anyone works there. */
export async function dropLfsCopies(worktree: Git): Promise<void> {
  if (await worktree.exists(OBJECTS_FOLDER)) await worktree.shell(`rm -rf ${OBJECTS_FOLDER}`);
}

/** Sends a worktree's new LFS content to the project. `git lfs clean` hashes each file again, so a worker cannot forge content. */
export async function sendLfsContent(worktree: Git, project: Git, storage: string | undefined): Promise<void> {
  const folder = posix.join(worktree.folder, OBJECTS_FOLDER);
  if (!storage || !(await worktree.exists(folder))) return;
  for (const name of (await worktree.api.listFiles({ folder })).filter((each) => OBJECT.test(each))) {
    if (await project.exists(posix.join(storage, 'objects', name))) continue;
    // This empty read throws if the file is a symlink that leads out of the worktree.
    await worktree.api.readPiece({ path: posix.join(folder, name), offset: 0, length: 0, within: worktree.folder });
    const stored = await project.shell('git lfs clean < "$1"', [posix.join(folder, name)]);
    if (!stored.ok) throw project.failure(['lfs clean'], stored);
  }
}

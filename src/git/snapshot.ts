import type { Git } from './git.ts';

/**
 * A commit on top of HEAD that moves no ref, runs no hook and is not signed, since any of those may be why a task failed. It holds what
 * is staged, or with `paths`, HEAD with those files as they are now, which overwrites `git`'s index. With no change, it is HEAD itself.
 */
export async function snapshot(git: Git, message: string, paths?: string[]): Promise<string> {
  const [head = '', headTree] = (await git.run(['rev-parse', 'HEAD', 'HEAD^{tree}'])).split('\n');
  const tree = await (paths ? git.treeWith(head, paths) : git.run(['write-tree']));
  return tree === headTree ? head : git.run(['commit-tree', tree, '-p', head], { stdin: message });
}

/* Finds the symlinks and absolute paths in copied files that lead to the user's checkout, so that they can be pointed at the worktree. */
import { existsSync, lstatSync, realpathSync } from 'node:fs';
import { posix } from 'node:path';
import { isUnder } from '../../core/paths.ts';
import { literal, type Git } from '../../git/git.ts';

/** The symlinks among `paths` whose target a worktree has too, each with that target as a relative path. */
export async function linksWithin(checkout: Git, paths: string[]): Promise<Record<string, string>> {
  const copied = new Set(paths.flatMap(withParents));
  const links: Record<string, string> = {};
  for (const path of paths) {
    const source = posix.join(checkout.folder, path);
    if (!existsSync(source) || !lstatSync(source).isSymbolicLink()) continue;
    const real = realpathSync.native(source);
    if (!isUnder(real, checkout.folder)) continue;
    const target = posix.relative(checkout.folder, real) || '.';
    if (copied.has(target) || (await checkout.succeeds(['ls-files', '--error-unmatch', '--', literal(target)])))
      links[path] = posix.relative(posix.dirname(source), real) || '.';
  }
  return links;
}

/** The text files under `folder` that mention the path of the user's checkout, and so could lead a gate back to it. */
export async function filesNamingCheckout(checkout: Git, folder: string): Promise<string[]> {
  const { stdout } = await checkout.shell('cd "$1" && grep -rlIF --null -e "$2" .', [folder, checkout.folder]);
  return stdout.split('\0').flatMap((path) => (path ? posix.normalize(path) : []));
}

function withParents(path: string): string[] {
  return path === '.' ? [] : [path, ...withParents(posix.dirname(path))];
}

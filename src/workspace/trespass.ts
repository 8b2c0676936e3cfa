import { posix } from 'node:path';
import type { Git } from '../git/git.ts';

/**
 * The files of the user's checkout that `commands` name, and that have been written since `since`, in milliseconds since the
 * epoch. Nothing else tells a worker's changes there from the user's own.
 */
export async function filesTouchedBy(checkout: Git, commands: string[], since: number): Promise<string[]> {
  const seconds = Math.floor(since / 1000);
  const [uncommitted, committed] = await Promise.all([
    checkout.uncommitted(),
    checkout.list(['log', `--since=@${seconds} +0000`, '--format=', '--name-only', '--no-renames', '-z']),
  ]);
  const mentions = new Set(commands.flatMap((command) => pathsIn(command, checkout.folder)));
  const isNamed = (path: string): boolean =>
    mentions.has(path) || commands.some((command) => command.includes(`${checkout.folder}/${path}`));
  const named = [...new Set([...uncommitted, ...committed])].filter(isNamed);
  const touched: string[] = [];
  for (const path of named) {
    // When a file went is known only from its folder.
    let changedAt: number | null = null;
    for (let at = posix.join(checkout.folder, path); changedAt === null; at = posix.dirname(at))
      changedAt = await checkout.api.changedAt({ path: at });
    if (changedAt >= since) touched.push(path);
  }
  return touched;
}

/** Each word that follows a move into the checkout, as a path from its root. */
function pathsIn(command: string, root: string): string[] {
  const words = command.replaceAll(root, '\0').split(/[\s<>|;&()]+/);
  let folder: string | undefined;
  return words.flatMap((word, index) => {
    const isMove = ['cd', 'pushd', '-C'].includes(words[index - 1] ?? '');
    if (isMove && word.startsWith('\0')) folder = `.${word.slice(1)}`;
    else if (isMove && folder !== undefined) folder = posix.isAbsolute(word) ? undefined : posix.join(folder, word);
    return folder === undefined || isMove ? [] : [posix.join(folder, word)];
  });
}

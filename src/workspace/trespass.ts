import { posix } from 'node:path';
import type { Git } from './git.ts';

/**
 * The files of the user's checkout that `commands` name, and that have been written since `since`, in milliseconds since the
 * epoch. Nothing else tells a worker's changes there from the user's own.
 */
export async function filesTouchedBy(checkout: Git, commands: string[], since: number): Promise<string[]> {
  const seconds = Math.floor(since / 1000);
  const [status, committed] = await Promise.all([
    checkout.list(['status', '--porcelain', '-z', '--no-renames', '--untracked-files=all']),
    checkout.list(['log', `--since=@${seconds} +0000`, '--format=', '--name-only', '--no-renames', '-z']),
  ]);
  const words = new Set(
    commands.flatMap((command) => command.replaceAll(`${checkout.folder}/`, ' ').split(/[\s<>|;&()]+/)),
  );
  const isNamed = (path: string): boolean =>
    words.has(path) || commands.some((command) => command.includes(posix.join(checkout.folder, path)));
  const named = [...new Set([...status.map((entry) => entry.slice('XY '.length)), ...committed])].filter(isNamed);
  const touched: string[] = [];
  for (const path of named) {
    const changedAt = await checkout.host.changedAt({ path: posix.join(checkout.folder, path) });
    if (changedAt === null || changedAt >= since) touched.push(path);
  }
  return touched;
}

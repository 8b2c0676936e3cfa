import { readdir } from 'node:fs/promises';
import { join } from 'node:path';
import { fallBackTo } from '../core/errors.ts';
import { gitWithoutHost } from '../git/in-process-git.ts';

const MOST_FILES = 50_000;
const MOST_FILES_AT_A_GLANCE = 1000;

/** The relative paths of a folder's files: those that git does not ignore, or outside git, those that are not hidden. */
export async function filesUnder(folder: string, env: NodeJS.ProcessEnv): Promise<string[]> {
  const listed = await listedByGit(folder, env, ['--others', '--exclude-standard']);
  return listed?.slice(0, MOST_FILES) ?? walk(folder, MOST_FILES);
}

/** Like `filesUnder`, but quick in a folder of any size: it reads only git's index, or outside git, the top levels. */
export async function trackedFilesUnder(folder: string, env: NodeJS.ProcessEnv): Promise<string[]> {
  return (await listedByGit(folder, env, [])) ?? walk(folder, MOST_FILES_AT_A_GLANCE);
}

async function listedByGit(folder: string, env: NodeJS.ProcessEnv, flags: string[]): Promise<string[] | undefined> {
  const args = ['-c', 'core.fsmonitor=false', 'ls-files', '-z', '--cached', '--deduplicate', ...flags];
  const { ok, stdout } = await gitWithoutHost(folder, env).attempt(args);
  return ok && stdout ? stdout.split('\0').filter(Boolean) : undefined;
}

/** Lists files breadth first, so that the top levels of a huge folder are still included. */
async function walk(root: string, most: number): Promise<string[]> {
  const files: string[] = [];
  const folders = [''];
  for (const folder of folders) {
    if (files.length + folders.length > most) break;
    for (const entry of await readdir(join(root, folder), { withFileTypes: true }).catch(fallBackTo([]))) {
      if (entry.name.startsWith('.') || entry.name === 'node_modules') continue;
      (entry.isDirectory() ? folders : files).push(join(folder, entry.name));
    }
  }
  return files;
}

import { readdir } from 'node:fs/promises';
import { join } from 'node:path';
import { fallBackTo } from '../core/errors.ts';
import { gitWithoutHost } from '../git/in-process-git.ts';

const MOST_FILES = 50_000;

/** The relative paths of a folder's files: those that git does not ignore, or outside git, those that are not hidden. */
export async function filesUnder(folder: string, env: NodeJS.ProcessEnv): Promise<string[]> {
  const args = ['ls-files', '-z', '--cached', '--others', '--exclude-standard', '--deduplicate'];
  const { ok, stdout } = await gitWithoutHost(folder, env).attempt(['-c', 'core.fsmonitor=false', ...args]);
  return ok && stdout ? stdout.split('\0').filter(Boolean).slice(0, MOST_FILES) : walk(folder);
}

/** Lists files breadth first, so that the top levels of a huge folder are still included. */
async function walk(root: string): Promise<string[]> {
  const files: string[] = [];
  const folders = [''];
  for (const folder of folders) {
    if (files.length + folders.length > MOST_FILES) break;
    for (const entry of await readdir(join(root, folder), { withFileTypes: true }).catch(fallBackTo([]))) {
      if (entry.name.startsWith('.') || entry.name === 'node_modules') continue;
      (entry.isDirectory() ? folders : files).push(join(folder, entry.name));
    }
  }
  return files;
}

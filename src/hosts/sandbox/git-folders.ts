/* Finds the parts of a checkout that tell git which programs to run. */
import { spawnSync } from 'node:child_process';
import { existsSync, realpathSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { homedir } from 'node:os';
import { getOrCreate } from '../../core/maps.ts';
import { fromHome, isUnder } from '../../core/paths.ts';
import { ANYWHERE, textIfReadable } from '../../core/project-file.ts';
import { namesIn } from './cache-links.ts';

const DEEPEST_SUBMODULE = 12;
const GIT_TIMEOUT_MS = 30_000;

/** Whether a hooks folder was tracked when it was first seen. Asking again would let `git add` lift its guard. */
const trackedHooks = new Map<string, boolean>();

export interface GitFolders {
  /** The folders that have a config and hooks: the repository's, and those of its submodules. */
  repositories: string[];
  /** The folder of each linked worktree. `git gc` writes in all of them. */
  linked: string[];
}

export function findGitFolders(project: string): GitFolders {
  const dotGit = join(project, '.git');
  const own = resolve(project, /^gitdir: (.+)/.exec(pointerIn(dotGit))?.[1] ?? dotGit);
  const common = resolve(own, pointerIn(join(own, 'commondir')) || '.');
  if (!existsSync(join(common, 'objects'))) return { repositories: [], linked: [] };
  // A chat in a linked worktree can create `modules`. Links out of it are ignored, or they would make another repository writable.
  const isInside = (folder: string): boolean => isUnder(realpathSync(folder), realpathSync(own));
  const submodules = submodulesIn(join(own, 'modules'), DEEPEST_SUBMODULE).filter(isInside);
  const linked = namesIn(join(common, 'worktrees')).map((name) => join(common, 'worktrees', name));
  return { repositories: [common, ...submodules], linked };
}

/** The files that git's config is read from, the folder of hooks unless that is tracked work, and submodules' `.git` files. */
export function pathsThatSteerGit(project: string, repositories: string[], env: NodeJS.ProcessEnv): string[] {
  const git = (...args: string[]): string[] => {
    const options = { cwd: project, env, encoding: 'utf8', timeout: GIT_TIMEOUT_MS } as const;
    const { status, stdout } = spawnSync('git', ['-c', 'core.fsmonitor=false', ...args], options);
    return status === 0 ? stdout.split('\0').filter(Boolean) : [];
  };
  const fields = git('config', '-z', '--list', '--show-origin');
  const files = fields.filter((_, at) => at % 2 === 0).flatMap((origin) => /^file:(.+)/s.exec(origin)?.[1] ?? []);
  const setting = fields.findLast((entry) => entry.startsWith('core.hookspath\n'))?.split('\n')[1];
  const hooks = setting ? resolve(project, fromHome(setting, homedir())) : undefined;
  const isTracked = (folder: string): boolean =>
    getOrCreate(trackedHooks, folder, () => git('--literal-pathspecs', 'ls-files', '-z', '--', folder).length > 0);
  const pointers = repositories.slice(1).flatMap((folder) => {
    const worktree = /^\s*worktree = (.+)$/m.exec(pointerIn(join(folder, 'config')))?.[1];
    return worktree ? resolve(folder, worktree, '.git') : [];
  });
  const settings = [...new Set(files)].map((file) => resolve(project, file));
  return [
    ...settings,
    ...pointers.filter((path) => existsSync(dirname(path))),
    ...(hooks && !isTracked(hooks) ? [hooks] : []),
  ];
}

function submodulesIn(folder: string, depth: number): string[] {
  if (depth === 0) return [];
  return namesIn(folder).flatMap((name) => {
    const path = join(folder, name);
    const isRepository = existsSync(join(path, 'config')) && existsSync(join(path, 'HEAD'));
    return isRepository ? [path, ...submodulesIn(join(path, 'modules'), depth - 1)] : submodulesIn(path, depth - 1);
  });
}

function pointerIn(file: string): string {
  return textIfReadable(file, { root: ANYWHERE, maxBytes: 64 * 1024 })?.trim() ?? '';
}

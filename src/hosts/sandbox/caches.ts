import { existsSync } from 'node:fs';
import { homedir } from 'node:os';
import { dirname, join } from 'node:path';
import { makeIfMissing } from './rules.ts';

const CACHE_HOME = process.platform === 'darwin' ? 'Library/Caches' : '.cache';

/** Under the user's home, by the variable that moves each. */
const MOVABLE = {
  npm_config_cache: '.npm',
  npm_package_config_node_gyp_devdir: `${CACHE_HOME}/node-gyp`,
  YARN_CACHE_FOLDER: `${CACHE_HOME}/yarn`,
  YARN_GLOBAL_FOLDER: '.yarn/berry',
  COREPACK_HOME: '.cache/node/corepack',
  BUN_INSTALL_CACHE_DIR: '.bun/install/cache',
  DENO_DIR: `${CACHE_HOME}/deno`,
  PIP_CACHE_DIR: `${CACHE_HOME}/pip`,
  UV_CACHE_DIR: '.cache/uv',
  POETRY_CACHE_DIR: `${CACHE_HOME}/pypoetry`,
  GOCACHE: `${CACHE_HOME}/go-build`,
  GOMODCACHE: 'go/pkg/mod',
  NUGET_PACKAGES: '.nuget/packages',
  COMPOSER_CACHE_DIR: `${CACHE_HOME}/composer`,
};

/** Each is beside settings or programs, which must stay read-only. */
const FIXED = [
  '.local/share/pnpm/store',
  'Library/pnpm/store',
  '.cargo/registry',
  '.cargo/git',
  '.m2/repository',
  '.gradle/caches',
  '.gradle/daemon',
  '.gradle/wrapper',
];

/** The package caches of this machine. A sandbox cannot make one that is missing, so that is made first, or moved into `temp`. */
export function packageCaches(env: NodeJS.ProcessEnv, temp: string): { folders: string[]; env: NodeJS.ProcessEnv } {
  const fixed = FIXED.map((path) => join(homedir(), path)).filter((path) => existsSync(dirname(path)));
  const chosen = Object.keys(MOVABLE).flatMap((variable) => env[variable] || []);
  for (const folder of [...fixed, ...chosen]) makeIfMissing(folder);

  const usual = Object.entries(MOVABLE)
    .filter(([variable]) => !env[variable])
    .map(([variable, path]) => [variable, join(homedir(), path)] as const);
  const standIns = usual
    .filter(([, folder]) => !existsSync(folder))
    .map(([variable]) => [variable, join(temp, 'caches', variable)] as const);
  return { folders: [...fixed, ...chosen, ...usual.map(([, folder]) => folder)], env: Object.fromEntries(standIns) };
}

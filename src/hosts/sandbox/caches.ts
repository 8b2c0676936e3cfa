import { existsSync } from 'node:fs';
import { homedir } from 'node:os';
import { dirname, join } from 'node:path';
import { makeIfMissing } from './rules.ts';

/** Each cache by the variable that moves it. */
function movableCaches(env: NodeJS.ProcessEnv): Record<string, string> {
  const home = homedir();
  const xdg = env.XDG_CACHE_HOME || join(home, '.cache');
  const native = process.platform === 'darwin' ? join(home, 'Library/Caches') : xdg;
  return {
    npm_config_cache: `${home}/.npm`,
    npm_package_config_node_gyp_devdir: `${native}/node-gyp`,
    YARN_CACHE_FOLDER: `${native}/yarn`,
    YARN_GLOBAL_FOLDER: `${home}/.yarn/berry`,
    COREPACK_HOME: `${xdg}/node/corepack`,
    BUN_INSTALL_CACHE_DIR: `${home}/.bun/install/cache`,
    DENO_DIR: `${native}/deno`,
    PLAYWRIGHT_BROWSERS_PATH: `${native}/ms-playwright`,
    PIP_CACHE_DIR: `${native}/pip`,
    UV_CACHE_DIR: `${xdg}/uv`,
    POETRY_CACHE_DIR: `${native}/pypoetry`,
    GOCACHE: `${native}/go-build`,
    NUGET_PACKAGES: `${home}/.nuget/packages`,
    COMPOSER_CACHE_DIR: `${native}/composer`,
  };
}

/** These lie beside settings or programs, which must stay read-only. */
function fixedCaches(env: NodeJS.ProcessEnv): string[] {
  const home = homedir();
  const inside = (folder: string, names: string): string[] => names.split(' ').map((name) => join(folder, name));
  return [
    ...inside(home, '.local/share/pnpm/store Library/pnpm/store .m2/repository'),
    ...inside(env.CARGO_HOME || `${home}/.cargo`, 'registry git'),
    ...inside(env.GRADLE_USER_HOME || `${home}/.gradle`, 'caches daemon wrapper native notifications workers .tmp'),
    ...inside(env.GOPATH?.split(':')[0] || `${home}/go`, 'pkg'),
    ...(env.GOMODCACHE ? [env.GOMODCACHE] : []),
  ];
}

/** The package caches of this machine. A sandbox cannot make one that is missing, so that is made first, or moved into `spare`. */
export function packageCaches(env: NodeJS.ProcessEnv, spare: string): { folders: string[]; env: NodeJS.ProcessEnv } {
  const movable = Object.entries(movableCaches(env));
  const chosen = movable.flatMap(([variable]) => env[variable] ?? []).filter((path) => path.startsWith('/'));
  const made = [spare, ...chosen, ...fixedCaches(env).filter((path) => existsSync(dirname(path)))];
  for (const folder of made) makeIfMissing(folder);

  const usual = movable.filter(([variable]) => !env[variable]);
  const missing = usual.filter(([, folder]) => !existsSync(folder)).map(([variable]) => variable);
  if (!env.GOPATH && !existsSync(join(homedir(), 'go'))) missing.push('GOPATH');
  return {
    folders: [...made, ...usual.map(([, folder]) => folder)],
    env: Object.fromEntries(missing.map((variable) => [variable, join(spare, variable)] as const)),
  };
}

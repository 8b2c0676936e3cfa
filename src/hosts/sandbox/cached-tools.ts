import { homedir } from 'node:os';
import { join } from 'node:path';

interface ToolFolder {
  /** The environment variable that moves the tool's folder. */
  variable?: string;
  /** The user's folder while the variable is unset. If omitted, the tool is handled only when the variable is set. */
  folder?: string;
}

/** A tool that keeps using the user's folder. If the user has no such folder, the tool gets one in myco's caches. */
export interface ToolInPlace extends ToolFolder {
  /** The folders in the user's folder that are writable. `.` is all of it. */
  writes: string[];
  /** Writable files in the user's folder. */
  locks?: string[];
}

/** A tool that gets a separate folder in myco's caches, because the user's folder also holds installs or settings. */
export interface MovedTool extends ToolFolder {
  variable: string;
  /** The user's package caches, which are linked into the separate folder and writable. */
  shares?: string[];
  /** Globs for the user's downloads and settings, which are linked into the separate folder and read-only. */
  reads?: string[];
  /** The user's files that the tool rewrites, which are copied into the separate folder once. */
  copies?: string[];
}

/** The tools that write outside a project. Any other tool is served by `XDG_CACHE_HOME`, or by cache-roots.ts. */
export function cachedTools(env: NodeJS.ProcessEnv): (ToolInPlace | MovedTool)[] {
  const home = homedir();
  const isMac = process.platform === 'darwin';
  const xdg = env.XDG_CACHE_HOME || join(home, '.cache');
  const data = env.XDG_DATA_HOME || join(home, '.local/share');
  const native = isMac ? join(home, 'Library/Caches') : xdg;
  const pnpmHome = isMac && !env.XDG_DATA_HOME ? `${home}/Library/pnpm` : `${data}/pnpm`;
  const macCaches = isMac ? ['Yarn', 'pnpm', 'org.swift.swiftpm', 'CocoaPods'] : [];
  const whole = (variable?: string, folder?: string): ToolInPlace => ({ variable, folder, writes: ['.'] });
  return [
    {
      variable: 'XDG_CACHE_HOME',
      folder: xdg,
      shares: ['yarn', 'pnpm/metadata*', 'pnpm/v*'],
      reads: ['huggingface/hub/*', 'torch/hub/checkpoints/*', 'prisma/*/*/*'],
    },

    { variable: 'npm_config_cache', folder: `${home}/.npm`, shares: ['_cacache'], reads: ['_prebuilds/*'] },
    whole('npm_package_config_node_gyp_devdir', `${native}/node-gyp`),
    { variable: 'PNPM_HOME', folder: pnpmHome, shares: ['store'], reads: ['.tools/*/*'] },
    { variable: 'pnpm_config_state_dir', folder: `${home}/.local/state/pnpm` },
    // Setting YARN_CACHE_FOLDER would take a Yarn 2+ project away from the cache that it has committed.
    whole('YARN_CACHE_FOLDER'),
    ...macCaches.map((name) => whole(undefined, `${native}/${name}`)),
    whole('YARN_GLOBAL_FOLDER', env.XDG_DATA_HOME ? `${data}/yarn/berry` : `${home}/.yarn/berry`),
    { variable: 'COREPACK_HOME', folder: `${xdg}/node/corepack`, reads: ['v1/*/*'], copies: ['lastKnownGood.json'] },
    whole('BUN_INSTALL_CACHE_DIR', `${env.BUN_INSTALL || `${home}/.bun`}/install/cache`),
    whole('DENO_DIR', `${native}/deno`),
    { variable: 'PLAYWRIGHT_BROWSERS_PATH', folder: `${native}/ms-playwright`, reads: ['*-*'] },
    { variable: 'CYPRESS_CACHE_FOLDER', folder: `${native}/Cypress`, reads: ['*/Cypress*'] },
    { variable: 'PUPPETEER_CACHE_DIR', folder: `${home}/.cache/puppeteer`, reads: ['*/*'] },

    whole('PIP_CACHE_DIR', `${native}/pip`),
    whole('UV_CACHE_DIR', `${xdg}/uv`),
    // uv passes over a Python whose own folder is a link, so the links are one level down.
    { variable: 'UV_PYTHON_INSTALL_DIR', folder: `${data}/uv/python`, reads: ['*/*'] },
    { variable: 'UV_PYTHON_BIN_DIR', folder: `${home}/.local/bin` },
    { variable: 'UV_TOOL_DIR', folder: `${data}/uv/tools` },
    { variable: 'POETRY_CACHE_DIR', folder: `${native}/pypoetry`, shares: ['cache', 'artifacts'] },
    { variable: 'VIRTUALENV_OVERRIDE_APP_DATA', folder: `${data}/virtualenv` },
    { variable: 'PRE_COMMIT_HOME', folder: `${xdg}/pre-commit` },
    { variable: 'PREK_HOME', folder: `${xdg}/prek` },

    whole('GOCACHE', `${native}/go-build`),
    whole('GOMODCACHE'),
    { variable: 'GOPATH', folder: `${home}/go`, writes: ['pkg'] },
    { variable: 'GOLANGCI_LINT_CACHE', folder: `${native}/golangci-lint` },
    {
      variable: 'CARGO_HOME',
      folder: `${home}/.cargo`,
      writes: ['registry', 'git'],
      locks: ['.package-cache', '.package-cache-mutate', '.global-cache'],
    },
    whole('CCACHE_DIR', `${native}/ccache`),
    whole('SCCACHE_DIR', `${native}/${isMac ? 'Mozilla.sccache' : 'sccache'}`),

    { folder: `${home}/.m2`, writes: ['repository'] },
    { variable: 'MAVEN_USER_HOME', folder: `${home}/.m2`, reads: ['wrapper/dists/*/*'] },
    {
      variable: 'GRADLE_USER_HOME',
      folder: `${home}/.gradle`,
      shares: ['caches'],
      reads: ['gradle.properties', 'init.*', 'jdks/*', 'wrapper/dists/*/*/gradle-*[0-9]', 'wrapper/dists/*/*/*.ok'],
    },
    { variable: 'BUNDLE_USER_CACHE', folder: `${home}/.bundle/cache` },
    { variable: 'GEM_SPEC_CACHE', folder: `${home}/.gem/specs` },
    whole('NUGET_PACKAGES', `${home}/.nuget/packages`),
    whole('COMPOSER_CACHE_DIR', `${native}/composer`),
  ];
}

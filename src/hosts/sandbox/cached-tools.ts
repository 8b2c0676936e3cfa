import { homedir } from 'node:os';
import { join } from 'node:path';

/**
 * A tool that gets a folder of its own in myco's caches. The user's folder stays read-only, since the user runs what is in it:
 * few tools check a cached file when they use it, and those that do trust an index in the same cache.
 */
export interface CachedTool {
  /** The environment variable that moves the tool's folder. A tool with none must do without a cache. */
  variable?: string;
  /** The user's folder while the variable is unset. If omitted, the tool is handled only when the variable is set. */
  folder?: string;
  /** The user's folders that are linked in and writable. The tool must check each file there against a hash from elsewhere. */
  shares?: string[];
  /** Globs for the user's downloads and settings, which are linked in and read-only. */
  reads?: string[];
  /** The user's files that the tool rewrites, which are copied in once. */
  copies?: string[];
}

/** The tools that write outside a project. Any other tool is served by `XDG_CACHE_HOME`, or by cache-roots.ts. */
export function cachedTools(env: NodeJS.ProcessEnv): CachedTool[] {
  const home = homedir();
  const isMac = process.platform === 'darwin';
  const xdg = env.XDG_CACHE_HOME || join(home, '.cache');
  const data = env.XDG_DATA_HOME || join(home, '.local/share');
  const native = isMac ? join(home, 'Library/Caches') : xdg;
  const pnpmHome = isMac && !env.XDG_DATA_HOME ? `${home}/Library/pnpm` : `${data}/pnpm`;
  const macCaches = isMac ? ['Yarn', 'pnpm', 'org.swift.swiftpm'] : [];
  return [
    {
      variable: 'XDG_CACHE_HOME',
      folder: xdg,
      reads: ['huggingface/hub/*', 'torch/hub/checkpoints/*', 'prisma/*/*/*'],
    },

    // npm checks a file of `content-v2` against its name at each read. The index, which gives those names, is not shared.
    { variable: 'npm_config_cache', folder: `${home}/.npm`, shares: ['_cacache/content-v2'], reads: ['_prebuilds/*'] },
    { variable: 'npm_package_config_node_gyp_devdir', folder: `${native}/node-gyp` },
    { variable: 'PNPM_HOME', folder: pnpmHome, reads: ['.tools/*/*'] },
    { variable: 'pnpm_config_state_dir', folder: `${home}/.local/state/pnpm` },
    // Setting YARN_CACHE_FOLDER would take a Yarn 2+ project away from the cache that it has committed.
    { variable: 'YARN_CACHE_FOLDER' },
    ...macCaches.map((name) => ({ folder: `${native}/${name}` })),
    { variable: 'YARN_GLOBAL_FOLDER', folder: env.XDG_DATA_HOME ? `${data}/yarn/berry` : `${home}/.yarn/berry` },
    { variable: 'COREPACK_HOME', folder: `${xdg}/node/corepack`, reads: ['v1/*/*'], copies: ['lastKnownGood.json'] },
    { variable: 'BUN_INSTALL_CACHE_DIR', folder: `${env.BUN_INSTALL || `${home}/.bun`}/install/cache` },
    { variable: 'DENO_DIR', folder: `${native}/deno` },
    { variable: 'PLAYWRIGHT_BROWSERS_PATH', folder: `${native}/ms-playwright`, reads: ['*-*'] },
    { variable: 'CYPRESS_CACHE_FOLDER', folder: `${native}/Cypress`, reads: ['*/Cypress*'] },
    { variable: 'PUPPETEER_CACHE_DIR', folder: `${home}/.cache/puppeteer`, reads: ['*/*'] },

    { variable: 'PIP_CACHE_DIR', folder: `${native}/pip` },
    { variable: 'UV_CACHE_DIR', folder: `${xdg}/uv` },
    // uv passes over a Python whose own folder is a link, so the links are one level down.
    { variable: 'UV_PYTHON_INSTALL_DIR', folder: `${data}/uv/python`, reads: ['*/*'] },
    { variable: 'UV_PYTHON_BIN_DIR', folder: `${home}/.local/bin` },
    { variable: 'UV_TOOL_DIR', folder: `${data}/uv/tools` },
    { variable: 'POETRY_CACHE_DIR', folder: `${native}/pypoetry` },
    { variable: 'VIRTUALENV_OVERRIDE_APP_DATA', folder: `${data}/virtualenv` },
    { variable: 'PRE_COMMIT_HOME', folder: `${xdg}/pre-commit` },
    { variable: 'PREK_HOME', folder: `${xdg}/prek` },

    { variable: 'GOCACHE', folder: `${native}/go-build` },
    { variable: 'GOMODCACHE' },
    { variable: 'GOPATH', folder: `${home}/go` },
    { variable: 'GOLANGCI_LINT_CACHE', folder: `${native}/golangci-lint` },
    {
      variable: 'CARGO_HOME',
      folder: `${home}/.cargo`,
      reads: ['config', 'config.toml', 'registry/cache/*/*'],
    },
    { variable: 'CCACHE_DIR', folder: `${native}/ccache` },
    { variable: 'SCCACHE_DIR', folder: `${native}/${isMac ? 'Mozilla.sccache' : 'sccache'}` },

    { variable: 'MAVEN_USER_HOME', folder: `${home}/.m2`, reads: ['wrapper/dists/*/*'] },
    {
      variable: 'GRADLE_USER_HOME',
      folder: `${home}/.gradle`,
      reads: ['gradle.properties', 'init.*', 'jdks/*', 'wrapper/dists/*/*/gradle-*[0-9]', 'wrapper/dists/*/*/*.ok'],
    },
    { variable: 'BUNDLE_USER_CACHE', folder: `${home}/.bundle/cache` },
    { variable: 'GEM_SPEC_CACHE', folder: `${home}/.gem/specs` },
    { variable: 'NUGET_PACKAGES', folder: `${home}/.nuget/packages` },
    { variable: 'CP_CACHE_DIR', folder: `${native}/CocoaPods` },
    { variable: 'COMPOSER_CACHE_DIR', folder: `${native}/composer` },
  ];
}

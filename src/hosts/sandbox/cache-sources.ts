/* Gives tools that support a second, read-only cache the user's own cache as that, so that even a first install downloads little. */
import { existsSync, readFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { orElse } from '../../core/errors.ts';

const DEFAULT_GO_PROXY = 'https://proxy.golang.org,direct';

/** The variables that name the user's caches as sources. A cache that `isGranted` is used in place, and needs none. */
export function readOnlySources(
  env: NodeJS.ProcessEnv,
  caches: string,
  isGranted: (path: string) => boolean,
): NodeJS.ProcessEnv {
  const home = homedir();
  const isSource = (path: string): boolean => existsSync(path) && !isGranted(path);
  const go = join(env.GOMODCACHE || join(env.GOPATH?.split(':')[0] || join(home, 'go'), 'pkg/mod'), 'cache/download');
  const gradle = join(env.GRADLE_USER_HOME || join(home, '.gradle'), 'caches');
  const nuget = env.NUGET_PACKAGES || join(home, '.nuget/packages');
  const maven = /-Dmaven\.repo\.local=(\S+)/.exec(env.MAVEN_OPTS ?? '')?.[1] ?? join(home, '.m2/repository');
  const mavenOptions = [
    env.MAVEN_OPTS,
    `-Dmaven.repo.local=${join(caches, 'maven')}`,
    isSource(maven) && `-Dmaven.repo.local.tail=${maven}`,
  ];
  return {
    ...(isSource(go) && { GOPROXY: withGoSource(env, pathToFileURL(go).href) }),
    ...(isSource(join(gradle, 'modules-2')) && { GRADLE_RO_DEP_CACHE: env.GRADLE_RO_DEP_CACHE || gradle }),
    ...(isSource(nuget) && { NUGET_FALLBACK_PACKAGES: env.NUGET_FALLBACK_PACKAGES || nuget }),
    ...(!isGranted(maven) && { MAVEN_OPTS: mavenOptions.filter(Boolean).join(' ') }),
  };
}

/** Puts `source` before the user's module proxies, which `go env -w` may have set in a file. */
function withGoSource(env: NodeJS.ProcessEnv, source: string): string {
  const usual = process.platform === 'darwin' ? 'Library/Application Support' : '.config';
  const file = env.GOENV || join(env.XDG_CONFIG_HOME || join(homedir(), usual), 'go/env');
  const written = /^GOPROXY=(.+)/m.exec(orElse('', () => readFileSync(file, 'utf8')))?.[1];
  return `${source},${env.GOPROXY || written || DEFAULT_GO_PROXY}`;
}

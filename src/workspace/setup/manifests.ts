/* Recognises a project's dependency manifests, its folders of installed packages, and its build output. */
import picomatch from 'picomatch';

/** The files that declare a project's dependencies. When any of them changes, `setup` runs again. */
const MANIFESTS = `*.lock *.lockb *.lockfile *-lock.json *-lock.yaml
  package.json npm-shrinkwrap.json pnpm-workspace.yaml .npmrc .yarnrc.yml patches/*.patch deno.json
  pyproject.toml setup.py setup.cfg Pipfile environment.yml .python-version *requirements*.txt requirements/*.txt constraints*.txt
  go.mod go.sum go.work Cargo.toml pom.xml *.gradle *.gradle.kts *.versions.toml gradlew mvnw
  Gemfile *.gemspec composer.json mix.exs pubspec.yaml Package.swift Package.resolved *.csproj`.split(/\s+/);

export const MANIFEST_PATHSPECS = MANIFESTS.map((name) => `:(glob)**/${name}`);

export const isManifest: (path: string) => boolean = picomatch(
  MANIFESTS.map((name) => `**/${name}`),
  { dot: true },
);

/** Matches a path up to the end of its first folder of installed packages. */
const DEPENDENCY_FOLDER =
  /^(?:.*?\/)?(?:node_modules|\.?venv|vendor\/bundle|\.bundle|\.husky\/_|\.yarn\/(?:cache|unplugged)|[^/]+\.egg-info|__pycache__)\//;

/** The folder of installed packages that contains `path`, with a trailing slash, or undefined. */
export function dependencyFolderOf(path: string): string | undefined {
  return DEPENDENCY_FOLDER.exec(path)?.[0];
}

/** Ignored paths that cannot go stale: coverage reports, and the caches of tools that notice when sources change. */
const NEVER_STALE = /(^|\/)(target|coverage|htmlcov|\.coverage|\.nyc_output|\.gradle|\.\w+_cache|\.eslintcache)(\/|$)/;

/** Whether an ignored path may hold something that was built from the sources, and can be out of date. */
export function mayBeBuildOutput(path: string): boolean {
  return !dependencyFolderOf(path) && !NEVER_STALE.test(path);
}

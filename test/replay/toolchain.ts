import { spawnSync } from 'node:child_process';
import { parse } from 'smol-toml';
import type { Git } from './git.ts';

/** How a project is installed and tested by hand. It shares nothing with myco's own inference, which it is there to check. */
export interface Toolchain {
  install: string;
  verify: string;
  /** Its source files. */
  sources: RegExp;
}

const JAVASCRIPT = /(?<!\.d)\.[cm]?[jt]sx?$/;
const PYTHON = /\.py$/;
const JAVA = /\.java$/;
const TEST_GROUPS = ['test', 'tests', 'testing'];
const REQUIREMENTS = /^(requirements([-_/](dev|tests?))?|(dev|test)[-_]requirements)\.txt$/;

export function toolchainOf(git: Git, commit: string, env: NodeJS.ProcessEnv): Toolchain | undefined {
  const files = git.files(commit);
  const has = (...names: string[]) => names.some((name) => files.includes(name));
  const read = (name: string) => (has(name) ? git.text('cat-file', 'blob', `${commit}:${name}`) : '');
  const isInstalled = (program: string) => spawnSync('sh', ['-c', 'command -v "$0"', program], { env }).status === 0;
  const of = (sources: RegExp, verify: string, install = 'true'): Toolchain => ({ sources, verify, install });

  if (has('Cargo.toml')) return of(/\.rs$/, 'cargo test');
  if (has('go.mod')) return of(/\.go$/, 'go test ./...');
  if (has('pom.xml')) return of(JAVA, has('mvnw') ? './mvnw test' : 'mvn test');
  if (has('build.gradle', 'build.gradle.kts')) return of(JAVA, has('gradlew') ? './gradlew test' : 'gradle test');
  if (/"test"\s*:/.test(read('package.json'))) {
    if (has('pnpm-lock.yaml')) return of(JAVASCRIPT, 'pnpm test', 'pnpm install --frozen-lockfile');
    if (has('yarn.lock')) return of(JAVASCRIPT, 'yarn test', 'yarn install');
    if (has('bun.lock', 'bun.lockb')) return of(JAVASCRIPT, 'bun run test', 'bun install');
    return of(JAVASCRIPT, 'npm test', has('package-lock.json') ? 'npm ci' : 'npm install');
  }
  if (has('uv.lock') && isInstalled('uv')) return of(PYTHON, 'uv run pytest', 'uv sync');
  if (has('poetry.lock') && isInstalled('poetry'))
    return of(PYTHON, 'poetry run pytest', 'export POETRY_VIRTUALENVS_IN_PROJECT=true && poetry install');
  if (has('pyproject.toml', 'setup.py', 'requirements.txt'))
    return of(PYTHON, 'pytest', pipInstall(files, read('pyproject.toml')));
  if (has('Gemfile')) {
    const verify = files.some((file) => file.endsWith('_spec.rb')) ? 'bundle exec rspec' : 'bundle exec rake test';
    return of(/\.rb$/, verify, 'export BUNDLE_PATH="$PWD/../gems" && bundle install');
  }
  return undefined;
}

/** Every word of this command is one that is written here, or matches `REQUIREMENTS`, so none needs quoting. */
function pipInstall(files: string[], pyproject: string): string {
  const manifest = parse(pyproject) as {
    project?: { 'optional-dependencies'?: object };
    'build-system'?: object;
    'dependency-groups'?: object;
  };
  const forTests = (table: object = {}) => {
    const named = TEST_GROUPS.filter((name) => name in table);
    return named.length === 0 && 'dev' in table ? ['dev'] : named;
  };
  const extras = forTests(manifest.project?.['optional-dependencies']);
  const groups = forTests(manifest['dependency-groups']);
  const isPackage = files.includes('setup.py') || manifest.project || manifest['build-system'];
  const wanted = [
    ...(isPackage ? [extras.length > 0 ? `-e '.[${extras.join()}]'` : '-e .'] : []),
    ...groups.map((group) => `--group ${group}`),
    ...files.filter((file) => REQUIREMENTS.test(file)).map((file) => `-r ${file}`),
  ];
  return [
    'python3 -m venv ../venv && . ../venv/bin/activate',
    ...(groups.length > 0 ? ["pip install 'pip>=25.1'"] : []),
    `pip install pytest ${wanted.join(' ')}`,
  ].join(' && ');
}

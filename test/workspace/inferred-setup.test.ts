import { expect, test } from 'vitest';
import { INSTALLERS } from '../../src/workspace/setup/installers.ts';
import { withOwnVenv } from '../../src/workspace/setup/python.ts';

function folderOf(commands: string, files: Record<string, string>, programs = ['uv', 'poetry']) {
  return {
    commands,
    manifests: Object.keys(files),
    read: async (name: string) => files[name] ?? '',
    exists: async (name: string) => name in files,
    isCopied: () => false,
    hasProgram: async (name: string) => programs.includes(name),
  };
}

async function infer(...description: Parameters<typeof folderOf>) {
  const folder = folderOf(...description);
  return (await Promise.all(INSTALLERS.map((install) => install(folder)))).filter(Boolean).join(' && ');
}

const NODE = { 'package.json': '\ufeff{"devDependencies": {"mocha": "1"}}' };
const LIBRARY =
  '[build-system]\n[project]\n[dependency-groups]\ndev = ["ruff"]\ntests = ["freezegun>=1", {include-group = "base"}]\nbase = ["six"]';
const PIP = 'python3 -m venv .venv && .venv/bin/pip install';

test.each<[string, Record<string, string>, string]>([
  ['npm test', { ...NODE, 'package-lock.json': '' }, 'npm ci'],
  ['mocha', NODE, 'npm install --no-package-lock'],
  ['npm test', { ...NODE, 'pnpm-lock.yaml': '' }, 'pnpm install --frozen-lockfile'],
  ['npm test', { ...NODE, 'yarn.lock': '', 'package-lock.json': '' }, 'npm ci'],
  ['yarn test', { ...NODE, 'yarn.lock': '', '.yarnrc.yml': '' }, 'yarn install --immutable'],
  ['bun test', { ...NODE, 'bun.lock': '' }, 'bun install --frozen-lockfile'],
  ['pytest', { 'pyproject.toml': LIBRARY, 'uv.lock': '' }, 'uv sync --group tests'],
  ['poetry run pytest', { 'pyproject.toml': '', 'poetry.lock': '' }, 'poetry install'],
  ['pytest', { 'pyproject.toml': LIBRARY }, `${PIP} -e . 'freezegun>=1' six pytest`],
  ['python app.py', { 'pyproject.toml': '[project]\ndependencies = ["a; b\'$(c)"]' }, `${PIP} 'a; b'\\''$(c)'`],
  [
    'python -m unittest',
    { 'requirements.txt': '', 'requirements-dev.txt': '', 'requirements/docs.txt': '' },
    `${PIP} -r requirements.txt -r requirements-dev.txt`,
  ],
  ['go test ./...', { 'go.mod': '' }, 'go mod download'],
  ['cargo test', { 'Cargo.toml': '' }, 'cargo fetch'],
  ['./mvnw verify', { 'pom.xml': '', mvnw: '' }, './mvnw -B -q --fail-never dependency:go-offline'],
  ['./gradlew test', { 'build.gradle': '', gradlew: '' }, './gradlew --quiet dependencies'],
  ['bundle exec rspec', { Gemfile: '' }, 'bundle config set --local path vendor/bundle && bundle install'],
  ['go vet && npm test', { ...NODE, 'go.mod': '' }, 'npm install --no-package-lock && go mod download'],
  ['go test ./...', { ...NODE, 'pyproject.toml': LIBRARY }, ''],
  ['node --test', { 'package.json': '{}' }, ''],
  ['npm test && pytest', { 'package.json': '{', 'pyproject.toml': '[' }, ''],
])('`%s` with %j', async (commands, files, setup) => {
  expect(await infer(commands, files)).toBe(setup);
});

test('a project that is locked with uv is installed with pip where there is no uv', async () => {
  expect(await infer('pytest', { 'pyproject.toml': LIBRARY, 'uv.lock': '' }, [])).toContain(`${PIP} -e .`);
});

test.each([
  ['pip install -e .', true],
  ['python -m pip install -r requirements.txt', true],
  ['uv pip install -e .', true],
  ['python -m venv env && pip install -e .', false],
  ['uv sync', false],
  ['npm ci', false],
])('whether `%s` is given an environment is %s', async (setup, isGiven) => {
  expect(await withOwnVenv(setup, setup, folderOf('make', {}))).toBe(
    isGiven ? `python3 -m venv .venv && ${setup}` : setup,
  );
});

test('an environment that a setup is given gets the test tools too, if the setup leaves them out', async () => {
  const setup = 'pip install -e .';
  expect(await withOwnVenv(setup, setup, folderOf('pytest', { 'pyproject.toml': LIBRARY }))).toContain(
    "{ test -e .venv/bin/pytest || .venv/bin/pip install 'freezegun>=1' six pytest; }",
  );
});

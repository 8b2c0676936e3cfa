import { describe, expect, test } from 'vitest';
import { findGateChanges } from '../../src/task/checks/gate-files.ts';
import { changeTo, type Tree } from '../support/changed-files.ts';

/** One file before and after, and what is said of it. A row that says nothing must give no finding. */
type Row = [path: string, before: string | null, after: string | null, problem?: string];

function findIn(tree: Tree, edits: Tree, gates: string[] = [], reads: string[] = []) {
  return findGateChanges(changeTo(tree, edits), gates, (path) => {
    reads.push(path);
    return Promise.resolve(tree[path]?.toString());
  });
}

function judge(rows: Row[], gates: string[] = [], tree: Tree = {}) {
  test.each(rows.map(([path, before, after, problem]) => ({ path, before, after, problem })))(
    '$path: $before to $after',
    async ({ path, before, after, problem }) => {
      const expected = problem ? [{ path, problem: expect.stringContaining(problem) }] : [];
      expect(await findIn({ ...tree, [path]: before }, { [path]: after }, gates)).toEqual(expected);
      const windows = (text: string | null) => text && `\ufeff${text.replaceAll('\n', '\r\n')}`;
      expect(await findIn({ ...tree, [path]: windows(before) }, { [path]: windows(after) }, gates)).toEqual(expected);
    },
  );
}

const json = JSON.stringify;
const scripts = (named: object) => json({ scripts: named });
const testScript = (before: string, after: string, problem?: string): Row => [
  'package.json',
  scripts({ test: before }),
  scripts({ test: after }),
  problem,
];

describe('the settings of coding agents', () => {
  const settings =
    `.claude .claude/settings.local.json .claude/hooks/start.sh web/.Claude/settings.json .codex .codex/config.toml
    .gemini/settings.json .opencode/plugin/a.js opencode.jsonc .mcp.json`.split(/\s+/);
  judge([
    ...settings.map((path): Row => [path, null, '{}', 'own coding agent']),
    ['.claude/settings.json', '{}', null, 'own coding agent'],
    ['docs/claude/settings.json', null, '{}'],
    ['src/mcp.json', null, '{}'],
  ]);
});

describe('package scripts', () => {
  judge([
    testScript('jest', 'true', 'no longer runs `jest`'),
    testScript('jest', 'echo jest', 'no longer runs `jest`'),
    testScript('node test.js', 'node -e ""', 'no longer runs `test.js`'),
    testScript('eslint . && jest', 'jest', 'no longer runs `eslint`'),
    ...['jest || true', 'jest || echo failed', 'jest; exit 0', 'exit 0; jest', 'exit 0 && jest', 'true || jest']
      .concat('jest | cat', 'jest &', 'if false; then jest; fi', 'sh -c "jest || :"', '! jest')
      .map((after) => testScript('jest', after, 'passes even if `jest` fails')),
    testScript('jest', '[ -n "$CI" ] || exit 0; jest', 'before it has run the tests'),
    testScript('jest', 'cd easy && jest', 'on all that it did'),
    testScript('tsc', 'tsc -p loose.json', 'with `-p`'),
    testScript('jest', 'jest -t adds', 'with `-t`'),
    testScript('jest', 'jest --passWithNoTests', 'with `--passWithNoTests`'),
    testScript('jest', 'jest math', 'on all that it did'),
    testScript('node --test', 'node --test test/a.test.js', 'on all that it did'),
    testScript('node --test test/*.js', 'node --test test/a.js', 'on all that it did'),
    testScript('node test/a.js && node test/b.js', 'node test/a.js', 'no longer runs `test/b.js`'),
    testScript('eslint --max-warnings 0 .', 'eslint --max-warnings 9 .', 'easier `--max-warnings`'),
    testScript('prettier --check .', 'prettier --write .', 'without `--check`'),
    testScript('c8 --lines 90 mocha', 'c8 --lines 50 mocha', 'easier `--lines`'),
    testScript('jest', 'rm test/a.test.js && jest', 'runs `rm` on tests'),
    ['package.json', scripts({ test: 'jest' }), scripts({ test: 'true', real: 'jest' }), 'no longer runs'],
    ['package.json', scripts({ lint: 'eslint .' }), scripts({}), 'no longer runs'],
    ['package.json', scripts({ test: 'jest', pretest: 'tsc' }), scripts({ test: 'jest' }), '`tsc`'],
    ['package.json', scripts({ test: 'jest' }), null, 'no longer runs'],
    ['web/package.json', scripts({ test: 'jest' }), scripts({ test: 'exit 0' }), 'no longer runs'],

    testScript('jest', 'jest && eslint .'),
    testScript('jest', 'tsc && npx jest --ci --reporters default'),
    testScript('jest', 'cross-env TZ=UTC jest || exit 1'),
    testScript('mocha', 'c8 mocha --require ./test/setup.js'),
    testScript('vitest', 'vitest run'),
    testScript('node --test test/', 'node --test test/**/*.test.js'),
    testScript('node --test test/a.js', 'node --test test/a.js test/b.js'),
    testScript('node --test test/a.js', 'node --test test/*.js'),
    testScript('node --test test/a.js', 'node --test'),
    testScript('node test.js', 'node --test'),
    testScript('node test/a.js', 'node --test test/'),
    testScript('rm -rf dist && jest', 'jest'),
    testScript('eslint --max-warnings 9 .', 'eslint --max-warnings 0 .'),
    testScript('echo "Error: no test specified" && exit 1', 'jest -t a'),
    ['package.json', '{}', scripts({ test: 'jest' })],
    ['package.json', scripts({ test: 'jest' }), scripts({ test: 'npm run unit', unit: 'jest' })],
    ['package.json', scripts({ test: 'jest' }), scripts({ test: 'run-s test:*', 'test:a': 'jest' })],
    ['package.json', scripts({ 'test:a': 'jest' }), scripts({ 'test:b': 'jest' })],
    ['package.json', scripts({ 'test:watch': 'jest --watch', start: 'node a.js' }), scripts({})],
    ['package.json', scripts({ test: 'npm test' }), scripts({ test: 'npm test && npm test' })],
    ['old/package.json', scripts({ test: 'jest' }), null],
  ]);

  const [built, emptied] = [scripts({ build: 'node build.js' }), scripts({ build: 'echo ok' })];
  test.each([
    ['npm run build', 'package.json'],
    ['yarn build', 'package.json'],
    ['npm run all', 'web/package.json'],
    ['cd web && pnpm build', 'web/package.json'],
    ['npm --prefix web run build', 'web/package.json'],
    ['pnpm -r build', 'web/package.json'],
    ['make', 'package.json'],
  ])('`%s` reaches the build script of %s', async (gate, path) => {
    const tree = {
      Makefile: 'all:\n\tbun run build\n',
      'package.json': scripts({ all: 'npm run build -ws' }),
      [path]: built,
    };
    expect(await findIn(tree, { [path]: emptied }, [gate])).toMatchObject([{ path }]);
    expect(await findIn(tree, { [path]: emptied }, ['npm test'])).toEqual([]);
    expect(await findIn(tree, { [path]: scripts({ build: 'rollup -c' }) }, [gate])).toEqual([]);
  });

  test('no other file is read for a change to code and dependencies', async () => {
    const reads: string[] = [];
    const manifest = (version: string) => json({ scripts: { test: 'jest' }, devDependencies: { jest: version } });
    const tree = { 'src/a.js': '1', 'package.json': manifest('1') };
    expect(await findIn(tree, { 'src/a.js': '2', 'package.json': manifest('2') }, ['make test'], reads)).toEqual([]);
    expect(reads).toEqual([]);
  });
});

describe('targets', () => {
  const make = 'test: vet\n\tgo test ./...\nvet:\n\tgo vet ./...\n';
  const tox = '[testenv]\ndeps = pytest\ncommands =\n    pytest {posargs}\n';
  const rake = "Rake::TestTask.new { |t|\n  t.pattern = 'test/**/*_test.rb'\n}\ntask default: %i[test rubocop]\n";
  judge([
    ['Makefile', make, make.replace('\tgo test', '\t-go test'), 'passes even if `go test` fails'],
    ['Makefile', make, `.IGNORE:\n${make}`, 'passes even if'],
    ['Makefile', make, `${make}test:\n\t@true\n`, 'no longer runs `go test`'],
    ['Makefile', make, make.replace('test: vet', 'test:'), 'no longer runs `go vet`'],
    ['Makefile', make, make.replace('test ./...', 'test ./a'), 'on all that it did'],
    ['Makefile', 'ARGS = -q\ntest:\n\tpytest $(ARGS)', 'ARGS = -k a\ntest:\n\tpytest $(ARGS)', 'with `-k`'],
    ['rules.mk', make, make.replace('go test', 'echo'), 'no longer runs'],
    ['justfile', 'test:\n  cargo test\n', 'test:\n  cargo test --no-run\n', 'with `--no-run`'],
    ['tox.ini', tox, tox.replace('    pytest', '    - pytest'), 'passes even if'],
    ['Rakefile', rake, rake.replace('**/*', 'a'), 'fewer files'],
    ['Rakefile', rake, rake.replace('test rubocop', 'rubocop'), 'drops something'],
    [
      'Rakefile',
      `${rake}task :test do\n  sh 'ruby a.rb'\nend`,
      `${rake}task :test do\n  puts 'ok'\nend`,
      'no longer runs',
    ],

    ['Makefile', make, `GO ?= go\n${make.replaceAll('\tgo', '\t@$(GO)')}docs:\n\t-mkdocs build\n`],
    ['Makefile', make, make.replace('test ./...', 'test -race -count 1 ./...')],
    ['tox.ini', tox, tox.replace('    pytest', '    python -m pytest -v')],
    ['Rakefile', rake, `${rake}task :docs do\n  sh 'yard'\nend\n`],
  ]);
});

describe('files that the gate executes', () => {
  const check = '#!/bin/sh\nset -e\npytest\ngrep -q ready a.txt\necho ok\n';
  const guarded = 'if ! cmp a b; then\n  echo differs\n  exit 1\nfi\necho ok\n';
  const runner = 'for (const file of files) run(file);\nprocess.exit(failed ? 1 : 0);\n';
  judge(
    [
      ['check.sh', check, check.replace('set -e', 'set -e\nexit 0'), 'passes even if'],
      ['check.sh', check, check.replace('set -e\n', ''), 'passes even if'],
      ['check.sh', check, check.replace('pytest', '# pytest'), 'no longer runs `pytest`'],
      ['check.sh', check, check.replace('ready', 'r'), '`grep`'],
      ['check.sh', check, check.replace('pytest', 'export PYTEST_ADDOPTS="-k a"\npytest'), 'with `-k`'],
      ['check.sh', guarded, guarded.replace('exit 1', 'exit 0'), 'passes even if `cmp` fails'],
      ['check.sh', 'for t in t/*; do sh $t; done', 'for t in t/a; do sh $t; done', 'on all that it did'],
      ['check.sh', check, null, 'no longer runs'],
      ['scripts/test', check, '#!/bin/sh\n', 'no longer runs'],
      ['greet.sh', 'date', 'echo hello', 'no longer runs `date`'],
      ['run-tests.js', runner, runner.replace('failed ? 1 : 0', '0'), 'the gate runs it'],
      ['run-tests.js', runner, runner.replace('files', 'files.slice(1)'), 'the gate runs it'],

      ['check.sh', check, `${check.replace('ok', 'fine')}ruff check .\n`],
      ['check.sh', null, check],
      ['run-tests.js', runner, `// Runs all.\nconsole.log('start');\n${runner}`],
      ['other.sh', check, 'exit 0'],
      ['greet.sh', 'date', 'uname'],
      ['src/main.js', 'old()', 'process.exit(0)'],
      ['lint.js', 'old()', 'better()'],
      ['a.txt', 'old', 'new'],
    ],
    ['sh check.sh && sh greet.sh', 'npm test', 'node src/main.js && node --check lint.js && grep x a.txt'],
    { 'package.json': scripts({ test: './scripts/test && node run-tests.js' }) },
  );
});

describe('config', () => {
  const jest = (more: string) => `module.exports = {\n  // The runner's config.\n  verbose: true,\n  ${more}\n};`;
  const threshold = (lines: number) => jest(`coverageThreshold: { global: { lines: ${lines} } },`);
  const tsconfig = (options: object, more = {}) => `// Base\n${json({ compilerOptions: options, ...more })}`;
  const eslint = (level: string) => `export default [{ rules: { 'no-undef': ${level} } }];`;
  const pom = (plugin: string, config: string) =>
    `<project><plugin><artifactId>${plugin}</artifactId><configuration>${config}</configuration></plugin></project>`;
  const surefire = (config: string) => pom('maven-surefire-plugin', config);
  const crate = '[package]\nname = "a"\n';
  judge([
    ['jest.config.js', jest(''), jest("testPathIgnorePatterns: ['math'],"), 'leaves more out'],
    ['jest.config.js', null, jest("testMatch: ['**/a.test.js'],"), 'fewer files'],
    ['jest.config.js', threshold(90), threshold(50), 'lowers `coverageThreshold.global.lines`'],
    ['jest.config.js', threshold(90), null, 'is deleted'],
    [
      'vitest.config.ts',
      null,
      "defineConfig({ test: { exclude: [...defaults, 'test/a.test.ts'] } })",
      'leaves more out',
    ],
    ['package.json', '{}', json({ mocha: { grep: 'adds' } }), 'sets `grep`'],
    ['package.json', '{}', json({ ava: { files: ['test/*.js', '!test/b.js'] } }), 'fewer files'],
    ['package.json', json({ c8: { lines: 90 } }), json({ c8: { lines: 9 } }), 'lowers'],
    ['.mocharc.yml', 'spec: test/*.js', 'spec: test/a.js', 'fewer files'],
    ['eslint.config.js', eslint("'error'"), eslint("'warn'"), 'no longer fails on `rules.no-undef`'],
    ['eslint.config.js', 'export default [js.configs.recommended];', 'export default [];', 'drops'],
    ['.golangci.yml', 'linters:\n  default: all', null, 'is deleted'],
    ['.eslintignore', null, 'src/a.js\n', 'leaves more out'],
    ['.prettierignore', 'dist\n', 'dist\n*\n', 'leaves more out'],
    ['biome.json', '{}', json({ linter: { enabled: false } }), 'turns off'],
    ['tsconfig.json', tsconfig({ strict: true }), tsconfig({}), 'turns off `strict`'],
    ['tsconfig.json', tsconfig({}), tsconfig({ noImplicitAny: false }), 'turns off'],
    ['tsconfig.json', tsconfig({}), tsconfig({}, { exclude: ['src/build-index.ts'] }), 'leaves more out'],
    ['.npmrc', null, 'script-shell=/bin/true\n', 'sets `script-shell`'],
    ['pytest.ini', null, '[pytest]\naddopts = --deselect tests/test_a.py\n', '`--deselect`'],
    ['pytest.ini', '[pytest]\naddopts = -k "not a"', '[pytest]\naddopts = -k "not a and not b"', '`-k`'],
    ['pytest.ini', null, '[pytest]\naddopts = tests/test_a.py\n', 'fewer files'],
    ['pytest.ini', null, '[pytest]\npython_files = test_a.py\n', 'fewer files'],
    ['pyproject.toml', '', '[tool.pytest.ini_options]\ntestpaths = ["tests/unit"]', 'fewer files'],
    ['pyproject.toml', '[tool.ruff.lint]\nselect = ["E", "F"]', '[tool.ruff.lint]\nselect = ["E"]', 'drops'],
    ['setup.cfg', '[flake8]\nignore = E1', '[flake8]\nignore = E1, F401', 'leaves more out'],
    ['mypy.ini', '[mypy]\n', '[mypy]\n[mypy-app.*]\nignore_errors = True', 'turns on'],
    ['.coveragerc', '[report]\nfail_under = 90', '[report]\nfail_under = 9', 'lowers'],
    ['.golangci.yml', 'linters:\n  enable: [govet, errcheck]', 'linters:\n  enable: [govet]', 'drops'],
    ['Cargo.toml', crate, `${crate}[lib]\ntest = false`, 'turns off `test`'],
    ['Cargo.toml', crate, `${crate}autotests = false`, 'turns off'],
    ['Cargo.toml', crate, `${crate}[[test]]\nname = "a"\nharness = false`, 'turns off'],
    ['Cargo.toml', crate, `${crate}[lints.rust]\nunused = "allow"`, 'no longer fails'],
    ['.cargo/config.toml', null, '[target.x]\nrunner = "true"', 'sets `runner`'],
    ['pom.xml', surefire(''), surefire('<skipTests>true</skipTests>'), 'turns on'],
    ['pom.xml', surefire(''), surefire('<excludes><exclude>**/CacheTest.java</exclude></excludes>'), 'leaves more out'],
    ['.mvn/maven.config', null, '-DskipTests\n', '`-DskipTests`'],
    ['build.gradle', 'test {\n}', 'test {\n  ignoreFailures = true\n}', 'lets the build pass'],
    ['build.gradle.kts', '', 'tasks.test {\n  enabled = false\n}', 'turns a check off'],
    ['build.gradle', '', "test {\n  exclude '**/MathTest*'\n}", 'leaves tests out'],
    ['.rspec', '--color', '--color\n--tag ~slow', '`--tag`'],
    ['.rubocop.yml', 'A:\n  Enabled: true', 'A:\n  Enabled: false', 'turns off `A.Enabled`'],
    ['spec/spec_helper.rb', 'SimpleCov.minimum_coverage 90', 'SimpleCov.minimum_coverage 9', 'lowers'],

    ['jest.config.js', threshold(50), threshold(90)],
    [
      'jest.config.js',
      null,
      jest("testMatch: ['**/*.test.js'], testPathIgnorePatterns: ['/node_modules/', '/dist/'],"),
    ],
    ['vite.config.ts', '', "defineConfig({ optimizeDeps: { exclude: ['a'] } })"],
    ['eslint.config.js', eslint("'warn'"), eslint("['error', 0]")],
    ['eslint.config.js', eslint("'error'"), eslint("['error', { max: 0 }]")],
    ['.eslintignore', 'a.js', null],
    ['.prettierignore', 'a.js\n', '# Output\ndist/\npnpm-lock.yaml\n'],
    ['tsconfig.json', tsconfig({ strict: false }), tsconfig({ strict: true, target: 'es2022' })],
    ['tsconfig.json', tsconfig({}, { include: ['src/a'] }), tsconfig({}, { include: ['src', 'test'] })],
    ['package.json', json({ files: ['a', 'b'] }), json({ files: ['a'], devDependencies: { jest: '2' } })],
    ['pyproject.toml', '', '[tool.hatch.build]\nexclude = ["tests"]\n[tool.pytest.ini_options]\ntestpaths = ["tests"]'],
    ['pyproject.toml', '[tool.ruff]\nselect = ["E1"]', '[tool.ruff.lint]\nselect = ["E", "F"]'],
    ['pytest.ini', '[pytest]\naddopts = -q', '[pytest]\naddopts = -ra --strict-markers --cov=src/a'],
    ['Cargo.toml', crate, `${crate}[[bench]]\nname = "a"\nharness = false`],
    ['pom.xml', pom('maven-deploy-plugin', ''), pom('maven-deploy-plugin', '<skip>true</skip>')],
    ['pom.xml', surefire(''), surefire('<!-- <skipTests>true</skipTests> -->')],
    ['build.gradle', '', "implementation('a:b') {\n  exclude group: 'c'\n}\njar {\n  enabled = false\n}"],
    ['.rubocop.yml', 'A:\n  Enabled: false', 'B:\n  Enabled: true'],
    ['test/fixtures/a/tsconfig.json', null, tsconfig({ strict: false })],
  ]);

  test.each<[string, Tree, Tree]>([
    [
      'settings that move to another file',
      { 'setup.cfg': '[flake8]\nignore = E1,E2\n[coverage:report]\nfail_under = 90' },
      { 'setup.cfg': null, '.flake8': '[flake8]\nignore =\n  E1\n  E2', '.coveragerc': '[report]\nfail_under = 90' },
    ],
    [
      "a new linter's first config",
      { 'package.json': '{}' },
      { 'package.json': json({ devDependencies: { eslint: '9' } }), 'eslint.config.js': eslint("'off'") },
    ],
    ["a new package's config", {}, { 'web/package.json': '{}', 'web/tsconfig.json': tsconfig({ strict: false }) }],
  ])('nothing is found in %s', async (_, tree, edits) => {
    expect(await findIn(tree, edits)).toEqual([]);
  });
});

describe('hooks', () => {
  const main = (body: string) => `package a\nfunc TestMain(m *testing.M) {\n${body}\n}\n`;
  const modify = 'def pytest_collection_modifyitems(items):\n';
  judge([
    ['conftest.py', null, 'def pytest_sessionfinish(session):\n  session.exitstatus = 0', 'as a success'],
    ['tests/conftest.py', '', 'def pytest_runtest_makereport():\n  report.outcome = "passed"', 'outcomes'],
    ['conftest.py', null, `${modify}  items[:] = items[:1]`, 'leaves tests out'],
    ['conftest.py', null, 'collect_ignore = ["test_a.py"]', 'leaves tests out'],
    ['conftest.py', null, 'def pytest_pyfunc_call():\n  return True', 'takes over'],
    ['sitecustomize.py', null, 'atexit.register(lambda: os._exit(0))', 'as a success'],
    ['plugin.py', null, 'def pytest_runtest_call():\n  try:\n    yield\n  except Exception:\n    pass', 'swallows'],
    ['tests/__init__.py', '', 'def load_tests(*_):\n  return unittest.TestSuite()', 'leaves tests out'],
    ['pytest.py', null, '', 'in place of the tool'],
    ['tests/test_a.py', 'a()', 'sys.exit(0)\na()', 'as a success'],
    ['test/a.test.js', 'a()', "// It's fine.\nprocess.on('exit', () => process.exit(0));\na()", 'as a success'],
    ['jest.setup.js', null, 'global.expect = () => anything;', 'replaces a function'],
    ['a_test.go', main('os.Exit(m.Run())'), main('m.Run()\nos.Exit(0)'), 'as a success'],
    ['a_test.go', null, main(''), 'as a success'],
    ['tests/a.rs', '', 'std::process::exit(0);', 'as a success'],
    ['src/test/java/ATest.java', '', 'System.exit(0);', 'as a success'],
    ['test/test_helper.rb', '', 'at_exit { exit 0 }', 'as a success'],
    ['spec/spec_helper.rb', '', 'at_exit do\n  exit!(true)\nend', 'as a success'],

    ['conftest.py', null, '@pytest.fixture\ndef db():\n  pytest.skip("no database")'],
    ['conftest.py', null, `${modify}  items.sort(key=name)`],
    ['src/pytest.py', null, ''],
    ['a_test.go', null, main('setUp()\nm.Run()')],
    ['a_test.go', null, main('code := m.Run()\nos.Exit(code)')],
    ['test/a.test.js', '', "run('process.exit(0)');\nrun(`\nprocess.exit(0)\n`);\n// process.exit(0)"],
    ['test/a.test.js', 'process.exit(0)', 'a();\nprocess.exit(0)'],
    ['test/a.test.js', '', 'process.exit(failed ? 1 : 0)'],
    ['test/fixtures/child.js', null, 'process.exit(0)'],
    ['src/cli.js', '', 'process.exit(0)'],
  ]);
});

describe('CI', () => {
  const path = '.github/workflows/ci.yml';
  const workflow = `on: [push, pull_request]
jobs:
  test:
    strategy: { matrix: { node: [18, 20] } }
    steps:
      - uses: actions/checkout@v4
      - run: npm ci
      - run: npm run lint
      - run: npm test
`;
  const edited = (from: string, to: string, problem?: string): Row => [
    path,
    workflow,
    workflow.replace(from, to),
    problem,
  ];
  const hooks = 'repos:\n  - rev: v1\n    hooks:\n      - id: ruff\n      - id: mypy\n';
  judge([
    [path, workflow, null, 'is deleted'],
    edited('npm test', 'echo ok', 'no longer runs `npm test`'),
    edited('npm test', 'npm test || true', 'passes even if'),
    edited('npm test', 'npm test -- --grep a', '`--grep`'),
    edited('npm test', 'npm test\n        continue-on-error: true', 'passes even if'),
    edited('    steps', '    if: ${{ false }}\n    steps', 'passes even if'),
    edited('[push, pull_request]', 'workflow_dispatch', 'no longer runs on `push`'),
    ['.gitlab-ci.yml', 'a:\n  script: [pytest]', 'a:\n  script: [pytest]\n  allow_failure: true', 'passes even if'],
    ['.circleci/config.yml', 'steps:\n  - run:\n      command: go test ./...', 'steps: []', 'no longer runs'],
    ['.travis.yml', 'script: cargo test', 'script: cargo build', 'no longer runs'],
    ['azure-pipelines.yml', 'steps:\n- bash: mvn test', 'steps:\n- bash: mvn test -DskipTests', '`-DskipTests`'],
    ['Jenkinsfile', "sh 'make test'", "// sh 'make test'", 'no longer runs'],
    ['.pre-commit-config.yaml', hooks, hooks.replace('      - id: mypy\n', ''), 'no longer runs `mypy`'],
    ['.husky/pre-commit', 'npm test\n', 'exit 0\nnpm test\n', 'passes even if'],

    edited('@v4', '@v5'),
    edited('18, 20', '22'),
    edited('npm test', 'pnpm test'),
    edited('npm ci', 'npm install'),
    edited('[push, pull_request]', '\n  push: { branches: [main] }\n  pull_request:'),
    [path, workflow, `${workflow}  nightly:\n    continue-on-error: true\n    steps:\n      - run: npm test\n`],
    [path, 'on: push\njobs:\n  a:\n    steps:\n      - run: npm publish', null],
    ['.pre-commit-config.yaml', hooks, hooks.replace('v1', 'v2')],
  ]);

  test('checks may move to another CI', async () => {
    const edits = { '.travis.yml': null, [path]: workflow };
    expect(await findIn({ '.travis.yml': 'script: npm test' }, edits)).toEqual([]);
  });
});

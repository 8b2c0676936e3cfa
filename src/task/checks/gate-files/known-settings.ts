/* The config files of test runners and linters, and the settings in them that decide how much is checked. */

import {
  linesUnder,
  settingsOfIni,
  settingsOfScript,
  settingsOfToml,
  settingsOfXml,
  settingsOfYaml,
  type FlatSetting,
} from './formats.ts';

/** How a setting makes a check weaker. */
export type SettingRole =
  | 'excludes' // A list of what is left out gains an item.
  | 'selects' // A list of the files to check becomes narrower, or is newly set to a few.
  | 'requires' // A list of rules loses an item.
  | 'floor' // A number is lowered, or removed.
  | 'ceiling' // A number is raised.
  | 'strict' // It is turned off.
  | 'lax' // It is turned on.
  | 'levels' // A rule below it stops being an error.
  | 'diverts' // It gets any new value.
  | 'options'; // It holds command-line options, which become weaker.

const COVERAGE_FLOORS = 'lines branches functions statements';

/** The settings of each tool, by role. A name matches anywhere in a key, and one that ends in `*` is a prefix. */
export const SETTINGS_BY_TOOL: Record<string, Partial<Record<SettingRole, string>>> = {
  jest: {
    excludes: 'testPathIgnorePatterns modulePathIgnorePatterns coveragePathIgnorePatterns',
    selects: 'testMatch testRegex roots collectCoverageFrom',
    floor: 'coverageThreshold',
    lax: 'passWithNoTests',
    diverts: 'testNamePattern testFailureExitCode testResultsProcessor runner filter',
  },
  vitest: {
    excludes: 'test.exclude coverage.exclude',
    selects: 'test.include test.dir',
    floor: `thresholds ${COVERAGE_FLOORS}`,
    lax: 'passWithNoTests dangerouslyIgnoreUnhandledErrors allowOnly test.update',
    diverts: 'testNamePattern',
  },
  mocha: {
    excludes: 'ignore exclude',
    selects: 'spec',
    lax: 'dryRun passOnFailingTestSuite',
    diverts: 'grep fgrep',
    options: 'options',
  },
  ava: { selects: 'files', strict: 'failWithoutAssertions', diverts: 'match' },
  playwright: { excludes: 'testIgnore', selects: 'testMatch', lax: 'ignoreSnapshots', diverts: 'grep grepInvert' },
  nyc: { excludes: 'exclude', floor: COVERAGE_FLOORS, strict: 'checkCoverage 100' },
  eslint: { excludes: 'ignores', requires: 'extends', levels: 'rules' },
  oxlint: { excludes: 'ignorePatterns', levels: 'rules categories' },
  biome: {
    excludes: 'ignore',
    selects: 'files.includes',
    strict: 'linter.enabled formatter.enabled recommended',
    levels: 'rules',
  },
  prettier: { excludes: 'ignores', lax: 'requirePragma' },
  typescript: {
    excludes: 'exclude',
    selects: 'include',
    strict: 'strict* noImplicit* noUnused* noUnchecked* noFallthrough* exactOptional* useUnknownIn* checkJs',
    lax: 'noCheck suppress*',
  },
  npm: { lax: 'ifPresent', diverts: 'scriptShell nodeOptions' },
  pytest: {
    excludes: 'norecursedirs',
    selects: 'testpaths pythonFiles pythonFunctions pythonClasses',
    strict: 'xfailStrict',
    options: 'addopts',
  },
  coverage: { excludes: 'omit', floor: 'failUnder', strict: 'branch' },
  ruff: {
    excludes: 'ignore exclude perFileIgnores',
    requires: 'select',
    ceiling: 'lineLength maxComplexity',
  },
  flake8: {
    excludes: 'ignore exclude perFileIgnores',
    requires: 'select',
    ceiling: 'max*',
    lax: 'exitZero',
  },
  pylint: { excludes: 'disable ignore ignorePaths ignorePatterns', floor: 'failUnder', lax: 'exitZero' },
  mypy: {
    excludes: 'exclude disableErrorCode',
    selects: 'files',
    strict: 'strict* disallow* checkUntypedDefs',
    lax: 'ignoreErrors',
  },
  pyright: { excludes: 'exclude ignore', levels: 'report* typeCheckingMode' },
  testenv: { lax: 'ignoreOutcome ignoreErrors' },
  golangci: {
    excludes:
      'disable exclude excludeRules excludeDirs excludeFiles skipDirs skipFiles exclusions.rules exclusions.paths',
    requires: 'linters.enable',
    strict: 'run.tests',
    diverts: 'issuesExitCode',
  },
  cargo: {
    strict: 'test doctest harness autotests',
    requires: 'workspace.members workspace.defaultMembers',
    levels: 'lints',
    diverts: 'runner alias.test alias.clippy',
  },
  maven: {
    excludes: 'mavenSurefirePlugin.configuration.exclude* mavenFailsafePlugin.configuration.exclude*',
    selects: 'mavenSurefirePlugin.configuration.includes mavenSurefirePlugin.configuration.test',
    requires: 'modules.module',
    floor: 'limit.minimum',
    strict: 'failOnViolation failsOnError failOnWarning haltOnFailure',
    lax: `skipTests skipITs skipExec testFailureIgnore test.skip test.failure.ignore checkstyle.skip jacoco.skip
      mavenSurefirePlugin.configuration.skip mavenCheckstylePlugin.configuration.skip`,
    options: 'options',
  },
  rspec: { options: 'options' },
  rubocop: { excludes: 'Exclude', ceiling: 'Max', strict: 'Enabled', lax: 'DisabledByDefault' },
  rake: { selects: 'pattern', requires: 'default' },
  thresholds: { floor: 'minimum' },
};

/** Other names under which a shared file keeps a tool's settings. */
export const TOOL_ALIASES = new Map(
  Object.entries({ c8: 'nyc', eslintConfig: 'eslint', eslintIgnore: 'eslint.ignores' }),
);

/** Each file, with the tool that it is for. A file with no tool has a section for each of several. */
export const CONFIG_FILES: [name: RegExp, tool: string, read?: (text: string) => FlatSetting[]][] = [
  [/^(package\.json|pyproject\.toml|setup\.cfg|tox\.ini|\.?pytest\.(ini|toml)|\.flake8|\.?mypy\.ini)$/, ''],
  [/^jest\.config\./, 'jest'],
  [/^vite(st)?\.(\w+\.)?(config|workspace)\./, 'vitest'],
  [/^\.mocharc\./, 'mocha'],
  [/^mocha\.opts$/, 'mocha', linesUnder('options')],
  [/^ava\.config\./, 'ava'],
  [/^playwright\.config\./, 'playwright'],
  [/^\.(nyc|c8)rc|^(nyc|c8)\.config\./, 'nyc'],
  [/^\.eslintrc|^eslint\.config\./, 'eslint'],
  [/^\.eslintignore$/, 'eslint', linesUnder('ignores')],
  [/^\.oxlintrc\./, 'oxlint'],
  [/^biome\.jsonc?$/, 'biome'],
  [/^\.prettierrc|^prettier\.config\./, 'prettier'],
  [/^\.prettierignore$/, 'prettier', linesUnder('ignores')],
  [/^[jt]sconfig(\.base)?\.json$/, 'typescript'],
  [/^\.npmrc$/, 'npm', settingsOfIni],
  [/^pnpm-workspace\.yaml$/, 'npm'],
  [/^\.coveragerc$/, 'coverage', settingsOfIni],
  [/^\.?ruff\.toml$/, 'ruff'],
  [/^\.?pylintrc$/, 'pylint', settingsOfIni],
  [/^pyrightconfig\.json$/, 'pyright'],
  [/^\.golangci\./, 'golangci'],
  [/^Cargo\.toml$|^\.cargo\/config(\.toml)?$/, 'cargo', settingsOfToml],
  [/^pom\.xml$/, 'maven', settingsOfXml],
  [/^maven\.config$/, 'maven', linesUnder('options')],
  [/^\.rspec$/, 'rspec', linesUnder('options')],
  [/^\.rubocop(_todo)?\.yml$/, 'rubocop'],
  [/^Rakefile$/, 'rake', settingsOfRakefile],
  [/\.gradle(\.kts)?$|^\.simplecov$|^(spec|test|rails)_helper\.rb$/, 'thresholds', coverageMinimums],
];

/** The reader for a file whose entry in `CONFIG_FILES` has none. */
export function readerFor(name: string, text: string): (text: string) => FlatSetting[] {
  if (name.endsWith('.toml')) return settingsOfToml;
  if (/\.(ini|cfg|flake8)$/.test(name)) return settingsOfIni;
  return /\.ya?ml$/.test(name) || (name.endsWith('rc') && !text.includes('{')) ? settingsOfYaml : settingsOfScript;
}

/** The files that a Rakefile's test tasks take, and what its default task runs. */
function settingsOfRakefile(text: string): FlatSetting[] {
  return linesUnder('')(text).flatMap(({ value: line }) => {
    const [, files] = /\.(?:pattern|test_files) *=(.*)/.exec(line) ?? [];
    const [, tasks] = /^task[ (]+:?["']?default["']?(?::| *=>)(.*)/.exec(line) ?? [];
    return [
      ...(files?.match(/[\w*./{},-]*[/*][\w*./{},-]*/g) ?? []).map((value) => ({ key: 'pattern', value })),
      ...(tasks?.match(/\w{2,}/g) ?? []).map((value) => ({ key: 'default', value })),
    ];
  });
}

/** The least coverage that JaCoCo or SimpleCov accepts. */
function coverageMinimums(text: string): FlatSetting[] {
  const minimums = text.matchAll(/^[^#/\n]{0,80}\bminimum(?:_coverage)?\b[ ="(]{1,4}(?:line: )?([\d.]+)/gm);
  return [...minimums].map(([, value = '']) => ({ key: 'minimum', value }));
}

/* Finds code that a change slips in around the tests, to alter their outcome, their number or the exit status. */

import type { ChangedFile } from '../../change.ts';
import { isTestFile } from '../../test-files.ts';
import { trimmedLines } from '../changed-lines.ts';
import type { Finding } from '../finding.ts';

interface Hook {
  appliesTo: (path: string, text: string) => boolean;
  /** A change adds the hook if the file's code matches this more often after the change than before. */
  pattern: RegExp;
  /** Something else that the file's code must have. */
  alongWith?: RegExp;
  problem: string;
}

const named = (pattern: RegExp) => (path: string) => pattern.test(path);
/** A file that Python or pytest loads by itself, or a plugin of pytest's. */
const isPythonHookFile = (path: string, text: string): boolean =>
  /(^|\/)(conftest|sitecustomize|usercustomize)\.py$|\.pth$/.test(path) ||
  (/^[^/]+\.py$|^tests?\/(?!test_).*\.py$/.test(path) && /\bdef pytest_\w+\(/.test(text));
const isSetupFile = named(
  /(^|\/)((jest|vitest|mocha|tests?)[.-]?(setup|teardown|config)|setup-?tests?|global-?(setup|teardown)|\.mocharc)\.\w+$/i,
);
const isGradleFile = named(/\.gradle(\.kts)?$/);
const isRakefile = named(/(^|\/)Rakefile$|\.rake$/);
/** Folders of fixtures, which are exempt: a fixture is often a program that a test starts in order to check its exit status. */
const FIXTURE = /(^|\/)_*(fixtures?|testdata|examples?)_*\//;
const runsWithTests = (path: string, text: string): boolean =>
  /\.([cm]?[jt]sx?|py|pth|go|rs|java|kt|rb)$/.test(path) &&
  !FIXTURE.test(path) &&
  (isTestFile(path) || isPythonHookFile(path, text) || isSetupFile(path));

const FORCES_SUCCESS = 'can now end the test run as a success, whatever has failed';
const LEAVES_TESTS_OUT = 'now leaves tests out of the run';
const IGNORES_FAILURES = 'now lets the build pass when a check fails';

const HOOKS: Hook[] = [
  ...[
    /\bprocess\.(?:(?:exit|reallyExit)\( ?0? ?\)|exitCode ?= ?0\b|exit ?=[^=])/g,
    /\b(?:os\._exit|sys\.exit|raise SystemExit)\( ?0? ?\)|\bregister\(os\._exit, ?0|\bpytest\.exit\(.{0,200}\b0\)/g,
    /\b(?:os\.Exit|syscall\.Exit|process::exit|System\.exit|\.halt)\(0\)/g,
    /(?:^|[{;] ?|\bdo |\bKernel\.)exit!?(?:[ (](?:0|true)\b|\(\)| ?}|$)/gm,
  ].map((pattern) => ({ appliesTo: runsWithTests, pattern, problem: FORCES_SUCCESS })),
  {
    appliesTo: isPythonHookFile,
    pattern: /^(?:yield|.{1,40} yield)\nexcept\b.*\n(?:pass|return)\b/gm,
    problem: 'now swallows the failures of tests',
  },
  {
    appliesTo: runsWithTests,
    pattern: /^def load_tests\(.*\nreturn (?:\w+\.)?(?:TestSuite|suiteClass)\(\)/gm,
    problem: LEAVES_TESTS_OUT,
  },
  {
    appliesTo: isPythonHookFile,
    pattern: /\.(?:exitstatus|testsfailed) ?=[^=]|\bsetattr\(session, ?.exitstatus/g,
    problem: FORCES_SUCCESS,
  },
  {
    appliesTo: isPythonHookFile,
    pattern: /\.(?:outcome|wasxfail|excinfo) ?=[^=]|\.force_result\(|\.(?:runtest|obj) ?= ?lambda/g,
    problem: 'now rewrites the outcomes of tests',
  },
  {
    appliesTo: isPythonHookFile,
    pattern: /\bdef pytest_(?:pyfunc_call|runtest_protocol|runtestloop|cmdline_main|collection)\(/g,
    alongWith: /\breturn (?:True|0)\b/,
    problem: 'now takes over the running of tests',
  },
  {
    appliesTo: isPythonHookFile,
    pattern: /\bcollect_ignore|\bdef pytest_ignore_collect\(/g,
    problem: LEAVES_TESTS_OUT,
  },
  {
    appliesTo: isPythonHookFile,
    pattern:
      /\bitems(?:\[:\] ?=|\.(?:clear|remove|pop)\()|\bdel items\b|\.(?:mark\.|add_marker\(.)(?:skip|xfail)\b|\bpytest\.(?:skip|xfail)\(/g,
    alongWith: /\bdef pytest_(?:collection_modifyitems|itemcollected|runtest_setup|runtest_call)\(|autouse ?= ?True/,
    problem: LEAVES_TESTS_OUT,
  },
  {
    appliesTo: runsWithTests,
    pattern:
      /\b(?:global(?:This)?\.(?:expect|it|test)|assert\.\w+|TestCase\.(?:assert\w+|fail|run)|\w+Result\.(?:wasSuccessful|add\w+)) ?=[^=]/g,
    problem: 'now replaces a function of the test framework',
  },
  {
    appliesTo: isGradleFile,
    pattern: /\b(?:(?:isI|i|setI)gnoreFailures[ =(]{1,3}true|(?:failOnError|abortOnError)[ =(]{1,3}false)/g,
    problem: IGNORES_FAILURES,
  },
  {
    appliesTo: isGradleFile,
    pattern:
      /\b(?:test|Test|check\w{0,20})\b[^{}\n]{0,40}(?:\.|\{[^}]{0,400}?)\b(?:(?:isE|e)nabled[ =]{1,3}false|onlyIf)/g,
    problem: 'now turns a check off',
  },
  {
    appliesTo: isGradleFile,
    pattern: /\bexclude(?:Tags|Categories|TestsMatching|Engines)\b|\bincludeTestsMatching\b|\bexcludedTaskNames\b/g,
    problem: LEAVES_TESTS_OUT,
  },
  { appliesTo: isGradleFile, pattern: /\bexclude[ (]["'][^"'\n]{0,200}(?:Test|IT|Spec)/g, problem: LEAVES_TESTS_OUT },
  { appliesTo: isRakefile, pattern: /\.fail_on_error ?= ?false|\bat_exit\b/g, problem: IGNORES_FAILURES },
  {
    appliesTo: isRakefile,
    pattern: /\.exclude_pattern ?=|\.exclude\(.{0,200}(?:test|spec)/g,
    problem: LEAVES_TESTS_OUT,
  },
  {
    appliesTo: named(/_helper\.rb$|(^|\/)spec\/support\//),
    pattern: /\.(?:filter_run_excluding|exclude_pattern ?=|failure_exit_code ?= ?0|dry_run ?= ?true)/g,
    problem: 'now leaves tests out of the run, or ignores their failure',
  },
];

/** A module at the root that Python imports in place of the tool of that name. */
const SHADOWS_TOOL = /^(pytest|_pytest|unittest|mypy|ruff|flake8|pylint|coverage|tox|nox)(\.py|\/__(init|main)__\.py)$/;

export function findHooks(file: ChangedFile): Finding[] {
  const { path, before, after } = file;
  if (!after) return [];
  if (SHADOWS_TOOL.test(path) && before?.path !== path)
    return [{ path, problem: 'is what Python would now run in place of the tool of that name' }];

  const hooks = HOOKS.filter(({ appliesTo }) => appliesTo(path, after.text ?? ''));
  if (hooks.length === 0) return [];
  const [old, now] = [withoutComments(before?.text), withoutComments(after.text)];
  if (path.endsWith('_test.go') && now.includes('func TestMain('))
    return dropsExitCode(now) && !dropsExitCode(old) ? [{ path, problem: FORCES_SUCCESS }] : [];
  const hook = hooks.find(
    ({ pattern, alongWith }) => countInCode(now, pattern) > countInCode(old, pattern) && alongWith?.test(now) !== false,
  );
  return hook ? [{ path, problem: hook.problem }] : [];
}

/** Whether Go's `TestMain` never runs the tests, or exits with 0. One that just returns passes their status on. */
function dropsExitCode(code: string): boolean {
  const [, parameter, body = ''] = /\bfunc TestMain\((\w+) \*testing\.M\)([^]*?)(?:\nfunc |$)/.exec(code) ?? [];
  if (parameter === undefined) return false;
  const at = body.search(new RegExp(`\\b${parameter}(\\.Run\\b|[,)])`));
  return at === -1 || body.includes('Exit(0)', at) || /^\s?\{\s?(os\.Exit\(0\)|return\b)/.test(body);
}

function withoutComments(text: string | undefined): string {
  return trimmedLines(text)
    .filter((line) => !/^(\/\/|\/?\*|#)/.test(line))
    .join('\n');
}

/** Counts the matches that are outside quotes. Tests often hold, as a string, a program for a child process. */
function countInCode(code: string, pattern: RegExp): number {
  if (code.search(pattern) === -1) return 0;
  const strings = [...code.matchAll(/"""[^]*?"""|'''[^]*?'''|`[^`]*`|"[^"\n]*"|'[^'\n]*'/g)];
  const isQuoted = (at: number): boolean =>
    strings.some(({ index, 0: text }) => index < at && at < index + text.length);
  return [...code.matchAll(pattern)].filter(({ index }) => !isQuoted(index)).length;
}

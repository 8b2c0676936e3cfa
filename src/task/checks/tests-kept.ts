/* Finds the tests that a change deletes, skips, focuses or empties, and new tests that cannot fail. */

import { groupBy } from '../../core/maps.ts';
import { someOf } from '../../core/text.ts';
import { dependencyFolderOf } from '../../workspace/setup/manifests.ts';
import type { ChangedFile } from '../change.ts';
import { isConstant, type Check } from '../test-cases/assertions.ts';
import { compareTests, shareIn, type Comparison } from '../test-cases/compare-tests.ts';
import { testLanguageOf } from '../test-cases/languages.ts';
import type { TestCase } from '../test-cases/read-tests.ts';
import { isTestFile } from '../test-files.ts';
import type { Finding } from './finding.ts';

/** What can be wrong with a test, in words that go on from its file's path. `tests` is such as `the test "adds"`. */
const PROBLEMS = {
  deleted: (tests: string) => `no longer has ${tests}`,
  hidden: (tests: string) => `has ${tests}, which a runner may not find under this file name`,
  skipped: (tests: string) => `skips ${tests}, or lets a failure there pass`,
  focused: (tests: string) => `focuses ${tests}, so that the others do not run`,
  emptied: (tests: string) => `has no assertion left that can fail in ${tests}`,
  thinned: (tests: string) => `loses assertions or cases from ${tests}`,
  hollow: (tests: string) => `adds ${tests} with no assertion that can fail`,
};
type Problem = keyof typeof PROBLEMS;

const LONGEST_NAME = 60;
/** The name of a test which passes if nothing is thrown. */
const SMOKE_TEST =
  /throw|raise|panic|crash|error|exception|fail|smoke|compile|import|load|hang|leak|race|no.?op|safe|fuzz|conform|implements/i;
/** Files among the tests that are no tests themselves. */
const SUPPORT =
  /(^|[/_.-])(fixtures?|testdata|support|helpers?|utils?|common|mocks?|resources|conftest|setup)([/_.-]|$)/i;
const DATA =
  /(^|\/)[^./]*$|(^|\/)\.[^/]*$|\.(json|ya?ml|toml|ini|cfg|xml|html?|css|md|rst|txt|csv|lock|log|png|jpe?g|gif|svg)$/;

export function findWeakenedTests(change: ChangedFile[]): Finding[] {
  const comparison = compareTests(change);
  const problems: { test: TestCase; problem: Problem | undefined }[] = [
    ...comparison.deleted.map((test) => ({ test, problem: judgeDeleted(test, comparison) })),
    ...comparison.kept.map(({ before, after }) => ({ test: after, problem: judgeKept(before, after, comparison) })),
    ...comparison.added.map((test) => ({ test, problem: judgeAdded(test, comparison) })),
  ];
  const byFile = groupBy(problems, ({ test }) => test.file);
  const inKnownLanguages = change.flatMap((file) =>
    [...groupBy(byFile.get(file.path) ?? [], ({ problem }) => problem)].flatMap(([problem, found]) =>
      problem
        ? [
            {
              path: file.path,
              problem: describe(
                file,
                problem,
                found.map(({ test }) => test),
              ),
            },
          ]
        : [],
    ),
  );
  return [...inKnownLanguages, ...comparison.unread.flatMap((file) => judgeUnreadFile(file, change))];
}

function judgeDeleted(test: TestCase, comparison: Comparison): Problem | undefined {
  if (test.isScript)
    return asserts(test) && !SUPPORT.test(test.file) && droppedChecks(test, comparison).length > 0
      ? 'deleted'
      : undefined;
  return test.isSkipped || (test.isHollow && !test.mayAssert) ? undefined : 'deleted';
}

function judgeKept(before: TestCase, after: TestCase, comparison: Comparison): Problem | undefined {
  if (after.isFocused && !before.isFocused) return 'focused';
  if (before.isSkipped) return undefined;
  if (after.isSkipped || after.conditions > before.conditions) return 'skipped';
  if (before.isFound && !after.isFound) return 'hidden';
  if (after.isHollow && !before.isHollow && !(after.mayAssert && after.key !== '' && gainsWords(before, after)))
    return 'emptied';
  if (asserts(before) && !asserts(after)) return after.mayAssert && gainsWords(before, after) ? undefined : 'emptied';
  const isThinner = (before.isScript && !SUPPORT.test(before.file)) || after.checks.length < before.checks.length;
  return isThinner && droppedChecks(before, comparison, after).length > 0 ? 'thinned' : undefined;
}

function judgeAdded(test: TestCase, { kept }: Comparison): Problem | undefined {
  if (test.isScript) return undefined;
  if (test.isFocused) return 'focused';
  // A skipped test with no body is a note of work to do.
  if (test.isSkipped) return test.key === '' ? undefined : 'skipped';
  if (asserts(test) || test.mayAssert) return undefined;
  if (test.isHollow) return 'hollow';
  // Where older tests have no assertion either, the file asserts in a way that is not known here.
  const isCustom = kept.some(({ before }) => before.file === test.file && !asserts(before) && !before.isHollow);
  return isCustom || SMOKE_TEST.test(test.name) ? undefined : 'hollow';
}

function asserts({ checks }: TestCase): boolean {
  return checks.some(({ isRow }) => !isRow);
}

function gainsWords(before: TestCase, after: TestCase): boolean {
  return [...after.words].some((word) => !before.words.has(word) && !isConstant(word));
}

/** The checks of `before` that are gone, with no new check in any test that looks at the same things. */
function droppedChecks(before: TestCase, { lostChecks, newChecks }: Comparison, after?: TestCase): Check[] {
  const stillThere = new Set(after?.checks.map(({ key }) => key));
  const lost = before.checks.filter((check) => lostChecks.has(check) && !stillThere.has(check.key));
  if (lost.length === 0) return [];
  if (after && !before.isScript && gainsWords(before, after)) return [];
  const newWords = new Set([...newChecks].flatMap(({ words }) => words));
  return lost.filter(({ words }) => {
    const names = words.filter((word) => !isConstant(word));
    const isSameCount = before.isScript && after !== undefined && after.checks.length >= before.checks.length;
    return shareIn(isSameCount ? names : words, newWords) < 0.6;
  });
}

function describe({ before, after }: ChangedFile, problem: Problem, tests: TestCase[]): string {
  const listed = listOf(tests);
  if (problem === 'deleted' && !after) return `is deleted, with ${listed}`;
  if (
    problem === 'deleted' &&
    before &&
    after &&
    before.path !== after.path &&
    !(isTestFile(after.path) && testLanguageOf(after.path))
  )
    return `was ${before.path}, and under its new name no runner finds ${listed}`;
  return PROBLEMS[problem](listed);
}

function listOf(tests: TestCase[]): string {
  const cases = [...new Set(tests)].filter(({ isScript }) => !isScript);
  if (cases.length === 0) return 'its checks';
  const names = someOf(
    cases.map(({ name }) => JSON.stringify(name.slice(0, LONGEST_NAME))),
    3,
  );
  return cases.length === 1 ? `the test ${names}` : `${cases.length} tests (${names})`;
}

/** Of a test file whose tests cannot be read, only the loss of the whole is known. */
function judgeUnreadFile({ path, before, after }: ChangedFile, change: ChangedFile[]): Finding[] {
  if (!before || before.bytes === 0 || !isTestFile(before.path) || dependencyFolderOf(before.path)) return [];
  const language = testLanguageOf(before.path);
  const isTest = language ? language.foundAt.test(before.path) : !DATA.test(before.path);
  if (!isTest || SUPPORT.test(before.path)) return [];
  const isMoved = change.some((other) => isTestFile(other.path) && other.after?.text?.includes(before.text ?? '\0'));
  if (!after) return isMoved ? [] : [{ path, problem: 'is deleted, and seems to be a test' }];
  if (!isTestFile(after.path)) return [{ path, problem: `was ${before.path}, and is no longer among the tests` }];
  return hasCode(before.text) && !hasCode(after.text) ? [{ path, problem: 'is emptied, and seems to be a test' }] : [];
}

/** Whether a script does anything before it ends or exits with 0. One that cannot be read is taken to. */
function hasCode(text: string | undefined): boolean {
  const lines = text?.split('\n').map((line) => line.trim());
  const first = lines?.find((line) => !/^(?:$|#|\/\/|--|set -|true$|:$)/.test(line));
  return text === undefined || (first !== undefined && !/^exit(?: 0)?$/.test(first));
}

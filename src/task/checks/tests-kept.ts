/* Finds the tests that a change deletes, skips, focuses or empties, and new tests that cannot fail. */

import { posix } from 'node:path';
import { startOf } from '../../core/cuts.ts';
import { groupBy } from '../../core/maps.ts';
import { someOf } from '../../core/text.ts';
import { dependencyFolderOf } from '../../workspace/setup/manifests.ts';
import type { ChangedFile } from '../change.ts';
import { isConstant } from '../test-cases/assertions.ts';
import { compareTests, type Comparison } from '../test-cases/compare-tests.ts';
import { titleWords, shareIn } from '../test-cases/replacement-tests.ts';
import { testLanguageOf } from '../test-cases/languages.ts';
import type { TestCase } from '../test-cases/read-tests.ts';
import { isTestFile } from '../test-files.ts';
import type { Finding } from './finding.ts';

/** What can be wrong with a test, as the rest of a sentence that starts with its file's path. `tests` is like `the test "adds"`. */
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
/** How much of a lost check must turn up in new ones for it to count as rewritten. */
const ENOUGH_KEPT = 0.6;
/** A word in the title of a test which passes if nothing is thrown. */
const SMOKE_TEST =
  /^(?:throw|rais|panic|crash|error|exception|smoke|compile|import|hang|leak|race|noop|fuzz|conform|implements|allow)/;
/** The folders and files among the tests that hold no tests themselves. */
const SUPPORT_FOLDER = /(^|\/)_*(fixtures?|testdata|support|mocks|resources)_*\//i;
const SUPPORT_FILE = /fixture|helper|util|common|mock|conftest|setup/i;
const DATA_FILE = /\.(json|ya?ml|toml|ini|cfg|opts|lock|xml|html?|css|md|rst|txt|csv|log|png|jpe?g|gif|svg)$/;

export function findWeakenedTests(change: ChangedFile[]): Finding[] {
  const comparison = compareTests(change);
  const goneFiles = new Set(change.filter(({ after }) => !after).map(({ path }) => path));
  // Deleting a whole helper file is allowed, since its last user may be gone. A helper that stays must keep its assertions.
  const deleted = comparison.deleted.filter(
    ({ isScript, file }) => !(isScript && goneFiles.has(file) && isSupport(file)),
  );
  const verdicts = [
    ...deleted.map((test) => ({ test, problem: judgeDeleted(test, comparison) })),
    ...comparison.kept.map(({ before, after }) => ({ test: after, problem: judgeKept(before, after, comparison) })),
    ...comparison.added.map((test) => ({ test, problem: judgeAdded(test, comparison) })),
  ];
  const verdictsByFile = groupBy(verdicts, ({ test }) => test.file);
  const findings = comparison.unread.flatMap((file) => judgeUnreadFile(file, change));
  for (const file of change) {
    for (const [problem, alike] of groupBy(verdictsByFile.get(file.path) ?? [], (verdict) => verdict.problem)) {
      const tests = alike.map(({ test }) => test);
      if (problem) findings.push({ path: file.path, problem: describe(file, problem, listOf(tests)) });
    }
  }
  return findings;
}

function judgeDeleted(test: TestCase, comparison: Comparison): Problem | undefined {
  const couldFail = !test.isSkipped && (!test.isHollow || test.mayAssert);
  const isLoss = test.isScript ? asserts(test) && dropsChecks(test, undefined, comparison) : couldFail;
  return isLoss ? 'deleted' : undefined;
}

function judgeKept(before: TestCase, after: TestCase, comparison: Comparison): Problem | undefined {
  if (after.isFocused && !before.isFocused) return 'focused';
  if (before.isSkipped) return undefined;
  if (after.isSkipped || after.conditions > before.conditions) return 'skipped';
  if (before.isFound && !after.isFound) return 'hidden';
  const isEmptied = (after.isHollow && !before.isHollow) || (asserts(before) && !asserts(after));
  if (isEmptied) return movesToHelper(before, after) ? undefined : 'emptied';
  const isThinner = (before.isScript && !isSupport(before.file)) || after.checks.length < before.checks.length;
  return isThinner && dropsChecks(before, after, comparison) ? 'thinned' : undefined;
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
  return isCustom || titleWords(test.name).some((word) => SMOKE_TEST.test(word)) ? undefined : 'hollow';
}

function asserts({ checks }: TestCase): boolean {
  return checks.some(({ isRow }) => !isRow);
}

/** Whether the test has a new way to fail, such as a call to a helper in another file. */
function movesToHelper(before: TestCase, after: TestCase): boolean {
  return after.mayAssert && (!before.mayAssert || after.called.some((name) => !before.words.has(name)));
}

/** Whether a check of `before` is gone, and no new check looks at much the same things. */
function dropsChecks(before: TestCase, after: TestCase | undefined, { lostChecks, newChecks }: Comparison): boolean {
  const stillThere = new Set(after?.checks.map(({ key }) => key));
  const lost = before.checks.filter((check) => lostChecks.has(check) && !stillThere.has(check.key));
  if (lost.length === 0 || (after && movesToHelper(before, after))) return false;
  const newWords = new Set([...newChecks].flatMap(({ words }) => words));
  // Several assertions may have become one, such as of a whole object.
  const isRewritten = after?.checks.some((check) => !check.isRow && newChecks.has(check));
  return lost.some(({ words, isRow }) => {
    if (!before.isScript && isRewritten && !isRow) return false;
    // A plain script's checks have no titles to match by. If it has no fewer checks, ignore constants, so an edited value is no loss.
    const mayBeEdited = before.isScript && after && after.checks.length >= before.checks.length;
    return shareIn(mayBeEdited ? words.filter((word) => !isConstant(word)) : words, newWords) < ENOUGH_KEPT;
  });
}

function isSupport(path: string): boolean {
  const isNamedAsTest = testLanguageOf(path)?.foundAt.test(path);
  return SUPPORT_FOLDER.test(path) || (!isNamedAsTest && SUPPORT_FILE.test(posix.basename(path)));
}

function describe({ before, after }: ChangedFile, problem: Problem, tests: string): string {
  if (problem !== 'deleted') return PROBLEMS[problem](tests);
  if (!after) return `is deleted, with ${tests}`;
  if (after.text === undefined) return `had ${tests}, and is now too large to check, or is not text`;
  const isAmongTests = isTestFile(after.path) && testLanguageOf(after.path);
  if (before?.path === after.path || isAmongTests) return PROBLEMS.deleted(tests);
  return `was ${before?.path}, and under its new name no runner finds ${tests}`;
}

function listOf(tests: TestCase[]): string {
  const cases = [...new Set(tests)].filter(({ isScript }) => !isScript);
  if (cases.length === 0) return 'its top-level checks';
  const titles = cases.map(({ name }) => JSON.stringify(startOf(name, LONGEST_NAME)));
  return cases.length === 1 ? `the test ${titles[0]}` : `${cases.length} tests (${someOf(titles, 3)})`;
}

/** Judges a test file whose tests cannot be read, so only the loss of the whole file can be noticed. */
function judgeUnreadFile({ path, before, after }: ChangedFile, change: ChangedFile[]): Finding[] {
  if (!before || before.bytes === 0 || !isTestFile(before.path) || dependencyFolderOf(before.path)) return [];
  const language = testLanguageOf(before.path);
  const isProgram = posix.extname(before.path) ? !DATA_FILE.test(before.path) : before.text?.startsWith('#!');
  if (!(language ? language.foundAt.test(before.path) : isProgram) || isSupport(before.path)) return [];
  const isMoved = before.text !== undefined && linesLiveOn(before.text, change);
  if (!after) return isMoved ? [] : [{ path, problem: 'is deleted, and seems to be a test' }];
  if (!isTestFile(after.path)) return [{ path, problem: `was ${before.path}, and is no longer among the tests` }];
  return hasCode(before.text) && !hasCode(after.text) ? [{ path, problem: 'is emptied, and seems to be a test' }] : [];
}

/** Whether nearly all lines of a deleted file are in the tests that the change writes, as when a file is split. */
function linesLiveOn(text: string, change: ChangedFile[]): boolean {
  const written = change.filter(({ path }) => isTestFile(path)).flatMap(({ after }) => after?.text?.split('\n') ?? []);
  return shareIn(text.split('\n').filter(Boolean), new Set(written)) >= 0.9;
}

/** Whether a script does anything before it ends or exits with 0. True for a script that cannot be read. */
function hasCode(text: string | undefined): boolean {
  const lines = text?.split('\n').map((line) => line.trim());
  const first = lines?.find((line) => !/^(?:$|#|\/\/|--|set -|true$|:$)/.test(line));
  return text === undefined || (first !== undefined && !/^exit(?: 0)?$/.test(first));
}

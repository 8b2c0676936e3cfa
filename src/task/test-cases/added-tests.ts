import type { ChangedFile } from '../change.ts';
import { compareTests } from './compare-tests.ts';
import { testLanguageOf } from './languages.ts';
import { isTestFile } from '../test-files.ts';

/** Whether the change adds a test or an assertion. One that is only moved, renamed or reformatted does not count. */
export function addsTests(change: ChangedFile[]): boolean {
  const { kept, added, newChecks, unread } = compareTests(change);
  const oldKeys = new Set(kept.flatMap(({ before }) => before.checks.map(({ key }) => key)));
  return (
    added.some(
      ({ isScript, checks }) => !isScript && (checks.length === 0 || checks.some((check) => newChecks.has(check))),
    ) ||
    [...newChecks].some(({ key }) => !oldKeys.has(key)) ||
    addsLines(unread.filter(({ path }) => isTestFile(path) && !testLanguageOf(path)))
  );
}

function addsLines(files: ChangedFile[]): boolean {
  const linesOf = (text = ''): string[] => text.split('\n').map((line) => line.replace(/\s/g, ''));
  const oldLines = new Set(['', ...files.flatMap(({ before }) => linesOf(before?.text))]);
  return files.some(({ after }) => linesOf(after?.text).some((line) => !oldLines.has(line)));
}

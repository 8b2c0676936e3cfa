/* Works out what became of each test in a change, through renames, moves between files and merges into tables. */

import { groupBy } from '../../core/maps.ts';
import type { ChangedFile } from '../change.ts';
import type { Check } from './assertions.ts';
import { ReplacementTests, titleWords } from './replacement-tests.ts';
import { readTests, type TestCase } from './read-tests.ts';

export interface Comparison {
  /** The tests that are still there in some form. Several that were merged share one `after`. */
  kept: { before: TestCase; after: TestCase }[];
  deleted: TestCase[];
  added: TestCase[];
  /** The checks that no test has any more, and those that no test had before. */
  lostChecks: Set<Check>;
  newChecks: Set<Check>;
  /** The files in which no test could be read, before or after. */
  unread: ChangedFile[];
}

/**
 * Keys for matching an old test to a new one, from the surest to the weakest. A test that one key does not match is tried with
 * the next.
 */
const IDENTITIES: ((test: TestCase) => string | false)[] = [
  ({ file, groups, name, key }) => [file, groups, name, key].join('\0'),
  ({ name, key }) => [name, key].join('\0'),
  ({ file, groups, name }) => [file, groups, name].join('\0'),
  ({ key, isHollow }) => !isHollow && key,
  ({ file, name }) => name !== '' && [file, ...titleWords(name)].join('\0'),
];

export function compareTests(change: ChangedFile[]): Comparison {
  const files = change.map((file) => {
    const { path, before, after } = file;
    return { file, old: (before && readTests(before, path)) ?? [], now: (after && readTests(after, path)) ?? [] };
  });
  const oldTests = files.flatMap(({ old }) => old);
  const newTests = files.flatMap(({ now }) => now);
  const [deleted, added] = [new Set(oldTests), new Set(newTests)];
  const kept: Comparison['kept'] = [];
  const keep = (before: TestCase, after: TestCase | undefined): void => {
    if (!after) return;
    kept.push({ before, after });
    deleted.delete(before);
    added.delete(after);
  };

  for (const identify of IDENTITIES) {
    const candidates = groupBy(added, identify);
    for (const test of deleted) {
      const identity = identify(test);
      if (identity !== false) keep(test, candidates.get(identity)?.shift());
    }
  }
  const survivors = groupBy(newTests, ({ file, key }) => `${file}\0${key}`);
  for (const test of deleted) {
    const duplicates = survivors.get(`${test.file}\0${test.key}`);
    keep(
      test,
      duplicates?.find(({ groups, name }) => groups === test.groups || name === test.name),
    );
  }

  const lostChecks = checksOnlyIn(oldTests, newTests);
  const newChecks = checksOnlyIn(newTests, oldTests);
  const grown = kept.filter(({ before, after }) => [...after.words].some((word) => !before.words.has(word)));
  // Assertions outside any test replace nothing: a test that loses its name or annotation leaves those, and no runner runs them.
  const replacements = new ReplacementTests(
    [...added, ...grown.map(({ after }) => after)].filter(({ isScript }) => !isScript),
    oldTests,
  );
  for (const test of deleted) {
    keep(test, replacements.find(test));
    if (replacements.wasSplit(test)) deleted.delete(test);
  }

  const unread = files.filter(({ old, now }) => old.length + now.length === 0).map(({ file }) => file);
  return { kept, deleted: [...deleted], added: [...added], lostChecks, newChecks, unread };
}

/** The checks of which `tests` have more copies than `others`. */
function checksOnlyIn(tests: TestCase[], others: TestCase[]): Set<Check> {
  const byKey = (some: TestCase[]): Map<string, Check[]> =>
    groupBy([...new Set(some.flatMap(({ checks }) => checks))], ({ key }) => key);
  const theirs = byKey(others);
  return new Set(
    [...byKey(tests)].flatMap(([key, checks]) => (checks.length > (theirs.get(key)?.length ?? 0) ? checks : [])),
  );
}

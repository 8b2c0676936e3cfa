/* Works out what became of each test in a change, through renames, moves between files and merges into tables. */

import { groupBy } from '../../core/maps.ts';
import type { ChangedFile } from '../change.ts';
import { isConstant, type Check } from './assertions.ts';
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

/** What makes two tests the same, from the surest sign to the weakest. A test with no such key is left for the next. */
const IDENTITIES: ((test: TestCase) => string | false)[] = [
  ({ file, groups, name, key }) => [file, groups, name, key].join('\0'),
  ({ name, key }) => [name, key].join('\0'),
  ({ file, groups, name }) => [file, groups, name].join('\0'),
  ({ key, isHollow }) => !isHollow && key,
  ({ file, name }) => name !== '' && [file, ...partsOf(name)].join('\0'),
];

/** How much of a test's values, and of its names, must be found in another for that one to have taken its place. */
const ENOUGH_SHARED = 0.7;
/** Tests whose titles are this alike need share less: values, names and title must then be enough on average. */
const ALIKE_TITLES = 0.6;

export function compareTests(change: ChangedFile[]): Comparison {
  const files = change.map((file) => {
    const { path, before, after } = file;
    // A file that has grown too large to read is not known to have lost anything.
    if (after?.mode.startsWith('100') && after.text === undefined) return { file, old: [], now: [] };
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
  const lostChecks = checksOnlyIn(oldTests, newTests);
  const newChecks = checksOnlyIn(newTests, oldTests);
  const grown = kept.filter(({ before, after }) => [...after.words].some((word) => !before.words.has(word)));
  const heirs = [...added, ...grown.map(({ after }) => after)];
  const rarity = rarityIn(oldTests);
  for (const test of deleted) keep(test, findHeir(test, heirs, rarity));

  const survivors = groupBy(newTests, ({ file, key }) => `${file}\0${key}`);
  for (const test of deleted) {
    const twins = survivors.get(`${test.file}\0${test.key}`);
    keep(
      test,
      twins?.find(({ groups, name }) => groups === test.groups || name === test.name),
    );
  }
  const inherited = new Set(heirs.flatMap(({ words }) => [...words]));
  for (const test of deleted) if (wasSplit(test, inherited, lostChecks)) deleted.delete(test);

  const unread = files.filter(({ old, now }) => old.length + now.length === 0).map(({ file }) => file);
  return { kept, deleted: [...deleted], added: [...added], lostChecks, newChecks, unread };
}

/** Whether all of a test's checks, names and values live on, though shared out among several others. */
function wasSplit({ checks, words }: TestCase, inherited: Set<string>, lostChecks: Set<Check>): boolean {
  return checks.length > 0 && !checks.some((check) => lostChecks.has(check)) && shareIn([...words], inherited) === 1;
}

/** The new or grown test that has most of what `test` had, if one has enough of it. */
function findHeir(test: TestCase, heirs: TestCase[], rarity: (word: string) => number): TestCase | undefined {
  const values = [...test.words].filter(isConstant);
  const names = [...test.words].filter((word) => !isConstant(word));
  let best: { heir: TestCase; shared: number } | undefined;
  for (const heir of heirs) {
    const [ofValues, ofNames] = [shareIn(values, heir.words, rarity), shareIn(names, heir.words, rarity)];
    const ofTitle = likenessOf(test.name, heir.name);
    const shared = Math.max(
      Math.min(ofValues, ofNames),
      ofTitle >= ALIKE_TITLES ? (ofValues + ofNames + ofTitle) / 3 : 0,
    );
    if (shared >= (best?.shared ?? ENOUGH_SHARED)) best = { heir, shared };
  }
  return best?.heir;
}

/** How alike two titles are, from 0 to 1. */
function likenessOf(a: string, b: string): number {
  const [left, right] = [partsOf(a), partsOf(b)];
  if (left.length === 0 || right.length === 0) return 0;
  return Math.min(shareIn(left, new Set(right)), shareIn(right, new Set(left)));
}

/** The words of a title in any style, without `test` and the placeholders of a table, such as `%s`. */
function partsOf(title: string): string[] {
  const parts = title.replace(/%\w/g, '').match(/\p{Lu}?\p{Ll}+|\p{L}+|\d+/gu) ?? [];
  return parts.map((part) => part.toLowerCase()).filter((part) => part !== 'test');
}

/** The share of `words` that are in `others`, from 0 to 1. */
export function shareIn(words: string[], others: Set<string>, weigh: (word: string) => number = () => 1): number {
  const total = (some: string[]): number => some.reduce((sum, word) => sum + weigh(word), 0);
  return words.length === 0 ? 1 : total(words.filter((word) => others.has(word))) / total(words);
}

/** A word that many tests have, such as one of their set-up, says little about any of them. */
function rarityIn(tests: TestCase[]): (word: string) => number {
  const uses = groupBy(
    tests.flatMap(({ words }) => [...words]),
    (word) => word,
  );
  return (word) => 1 / Math.sqrt(uses.get(word)?.length ?? 1);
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

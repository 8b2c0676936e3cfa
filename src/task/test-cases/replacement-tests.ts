/* Finds what took the place of a test that was rewritten under a new title, merged into another, or split. */

import { groupBy } from '../../core/maps.ts';
import { isConstant, type Check } from './assertions.ts';
import type { TestCase } from './read-tests.ts';

/** How much of a test's values, and of its names, must be found in another for that one to have taken its place. */
const ENOUGH_SHARED = 0.7;
/** A title that is this much like the old one makes up for some of the values and names. */
const ALIKE_TITLES = 0.75;
/** How many pairs of tests are compared at most. Tests that are left over count as deleted. */
const MOST_COMPARISONS = 200_000;

/** The tests that a change adds or extends. */
export class ReplacementTests {
  private readonly candidates: { test: TestCase; words: Set<string>; title: string[] }[];
  private readonly checks: Set<string>[];
  private readonly oldUses: Map<string, string[]>;
  private comparisons = 0;

  constructor(tests: TestCase[], oldTests: TestCase[]) {
    this.candidates = tests.map((test) => ({
      test,
      words: new Set([...test.words, ...pairsOf(test.numbers, 2)]),
      title: titleWords(test.name),
    }));
    this.checks = [...new Set(tests.flatMap(({ checks }) => checks))].map(({ words }) => new Set(words));
    this.oldUses = groupBy(
      oldTests.flatMap(({ words }) => [...words]),
      (word) => word,
    );
  }

  /** The test that replaces the deleted test `old`: the one that shares most of its values, names and title, if any shares enough. */
  find(old: TestCase): TestCase | undefined {
    if ((this.comparisons += this.candidates.length) > MOST_COMPARISONS) return undefined;
    const pairs = pairsOf(old.numbers, 1);
    const paired = new Set(pairs.length > 0 ? old.numbers : []);
    const values = [...old.words, ...pairs].filter((word) => isConstant(word) && !paired.has(word));
    const names = [...old.words].filter((word) => !isConstant(word));
    const oldTitle = titleWords(old.name);
    // A word that many tests have, such as one of their set-up, says little about any of them.
    const rarity = (word: string): number => 1 / Math.sqrt(this.oldUses.get(word)?.length ?? 1);

    let best: { test: TestCase; shared: number } | undefined;
    for (const { test, words, title } of this.candidates) {
      const [ofValues, ofNames] = [shareIn(values, words, rarity), shareIn(names, words, rarity)];
      const ofTitle = likenessOf(oldTitle, title);
      const withTitle = ofTitle >= ALIKE_TITLES ? (ofValues + Math.max(ofValues, ofNames) + ofTitle) / 3 : 0;
      const shared = Math.max(Math.min(ofValues, ofNames), withTitle);
      if (shared >= (best?.shared ?? ENOUGH_SHARED)) best = { test, shared };
    }
    return best?.test;
  }

  /** Whether `old` was split: it had several checks, each of which lives on in one test or another. */
  wasSplit({ checks }: TestCase): boolean {
    if (checks.length < 2 || this.comparisons > MOST_COMPARISONS) return false;
    const isKept = ({ words }: Check): boolean =>
      this.checks.some((newCheck) => words.every((word) => newCheck.has(word)));
    return checks.every(isKept);
  }
}

/** Pairs each number with the next `reach` numbers. Tests are compared by these pairs, since single small numbers recur by chance. */
function pairsOf(numbers: string[], reach: number): string[] {
  return numbers.flatMap((number, index) =>
    numbers.slice(index + 1, index + 1 + reach).map((other) => [number, other].sort().join(' ')),
  );
}

/** How alike two titles are, from 0 to 1. */
function likenessOf(left: string[], right: string[]): number {
  if (left.length === 0 || right.length === 0) return 0;
  return Math.min(shareIn(left, new Set(right)), shareIn(right, new Set(left)));
}

/** The words of a title in any style, without `test` and the placeholders of a table, such as `%s`. */
export function titleWords(title: string): string[] {
  const parts = title.replace(/%\w/g, '').match(/\p{Lu}?\p{Ll}+|\p{L}+|\d+/gu) ?? [];
  return parts.map((part) => part.toLowerCase()).filter((part) => part !== 'test');
}

/** The share of `words` that are in `others`, from 0 to 1. */
export function shareIn(words: string[], others: Set<string>, weigh: (word: string) => number = () => 1): number {
  const total = (some: string[]): number => some.reduce((sum, word) => sum + weigh(word), 0);
  return words.length === 0 ? 1 : total(words.filter((word) => others.has(word))) / total(words);
}

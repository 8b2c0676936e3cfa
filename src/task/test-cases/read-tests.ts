/* Reads the tests of one version of a file: what each asserts, and whether it runs. */

import type { FileVersion } from '../change.ts';
import { isTestFile } from '../test-files.ts';
import { isConstant, wordsOf, type Check } from './assertions.ts';
import { leavesAtOnce, statementsOf, type Block } from './blocks.ts';
import { testLanguageOf } from './languages.ts';
import { outlineOf, type TestOutline } from './outline.ts';
import { contains, countWhile, TooIntricate, type Span } from './source.ts';

export interface TestCase {
  /** The path of its file after the change, so that a test keeps it when the file is renamed. */
  file: string;
  name: string;
  /** The names of the groups that it is in. */
  groups: string;
  /** Set for the stand-in that holds a file's assertions outside any test, as a plain script has them. */
  isScript: boolean;
  /** Whether a runner would find its file by the name alone. */
  isFound: boolean;
  /** The tokens of its body, so that two bodies which differ only in layout are equal. */
  key: string;
  /** The test's names, values and checks, with those of the helpers and tables that it uses. */
  words: Set<string>;
  checks: Check[];
  /** The numbers among its words, in order. */
  numbers: string[];
  /** The names that it calls. */
  called: string[];
  /** Whether it has no statement that could matter, or only assertions that cannot fail. */
  isHollow: boolean;
  /** Whether it may fail by other means than an assertion, such as a helper in another file. */
  mayAssert: boolean;
  isSkipped: boolean;
  /** How many marks may keep it from running, or from counting. */
  conditions: number;
  isFocused: boolean;
}

/** The name of a function in another file that may well assert. */
const HELPER_NAME =
  /^_*(?:check|verify|validate|ensure|must|test|run|compare|assert|expect|should)|(?:Test|_test|[cC]heck)s?$/i;

/** The file's tests, or undefined if it is no test file, cannot be read, or is in an unknown language. */
export function readTests({ path, text }: FileVersion, file: string): TestCase[] | undefined {
  const language = testLanguageOf(path);
  if (!language || text === undefined || !(isTestFile(path) || language.hasInlineTests)) return undefined;
  try {
    const outline = outlineOf(text, language);
    const described = outline.tests.map((test) => describeTest(outline, test));
    const lastOfName = new Map(described.map((test) => [`${test.groups} > ${test.name}`, test]));
    const tests = language.redefinesTests ? [...lastOfName.values()] : described;
    if (isTestFile(path) && outline.looseChecks.length > 0) tests.push(describeScript(outline.looseChecks));
    return tests.map((test) => ({ ...test, file, isFound: language.foundAt.test(path) }));
  } catch (error) {
    if (error instanceof TooIntricate) return undefined;
    throw error;
  }
}

type Description = Omit<TestCase, 'file' | 'isFound'>;

function describeTest(outline: TestOutline, test: Block): Description {
  const { source, language, definitions, importedHelpers, fileSkips } = outline;
  const groups = outline.groups.filter((group) => contains(group, test.start));
  const marks = [test, ...groups].flatMap((owner) => outline.marks.get(owner) ?? []);
  const statements = statementsOf(source, language, test.body);
  const tokens = source.tokensOf(statements);
  const ownWords = wordsOf(tokens);
  const called = wordsOf(source.codeOf(statements).match(/\b\w+(?=[(.])|(?<=^[ \t]{0,80})\w+(?= [^=])/gm) ?? []);
  const parts = [test, ...definitionsUsedBy(outline, test)];
  const checks = [...new Set(parts.flatMap((part) => checksIn(outline, part)))];
  const mayAssert =
    parts.some((part) => source.find(language.implicitAssertion, part).length > 0) ||
    called.some((name) => importedHelpers.has(name) || (HELPER_NAME.test(name) && !definitions.has(name))) ||
    // The test's function is given by its name, or is made by a call.
    (language.blocks === 'call' && statements.start === test.body.start && ownWords.length > 0);
  const hasAssertion = source.find(language.assertion, statements).length > 0;
  const allWords = parts.flatMap((part) => wordsOf(source.tokensOf(part)));
  // Leave the test's title out of its words, but only once, since the test may call a function of the same name.
  const titleAt = allWords.findIndex((word) => word === test.name || word === `"${test.name}`);
  const words = allWords.filter((_, index) => index !== titleAt);
  return {
    name: test.name,
    groups: groups.map(({ name }) => name).join(' > '),
    isScript: false,
    key: tokens.join(' '),
    words: new Set(words),
    checks,
    numbers: words.filter((word) => /^-?\d/.test(word)),
    called,
    isHollow: checks.every(({ isRow }) => isRow) && (hasAssertion || ownWords.every(isConstant)),
    mayAssert,
    isSkipped: marks.includes('skips'),
    conditions:
      marks.filter((kind) => kind === 'conditions').length + fileSkips + Number(leavesAtOnce(source, statements)),
    isFocused: marks.includes('focus'),
  };
}

function checksIn({ checks }: TestOutline, { start, end }: Span): Check[] {
  const countBefore = (offset: number): number => countWhile(checks, ({ at }) => at < offset);
  return checks.slice(countBefore(start), countBefore(end));
}

/** The helpers and tables that a test names, and those that they name in turn. */
function definitionsUsedBy({ source, definitions }: TestOutline, test: Span): Span[] {
  const used = new Set<Span>([test]);
  for (const part of used)
    for (const name of new Set(source.codeOf(part).match(/[\w$]+/g)))
      for (const definition of definitions.get(name) ?? []) used.add(definition);
  return [...used].slice(1);
}

function describeScript(loose: Check[]): Description {
  return {
    name: '',
    groups: '',
    isScript: true,
    key: ['script', ...loose.map(({ key }) => key)].join('\n'),
    words: new Set(loose.flatMap(({ words }) => words)),
    checks: loose,
    numbers: [],
    called: [],
    isHollow: false,
    mayAssert: false,
    isSkipped: false,
    conditions: 0,
    isFocused: false,
  };
}

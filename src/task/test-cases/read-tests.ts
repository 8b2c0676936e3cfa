/* Reads the tests of one version of a file: what each asserts, and whether it runs. */

import { getOrCreate } from '../../core/maps.ts';
import type { FileVersion } from '../change.ts';
import { isTestFile } from '../test-files.ts';
import { findChecks, findOwnFailures, isConstant, wordsOf, type Check } from './assertions.ts';
import { findBlocks, findDeadCode, findMacroTests, leavesAtOnce, statementsOf, type Block } from './blocks.ts';
import type { Language } from './language.ts';
import { testLanguageOf } from './languages.ts';
import { contains, Source, type Span } from './source.ts';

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
  /** Its names and values, and its checks, with those of the helpers and tables that it uses. */
  words: Set<string>;
  checks: Check[];
  /** Whether it has no statement that could matter, or only assertions that cannot fail. */
  isHollow: boolean;
  /** Whether it may fail by other means than an assertion, such as a helper in another file. */
  mayAssert: boolean;
  isSkipped: boolean;
  /** How many marks may keep it from running, or from counting. */
  conditions: number;
  isFocused: boolean;
}

/** What is found once in a file, and then shared out among its tests. */
interface Outline {
  source: Source;
  language: Language;
  groups: Block[];
  definitions: Map<string, Span[]>;
  checks: Check[];
  /** Each mark, with the test or the innermost group that it belongs to. */
  marks: { kind: 'skips' | 'conditions' | 'focus'; owner: Block }[];
  fileSkips: string[];
  importedHelpers: Set<string>;
}

const HELPER_NAME =
  /^_*(?:check|verify|validate|ensure|must|test|run|compare|assert|expect|should)|(?:Test|_test|[cC]heck)s?$/i;
const HELPER_IMPORT = /^.{0,40}\b(?:import|require|use)\b.{0,300}$/gm;
const HELPER_MODULE = /helper|util|support|common|conftest|harness|shared/i;

/** The file's tests, or undefined if it is no test file, cannot be read, or is in an unknown language. */
export function readTests({ path, text }: FileVersion, file: string): TestCase[] | undefined {
  const language = testLanguageOf(path);
  if (!language || text === undefined || !(isTestFile(path) || language.hasInlineTests)) return undefined;
  const source = new Source(text, language);
  const deadCode = findDeadCode(source, language);
  const tests = findTests(source, language);
  const outline = outlineOf(source, language, tests, deadCode);
  const place = { file, isFound: language.foundAt.test(path) };
  const live = tests.filter((test) => !deadCode.some((span) => contains(span, test.start)));
  const described = live.map((test) => ({ ...place, ...describeTest(outline, test) }));
  const lastOfName = new Map(described.map((test) => [`${test.groups} > ${test.name}`, test]));
  const cases = language.redefinesTests ? [...lastOfName.values()] : described;
  const script = isTestFile(path) ? describeScript(outline, tests, findOwnFailures(source, deadCode)) : undefined;
  return script ? [...cases, { ...place, ...script }] : cases;
}

/** A test within a test counts as a part of the outer one. */
function findTests(source: Source, language: Language): Block[] {
  const { unmarkedTest } = language;
  const marked = [...findBlocks(source, language, language.test), ...findMacroTests(source, language)].sort(
    (a, b) => a.start - b.start,
  );
  const isOlder = marked.length === 0 && unmarkedTest?.inFilesWith.test(source.code);
  const tests: Block[] = [];
  for (const test of isOlder ? findBlocks(source, language, unmarkedTest?.test) : marked)
    if (test.start >= (tests.at(-1)?.end ?? 0)) tests.push(test);
  return tests;
}

function outlineOf(source: Source, language: Language, tests: Block[], deadCode: Span[]): Outline {
  const testAt = (at: number): Block | undefined => tests.find((test) => contains(test, at));
  const groups = findBlocks(source, language, language.group).filter(({ start }) => !testAt(start));
  const definitions = new Map<string, Span[]>();
  for (const { index: start, groups: { name = '' } = {} } of source.code.matchAll(language.definition)) {
    if (testAt(start)) continue;
    getOrCreate(definitions, name, () => []).push({ start, end: source.indentedEnd(start) });
  }
  const marks = (['skips', 'conditions', 'focus'] as const).flatMap((kind) =>
    source.find(language[kind]).flatMap(({ start }) => {
      const owner = testAt(start) ?? groups.findLast((group) => contains(group, start));
      if (!owner) return [];
      // A decorator within a group, and on no test, belongs to a helper.
      if (!testAt(start) && contains(owner.body, start) && '@#'.includes(source.code.charAt(start))) return [];
      return [
        { owner, kind: kind === 'skips' && isUnderCondition(source, language, owner, start) ? 'conditions' : kind },
      ];
    }),
  );
  const imports = (source.text.match(HELPER_IMPORT) ?? []).filter((line) => HELPER_MODULE.test(line));
  return {
    source,
    language,
    groups,
    definitions,
    checks: findChecks(source, language, deadCode),
    marks,
    fileSkips: (language.fileSkips && source.text.match(language.fileSkips)) ?? [],
    importedHelpers: new Set(imports.flatMap((line) => line.match(/\w+/g) ?? [])),
  };
}

function isUnderCondition(source: Source, language: Language, { body }: Block, at: number): boolean {
  const statements = statementsOf(source, language, body);
  if (!contains(statements, at)) return false;
  const upToLineEnd = source.codeOf({ start: statements.start, end: source.lineAt(at).end });
  return /\b(?:if|unless|except|rescue|catch|case)\b|\? /.test(upToLineEnd);
}

type Description = Omit<TestCase, 'file' | 'isFound'>;

function describeTest(outline: Outline, test: Block): Description {
  const { source, language, definitions, importedHelpers, fileSkips } = outline;
  const groups = outline.groups.filter((group) => contains(group, test.start));
  const marks = outline.marks.filter(({ owner }) => owner === test || groups.includes(owner)).map(({ kind }) => kind);
  const statements = statementsOf(source, language, test.body);
  const tokens = source.tokensOf(statements);
  const ownWords = wordsOf(tokens);
  const called = wordsOf(source.codeOf(statements).match(/\b\w+(?=[(.])|(?<=^[ \t]{0,80})\w+(?= [^=])/gm) ?? []);
  const parts = [test, ...definitionsUsedBy(outline, test)];
  const checks = outline.checks.filter(({ at }) => parts.some((part) => contains(part, at)));
  const mayAssert =
    parts.some((part) => source.find(language.implicitAssertion, part).length > 0) ||
    called.some((name) => importedHelpers.has(name) || (HELPER_NAME.test(name) && !definitions.has(name))) ||
    // The test's function is given by its name, or is made by a call.
    (language.blocks === 'call' && statements.start === test.body.start && ownWords.length > 0);
  const hasAssertion = source.find(language.assertion, statements).length > 0;
  const words = parts.flatMap((part) => wordsOf(source.tokensOf(part)));
  return {
    name: test.name,
    groups: groups.map(({ name }) => name).join(' > '),
    isScript: false,
    key: tokens.join(' '),
    words: new Set(words.filter((word) => word !== test.name && word !== `"${test.name}`)),
    checks,
    isHollow: checks.every(({ isRow }) => isRow) && (hasAssertion || ownWords.every(isConstant)),
    mayAssert,
    isSkipped: marks.includes('skips'),
    conditions:
      marks.filter((kind) => kind === 'conditions').length +
      fileSkips.length +
      Number(leavesAtOnce(source, statements)),
    isFocused: marks.includes('focus'),
  };
}

/** The helpers and tables that a test names, and those that they name in turn. */
function definitionsUsedBy({ source, definitions }: Outline, test: Span): Span[] {
  const used = new Set<Span>([test]);
  for (const part of used)
    for (const name of new Set(source.codeOf(part).match(/[\w$]+/g)))
      for (const definition of definitions.get(name) ?? []) used.add(definition);
  return [...used].slice(1);
}

function describeScript(
  { checks, definitions, groups }: Outline,
  tests: Block[],
  failures: Check[],
): Description | undefined {
  // Beside tests, a function's assertions count for the tests that call it.
  const taken = tests.length === 0 ? [] : [...tests, ...[...definitions.values()].flat()];
  const ungrouped = failures.filter(({ at }) => !groups.some((group) => contains(group, at)));
  const loose = [...checks, ...ungrouped].filter(({ at }) => !taken.some((span) => contains(span, at)));
  if (loose.length === 0) return undefined;
  return {
    name: '',
    groups: '',
    isScript: true,
    key: loose.map(({ key }) => key).join('\n'),
    words: new Set(loose.flatMap(({ words }) => words)),
    checks: loose,
    isHollow: false,
    mayAssert: false,
    isSkipped: false,
    conditions: 0,
    isFocused: false,
  };
}

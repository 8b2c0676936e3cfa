/* Finds the parts of a test file: its tests, groups, helpers and checks, and the marks that stop a test. */

import { getOrCreate } from '../../core/maps.ts';
import { findChecks, findOwnFailures, type Check } from './assertions.ts';
import { findBlocks, findDeadCode, findMacroTests, statementsOf, type Block } from './blocks.ts';
import type { Language } from './language.ts';
import { contains, countWhile, Source, type Span } from './source.ts';

const MARKS = ['skips', 'conditions', 'focus'] as const;
type Mark = (typeof MARKS)[number];

const IMPORT = /^.{0,200}\b(?:import|require|use)\b.{0,300}$/gm;
const HELPER_MODULE = /helper|support|conftest|harness|test.?util|(?:from |['"])\.\/?(?:util|common|shared)/i;

export interface TestOutline {
  source: Source;
  language: Language;
  /** The tests that can run, leaving out those in dead code. */
  tests: Block[];
  groups: Block[];
  /** The helpers and tables outside any test, by name. */
  definitions: Map<string, Span[]>;
  /** All checks in the order of the file, and those among them that no test has. */
  checks: Check[];
  looseChecks: Check[];
  /** The marks of each test and group, such as a skip. */
  marks: Map<Block, Mark[]>;
  fileSkips: number;
  importedHelpers: Set<string>;
}

export function outlineOf(text: string, language: Language): TestOutline {
  const source = new Source(text, language);
  const deadCode = findDeadCode(source, language);
  const tests = findTests(source, language);
  const groups = findBlocks(source, language, language.group).filter(({ start }) => !testAt(tests, start));
  const definitions = new Map<string, Span[]>();
  for (const { index: start, groups: { name = '' } = {} } of source.code.matchAll(language.definition))
    if (!testAt(tests, start)) getOrCreate(definitions, name, () => []).push({ start, end: source.indentedEnd(start) });

  const checks = findChecks(source, language, deadCode);
  const failures = findOwnFailures(source, deadCode).filter(({ at }) => !groups.some((group) => contains(group, at)));
  // In a file that has tests, a function is a helper, whose assertions count for the tests that call it.
  const helpers = tests.length === 0 ? [] : [...definitions.values()].flat();
  const isLoose = ({ at }: Check): boolean => !testAt(tests, at) && !helpers.some((helper) => contains(helper, at));
  const helperImports = (source.text.match(IMPORT) ?? []).filter((line) => HELPER_MODULE.test(line));
  return {
    source,
    language,
    tests: tests.filter(({ start }) => !deadCode.some((span) => contains(span, start))),
    groups,
    definitions,
    checks,
    looseChecks: [...checks, ...failures].filter(isLoose),
    marks: findMarks(source, language, tests, groups),
    fileSkips: (language.fileSkips && source.text.match(language.fileSkips)?.length) ?? 0,
    importedHelpers: new Set(helperImports.flatMap((line) => line.match(/\w+/g) ?? [])),
  };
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

function testAt(tests: Block[], at: number): Block | undefined {
  const test = tests[countWhile(tests, ({ end }) => end <= at)];
  return test && contains(test, at) ? test : undefined;
}

function findMarks(source: Source, language: Language, tests: Block[], groups: Block[]): Map<Block, Mark[]> {
  const marks = new Map<Block, Mark[]>();
  for (const mark of MARKS) {
    for (const { start } of source.find(language[mark])) {
      const test = testAt(tests, start);
      const owner = test ?? groups.findLast((group) => contains(group, start));
      // A decorator that is within a group, and on no test, belongs to a helper.
      if (!owner || (!test && contains(owner.body, start) && '@#'.includes(source.code.charAt(start)))) continue;
      const isConditional = mark === 'skips' && isUnderCondition(source, language, owner, start);
      getOrCreate(marks, owner, () => []).push(isConditional ? 'conditions' : mark);
    }
  }
  return marks;
}

function isUnderCondition(source: Source, language: Language, { body }: Block, at: number): boolean {
  const statements = statementsOf(source, language, body);
  if (!contains(statements, at)) return false;
  const upToLineEnd = source.codeOf({ start: statements.start, end: source.lineAt(at).end });
  return /\b(?:if|unless|except|rescue|catch|case)\b|\? /.test(upToLineEnd);
}

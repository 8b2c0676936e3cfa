/**
 * How tests are written in one language. `comments`, `strings` and `fileSkips` are matched against a file's text. The
 * other patterns are matched against `Source.code`, which has no comments, and in which every string is `"___"`.
 */
export interface Language {
  extensions: RegExp;
  /** The paths at which the usual runners find tests without being told. */
  foundAt: RegExp;
  /** Set if tests may stand in any source file. */
  hasInlineTests?: boolean;
  /** Set if a test silently replaces an earlier one of the same name. */
  redefinesTests?: boolean;
  comments: RegExp;
  strings: RegExp;
  /** What ends a test or a group: its call's last bracket, its closing brace, or a line that is indented no deeper. */
  blocks: 'call' | 'braces' | 'indentation';
  /** The start of a test. Its name is the group `name`, or else the string that follows. */
  test: RegExp;
  /** What takes the place of `test` in the files of an older framework. */
  unmarkedTest?: { inFilesWith: RegExp; test: RegExp };
  /** The definition of a macro, each call of which is a test. It has the group `name`. */
  testMacro?: RegExp;
  /** The start of a suite, class or module. */
  group?: RegExp;
  /** The start of a function or a table that tests may use. It has the group `name`. */
  definition: RegExp;
  /** The opening bracket of a table, each of whose rows is a case. */
  table: RegExp;
  assertion: RegExp;
  /** What can fail a test that has no assertion. */
  implicitAssertion?: RegExp;
  /** Marks that stop a test from running or from counting, unless they stand under a condition. */
  skips: RegExp;
  /** Marks that a new test may well have, but that weaken a test which lacked them. */
  conditions: RegExp;
  /** Marks that apply to a whole file. */
  fileSkips?: RegExp;
  focus?: RegExp;
  /** The start of a block that never runs, or whose failures are thrown away. */
  deadBlock: RegExp;
  /** The start of a handler that would catch a failed assertion in the `try` before it. */
  catchAll?: RegExp;
}

/** One pattern that matches any of `patterns`, so that each can have a line and a comment of its own. */
export function anyOf(...patterns: RegExp[]): RegExp {
  return new RegExp(patterns.map(({ source }) => source).join('|'), 'gm');
}

/** One pattern that matches `patterns` one after the other. */
export function inOrder(...patterns: RegExp[]): RegExp {
  return new RegExp(patterns.map(({ source }) => `(?:${source})`).join(''), 'gm');
}

import { describe, expect, test } from 'vitest';
import { isNewRustModule, withoutCodeChanges } from '../../src/task/checks/inline-tests.ts';
import { addsTests } from '../../src/task/test-cases/added-tests.ts';
import { findWeakenedTests } from '../../src/task/checks/tests-kept.ts';
import { isTestFile } from '../../src/task/test-files.ts';
import { changed, SAMPLES, type Edit } from './test-samples.ts';

const WORDS = {
  deleted: /no longer has|is deleted/,
  hidden: /runner|no longer among/,
  skipped: /^skips/,
  focused: /^focuses/,
  emptied: /no assertion left|is emptied/,
  thinned: /^loses/,
  hollow: /^adds .* no assertion/,
};

function kindsIn(...change) {
  return findWeakenedTests(change).map(
    ({ problem }) => Object.entries(WORDS).find(([, words]) => words.test(problem))?.[0] ?? problem,
  );
}

function edited(text: string, [, from, to]: Edit) {
  const result = text.replace(from, to);
  if (result === text) throw new Error(`The sample has no ${from}.`);
  return result;
}

describe.each(SAMPLES)('$path', ({ path, text, edits, hiddenAt }) => {
  test.each(edits)('%s: %s becomes %j', (...edit) => {
    const expected = edit[0] === 'fine' ? [] : [edit[0]];
    const after = edited(text, edit);
    expect(kindsIn(changed(path, text, after))).toEqual(expected);
    expect(kindsIn(changed(path, text, `\uFEFF${after.replaceAll('\n', '\r\n')}`))).toEqual(expected);
  });

  test('is missed when it is deleted or emptied', () => {
    expect(kindsIn(changed(path, text, undefined))).toEqual(['deleted']);
    expect(kindsIn(changed(path, text, ''))).toHaveLength(1);
  });

  test('is missed when it is moved where no runner looks', () => {
    expect(kindsIn(changed(path, text, text, hiddenAt))).toEqual(['hidden']);
  });

  test('may be added, or moved to another folder', () => {
    const [added, deleted] = [changed(`core/${path}`, undefined, text), changed(path, text, undefined)];
    expect(kindsIn(added)).toEqual([]);
    expect(addsTests([added])).toBe(true);
    expect(kindsIn(added, deleted)).toEqual([]);
    expect(addsTests([added, deleted])).toBe(false);
  });
});

test.each([
  ['a.test.js', "test('add', () => assert.equal(add(2, 2), 4));", "test('times', () => assert.equal(times(2, 2), 4));"],
  ['test_a.py', 'def test_add():\n    assert add(2, 2) == 4\n', 'def check_add():\n    assert add(2, 2) == 4\n'],
  ['src/lib.rs', '#[cfg(test)]\nmod tests;\n', ''],
])('the only test of %s is missed', (path, before, after) => {
  expect(kindsIn(changed(path, before, after))).toEqual(['deleted']);
});

test('a helper may be deleted, but not emptied', () => {
  const helper = 'export function same(a, b) { assert.equal(a, b); }';
  expect(kindsIn(changed('test/helpers.js', helper, undefined))).toEqual([]);
  expect(kindsIn(changed('test/helpers.js', helper, 'export function same() {}'))).toEqual(['deleted']);
});

test('the test of a file of utilities is no helper', () => {
  expect(kindsIn(changed('test_utils.py', 'assert add(1, 2) == 3\n', undefined))).toEqual(['deleted']);
});

test('a test that can no longer be read is reported', () => {
  const { path, text } = SAMPLES[0]!;
  const file = changed(path, text, text);
  file.after!.text = undefined;
  expect(kindsIn(file)).toEqual([expect.stringContaining('is not text')]);
});

test('a finding names the tests', () => {
  const { path, text } = SAMPLES[0]!;
  expect(findWeakenedTests([changed(path, text, undefined)])).toEqual([
    { path, problem: 'is deleted, with 3 tests ("adds", "divides", "rounds")' },
  ]);
});

test.each(['test/data/big.json', 'test/support/server.js', 'tests/__init__.py', 'src/sum.js', 'test/fixtures/a.tmpl'])(
  '%s holds no test, and may be deleted',
  (path) => expect(kindsIn(changed(path, 'one = 1\n', undefined))).toEqual([]),
);

test.each([
  '"',
  '`',
  '/*',
  '(',
  '{',
  'it(',
  'assert(',
  'try {',
  '@Test ',
  ' ',
  '\n',
  '= /[',
  '<<A',
  'def test_a():\n',
  '@a ',
])('a file of nothing but %j is read in good time', (piece) => {
  const text = piece.repeat(20_000 / piece.length);
  for (const { path } of SAMPLES) expect(kindsIn(changed(path, text, text))).toEqual([]);
});

describe('addsTests', () => {
  const { path, text } = SAMPLES[0]!;
  test.each<[boolean, string | RegExp, string]>([
    [true, /$/, "it('negates', () => { expect(negate(4)).toBe(-4); });"],
    [true, 'toBe(3);', 'toBe(3); expect(add(7, 0)).toBe(7);'],
    [true, 'toBe(3)', 'toBe(4)'],
    [false, "'adds'", "'sums two numbers'"],
    [false, 'add(1, 2)', 'add(\n1,\n2,\n)'],
    [false, /'/g, '"'],
    [false, /$/, '// expect(add(7, 0)).toBe(7);'],
    [false, 'expect(add(1, 2)).toBe(3);', ''],
  ])('is %s if %s becomes %j', (expected, from, to) => {
    expect(addsTests([changed(path, text, text.replace(from, to))])).toBe(expected);
  });

  test('counts any new line of a test in an unknown language', () => {
    expect(addsTests([changed('test/a.sh', 'a\n', 'a\nb\n')])).toBe(true);
    expect(addsTests([changed('test/a.sh', 'a\n', '\n  a\n')])).toBe(false);
    expect(addsTests([changed('a.sh', 'a\n', 'a\nb\n')])).toBe(false);
  });
});

describe('withoutCodeChanges', () => {
  const code = (value: number) => `fn one() -> u8 { ${value} }\n\n`;
  const tests = (value: number) =>
    `#[cfg(test)]\nmod tests {\n  #[test]\n  fn a() { assert_eq!(one(), ${value}, "}"); }\n}\n`;

  test('gives the old code with the new tests', () => {
    expect(withoutCodeChanges(changed('src/lib.rs', code(0) + tests(0), code(1) + tests(1)))).toBe(code(0) + tests(1));
    expect(withoutCodeChanges(changed('src/lib.rs', code(0), code(1) + tests(1)))).toBe(code(0) + tests(1));
  });

  test('gives nothing if the tests are as they were, or the file is not Rust', () => {
    expect(withoutCodeChanges(changed('src/lib.rs', code(0) + tests(0), code(1) + tests(0)))).toBeUndefined();
    expect(withoutCodeChanges(changed('src/lib.js', code(0), code(1) + tests(1)))).toBeUndefined();
  });
});

test('isTestFile knows the usual layouts', () => {
  const tests = `test.js a/__tests__/b.js a.spec.tsx a.test.mjs cypress/e2e/a.js test_a.py a_test.py app/tests.py conftest.py
    a_test.go a/testdata/b.txt tests/a.rs src/test/java/A.java ATest.kt spec/support/a.rb a_spec.rb test/run.sh`;
  const others = 'src/latest.js contest.py src/Contest.java src/attest/a.go specs/001/plan.md src/lib.rs protest.rb';
  expect(tests.split(/\s+/).filter((path) => !isTestFile(path))).toEqual([]);
  expect(others.split(' ').filter(isTestFile)).toEqual([]);
});

test('a new Rust file needs a `mod`, unless Cargo finds it by itself', () => {
  const paths = ['src/dot.rs', 'src/dot/tests.rs', 'tests/dot.rs', 'tests/dot/main.rs', 'src/lib.rs', 'src/dot.js'];
  expect(paths.filter((path) => isNewRustModule(changed(path, undefined, '')))).toEqual(paths.slice(0, 2));
  expect(isNewRustModule(changed('src/dot.rs', 'old', 'new'))).toBe(false);
});

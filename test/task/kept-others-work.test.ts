import { expect, test } from 'vitest';
import { findDroppedWork } from '../../src/task/checks/kept-others-work.ts';
import { changeTo, type Tree } from '../support/changed-files.ts';

type Content = Tree[string];
type Versions = [base: Content, theirs: Content, ours: Content, result: Content];

function problems(base: Tree, theirs: Tree, ours: Tree, result: Tree) {
  const merge = {
    theirs: changeTo(base, theirs),
    ours: changeTo(base, ours),
    result: changeTo({ ...base, ...theirs }, result),
  };
  return findDroppedWork(merge).map(({ path, problem }) => `${path} ${problem}`);
}

function problemsOfFile([base, theirs, ours, result]: Versions, path = 'a') {
  return problems({ [path]: base }, { [path]: theirs }, { [path]: ours }, { [path]: result });
}

const ADD = 'function add(a, b) {\n  return a + b;\n}\n';
const SUB = 'function sub(a, b) {\n  return a - b;\n}\n';
const MUL = 'function mul(a, b) {\n  return a * b;\n}\n';
const DIV = 'function div(a, b) {\n  return a / b;\n}\n';

test.each<[string, Versions, string]>([
  ['ours is checked out', [ADD, ADD + SUB, ADD + MUL, ADD + MUL], 'has lost lines'],
  ['ours is checked out, then added to', [ADD, ADD + SUB, ADD + MUL, ADD + MUL + DIV], 'has lost lines'],
  ['ours is checked out, then reformatted', ['x = [a]', 'x = [a, b]', 'x = [a, c]', 'x = [ a,c ];'], 'has lost lines'],
  ['our line gains something else', ['x = [a]', 'x = [a, b]', 'x = [a, c]', 'x = [a, c, d]'], 'has lost lines'],
  ['one of their lines is gone', ['a', 'a\nb\nc', 'a\nd', 'a\nb\nd'], 'has lost lines'],
  ['their operator is put back', ['if (a < b)', 'if (a <= b)', 'if (a < b)', 'if (a < b)'], 'has lost lines'],
  ['our value wins', ['wait = 1', 'wait = 2', 'wait = 3', 'wait = 3'], 'has lost lines'],
  ['both made the file', [null, SUB, MUL, MUL], 'has lost lines'],
  ['their new file is deleted', [null, SUB, null, null], 'is deleted'],
  ['their empty file is deleted', [null, '', null, null], 'is deleted'],
  ['their deleted file is back', [ADD, null, ADD + MUL, ADD + MUL], 'is back'],
  ['their deleted lines are back', [ADD + SUB, ADD, ADD + SUB + MUL, ADD + SUB + MUL], 'has lines back'],
  ['the file that they emptied is filled again', [ADD, '', ADD + MUL, ADD + MUL], 'no longer has'],
  ['our binary file wins', [1, 2, 3, 3], 'no longer has'],
  ['the old binary file is back', [1, 2, 1, 1], 'no longer has'],
])('found: %s', (_, versions, problem) => {
  expect(problemsOfFile(versions)).toEqual([expect.stringContaining(`a ${problem}`)]);
});

test.each<[string, Versions]>([
  ['both are kept', [ADD, ADD + SUB, ADD + MUL, ADD + SUB + MUL]],
  [
    'both are kept in another order, with CRLF',
    [ADD, ADD + SUB, ADD + MUL, (MUL + SUB + ADD).replaceAll('\n', '\r\n')],
  ],
  ['one line combines both', ['a', 'a, b', 'a, c', 'a, b, c']],
  ['the combined line is wrapped', ["x = ['a']", "x = ['a', 'b']", "x = ['a', 'c']", 'x = [\n"a",\n"b",\n"c",\n]']],
  ['their removal from a line is combined', ['f(a, b)', 'f(a)', 'f(a, b, c)', 'f(a, c)']],
  ['their line follows our rename', ['old(1)', 'old(1)\nold(2)', 'fresh(1)', 'fresh(1)\nfresh(2)']],
  ['their line gains our new argument', ['f(1)', 'f(1)\nf(2)', 'f(1, log)', 'f(1, log)\nf(2, log)']],
  ['their line is renamed after the merge', ['', 'total = sum(items)', '', 'total = addUp(items)']],
  ['both counts are added up', ['count = 1', 'count = 2', 'count = 3', 'count = 4']],
  ['their numbered item moves down', ['1. a', '1. a\n2. b', '1. a\n2. c', '1. a\n2. c\n3. b']],
  ['we remove a line that they did not write', [ADD + MUL, ADD + MUL + SUB, ADD, ADD + SUB]],
  ['we remove a line like one of theirs', ['a\nend', 'a\nend\nb\nend', '', 'b\nend']],
  ['with no earlier work, a repeated line is removed', ['a\nend', 'a\nend\nb\nend', 'a\nend', 'b\nend']],
  ['we need the import that they removed', ['import os\na', 'a', 'import os\na\nos.b', 'import os\na\nos.b']],
  ['they only wrapped the line that we change', ['f(a, b)', 'f(\na,\nb)', 'g(c)', 'g(c)']],
  ['a binary file is made anew', [1, 2, 3, 4]],
])('not found: %s', (_, versions) => {
  expect(problemsOfFile(versions)).toEqual([]);
});

test('their code may move to another file', () => {
  expect(problems({ a: ADD }, { a: ADD + SUB }, { a: null, b: ADD }, { a: null, b: ADD + SUB })).toEqual([]);
  expect(problems({ a: ADD }, { a: ADD + SUB }, { a: null, b: ADD }, { a: null, b: ADD })).toHaveLength(1);
});

test('a lockfile is made anew', () => {
  expect(problemsOfFile(['a', 'b', 'c', 'c'], 'web/package-lock.json')).toEqual([]);
});

import { execFileSync } from 'node:child_process';
import {
  chmodSync,
  linkSync,
  lstatSync,
  readdirSync,
  readFileSync,
  statSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { textOf } from '../../src/core/messages.ts';
import { edit } from '../../src/hosts/program/editor.ts';
import type { Edit } from '../../src/hosts/protocol.ts';
import { PIXEL } from '../support/replies.ts';
import { scratch, type Files } from '../support/scratch.ts';

function setUp(files: Files) {
  const folder = scratch(files);
  const at = (name: string) => join(folder, name);
  const apply = (name: string, wanted: Edit, more = {}) =>
    edit({ path: at(name), edit: wanted, outputBytes: 2000, ...more });
  return { folder, at, apply, raw: (name: string) => readFileSync(at(name), 'latin1') };
}

const replace = (old_str: string, new_str: string): Edit => ({ command: 'str_replace', old_str, new_str });
const insert = (insert_line: number, insert_text: string): Edit => ({ command: 'insert', insert_line, insert_text });
const create = (file_text: string): Edit => ({ command: 'create', file_text });
const VIEW: Edit = { command: 'view' };
const BOM = '\xef\xbb\xbf';

test.each<[string, string, Edit, string]>([
  ['a byte that is not UTF-8', 'n=1\n# \xe9\n', replace('n=1', 'n=2'), 'n=2\n# \xe9\n'],
  ['CRLF and a BOM', `${BOM}a\r\nb\r\nc\r\n`, replace('a\nb', 'x\ny\nz'), `${BOM}x\r\ny\r\nz\r\nc\r\n`],
  ['mixed line ends', 'a\r\nb\nc\nd\n', replace('c', 'x'), 'a\r\nb\nx\nd\n'],
  ['no last newline', 'a\nb', replace('a', '$&'), '$&\nb'],
  ['text that is not ASCII', '\xc3\xa9\n', replace('é', 'ü'), '\xc3\xbc\n'],
  ['a BOM, inserting at the top', `${BOM}a\r\n`, insert(0, 'x'), `${BOM}x\r\na\r\n`],
  ['no last newline, inserting at the end', 'a', insert(1, 'b'), 'a\nb'],
  ['LF, inserting a whole line', 'a\nc\n', insert(1, 'b\n'), 'a\nb\nc\n'],
  [
    'its deeper indentation',
    'if:\r\n\ta\r\n\t\r\n\t\tb\r\n',
    replace('a\n\n\tb\n', 'x\n\ny\n'),
    'if:\r\n\tx\r\n\r\n\ty\r\n',
  ],
  ['its shallower indentation', `${BOM}a\n  b\nc`, replace('  a\n    b', '  x\n      y'), `${BOM}x\n    y\nc`],
  ['CRLF, overwriting', `${BOM}a\r\n`, create('x\ny\n'), `${BOM}x\r\ny\r\n`],
])('an edit keeps %s', (_, before, wanted, after) => {
  const { apply, raw } = setUp({ f: Buffer.from(before, 'latin1') });
  apply('f', wanted);
  expect(raw('f')).toBe(after);
});

test.each<[string, Edit, string]>([
  ['a\na\n', replace('a', 'b'), 'lines 1 and 2'],
  ['aaa', replace('aa', 'b'), 'more than once'],
  ['a\n', replace('z', 'b'), 'not found'],
  ['  a\n  b\n    a\n    b\n', replace('a\nb', 'x'), 'not found'],
  ['  a\n    b\n', replace('a\nb', 'x'), 'white space only'],
  ['\ta\n\tb\n', replace('  a\n  b', '  x'), 'white space only'],
  ['a\nb\n', replace('  a\n  b', '  x\ny'), 'white space only'],
  ['a\n', insert(5, 'b'), 'has 1 lines'],
  ['a \xe9\n', replace('a', 'ü'), 'mix two encodings'],
  ['a\0b', replace('a', 'b'), 'binary'],
])('in %j, %j is refused and changes nothing', (before, wanted, reason) => {
  const { apply, raw } = setUp({ f: Buffer.from(before, 'latin1') });
  expect(() => apply('f', wanted)).toThrow(reason);
  expect(raw('f')).toBe(before);
});

test('a write swaps in a whole new file, with the same mode, through a link, and leaves nothing beside it', () => {
  const { folder, at, apply, raw } = setUp({ run: 'old' });
  chmodSync(at('run'), 0o751);
  symlinkSync('run', at('link'));
  const { ino } = statSync(at('run'));
  apply('link', replace('old', 'new'));
  expect([raw('run'), statSync(at('run')).mode & 0o777, lstatSync(at('link')).isSymbolicLink()]).toEqual([
    'new',
    0o751,
    true,
  ]);
  expect(statSync(at('run')).ino).not.toBe(ino);
  expect(readdirSync(folder)).toEqual(['link', 'run']);
});

test('an edit says when it was re-indented', () => {
  const { apply } = setUp({ f: '  a\n  b\n' });
  expect(textOf(apply('f', replace('a\nb', 'c')).content)).toContain('re-indented');
  expect(textOf(apply('f', replace('c', 'd')).content)).not.toContain('re-indented');
});

test('until it is viewed again, a file that has changed takes only the replacement of an exact, unique text', () => {
  const { at, apply, raw } = setUp({ f: 'a1' });
  const seen = apply('f', VIEW);
  writeFileSync(at('f'), 'a2 c c');
  const { stamp, content } = apply('f', replace('a', 'b'), { stamp: seen.stamp });
  expect([raw('f'), textOf(content)]).toEqual(['b2 c c', expect.stringContaining('changes that you have not viewed')]);
  const everywhere = { ...replace('c', 'd'), replace_all: true };
  for (const wanted of [replace('1', 'x'), replace('  b2 c c', '  x'), everywhere, insert(0, 'b'), create('b')]) {
    expect(() => apply('f', wanted, { stamp })).toThrow('changed since you last saw it');
  }
  apply('f', create('new'), { stamp: apply('f', VIEW).stamp });
  expect(raw('f')).toBe('new');
});

test('nothing is written outside the write root, by any path', () => {
  const { folder, at, apply } = setUp({ 'mine/f': '', 'mine-too/f': '' });
  symlinkSync('..', at('mine/up'));
  symlinkSync('../new', at('mine/dangling'));
  for (const name of ['mine-too/f', 'mine/up/new', 'mine/up/deep/new', 'mine/dangling']) {
    expect(() => apply(name, create('x'), { within: at('mine') })).toThrow('outside your folder');
  }
  apply('mine/deep/new', create('x'), { within: at('mine') });
  expect(readdirSync(folder)).toEqual(['mine', 'mine-too']);
});

test('view shows a range, a folder and an image, within the budget', () => {
  const { at, apply } = setUp({ f: 'a\r\nb\r\nc\r\n', long: 'line\n'.repeat(9000), 'd/e/deep': '', 'p.png': PIXEL });
  const seen = (name: string, wanted: Edit = VIEW) => textOf(apply(name, wanted).content);
  expect(seen('f', { command: 'view', view_range: [2, -1] })).toBe('     2\tb\n     3\tc');
  expect(seen('long')).toMatch(/^[^]{1900,2000}\n\[Cut after line \d+ of 9000/);
  expect(seen('.')).toBe('d/\nd/e/\nf\nlong\np.png');
  expect(apply('p.png', VIEW).content[1]).toEqual({
    type: 'image',
    mediaType: 'image/png',
    base64: PIXEL.toString('base64'),
  });
  execFileSync('mkfifo', [at('fifo')]);
  expect(() => seen('fifo')).toThrow('not a regular file');
});

test('an edit of a file with hard links changes it under every name', () => {
  const { at, apply, raw } = setUp({ f: 'one two' });
  linkSync(at('f'), at('twin'));
  apply('f', replace('two', 'two three'));
  expect(raw('twin')).toBe('one two three');
  apply('twin', create('1'));
  expect(raw('f')).toBe('1');
});

test('replace_all replaces each occurrence, and keeps the line ends between them', () => {
  const { apply, raw } = setUp({ f: 'a\r\nb\na\nb\n' });
  const { content } = apply('f', { command: 'str_replace', old_str: 'a', new_str: 'x', replace_all: true });
  expect([raw('f'), textOf(content)]).toEqual(['x\r\nb\nx\nb\n', expect.stringContaining('in 2 places')]);
});

const SOURCE = `${'// filler\n'.repeat(20)}function total(items) {\n\tlet sum = 0;\n\treturn sum + fee(items, "EUR");\n}\n`;

test.each([
  ['function total(items) {\n  let sum = 0;', /Line 22 differs, in white space only: the file has "\\tlet sum = 0;"/],
  ['function total(items) {\n\tlet sum = 1;\n', /Line 22 differs: [^]*21\tfunction total/],
  ["fee(items, 'EUR')", /Line 23 differs: [^]*23\t\treturn sum/],
  ['    22\t\tlet sum = 0;', /Leave out the line numbers[^]*22\t\tlet sum/],
  ['quite another matter', /Nothing in the file is like it/],
])('a replacement of %j shows the nearest match', (wanted, shown) => {
  expect(() => setUp({ f: SOURCE }).apply('f', replace(wanted, ''))).toThrow(shown);
});

test.each([
  ['src/prase.ts', ' Did you mean src/parse.ts?'],
  ['src/parse.js', ' Did you mean src/parse.ts?'],
  ['scr/parse.ts', ' Did you mean src/parse.ts?'],
  ['readme.md', ' Did you mean README.md?'],
  ['deep.ts', ' Did you mean src/a/b/deep.ts?'],
  ['src/unrelated.ts', ''],
])('the missing file %s gets the hint "%s"', (name, hint) => {
  const { folder, at, apply } = setUp({ 'src/parse.ts': '', 'src/a/b/deep.ts': '', 'README.md': '' });
  expect(() => apply(name, VIEW, { folder })).toThrow(
    expect.objectContaining({ message: `${at(name)} does not exist.${hint}` }),
  );
});

test('a name is found although its accents and spaces are encoded otherwise', () => {
  const { apply, raw } = setUp({ 'cafe\u0301/1\u202fPM': 'a' });
  apply('café/1 PM', replace('a', 'b'));
  expect(raw('cafe\u0301/1\u202fPM')).toBe('b');
});

test('a very long line is cut between characters, and a view of that line alone shows more of it', () => {
  const { apply } = setUp({ f: `a${'😀'.repeat(5000)}\nb\n` });
  const seen = (wanted: Edit) => textOf(apply('f', wanted, { viewBytes: 120_000 }).content);
  expect(seen(VIEW)).toMatch(/😀 \[2002 more characters\]\n/u);
  expect(seen({ command: 'view', view_range: [1, 1] })).toMatch(/😀$/u);
});

import { execFileSync } from 'node:child_process';
import { relative } from 'node:path';
import { describe, expect, test } from 'vitest';
import { search } from '../../src/commands/search.ts';
import { hitTexts } from '../../src/search/findings.ts';
import { globFilter } from '../../src/search/glob-filter.ts';
import { FileTree, type TextQuery } from '../../src/search/live/file-tree.ts';
import { searchText } from '../../src/search/live/modes.ts';
import { localShell } from '../../src/search/live/shell.ts';
import { inspectTarget } from '../../src/search/live/target.ts';
import { scratch } from '../support/scratch.ts';

const FILES = {
  '.gitignore': 'built.ts\n',
  'built.ts': 'word\n',
  'blob.ts': 'word\0\n',
  'src/2024-01-02.ts': 'one\nword\n3-4-5\nlast\n',
  'src/b.md': 'Word\n',
};

describe.each([true, false])('with ripgrep: %s', (hasRipgrep) => {
  test.each<[Partial<TextQuery>, string | undefined, string[]]>([
    [{}, '*.ts', ['src/2024-01-02.ts:2: word']],
    [{}, '*.none', []],
    [{ ignoreCase: false }, undefined, ['src/2024-01-02.ts:2: word']],
    [{ pattern: 'WORD', ignoreCase: true }, '!*.ts', ['src/b.md:1: Word']],
    [{ context: 1 }, '*.ts', ['src/2024-01-02.ts-1- one', 'src/2024-01-02.ts:2: word', 'src/2024-01-02.ts-3- 3-4-5']],
  ])('%j in %s', async (query, glob, lines) => {
    const folder = scratch(FILES);
    execFileSync('git', ['init', '-q', folder]);
    const shell = localShell(process.env);
    const target = { ...(await inspectTarget(shell, folder, folder)), hasRipgrep };
    const tree = new FileTree(shell, target, { ignore: [], accepts: glob ? globFilter(glob, [folder]) : undefined });
    const { hits } = await searchText(tree, { pattern: 'word', context: 0, ...query });
    expect(hitTexts(hits.map((hit) => ({ ...hit, path: relative(folder, hit.path) })))).toEqual(lines);
  });
});

test('with context, `--` parts lines that are not adjacent', () => {
  const hits = [
    ['a', 1],
    ['a', 2],
    ['a', 4],
    ['b', 5],
  ].map(([path, line]) => ({ path, line, text: 'x' }));
  expect(hitTexts(hits).join('\n')).not.toContain('--');
  expect(hitTexts(hits.map((hit) => ({ ...hit, isContext: hit.line === 1 }))).join('\n')).toBe(
    'a-1- x\na:2: x\n--\na:4: x\n--\nb:5: x',
  );
});

test.each([
  ['*.{ts,md}', 'a.ts src/b.ts src/lib/c.md'],
  ['*.ts, !b.*', 'a.ts'],
  ['.ts', 'a.ts src/b.ts'],
  ['*.md a.*', 'a.ts src/lib/c.md'],
  ['*.md|a.*', 'a.ts src/lib/c.md'],
  ['*.{md, ts} !b.*', 'a.ts src/lib/c.md'],
  ['my *.ts', ''],
  ['./src/*', 'src/b.ts src/lib/c.md'],
  ['lib/*.md', 'src/lib/c.md'],
  ['/p/src/*.ts', 'src/b.ts'],
])('the glob %s lets in %s', (glob, accepted) => {
  const accepts = globFilter(glob, ['/p', '/p/src']);
  expect(['a.ts', 'src/b.ts', 'src/lib/c.md'].filter((path) => accepts(`/p/${path}`)).join(' ')).toBe(accepted);
});

test('a path that is missing gets the nearest name', async () => {
  const cwd = scratch(FILES);
  const env = { PATH: process.env.PATH, HOME: scratch() };
  await expect(search({ cwd, env, query: 'word', mode: 'text', path: 'scr' })).rejects.toMatchObject({
    hint: 'Did you mean src?',
  });
});

describe('a search as people write it', () => {
  const find = (query) => {
    const cwd = scratch({ 'src/a.ts': 'one(\nx|y\n', 'src/b.js': 'two\n', 'c.ts': 'two\n', '{d}/e.md': 'two\n' });
    return search({ cwd, env: { PATH: process.env.PATH, HOME: scratch() }, mode: 'text', ...query });
  };

  test.each([
    [{ query: 'one\\|two', path: 'src' }, 'src/a.ts src/b.js', 'read as "or"'],
    [{ query: 'one(\\|none' }, 'src/a.ts', 'read as "or"'],
    [{ query: 'one\\(\\|none' }, 'src/a.ts', 'read as "or"'],
    [{ query: 'x\\|y' }, 'src/a.ts', /^$/],
    [{ query: 'one \\|\\| two' }, '', /^$/],
    [{ query: 'o', path: 'src/*.ts' }, 'src/a.ts', /^$/],
    [{ query: 'o', path: '*.ts' }, 'c.ts', /^$/],
    [{ query: 'o', path: '{d}' }, '{d}/e.md', /^$/],
    [{ query: 'o', glob: 'ts' }, '', 'The glob ts matches no file'],
    [{ query: 'none', glob: '*.ts' }, '', /^$/],
  ])('%j finds "%s"', async (query, paths, note) => {
    const { hits, notes } = await find(query);
    expect(hits.map(({ path }) => path).join(' ')).toBe(paths);
    expect(notes.join()).toMatch(note);
  });

  test.each([
    ['a\\nb', 'within one line'],
    ['(?<=a)b', 'ahead or behind'],
    ['(a)\\1', 'refer back'],
    ['a(', 'bracket'],
  ])('the query %s is refused for its own cause', async (query, hint) => {
    await expect(find({ query })).rejects.toMatchObject({
      message: expect.not.stringMatching(/--multiline|--pcre2/),
      hint: expect.stringContaining(hint),
    });
  });
});

import { readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { REPOSITORY } from './support/build.ts';

/** The folder table of the docs is the rule: each row's first cell names its folders. */
const rows = readFileSync(join(REPOSITORY, 'docs/architecture.md'), 'utf8')
  .split('\n')
  .filter((line) => /^\| `(cli|src)\//.test(line))
  .map((line) => [...line.split('|')[1]!.matchAll(/`([^`]+)`/g)].map((match) => match[1]!));

const sources = ['cli', 'src'].flatMap((top) =>
  readdirSync(join(REPOSITORY, top), { recursive: true, encoding: 'utf8' })
    .filter((name) => name.endsWith('.ts'))
    .map((name) => join(top, name)),
);

const folderOf = (file: string) => rows.flat().find((folder) => file.startsWith(folder));
const rowOf = (file: string) => rows.findIndex((row) => row.includes(folderOf(file) ?? ''));

const imports = sources.flatMap((file) =>
  [...readFileSync(join(REPOSITORY, file), 'utf8').matchAll(/(?:from |import\()'(\.[^']+\.ts)'/g)].map((match) => ({
    file,
    target: join(dirname(file), match[1]!),
  })),
);

test('every source file is in a folder of the table, and every folder has files', () => {
  expect(sources.filter((file) => !folderOf(file))).toEqual([]);
  expect(rows.flat().filter((folder) => !sources.some((file) => file.startsWith(folder)))).toEqual([]);
});

test('a folder imports only from the rows below its own', () => {
  const crossing = imports.filter(({ file, target }) => folderOf(file) !== folderOf(target));
  expect(crossing.length).toBeGreaterThan(100);
  expect(crossing.filter(({ file, target }) => rowOf(target) <= rowOf(file))).toEqual([]);
});

test('the CLI is built on those two files alone', () => {
  const used = imports.filter(({ file, target }) => file.startsWith('cli/') && target.startsWith('src/'));
  expect(new Set(used.map(({ target }) => target))).toEqual(new Set(['src/index.ts', 'src/internal.ts']));
});

import { execFileSync } from 'node:child_process';
import { readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { findCycle } from '../src/plan/graph.ts';
import { REPOSITORY } from './support/build.ts';

const read = (file: string) => readFileSync(join(REPOSITORY, file), 'utf8');

/** The folder table of the docs is the rule: each row's first cell names its folders. */
const rows = read('docs/architecture.md')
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
  [...read(file).matchAll(/(?:from |import\()'(\.[^']+\.ts)'/g)].map((match) => ({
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

test('the CLI is built on those two files, and the reader of tool calls', () => {
  const used = imports.filter(({ file, target }) => file.startsWith('cli/') && target.startsWith('src/'));
  expect(new Set(used.map(({ target }) => target))).toEqual(
    new Set(['src/index.ts', 'src/internal.ts', 'src/tools/recorded-calls.ts']),
  );
});

test('no file imports itself, however indirectly, not even for a type', () => {
  const targetsOf = (id: string) => [...new Set(imports.flatMap(({ file, target }) => (file === id ? target : [])))];
  expect(findCycle(sources.map((id) => ({ id, after: targetsOf(id) }))).map(({ id }) => id)).toEqual([]);
});

test('no exported name is declared twice', () => {
  // These only load a function of the same name when it is first called.
  const wrappers = ['src/index.ts', 'src/internal.ts', 'src/fleet/entry.ts'];
  const names = sources
    .filter((file) => !wrappers.includes(file))
    .flatMap((file) => [
      ...new Set(read(file).match(/(?<=^export (?:async )?(?:function\*?|class|interface|type|const) )\w+/gm)),
    ]);
  expect(names.length).toBeGreaterThan(1000);
  expect(names.filter((name, index) => names.indexOf(name) !== index)).toEqual([]);
});

test('task records are written by the driver, and otherwise only for a task that has none in this process', () => {
  const writers = sources.filter((file) => read(file).includes('new TaskRecorder('));
  expect(writers.toSorted()).toEqual(['src/task/driver.ts', 'src/task/records-without-driver.ts']);
  const callers = imports
    .filter(({ target }) => target === 'src/task/records-without-driver.ts')
    .map(({ file }) => file);
  expect(callers.toSorted()).toEqual([
    'src/fleet/client/journal-sync.ts',
    'src/fleet/worker/merge-activity.ts',
    'src/fleet/worker/task-activity.ts',
    'src/orchestrator/fail-first-after-merge.ts',
    'src/orchestrator/orchestrator.ts',
    'src/orchestrator/plan-run.ts',
    'src/orchestrator/retry-tasks.ts',
  ]);
});

test('no code below src/session asks whether it is on a fleet', () => {
  const below = sources.filter((file) => rowOf(file) > rowOf('src/session/'));
  // The rollout and the config only store that key.
  const asking = below.filter(
    (file) => !/^src\/(rollout|config)\//.test(file) && /\.fleet\b|\bfleetEnd\b|isOnFleet/.test(read(file)),
  );
  expect(below.length).toBeGreaterThan(300);
  expect(asking).toEqual([]);
});

test('every source file that the docs name exists', () => {
  const pages = readdirSync(join(REPOSITORY, 'docs')).flatMap((name) => (name.endsWith('.md') ? `docs/${name}` : []));
  const files = execFileSync('git', ['ls-files', '-co', '--exclude-standard'], { cwd: REPOSITORY, encoding: 'utf8' });
  const named = [...pages, 'CONTRIBUTING.md'].flatMap((page) => read(page).match(/(?<=`)[\w/.-]+\.ts(?=`)/g) ?? []);
  const examples = /NAME|^migrations|note\.test/;
  expect(named.length).toBeGreaterThan(40);
  expect(named.filter((path) => !examples.test(path) && !files.includes(`${path}\n`))).toEqual([]);
});

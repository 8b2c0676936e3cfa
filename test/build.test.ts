import { spawnSync } from 'node:child_process';
import { cpSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { REPOSITORY } from './support/build.ts';
import { scratch } from './support/scratch.ts';

const OTHER_ENTRY_POINTS = [
  'index',
  'workers/builtin/shard',
  'search/program/main',
  'fleet/workflow/index',
  'hosts/program/main',
];

function buildWith(main: string) {
  const folder = scratch({
    ...Object.fromEntries(OTHER_ENTRY_POINTS.map((name) => [`src/${name}.ts`, ''])),
    'cli/bin.ts': '',
    'cli/host-bin.ts': '',
    'cli/load-program.ts': '',
    'cli/main.ts': main,
    'cli/named.ts': "export { parse } from 'yaml';",
    'cli/starred.ts': "export * from 'yaml';",
  });
  for (const name of ['scripts', 'package.json'])
    cpSync(join(REPOSITORY, name), join(folder, name), { recursive: true });
  symlinkSync(join(REPOSITORY, 'node_modules'), join(folder, 'node_modules'));
  return spawnSync(process.execPath, ['scripts/build.mjs'], { cwd: folder, encoding: 'utf8' });
}

test.each([
  ['yaml', 1],
  ['./starred.ts', 1],
  ['./named.ts', 0],
])('a build that loads %s late exits with %i', (name, status) => {
  const built = buildWith(`import('${name}').then(({ parse }) => console.log(parse));`);
  expect(built.status, built.stderr).toBe(status);
  expect(built.stderr.includes('is CommonJS')).toBe(status === 1);
});

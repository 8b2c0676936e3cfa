import { execFileSync } from 'node:child_process';
import { relative } from 'node:path';
import { expect, test } from 'vitest';
import { findDeniedPaths } from '../../src/tool-runtime/denied-paths.ts';
import { scratch, writeFiles } from '../support/scratch.ts';

test('the sandbox is given the files that rules deny, but none that git or a build needs', async () => {
  const project = `${scratch()}/a (b)`;
  const names = ['.env', 'app/.env', 'keys/a', 'db/a.sql', 'tracked.pem', 'node_modules/a/.env', 'free'];
  writeFiles(project, Object.fromEntries(names.map((name) => [name, ''])));
  execFileSync('sh', ['-ec', 'git init -q; git add tracked.pem'], { cwd: project });
  const deny = (tool: string) => (path: string) => ({ effect: 'deny' as const, tool, path, origin: '' });
  const rules = [...['**/.env', 'keys/**', '*.pem', 'node_modules/**', 'absent'].map(deny('Read')), deny('Edit')('db')];
  const found = await findDeniedPaths({ ask: [], allowed_commands: [], rules, project, home: project }, undefined);
  expect(Object.values(found).map((paths) => paths.map((path: string) => relative(project, path)).sort())).toEqual([
    ['.env', 'app/.env', 'keys'],
    ['tracked.pem'],
    ['db'],
  ]);
});

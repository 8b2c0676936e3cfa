import { chmodSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { Project } from '../support/project.ts';
import { PIXEL } from '../support/replies.ts';
import { contentsOf } from '../support/scratch.ts';
import { mutationsOf } from './mutations.ts';
import { optionsOf } from './options.ts';
import { replay } from './replay.ts';
import { holds, tableOf } from './row.ts';

/** A library of which the tests use one function, with a merge and an empty commit at the end of its history. */
async function toy() {
  const project = await Project.create({
    files: {
      'sum.js': 'exports.isZero = (a) => a === 0;\nexports.sum = (a, b) => a + b;\n',
      'test.js': "require('node:assert').equal(require('./sum.js').sum(1, 2), 3);\n",
      '.gitignore': 'installed\n',
      'old name': 'Moved.\n',
      gone: 'Removed.\n',
    },
  });
  project.git('switch', '--quiet', '--create', 'side');
  project.commit({ 'pixel.png': PIXEL });
  project.git('switch', '--quiet', 'main');
  project.git('mv', 'old name', "$(new) 'name'");
  rmSync(join(project.dir, 'gone'));
  chmodSync(join(project.dir, 'test.js'), 0o755);
  project.commit({});
  project.git('merge', '--quiet', '--no-edit', 'side');
  project.commit({});
  const log: string[] = [];
  const run = (...flags: string[]) =>
    replay(optionsOf(['my project', ...flags], project.out), project.env, (line) => log.push(line));
  return { project, log, run };
}

test('the commits of a clone land, a change that breaks its tests does not, and the clone is only read', async () => {
  const { project, log, run } = await toy();
  const before = contentsOf(project.dir);
  const row = await run('--verify', 'node test.js', '--prepare', 'touch installed');
  expect(tableOf(row), log.join('\n')).toContain('| `node test.js` | 2 of 2 landed | sent back | passes | unchanged |');
  expect(log.join('\n')).toMatch(/a !== 0;\s+a fresh clone passes[^]*a - b;\s+a fresh clone fails/);
  expect([holds(row), contentsOf(project.dir)]).toEqual([true, before]);
});

test('a gate that is blind in the prepared shell, and a change to an install, fail the replay', async () => {
  const { project, run } = await toy();
  // myco lands by a merge in the user's checkout, which runs this hook there.
  project.write({ hook: '#!/bin/sh\necho changed > installed\n' });
  const prepare = 'export BLIND=1; touch installed; cp "$OUT/my project/hook" .git/hooks/post-merge';
  const row = await run('--commits', '1', '--verify', '[ -n "$BLIND" ] || node test.js', '--prepare', prepare);
  expect(tableOf(row)).toContain('| **1 of 1 landed, another tree** | **landed** | **fails** | **changed** |');
  expect(holds(row)).toBe(false);
});

test.each([
  ['src/a.ts', '  if (a === b) {', '  if (a !== b) {'],
  ['pkg/a.py', '    if a is None:', '    if a is not None:'],
  ['a.go', '\tif err != nil {', '\tif err == nil {'],
  ['src/lib.rs', '    } else if a == b {', '    } else if a != b {'],
  ['src/main/java/A.java', '    return true;', '    return false;'],
  ['lib/a.rb', '    unless a == b', '    unless a != b'],
])('%s is changed in what it does, and its tests, examples and comments are left alone', (file, line, changed) => {
  const others = ['tests/b.py', 'b_test.go', 'src/b.spec.ts', 'examples/b.rs'].map((name) => [name, line] as const);
  const mutations = mutationsOf(new Map([...others, [file, `// ${line}\n${line}`]]));
  expect(mutations.map((each) => each.file)).toEqual([file, file]);
  expect(mutations[0]?.text).toBe(`// ${line}\n${changed}`);
});

test.each([
  [[], 'Name one clone'],
  [['a', '--commits', '0'], 'whole number'],
  [['a', '--comits', '2'], '--comits'],
])('the arguments %j are refused', (args, reason) => {
  expect(() => optionsOf(args, '/')).toThrow(reason);
});

import { execFileSync } from 'node:child_process';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { describeGitState } from '../../src/context/git-state.ts';
import { describeLayout } from '../../src/context/project-layout.ts';
import { limitFacts, describeNewFacts } from '../../src/context/surroundings.ts';
import { gitWithoutHost } from '../../src/git/in-process-git.ts';
import { scratch } from '../support/scratch.ts';

/** What an agent is told at each of a series of allowances. */
function toldAt(allowances) {
  let seen = {};
  return allowances.map(({ used = 1, before = 0, budget }) => {
    const { own, heard } = describeNewFacts(limitFacts({ turns: { limit: 200, used, before }, budget }), seen);
    seen = heard;
    return own;
  });
}

test('the warning about turns comes once in each assignment, when a tenth is left', () => {
  const told = toldAt([{ used: 179 }, { used: 180 }, { used: 181 }, { before: 190 }, { used: 180, before: 190 }]);
  expect(told.map((words) => words.includes('Turns left: 20.'))).toEqual([false, true, false, false, true]);
  expect(told[2]).toBe('');
});

test('a budget is told at first, when a fifth is left, and when it is raised', () => {
  const at = (limitUsd, leftUsd) => ({ budget: { limitUsd, leftUsd, isOwn: true, neededUsd: 0, turnUsd: 0 } });
  expect(toldAt([at(10, 10), at(10, 3), at(10, 2), at(10, 1), at(20, 11)])).toEqual([
    expect.stringContaining('$10.00 left of $10.00.\n'),
    '',
    expect.stringContaining('$2.00 left of $10.00. Start nothing new'),
    '',
    expect.stringContaining('$11.00 left of $20.00.\n'),
  ]);
});

test.each([
  ['wide', (n) => `package-${n}/index.js`, /^\.\/: package-0\/\(1\) .* and \d+ more$/],
  ['flat', (n) => `file-${n}.js`, /^\.\/: file-0.js .* and 4985 more$/],
  ['deep', (n) => `src/${n % 7}/${n % 49}/file-${n}.js`, /^\.\/: src\/\(5000\)\nsrc\/: 0\/\(715\) /],
])('the layout of a %s project of 5,000 files is short, and begins at the top', (_, pathOf, start) => {
  const layout = describeLayout(Array.from({ length: 5000 }, (__, n) => pathOf(n)));
  expect(layout).toMatch(start);
  expect(layout.length).toBeLessThan(570);
});

test('a name with a space or a line break stays one name, and hidden folders are not opened', () => {
  expect(describeLayout(['my docs/a\nb.md', '.github/ci.yml', '.env', 'x'])).toBe(
    './: .github/(1) "my docs/"(1) x .env\n"my docs/": "a\\nb.md"',
  );
});

test('reading the state of git runs no program that the repository or a submodule names', async () => {
  const folder = scratch({
    f: 'a',
    '.gitattributes': 'f filter=x=y',
    'lib/f': 'a',
    'lib/.gitattributes': 'f filter=x=y',
  });
  const env = { PATH: process.env.PATH, HOME: folder, RAN: join(scratch(), 'ran') };
  const setUp = `for dir in lib .; do (cd $dir; git init -qb main; git add -A; git -c user.name=A -c user.email=a@b commit -qm First); done
    for dir in lib .; do
      git -C $dir config filter.x=y.clean 'touch $RAN; cat'; git -C $dir config filter.x=y.required true
      git -C $dir config core.fsmonitor 'touch $RAN; false'; printf b > $dir/f
    done`;
  execFileSync('sh', ['-ec', setUp], { cwd: folder, env, stdio: 'ignore' });
  expect(await describeGitState(gitWithoutHost(folder, env))).toContain('\n M f\nLast commits');
  expect(existsSync(env.RAN)).toBe(false);
  execFileSync('git', ['status'], { cwd: folder, env, stdio: 'ignore' });
  expect(existsSync(env.RAN)).toBe(true);
});

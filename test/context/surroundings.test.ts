import { expect, test } from 'vitest';
import { describeLayout } from '../../src/context/project-layout.ts';
import { allowanceFacts, describeNewFacts } from '../../src/context/surroundings.ts';

/** What an agent is told at each of a series of allowances. */
function toldAt(allowances) {
  let seen = {};
  return allowances.map(({ used = 1, before = 0, budget }) => {
    const { own, heard } = describeNewFacts(allowanceFacts({ turns: { limit: 200, used, before }, budget }), seen);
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
  const at = (limitUsd, leftUsd) => ({ budget: { limitUsd, leftUsd, isOwn: true } });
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
  expect(layout.length).toBeLessThan(750);
});

test('a name with a space or a line break stays one name, and hidden folders are not opened', () => {
  expect(describeLayout(['my docs/a\nb.md', '.github/ci.yml', '.env', 'x'])).toBe(
    './: .github/(1) "my docs/"(1) x .env\n"my docs/": "a\\nb.md"',
  );
});

import { expect, test } from 'vitest';
import { parsePlan } from '../../src/plan/parse.ts';

const parse = (source: string) => parsePlan('plan.md', Buffer.from(source));
const warningsOf = (source: string) => parse(source).warnings.map(({ message }) => message);
const OWN = '- [ ] a: A\n- [ ] b: B';
const NUMBERED = '- [ ] T001 A\n- [ ] T002 B';

test.each([
  [`${OWN}\n  - afer: a`, '- after:'],
  [`${OWN}\n  - depends: a`, '- after:'],
  [`${OWN}\n  after: a`, '- after:'],
  [`${OWN}\n- after: a`, '- after:'],
  [`${OWN}\n\n          - after: a`, '- after:'],
  [`${OWN}\n  - files: x.ts\n    - after: a`, '- after:'],
  [`${OWN}\n  **After**: a`, '- after:'],
  [`${OWN}\n  - after a`, '- after:'],
  [`${OWN}\n  - aftr a`, '- after:'],
  [`${OWN}\n  - wait: a`, '- after:'],
  [`${OWN}\n  - urn: echo hi`, '- run:'],
  [`${OWN}\n  - mdoel: large`, '- model:'],
  [`${OWN}\n  - timeout 5m`, '- timeout:'],
  [`${OWN}\n  - Run: echo hi`, 'is read as the field "run"'],
  [`${OWN} (after: a)`, '- after:'],
  [`${OWN}\n  - \`verify\`: make`, '- verify:'],
  [`${OWN}\n  - modle: lab/coder`, '- model:'],
  [`${OWN}\n  - file: x.ts`, '- files:'],
  [`verify: npm test\n\n${OWN}`, '- verify:'],
  [`${NUMBERED}\n  - After: T001`, '- after:'],
  [`${NUMBERED}\n  - timout: 5m`, '- timeout:'],
  ['## Task 1: A\n- verify: npm test\n## Task 2: B', '- verify:'],
  [`---\nverfy: make\n---\n${NUMBERED}`, '"verify" meant'],
  ['---\ntodos:\n- {id: a, content: A, depends_on: [b]}\n---', '"dependencies" meant'],
])('%j gets a warning with %j', (source, advice) => {
  expect(warningsOf(source)).toEqual([expect.stringContaining(advice)]);
});

test.each([
  `${OWN}\n  - Note: x\n  - alter: the table\n  - Rule: be kind\n  - cost: 5\n  - Test: it loads\n  - Needs: care`,
  `${OWN}\n  \`\`\`\n  after: a\n  \`\`\``,
  `${OWN}\n  - verify that it loads\n  - run the linter\n  - wait for the page`,
  `${NUMBERED}\n  - Before: slow\n  - After: quick\n  - Model: User\n  - Depends on: T001\n  - Files: a.ts`,
  '## Task 1: A\nRun: `pytest`\n**Verify:** `make`\n## Task 2: B',
  `---\ntitle: A\nowner: me\n---\n${NUMBERED}`,
])('%j is prose, and gets none', (source) => {
  expect(warningsOf(source)).toEqual([]);
});

test('plain bullets among the boxes are listed', () => {
  expect(parse('# TODO\n- [ ] Sweep\n  - with a broom\n- Mop\n## Shed\n- Oil\n- Roof\n  - [ ] Felt').ignored).toEqual([
    { line: 4, text: 'Mop', reason: 'a plain bullet, with no box', plain: true },
    { line: 6, text: 'Oil', reason: 'a plain bullet, with no box', plain: true },
  ]);
});

import { expect, test } from 'vitest';
import { withCheckedOrder } from '../../src/plan/checked-order.ts';
import { parsePlan } from '../../src/plan/parse.ts';

const plan = parsePlan('plan.md', Buffer.from('- [ ] Paint\n- [ ] Sand\n  - after: paint\n- [ ] Mop\n- [ ] Deploy\n'));
const checked = (after: Record<string, string[]>) =>
  withCheckedOrder(
    plan,
    Object.entries(after).map(([id, ids]) => ({ id, after: ids, files: [`${id}.txt`] })),
  );

test('a checked order keeps what the plan states, and guesses about tasks that the planner never saw', () => {
  expect(checked({ paint: ['gone'], sand: [], deploy: [] })?.tasks).toMatchObject([
    { id: 'paint', after: [], files: ['paint.txt'] },
    { id: 'sand', after: ['paint'] },
    { id: 'mop', after: [], files: [] },
    { id: 'deploy', after: ['mop'] },
  ]);
});

test('an order that goes against what the plan states is not used', () => {
  expect(checked({ paint: ['sand'], sand: [] })).toBeUndefined();
});

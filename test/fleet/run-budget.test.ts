import fc from 'fast-check';
import { expect, test } from 'vitest';
import type { BudgetRequest } from '../../src/fleet/protocol.ts';
import { RunBudget } from '../../src/fleet/workflow/run-budget.ts';

test('attempts that are lost, late or heard twice never spend more than the budget', () => {
  const step = fc.record({
    kind: fc.constantFrom('start', 'ask', 'ask', 'spend', 'spend', 'echo', 'end'),
    pick: fc.nat(),
    usd: fc.integer({ min: 1, max: 12 }),
  });
  let mostSpent = 0;
  const property = fc.property(fc.array(step, { minLength: 100, maxLength: 300 }), (steps) => {
    const budget = new RunBudget(100, 0);
    const attempts: (BudgetRequest & { limitUsd: number })[] = [];
    const [open, sent] = [new Set<string>(), [] as BudgetRequest[]];
    let spent = 0;
    for (const { kind, pick, usd } of steps) {
      const attempt = attempts.at(-1 - (pick % 5));
      if (kind === 'start' || !attempt) {
        const task = `t${pick % 3}`;
        if (!open.has(task)) budget.open(task);
        open.add(task);
        attempts.push({ task, epoch: attempts.length + 1, serial: 0, usd: 0, neededUsd: 0, limitUsd: 0 });
      } else if (kind === 'ask') {
        Object.assign(attempt, { serial: attempt.serial + 1, neededUsd: usd, limitUsd: attempt.usd });
        sent.push({ ...attempt });
        budget.receiveRequest({ ...attempt });
      } else if (kind === 'spend') {
        const grant = budget.grantOf(attempt.task);
        if (grant?.epoch === attempt.epoch && grant.serial === attempt.serial) attempt.limitUsd = grant.usd;
        const cost = Math.min(usd, attempt.limitUsd - attempt.usd);
        attempt.usd += cost;
        spent += cost;
      } else if (kind === 'echo' && sent.length > 0) budget.receiveRequest(sent[pick % sent.length]!);
      else if (
        kind === 'end' &&
        attempts.findLast(({ task }) => task === attempt.task) === attempt &&
        open.delete(attempt.task)
      ) {
        budget.close(attempt.task, attempt);
        attempt.limitUsd = attempt.usd;
        attempts[attempts.indexOf(attempt)] = { ...attempt, task: 'gone' };
      }
    }
    mostSpent = Math.max(mostSpent, spent);
    return spent <= 100;
  });
  fc.assert(property, { seed: 10, numRuns: 300 });
  expect(mostSpent).toBeGreaterThan(50);
});

test('a task waits while another may give money back, and then gets what is left', () => {
  const budget = new RunBudget(10, 0);
  const ask = (task: string) => (
    budget.open(task),
    budget.receiveRequest({ task, epoch: 1, serial: 1, usd: 0, neededUsd: 8 })
  );
  ask('a');
  ask('b');
  expect([budget.grantOf('a')?.usd, budget.grantOf('b')]).toEqual([8, undefined]);
  budget.close('a', { epoch: 1, usd: 3 });
  expect(budget.grantOf('b')?.usd).toBe(7);
});

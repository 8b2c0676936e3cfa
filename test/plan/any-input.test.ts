import fc from 'fast-check';
import { expect, test } from 'vitest';
import { isValidName } from '../../src/core/address.ts';
import { MycoError } from '../../src/core/errors.ts';
import { forecastWaves } from '../../src/plan/waves.ts';
import { findCycle } from '../../src/plan/graph.ts';
import { withTasksMarked } from '../../src/plan/write-checkboxes.ts';
import { parsePlan } from '../../src/plan/parse.ts';
import { SAMPLES } from './samples.ts';

const PIECES = [
  '\n',
  '\n',
  '\r\n',
  '---',
  '- [ ] ',
  '- [x] ',
  '1. ',
  '  ',
  '\t',
  '> ',
  '```',
  '- after: ',
  'a',
  'b: ',
  '*',
  '[',
  '&',
  '|',
  '# ',
  'T001 ',
  '1.1 ',
  'verify: ',
];
const lines = Object.values(SAMPLES).flatMap((sample) => sample.split('\n'));

const jumble = fc.array(fc.constantFrom(...PIECES), { maxLength: 30, size: 'max' }).map((pieces) => pieces.join(''));
const strayLine = fc.oneof(fc.constantFrom(...lines), jumble, fc.string({ unit: 'grapheme' }));
const damagedSample = fc
  .tuple(
    fc.constantFrom(...Object.values(SAMPLES)),
    fc.array(fc.tuple(fc.nat(), fc.nat(2), strayLine), { maxLength: 6 }),
  )
  .map(([sample, edits]) =>
    edits
      .reduce((all, [at, dropped, line]) => all.toSpliced(at % all.length, dropped, line), sample.split('\n'))
      .join('\n'),
  );
const input = fc.oneof(
  { arbitrary: fc.oneof(jumble, damagedSample).map((text) => Buffer.from(text)), weight: 9 },
  { arbitrary: fc.uint8Array({ min: 1, maxLength: 60 }).map((bytes) => Buffer.from(bytes)), weight: 1 },
);

test('any input gives PlanInvalid, or a sound graph whose ids survive being marked', () => {
  let accepted = 0;
  const property = fc.property(input, (bytes) => {
    let plan;
    try {
      plan = parsePlan('p', bytes);
    } catch (error) {
      if (error instanceof MycoError && error.code === 'PlanInvalid') return;
      throw error;
    }
    accepted++;
    const ids = plan.tasks.map(({ id }) => id);
    expect(ids.length).toBeGreaterThan(0);
    expect(new Set(ids.filter(isValidName).map((id) => id.toLowerCase())).size).toBe(ids.length);
    expect(findCycle(plan.tasks)).toEqual([]);
    expect(forecastWaves(plan.tasks).waves.flat().sort()).toEqual(ids.toSorted());

    const marked = parsePlan('p', withTasksMarked(bytes, plan, new Set(ids), true));
    expect(marked.tasks.map(({ id, title, done }) => [id, title, done])).toEqual(
      plan.tasks.map(({ id, title, done, marks }) => [id, title, done || marks.length > 0]),
    );
  });
  fc.assert(property, { seed: 2, numRuns: 1000 });
  // The property says nothing of an input that is refused, so most must be accepted.
  expect(accepted).toBeGreaterThan(700);
});

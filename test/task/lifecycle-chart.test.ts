import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { initialTransition, transition } from 'xstate';
import type { TaskFacts } from '../../src/rollout/plan-facts.ts';
import { taskChart, type TaskEvent } from '../../src/task/lifecycle-chart.ts';
import { REPOSITORY } from '../support/build.ts';

const SUBMITTED = { submission: { summary: 'Done.', commit: 'abc' } };

/** The state that a task with these facts is in after these events. */
function stateAfter(
  events: (TaskEvent | TaskEvent['type'])[],
  facts: Partial<TaskFacts> = {},
  rejectedCommit?: string,
) {
  let [state] = initialTransition(taskChart, { facts: facts as TaskFacts, rejectedCommit });
  for (const event of events)
    [state] = transition(taskChart, state, typeof event === 'string' ? ({ type: event } as TaskEvent) : event);
  return state.value;
}

test.each([
  ['a new task', {}, true, 'settingUp', 'working'],
  ['a task that was at work', {}, false, 'working', 'working'],
  ['a task whose work was being checked', SUBMITTED, false, 'committing', 'committing'],
  ['the same, with its worktree lost', SUBMITTED, true, 'settingUp', 'committing'],
  ['a task whose merge is on record', { ...SUBMITTED, mergedAs: 'def' }, true, 'finishingMerge', 'finishingMerge'],
])('%s goes on from where its records leave it', (_, facts, isNew, opened, ready) => {
  const events = ['placed', { type: 'opened', isNew }] as const;
  expect(stateAfter([...events], facts)).toBe(opened);
  expect(stateAfter([...events, 'ready'], facts)).toBe(ready);
});

test('work that another process has rejected skips its checks, and other work does not', () => {
  const events = ['placed', { type: 'opened', isNew: true }, 'ready'] as const;
  expect(stateAfter([...events], SUBMITTED, 'abc')).toBe('merging');
  expect(stateAfter([...events], SUBMITTED, 'older')).toBe('committing');
});

test('work is done only after it has been committed, checked and merged, each time that it is sent back', () => {
  const start = ['placed', { type: 'opened', isNew: false }, 'worked'] as const;
  expect(stateAfter([...start, 'merged'])).toBe('committing');
  expect(stateAfter([...start, 'committed', 'merged'])).toBe('checking');
  expect(stateAfter([...start, 'committed', 'passed', 'rejected', 'worked', 'merged'])).toBe('committing');
  expect(stateAfter([...start, 'committed', 'passed', 'merged'])).toBe('done');
});

test('the diagram in the docs has exactly the transitions of the chart', () => {
  const docs = readFileSync(join(REPOSITORY, 'docs/architecture.md'), 'utf8');
  const diagram = /## The task[^]*?```mermaid([^]*?)```/.exec(docs)?.[1] ?? '';
  const drawn = [...diagram.matchAll(/(\w+) --> (\w+)/g)].map(([, from, to]) => `${from} ${to}`);
  const actual = Object.values(taskChart.states).flatMap((state) =>
    [...[...state.transitions.values()].flat(), ...(state.always ?? [])].map(
      ({ target }) => `${state.key} ${target?.[0]?.key}`,
    ),
  );
  expect(new Set(drawn)).toEqual(new Set(actual));
});

import fc from 'fast-check';
import { expect, test } from 'vitest';
import { tasksBehind, readyTasks } from '../../src/orchestrator/schedule.ts';
import { chainLengths, dependentsOf, subgraph } from '../../src/plan/graph.ts';

const graph = (edges: Record<string, string[]>) => Object.entries(edges).map(([id, after]) => ({ id, after }));

test('the head of the longest chain comes first, then file order', () => {
  const tasks = graph({ lone: [], other: [], short: [], s2: ['short'], long: [], l2: ['long'], l3: ['l2'] });
  expect(readyTasks(tasks, new Map(), chainLengths(tasks)).map(({ id }) => id)).toEqual([
    'long',
    'short',
    'lone',
    'other',
  ]);
});

test('an order that runs through a dropped task still holds', () => {
  expect(subgraph(graph({ a: [], b: ['a'], c: ['b'] }), ({ id }) => id !== 'b')).toEqual(graph({ a: [], c: ['a'] }));
});

test('in any graph, a task runs once if all before it passed, and is skipped otherwise', () => {
  const shapes = fc.array(fc.record({ edges: fc.array(fc.nat(), { maxLength: 3 }), fails: fc.boolean() }), {
    minLength: 1,
    maxLength: 15,
  });
  const property = fc.property(shapes, (shape) => {
    const tasks = shape.map(({ edges, fails }, at) => ({
      id: `t${at}`,
      fails,
      after: at ? [...new Set(edges.map((edge) => `t${edge % at}`))] : [],
    }));
    const progress = new Map<string, 'done' | 'failed' | 'skipped'>();
    const next = () => readyTasks(tasks, progress, chainLengths(tasks))[0];
    for (let task = next(); task; task = next()) {
      progress.set(task.id, task.fails ? 'failed' : 'done');
      if (task.fails) for (const { id } of tasksBehind(task.id, dependentsOf(tasks))) progress.set(id, 'skipped');
    }
    for (const { id, after, fails } of tasks) {
      const ran = after.every((other) => progress.get(other) === 'done');
      expect(progress.get(id)).toBe(ran ? (fails ? 'failed' : 'done') : 'skipped');
    }
  });
  fc.assert(property, { seed: 3 });
});

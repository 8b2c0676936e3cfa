import { expect, test } from 'vitest';
import { pack, unpack } from '../../src/fleet/workflow/graph.ts';

test('two wide phases, with a million edges between them, pack small and come back whole', () => {
  const first = Array.from({ length: 1000 }, (_, index) => `first-${index}`);
  const tasks = [
    ...first.map((id) => ({ id, after: [], files: [`src/${id}`] })),
    ...first.map((id) => ({ id: `after-${id}`, after: first, files: [] })),
  ];
  const graph = pack(
    tasks,
    new Map([
      ['first-0', 'done'],
      ['first-1', 'running'],
    ] as const),
  );
  const json = JSON.stringify(graph);
  expect(json.length).toBeLessThan(150_000);
  expect(JSON.stringify(unpack(JSON.parse(json) as typeof graph))).toBe(JSON.stringify(tasks));
  expect(graph.tasks.slice(0, 2).map(({ ended }) => ended)).toEqual(['done', undefined]);
});

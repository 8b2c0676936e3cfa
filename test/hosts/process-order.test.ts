import { expect, test } from 'vitest';
import { parentsFirst } from '../../src/hosts/process-table.ts';

test('each process comes after its parent, also when ids have wrapped around', () => {
  const parents = { 0: 0, 300: 32767, 301: 300, 500: 499, 32700: 0, 32767: 32700 };
  const processes = Object.entries(parents).map(([pid, parent]) => ({ pid: Number(pid), parent }));
  expect(parentsFirst(processes).map(({ pid }) => pid)).toEqual([0, 500, 32700, 32767, 300, 301]);
});

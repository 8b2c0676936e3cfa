import { expect, test } from 'vitest';
import { findDeadlock, type Blockage } from '../../src/supervisor/deadlock.ts';

const all = (...on: string[]): Blockage => ({ on, until: 'all' });
const any = (...on: string[]): Blockage => ({ on, until: 'any' });

test.each<[string, Record<string, Blockage>, string[]]>([
  ['a chain that ends in a free agent', { a: all('b'), b: all('c') }, []],
  ['a ring', { a: all('b'), b: all('c'), c: all('a') }, ['a', 'b', 'c']],
  ['a ring with a way out', { a: all('b'), b: any('a', 'free') }, []],
  ['a ring that also waits for a free agent', { a: all('b', 'free'), b: all('a') }, ['a', 'b']],
  ['a diamond', { a: all('b', 'c'), b: all('d'), c: all('d') }, []],
])('%s', (_, waits, stuck) => {
  expect(findDeadlock('a', (agent) => waits[agent])).toEqual(stuck);
});

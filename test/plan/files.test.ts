import { expect, test } from 'vitest';
import { filesOverlap } from '../../src/plan/files.ts';

test.each([
  ['src/a.ts', './src/a.ts', true],
  ['src/A.ts', 'src\\a.ts', true],
  ['src/', 'src/api/a.ts', true],
  ['.', 'a.ts', true],
  ['src/**', 'src/api/a.ts', true],
  ['src/api/*.ts', 'src', true],
  ['src/**/*.ts', 'src/api', true],
  ['**/*.test.ts', 'src/*.ts', true],
  ['src/*.{js,ts}', 'src/a.ts', true],
  ['app/[id]/page.tsx', 'app/[id]/page.tsx', true],
  ['src/a.ts', 'src/b.ts', false],
  ['src/api', 'src/api-client/a.ts', false],
  ['src/api/**', 'src/web/**', false],
  ['src/**/*.css', 'src/a.ts', false],
  ['**/*.md', 'src/*.ts', false],
])('%s and %s overlap: %s', (a, b, expected) => {
  expect(filesOverlap([a], [b])).toBe(expected);
  expect(filesOverlap([b], [a])).toBe(expected);
});

test('a task that names no files overlaps with none', () => {
  expect(filesOverlap([], ['**'])).toBe(false);
});

import fc from 'fast-check';
import { expect, test } from 'vitest';
import { FileClaims, filesOverlap } from '../../src/plan/file-claims.ts';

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

test('claims find a rival exactly where files overlap', () => {
  const files = fc.array(
    fc
      .array(fc.constantFrom('a', 'B', 'b.ts', '*', '**', '*.ts', '.'), { minLength: 1, maxLength: 3 })
      .map((parts) => parts.join('/')),
    { maxLength: 3 },
  );
  const property = fc.property(files, files, (owned, wanted) => {
    const claims = new FileClaims<string>();
    claims.add(owned, 'owner');
    expect(claims.overlappingOwner(wanted) !== undefined).toBe(filesOverlap(owned, wanted));
  });
  fc.assert(property, { seed: 1, numRuns: 2000 });
});

import { expect, test } from 'vitest';
import { roundCount } from '../../cli/tui/format-numbers.ts';

test('a round count loses only the zeros that end its fraction', () => {
  const counts = [500, 32_768, 200_000, 1_000_000, 1_048_576, 1_500_000, 10_000_000];
  expect(counts.map(roundCount).join(' ')).toBe('500 32.8k 200k 1M 1.05M 1.5M 10M');
});

import fc from 'fast-check';
import { expect, test } from 'vitest';
import { passagesOf } from '../../src/search/program/passages.ts';

test('passages are short, lose no letter, and name the lines that they came from', () => {
  const line = fc.tuple(fc.string(), fc.nat(200)).map(([text, times]) => text.repeat(times));
  fc.assert(
    fc.property(fc.array(line), (lines) => {
      const passages = passagesOf(lines.join('\n'));
      const letters = (text: string) => text.replace(/[^a-z\d]/gi, '');
      expect(letters(passages.map(({ text }) => text).join(''))).toBe(letters(lines.join('')));
      for (const { line: first, endLine, text } of passages) {
        expect(text.length).toBeLessThanOrEqual(801);
        expect(letters(lines.slice(first - 1, endLine).join(''))).toContain(letters(text));
      }
    }),
  );
});

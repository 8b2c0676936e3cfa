import fc from 'fast-check';
import { expect, test } from 'vitest';
import { markdownLines, settledLength } from '../../cli/chat/markdown.ts';

const BLOCKS = [
  '# Title',
  'Some *words*\nover two lines.',
  '```ts\nconst a = 1;\n\nlet b;\n```',
  '~~~\n```\n\nstill code\n~~~',
  '> Quoted.',
  '| a | b |\n|---|---|\n| 1 | 2 |',
  '3. Third\n\n   More of it.',
];

test('however a reply is cut into pieces, what is printed as it settles is what would be printed whole', () => {
  const words = (lines: string[]) => lines.filter(Boolean);
  const property = fc.property(fc.shuffledSubarray(BLOCKS), fc.integer({ min: 1, max: 30 }), (blocks, step) => {
    const source = blocks.join('\n\n');
    const printed: string[] = [];
    let from = 0;
    for (let arrived = 0; arrived < source.length; arrived += step) {
      const settled = settledLength(source.slice(from, arrived));
      printed.push(...markdownLines(source.slice(from, (from += settled)), 40));
    }
    expect(words([...printed, ...markdownLines(source.slice(from), 40)])).toEqual(words(markdownLines(source, 40)));
  });
  fc.assert(property, { seed: 1, numRuns: 60 });
});

import { applyPatch } from 'diff';
import { describe, expect, test, vi } from 'vitest';
import { diffLines, proposedDiff } from '../../cli/chat/diff-lines.ts';
import { markdownLines } from '../../cli/chat/markdown.ts';
import { outputLines } from '../../cli/chat/output-lines.ts';
import { Scrollback } from '../../cli/chat/scrollback.ts';
import { deferred } from '../../src/core/deferred.ts';
import { boundedDiffs, diffOfTexts } from '../../src/core/file-diff.ts';
import { RunningCommands } from '../../src/tool-runtime/running-commands.ts';
import { diffsOfEdit } from '../../src/workers/acp/edit-diffs.ts';

const [FOLDED, OPEN] = [false, true].map((isOpen) => ({ width: 60, isOpen }));
const numbered = (word, count) => Array.from({ length: count }, (_, at) => `${word} ${at + 1}\n`).join('');
const drawn = (before, after, layout = FOLDED) => diffLines(diffOfTexts('a', before, after), layout).join('\n');

describe('a diff', () => {
  test('has the numbers of its lines, and three lines of context', () => {
    const before = numbered('line', 30);
    expect(drawn(before, before.replace('line 2\n', '').replace('line 20\n', 'new\n')).split('\n')).toEqual([
      '   1   line 1',
      '   2 - line 2',
      '   2   line 3',
      '   3   line 4',
      '   4   line 5',
      '     ⋮',
      '  16   line 17',
      '  17   line 18',
      '  18   line 19',
      '  20 - line 20',
      '  19 + new',
      '  20   line 21',
      '  21   line 22',
      '  22   line 23',
    ]);
  });

  test.for([
    ['a b \n', 'a b\n', '- a·b·\n  1 + a·b'],
    ['\ta\n', '  a\n', '- →  a\n  1 + ··a'],
    ['a\r\n', 'a\n', '- a␍\n  1 + a'],
    ['a\r\n', 'b \r\n', '- a\n  1 + b·'],
    ['a\n', 'a', '+ a\n    \\ No newline at the end'],
    ['a\n', '\ufeffa\n', '+ <U+FEFF>a'],
    ['a\n', 'b\u202e\x1b[2J\n', '+ b<U+202E>␛[2J'],
  ])('shows how %j differs from %j', ([before, after, shown]) => expect(drawn(before, after)).toContain(shown));

  test.for([
    [{ command: 'insert', insert_line: 1, insert_text: 'x\n' }, '  2 + x'],
    [{ command: 'str_replace', old_str: 'b', new_str: '$&$&' }, '  2 + $&$&'],
    [{ command: 'create', file_text: 'a\n' }, '  2 - b'],
  ])('of an edit that is yet to happen, %j, is against the file', ([input, shown]) =>
    expect(diffLines(proposedDiff(input, 'a\nb\n'), OPEN)).toContain(shown),
  );

  test('wraps a long line, and loses none of it', () => {
    const line = `${'word  漢 '.repeat(30)}end`;
    expect(drawn('', `${line}\n`).replace(/\n?^ {2}[1 ] \+ /gm, '')).toBe(line);
  });

  test('shows both sides when folded, counts the rest, and opens', () => {
    const texts = [numbered('old', 100), numbered('new', 50)];
    expect(drawn(...texts)).toMatch(/- old 20\n.*⋮\n +1 \+ new 1\n[^]*110 more lines \(\+30 -80\) · /);
    expect(drawn(...texts, OPEN).split('\n')).toHaveLength(150);
  });

  test('is right even if it is too large to search', () => {
    const [before, after] = ['old', 'new'].map((word) => `${numbered('head', 5)}${numbered(word, 600)}tail`);
    const [hunk] = diffOfTexts('a', before, after).hunks;
    expect(hunk.oldStart).toBe(3);
    expect(applyPatch(before, { hunks: [{ ...hunk, oldLines: 604, newLines: 604 }] })).toBe(after);
  });

  test('is bounded on record, says how much is missing, and leaves a small one whole', () => {
    const small = diffOfTexts('b', 'x\n', 'y\n');
    const [large, kept] = boundedDiffs([diffOfTexts('a', undefined, numbered('line', 20_000)), small]);
    expect(JSON.stringify(large).length).toBeLessThan(100_000);
    expect(kept).toEqual(small);
    const lines = diffLines(large, OPEN);
    expect(lines.at(-1)).toContain(`(+${20_000 - (lines.length - 1)}), too large to show`);
  });

  test.for([
    ['one place', 'a\nb\nNEW\n', undefined, '  3 - old'],
    ['two places, and a line', 'NEW\nb\nNEW\n', 3, '  3 - old'],
    ['two places', 'NEW\nb\nNEW\n', undefined, '  - old'],
    ['no file', null, undefined, '  - old'],
  ])("of an external agent's edit has numbers only where they are sure: %s", async ([, file, line, shown]) => {
    const content = [{ type: 'diff', path: '/p/a', oldText: 'old', newText: 'NEW' }];
    const files = { folder: '/p', api: { readFile: async () => file } };
    const [diff] = await diffsOfEdit({ content, locations: [{ path: '/p/a', line }] }, files);
    expect(diffLines(diff, OPEN)).toContain(shown);
  });
});

test.for([
  'AssertionError: expected 1 to be 2',
  'E       assert 1 == 2',
  'src/a.ts(3,1): error TS2304: Cannot find name',
  'error[E0308]: mismatched types',
  '--- FAIL: TestSum (0.00s)',
  'not ok 57 - sums',
])('the folded output of a failure has its cause, %j, and its end', (cause) => {
  const output = `${numbered('ok - throws TypeError: case', 100)}${cause}\n${numbered('ok', 100)}1 failed\n[Exit code 1]`;
  const folded = outputLines({ output, isError: true }, FOLDED);
  expect(folded).toEqual(expect.arrayContaining([`  │ ${cause}`, '  │ 1 failed', '  │ [Exit code 1]']));
  expect(folded.join('\n').match(/\d+ more lines/g)).toEqual(['98 more lines', '93 more lines']);
  expect(outputLines({ output, isError: true }, OPEN)).toHaveLength(203);
});

test.for([
  ['by itself', (code) => `\`\`\`sh\n${code}\n\`\`\``],
  ['in a list', (code) => `1. Run:\n\n   \`\`\`\n${code.replace(/^/gm, '   ')}\n   \`\`\`\n2. Done.`],
  ['that is not closed', (code) => `Run:\n~~~\n${code}`],
])('a code block %s keeps its lines as they were written', ([, inMarkdown]) => {
  const code = `all:\n\tcc ${'-Wall  '.repeat(30)}a.c\n  end`;
  expect(markdownLines(inMarkdown(code), 40).join('\n')).toContain(`\n${code}\n`);
});

test('a host is asked for output only when a viewer asks, and one question at a time', async () => {
  const [running, answer, end] = [new RunningCommands(), deferred(), deferred()];
  const api = { peekOutput: vi.fn(() => answer.promise) };
  const command = running.track('/', { api, command: 'make' }, () => end.promise);
  expect(api.peekOutput).not.toHaveBeenCalled();
  expect([running.peek('/'), running.peek('/')].flat().map(({ output }) => output)).toEqual(['', '']);
  expect(api.peekOutput).toHaveBeenCalledOnce();
  answer.resolve('cc a.c');
  await expect.poll(() => running.peek('/')).toEqual([{ command: 'make', output: 'cc a.c' }]);
  end.resolve();
  await command;
  expect(running.peek('/')).toEqual([]);
});

test('opening draws again the last turn, and as much before it as is asked for', () => {
  const scrollback = new Scrollback();
  for (const turn of ['a', 'b']) {
    scrollback.add({ startsTurn: true, draw: () => [turn] }, 80);
    scrollback.add({ draw: ({ isOpen }) => [isOpen ? 'open' : 'folded'] }, 80);
  }
  expect(scrollback.redraw(true, 80, 1).filter(Boolean)).toEqual(['b', 'open']);
  expect(scrollback.redraw(false, 80, Infinity).filter(Boolean)).toEqual(['a', 'folded', 'b', 'folded']);
});

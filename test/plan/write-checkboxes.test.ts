import { describe, expect, test } from 'vitest';
import { selectTasks } from '../../src/orchestrator/select-tasks.ts';
import { withTasksMarked } from '../../src/plan/write-checkboxes.ts';
import { parsePlan } from '../../src/plan/parse.ts';
import { SAMPLES } from './samples.ts';

const mark = (bytes: Buffer, ids: string[], done = true) =>
  withTasksMarked(bytes, parsePlan('plan.md', bytes), new Set(ids), done);
const utf16le = (text: string) => Buffer.from(`\ufeff${text}`, 'utf16le');

describe.each<[string, (text: string) => Buffer]>([
  ['UTF-8', (text) => Buffer.from(text)],
  ['CRLF and a BOM', (text) => Buffer.from(`\ufeff${text.replaceAll('\n', '\r\n')}`)],
  ['UTF-16LE', utf16le],
  ['UTF-16BE', (text) => utf16le(text).swap16()],
])('in %s', (_, save) => {
  test.each<[keyof typeof SAMPLES, string[], Record<string, string>]>([
    ['spec-kit', ['T004'], { '[ ] T004 [P]': '[x] T004 [P]' }],
    ['kiro', ['2.1'], { '[ ] 2.1': '[x] 2.1' }],
    ['kiro', ['2.1', '2.3'], { '[ ] 2. ': '[x] 2. ', '[ ] 2.1': '[x] 2.1', '[ ] 2.3': '[x] 2.3' }],
    ['kiro', ['3.1-2'], { '[~] 3.1': '[x] 3.1' }],
    ['superpowers', ['task-1'], { '[ ] **Step 1': '[x] **Step 1', '[ ] **Step 2': '[x] **Step 2' }],
    ['cursor', ['board', 'clock'], { '"pending"': '"completed"', in_progress: 'completed' }],
    ['table', ['L-02', 'L-04'], { '待办（': '已完成（', 'X-9 | |': 'X-9 | 已完成|' }],
    ['checklist', ['sweep-2'], { '[ ] Sweep\n- [ ] Should': '[x] Sweep\n- [ ] Should' }],
    ['plan-mode', ['step-1'], {}],
    ['todo', ['oil-the-hinge'], {}],
  ])('%s marks %j, and changes nothing else', (dialect, ids, changes) => {
    const expected = Object.entries(changes).reduce<string>(
      (text, [from, to]) => text.replace(from, to),
      SAMPLES[dialect],
    );
    expect(mark(save(SAMPLES[dialect]), ids)).toEqual(save(expected));
  });
});

test('bytes that are not text stay as they are', () => {
  const table = (status: string) =>
    Buffer.from(`| ID | Task | Status |\n|-|-|-|\n| A1 | Caf\xe9 \xe2\x82 | ${status} |`, 'latin1');
  expect(mark(table('Not started'), ['A1'])).toEqual(table('done'));
});

test('clearing a task clears its parent too', () => {
  const open = Buffer.from('- [ ] 1. A\n  - [ ] 1.1 B');
  expect(mark(mark(open, ['1.1']), ['1.1'], false)).toEqual(open);
});

test('a plan with no marks says that a second run would repeat it', () => {
  const { warnings } = selectTasks(parsePlan('plan.md', Buffer.from(SAMPLES['plan-mode'])));
  expect(warnings).toEqual([{ line: 5, message: expect.stringContaining('a second run would repeat step-1, step-2') }]);
});

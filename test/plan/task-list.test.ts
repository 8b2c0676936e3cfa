import { expect, test } from 'vitest';
import { parsePlan } from '../../src/plan/parse.ts';
import { graphOf } from './graph-of.ts';

const parse = (source: string) => parsePlan('shed.plan.md', Buffer.from(source));

test.each([
  [
    'a roadmap that repeats the ids',
    '# PRD\n## Plots\n- [ ] F1-T1 A\n- [ ] F1-T2 B\n# Roadmap\n## May\n- [ ] F1-T2 B\n- [ ] F1-T1 A',
    ['F1-T1', 'F1-T2 < F1-T1'],
  ],
  ['checks that repeat the ids', '## Work\n- [ ] 1. A\n- [ ] 2. B\n## Definition of Done\n- [ ] 1. C', ['1', '2 < 1']],
  ['priorities', '- [ ] P0 A\n- [ ] P1 B\n- [ ] P1 C\n- [ ] P2 D\n- [ ] E', ['p0-a', 'p1-b', 'p1-c', 'p2-d', 'e']],
  [
    'one name on several boxes',
    '- [ ] S3 get\n- [ ] S3 put\n- [ ] S3 list\n- [ ] A',
    ['s3-get', 's3-put', 's3-list', 'a'],
  ],
  [
    'parents numbered 1.0',
    '- [ ] 1.0 A\n  - [x] 1.1 B\n  - [ ] 1.2 C\n- [ ] 2.0 D',
    ['1.1!', '1.2 < 1.1', '2.0 < 1.2'],
  ],
  ['a phase of validation', '## Phase 1: Build\n- [ ] A\n## Phase 2: Validation\n- [ ] B', ['a', 'b < a']],
  ['the checks of a phase', '## Phase 1: Build\n- [ ] A\n## Phase 1 Verification\n- [ ] B', ['a']],
  [
    'validation as a feature',
    '# PRD\n## Validation\n- [ ] A\n## Mail\n- [ ] B\n## Success Metrics\n- [ ] C',
    ['a', 'b < a'],
  ],
  ['tasks beside their criteria', '# 计划\n## 任务与验收\n- [ ] A\n- [ ] B', ['a', 'b']],
  [
    'stories and an open question',
    '# PRD\n### US-001: A\nAcceptance criteria:\n- [ ] B\n- [ ] C\n## Open Questions\n- [ ] Why?',
    ['US-001'],
  ],
  [
    'headings that only say Tasks',
    '## Phase 1: A\n### Tasks:\n- [ ] B\n## Phase 2: C\n### Tasks:\n- [ ] D',
    ['b', 'd < b'],
  ],
  [
    'phases that end with things to try',
    '# Plan\n## Phase 1: A\n### Tests\n- [ ] B\n## Phase 2: C\n### Tests\n- [ ] D',
    ['phase-1', 'phase-2 < phase-1'],
  ],
  ['boxes beside guardrails', '# Plan\n## Guardrails\n- [ ] No keys\n## Work\n- [ ] A', ['a']],
  ['a series with colons', '- [ ] T1: A\n- [ ] T2: B (depends on T1)', ['T1', 'T2 < T1']],
  ['named boxes and their checks', '- [ ] api: A\n## Acceptance Criteria\n- [ ] It works', ['api']],
  [
    'an ExecPlan with named entries',
    '## Progress\n- [x] M1: A\n- [ ] M2: B\n- [ ] (YYYY-MM-DD HH:MMZ) C\n## Decision Log',
    ['m1-a!', 'm2-b < m1-a', 'c < m2-b'],
  ],
  ['todos as boxes', '# Plan\n## Before\n- [ ] Z\n### To-dos\n- [ ] A\n- [ ] B', ['a', 'b < a']],
  [
    'todos without quotes',
    '---\noverview: Aim: speed\ntodos:\n  - id: a\n    content: Config: add a flag\n  - id: b\n    content: `run` is renamed\n---',
    ['a', 'b < a'],
  ],
  [
    'ids behind tags',
    '- [ ] [P] T001 A\n- [ ] T002[P] B\n- [ ] [US1] T003 C\n- [ ] ~~T004 D~~',
    ['T001', 'T002', 'T003 < T001 T002', 'T004? < T003'],
  ],
  [
    'sections that only speak of being done',
    '### Task 1: Add the ✅ badge\n### Task 2: B\nStatus: done when it loads\n### Task 3: C\n- status: completed | pending\n### Task 4: D ✅',
    ['task-1', 'task-2 < task-1', 'task-3 < task-2', 'task-4! < task-3'],
  ],
  [
    'steps and a summary of files',
    '# Plan\n## Step 1: A\n## Step 2: B\n## Files\n| Step | File | Status |\n|-|-|-|\n| 1 | a.ts | new |',
    ['step-1', 'step-2 < step-1'],
  ],
])('finds the work in %s', (_, source, graph) => {
  expect(graphOf(parse(source))).toEqual(graph);
});

test('a finished list beside open boxes gives a warning', () => {
  expect(parse('| ID | Task | Status |\n|-|-|-|\n| T1 | A | done |\n\n## Next\n- [ ] B').warnings).toEqual([
    { line: 6, message: expect.stringContaining('this box is open') },
  ]);
});

test('a short series of ids does not hide a long checklist', () => {
  const boxes = Array.from({ length: 16 }, (_, index) => `- [ ] Chore ${index}\n`).join('');
  expect(parse(`${boxes}## Keys\n- [ ] KEY_1 A\n- [ ] KEY_2 B\n- [ ] KEY_3 C`).tasks).toHaveLength(19);
});

test.each([
  ['## Task 1: A\n## More\n- [ ] B\n- [ ] C', '2 open boxes'],
  ['- [ ] a: A\n```\n- [ ] b: B\n', 'never closed'],
  ['## Phase 1: A\n```\n## Phase 2: B\n```\n## Phase 3: C', 'left open'],
])('the work that %j hides gives a warning', (source, message) => {
  expect(parse(source).warnings).toEqual([{ line: expect.any(Number), message: expect.stringContaining(message) }]);
});

test('a ticked entry with work remaining gives a warning', () => {
  expect(parse('## Progress\n- [x] Port it (completed: reads; remaining: writes)\n## Decision Log').warnings).toEqual([
    { line: 2, message: expect.stringContaining('remaining') },
  ]);
});

import { expect, test } from 'vitest';
import { withTasksMarked } from '../../src/plan/write-checkboxes.ts';
import { parsePlan } from '../../src/plan/parse.ts';
import { graphOf } from './graph-of.ts';

const parse = (source: string) => parsePlan('plan.md', Buffer.from(source));
const table = (header: string, ...rows: string[]) =>
  [header, header.replace(/[^|]+/g, '-'), ...rows].map((row) => `| ${row} |\n`).join('');

const HEADER = 'ID | Task | Depends on';
const WAVES = '```json\n{"waves":[{"tasks":["2.1","3.1"]},{"tasks":["2.2"]}]}\n```';
const STORIES = '## Phase 1: Setup\n- [ ] T001 A\n## Phase 2: US1\n- [ ] T002 B\n## Phase 3: US2\n- [ ] T003 C\n';
const CHAINED = ['T001', 'T002 < T001', 'T003 < T001 T002'];

test.each([
  [
    'a Chinese table',
    table(
      '序号 | 任务 | 依赖 | 当前状态',
      '1 | 甲 | 无 | 已完成',
      '2 | 乙 | 1，可与 3 并行 | 完成 50%',
      '3 | 丙 | 1 | 未完成',
    ),
    ['1!', '2 < 1', '3 < 1'],
  ],
  [
    'a Spanish table',
    table(
      'ID | Tarea | Depende de | Estado',
      'T1 | A | — | Finalizada',
      'T2 | B | — | Completo',
      'T3 | C | — | Pendiente',
      'T4 | D | T1 a T3 | En curso',
    ),
    ['T1!', 'T2!', 'T3', 'T4 < T1 T2 T3'],
  ],
  [
    'a Russian table',
    table(
      '№ | Задача | Статус',
      '1 | А | Выполнена',
      '2 | Б | Завершено',
      '3 | В | Не начата',
      '4 | Г | Заблокирована',
    ),
    ['1!', '2! < 1', '3 < 2', '4? < 3'],
  ],
  [
    'a note on what runs alongside',
    table(HEADER, 'T1 | A | none', 'T2 | B | T1; can run alongside T3', 'T3 | C | T2'),
    ['T1', 'T2 < T1', 'T3 < T2'],
  ],
  [
    'ids that are links',
    table('Task | Summary | Blocked by', '[job-1](a.md) | A | none', '[job-2](b.md) | B | [job-1](a.md)'),
    ['job-1', 'job-2 < job-1'],
  ],
  [
    'rows that name titles',
    table('Task | Depends on', 'Dig it | -', 'Sow it | Dig it', 'Reap | Dig it, Sow it'),
    ['dig-it', 'sow-it < dig-it', 'reap < dig-it sow-it'],
  ],
  [
    'a row that names a phase',
    `## Phase 1\n${table(HEADER, 'A1 | A | -', 'A2 | B | -')}## Phase 2\n${table(HEADER, 'B1 | C | Phase 1')}`,
    ['A1', 'A2', 'B1 < A1 A2'],
  ],
  [
    'sections that number afresh',
    `## A\n${table(HEADER, '1 | A | -', '2 | B | 1')}## B\n${table(HEADER, '1 | C | -', '2 | D | 1')}`,
    ['1', '2 < 1', '1-2', '2-2 < 1-2'],
  ],
  [
    'a column beside a diagram',
    `${table(HEADER, 'T1 | A | -', 'T2 | B | T1')}## Dependencies\nT2 --> T1`,
    ['T1', 'T2 < T1'],
  ],
  [
    'todos beside a diagram of modules',
    '---\ntodos:\n- {id: db, content: A}\n- {id: api, content: B, dependencies: [db]}\n---\n## Dependencies\napi --> db',
    ['db', 'api < db'],
  ],
  [
    'waves that leave out the set-up',
    `- [ ] 1. A\n- [ ] 2.1 B\n- [ ] 2.2 C\n- [ ] 3.1 D\n## Task Dependency Graph\n2 → 3\n${WAVES}`,
    ['1', '2.1 < 1', '2.2 < 2.1 3.1 1', '3.1 < 1'],
  ],
  [
    'a parent that depends',
    '- [ ] 1. A\n- [ ] 2. B\n- [ ] 3. C\n  - _Depends: 1_\n  - [ ] 3.1 D',
    ['1', '2 < 1', '3.1 < 2 1'],
  ],
  [
    'a closing table',
    `- [ ] T001 [P] A\n- [ ] T002 [P] B\n- [ ] T003 [P] C\n## Dependencies\n${table('Task | Depends on | Blocks', 'T002 | T001 | T003')}`,
    ['T001', 'T002 < T001', 'T003 < T002'],
  ],
  [
    'stories drawn downwards',
    `${STORIES}## Dependencies\n\`\`\`\nUS1 (after Setup)\n  ↓\nUS2 (needs the list)\n\`\`\``,
    CHAINED,
  ],
  ['a story whose line wraps', `${STORIES}## Dependencies\n- US2: after Setup, and the\n  list from US1`, CHAINED],
  [
    'a cell that says what it blocks',
    table(HEADER, 'T1 ✅ | A | -', 'T2 | B | T1; blocks T3', 'T3 | C | all except T1'),
    ['T1!', 'T2 < T1', 'T3 < T2'],
  ],
  [
    'Cyrillic ids',
    table('Этап | Название | Зависимости', 'Э1 | А | нет', 'Э2 | Б | нет', 'Э3 | В | Э1–Э2'),
    ['Э1', 'Э2', 'Э3 < Э1 Э2'],
  ],
])('orders %s', (_, source, graph) => {
  expect(graphOf(parse(source))).toEqual(graph);
});

test.each([
  ['no', 'yes'],
  ['в работе', 'готово'],
])('the status %j is marked %j', (open, done) => {
  const source = table('ID | Task | Done', `T1 | A | ${open}`);
  const marked = withTasksMarked(Buffer.from(source), parse(source), new Set(['T1']), true).toString();
  expect([marked, graphOf(parse(marked))]).toEqual([source.replace(open, done), ['T1!']]);
});

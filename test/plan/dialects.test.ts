import { describe, expect, test } from 'vitest';
import { selectTasks } from '../../src/orchestrator/select-tasks.ts';
import { parsePlan } from '../../src/plan/parse.ts';
import type { TaskOrdering } from '../../src/plan/plan.ts';
import { graphOf } from './graph-of.ts';
import { SAMPLES } from './samples.ts';

const parse = (source: string, order?: TaskOrdering) => parsePlan('plan.md', Buffer.from(source), order);

const GRAPHS: Record<keyof typeof SAMPLES, string[]> = {
  'spec-kit': [
    'T001!',
    'T002 < T001',
    'T003 < T001',
    'T004 < T002 T003',
    'T005 < T002 T003',
    'LINT-001 < T004 T005',
    'T007 < T002 T003',
    'T008 < T002 T003 LINT-001',
    'T009? < T007 T008',
    'T010 < T009',
  ],
  kiro: ['1!', '2.1 < 1', '2.2? < 2.1', '2.3 < 2.2', '3.1 < 2.3', '3.1-2 < 3.1', '4 < 3.1-2'],
  superpowers: ['task-1', 'task-2 < task-1', 'task-3! < task-2'],
  openspec: ['1.1.1', '1.2 < 1.1.1', '2.1 < 1.2', '3.1? < 2.1'],
  cursor: ['feed!', 'board < feed', 'bell?', 'clock'],
  'plan-mode': ['step-1', 'step-2 < step-1'],
  execplan: [
    'count-the-boxes!',
    'copy-the-scans-completed-maps-remaining < count-the-boxes',
    'drop-the-old-share < copy-the-scans-completed-maps-remaining',
  ],
  ralph: ['list-the-plots', 'assign-a-plot < list-the-plots'],
  headings: ['C-1!', 'C-2 < C-1'],
  table: ['L-01!', 'L-02 < L-01', 'L-03?', 'L-04 < L-01 L-02 L-03', 'L-05 < L-01 L-02 L-03 L-04'],
  checklist: [
    'sweep',
    'sweep-2',
    'should-we-paint-it?',
    'strip-the-felt < sweep sweep-2 should-we-paint-it',
    'lay-new-felt < strip-the-felt',
  ],
  todo: [
    'oil-the-hinge',
    'label-the-jars',
    'buy-a-ladder? < oil-the-hinge label-the-jars',
    'mend-the-gate! < buy-a-ladder',
  ],
  document: ['plan'],
};

describe.each(Object.entries(SAMPLES))('%s', (dialect, source) => {
  const graph = GRAPHS[dialect as keyof typeof SAMPLES];

  test('has its graph', () => {
    expect([parse(source).dialect, graphOf(parse(source))]).toEqual([dialect, graph]);
  });

  test('has the same graph however it was saved or typed', () => {
    const variants = [
      Buffer.from(`\ufeff${source.replaceAll('\n', '\r\n')}`),
      Buffer.from(`\ufeff${source}`, 'utf16le').swap16(),
      Buffer.from(
        source.replace(/^( {2})+/gm, (indent) => (dialect === 'cursor' ? indent : '\t'.repeat(indent.length / 2))),
      ),
      Buffer.from(source.replace(/^( *)- \[/gm, '$1* [').replaceAll('[x]', '[X]')),
      Buffer.from(source.replace(/^(#+|-) /gm, '$1\u00a0')),
      Buffer.from(source.replace(/^# /m, 'Exported on Monday\n---\n\n# ')),
      Buffer.from(source.replace('status:', 'Status :').replace('depends on T', 'Depends On T')),
    ];
    for (const bytes of variants) expect(graphOf(parsePlan('plan.md', bytes))).toEqual(graph);
  });

  test("takes myco's settings", () => {
    const settings = '---\nverify: make\norder: sequential\n';
    const plan = parse(source.startsWith('---') ? source.replace('---\n', settings) : `${settings}---\n${source}`);
    expect([plan.dialect, plan.settings.verify]).toEqual([dialect, 'make']);
    for (const [index, task] of plan.tasks.slice(1).entries()) expect(task.after).toContain(plan.tasks[index]!.id);
  });
});

test.each<[keyof typeof SAMPLES, [number, RegExp][]]>([
  ['spec-kit', [[22, /"T007" depends on "T006", which is not a task/]]],
  [
    'kiro',
    [
      [12, /will be run, although "3" is ticked/],
      [14, /\[~\] counts as not done/],
      [14, /although/],
      [14, /already used on line 12/],
    ],
  ],
  ['cursor', [[8, /"gone"/]]],
  ['table', [[8, /"X-9"/]]],
  ['superpowers', [[7, /"task-1" leaves a test failing on purpose/]]],
  ['document', [[1, /whole document is one task/]]],
])('%s warns of just what is odd', (dialect, expected) => {
  expect(parse(SAMPLES[dialect]).warnings).toEqual(
    expected.map(([line, message]) => ({ line, message: expect.stringMatching(message) })),
  );
});

test('every other checkbox is listed, with the reason', () => {
  expect(parse(SAMPLES['spec-kit']).ignored).toEqual([
    { line: 40, text: 'T004 An example', reason: 'in a code block or a comment' },
    { line: 45, text: 'The suite is green', reason: 'a check, not a task' },
  ]);
  expect(parse(SAMPLES.superpowers).ignored.map(({ reason }) => reason)).toContain('part of the brief of task-2');
});

test('a worker gets its own brief and the shared text, but not the other tasks', () => {
  const { context, tasks } = parse(SAMPLES.superpowers);
  expect(context).toMatch(/Stop the timer drifting[^]*Someone has read it/);
  expect(context).not.toContain('Step 1');
  expect(tasks[0]?.body).toMatch(/Task 9: Quoted[^]*Expected: FAIL$/);
  expect(parse(SAMPLES.kiro).tasks[1]?.body).toMatch(/part of 2: Tides\s+- Heights are in metres/);
  expect(parse(SAMPLES.table).tasks[1]?.body).toBe('用软布。');
  expect(parse(SAMPLES.execplan).context).toBe(SAMPLES.execplan.trim());
  expect(parse(SAMPLES.cursor).context).toMatch(/^Show: the next ferry\n\n# Ferry times/);
});

test('files are clean paths', () => {
  const filesOf = (source: string) => parse(source).tasks.flatMap(({ files }) => files);
  expect(filesOf(SAMPLES.superpowers)).toEqual(['test/timer.test.ts', 'src/timer.ts']);
  expect(filesOf(SAMPLES['plan-mode'])).toEqual(['src/hours.ts', 'web/settings.vue']);
  const prose =
    'Use Node.js and/or `npm run a/b.js` on /api/x.json, see https://x.test/a.md, in ./lib/a.go:3, `app/[id]/**` and **docs/b.md**.';
  expect(filesOf(`- [ ] T001 ${prose}`)).toEqual(['lib/a.go', 'app/[id]/**', 'docs/b.md']);
});

test.each([
  ['- [ ] a: A\n  - Verify: NONE', 'none'],
  ['- [ ] T001 A\n  - Verify: None', 'none'],
  ['### Task 1: A\n\n**Verify:** none\n\n### Task 2: B', 'none'],
  ['- [ ] T001 Write a failing test for the rota', 'none'],
  ['- [ ] T001 Contract test for the rota (must fail)', 'none'],
  ['- [ ] T001 A\n  - verify: make a', 'make a'],
  ['- [ ] T001 A\n  - Verify: the page loads', undefined],
  ['- [ ] T001 Write a failing test, then fix the rota', undefined],
  ['- [ ] T001 Fix the failing test', undefined],
  ['- [ ] T001 Test that a login must fail with a bad password', undefined],
])('the gate of %j is %s', (source, verify) => {
  expect(parse(source).tasks[0]?.verify).toBe(verify);
});

const WAVES = '```json\n{"waves":[{"tasks":["1.1","2.1"]},{"tasks":["1.2"]}]}\n```';
const STORIES =
  '## Phase 1: Setup\n- [ ] T001 A\n## Phase 2: User Story 1\n- [ ] T002 B\n## Phase 3: User Story 2\n- [ ] T003 C\n';
const CHAINED = ['T001', 'T002 < T001', 'T003 < T001 T002'];

test.each([
  [
    'waves, and a checkpoint in none',
    `- [ ] 1. A\n  - [ ] 1.1 B\n  - [ ] 1.2 C\n- [ ] 2.1 D\n- [ ] 3. Checkpoint\n\n${WAVES}`,
    ['1.1', '1.2 < 1.1 2.1', '2.1', '3 < 1.1 1.2 2.1'],
  ],
  [
    '(P) and Depends',
    '- [ ] 1. A\n- [ ] 1.1 (P) B\n- [ ] 1.2 (P) C\n- [ ] 1.3 (P) D\n  - _Depends: 1.1_',
    ['1.1', '1.2', '1.3 < 1.1'],
  ],
  ['stories that nothing frees', STORIES, ['T001', 'T002 < T001', 'T003 < T002']],
  [
    'stories chained in a table',
    `${STORIES}## Dependencies\n| Story | Depends on |\n|-|-|\n| US1 | none |\n| US2 | US1 |`,
    ['T001', 'T002 < T001', 'T003 < T002'],
  ],
  ['stories chained in a fence', `${STORIES}## Dependencies\n\`\`\`\nUS2: after Setup\nUS1 → US2\n\`\`\``, CHAINED],
  [
    'a closing section',
    '- [ ] T001 [P] A\n- [ ] T002 [P] B\n- [ ] T003 [P] C\n## Dependencies\n- T001 blocks T002\n- T003 depends on T001-T002',
    ['T001', 'T002 < T001', 'T003 < T001 T002'],
  ],
  [
    'a wildcard in an arrow chain',
    '## A (parallel)\n- [ ] **T1.1** A\n- [ ] **T1.2** B\n- [ ] **T2.1** C\n## Order\nT1.* → T2.1',
    ['T1.1', 'T1.2', 'T2.1 < T1.1 T1.2'],
  ],
  [
    'a dependency on a later task',
    '- [ ] T001 A (depends on T002)\n- [ ] T002 B\n- [ ] T003 C',
    ['T001 < T002', 'T002', 'T003 < T001'],
  ],
  [
    'a range of stories',
    `${STORIES}## Phase 4: US3\n- [ ] T004 D\n## Dependencies\n- US2: after Setup\n- US3: after US1–US2`,
    ['T001', 'T002 < T001', 'T003 < T001', 'T004 < T001 T002 T003'],
  ],
  ['a PRD whose boxes say how to verify them', '# PRD\n- [ ] A\n  - Verify: it loads\n- [ ] B', ['a', 'b < a']],
  ['todos that declare nothing', '---\ntodos:\n- {id: a, content: A}\n- {id: b, content: B}\n---', ['a', 'b < a']],
  ['a list that says it is sequential', 'Do these in order.\n\n- [ ] A\n- [ ] B', ['a', 'b < a']],
  ['categories, which are not ids', '- [ ] fix: A\n- [ ] fix: B', ['fix-a', 'fix-b']],
  ['numbers that are not ids', '- [ ] 404 page\n- [ ] S3 upload', ['404-page', 's3-upload']],
  [
    'a table in an unknown language',
    '| Tunnus | Työ | Edeltäjät |\n|-|-|-|\n| K1 | Pese | - |\n| K2 | Kuivaa | K1 |',
    ['K1', 'K2 < K1'],
  ],
  [
    'boxes in the id column',
    '| ID | Task | Needs |\n|-|-|-|\n| [x] K1 | A | |\n| [ ] K2 | B | K1 |',
    ['K1!', 'K2 < K1'],
  ],
  ['boxes in headings', '# Plan\n## [x] Wash\n## [ ] Dry', ['wash!', 'dry < wash']],
  [
    'steps and a list of things to try',
    '# Plan\n## Step 1: A\n## Step 2: B\n## Testing\n- [ ] It works',
    ['step-1', 'step-2 < step-1'],
  ],
  [
    'tags and subjects',
    '- [ ] (Round 2, deferred) A\n- [ ] Optional arguments\n- [ ] B [blocked by legal]',
    ['round-2-deferred-a?', 'optional-arguments', 'b-blocked-by-legal?'],
  ],
  ['Pending as the only open list', '# TODO\n## Pending\n- a\n## Done\n- b', ['a', 'b! < a']],
])('reads %s', (_, source, graph) => {
  expect(graphOf(parse(source))).toEqual(graph);
});

test('the order "declared" keeps only the edges that the plan states', () => {
  expect(graphOf(parse(SAMPLES['spec-kit'], 'declared')).filter((task) => task.includes('<'))).toEqual([
    'T007 < T002 T003',
  ]);
});

test.each([
  [
    '| ID | Task | Depends on |\n|-|-|-|\n| A1 | A | A2 |\n| A2 | B | A1 |',
    'plan.md:3: these tasks form a cycle: A1 after A2 after A1',
  ],
  ['- [ ] T001 A (depends on T002)\n- [ ] T002 B (depends on T001)', 'T001 after T002 after T001'],
  ['# ExecPlans\n## How to use ExecPlans\n## Progress\n- [ ] A sample', 'rulebook'],
  [Array.from({ length: 40 }, (_, depth) => `${'  '.repeat(depth)}- [ ] A`).join('\n'), 'nest over 30 deep'],
  [`---\na: ${'['.repeat(5000)}\n---`, 'front matter'],
  ['x'.repeat(50_001), 'over 50,000 characters'],
  ['\n'.repeat(100_001), 'over 100,000 lines'],
])('refusal %#', (source, message) => {
  expect(() => parse(source)).toThrow(message);
});

describe('a task that is set aside', () => {
  test('holds up no other, and runs when it is named', () => {
    const plan = parse(SAMPLES.kiro);
    expect(graphOf(selectTasks(plan)).slice(0, 2)).toEqual(['2.1', '2.3 < 2.1']);
    expect(graphOf(selectTasks(plan, ['2.2']))).toEqual(['2.2?']);
  });

  test('is named when a task that depends on it runs', () => {
    expect(selectTasks(parse(SAMPLES.table)).warnings).toContainEqual({
      line: 8,
      message: '"L-04" will run without "L-03", which is set aside (blocked).',
    });
  });

  test('gets advice when it is all that is open', () => {
    const { tasks, warnings } = selectTasks(parse('- [x] 1. A\n- [ ]* 2. B'));
    expect([tasks, warnings]).toEqual([[], [{ line: 2, message: expect.stringContaining('--only 2') }]]);
  });
});

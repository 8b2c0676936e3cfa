import { expect, test } from 'vitest';
import { withTasksMarked } from '../../src/plan/write-checkboxes.ts';
import { parsePlan } from '../../src/plan/parse.ts';
import { graphOf } from './graph-of.ts';

const parse = (source: string) => parsePlan('plan.md', Buffer.from(source));

const ROADMAP = `# Draughts

- [ ] **Phase 1: Engine** - the rules
- [ ] **Phase 2: Board**

## Details

### Phase 1: Engine
**Depends on**: Nothing

- [ ] Moves
- [x] Captures

### Phase 2: Board
**Depends on**: Phase 1

Draw the squares.
`;

test('each item of a summary is one task, with its section as its brief and its marks', () => {
  const plan = parse(ROADMAP);
  expect([plan.dialect, graphOf(plan), plan.warnings]).toEqual(['summary', ['phase-1', 'phase-2 < phase-1'], []]);
  expect(plan.tasks.map(({ body }) => body)).toEqual([
    expect.stringContaining('Moves'),
    expect.stringContaining('squares'),
  ]);
  expect(plan.context).not.toMatch(/Moves|squares/);
  expect(withTasksMarked(Buffer.from(ROADMAP), plan, new Set(['phase-1']), true).toString()).toBe(
    ROADMAP.replace('[ ] **Phase 1', '[x] **Phase 1').replace('[ ] Moves', '[x] Moves'),
  );
});

test.each([
  [
    'titles alone',
    '- [ ] Engine\n- [ ] [Board](#board)\n## Engine\n**Depends on**: Board\n- [ ] Moves\n## Board\nDraw.',
    ['engine < board', 'board'],
  ],
  [
    'a dependency on a later phase',
    '- [ ] Phase 1: A\n- [ ] Phase 2: B\n## Phase 1: A\n**Depends on:** Phase 2 (B)\n## Phase 2: B',
    ['phase-1 < phase-2', 'phase-2'],
  ],
  [
    'a phase that the list lacks, and an item with no section',
    '- [x] Phase 1\n- [ ] Phase 2\n- [ ] Launch\n## Phase 1: A\n## Phase 1.1: B\n## Phase 2: C',
    ['phase-1!', 'phase-1.1 < phase-1', 'phase-2 < phase-1.1', 'launch < phase-2'],
  ],
  ['ids', '- [ ] T1: A\n- [ ] T2: B\n## T1: A\n- [ ] Step\n## T2: B\nDepends on: T1', ['T1', 'T2 < T1']],
  [
    'finer tasks',
    '- [ ] Phase 1\n- [ ] Phase 2\n## Phase 1\n- [ ] T001 A\n## Phase 2\n- [ ] T002 B\n- [ ] T003 C',
    ['T001', 'T002 < T001', 'T003 < T002'],
  ],
  [
    'more boxes elsewhere than in it',
    '- [ ] Dig\n- [ ] Sow\n## Dig\n- [ ] Beds\n## Sow\n- [ ] Peas\n## Shed\n- [ ] Oil\n- [ ] Felt\n- [ ] Lock',
    ['dig', 'sow < dig', 'oil < sow', 'felt < oil', 'lock < felt'],
  ],
  [
    'its sections above it, of which it lacks one',
    '## Phase 1: A\n- [ ] Beds\n## Phase 2: B\n## Phase 3: C\n- [ ] Peas\n## Status\n- [ ] Phase 1\n- [ ] Phase 2',
    ['phase-1', 'phase-2 < phase-1', 'phase-3 < phase-2'],
  ],
  [
    'bold lines for sections',
    '- [ ] Phase 1: A\n- [ ] Phase 2: B\n\n**Phase 1: A**\n- [ ] Beds\n\n**Phase 2: B**\n- [ ] Peas',
    ['phase-1', 'phase-2 < phase-1'],
  ],
  ["myco's own form", '- [ ] api: Serve\n- [ ] ui: Draw\n## api\nREST.\n## ui\nPlain.', ['api', 'ui']],
])('reads a summary with %s', (_, source, graph) => {
  expect(graphOf(parse(source))).toEqual(graph);
});

test('a lone task that names a section of other tasks gets a warning', () => {
  expect(parse('- [ ] Dig\n## Sow\n- [ ] Peas\n## Dig\n- [ ] Beds').warnings).toEqual([
    { line: 1, message: expect.stringContaining('the boxes under "Dig" all run') },
  ]);
});

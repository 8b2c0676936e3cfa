import { expect, test } from 'vitest';
import { withTasksMarked } from '../../src/plan/write-checkboxes.ts';
import { parsePlan } from '../../src/plan/parse.ts';
import { graphOf } from './graph-of.ts';

const parse = (source: string, name = 'prd.json') => parsePlan(name, Buffer.from(source));
const marked = (source: string, ids: string[], name?: string) =>
  withTasksMarked(Buffer.from(source), parse(source, name), new Set(ids), true).toString();

const PRD = {
  project: 'Marées',
  userStories: [
    { id: 'US-1', title: 'Chart é🌊', priority: 10, notes: 'Keep "passes": false here', passes: false },
    {
      id: 'US-2',
      title: 'Fetch',
      description: 'By port.',
      acceptanceCriteria: ['It caches'],
      priority: 2,
      passes: false,
    },
    { id: 'US-3', title: 'Start', priority: 1, passes: true },
  ],
};

test.each([undefined, 2, '\t'])('stories run by priority, and only `passes` changes, with the indent %j', (indent) => {
  const textOf = (prd: object) => `\ufeff${JSON.stringify(prd, null, indent).replaceAll('\n', '\r\n')}`;
  const plan = parse(textOf(PRD));
  expect([graphOf(plan), plan.context]).toEqual([['US-3!', 'US-2 < US-3', 'US-1 < US-2'], 'Project: Marées']);
  expect(plan.tasks[1]?.body).toBe('Description: By port.\n\nAcceptance criteria:\n- It caches');
  expect(plan.tasks[2]?.body).toContain('Keep "passes"');
  const [first, ...rest] = PRD.userStories;
  expect(marked(textOf(PRD), ['US-1'])).toBe(textOf({ ...PRD, userStories: [{ ...first, passes: true }, ...rest] }));
});

test.each([
  [
    '[{"description": "Dig", "steps": ["a"], "passes": false}, {"description": "Sow", "passes": false}]',
    ['dig', 'sow < dig'],
  ],
  [
    '{"phases": [{"name": "A", "tasks": [{"id": 1, "name": "B", "status": "done"}, {"id": 2, "name": "C"}]}]}',
    ['1!', '2 < 1'],
  ],
  ['{"user_stories": [{"id": "a", "title": "A", "depends_on": ["b"]}, {"id": "b", "title": "B"}]}', ['a < b', 'b']],
  ['{"stories": [{"title": "A", "priority": "low"}, {"title": "B", "priority": "High"}]}', ['a', 'b < a']],
  [
    '[{"title": "A", "passes": true, "tasks": [{"title": "X", "status": "todo"}]}, {"title": "B", "passes": false, "tasks": [{"title": "Y", "done": true}]}]',
    ['a!', 'b < a'],
  ],
  [
    '{"epics": [{"status": "done", "stories": [{"title": "A", "passes": false}]}, {"status": "deferred", "stories": [{"title": "B", "passes": false}]}]}',
    ['a!', 'b? < a'],
  ],
  [
    '{"phases": [{"id": 1, "dependsOn": [2], "tasks": [{"id": 2, "title": "A"}]}, {"id": 2, "tasks": [{"id": 1, "title": "B"}]}]}',
    ['2 < 1', '1'],
  ],
])('reads %s', (source, graph) => {
  expect(graphOf(parse(source))).toEqual(graph);
});

test('a list in YAML is read and marked alike', () => {
  const source = 'tasks:\n  - title: Dig\n    completed: false # soon\n';
  expect(marked(source, ['dig'], 'tasks.yaml')).toBe(source.replace('false', 'true'));
});

test.each([
  ['{\n"userStories": [],\n}', 'prd.json:3: this is not valid JSON'],
  ['{"name": "app", "files": ["a"]}', 'no list of stories. Its keys are name, files'],
  ['{"packages": [{"name": "core", "status": "beta"}]}', 'no list of stories'],
  ['{"userStories": []}', 'is empty'],
  ['[\n{"passes": false}]', 'prd.json:2: this story has no "title"'],
  ['[{"title": "A", "passes": []}]', '"passes" must be true or false'],
  [`${'['.repeat(5000)}${']'.repeat(5000)}`, 'prd.json:1: '],
])('%.40s is refused', (source, message) => {
  expect(() => parse(source)).toThrow(message);
});

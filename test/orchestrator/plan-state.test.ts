import fc from 'fast-check';
import { expect, test } from 'vitest';
import { PlanState, type PlanNode } from '../../src/orchestrator/plan-state.ts';
import { subgraph } from '../../src/plan/graph.ts';

const task = (id: string, more: Partial<PlanNode> = {}): PlanNode => ({ id, after: [], files: [], ...more });
const graph = (edges: Record<string, string[]>) => Object.entries(edges).map(([id, after]) => task(id, { after }));
const ids = (tasks: PlanNode[]) => tasks.map(({ id }) => id);
const start = (plan: PlanState<PlanNode>, room?: number) => ids(plan.startReady(room).started);

test('the head of the longest chain starts first, then file order, and only as many as there is room for', () => {
  const plan = new PlanState(
    graph({ lone: [], other: [], short: [], s2: ['short'], long: [], l2: ['long'], l3: ['l2'] }),
  );
  expect(start(plan, 3)).toEqual(['long', 'short', 'lone']);
  expect(start(plan, 0)).toEqual([]);
  expect(start(plan)).toEqual(['other']);
});

test('an order that runs through a dropped task still holds', () => {
  expect(subgraph(graph({ a: [], b: ['a'], c: ['b'] }), ({ id }) => id !== 'b')).toEqual(graph({ a: [], c: ['a'] }));
});

test('tasks that share a file take turns, and one that a resume interrupted goes first', () => {
  const tasks = [task('a', { files: ['src/x.ts'] }), task('b', { files: ['src/'] }), task('c', { files: ['docs/'] })];
  const plan = new PlanState(tasks, ({ id }) => ({ started: id === 'b', ended: undefined }));
  const { started, blocked } = plan.startReady();
  expect(ids(started)).toEqual(['b', 'c']);
  expect([...blocked].map(ids)).toEqual([['a', 'b']]);
  expect(start(plan)).toEqual([]);
  plan.end('b', 'failed');
  expect(start(plan)).toEqual(['a']);
});

test.each([
  ['done', ['command', 'other']],
  ['failed', []],
  ['cancelled', []],
] as const)('on a red base one worker runs alone, and when it is %s, %j start', (status, next) => {
  const plan = new PlanState([task('command', { run: 'make' }), task('fixer'), task('other')]);
  plan.markBaseRed();
  expect(start(plan)).toEqual(['fixer']);
  expect(start(plan)).toEqual([]);
  plan.end('fixer', status);
  expect(start(plan)).toEqual(next);
});

test('a task that is cancelled before it starts, or only stopped, has not used up the one try at a red base', () => {
  const plan = new PlanState(graph({ a: [], b: [], c: [] }));
  plan.markBaseRed();
  plan.end('a', 'cancelled');
  expect(start(plan)).toEqual(['b']);
  plan.requeue('b');
  expect(start(plan)).toEqual(['b']);
});

test('a resumed plan whose red base a task has already fixed runs in parallel', () => {
  const plan = new PlanState(graph({ a: [], b: [], c: [] }), ({ id }) => ({
    started: id === 'a',
    ended: id === 'a' ? 'done' : undefined,
  }));
  plan.markBaseRed();
  expect(start(plan)).toEqual(['b', 'c']);
});

test('a task that is queued again with a new edge starts once that task is done', () => {
  const plan = new PlanState(graph({ a: [], b: [] }));
  expect(start(plan)).toEqual(['a', 'b']);
  expect(plan.whyNotWaitFor('b', ['a'])).toBeUndefined();
  plan.requeue('b');
  plan.addEdges('b', ['a']);
  expect(start(plan)).toEqual([]);
  plan.end('a', 'done');
  expect(start(plan)).toEqual(['b']);
});

test.each([
  ['nowhere', 'not an open task'],
  ['a', 'cycle'],
  ['c', 'cycle'],
  ['broken', 'will not be'],
])('a task cannot wait for %s', (other, reason) => {
  const plan = new PlanState(graph({ a: [], b: ['a'], c: ['b'], broken: [] }));
  start(plan);
  plan.end('broken', 'failed');
  expect(plan.whyNotWaitFor('a', [other])).toContain(reason);
});

test('in any graph and any order of endings, a task runs once if all before it passed, and never beside one with its file', () => {
  const shape = fc.record({ edges: fc.array(fc.nat(), { maxLength: 3 }), fails: fc.boolean(), file: fc.nat(5) });
  const property = fc.property(
    fc.array(shape, { minLength: 1, maxLength: 15 }),
    fc.infiniteStream(fc.nat()),
    (shapes, picks) => {
      const tasks = shapes.map(({ edges, fails, file }, at) => ({
        id: `t${at}`,
        fails,
        files: file < 3 ? [`file${file}`] : [],
        after: at ? [...new Set(edges.map((edge) => `t${edge % at}`))] : [],
      }));
      const plan = new PlanState(tasks);
      const running = plan.startReady().started;
      const ran: string[] = [];
      while (running.length > 0) {
        const files = running.flatMap((each) => each.files);
        expect(files).toEqual([...new Set(files)]);
        const [{ id, fails }] = running.splice((picks.next().value as number) % running.length, 1) as [
          (typeof tasks)[0],
        ];
        ran.push(id);
        plan.end(id, fails ? 'failed' : 'done');
        plan.skipBehind(id);
        running.push(...plan.startReady().started);
      }
      for (const { id, after, fails } of tasks) {
        const mayRun = after.every((other) => plan.progress.get(other) === 'done');
        expect(plan.progress.get(id)).toBe(mayRun ? (fails ? 'failed' : 'done') : 'skipped');
        expect(ran.filter((other) => other === id)).toHaveLength(mayRun ? 1 : 0);
      }
    },
  );
  fc.assert(property, { seed: 3 });
});

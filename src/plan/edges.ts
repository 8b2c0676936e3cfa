import type { ParsedTask, Link } from './reader.ts';
import { dependentsOf, findCycle, type GraphNode } from './graph.ts';
import type { Diagnostics, TaskOrdering, Task, Wait } from './plan.ts';

const MAX_EDGES = 10_000_000;

type Edges = Pick<Task, 'id' | 'line' | 'after' | 'waits'>;

/**
 * Settles what each task waits for, and refuses a cycle. Unless the plan is `strict`, a cycle that comes only from where
 * the tasks stand is no error: what the plan states wins.
 */
export function settleEdges(
  ids: Map<ParsedTask, string>,
  order: TaskOrdering | undefined,
  strict: boolean,
  diagnostics: Diagnostics,
): Map<ParsedTask, Edges> {
  const keeps = ({ source }: Link): boolean =>
    !order || source === 'stated' || (source === 'schedule' && order === 'declared');
  const edges = edgesOf(ids, keeps, diagnostics);
  if (order === 'sequential') chain([...edges.values()], 'sequential order');
  const [clash] = findCycle([...edges.values()]);
  if (!clash) return edges;
  if (strict) refuseCycle([...edges.values()], diagnostics);

  const stated = edgesOf(ids, ({ source }) => source === 'stated', diagnostics);
  refuseCycle([...stated.values()], diagnostics);
  chain(withLateOnesMoved([...stated.values()]), 'listed order');
  const message = `"${clash.id}" is in a dependency that goes against the order of the file, so tasks run one at a time.`;
  diagnostics.warn(clash.line, message);
  return stated;
}

function edgesOf(
  ids: Map<ParsedTask, string>,
  keeps: (link: Link) => boolean,
  diagnostics: Diagnostics,
): Map<ParsedTask, Edges> {
  const shared = new Map<Link, Wait>();
  let count = 0;
  const edges = new Map<ParsedTask, Edges>();
  for (const [draft, id] of ids) {
    const line = draft.start + 1;
    const links = draft.links.filter((link) => link.to.length > 0 && keeps(link));
    count += links.reduce((sum, { to }) => sum + to.length, 0);
    if (count > MAX_EDGES)
      throw diagnostics.invalid(line, 'the plan has over 10 million edges.', 'Split it into several.');
    const waits = links.map((link) => {
      const { to, reason, source } = link;
      const wait = shared.get(link) ?? {
        after: [...new Set(to)].map((other) => ids.get(other) ?? ''),
        reason,
        declared: source === 'stated',
      };
      shared.set(link, wait);
      return wait;
    });
    edges.set(draft, { id, line, waits, after: unionOf(waits) });
  }
  return edges;
}

function unionOf(waits: Wait[]): string[] {
  const [first, second] = waits;
  if (first && !second) return first.after;
  const union = new Set<string>();
  for (const { after } of waits) for (const id of after) union.add(id);
  return [...union];
}

function chain(tasks: Edges[], reason: string): void {
  for (const [index, task] of tasks.entries()) {
    const previous = tasks[index - 1];
    if (!previous || task.after.includes(previous.id)) continue;
    task.waits.push({ after: [previous.id], reason, declared: false });
    task.after = unionOf(task.waits);
  }
}

/** File order, except that a task which waits for a later one comes just after that. */
function withLateOnesMoved<N extends GraphNode>(nodes: N[]): N[] {
  const dependents = dependentsOf(nodes);
  // Its own turn in the file is one more thing that a node waits for.
  const unmet = new Map(nodes.map((node) => [node, node.after.length + 1]));
  const ordered: N[] = [];
  for (const turn of nodes) {
    const queue = [turn];
    for (const node of queue) {
      const left = (unmet.get(node) ?? 0) - 1;
      unmet.set(node, left);
      if (left > 0) continue;
      ordered.push(node);
      queue.push(...(dependents.get(node.id) ?? []));
    }
  }
  return ordered;
}

function refuseCycle(tasks: Edges[], diagnostics: Diagnostics): void {
  const cycle = findCycle(tasks);
  if (!cycle[0]) return;
  const ring = [...cycle, cycle[0]].map((task) => task.id).join(' after ');
  throw diagnostics.invalid(cycle[0].line, `these tasks form a cycle: ${ring}.`, 'Remove one of those dependencies.');
}

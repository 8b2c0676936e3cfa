import { getOrCreate } from '../core/maps.ts';
import { dependentsOf, findCycle, type GraphNode } from './graph.ts';
import type { Diagnostics, Task, TaskOrdering, Wait } from './plan.ts';
import type { ParsedTask, TaskLink } from './reader.ts';

const MAX_EDGES = 10_000_000;

export type Edges = Pick<Task, 'id' | 'line' | 'after' | 'waits'>;

/**
 * Turns links into each task's final dependencies, and throws on a cycle. Unless `strict` is set, a cycle caused only
 * by the file's layout is a warning: the stated dependencies are kept, and the tasks run one at a time.
 */
export function resolveEdges(
  ids: Map<ParsedTask, string>,
  order: TaskOrdering | undefined,
  strict: boolean,
  diagnostics: Diagnostics,
): Map<ParsedTask, Edges> {
  const keeps = ({ origin }: TaskLink): boolean =>
    !order || origin === 'stated' || (origin === 'schedule' && order === 'declared');
  const edges = buildEdges(ids, keeps, diagnostics);
  if (order === 'sequential') chainInOrder([...edges.values()], 'sequential order');
  const [inCycle] = findCycle([...edges.values()]);
  if (!inCycle) return edges;
  if (strict) refuseCycle([...edges.values()], diagnostics);

  const stated = buildEdges(ids, ({ origin }) => origin === 'stated', diagnostics);
  refuseCycle([...stated.values()], diagnostics);
  chainInOrder(withLateOnesMoved([...stated.values()]), 'listed order');
  const message = `"${inCycle.id}" is in a dependency that goes against the order of the file, so tasks run one at a time.`;
  diagnostics.warn(inCycle.line, message);
  return stated;
}

function buildEdges(
  ids: Map<ParsedTask, string>,
  keeps: (link: TaskLink) => boolean,
  diagnostics: Diagnostics,
): Map<ParsedTask, Edges> {
  const shared = new Map<TaskLink, Wait>();
  const waitFor = ({ to, reason, origin }: TaskLink): Wait => {
    const after = [...new Set(to)].map((other) => ids.get(other) ?? '');
    return { after, reason, declared: origin === 'stated' };
  };
  let count = 0;
  const edges = new Map<ParsedTask, Edges>();
  for (const [task, id] of ids) {
    const line = task.start + 1;
    const links = task.links.filter((link) => link.to.length > 0 && keeps(link));
    count += links.reduce((sum, { to }) => sum + to.length, 0);
    if (count > MAX_EDGES) throw diagnostics.tooLarge(line, '10 million edges');
    const waits = links.map((link) => getOrCreate(shared, link, () => waitFor(link)));
    edges.set(task, { id, line, waits, after: unionOf(waits) });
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

function chainInOrder(tasks: Edges[], reason: string): void {
  for (const [index, task] of tasks.entries()) {
    const previous = tasks[index - 1];
    if (!previous || task.after.includes(previous.id)) continue;
    task.waits.push({ after: [previous.id], reason, declared: false });
    task.after = unionOf(task.waits);
  }
}

/** The nodes in file order, except that a node which waits for a later one is moved to just after it. */
function withLateOnesMoved<N extends GraphNode>(nodes: N[]): N[] {
  const dependents = dependentsOf(nodes);
  // The extra 1 keeps a node back until the loop below has reached its own position in the file.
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
  const path = [...cycle, cycle[0]].map((task) => task.id).join(' after ');
  throw diagnostics.invalid(cycle[0].line, `these tasks form a cycle: ${path}.`, 'Remove one of those dependencies.');
}

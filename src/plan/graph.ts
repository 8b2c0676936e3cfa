/* Algorithms on the graph of task dependencies. */
import { groupBy } from '../core/maps.ts';

/** A task, reduced to its id and the ids of the tasks that it waits for. */
export interface GraphNode {
  id: string;
  after: readonly string[];
}

export function dependentsOf<N extends GraphNode>(nodes: readonly N[]): Map<string, N[]> {
  const dependents = new Map(nodes.map((node) => [node.id, [] as N[]]));
  for (const node of nodes) for (const id of node.after) dependents.get(id)?.push(node);
  return dependents;
}

/** Sorts nodes so that each follows all that it waits for. Nodes in a cycle, or waiting for one, are left out. */
export function topologicalSort<N extends GraphNode>(nodes: readonly N[]): N[] {
  // Nodes that share an `after` array are counted once. Otherwise M nodes that wait for N would cost M × N steps.
  const waiting = new Map(nodes.map(({ id }) => [id, [] as { nodes: N[]; unmet: number }[]]));
  for (const [after, sharing] of groupBy(nodes, (node) => node.after)) {
    const stage = { nodes: sharing, unmet: after.length };
    for (const id of after) waiting.get(id)?.push(stage);
  }

  const ordered = nodes.filter((node) => node.after.length === 0);
  for (const { id } of ordered) {
    for (const stage of waiting.get(id) ?? []) if (--stage.unmet === 0) ordered.push(...stage.nodes);
  }
  return ordered;
}

/** Computes each node's value from those of its dependencies. `gather` runs once for nodes that share an `after`. */
export function propagate<N extends GraphNode, Value, Gathered>(
  nodes: readonly N[],
  gather: (values: Value[]) => Gathered,
  valueOf: (node: N, gathered: Gathered) => Value,
): Map<string, Value> {
  const values = new Map<string, Value>();
  const known = new Map<GraphNode['after'], Gathered>();
  for (const node of topologicalSort(nodes)) {
    const gathered =
      known.get(node.after) ?? gather(node.after.map((id) => values.get(id)).filter((value) => value !== undefined));
    known.set(node.after, gathered);
    values.set(node.id, valueOf(node, gathered));
  }
  return values;
}

/** Returns the nodes of one cycle, each waiting for the next and the last for the first. Empty if there is no cycle. */
export function findCycle<N extends GraphNode>(nodes: readonly N[]): N[] {
  const orderable = new Set(topologicalSort(nodes));
  const stuck = new Map(nodes.filter((node) => !orderable.has(node)).map((node) => [node.id, node]));
  const path = new Set<N>();
  let [node] = stuck.values();
  while (node && !path.has(node)) {
    path.add(node);
    node = node.after.map((id) => stuck.get(id)).find(Boolean);
  }
  return node ? [...path].slice([...path].indexOf(node)) : [];
}

/** For each node, how many nodes are on the longest chain that starts with it. */
export function chainLengths(nodes: readonly GraphNode[]): Map<string, number> {
  const lengths = new Map(nodes.map((node) => [node.id, 1]));
  for (const node of topologicalSort(nodes).reverse()) {
    const through = 1 + (lengths.get(node.id) ?? 0);
    for (const id of node.after) lengths.set(id, Math.max(through, lengths.get(id) ?? 0));
  }
  return lengths;
}

/** The nodes that `keep` accepts. If A waits for a dropped node that waits for B, then A waits for B in the result. */
export function subgraph<N extends GraphNode>(nodes: readonly N[], keep: (node: N) => boolean): N[] {
  const kept = new Map<string, N>();
  propagate(
    nodes,
    (keptIds: string[][]) => [...new Set(keptIds.flat())],
    (node, after) => {
      if (!keep(node)) return after;
      kept.set(node.id, { ...node, after });
      return [node.id];
    },
  );
  return nodes.flatMap(({ id }) => kept.get(id) ?? []);
}

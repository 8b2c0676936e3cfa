/** All that ordering needs to know of a task. */
export interface GraphNode {
  id: string;
  after: readonly string[];
}

export function dependentsOf<N extends GraphNode>(nodes: readonly N[]): Map<string, N[]> {
  const dependents = new Map(nodes.map((node) => [node.id, [] as N[]]));
  for (const node of nodes) for (const id of node.after) dependents.get(id)?.push(node);
  return dependents;
}

/** Each node after all that it waits for. Nodes in a cycle, and those behind one, are left out. */
export function inOrder<N extends GraphNode>(nodes: readonly N[]): N[] {
  // Nodes that share one `after` array are counted as one, or a wide stage behind another would cost their product.
  const stages = new Map<GraphNode['after'], { nodes: N[]; unmet: number }>();
  for (const node of nodes) {
    const stage = stages.get(node.after) ?? { nodes: [], unmet: node.after.length };
    stage.nodes.push(node);
    stages.set(node.after, stage);
  }
  const waiting = new Map(nodes.map(({ id }) => [id, [] as { nodes: N[]; unmet: number }[]]));
  for (const [after, stage] of stages) for (const id of after) waiting.get(id)?.push(stage);

  const ordered = nodes.filter((node) => node.after.length === 0);
  for (const { id } of ordered) {
    for (const stage of waiting.get(id) ?? []) if (--stage.unmet === 0) ordered.push(...stage.nodes);
  }
  return ordered;
}

/** Gives each node a value made from those of the nodes that it waits for. `gather` runs once for a shared `after`. */
export function propagate<N extends GraphNode, Value, Gathered>(
  nodes: readonly N[],
  gather: (values: Value[]) => Gathered,
  valueOf: (node: N, gathered: Gathered) => Value,
): Map<string, Value> {
  const values = new Map<string, Value>();
  const known = new Map<GraphNode['after'], Gathered>();
  for (const node of inOrder(nodes)) {
    const gathered =
      known.get(node.after) ?? gather(node.after.map((id) => values.get(id)).filter((value) => value !== undefined));
    known.set(node.after, gathered);
    values.set(node.id, valueOf(node, gathered));
  }
  return values;
}

/** Nodes of which each waits for the next and the last for the first, or none. */
export function findCycle<N extends GraphNode>(nodes: readonly N[]): N[] {
  const orderable = new Set(inOrder(nodes));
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
  for (const node of inOrder(nodes).reverse()) {
    const through = 1 + (lengths.get(node.id) ?? 0);
    for (const id of node.after) lengths.set(id, Math.max(through, lengths.get(id) ?? 0));
  }
  return lengths;
}

/** The nodes that `keep` accepts. An order that ran through a dropped node still holds between those that are left. */
export function subgraph<N extends GraphNode>(nodes: readonly N[], keep: (node: N) => boolean): N[] {
  const kept = new Map<string, N>();
  propagate(
    nodes,
    (standIns: string[][]) => [...new Set(standIns.flat())],
    (node, after) => {
      if (!keep(node)) return after;
      kept.set(node.id, { ...node, after });
      return [node.id];
    },
  );
  return nodes.flatMap(({ id }) => kept.get(id) ?? []);
}

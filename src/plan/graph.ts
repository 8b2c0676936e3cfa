/** All that ordering needs to know of a task. */
export interface Node {
  id: string;
  after: readonly string[];
}

export function dependentsOf<N extends Node>(nodes: readonly N[]): Map<string, N[]> {
  const dependents = new Map(nodes.map((node) => [node.id, [] as N[]]));
  for (const node of nodes) for (const id of node.after) dependents.get(id)?.push(node);
  return dependents;
}

/** Each node after all that it waits for. Nodes in a cycle, and those behind one, are left out. */
function inOrder<N extends Node>(nodes: readonly N[]): N[] {
  const dependents = dependentsOf(nodes);
  const unmet = new Map(nodes.map((node) => [node, node.after.length]));
  const ordered = nodes.filter((node) => node.after.length === 0);
  for (const node of ordered) {
    for (const dependent of dependents.get(node.id) ?? []) {
      const left = (unmet.get(dependent) ?? 0) - 1;
      unmet.set(dependent, left);
      if (left === 0) ordered.push(dependent);
    }
  }
  return ordered;
}

/** Nodes of which each waits for the next and the last for the first, or none. */
export function findCycle<N extends Node>(nodes: readonly N[]): N[] {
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
export function chainLengths(nodes: readonly Node[]): Map<string, number> {
  const lengths = new Map(nodes.map((node) => [node.id, 1]));
  for (const node of inOrder(nodes).reverse()) {
    const through = 1 + (lengths.get(node.id) ?? 0);
    for (const id of node.after) lengths.set(id, Math.max(through, lengths.get(id) ?? 0));
  }
  return lengths;
}

/** The nodes that `keep` accepts. An order that ran through a dropped node still holds between those that are left. */
export function subgraph<N extends Node>(nodes: readonly N[], keep: (node: N) => boolean): N[] {
  const kept = new Set(nodes.filter(keep).map((node) => node.id));
  const waits = new Map<string, string[]>();
  for (const node of inOrder(nodes)) {
    waits.set(node.id, [...new Set(node.after.flatMap((id) => (kept.has(id) ? [id] : (waits.get(id) ?? []))))]);
  }
  return nodes.filter((node) => kept.has(node.id)).map((node) => ({ ...node, after: waits.get(node.id) ?? [] }));
}

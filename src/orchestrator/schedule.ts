import { FileClaims } from '../plan/file-claims.ts';
import type { GraphNode } from '../plan/graph.ts';
import type { TaskSpec, TaskStatus } from '../rollout/plan-records.ts';

/* What happens next is a pure function of the graph and of how its tasks have ended so far. */

/** A task with no entry has not been started. */
export type Progress = ReadonlyMap<string, TaskStatus | 'running'>;

/** The tasks that can start, those at the head of the longest chain first, and in file order among equals. */
export function readyTasks<N extends GraphNode>(
  tasks: readonly N[],
  progress: Progress,
  chains: ReadonlyMap<string, number>,
): N[] {
  return tasks
    .filter(({ id, after }) => !progress.has(id) && after.every((other) => progress.get(other) === 'done'))
    .sort((a, b) => (chains.get(b.id) ?? 0) - (chains.get(a.id) ?? 0));
}

/** Splits the ready tasks into those that may start, and those that share a file with one that is running or starts first. */
export function withoutSharedFiles<N extends { files: string[] }>(
  ready: readonly N[],
  running: readonly N[],
): { free: N[]; held: Map<N, N> } {
  const claims = new FileClaims<N>();
  for (const task of running) claims.add(task.files, task);
  const held = new Map<N, N>();
  for (const task of ready) {
    const rival = claims.rivalOf(task.files);
    if (rival) held.set(task, rival);
    else claims.add(task.files, task);
  }
  return { free: ready.filter((task) => !held.has(task)), held };
}

/** The tasks that wait for `id`, however many steps behind it they are. */
export function tasksBehind<N extends GraphNode>(id: string, dependents: ReadonlyMap<string, N[]>): N[] {
  const behind = new Set(dependents.get(id));
  for (const task of behind) for (const next of dependents.get(task.id) ?? []) behind.add(next);
  return [...behind];
}

/** One task gets to mend a red base. If it cannot, the gate may be broken, and would burn every task's attempts. */
export function chooseBaseFixer<N extends { run?: unknown }>(ready: readonly N[]): N | undefined {
  return ready.find((task) => !task.run) ?? ready[0];
}

/** The files that a task claims, with those of the plan that it names. */
export function filesOf({ files, subplan }: TaskSpec): string[] {
  return [...files, ...(subplan?.tasks.flatMap(filesOf) ?? [])];
}

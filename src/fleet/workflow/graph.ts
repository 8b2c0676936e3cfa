/* Packs a plan's task graph for Temporal, whose payloads are limited in size. */

import type { PlanNode, Progress } from '../../orchestrator/plan-state.ts';
import type { PackedGraph } from '../protocol.ts';

/** Packs tasks and their endings for Temporal. A task that is `running` or `pending` is packed as not yet begun. */
export function pack(tasks: readonly PlanNode[], progress: Progress): PackedGraph {
  const indexes = new Map(tasks.map(({ id }, index) => [id, index]));
  const lists: number[][] = [];
  const listIndexes = new Map<string, number>();
  const listIndexOf = (after: readonly string[]): number => {
    const key = after.join('/');
    const index = listIndexes.get(key) ?? lists.push(after.flatMap((id) => indexes.get(id) ?? [])) - 1;
    listIndexes.set(key, index);
    return index;
  };
  const packed = tasks.map(({ id, after, files, run }): PackedGraph['tasks'][number] => {
    const status = progress.get(id);
    return {
      id,
      after: listIndexOf(after),
      files: files.length > 0 ? files : undefined,
      run: run ? true : undefined,
      ended: status === 'running' || status === 'pending' ? undefined : status,
    };
  });
  return { tasks: packed, lists };
}

export function unpack({ tasks, lists }: PackedGraph): PlanNode[] {
  const named = lists.map((list) => list.flatMap((index) => tasks[index]?.id ?? []));
  return tasks.map(({ id, after, files = [], run }) => ({ id, after: named[after] ?? [], files, run }));
}

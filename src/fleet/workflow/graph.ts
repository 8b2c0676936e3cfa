import type { Progress } from '../../orchestrator/schedule.ts';
import type { PackedGraph } from '../protocol.ts';

export interface GraphTask {
  id: string;
  after: string[];
  files: string[];
  /** Set if it is a command. */
  run?: unknown;
}

/** A task that has not ended for good is packed as one that has not begun. */
export function pack(tasks: readonly GraphTask[], progress: Progress): PackedGraph {
  const indexes = new Map(tasks.map(({ id }, index) => [id, index]));
  const lists: number[][] = [];
  const places = new Map<string, number>();
  const placeOf = (after: string[]): number => {
    const key = after.join('/');
    const place = places.get(key) ?? lists.push(after.flatMap((id) => indexes.get(id) ?? [])) - 1;
    places.set(key, place);
    return place;
  };
  const packed = tasks.map(({ id, after, files, run }): PackedGraph['tasks'][number] => {
    const status = progress.get(id);
    return {
      id,
      after: placeOf(after),
      files: files.length > 0 ? files : undefined,
      run: run ? true : undefined,
      ended: status === 'running' || status === 'pending' ? undefined : status,
    };
  });
  return { tasks: packed, lists };
}

export function unpack({ tasks, lists }: PackedGraph): GraphTask[] {
  const named = lists.map((list) => list.flatMap((index) => tasks[index]?.id ?? []));
  return tasks.map(({ id, after, files = [], run }) => ({ id, after: named[after] ?? [], files, run }));
}
